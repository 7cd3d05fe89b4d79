"""Where a Gaussian field exceeds a level, with a joint probability."""
