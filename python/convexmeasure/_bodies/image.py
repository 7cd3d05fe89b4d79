"""The constraints of a polytope's image under an affine map."""

from typing import NamedTuple

import numpy as np

from .._inputs.arrays import Array
from .constraints import TOLERANCE, Constraints
from .shapes import is_diagonal
from .sizes import check_size

# A pivot under this share of the terms that it came from is rounding error.
CANCELLED = 1e-14
# Beyond this condition number an image is thinner than the tolerance for equalities.
MAX_CONDITION = 1 / TOLERANCE
# A facet's tolerance adds up the terms of all the columns, so facets need a margin.
MAX_FACET_CONDITION = MAX_CONDITION / 100
# Scaling only guides the choice of pivots, so it need not converge.
BALANCING_SWEEPS = 20


class RankError(ValueError):
    """Columns are dependent, or too nearly so to invert."""


def image(constraints: Constraints, matrix: Array, shift: Array) -> Constraints:
    """The constraints on `y = matrix @ x + shift`. A tall matrix adds equalities."""
    count = constraints.ambient_dim
    check_size(
        len(constraints.b) + len(constraints.b_eq) + count + len(matrix), len(matrix), "transform"
    )
    inverse, relations = left_inverse(matrix)
    lower, upper = constraints.lower, constraints.upper
    fixed = (lower == upper) & np.isfinite(lower)
    above = (lower > -np.inf) & ~fixed
    below = (upper < np.inf) & ~fixed
    A = np.vstack([product(constraints.A, inverse), -inverse[above], inverse[below]])
    b = np.concatenate([constraints.b, -lower[above], upper[below]])
    A_eq = np.vstack([product(constraints.A_eq, inverse), inverse[fixed], relations])
    b_eq = np.concatenate([constraints.b_eq, lower[fixed], np.zeros(len(relations))])
    if len(b):
        _require_conditioned(inverse, matrix, MAX_FACET_CONDITION)
    free = np.full(len(matrix), np.inf)
    return Constraints(A, _shifted(A, b, shift), A_eq, _shifted(A_eq, b_eq, shift), -free, free)


def _shifted(A: Array, b: Array, shift: Array) -> Array:
    """`b + A @ shift`, so that a plane that moves to the origin passes exactly through it."""
    moved = b + A @ shift
    moved[np.abs(moved) <= np.finfo(float).eps * (np.abs(A) @ np.abs(shift))] = 0.0
    return moved


def product(left: Array, right: Array) -> Array:
    """The product, with exact zeros where it cancels: noise would look like a real coefficient."""
    product = left @ right
    product[np.abs(product) <= CANCELLED * (np.abs(left) @ np.abs(right))] = 0.0
    return product


def _require_conditioned(inverse: Array, matrix: Array, limit: float) -> None:
    """By the diagonal of `|inverse| @ |matrix|`, a condition number that units do not change."""
    if np.einsum("ij,ji->i", np.abs(inverse), np.abs(matrix)).max() > limit:
        raise RankError(
            f"the matrix must have full column rank, {len(inverse)}, "
            "and is too close to losing it for double precision"
        )


def _balance(matrix: Array) -> tuple[Array, Array]:
    """Powers of two for the rows and the columns that bring the nonzero entries near 1."""
    present = matrix != 0
    _, exponents = np.frexp(matrix)
    rows = np.zeros((len(matrix), 1))
    columns = np.zeros((1, matrix.shape[1]))

    def mean(values: Array, axis: int) -> Array:
        count = np.maximum(present.sum(axis, keepdims=True), 1)
        return np.asarray(values.sum(axis, where=present, keepdims=True) / count)

    for _ in range(BALANCING_SWEEPS):
        rows = mean(exponents - columns, 1)
        previous = columns
        columns = mean(exponents - rows, 0)
        if np.abs(columns - previous).max() < 0.1:
            break
    return np.exp2(-rows.round()), np.exp2(-columns.round())


class LeftInverse(NamedTuple):
    """A left inverse, and `relations` whose rows span the left null space."""

    matrix: Array
    relations: Array


def left_inverse(matrix: Array) -> LeftInverse:
    """Raises `RankError` unless the matrix has full column rank."""
    from scipy.linalg import lu, solve_triangular

    height, width = matrix.shape
    refusal = f"the matrix must have full column rank, {width}"
    if height < width:
        raise RankError(refusal)
    if height == width and is_diagonal(matrix):
        return LeftInverse(np.diag(1 / matrix.diagonal()), np.zeros((0, width)))
    row_scales, column_scales = _balance(matrix)
    balanced = matrix * row_scales * column_scales
    order, lower, upper = lu(balanced, p_indices=True)
    terms = np.einsum("ij,ji->i", np.abs(lower[:width]), np.abs(upper))
    if (np.abs(upper.diagonal()) <= CANCELLED * terms).any():
        raise RankError(refusal)
    forward = solve_triangular(lower[:width], np.eye(width), lower=True, unit_diagonal=True)
    inverse = np.hstack([solve_triangular(upper, forward), np.zeros((width, height - width))])
    relations = np.hstack([-product(lower[width:], forward), np.eye(height - width)])
    inverse = inverse.take(order, axis=1)
    relations = relations.take(order, axis=1)
    _require_conditioned(inverse, balanced, MAX_CONDITION)
    return LeftInverse(column_scales.T * inverse * row_scales.T, relations * row_scales.T)
