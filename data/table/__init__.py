"""A user's table, from the cells as typed to a matrix that a model can learn from."""
