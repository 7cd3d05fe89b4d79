"""A region kept warm in HiGHS."""

import threading
from collections.abc import Callable
from typing import Any

import highspy
import numpy as np

from ..._errors import EmptyBodyError
from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..constraints import TOLERANCE, Indices
from ..highs import UnsolvedError, add_rows, new_solver
from .region import EMPTY, Region, scalings

Status = highspy.HighsModelStatus

DUAL, PRIMAL = 1, 4
# In a certificate of emptiness or of a ray, a sum under this share of its terms is a zero.
SOLVER_NOISE = 1e-9


class Simplex:
    """Each program starts from the basis of the last. Solve only within `Threads.run`."""

    def __init__(self, region: Region, stop: threading.Event) -> None:
        self.region = region
        self._stop = stop
        matrix = region.matrix
        self._highs = highs = new_solver(matrix.shape, stop)
        highs.setOptionValue("infinite_bound", np.inf)
        highs.addVars(matrix.shape[1], region.lower, region.upper)
        starts, columns = matrix.indptr[:-1].astype(np.int32), matrix.indices.astype(np.int32)
        add_rows(
            highs, len(starts), region.low, region.high, matrix.nnz, starts, columns, matrix.data
        )
        self._costly = np.zeros(0, np.int32)

    def copy(self) -> Simplex:
        """Another solver, at the same vertex."""
        twin = Simplex(self.region, self._stop)
        twin._highs.setBasis(self._highs.getBasis())
        return twin

    def find_point(self) -> Array:
        """A vertex. Raises `EmptyBodyError` only with a proof."""
        if (status := self._run(DUAL)) == Status.kOptimal:
            return self._point()
        if status == Status.kInfeasible:
            _, has_ray, ray = self._highs.getDualRay()
            if has_ray and any(_proves_empty(self.region, sign * ray) for sign in (1, -1)):
                raise EmptyBodyError(EMPTY)
        raise UnsolvedError

    def minimize(self, columns: Indices, costs: Array) -> Array | None:
        """A vertex at which `costs @ x[columns]` is least; None if there is no least value."""
        highs = self._highs
        highs.changeColsCost(len(self._costly), self._costly, np.zeros(len(self._costly)))
        self._costly = columns.astype(np.int32)
        highs.changeColsCost(len(columns), self._costly, costs)
        # A warm start can run into a bad basis, which a cold one is unlikely to meet again.
        for strategy in (PRIMAL, DUAL, PRIMAL):
            if (status := self._run(strategy)) == Status.kOptimal:
                return self._point()
            if status == Status.kUnbounded:
                # In units that are too fine, a long step passes for an endless one.
                _, has_ray, ray = highs.getPrimalRay()
                if has_ray and costs @ ray[columns] < 0 and _is_ray(self.region, ray):
                    return None
            highs.clearSolver()
        raise UnsolvedError

    def refine(self, point: Array, zoom: float) -> Array | None:
        """A more accurate optimum of the last program, or None. It leaves the region magnified.

        The same program is solved about the point, with its errors magnified (Gleixner, Steffy and
        Wolter, 2016).
        """
        near = self.region.about(point, zoom)
        columns = np.arange(len(point), dtype=np.int32)
        self._highs.changeColsBounds(len(point), columns, near.lower, near.upper)
        for row, ends in enumerate(zip(near.low.tolist(), near.high.tolist(), strict=True)):
            self._highs.changeRowBounds(row, *ends)
        return point + self._point() / zoom if self._run(DUAL) == Status.kOptimal else None

    def _run(self, strategy: int) -> Any:
        if self._stop.is_set():
            raise UnsolvedError
        self._highs.setOptionValue("simplex_strategy", strategy)
        self._highs.run()
        return self._highs.getModelStatus()

    def _point(self) -> Array:
        return np.array(self._highs.getSolution().col_value, float)


def _proves_empty(region: Region, weights: Array) -> bool:
    """Whether that sum of the rows must exceed what the bounds allow it, by more than rounding."""
    weights = np.where(np.isfinite(np.where(weights > 0, region.low, region.high)), weights, 0.0)
    slopes, sizes = weights @ region.matrix, np.abs(weights) @ abs(region.matrix)
    slopes[np.abs(slopes) <= SOLVER_NOISE * sizes] = 0.0
    needed = weights * np.select([weights > 0, weights < 0], [region.low, region.high], 0.0)
    allowed = slopes * np.select([slopes > 0, slopes < 0], [region.upper, region.lower], 0.0)
    terms = np.r_[needed, -allowed]
    return bool(terms.sum() > TOLERANCE * np.abs(terms).sum())


def _is_ray(region: Region, direction: Array) -> bool:
    """Whether no limit stops the direction. In balanced units all its speeds are comparable."""
    speeds = np.r_[direction, region.matrix @ direction]
    least, most = region.limits
    is_limited = np.isfinite(np.where(speeds > 0, most, least))
    return bool((np.abs(speeds[is_limited]) <= SOLVER_NOISE * np.abs(direction).max()).all())


def in_fitting_units[T](region: Region, solve: Callable[[Region, Array], T], call: Call) -> T:
    """`solve(scaled region, units)`, in the finest units in which the solver succeeds."""
    for scaled, units in scalings(region, call):
        call.check()
        try:
            return solve(scaled, units)
        except UnsolvedError:
            continue
    raise ValueError(
        "a linear program could not be solved in double precision; the constraints may be nearly "
        "dependent, or barely consistent"
    )
