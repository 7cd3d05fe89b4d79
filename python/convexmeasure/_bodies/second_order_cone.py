"""Second-order cone constraints: round cones, cylinders, paraboloids and hyperboloids."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.arrays import Array, as_array
from .._inputs.labels import Axis
from .body import Body
from .form import Form, Part, unconstrained
from .image import CANCELLED
from .least_squares import triangularized
from .round_cones import TANGENCY
from .shapes import Affine, Lorentz, UnitBall, widths
from .sizes import check_size


class SecondOrderCone(Body):
    """The points with ``norm(A @ x + b) <= c @ x + d``. `A` may have any shape.

    Examples
    --------
    >>> import convexmeasure as cm
    >>> cylinder = SecondOrderCone([[1, 0, 0], [0, 1, 0]], [0, 0], d=2)
    >>> cylinder.contains([[1, 1, 50], [2, 1, 0]]).tolist()
    [True, False]
    """

    A: Array
    b: Array
    c: Array
    d: float

    def __init__(
        self, A: ArrayLike, b: ArrayLike, c: ArrayLike | None = None, d: float = 0
    ) -> None:
        matrix = as_array(A, "A", 2)
        count, dim = matrix.shape
        if not count or not dim:
            raise ValueError(f"A must have a row and a column, but has shape {matrix.shape}")
        check_size(count, dim)
        coordinates = Axis.of(A, -1, "A")
        offsets = _of_length(Axis.of(A, -2, "the rows of A").vector(b, "b"), count, "b", "row")
        slope = _of_length(coordinates.vector(0 if c is None else c, "c"), dim, "c", "column")
        height = float(as_array(d, "d", 0))
        part = None if slope.any() else _ellipsoid(Affine(matrix, offsets), height)
        part = part or Part(
            Lorentz(count + 1), Affine(np.vstack([matrix, slope]), np.r_[offsets, height])
        )
        super().__init__(
            Form(unconstrained(dim), (part,)),
            coordinates.names,
            coordinates.dimensions,
            A=matrix,
            b=offsets,
            c=slope,
            d=height,
        )


def _of_length(vector: Array, length: int, name: str, each: str) -> Array:
    if vector.shape not in ((), (length,)):
        raise ValueError(
            f"{name} must have {length} entries, one for each {each} of A, "
            f"but has shape {vector.shape}"
        )
    return vector + np.zeros(length)


def _ellipsoid(image: Affine, radius: float) -> Part | None:
    """The points whose image is within the radius, if they are bounded and have an interior."""
    count, dim = image.matrix.shape
    units = widths(image.matrix.T)
    if count < dim or not units.all() or np.linalg.norm(image.matrix / units, -2) <= CANCELLED:
        return None
    square, distance = (image, 0.0) if count == dim else triangularized([image])
    if radius <= distance * (1 + TANGENCY):
        return None
    radius = math.sqrt(radius - distance) * math.sqrt(radius + distance)
    return Part(UnitBall(dim, 2.0), Affine(square.matrix / radius, square.shift / radius), 1.0)
