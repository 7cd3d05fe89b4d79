"""The user's constraints, with what is known so far about which are tight or redundant."""

import sys
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ... import _core
from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..constraints import TOLERANCE, Constraints, Indices, Mask
from ..wording import describe_rows, empty_error

# Ranges narrower than this share of their ends are a point, padded by rounding.
COLLAPSED = 1e-14
# A gap of this share of a row's terms is more than rounding or any tolerance explains.
CLEAR_GAP = 1e-9
TOO_THIN = "the polytope is too thin or too skewed for double precision"
OUTWARD = np.array([-1.0, 1.0])


def times(matrix: Array, vector: Array) -> Array:
    """`matrix @ vector` without BLAS, whose threads spin long after a call."""
    return np.asarray(np.einsum("ij,j->i", matrix, vector))


class Verdict(NamedTuple):
    """The rows that become equalities, and those that follow from them."""

    tight: list[int]
    dropped: list[int]
    # Whether they follow only within their tolerance.
    is_near: bool


NO_CHANGE = Verdict([], [], is_near=False)


class Certificate(NamedTuple):
    """Rows whose slacks, with these weights, add up to the same gap at every point.

    They may leave out traces of other rows, which change it by less than the tolerance.
    """

    rows: Indices
    weights: Array
    gap: float
    # The row that follows from the others, and whose tolerance takes the gap.
    absorber: int
    # The rounding error that the gap may have.
    noise: float

    @classmethod
    def of_row(cls, row: int, gap: float) -> Certificate:
        """For a row whose slack is the same at every point."""
        return cls(np.array([row]), np.ones(1), gap, row, 0.0)


