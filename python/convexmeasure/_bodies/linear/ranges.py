"""The least and greatest value of each variable of a polytope: flux variability analysis.

Every vertex that is met settles the variables that it has at a bound, and each other end
takes one program, which starts from the last one's basis.
"""

import os
from contextlib import suppress
from functools import partial

import numpy as np

from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..constraints import Indices, Mask
from ..highs import Threads
from .coupling import couple
from .region import Region
from .simplex import Simplex, in_fitting_units

# The programs are shared among solvers by their number alone, and the solvers pool what they have
# found after a fixed number each, so the result does not depend on the threads.
MAX_SOLVERS = 8
PROGRAMS_PER_SOLVER = 200
PROGRAMS_PER_ROUND = 25
# A variable this near a bound, in the solver's units, has not left it.
UNMOVED = 1e-11
# A new origin is refined by this factor, from the solver's tolerance to below that of an equality.
ORIGIN_ZOOM = 2.0**14
SIGNS = np.array([[1.0], [-1.0]])


def variable_ranges(given: Region, count: int, call: Call) -> Array:
    """The least values of the first `count` variables, and the greatest.

    Raises `EmptyBodyError`.
    """
    region, leaders, factors = couple(given, call)
    live = np.flatnonzero(factors[:count])
    ends = np.array([region.lower, region.upper])
    if len(region.low):
        is_wanted = np.bincount(leaders[live], minlength=len(region.lower)) > 0
        ends = _fitted_ranges(region, is_wanted, call, may_move=True)
    found = np.zeros((2, count))
    found[:, live] = np.sort(ends[:, leaders[live]] * factors[live], axis=0)
    return found


class Findings:
    """The least values seen of each variable and of its negative, and which of them are final."""

    def __init__(self, floors: Array, least: Array, is_final: Mask) -> None:
        self.floors = floors
        self.least = least
        self.is_final = is_final

    def copy(self) -> Findings:
        """For one solver to add to."""
        return Findings(self.floors, self.least.copy(), self.is_final.copy())

    def see(self, point: Array) -> None:
        """Take in a point of the region."""
        np.minimum(self.least, SIGNS * point, out=self.least, where=~self.is_final)
        self.is_final |= self.least <= self.floors

    def merge(self, other: Findings) -> None:
        """Take in what another solver found. A final value stays."""
        is_new = other.is_final & ~self.is_final
        np.minimum(self.least, other.least, out=self.least, where=~self.is_final)
        self.least[is_new] = other.least[is_new]
        self.is_final |= is_new


def _fitted_ranges(region: Region, is_wanted: Mask, call: Call, *, may_move: bool) -> Array:
    def solve(scaled: Region, units: Array) -> Array:
        count = min(call.workers or os.process_cpu_count() or 1, MAX_SOLVERS)
        with Threads(count, call) as threads:
            first = Simplex(scaled, threads.stop)
            (vertex,) = threads.run([first.find_point])
            if may_move and scaled.is_far(vertex):
                (refined,) = threads.run([partial(first.copy().refine, vertex, ORIGIN_ZOOM)])
                origin = vertex if refined is None else refined
                # Magnified, rows that agree only up to rounding may leave no point at all.
                with suppress(ValueError):
                    near = _fitted_ranges(scaled.moved_to(origin), is_wanted, call, may_move=False)
                    return units * (origin + near)
            return units * _ranges(first, vertex, is_wanted, threads, call)

    return in_fitting_units(region, solve, call)


def _ranges(first: Simplex, vertex: Array, is_wanted: Mask, threads: Threads, call: Call) -> Array:
    """A variable that is not wanted keeps its bounds."""
    region = first.region
    floors = SIGNS * np.array([region.lower, region.upper])
    is_open = is_wanted & (np.bincount(region.matrix.indices, minlength=len(region.lower)) > 0)
    found = Findings(floors, np.where(is_open, np.inf, floors), np.tile(~is_open, (2, 1)))
    found.see(vertex)
    threads.run([partial(_settle_unmoved, first, found)])
    # Neighbouring variables tend to have neighbouring optima, so each solver takes a stretch.
    programs = np.argwhere(~found.is_final)
    count = min(1 + len(programs) // PROGRAMS_PER_SOLVER, MAX_SOLVERS)
    solvers = [first, *(first.copy() for _ in range(count - 1))]
    while len(left := np.argwhere(~found.is_final)):
        done = len(programs) - len(left)
        call.report(f"search for bounds (programs: {done} of {len(programs)})", done, len(programs))
        shares = zip(solvers, np.array_split(left, count), strict=True)
        tasks = [partial(_solve_some, solver, own, found.copy()) for solver, own in shares]
        for each in threads.run(tasks):
            found.merge(each)
    return np.asarray(SIGNS * found.least)


def _settle_unmoved(simplex: Simplex, found: Findings) -> None:
    """Push all the variables that have not left a bound at once, until none of them does."""
    before = -1
    while True:
        # The far end of one side is the floor of the other.
        is_unmoved = ~found.is_final & (found.least >= -found.floors[::-1] - UNMOVED)
        sides, columns = np.nonzero(is_unmoved & (is_unmoved.sum(axis=0) == 1))
        if len(columns) == before:
            found.is_final[sides, columns] = True
            return
        if not len(columns) or (point := simplex.minimize(columns, SIGNS[sides, 0])) is None:
            return
        found.see(point)
        before = len(columns)


def _solve_some(simplex: Simplex, programs: Indices, found: Findings) -> Findings:
    """The first few of the programs, each a side and a column, that are still open."""
    solved = 0
    for side, column in programs:
        if found.is_final[side, column]:
            continue
        if (point := simplex.minimize(np.array([column]), SIGNS[side])) is None:
            found.least[side, column] = -np.inf
        else:
            found.least[side, column] = SIGNS[side, 0] * point[column]
            found.see(point)
        found.is_final[side, column] = True
        if (solved := solved + 1) == PROGRAMS_PER_ROUND:
            break
    return found
