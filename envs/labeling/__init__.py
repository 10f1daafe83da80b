"""The environment in which an agent decides which rows of a table get a label."""
