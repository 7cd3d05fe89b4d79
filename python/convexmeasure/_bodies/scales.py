"""The presolve of a body with curved parts, at the place and scale of those parts."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._errors import EmptyBodyError
from .._inputs.arrays import Array
from .._runtime.call import Call
from .constraints import Constraints, tolerance
from .form import Form, Part, half_spaces
from .least_squares import least_squares
from .presolve import Reduced, presolve
from .shapes import Affine, widths

# Coordinates at this many times a part's scale, or that share of it, cost too many digits.
MISMATCH = 1e4
# Steps that leave a part shrink by this factor, until one stays inside.
SHRINKAGE = 16.0
# A box around a part is at least this many tolerances wide.
BOX_MARGIN = 100.0
# A part's boundary is known to 1e-12 of its size, which is a thousandth of a region this small.
MIN_RESOLVED = 1e-9


class UnresolvedError(ValueError):
    """A region is too small, beside a curved part, to tell whether it has an interior."""


def require_resolved(sizes: Iterable[float]) -> None:
    """Refuse to call a region flat that has those sizes in its parts' own coordinates."""
    if min(sizes, default=1.0) < MIN_RESOLVED:
        raise UnresolvedError(
            "the region to measure or sample lies at a body's boundary, and is too small beside "
            "that body for double precision to tell whether it has an interior; describe the body "
            "near the region alone, in coordinates that are centred there"
        ) from None


def presolve_near_parts(form: Form, call: Call) -> Reduced:
    """The presolve within boxes around the bounded parts, less the rows that those cannot reach.

    Without the boxes its centre and scale could be so far from the parts' that they round away.
    """
    reduced = presolve(within_parts(form), call)
    if not reduced.dim:
        return reduced
    hull = Affine(reduced.basis, reduced.origin)
    for part in (part for part in form.parts if part.is_bounded):
        frame, residual = least_squares([part.into.after(hull)])
        room = math.sqrt(max(part.radius**2 - residual, 0.0))
        reached = reduced.A @ frame.shift + room * widths(reduced.A @ frame.matrix) > reduced.b
        reduced = replace(reduced, A=reduced.A[reached], b=reduced.b[reached])
    return _at_own_scale(form, reduced, call)


def within_parts(form: Form) -> Constraints:
    """The constraints, and a box around each bounded part."""
    given = form.constraints
    for part in (part for part in form.parts if part.is_bounded):
        matrix, shift = part.into
        reach = 2 * part.radius
        if len(shift) == given.ambient_dim:
            back = part.into.inverse()
            given = within_box(given, back.shift, reach * widths(back.matrix))
        else:
            A = np.vstack([matrix, -matrix])
            b = np.r_[reach - shift, reach + shift]
            given = given.stack(half_spaces(A, b))
    return given


def within_box(given: Constraints, center: Array, reach: Array) -> Constraints:
    """The constraints, and a box with that centre and those half-widths."""
    # The box must not be so narrow that the presolve takes its sides for equalities.
    reach = np.maximum(reach, BOX_MARGIN * tolerance(np.abs(center)))
    lower, upper = np.maximum(given.lower, center - reach), np.minimum(given.upper, center + reach)
    if (lower > upper).any():
        raise EmptyBodyError("the parts of the intersection have no point in common")
    return replace(given, lower=lower, upper=upper)


def _at_own_scale(form: Form, reduced: Reduced, call: Call) -> Reduced:
    """The same polytope, centred at the scale of parts that no box is known to hold."""
    given = form.constraints
    unboxed = [part for part in form.parts if not part.is_bounded]
    if not unboxed:
        return reduced
    scales = np.abs(reduced.origin) + widths(reduced.basis)
    guesses = [guess for part in unboxed if (guess := _extent(part, form.hints, scales))]
    if not guesses:
        return reduced
    center, reach = min(guesses, key=lambda guess: float(guess.reach.min()))
    is_off = scales / MISMATCH >= reach
    if reduced.unbounded_cause is not None:
        is_off |= scales < reach / MISMATCH
    if not (is_off & np.isfinite(reach) & reduced.basis.any(axis=1)).any():
        return reduced
    try:
        near = presolve(within_box(given, center, reach), call)
    except EmptyBodyError:
        return reduced
    if near.dim < reduced.dim:
        return reduced
    # The box was only a guess, so the rows are taken afresh. Those with no slack are equalities.
    rows = Form(given).pull_back(Affine(near.basis, near.origin)).constraints
    A = rows.A[rows.b > 0] / rows.b[rows.b > 0, None]
    b = np.ones(len(A))
    return replace(
        reduced, origin=near.origin, basis=near.basis, A=A, b=b, log_jacobian=near.log_jacobian
    )


class Extent(NamedTuple):
    """A rough centre of a part, and its rough reach along each axis, infinite where unknown."""

    center: Array
    reach: Array


def _extent(part: Part, hints: tuple[Array, ...], scales: Array) -> Extent | None:
    if part.is_test:
        center = next((hint for hint in hints if part.contains(hint[None])[0]), None)
        return None if center is None else Extent(center, _reach_within(part, center, scales))
    if not part.is_spectrahedron:
        return None
    constant, coefficients = part.restricted_matrices()
    if not constant.any():
        return None
    with np.errstate(divide="ignore", over="ignore"):
        reach = len(constant) * np.abs(constant).max() / np.abs(coefficients).max(axis=1)
    return Extent(np.zeros(len(reach)), reach)


def _reach_within(part: Part, center: Array, scales: Array) -> Array:
    """Steps along the axes that leave the part on both sides, where they are far below `scales`."""
    reach = np.full(len(center), np.inf)
    steps = scales / MISMATCH
    axes = np.flatnonzero(steps > np.spacing(np.abs(center)))
    while len(axes):
        moves = np.diag(steps)[axes]
        axes = axes[~(part.contains(center + moves) | part.contains(center - moves))]
        reach[axes] = steps[axes]
        steps = steps / SHRINKAGE
        axes = axes[steps[axes] > np.spacing(np.abs(center[axes]))]
    return reach
