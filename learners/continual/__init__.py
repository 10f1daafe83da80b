"""Continual learning: a small network with EWC and replay, a runner for task streams, and their metrics."""
