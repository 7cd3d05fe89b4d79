"""Points that fill a body evenly."""
