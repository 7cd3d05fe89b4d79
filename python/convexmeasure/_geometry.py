"""A body in its affine hull, with an interior point: where measuring and sampling start."""

from __future__ import annotations

import itertools
import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from . import _core
from ._arrays import Array
from ._call import Call
from ._constraints import Constraints
from ._errors import EmptyBodyError, FlatBodyError, UnboundedBodyError
from ._form import Form, Part, nearest, unconstrained
from ._presolve import Reduced, presolve
from ._presolve.interior import widths
from ._scales import presolve_near_parts
from ._shapes import Affine, Shape, intersection, least_squares, preimage

# Without a bounded part, a common point is sought this far away, in the parts' own scales.
SEARCH_RADIUS = 1e8
# The interior of a standardised polyhedron is first sought within this multiple of its limits.
FIRST_REACH = 100.0
# Segments between known points are tried at this many places.
SEGMENT_POINTS = 64


@dataclass(frozen=True, eq=False)
class Geometry:
    """The body is the image of `shape` under `output`, and `start` is interior to `shape`."""

    reduced: Reduced
    # The curved parts, in the coordinates of `shape`.
    parts: tuple[Part, ...]
    shape: Shape
    start: Array
    output: Affine
    # The log of the factor by which `output` multiplies volumes.
    log_jacobian: float
    flat_cause: str

    @property
    def dim(self) -> int:
        """The dimension of the affine hull."""
        return self.reduced.dim

    @property
    def sole_part(self) -> Part | None:
        """The one part that the body is an affine copy of, if it is that."""
        if len(self.parts) != 1 or len(self.reduced.b):
            return None
        return self.parts[0] if len(self.parts[0].into.shift) == self.dim else None

    def seen_through(self, frame: Affine) -> Geometry:
        """The same body in the coordinates that the map leads from."""
        return replace(
            self,
            parts=tuple(part.pull_back(frame) for part in self.parts),
            shape=preimage(self.shape, frame),
            start=nearest(frame, self.start),
            output=self.output.after(frame),
            log_jacobian=self.log_jacobian + frame.log_determinant(),
        )

    def require_bounded(self) -> None:
        """Refuse a polytope that is unbounded. Curved bodies show that when they are rounded."""
        if not self.parts and self.reduced.unbounded_cause is not None:
            raise UnboundedBodyError(f"the body is unbounded: {self.reduced.unbounded_cause}")


def locate(form: Form, call: Call) -> Geometry:
    """Raises `EmptyBodyError`, or `FlatBodyError` if a curved part leaves no interior."""
    dim = form.constraints.ambient_dim
    if form.parts and _is_whole_space(form.constraints):
        same, no_rows = Affine.identity(dim), form.constraints
        reduced = Reduced(same.shift, same.matrix, no_rows.A, no_rows.b, 0.0, dim, "", "")
        part, *others = form.parts
        if not others and part.radius < math.inf and len(part.into.shift) == dim:
            # An affine copy of a shape that is round already.
            alone, output = (replace(part, into=same),), part.into.inverse()
            log_jacobian = -part.into.log_determinant()
            return Geometry(
                reduced, alone, part.shape, same.shift, output, log_jacobian, form.flat_cause
            )
        if part.is_test and not others and all(map(np.array_equal, part.into, same)):
            # Asked in the user's own coordinates, so that refusals can name them.
            return Geometry(reduced, form.parts, part.shape, form.hints[0], same, 0.0, "")
    else:
        reduced = presolve_near_parts(form, call)
    hull, polytope = Affine(reduced.basis, reduced.origin), ("polytope", reduced.A, reduced.b)
    flat_cause = form.flat_cause or reduced.flat_cause
    if reduced.dim == 0 and not all(part.contains(reduced.origin[None])[0] for part in form.parts):
        raise EmptyBodyError("the one point that meets the linear constraints is outside the rest")
    if not form.parts or reduced.dim == 0:
        return Geometry(
            reduced, (), polytope, np.zeros(reduced.dim), hull, reduced.log_jacobian, flat_cause
        )

    parts = [_centered(part.pull_back(hull), call) for part in form.parts]
    known = [part for part in parts if not part.is_test]
    if len(reduced.b):
        known.append(Part(polytope, Affine.identity(reduced.dim)))
    frame = _common_frame(known, call) if known else Affine.identity(reduced.dim)
    output, parts = hull.after(frame), [part.pull_back(frame) for part in parts]
    shapes = [preimage(part.shape, part.into) for part in parts]
    shape = intersection(shapes + ([preimage(polytope, frame)] if len(reduced.b) else []))
    start = np.zeros(reduced.dim)
    if any(part.is_test for part in parts):
        start = _between(shape, [*(nearest(output, hint) for hint in form.hints), start], call)
    log_jacobian = reduced.log_jacobian + frame.log_determinant()
    return Geometry(reduced, tuple(parts), shape, start, output, log_jacobian, flat_cause)


