"""Convex sets, and how they are located."""
