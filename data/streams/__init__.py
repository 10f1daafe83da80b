"""Sequences of supervised tasks, for continual learning."""
