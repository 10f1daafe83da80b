"""Linear models, for dense and sparse input."""
