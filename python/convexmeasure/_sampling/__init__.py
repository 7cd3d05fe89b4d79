"""Random points of bodies."""
