"""The densities that can weight a body."""
