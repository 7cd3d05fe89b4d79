"""Removes the rounding error from computed points of a polytope.

A coordinate's error is a share of its usual size. At the rare point where all the terms of an
equality are far smaller than usual, that error exceeds the row's tolerance. Under a density that is
far narrower than the body, that can be so at every point.
"""

from typing import Any

import numpy as np

from .. import _core
from .._bodies.constraints import TOLERANCE, Constraints, Indices
from .._bodies.rows import SparseRows, operator
from .._inputs.arrays import Array, is_sparse
from .._runtime.call import Call
from .least_change import sparse_solver

# Leaves room for the rounding of the test itself.
TRIGGER = TOLERANCE / 2
# A repair can upset rows that share its variables; each round takes those in too.
MAX_ROUNDS = 20
# From this many misses, if they are also this share of the points, one joint repair comes first.
MIN_JOINT_MISSES = 4
MIN_JOINT_SHARE = 0.25
# Rows of a joint repair that are independent by less than this are left to each point's own.
MIN_SINGULAR_VALUE = 1e-8
# That repair takes points in blocks of about this many numbers, which bounds the memory.
BLOCK_ENTRIES = 1 << 20
# Up to these many entries, the rows of a joint repair and of one point's are solved as dense ones,
# which tells nearly dependent rows apart better.
MAX_DENSE_JOINT = 1 << 22
MAX_DENSE_SINGLE = 1 << 16
TOO_NARROW = (
    "the points cannot be made to meet the equalities in double precision: the density is too "
    "narrow beside the body; widen it, or tighten the bounds"
)


def snap(constraints: Constraints, points: Array, call: Call) -> None:
    """Clip to the bounds, and restore equalities by the least relative change, in place."""
    lower, upper = constraints.lower, constraints.upper
    if not len(constraints.b_eq) and not np.isfinite(lower).any() and not np.isfinite(upper).any():
        return
    missed = _core.clip_and_check(points, constraints, TRIGGER, call)
    if many_miss := len(missed) >= max(MIN_JOINT_MISSES, MIN_JOINT_SHARE * len(points)):
        _repair_together(constraints, points, call)
        missed = _core.clip_and_check(points, constraints, TRIGGER, call)
        # Some coordinates then hold nothing but rounding errors, which a repair would only hide.
        if 2 * len(missed) > len(points):
            raise ValueError(TOO_NARROW)
    if not missed:
        return
    repair = PointRepair(constraints)
    for index in missed:
        if not repair(points[index], call) and many_miss:
            raise ValueError(TOO_NARROW)


def _equalities(constraints: Constraints, max_dense: int) -> Any:
    """`A_eq` as it is stored, but sparse if it has more entries than that."""
    if len(constraints.b_eq) * constraints.ambient_dim <= max_dense:
        return operator(constraints.stored_A_eq)
    return SparseRows(constraints.compressed_A_eq, constraints.ambient_dim).scipy


class PointRepair:
    """Moves only the variables of the rows that a point misses."""

    def __init__(self, constraints: Constraints) -> None:
        self._constraints = constraints
        self._A = _equalities(constraints, MAX_DENSE_SINGLE)
        self._absolute = abs(self._A)
        self._by_column = self._A.T.tocsr() if is_sparse(self._A) else self._A.T

    def __call__(self, x: Array, call: Call) -> bool:
        """Repair the point in place, and return whether that worked."""
        A, b = self._A, self._constraints.b_eq
        sizes, residuals = _misses(A, self._absolute, b, x)
        broken = np.flatnonzero(np.abs(residuals) > TRIGGER)
        rows = broken
        for _ in range(MAX_ROUNDS):
            call.check()
            if not len(broken):
                break
            rows = np.union1d(rows, broken)
            columns = self._move(x, rows, sizes[rows], residuals[rows])
            # Only the rows that share a variable with those need another look.
            near = np.union1d(rows, _in_own_columns(self._by_column[columns])[1])
            block, used = _in_own_columns(A[near])
            sizes[near], residuals[near] = _misses(block, abs(block), b[near], x[used])
            broken = near[np.abs(residuals[near]) > TRIGGER]
        return not len(broken)

    def _move(self, x: Array, rows: Indices, sizes: Array, residuals: Array) -> Indices:
        """Remove those rows' residuals, and return the variables that they have."""
        block, columns = _in_own_columns(self._A[rows])
        lower, upper = self._constraints.lower[columns], self._constraints.upper[columns]
        room = _room(x[columns], lower, upper)
        effects = _effects(block, room, sizes, MAX_DENSE_SINGLE)
        if is_sparse(effects):
            change = sparse_solver(effects)(residuals)
        else:
            change = np.linalg.lstsq(effects, residuals, rcond=None)[0]
        moved = x[columns] - room * change
        # Where only zeros meet a row, what rounding leaves of them would break it again.
        moved[np.abs(moved) < TOLERANCE * room] = 0.0
        x[columns] = np.clip(moved, lower, upper)
        return columns


def _misses(A: Any, absolute: Any, b: Array, x: Array) -> tuple[Array, Array]:
    """The sum of the sizes of each row's terms, and its residual as a share of that."""
    sizes = absolute @ np.abs(x) + np.abs(b) + np.finfo(float).tiny
    return sizes, (A @ x - b) / sizes


def _in_own_columns(block: Any) -> tuple[Any, Indices]:
    """The rows without their columns of zeros, and the columns that are left."""
    if not is_sparse(block):
        columns = np.flatnonzero(block.any(axis=0))
        return block[:, columns], columns
    columns, places = np.unique(block.indices, return_inverse=True)
    shape = (block.shape[0], len(columns))
    return type(block)((block.data, places, block.indptr), shape=shape), columns


def _room(x: Array, lower: Array, upper: Array) -> Array:
    """The size against which a change of each coordinate is judged."""
    return np.minimum(np.minimum(x - lower, upper - x), np.abs(x))


def _effects(block: Any, room: Array, sizes: Array, max_dense: int) -> Any:
    """How relative changes of the variables change the rows' relative residuals."""
    if not is_sparse(block):
        return block * room / sizes[:, None]
    effects = block.tocoo()
    effects.data = effects.data * room[effects.col] / sizes[effects.row]
    return effects.toarray() if len(room) * len(sizes) <= max_dense else effects.tocsr()


def _repair_together(constraints: Constraints, points: Array, call: Call) -> None:
    """The least change relative to each coordinate's usual room, by one factorisation for all."""
    A, b = _equalities(constraints, MAX_DENSE_JOINT), constraints.b_eq
    blocks = np.array_split(points, min(len(points), -(-points.size // BLOCK_ENTRIES)))
    room = _room(blocks[0], constraints.lower, constraints.upper).mean(axis=0)
    sizes = abs(A) @ room
    rows = np.flatnonzero(sizes)
    columns = np.flatnonzero(room)
    effects = _effects(A[rows][:, columns], room[columns], sizes[rows], MAX_DENSE_JOINT)
    if is_sparse(effects):
        solve = sparse_solver(effects)
    else:
        solve = np.linalg.pinv(effects, MIN_SINGULAR_VALUE).__matmul__
    for block in blocks:
        call.check()
        residuals = (block @ A.T - b)[:, rows] / sizes[rows]
        block[:, columns] -= room[columns] * solve(residuals.T).T
