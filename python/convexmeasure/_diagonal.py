"""Gaussian boxes of many independent coordinates, whose covariance is never made a matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._arrays import Array, as_array, check_dense_size, is_sparse

# Up to this size a matrix takes at most 8 MB, and the core sees for itself that it is diagonal.
MAX_DENSE = 1000


def sparse_diagonal(matrix: Any, name: str) -> Array | None:
    """The diagonal of a large, square and sparse matrix with nothing off it; otherwise None."""
    if not is_sparse(matrix) or matrix.shape != matrix.shape[:1] * 2:
        return None
    if matrix.shape[0] <= MAX_DENSE:
        return None
    check_dense_size(matrix.shape[:1], f"the diagonal of {name}")
    entries = matrix.tocoo()
    if entries.data[entries.row != entries.col].any():
        return None
    return as_array(entries.diagonal(), f"the diagonal of {name}")


def check_variances(variances: Array) -> None:
    """Refuse a negative one, in the core's words."""
    if (variances < 0).any():
        index = int((variances < 0).argmax())
        raise ValueError(f"cov[{index}, {index}] is negative")


def log_any(log_chances: Array) -> float:
    """The log of the probability of at least one of several independent events."""
    with np.errstate(divide="ignore", under="ignore"):
        log_none = np.log1p(-np.exp(log_chances)).sum()
        # Two events this rare never meet, and their chances may underflow.
        if -log_none < np.finfo(float).eps:
            return float(np.logaddexp.reduce(log_chances))
    return float(np.log(-np.expm1(log_none)))
