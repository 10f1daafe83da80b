"""Tabular agents. The classes validate and explain; `kernel` holds the rules and the loops."""
