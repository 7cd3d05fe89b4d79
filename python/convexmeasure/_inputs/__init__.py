"""Checks of arrays, labels and sizes."""
