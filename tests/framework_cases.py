"""The problems that the JAX and PyTorch tests share."""

import numpy as np


def boxes(rows, dim):
    """Lopsided boxes with a shared mean and covariance, and some infinite limits."""
    rng = np.random.default_rng(dim)
    root = rng.standard_normal((dim, 2 * dim))
    lower = rng.uniform(-2, 0, (rows, dim))
    upper = lower + rng.uniform(1, 3, (rows, dim))
    lower[::2, 0], upper[1::2, -1] = -np.inf, np.inf
    mean = rng.uniform(-0.3, 0.3, dim)
    return {"lower": lower, "upper": upper, "mean": mean, "cov": root @ root.T / (2 * dim)}


def every_input():
    """Two limited combinations of three Student coordinates, and which of them are observed."""
    inputs = boxes(4, 3)
    inputs |= {name: inputs[name][:, 1:] for name in ("lower", "upper")}
    inputs |= {"A": np.array([[1, -1, 0.2], [0.5, 0, 1]]), "df": np.array([3.0, 5, 8, 13])}
    return inputs, np.array([[False, False], [True, False], [False, True], [False, False]])
