"""The inequalities, in coordinates of the affine space that the known equalities leave."""

import numpy as np

from ... import _core
from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..constraints import TOLERANCE, Indices
from .system import OUTWARD, Certificate, System, times

# A row that a ray approaches at under this share of its terms runs along it.
ALONG = 1e-14
# Up to this size, slopes lose no digits that matter in a determinant.
GENTLE_SLOPE = 1e3
# Within their tolerance, the equalities should fix a variable to this share of its size.
RESOLVED = 1e-2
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

    def swings(self, chosen: Indices, spans: Array) -> Array:
        """What each free variable can change each chosen row by, if it moves that far."""
        return np.asarray(self.A[chosen] * np.minimum(spans[self.free] / self.units, UNLIMITED))

    def keep(self, kept: Indices) -> None:
        """Forget the other rows."""
        if len(kept) < len(self.b):
            self.rows = self.rows[kept]
            self.A = self.A[kept]
            self.b = self.b[kept]
            self.row_scales = self.row_scales[kept]
            self.magnitudes = self.magnitudes[kept]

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
