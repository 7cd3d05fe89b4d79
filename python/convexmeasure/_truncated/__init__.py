"""A Gaussian or Student t that is cut to a box: its draws and its moments."""
