"""The greatest value of a linear function on a curved body, by a barrier method."""
