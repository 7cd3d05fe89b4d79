"""Sets and maps as the core reads them: plain records that can be pickled."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import Array

# Squares of numbers beyond this, or its inverse, come close to overflow or underflow.
SQUARABLE = 1e140


class Affine(NamedTuple):
    """The map from `y` to `matrix @ y + shift`."""

    matrix: Array
    shift: Array

    @classmethod
    def identity(cls, dim: int) -> Affine:
        """The map that changes nothing."""
        return Dilation.of(1.0, np.zeros(dim))

    def __call__(self, points: Array) -> Array:
        return points @ self.matrix.T + self.shift

    def after(self, first: Affine) -> Affine:
        """The map that applies `first`, then this one."""
        if isinstance(first, Dilation):
            return Affine(self.matrix * first.factor, self(first.shift))
        return Affine(self.matrix @ first.matrix, self(first.shift))

    def sizes(self, points: Array) -> Array:
        """For each coordinate of each image, the sum of its terms' absolute values."""
        return np.asarray(np.abs(points) @ np.abs(self.matrix).T + np.abs(self.shift))

    def inverse(self) -> Affine:
        """Of a square map."""
        if is_diagonal(self.matrix):
            matrix = np.diag(1 / self.matrix.diagonal())
        else:
            matrix = np.asarray(np.linalg.inv(self.matrix), dtype=np.float64)
        return Affine(matrix, -matrix @ self.shift)

    def log_determinant(self) -> float:
        """The log of the factor by which a square map multiplies volumes."""
        if is_diagonal(self.matrix):
            return float(np.log(np.abs(self.matrix.diagonal())).sum())
        return float(np.linalg.slogdet(self.matrix)[1])


class Dilation(Affine):
    """A map whose matrix is a multiple of the identity, in linear time and memory."""

    __slots__ = ()

    @classmethod
    def of(cls, factor: float, shift: Array) -> Dilation:
        """The map from `y` to `factor * y + shift`."""
        dim = len(shift)
        # The matrix's rows are windows on one line of numbers, with the factor in its middle.
        line = np.zeros(2 * dim + 1)
        line[dim] = factor
        line.flags.writeable = False
        step = line.itemsize
        return cls(np.ndarray((dim, dim), line.dtype, line, dim * step, (-step, step)), shift)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of, (self.factor, self.shift)

    @property
    def factor(self) -> float:
        """What lengths are multiplied by."""
        return float(self.matrix[0, 0]) if len(self.shift) else 1.0

    def __call__(self, points: Array) -> Array:
        return points * self.factor + self.shift

    def after(self, first: Affine) -> Affine:
        if isinstance(first, Dilation):
            return Dilation.of(self.factor * first.factor, self(first.shift))
        return Affine(self.factor * first.matrix, self(first.shift))

    def sizes(self, points: Array) -> Array:
        return np.asarray(np.abs(points * self.factor) + np.abs(self.shift))

    def inverse(self) -> Affine:
        return Dilation.of(1 / self.factor, -self.shift / self.factor)

    def log_determinant(self) -> float:
        return len(self.shift) * math.log(abs(self.factor))


def is_diagonal(matrix: Array) -> bool:
    """Whether a square matrix has nonzero entries all along its diagonal, and nowhere else."""
    return bool(np.count_nonzero(matrix) == len(matrix) == np.count_nonzero(matrix.diagonal()))


def widths(frame: Array) -> Array:
    """The half-width of the frame's ellipsoid along each axis."""
    lengths = np.sqrt(np.einsum("ij,ij->i", frame, frame))
    extreme = (lengths < 1 / SQUARABLE) | (lengths > SQUARABLE)
    rows = extreme & frame.any(axis=1)
    lengths[rows] = np.hypot.reduce(frame[rows], axis=1, initial=0.0)
    return np.asarray(lengths)


class Facets(NamedTuple):
    """The points with `A @ x <= b`."""

    A: Array
    b: Array


class UnitBall(NamedTuple):
    """Of the p-norm."""

    dim: int
    p: float


class Lorentz(NamedTuple):
    """The cone of the points `(y, t)` with `norm(y) <= t`."""

    dim: int


class Vertices(NamedTuple):
    """The hull of the points, one a row."""

    points: Array


class Segments(NamedTuple):
    """The zonotope of the generators, one a row."""

    generators: Array


class Pencil(NamedTuple):
    """The spectrahedron of a constant matrix and, flattened in each row, a coordinate's matrix."""

    constant: Array
    coefficients: Array


class Tested(NamedTuple):
    """The points that a user's membership test accepts."""

    test: Any


class Preimage(NamedTuple):
    """The points that the map sends into the shape."""

    shape: Shape
    frame: Affine


class Intersection(NamedTuple):
    """The points that all the shapes share."""

    shapes: list[Shape]


class ByLogShares(NamedTuple):
    """Of the shares `x` with `equalities @ x == 0`, those with `normals @ x <= 0` that lie in
    `curved`; each is given by its logs, up to a combination of the equalities and a constant."""

    equalities: Array
    normals: Array
    curved: Shape | None


type Shape = (
    Facets
    | UnitBall
    | Lorentz
    | Vertices
    | Segments
    | Pencil
    | Tested
    | Preimage
    | Intersection
    | ByLogShares
)


def preimage(shape: Shape, frame: Affine) -> Shape:
    """The points that the map sends into the shape, with at most one map on each leaf."""
    match shape:
        case Facets(A, b):
            return Facets(A @ frame.matrix, b - A @ frame.shift)
        case Preimage(inner, outer):
            return Preimage(inner, outer.after(frame))
        case Intersection(parts):
            return Intersection([preimage(part, frame) for part in parts])
    return Preimage(shape, frame)


def intersection(shapes: list[Shape]) -> Shape:
    """Of one shape or more."""
    return shapes[0] if len(shapes) == 1 else Intersection(shapes)
