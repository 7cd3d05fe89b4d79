"""Volumes, masses and rounding of bodies."""
