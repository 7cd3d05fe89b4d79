"""Linear programs over sparse rows: one accurate optimum, and the range of every variable."""
