"""The shortest solution of linear equations that may be dependent, dense or sparse."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._inputs.arrays import Array

# Rows of about unit length that are independent by less than its root count as dependent.
DAMPING = 1e-12
# Each step removes most of the error that the damping and the lack of pivoting leave.
STEPS = 3
# The residuals are relative, so those below this are rounding errors.
NEGLIGIBLE = 1e-14


def sparse_solver(matrix: Any) -> Callable[[Array], Array]:
    """What takes `r`, a vector or columns, to the shortest `x` with `matrix @ x` nearest to it.

    The system `[[I, M.T], [M, -DAMPING I]]` is quasi-definite, so it has a factorisation in any
    symmetric order (Vanderbei, 1995). Unlike `M @ M.T`, it stays sparse if a column is full.
    """
    from scipy.sparse import bmat, identity
    from scipy.sparse.linalg import splu

    height, width = matrix.shape
    system = bmat([[identity(width), matrix.T], [matrix, -DAMPING * identity(height)]], "csc")
    factors = splu(system, "MMD_AT_PLUS_A", 0.0, relax=1, options={"SymmetricMode": True})

    def solve(residuals: Array) -> Array:
        solution = np.zeros((width, *residuals.shape[1:]))
        zeros = solution.copy()
        left = residuals
        for _ in range(STEPS):
            solution += factors.solve(np.concatenate([zeros, left]))[:width]
            left = residuals - matrix @ solution
            if np.abs(left).max() < NEGLIGIBLE:
                break
        return solution

    return solve
