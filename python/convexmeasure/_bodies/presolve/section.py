"""The inequalities, in coordinates of the affine space that the known equalities leave."""

import sys

import numpy as np

from ... import _core
from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..constraints import TOLERANCE, Indices, Mask
from .dependence import plays
from .system import CLEAR_GAP, OUTWARD, Certificate, System, Verdict, times

# Rows whose entries agree this closely, after scaling, differ by rounding alone.
PARALLEL = 2e-14
# A row that a ray approaches at under this share of its terms runs along it.
ALONG = 1e-14
# Up to this size, slopes lose no digits that matter in a determinant.
GENTLE_SLOPE = 1e3
# A row that follows from rows this much heavier than itself magnifies their rounding too much.
LIGHT = 1e-2
# Within their tolerance, the equalities should fix a variable to this share of its size.
RESOLVED = 1e-2
# A row whose slack may cover this share of its range is no equality.
ROOMY = 1e-3
# In a sum of rows that cancel, a term under this share of the largest is only a trace.
TRACE = 1e-3
# A span that stands for no limit, and whose square is still a number.
UNLIMITED = 1e100


class Section:
    """`A @ z <= b` for `x = shift + basis @ z`, where `z * units` are the free variables.

    Each row's largest entry is near 1. `rows` has their numbers in the system.
    """

    def __init__(self, system: System) -> None:
        self.system = system
        inequalities = system.inequalities
        count = len(system.scales)
        fixed = list(system.fixed.items())
        solved = system.sparse.eliminate(
            system.equalities, fixed, inequalities, system.scales, system.call
        )
        table = solved.coefficients
        constants = solved.constants
        self.free = free = solved.free
        self.units = system.scales[free]
        table *= self.units
        self.basis = table[:count]
        self.shift = constants[:count]
        sizes = np.abs(system.start) + system.scales + np.abs(self.shift)
        system.is_resolved = bool((TOLERANCE * solved.magnitudes[:count] < RESOLVED * sizes).all())
        self.dependent = np.asarray(self.basis.any(axis=1))
        self.dependent[free] = False
        for at in np.flatnonzero(constants[len(table) :]).tolist():
            self._refuse_residual(at, constants[len(table) + at])

        bounds = np.flatnonzero(system.active_bounds)
        # The line of the table for each inequality, and then for each bound.
        lines = np.concatenate([count + np.arange(len(inequalities)), bounds // 2])
        signs = np.concatenate([np.ones(len(inequalities)), OUTWARD[bounds % 2]])
        rows = np.concatenate([np.array(inequalities, np.intp), system.first_bound + bounds])
        limits = np.where(rows < system.first_bound, 0.0, system.limits[rows])
        b = limits - signs * constants[lines]
        noise = np.abs(limits) + solved.magnitudes[lines]
        largest = np.abs(table).max(axis=1, initial=0.0)[lines]
        for at in np.flatnonzero((largest == 0) & (b < -TOLERANCE * noise)).tolist():
            system.refuse_or_defer(Certificate.of_row(int(rows[at]), b[at]))
        system.active[rows[largest == 0]] = False

        kept = np.flatnonzero(largest)
        self.rows = rows[kept]
        self.row_scales = np.ldexp(1.0, -np.frexp(largest[kept])[1])
        self.A = table[lines[kept]]
        self.A *= (signs[kept] * self.row_scales)[:, None]
        self.b = b[kept] * self.row_scales
        self.magnitudes = noise[kept] * self.row_scales

    def _refuse_residual(self, position: int, residual: float) -> None:
        system = self.system
        if position < len(system.equalities):
            row = system.equalities[position]
        else:
            variable, value = list(system.fixed.items())[position - len(system.equalities)]
            row = system.first_bound + 2 * variable + int(value != system.bounds[variable, 0])
        system.refuse_or_defer(Certificate.of_row(row, -abs(residual)))

    def lift(self, z: Array) -> Array:
        """The point in the user's variables."""
        return self.shift + times(self.basis, z)

    def project(self, x: Array) -> Array:
        """The coordinates that keep the free variables' values."""
        return x[self.free] / self.units

    def sizes(self, chosen: Indices, z: Array) -> Array:
        """What the tolerance of each chosen row is a share of."""
        own = self.system.sizes(self.rows[chosen], self.lift(z)) * self.row_scales[chosen]
        return np.asarray(np.maximum(own, self.magnitudes[chosen]))

    def is_ray(self, direction: Array) -> bool:
        """Whether no row limits the direction, but for rounding."""
        speeds = times(self.A, direction)
        if (closing := np.flatnonzero(speeds > 0)).size == 0:
            return True
        reach = times(np.abs(self.basis), np.abs(direction))
        terms = self.system.values(self.rows[closing], reach, absolute=True)
        return bool((speeds[closing] <= ALONG * terms * self.row_scales[closing]).all())

    def _spans(self) -> Array:
        """How far each variable's own bounds let it move, whichever rows are dropped.

        The largest float stands for no limit, and for no room.
        """
        bounds = self.system.bounds
        spans = bounds[:, 1] - bounds[:, 0]
        is_known = spans > CLEAR_GAP * np.abs(bounds).max(axis=1)
        return np.where(is_known, spans, sys.float_info.max)

    def are_roomy(self, slacks: Array) -> Mask:
        """Whether each row's slack is a fair share of what the free variables can change it by."""
        spans = np.minimum(self._spans()[self.free] / self.units, sys.float_info.max)
        return np.asarray(ROOMY * times(np.abs(self.A), spans) < slacks)

    def certify(self, chosen: Indices, weights: Array, z: Array) -> Certificate | None:
        """The certificate of rows that cancel with these weights, unless they leave room near z."""
        gap = float((weights * self.b[chosen]).sum())
        terms = np.abs(weights) * self.sizes(chosen, z)
        allowed = TOLERANCE * terms.max()
        if gap > allowed:
            return None
        noise = TOLERANCE * float((np.abs(weights) * self.magnitudes[chosen]).max())
        swings = self.system.values(self.rows[chosen], self._spans(), absolute=True)
        swings *= np.abs(weights) * self.row_scales[chosen]
        # Nearly dependent equalities can swell the tolerance beyond a whole range.
        if gap > ROOMY * swings.max():
            return None
        # Nearly opposite rows cancel only with a trace of others, to which the gap leaves room.
        is_roomy = (terms < TRACE * terms.max()) & (swings < max(abs(gap) / ROOMY, noise))
        if omits_traces := bool(gap >= -allowed and is_roomy.any()):
            if swings[is_roomy].sum() > allowed:
                return None
            chosen, weights, terms = chosen[~is_roomy], weights[~is_roomy], terms[~is_roomy]
        self._refuse_unreachable(chosen, z)
        rows = self.rows[chosen]
        absorber = int(rows[_absorber(self.system.active[rows], np.abs(weights), terms, gap)])
        verdict = self._verdict(chosen[rows != absorber], absorber, z, omits_traces)
        return Certificate(rows, weights * self.row_scales[chosen], gap, absorber, noise, verdict)

    def _swings(self, chosen: Indices) -> Array:
        """What each free variable can change each chosen row by."""
        return self.A[chosen] * np.minimum(self._spans()[self.free] / self.units, UNLIMITED)

    def _refuse_unreachable(self, chosen: Indices, z: Array) -> None:
        """A certificate shows only the sum of the slacks, which a row that never holds can keep."""
        slacks = self.b[chosen] - times(self.A[chosen], self.project(self.system.start))
        slacks += np.abs(self._swings(chosen)).sum(axis=1)
        for at in np.flatnonzero(slacks < -TOLERANCE * self.sizes(chosen, z)).tolist():
            gap = slacks[at] / self.row_scales[chosen[at]]
            self.system.refuse_or_defer(Certificate.of_row(int(self.rows[chosen[at]]), gap))

    def _verdict(self, others: Indices, absorber: int, z: Array, omits_traces: bool) -> Verdict:
        """A row that the others all but fix would take a dimension that only rounding shows."""
        # Those that are equalities already come first, so that the rest are judged by them.
        others = others[self.system.active[self.rows[others]].argsort(kind="stable")]
        rows = self.rows[others].tolist()
        swings = self._swings(others)
        found = plays(swings[:, swings.any(axis=0)], TOLERANCE * self.sizes(others, z), 1 / ROOMY)
        fixed = {rows[at]: play for at, play in found.items() if self.system.active[rows[at]]}
        tight = [row for row in rows if self.system.active[row] and row not in fixed]
        if tight and fixed:
            # The rest are judged again once these are equalities.
            return Verdict(tight, [], is_near=False)
        tight += [row for row, play in fixed.items() if play >= 1]
        dropped = [absorber, *(row for row, play in fixed.items() if play < 1)]
        return Verdict(tight, dropped, is_near=omits_traces or bool(fixed))

    def merge_parallel(self) -> bool:
        """Keep the tightest of parallel rows. True if opposite ones turned out to be equalities."""
        if len(self.b) < 2:
            return False
        leading = self.A[np.arange(len(self.b)), (self.A != 0).argmax(axis=1)]
        group = _core.parallel_groups(self.A, PARALLEL)
        if group.max() + 1 == len(group):
            return False
        side = 2 * group + (leading > 0)
        distance = self.b / np.abs(leading)
        order = np.lexsort((distance, side))
        tightest = order[np.concatenate([[True], side[order[1:]] != side[order[:-1]]])]
        self.system.active[self.rows] = False
        self.system.active[self.rows[tightest]] = True

        facing = np.flatnonzero(group[tightest[1:]] == group[tightest[:-1]])
        pairs = np.column_stack([tightest[facing], tightest[facing + 1]])
        noise = (self.magnitudes / np.abs(leading))[pairs].max(axis=1, initial=0.0)
        closed = pairs[distance[pairs].sum(axis=1) <= TOLERANCE * noise]
        for pair in closed:
            weights = 1 / np.abs(leading[pair])
            z = np.zeros(len(self.free))
            if certificate := self.certify(pair, weights, z):
                self.system.accept(certificate)
        flat = not self.system.active[self.rows[tightest]].all()
        kept = np.sort(tightest)
        if len(kept) < len(self.b):
            self.rows = self.rows[kept]
            self.A = self.A[kept]
            self.b = self.b[kept]
            self.row_scales = self.row_scales[kept]
            self.magnitudes = self.magnitudes[kept]
        return flat

    def log_stretch(self) -> float:
        """The log of the Euclidean volume that the unit cube of z has in the user's variables."""
        log_volume = float(np.log(self.units).sum())
        if not self.dependent.any():
            return log_volume
        slopes = self.basis[self.dependent] / self.units
        if np.abs(slopes).max() > GENTLE_SLOPE:
            # Solve the same relations for other variables, chosen in the user's units.
            relations = np.hstack([np.eye(len(slopes)), -slopes])
            graph, free, log_pivots = null_space(relations, self.system.call)
            slopes = np.delete(graph, free, axis=0)
            log_volume += log_pivots
        slopes = slopes if len(slopes) >= slopes.shape[1] else slopes.T
        triangle = np.linalg.qr(np.vstack([slopes, np.eye(slopes.shape[1])]), mode="r")
        return log_volume + float(np.log(np.abs(np.diagonal(triangle))).sum())


def null_space(matrix: Array, call: Call) -> tuple[Array, list[int], float]:
    """A basis with exact zeros, the rows where it is the identity, and the log of the pivots."""
    sparse = _core.SparseRows([(matrix, np.zeros(len(matrix)))])
    every = list(range(len(matrix)))
    ones = np.ones(matrix.shape[1])
    solved = sparse.eliminate(every, [], [], ones, call)
    return solved.coefficients, solved.free, solved.log_pivots


def _absorber(is_open: Mask, weights: Array, terms: Array, gap: float) -> int:
    """The row that will follow from the others: one with room for the gap, and not a light one."""
    has_room = is_open & (abs(gap) <= TOLERANCE * terms)
    if has_room.any():
        is_open = has_room & (weights >= LIGHT * weights[has_room].max())
    return int(np.where(is_open, terms, -1.0).argmax())
