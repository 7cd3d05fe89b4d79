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


def standardized_rows(
    A: Array, mean: Array | None, variances: Array
) -> tuple[Array, Array | None, Array]:
    """Rows, a mean and an offset with which ``A @ X`` is made of coordinates of variance 1."""
    deviations = np.sqrt(variances)
    if mean is None:
        return A * deviations, None, np.zeros(A.shape[-2])
    with np.errstate(all="ignore"):
        scaled = mean / deviations
    # A coordinate that does not vary only moves the limits.
    is_fixed = ~np.isfinite(scaled)
    offset = (A @ np.where(is_fixed, mean, 0.0)[..., None])[..., 0]
    return A * deviations, np.where(is_fixed, 0.0, scaled), offset


def log_any(log_chances: Array) -> float:
    """The log of the probability of at least one of several independent events."""
    with np.errstate(divide="ignore", under="ignore"):
        log_none = np.log1p(-np.exp(log_chances)).sum()
        # Two events this rare never meet, and their chances may underflow.
        if -log_none < np.finfo(float).eps:
            return float(np.logaddexp.reduce(log_chances))
    return float(np.log(-np.expm1(log_none)))