class System:
    """Rows are numbered through `A`, then `A_eq`, then each variable's lower and upper bound."""

    def __init__(self, constraints: Constraints, call: Call) -> None:
        self.constraints = constraints
        self.call = call
        self.first_bound = len(constraints.b) + len(constraints.b_eq)
        self.blocks = [(constraints.A, constraints.b), (constraints.A_eq, constraints.b_eq)]
        self.sparse = _core.SparseRows(self.blocks)
        self.equalities = list(range(len(constraints.b), self.first_bound))
        self.fixed: dict[int, float] = {}
        self.hidden: list[int] = []
        # Whether the latest solution of the equalities has digits enough to show a contradiction.
        self.is_resolved = True
        # Rows that are checked only at the centre. Each holds there unless the set is empty,
        # and comes with the rows to blame if it is.
        self._deferred: dict[int, list[int]] = {}
        self.active = np.ones(self.first_bound + 2 * constraints.ambient_dim, dtype=bool)
        self.active[self.equalities] = False
        self._gather_bounds()
        self.ranges, self.scales = self.narrow(self.bounds)
        self.given_spans = self.spans(self.bounds)
        self.narrowed_spans = self.spans(self.ranges)
        self.start = np.clip(0.0, self.ranges[:, 0], self.ranges[:, 1])
        self._fix_collapsed()
        self._drop_redundant()

    @property
    def inequalities(self) -> list[int]:
        """The rows of `A` that still count as inequalities."""
        return list(np.flatnonzero(self.active[: self.first_bound]).tolist())

    @property
    def active_bounds(self) -> Mask:
        """A view of which lower and upper bounds still count as inequalities."""
        return self.active[self.first_bound :].reshape(-1, 2)

    def _gather_bounds(self) -> None:
        """Turn rows with one variable into bounds, and refuse what no point can meet."""
        A = self.constraints.A
        b = self.constraints.b
        self.bounds = np.column_stack([self.constraints.lower, self.constraints.upper])
        self._sources: dict[int, int] = {}
        for row in np.flatnonzero(np.count_nonzero(A, axis=1) == 1).tolist():
            variable = int(A[row].nonzero()[0][0])
            end = int(A[row, variable] > 0)
            limit = b[row] / A[row, variable] + 0.0
            if OUTWARD[end] * limit < OUTWARD[end] * self.bounds[variable, end]:
                self.bounds[variable, end] = limit
                self._sources[self.first_bound + 2 * variable + end] = row
            self.active[row] = False
        self.limits = np.concatenate([b, self.constraints.b_eq, (self.bounds * OUTWARD).ravel()])
        if self.limits.min() == -np.inf:
            raise self.empty([int(self.limits.argmin())])
        self.active &= self.limits < np.inf
        for variable in np.flatnonzero(self.bounds[:, 0] > self.bounds[:, 1]).tolist():
            lower, upper = self.bounds[variable]
            if lower - upper > TOLERANCE * (abs(lower) + abs(upper)):
                raise self.empty(self.first_bound + 2 * variable + end for end in (0, 1))
            self.bounds[variable] = min(lower, self.constraints.upper[variable])

    def narrow(self, bounds: Array, after: Verdict = NO_CHANGE) -> tuple[Array, Array]:
        """Ranges that hold every point within these bounds, and the variables' scales.

        They come from the rows that would remain `after` a verdict.
        """
        tight = [row for row in after.tight if row < self.first_bound]
        others = sorted(set(self.inequalities) - {*tight, *after.dropped})
        bounds = bounds.copy()
        for row in (row for row in after.dropped if row >= self.first_bound):
            variable, end = divmod(row - self.first_bound, 2)
            bounds[variable, end] = OUTWARD[end] * np.inf
        ranges, scales = self.sparse.narrow(self.equalities + tight, others, bounds, self.call)
        return bounds if ranges is None else ranges, scales

    def spans(self, ranges: Array) -> Array:
        """How far each variable can move: within its range if that has room, or else its bounds.

        The largest float stands for no limit, and for no room.
        """
        spans = np.full(len(ranges), sys.float_info.max)
        for ends in (self.bounds, ranges):
            widths = ends[:, 1] - ends[:, 0]
            np.copyto(spans, widths, where=widths > CLEAR_GAP * np.abs(ends).max(axis=1))
        return spans

    def _fix_collapsed(self) -> None:
        width = self.ranges[:, 1:] - self.ranges[:, :1]
        on_bound = (self.ranges == self.bounds) & (width <= COLLAPSED * np.abs(self.ranges))
        on_bound &= self.active_bounds
        for variable in np.flatnonzero(on_bound.any(axis=1)).tolist():
            self.tighten(self.first_bound + 2 * variable + int(on_bound[variable].argmax()))

    def _drop_redundant(self) -> None:
        rows = self.inequalities
        if rows and np.isfinite(self.bounds).any():
            self.active[rows] = _greatest(self.constraints.A[rows], self.bounds) > self.limits[rows]
        for row in np.flatnonzero(self.active & self.never_tight(self.ranges)).tolist():
            self.active[row] = False
            self._deferred[row] = [row]
        kept = np.where(self.active_bounds, self.bounds, OUTWARD * np.inf)
        kept[list(self.fixed)] = np.array(list(self.fixed.values()))[:, None]
        kept = self.sparse.drop_implied(self.equalities, self.inequalities, kept)
        self.active_bounds[np.isinf(kept)] = False

    def _restore_bounds(self) -> None:
        """Bring back those that were dropped as implied by other rows."""
        is_given = self.limits < np.inf
        is_given[self.hidden] = False
        self.active[self.first_bound :] |= is_given[self.first_bound :]

    def never_tight(self, ranges: Array) -> Mask:
        """The rows that stay slack over ranges that hold the whole set.

        All of them can go at once, even if the ranges came from them, unless the set is empty.
        """
        finite = np.isfinite(ranges)
        if not finite.any():
            return np.zeros_like(self.active)
        greatest = np.full(len(self.active), np.inf)
        greatest[self.first_bound :] = (ranges * OUTWARD).ravel()
        rows = np.flatnonzero(self.active[: len(self.constraints.b)])
        greatest[rows] = _greatest(self.constraints.A[rows], ranges)
        rows = np.flatnonzero(self.active & (greatest < self.limits))
        sizes = self.sizes(rows, np.abs(ranges).max(axis=1, where=finite, initial=0.0))
        slack = np.zeros_like(self.active)
        slack[rows] = greatest[rows] < self.limits[rows] - CLEAR_GAP * sizes
        return slack

    def values(self, rows: Indices, point: Array, *, absolute: bool) -> Array:
        """`a·x` for each row, or `|a|·x`."""
        values = np.empty(len(rows))
        is_bound = rows >= self.first_bound
        variables, ends = np.divmod(rows[is_bound] - self.first_bound, 2)
        values[is_bound] = point[variables] * (1.0 if absolute else OUTWARD[ends])
        first = 0
        for matrix, _ in self.blocks:
            if (within := (first <= rows) & (rows < first + len(matrix))).any():
                chosen = matrix[rows[within] - first]
                values[within] = times(np.abs(chosen) if absolute else chosen, point)
            first += len(matrix)
        return values

    def sizes(self, rows: Indices, point: Array) -> Array:
        """`|b| + |a|·|x|` for each row."""
        terms = self.values(rows, np.abs(point), absolute=True)
        return np.asarray(np.abs(self.limits[rows]) + terms)

    def _excess(self, rows: Indices, point: Array) -> Array:
        return np.asarray(self.values(rows, point, absolute=False) - self.limits[rows])

    def tighten(self, row: int) -> None:
        """Make the row an equality."""
        self.hidden.append(row)
        self.active[row] = False
        if row < self.first_bound:
            self.equalities.append(row)
        else:
            variable, end = divmod(row - self.first_bound, 2)
            if variable not in self.fixed:
                self.fixed[variable] = float(self.bounds[variable, end])
            if self.bounds[variable, 0] == self.bounds[variable, 1]:
                self.active_bounds[variable] = False

    def accept(self, certificate: Certificate, verdict: Verdict) -> None:
        """Make equalities of the rows that a certificate leaves no room for."""
        if certificate.gap < -certificate.noise:
            self.refuse_or_defer(certificate)
        tight, dropped, is_near = verdict
        if is_near:
            # The rows that go may be those that implied them.
            self._restore_bounds()
        self.active[dropped] = False
        self.hidden += dropped
        for row in tight:
            self.tighten(row)

    def refuse_or_defer(self, certificate: Certificate) -> None:
        """Refuse a negative gap: at once if it is clear, or else when the sizes are known."""
        rows = certificate.rows
        sizes = self.sizes(rows, np.abs(self.start) + self.scales)
        if certificate.gap < -CLEAR_GAP * (np.abs(certificate.weights) * sizes).sum():
            raise self.empty(rows.tolist())
        self._deferred[certificate.absorber] = rows.tolist()

    def check_deferred(self, point: Array) -> None:
        """Raise unless the deferred rows hold at this central point."""
        if not self._deferred:
            return
        rows = np.array(list(self._deferred))
        excess = self._excess(rows, point)
        excess = np.where(np.isin(rows, self.equalities), np.abs(excess), excess)
        violated = excess > TOLERANCE * self.sizes(rows, point)
        if violated.any():
            raise self.empty(self._deferred[int(rows[violated.argmax()])])

    def check_all(self, point: Array) -> None:
        """Raise if this inner point plainly misses a row, as after a wrong hidden equality."""
        rows = np.flatnonzero(self.limits < np.inf)
        # A small variable may be the difference of large ones, and carry their rounding.
        sizes = np.abs(point) + self.scales + TOLERANCE / CLEAR_GAP * np.abs(point).max()
        if (self._excess(rows, point) > CLEAR_GAP * self.sizes(rows, sizes)).any():
            raise ValueError(TOO_THIN)

    def empty(self, rows: Iterable[int]) -> ValueError:
        """The error for rows that contradict each other, or seem to."""
        if not self.is_resolved:
            return ValueError(
                "the equalities are so nearly dependent that double precision cannot tell whether "
                "the polytope is empty; drop or rescale those that nearly follow from the others"
            )
        rows = list(rows)
        alone = not (self.equalities or self.fixed) and len(rows) > 1
        is_alone = alone or self.limits[rows[0]] == -np.inf
        return empty_error(self.describe(rows), is_alone=is_alone)

    def describe(self, rows: Iterable[int]) -> str:
        """Rows in the user's terms. A bound that came from a row is called by that row."""
        return describe_rows(self.constraints, (self._sources.get(row, row) for row in rows))


def _greatest(rows: Array, ranges: Array) -> Array:
    """The greatest value of each row over the ranges."""
    ends = np.where(rows > 0, ranges[:, 1], ranges[:, 0])
    return np.asarray(np.multiply(rows, ends, out=np.zeros_like(rows), where=rows != 0).sum(axis=1))
