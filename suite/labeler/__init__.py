"""`gymloom label`: active learning on a user's table, with a person at the terminal."""
