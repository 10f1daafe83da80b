"""Exact planning on a finite model: `solve` and `evaluate`."""
