"""The result of the presolve, and how it is put together."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..._inputs.arrays import Array
from ..constraints import TOLERANCE, Mask
from ..shapes import widths
from ..wording import describe_ray, flat_cause
from .interior import Interior
from .section import Section
from .system import OUTWARD, System, times

# A ray's components under this share of the largest, in the variables' scales, go unmentioned.
MINOR = 1e-6


@dataclass(frozen=True, eq=False)
class Reduced:
    """The polytope as `x = origin + basis @ y` for `A @ y <= b`, with `b > 0`.

    If it is bounded, the unit ball of y is the Dikin ellipsoid at about the analytic centre.
    """

    origin: Array
    basis: Array
    A: Array
    b: Array
    # The log of the Euclidean volume in x of the unit cube of y.
    log_jacobian: float
    # The dimension that `A_eq` and equal bounds leave.
    declared_dim: int
    # Why `dim` is less than that, or "".
    flat_cause: str
    # None if the polytope is bounded.
    unbounded_cause: str | None

    def __post_init__(self) -> None:
        for array in (self.origin, self.basis, self.A, self.b):
            array.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, so that the copy is read-only too.
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @property
    def dim(self) -> int:
        """The dimension of the affine hull."""
        return int(self.basis.shape[1])


def lift_frame(section: Section, interior: Interior) -> tuple[Array, Array]:
    """The origin and the basis in the user's variables."""
    basis = np.zeros(section.basis.shape)
    basis[section.free] = section.units[:, None] * interior.frame
    basis[section.dependent] = section.basis[section.dependent] @ interior.frame
    origin = section.lift(interior.center)
    fixed = ~basis.any(axis=1)
    if fixed.any():
        given = section.system.constraints
        for bound in (*section.system.bounds.T, given.lower, given.upper):
            on_bound = fixed & (np.abs(origin - bound) <= TOLERANCE * np.abs(origin))
            origin[on_bound] = bound[on_bound]
    return origin, basis


def assemble(section: Section, interior: Interior, origin: Array, basis: Array) -> Reduced:
    """Drop the rows that the centre proves redundant, and explain what the user may not expect."""
    system = section.system
    system.check_deferred(origin)
    if system.hidden:
        _check_hull(system, interior, origin, basis)
    needed = _needed(section, interior, origin, basis)
    declared_dim, flatness = _flatness(system, len(section.free))
    return Reduced(
        np.clip(origin, system.constraints.lower, system.constraints.upper),
        basis,
        interior.A[needed],
        interior.b[needed],
        section.log_stretch() + interior.log_determinant,
        declared_dim,
        flatness,
        None if interior.ray is None else _describe_ray(system, times(section.basis, interior.ray)),
    )


def _check_hull(system: System, interior: Interior, origin: Array, basis: Array) -> None:
    """A row that was wrongly dropped may hold at the centre, but hardly on both sides of it."""
    slant = np.cos(np.arange(basis.shape[1]))
    slant /= (np.abs(times(interior.A, slant)) / interior.b).max(initial=1.0)
    for step in (slant, -slant):
        system.check_all(origin + times(basis, step / 2))


def _needed(section: Section, interior: Interior, origin: Array, basis: Array) -> Mask:
    system = section.system
    radius = interior.outer_radius
    if interior.ray is not None:
        return np.ones(len(interior.b), dtype=bool)
    needed = interior.b <= radius * widths(interior.A)
    # The ellipsoid's box can only add to the ranges where it is smaller than they are.
    reach = radius * widths(basis) + TOLERANCE * np.abs(origin)
    box = origin[:, None] + OUTWARD * reach[:, None]
    if np.isfinite(system.ranges).any() and (box * OUTWARD < system.ranges * OUTWARD).any():
        ranges, _ = system.narrow(np.clip(box, system.ranges[:, :1], system.ranges[:, 1:]))
        needed &= ~system.never_tight(ranges)[section.rows]
    return np.asarray(needed)


def _flatness(system: System, dim: int) -> tuple[int, str]:
    if not system.hidden:
        return dim, ""
    given = system.constraints
    equalities = list(range(len(given.b), system.first_bound))
    fixed = [(j, given.lower[j]) for j in np.flatnonzero(given.lower == given.upper).tolist()]
    declared = system.sparse.eliminate(equalities, fixed, [], system.scales, system.call)
    if len(declared.free) <= dim:
        return dim, ""
    varies = np.concatenate(
        [np.ones(system.first_bound, bool), declared.coefficients.any(axis=1).repeat(2)]
    )
    rows = [row for row in system.hidden if varies[row]]
    return len(declared.free), flat_cause(system.describe(rows))


def _describe_ray(system: System, ray: Array) -> str:
    speeds = np.abs(ray) / system.scales
    return describe_ray(system.constraints, np.where(speeds > MINOR * speeds.max(), ray, 0.0))
