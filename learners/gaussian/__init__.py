"""Generative models built from Gaussians."""
