"""CART trees, and the one builder that serves every ensemble."""
