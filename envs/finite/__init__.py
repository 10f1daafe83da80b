"""Finite MDPs: the model, the environments that step through one, and when a model can be trusted."""
