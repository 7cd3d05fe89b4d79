"""The centre of a section, and a direction in which it is unbounded."""

from typing import NamedTuple

import numpy as np

from ... import _core
from ..._inputs.arrays import Array
from ..constraints import TOLERANCE, Indices
from ..shapes import widths
from .section import Section, null_space
from .system import times
from .tight import push_inside

# An unbounded section is centred within a box of this many times its variables' scales.
BOX_RADIUS = 4.0
# Components of a suspected ray under this share of the largest are what is left of centring.
FADED = 1e-8


class Interior(NamedTuple):
    """`z = center + frame @ y`, and the section's rows as `A @ y <= b`."""

    center: Array
    frame: Array
    A: Array
    b: Array
    log_determinant: float
    # Of a ball in y that holds the section; infinite if there is a ray.
    outer_radius: float
    ray: Array | None = None


def quick_interior(section: Section, start: Array) -> Interior | None:
    """The centre if Newton's method finds it at once."""
    if not section.free:
        return Interior(start, np.zeros((0, 0)), section.A, section.b, 0.0, 0.0)
    ray = _axis_ray(section.A)
    if ray is None:
        interior, ray = _unboxed(section, start, thorough=False)
        if interior is not None:
            return interior
    if ray is None and len(section.b) <= len(start):
        ray = _line(section)
    return None if ray is None else _boxed(section, start, ray, thorough=False)


def thorough_interior(section: Section, inside: Array) -> Interior | None:
    """The centre of a section that is known to have this interior point."""
    # Ruling out a ray can take hundreds of linear programs.
    is_bounded = np.isfinite(section.system.ranges).all()
    searches = (lambda section: _axis_ray(section.A), _line, _ray_by_program)
    for find_ray in () if is_bounded else searches:
        if (ray := find_ray(section)) is not None:
            return _boxed(section, inside, ray, thorough=True)
    # The quick search stops at a ray that rounding hid from the exact tests.
    for thorough in (False, True):
        interior, ray = _unboxed(section, inside, thorough=thorough)
        if ray is not None:
            return _boxed(section, inside, ray, thorough=True)
        if interior is not None:
            return interior
    # With an interior but no centre, the suspected ray is the only explanation left.
    ray = _newton(section, section.A, section.b, inside, thorough=False)[1]
    return None if ray is None else _boxed(section, inside, ray, thorough=True)


def has_clear_slack(section: Section, interior: Interior) -> bool:
    """Whether the slacks are beyond the tolerance and beyond rounding, all over the ellipsoid."""
    reach = np.abs(interior.center) + widths(interior.frame)
    sizes = section.sizes(np.arange(len(section.b)), interior.center)
    # A tenth of the tolerance is still hundreds of roundings of the terms at the rim.
    sizes = np.maximum(sizes, times(np.abs(section.A), reach) / 10)
    return bool((interior.b > TOLERANCE * sizes).all())


def _newton(
    section: Section, A: Array, b: Array, start: Array, *, thorough: bool
) -> tuple[Interior | None, Array | None]:
    found, ray = _core.find_center(A, b, start, thorough, section.system.call)
    if found is None:
        return None, ray
    own = slice(len(section.b))
    frame, center = found.frame
    interior = Interior(
        center, frame, found.rows[own], found.limits[own], found.log_determinant, found.outer_radius
    )
    return interior, None


def _unboxed(
    section: Section, start: Array, *, thorough: bool
) -> tuple[Interior | None, Array | None]:
    """The centre or a ray. Rounding can close a prism far away, so its long axis is tried too."""
    interior, guess = _newton(section, section.A, section.b, start, thorough=thorough)
    guesses = [] if guess is None else [guess]
    if interior is not None:
        reach = widths(interior.frame)
        axis = times(interior.frame, interior.frame[reach.argmax()]) / reach.max()
        guesses = [axis, -axis]
    elif guess is not None:
        guesses.append(np.where(np.abs(guess) > FADED * np.abs(guess).max(), guess, 0.0))
    for ray in guesses:
        if section.is_ray(ray):
            return None, ray
    return interior, None


def _boxed(section: Section, start: Array, ray: Array, *, thorough: bool) -> Interior | None:
    axes = np.eye(len(start))
    radius = np.abs(start) + BOX_RADIUS
    A = np.vstack([section.A, axes, -axes])
    b = np.concatenate([section.b, start + radius, radius - start])
    interior, _ = _newton(section, A, b, start, thorough=thorough)
    return interior and interior._replace(outer_radius=np.inf, ray=ray)


def _axis_ray(A: Array) -> Array | None:
    for sign, reach in ((1.0, A.max(axis=0, initial=0.0)), (-1.0, A.min(axis=0, initial=0.0))):
        if not reach.all():
            return np.where(np.arange(len(reach)) == np.abs(reach).argmin(), sign, 0.0)
    return None


def _line(section: Section) -> Array | None:
    basis, free, _ = null_space(section.A, section.system.call)
    return basis[:, 0] if free else None


def _ray_by_program(section: Section) -> Array | None:
    """A direction inside the cone `A @ z <= 0`, unless all of its rows are equalities."""
    is_open = np.ones(len(section.b), dtype=bool)

    def close(rows: Indices, _weights: Array, _point: Array) -> bool:
        is_open[rows] = False
        return True

    origin = np.zeros(len(section.free))
    limits = np.zeros(len(section.b))
    ray, inside = push_inside(section.A, limits, origin, close, section.system.call)
    return ray if inside and is_open.any() else None
