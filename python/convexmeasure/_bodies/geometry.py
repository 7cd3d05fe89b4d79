"""A body in its affine hull, with an interior point: where measuring and sampling start."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from .. import _core
from .._errors import EmptyBodyError, FlatBodyError
from .._inputs.arrays import Array
from .._runtime.call import Call
from .common_frame import Centered, common_frame
from .constraints import Constraints, Mask
from .form import Form, Part, half_spaces, nearest
from .least_squares import least_squares
from .pencils import (
    as_one_pencil,
    centered_at,
    enclosing_rows,
    equilibrated,
    has_spectrahedron,
    is_badly_centered,
    is_far_from,
    recession_cone,
)
from .presolve import Reduced, presolve
from .round_cones import TANGENCY, interior_frame
from .scales import UnresolvedError, presolve_near_parts
from .shapes import (
    Affine,
    Dilation,
    Facets,
    Lorentz,
    Pencil,
    Preimage,
    Shape,
    UnitBall,
    intersection,
    preimage,
    widths,
)

# Segments between known points are tried at this many places.
SEGMENT_POINTS = 64
# Where they all miss, this many rays are tried.
SEARCH_RAYS = 64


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
    def declared_dim(self) -> int:
        """The dimension that the given equalities leave."""
        return self.reduced.declared_dim

    @property
    def lone_part(self) -> Part | None:
        """The one part, if the body is an affine copy of the whole of it."""
        is_alone = len(self.parts) == 1 and not len(self.reduced.b)
        return self.parts[0] if is_alone and len(self.parts[0].into.shift) == self.dim else None

    @property
    def unbounded_cause(self) -> str | None:
        """Of a polytope. Curved bodies show that they are unbounded when they are rounded."""
        return None if self.parts else self.reduced.unbounded_cause


def locate(form: Form, call: Call) -> Geometry:
    """Raises `EmptyBodyError`, or `FlatBodyError` if a curved part leaves no interior."""
    if not has_spectrahedron(form.parts):
        return _locate_by_parts(form, call)
    try:
        geometry = _locate_by_parts(form, call)
    except FlatBodyError, UnresolvedError:
        if (joint := locate_jointly(form, form.constraints, call)) is None:
            raise
        return joint
    is_off = any(is_badly_centered(part, geometry.start, call) for part in geometry.parts)
    if is_off or is_far_from(enclosing_rows(form), geometry.output):
        return locate_jointly(form, form.constraints, call) or geometry
    return geometry


def locate_jointly(form: Form, region: Constraints, call: Call) -> Geometry | None:
    """The whole body, centred where its parts meet the region; None if no interior shows there."""
    rows = enclosing_rows(replace(form, constraints=region))
    every = np.ones(len(rows.b), bool)
    # Far rows can spoil the balance of the matrices, or be too many. Then only near ones are taken.
    found = _center_with(form, rows, every, call) or _center_with(form, rows, ~every, call)
    if found is None:
        return None
    if is_far_from(rows, found.output):
        found = _center_of_rays(form, rows, found.output(found.start), call) or found
    # The joint inequality is slow to walk in, so only its coordinates are kept.
    parts = tuple(centered_at(part, found.output) for part in form.parts)
    shapes = [preimage(part.shape, part.into) for part in parts]
    own = Form(form.constraints).pull_back(found.output).constraints
    if (varying := own.A.any(axis=1)).any():
        shapes.append(Facets(own.A[varying], own.b[varying]))
    return replace(found, parts=parts, shape=intersection(shapes))


def _center_of_rays(form: Form, rows: Constraints, apex: Array, call: Call) -> Geometry | None:
    """Of the rays that the spectrahedra hold from an interior point, as far as the rows.

    A tiny constant, such as a jitter on a cone, sets a scale from which no search reaches the rows.
    """
    moved = Affine(np.eye(len(apex)), apex)
    cones = tuple(recession_cone(part.pull_back(moved)) for part in form.parts)
    near = Form(rows).pull_back(moved).constraints
    found = _center_with(replace(form, parts=cones), near, np.ones(len(near.b), bool), call)
    return found and replace(found, output=moved.after(found.output))


def _center_with(form: Form, rows: Constraints, chosen: Mask, call: Call) -> Geometry | None:
    """Of the parts and the chosen rows. Other rows join them until none is near the centre."""
    # This is a second attempt, so any refusal leaves the outcome of the first.
    with suppress(ValueError):
        while joint := as_one_pencil(form, rows, chosen):
            found = _locate_by_parts(joint, call)
            slacks = rows.b - rows.A @ found.output(found.start)
            near = ~chosen & (slacks <= widths(rows.A @ found.output.matrix))
            if not near.any():
                return found
            chosen = chosen | near
    return None


def _locate_by_parts(form: Form, call: Call) -> Geometry:
    """Centres each part by itself, and then seeks a point that they share."""
    if form.parts and form.constraints.is_whole_space:
        reduced = _whole_space(form.constraints)
        if (geometry := _locate_lone_part(form, reduced)) is not None:
            return geometry
    else:
        reduced = presolve_near_parts(form, call)
    hull = Affine(reduced.basis, reduced.origin)
    polytope = Facets(reduced.A, reduced.b)
    flat_cause = form.flat_cause or reduced.flat_cause
    if reduced.dim == 0 and not all(part.contains(reduced.origin[None])[0] for part in form.parts):
        raise EmptyBodyError("the one point that meets the linear constraints is outside the rest")
    if not form.parts or reduced.dim == 0:
        return Geometry(
            reduced, (), polytope, np.zeros(reduced.dim), hull, reduced.log_jacobian, flat_cause
        )

    centered = [_centered(part.pull_back(hull), call) for part in form.parts]
    known = [each for each in centered if not each.part.is_test]
    if len(reduced.b):
        offsets = Affine(reduced.A / reduced.b[:, None], np.zeros(len(reduced.b)))
        own = Part(polytope, Affine.identity(reduced.dim))
        known.append(Centered(own, own.into if reduced.unbounded_cause is None else offsets))
    call.check()
    frame = common_frame(known, call) if known else Affine.identity(reduced.dim)
    output = hull.after(frame)
    parts = [each.part.pull_back(frame) for each in centered]
    shapes = [preimage(part.shape, part.into) for part in parts]
    if len(reduced.b):
        shapes.append(preimage(polytope, frame))
    shape = intersection(shapes)
    start = np.zeros(reduced.dim)
    if any(part.is_test for part in parts):
        start = _search(shape, [*(nearest(output, hint) for hint in form.hints), start], call)
    log_jacobian = reduced.log_jacobian + frame.log_determinant()
    return Geometry(reduced, tuple(parts), shape, start, output, log_jacobian, flat_cause)


def _whole_space(given: Constraints) -> Reduced:
    """In place of the presolve, where nothing is constrained. The parts must bound the body."""
    identity = Affine.identity(given.ambient_dim)
    return Reduced(
        origin=identity.shift,
        basis=identity.matrix,
        A=given.A,
        b=given.b,
        log_jacobian=0.0,
        declared_dim=given.ambient_dim,
        flat_cause="",
        unbounded_cause="",
    )


def _locate_lone_part(form: Form, space: Reduced) -> Geometry | None:
    """Of a body that is one part in the whole space, if that needs no search."""
    if len(form.parts) > 1:
        return None
    (part,) = form.parts
    identity = Dilation(space.basis, space.origin)
    if part.is_bounded and len(part.into.shift) == space.dim:
        # An affine copy of a shape that is round already.
        parts = (replace(part, into=identity),)
        output = part.into.inverse()
        log_jacobian = -part.into.log_determinant()
        return Geometry(
            space, parts, part.shape, space.origin, output, log_jacobian, form.flat_cause
        )
    if part.is_test and all(map(np.array_equal, part.into, identity, strict=True)):
        # The test is asked in the user's own coordinates, so that refusals can name them.
        return Geometry(space, form.parts, part.shape, form.hints[0], identity, 0.0, "")
    return None


def _centered(part: Part, call: Call) -> Centered:
    """With a pencil, a cone or an ellipsoid restricted to the map's range, and centred there."""
    call.check()
    match part.shape:
        case Pencil():
            # Restricted first, since the hull may miss the interior of the whole.
            restricted = part.restricted_matrices()
            frame = _core.spectrahedron_frame(restricted.constant, restricted.coefficients, call)
            pencil = equilibrated(Part(restricted, frame).restricted_matrices())
            part = Part(pencil, frame.inverse())
        case Lorentz():
            frame, offsets = interior_frame(part.into)
            cone = Preimage(part.shape, part.into.after(frame))
            return Centered(Part(cone, frame.inverse()), offsets)
        case UnitBall(dim, 2.0) if dim > part.into.matrix.shape[1]:
            # A section of an ellipsoid is an ellipsoid.
            frame, residual = least_squares([part.into])
            if residual > 1 + TANGENCY:
                raise EmptyBodyError("the equalities miss the ball or ellipsoid")
            if residual > 1 - TANGENCY:
                raise FlatBodyError("the equalities only touch the ball or ellipsoid")
            frame = Affine(frame.matrix * math.sqrt(1 - residual), frame.shift)
            part = Part(UnitBall(len(frame.shift), 2.0), frame.inverse(), 1.0)
    return Centered(part, part.into)


