"""gymloom: importing it registers its environments with Gymnasium, and loads nothing heavy."""

from gymloom.registration import register_environments

__version__ = "0.1.0"

register_environments()
