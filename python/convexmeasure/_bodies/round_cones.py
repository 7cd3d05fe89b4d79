"""Finds a place deep within a second-order cone, and the cone's shape about it."""

import math
from typing import NamedTuple

import numpy as np

from .._errors import EmptyBodyError, FlatBodyError
from .._inputs.arrays import Array
from .image import CANCELLED
from .least_squares import whitening
from .shapes import Affine, widths

# Squares that differ by less than this share show that a plane only touches a cone or a ball.
TANGENCY = 1e-12
# The frame is at least this share of its distance from the origin, so that searches reach there.
MIN_REACH = 1e-5
# Deeper in a paraboloid, in its own scale, the two sides of the inequality cancel too far.
MAX_PARABOLIC_DEPTH = 1e2


def boosted(into: Affine, point: Array) -> Array:
    """The matrix of `into`, followed by the cone's symmetry that takes the point's image to
    `(0, 1)`. That is a Lorentz boost, and the point must be interior."""
    image = into(point)
    radius = math.hypot(*image[:-1])
    length = math.sqrt(image[-1] - radius) * math.sqrt(image[-1] + radius)
    across, along = image[:-1] / length, image[-1] / length
    rows, height = into.matrix[:-1], into.matrix[-1]
    outward = across @ rows
    moved = rows + np.outer(across, outward / (1 + along) - height)
    return np.asarray(np.vstack([moved, along * height - outward]) / length)


class Inside(NamedTuple):
    """A place deep within a cone."""

    # From the unit ball to points of the cone.
    frame: Affine
    # The offsets from the frame's centre, in its units, but for those along the cone's lines.
    offsets: Affine


def interior_frame(into: Affine) -> Inside:
    """Of the points that `into` sends into the cone.

    Where the section has no scale of its own, or a smaller one, it takes that of the coordinates.
    """
    matrix, shift = into
    dim = matrix.shape[1]
    units = widths(matrix.T)
    units[units == 0] = 1.0
    left, sizes, right = np.linalg.svd(matrix / units, full_matrices=len(matrix) < dim)
    rank = int(np.count_nonzero(sizes > CANCELLED * sizes[0]))
    span = left[:, :rank]
    deep = _deep_point(span, shift, float(widths(matrix[-1:])[0]))
    center = (deep - shift @ span) / sizes[:rank] @ right[:rank] / units
    lines = np.linalg.qr((right[rank:] / units).T).Q
    center -= lines @ (center @ lines)
    rows = boosted(into, center) * math.sqrt(2)
    # Along its lines the frame is no longer than it is wide, or rounding would seem to close them.
    inverse_widths = np.where(matrix.any(axis=0), units * widths((rows / units).T).max(), 1.0)
    axes = whitening(np.vstack([rows, right[rank:] * inverse_widths]))
    return Inside(Affine(axes, center), Affine(rows, -rows @ center))


def _deep_point(span: Array, shift: Array, unit: float) -> Array:
    """Of the affine space along the orthonormal columns, by its products with them.

    The deepest points lie on one line: from the point nearest to the apex, along the projection of
    the axis. There `t² - |y|²` is `curvature s² + 2 rise s + 2 height² - distance²`.
    """
    nearest = shift - span @ (shift @ span) if span.shape[1] < len(span) else 0 * shift
    distance, tilt = math.hypot(*nearest), math.hypot(*span[-1])
    if distance <= CANCELLED * math.hypot(*shift):
        distance = 0.0
    # Lengths are in units of the distance, so that no square overflows.
    height = nearest[-1] / distance if distance else 0.0
    curvature, rise = 2 * tilt**2 - 1, 2 * tilt * height
    discriminant = 2 * height**2 + curvature
    if curvature > TANGENCY:
        half_width = math.inf
    elif height > TANGENCY and discriminant > TANGENCY:
        half_width = distance * math.sqrt(discriminant) / -curvature if curvature < 0 else math.inf
    elif not distance or (height > 0 and discriminant > -TANGENCY):
        raise FlatBodyError(
            "the second-order cone has no interior here: its inequality holds only as an equality; "
            "state the equalities with a Polytope"
        )
    else:
        raise EmptyBodyError("no point meets the second-order cone's inequality and the equalities")
    if not tilt:
        return np.zeros(span.shape[1])
    root = math.sqrt(discriminant)
    entry = (1 - 2 * height**2) / (rise + root) if height > 0 else (root - rise) / curvature
    axis = span[-1] / tilt
    from_origin = math.hypot(*(shift @ span - distance * entry * axis))
    if distance and curvature < TANGENCY:
        unit = min(unit, MAX_PARABOLIC_DEPTH * distance)
    reach = max(distance, unit, MIN_REACH * from_origin)
    return np.asarray((distance * entry + min(half_width, reach)) * axis)
