"""Gridworlds: layouts, dynamics, presets and pictures."""