def _is_whole_space(given: Constraints) -> bool:
    has_rows = len(given.b) or len(given.b_eq)
    return bool(not has_rows and (given.lower == -np.inf).all() and (given.upper == np.inf).all())


def _centered(part: Part, call: Call) -> Part:
    """The same set with the origin of its shape in the interior, and no idle dimensions."""
    match part.shape:
        case ("spectrahedron", _, _):
            # Restricted first, since the hull may miss the interior of the whole.
            constant, coefficients = part.restricted_matrices()
            frame = Affine(*_core.spectrahedron_frame(constant, coefficients, call.settings()))
            constant = constant + (frame.shift @ coefficients).reshape(constant.shape)
            return Part(("spectrahedron", constant, frame.matrix.T @ coefficients), frame.inverse())
        case ("ball", dim, 2.0) if dim > part.into.matrix.shape[1]:
            # A section of an ellipsoid is an ellipsoid.
            frame, rest = least_squares([part.into])
            if rest > 1 + 1e-12:
                raise EmptyBodyError("the equalities miss the ball or ellipsoid")
            if rest > 1 - 1e-12:
                raise FlatBodyError("the equalities only touch the ball or ellipsoid")
            frame = Affine(frame.matrix * math.sqrt(1 - rest), frame.shift)
            return Part(("ball", len(frame.shift), 2.0), frame.inverse(), 1.0)
    return part


def _common_frame(parts: list[Part], call: Call) -> Affine:
    """A frame at about the scale of the intersection, whose origin is interior."""
    frame = least_squares([part.into for part in parts])[0]
    bounded = [part for part in parts if part.radius < math.inf]
    with np.errstate(over="ignore"):
        nearby = Affine(frame.matrix * SEARCH_RADIUS, frame.shift)

    def common_point(search: Affine) -> Affine:
        shapes = [(part.shape, part.into) for part in parts]
        return Affine(frame.matrix, _core.common_point(shapes, search, call.settings()))

    if not bounded:
        return common_point(nearby)
    search = least_squares(
        [Affine(p.into.matrix / p.radius, p.into.shift / p.radius) for p in bounded]
    )[0]
    if (widths(search.matrix) > widths(nearby.matrix)).all():
        # At the scale of the bounded parts, the others would round away.
        with suppress(EmptyBodyError, FlatBodyError):
            return common_point(nearby)
    return common_point(Affine(search.matrix * math.sqrt(len(bounded)) * 1.001, search.shift))


def _between(shape: Shape, points: list[Array], call: Call) -> Array:
    """A point of the shape on a segment between two of the points, well away from its ends."""
    shares = (np.arange(SEGMENT_POINTS)[:, None] + 0.5) / SEGMENT_POINTS
    # Towards either end too, where one part may be far smaller than the distance to the other.
    close = 0.5 ** np.arange(8, 48)[:, None]
    shares = np.vstack([close[::-1], shares, 1 - close])
    for first, second in itertools.combinations(points, 2):
        segment = first + shares * (second - first)
        inside = segment[_core.contains(shape, segment, call.settings())]
        if len(inside):
            middle = (inside[0] + inside[-1]) / 2
            return np.asarray(
                middle if _core.contains(shape, middle[None], call.settings())[0] else inside[0]
            )
    raise ValueError(
        "no interior point of the intersection was found among its parts' known points or between "
        "them; give one with a.intersect(b, interior_point=...)"
    )


def interior_point(A: Array, b: Array, seconds_left: float | None) -> Array | None:
    """A strictly interior point of `A @ x <= b`, if there is one. The core calls this."""
    call = Call(1, None if seconds_left is None else max(seconds_left, 1e-9))
    whole = replace(unconstrained(A.shape[1]), A=A, b=b)
    # Coefficients that are mere rounding close an unbounded set, so far out that it seems flat.
    reach = np.full(A.shape[1], FIRST_REACH * (1 + np.abs(b).max()))
    for constraints in (replace(whole, lower=-reach, upper=reach), whole):
        with suppress(EmptyBodyError):
            reduced = presolve(constraints, call)
            if reduced.dim == A.shape[1]:
                return reduced.origin
    return None
