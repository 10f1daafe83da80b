"""Remedies for a target distribution that differs from the source."""
