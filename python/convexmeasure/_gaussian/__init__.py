"""Gaussian and Student t boxes: probabilities, likelihoods and comparisons."""
