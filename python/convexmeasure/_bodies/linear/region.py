"""The region of a linear program, and the units in which a solver's tolerances suit it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr

from ..._errors import EmptyBodyError
from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..constraints import TOLERANCE, Constraints, Indices
from ..rows import as_sparse, stack_rows

EMPTY = "the body is empty: no point meets all its constraints"
# Balancing runs in rounds of this many steps, between which the call may be stopped.
BALANCING_STEPS = 50
BALANCING_ROUNDS = 20
# The rest are powers of two. The finest unit is at most this far above the least limit.
FINEST_ABOVE_LEAST = 5
# Each unit that is tried is this far above the last.
COARSENING = 10
MAX_EXPONENT = 1000
# A slack under this share of its limit, and of the solver's unit, is poorly resolved.
SMALL_SLACK = 1e-3


@dataclass(frozen=True, eq=False)
class Region:
    """`low <= matrix @ x <= high` and `lower <= x <= upper`, with no zeros stored."""

    matrix: csr_array
    low: Array
    high: Array
    lower: Array
    upper: Array

    @classmethod
    def of(cls, given: Constraints) -> Region:
        """The inequalities, and then the equalities."""
        matrix = as_sparse(stack_rows([as_sparse(given.stored_A), given.stored_A_eq])).scipy
        low = np.r_[np.full(len(given.b), -np.inf), given.b_eq]
        return cls(matrix, low, np.r_[given.b, given.b_eq], given.lower, given.upper)

    @property
    def entry_rows(self) -> Indices:
        """The row of each non-zero."""
        return np.repeat(np.arange(len(self.low)), np.diff(self.matrix.indptr))

    def about(self, point: Array, zoom: float = 1.0) -> Region:
        """In the variables `zoom * (x - point)`."""
        values = self.matrix.astype(np.longdouble) @ point.astype(np.longdouble)
        with np.errstate(over="ignore"):
            low, high = (zoom * (end - values).astype(float) for end in (self.low, self.high))
            lower, upper = zoom * (self.lower - point), zoom * (self.upper - point)
        return Region(self.matrix, low, high, lower, upper)

    @property
    def limits(self) -> Array:
        """The least values of the variables and then the rows, and their greatest."""
        return np.array([np.r_[self.lower, self.low], np.r_[self.upper, self.high]])

    def is_far(self, vertex: Array) -> bool:
        """Whether the slacks at a vertex show that the limits overstate the region's size.

        Units are chosen by the limits, so a small region far from the origin would drown in the
        solver's tolerance.
        """
        limits, slacks = self.limits, np.abs(self.about(vertex).limits)
        is_small = slacks < SMALL_SLACK * np.minimum(np.abs(limits), 1.0)
        is_slack = (slacks > TOLERANCE * self._sizes(vertex)) & (limits[0] < limits[1])
        return bool((is_small & is_slack).any())

    def moved_to(self, vertex: Array) -> Region:
        """About the vertex, with exact zeros for the limits that it meets."""
        (least, most), slacks = self.limits, self.about(vertex).limits
        # Rounding error must not pass for the least limit, or set dependent equalities at odds.
        noise = np.where(least == most, TOLERANCE, 4 * np.finfo(float).eps)
        slacks[np.abs(slacks) <= noise * self._sizes(vertex)] = 0.0
        (lower, upper), (low, high) = np.hsplit(slacks, [len(vertex)])
        return Region(self.matrix, low, high, lower, upper)

    def _sizes(self, point: Array) -> Array:
        return np.asarray(np.r_[np.abs(point), abs(self.matrix) @ np.abs(point)])

    def require_ordered(self) -> None:
        """Raises `EmptyBodyError` if the limits of a variable or a row leave it no value."""
        for least, most in ((self.lower, self.upper), (self.low, self.high)):
            if ((least > most) | (least == np.inf) | (most == -np.inf)).any():
                raise EmptyBodyError(EMPTY)


def scalings(region: Region, call: Call) -> Iterator[tuple[Region, Array]]:
    """The region in the variables `x / units`, with those units, from fine to coarse.

    The entries leave one unit free for each linked group of variables. A solver's tolerance is
    absolute, so that unit must be small enough to resolve the least limit that matters, and large
    enough to hide the rounding of the greatest. Only the solver can tell which limits matter.
    """
    height, width = region.matrix.shape
    rows, columns = region.entry_rows, region.matrix.indices
    exponents = _balanced(region, call)
    entries = np.ldexp(region.matrix.data, exponents[columns] - exponents[width + rows])
    matrix = csr_array((entries, columns, region.matrix.indptr), shape=(height, width))

    links = csr_array((np.ones(len(rows)), (columns, width + rows)), shape=(width + height,) * 2)
    count, groups = connected_components(links, directed=False)
    limits = region.limits
    sides, lines = np.nonzero(np.isfinite(limits) & (limits != 0))
    sizes = np.frexp(limits[sides, lines])[1] - exponents[lines]
    least, median, greatest = _quantiles(sizes, groups[lines], count)
    shift = np.minimum(median, least + FINEST_ABOVE_LEAST)
    while True:
        powers = np.clip(exponents + shift[groups], -MAX_EXPONENT, MAX_EXPONENT)
        with np.errstate(over="ignore"):
            below, above = np.ldexp(limits, -powers)
        scaled = Region(matrix, below[width:], above[width:], below[:width], above[:width])
        yield scaled, np.ldexp(1.0, powers[:width])
        if (shift >= greatest).all():
            return
        shift = np.minimum(shift + COARSENING, greatest)


def _balanced(region: Region, call: Call) -> Indices:
    """The exponents of units for the variables and then the rows, which bring the entries near 1.

    They minimise the squares of the entries' logs (Curtis and Reid, 1972), so the balanced matrix
    does not depend on the user's units. Then each row's greatest entry is made about 1.
    """
    height, width = region.matrix.shape
    rows, columns = region.entry_rows, region.matrix.indices
    logs = np.log2(np.abs(region.matrix.data))
    ends = np.c_[columns, width + rows].ravel()
    starts = np.arange(0, len(ends) + 1, 2)
    signs = np.tile([-1.0, 1.0], len(logs))
    weights = np.maximum(np.bincount(ends, minlength=width + height), 1) ** -0.5
    system = csr_array((signs, ends, starts), shape=(len(logs), width + height)) @ diags(weights)
    solution = np.zeros(width + height)
    for _ in range(BALANCING_ROUNDS if logs.any() else 0):
        call.check()
        solution, _, steps, *_ = lsqr(system, logs, iter_lim=BALANCING_STEPS, x0=solution)
        if steps < BALANCING_STEPS:
            break
    exponents = np.rint(solution * weights)
    highest = np.full(height, -np.inf)
    np.maximum.at(highest, rows, logs + exponents[columns])
    exponents[width:] = np.where(highest > -np.inf, np.rint(highest), 0.0)
    return np.asarray(exponents, np.intp)


def _quantiles(values: Indices, groups: Indices, count: int) -> Indices:
    """The least, the median and the greatest value in each group; zeros if it has none."""
    ordered = values[np.lexsort((values, groups))]
    sizes = np.bincount(groups, minlength=count)
    filled = np.flatnonzero(sizes)
    first, last = (sizes.cumsum() - sizes)[filled], sizes.cumsum()[filled] - 1
    found = np.zeros((3, count), np.intp)
    found[:, filled] = ordered[np.array([first, (first + last) // 2, last])]
    return found
