"""Recognises a large diagonal covariance, which is never made a dense matrix."""

from typing import Any

from .arrays import Array, as_array, check_dense_size, is_sparse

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
