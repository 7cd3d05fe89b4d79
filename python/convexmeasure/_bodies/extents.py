"""The least and greatest value of each coordinate of a body."""

import math
from collections.abc import Callable

import numpy as np

from .._inputs.arrays import Array
from .._runtime.call import Call
from .form import Form, Part
from .geometry import Geometry, locate_jointly
from .shapes import Segments, Shape, UnitBall, Vertices


def extents(form: Form, locate: Callable[[Call], Geometry], call: Call) -> Array:
    """The least values, and the greatest. Raises `EmptyBodyError`."""
    if any(part.is_test for part in form.parts):
        raise TypeError(
            "an Oracle has no bounds(), since membership tests cannot show where a body ends; "
            "the range of a sample lies within them"
        )
    given = form.constraints
    is_cut = not given.is_whole_space
    if all(map(is_polyhedral, form.parts)) and (is_cut or len(form.parts) != 1):
        from .linear.lifting import lifted
        from .linear.ranges import variable_ranges

        found = variable_ranges(lifted(form), given.ambient_dim, call)
    else:
        geometry = locate(call)
        is_joint = geometry.dim > 0 and (is_cut or len(form.parts) > 1)
        if is_joint and all(part.is_spectrahedron for part in form.parts):
            # An unbounded spectrahedron's own scale may be far from that of what the rest leave.
            geometry = locate_jointly(form, given, call) or geometry
        found = _located_extents(geometry, call)
    # Adding 0 removes the sign of a zero.
    return np.asarray(np.clip(found, given.lower, given.upper) + 0.0)


def is_polyhedral(part: Part) -> bool:
    """Whether linear programs can describe it."""
    shape = part.shape
    return shape.p == 1 if isinstance(shape, UnitBall) else isinstance(shape, Vertices | Segments)


def _located_extents(geometry: Geometry, call: Call) -> Array:
    if not geometry.dim:
        return np.tile(geometry.output.shift, (2, 1))
    if (part := geometry.lone_part) is not None and part.is_bounded:
        matrix, shift = geometry.output.after(part.into.inverse())
        reach = _support(part.shape, np.vstack([-matrix, matrix]))
    else:
        from .barrier.support import support

        matrix, shift = geometry.output
        reach = support(geometry.shape, np.vstack([-matrix, matrix]), call)
    below, above = np.split(reach, 2)
    return np.array([shift - below, shift + above])


def _support(shape: Shape, directions: Array) -> Array:
    """The greatest product of each row with a point of the shape."""
    match shape:
        case Vertices(points):
            return np.asarray((directions @ points.T).max(axis=1))
        case Segments(generators):
            return np.asarray(np.abs(directions @ generators.T).sum(axis=1))
    assert isinstance(shape, UnitBall)
    dual = math.inf if shape.p == 1 else shape.p / (shape.p - 1)
    # Powers of the entries themselves could overflow.
    scales = np.abs(directions).max(axis=1)
    units = directions / np.where(scales > 0, scales, 1.0)[:, None]
    return np.asarray(scales * np.linalg.norm(units, dual, axis=1))