def _search(shape: Shape, points: list[Array], call: Call) -> Array:
    """A point of the shape, near the middle of the first line that meets it."""
    for line in _lines(points):
        inside = line[_core.contains(shape, line, call)]
        if len(inside):
            middle = (inside[0] + inside[-1]) / 2
            return np.asarray(middle if _core.contains(shape, middle[None], call)[0] else inside[0])
    raise ValueError(
        "no interior point was found that the Oracle shares with the other body, or with the space "
        "that a singular density lives in; if there is one, make it the Oracle's interior_point, "
        "or give it with a.intersect(b, interior_point=...)"
    )


def _lines(points: list[Array]) -> Iterator[Array]:
    """Places on the segments between the points, and then on rays from the last."""
    fractions = (np.arange(SEGMENT_POINTS)[:, None] + 0.5) / SEGMENT_POINTS
    # Towards either end too, where one part may be far smaller than the distance to the other.
    close = 0.5 ** np.arange(8, 48)[:, None]
    fractions = np.vstack([close[::-1], fractions, 1 - close])
    for first, second in itertools.combinations(points, 2):
        yield first + fractions * (second - first)
    # The known parts have about unit size in these coordinates.
    distances = np.geomspace(1 / 16, 64, SEGMENT_POINTS)[:, None]
    directions = np.random.default_rng(0).standard_normal((SEARCH_RAYS, len(points[-1])))
    for direction in directions / widths(directions)[:, None]:
        yield points[-1] + distances * direction


def presolve_rows(A: Array, b: Array, call: Call) -> Reduced:
    """Of `A @ x <= b`. This is the presolve as the core's planner calls it."""
    return presolve(half_spaces(A, b), call)
