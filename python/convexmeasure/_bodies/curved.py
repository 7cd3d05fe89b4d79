"""Balls, ellipsoids and spectrahedra."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._inputs.arrays import Array, as_array, is_sparse
from .._inputs.labels import Axis
from .._runtime.call import Call
from .body import Body, body_of
from .form import Form, Part, unconstrained
from .least_squares import whitening
from .shapes import SQUARABLE, Affine, Dilation, Pencil, UnitBall, is_diagonal
from .sizes import check_size
from .spans import Spanned, in_span

# A matrix may differ from its transpose by this share of its largest entry.
MAX_ASYMMETRY = 1e-8

# Real or complex.
Matrices = NDArray[Any]


def as_center(center: ArrayLike, coordinates: Axis, name: str = "center") -> Array:
    """A checked point that sets a body's dimension, in the order of its coordinates."""
    point = coordinates.vector(center, name)
    if point.ndim != 1:
        raise ValueError(f"{name} must be 1-dimensional, but has shape {point.shape}")
    if not len(point):
        raise ValueError(f"{name} must have at least one coordinate")
    check_size(len(point), len(point))
    return point


class Ball(Body):
    """The points within `radius` of `center` in the `p`-norm, for any ``p >= 1`` up to infinity."""

    center: Array
    radius: float
    p: float

    def __init__(self, center: ArrayLike, radius: float = 1.0, p: float = 2) -> None:
        coordinates = Axis()
        point = as_center(center, coordinates)
        size = float(as_array(radius, "radius", 0))
        power = float(as_array(p, "p", 0, infinite=True))
        dim = len(point)
        if size < 0:
            raise ValueError(f"radius must not be negative, but is {radius}")
        if power < 1:
            raise ValueError(f"p must be at least 1 for the ball to be convex, not {p}")
        if power == math.inf or size == 0:
            # Bounds that round to the same number would declare an equality.
            half = np.maximum(size, np.spacing(np.abs(point))) if size else 0.0
            form = Form(replace(unconstrained(dim), lower=point - half, upper=point + half))
        else:
            if math.isinf(max(float(np.abs(point).max()), 1.0) / size):
                raise ValueError(f"radius {radius} is too small for double precision")
            reach = max(1.0, dim ** (1 / 2 - 1 / power))
            into = Dilation.of(size, point).inverse()
            form = Form(unconstrained(dim), (Part(UnitBall(dim, power), into, reach),))
        super().__init__(
            form, coordinates.names, coordinates.dimensions, center=point, radius=size, p=power
        )

    def _extents(self, call: Call) -> Array:
        return np.array([self.center - self.radius, self.center + self.radius])


class Ellipsoid(Body, spanned_as=UnitBall):
    """The points with ``(x - center) @ inv(matrix) @ (x - center) <= 1``."""

    center: Array
    matrix: Array

    def __init__(self, center: ArrayLike, matrix: ArrayLike) -> None:
        coordinates = Axis()
        point = as_center(center, coordinates)
        square = coordinates.match_square(matrix, as_array(matrix, "matrix", 2), "matrix")
        dim = len(point)
        if square.shape != (dim, dim):
            raise ValueError(
                f"matrix must have shape {(dim, dim)} to match center, not {square.shape}"
            )
        root = _root(square)
        if root.shape[1] < dim:
            raise ValueError(
                "matrix must be positive definite; a flat ellipsoid is a Ball's transform"
            )
        part = Part(UnitBall(dim, 2.0), Affine(root, point).inverse(), radius=1.0)
        form = Form(unconstrained(dim), (part,))
        super().__init__(
            form, coordinates.names, coordinates.dimensions, center=point, matrix=square
        )

    @classmethod
    def _of_spanned(cls, spanned: Spanned) -> Body:
        """From its axes, since `matrix` has the square of their condition number."""

        def part(coordinates: Array) -> Part:
            white = whitening(coordinates)
            return Part(UnitBall(len(white), 2.0), Affine(white.T, np.zeros(len(white))), 1.0)

        _, center, axes, _ = spanned
        sizes = np.abs(axes).max(axis=0)
        form = in_span(center, axes, sizes, "ellipsoid's axes", part)
        # A flat one has no `matrix`, and nor has one whose squares would overflow or underflow.
        if form.constraints.has_rows or sizes.min() < 1 / SQUARABLE or sizes.max() > SQUARABLE:
            return body_of(form)
        body = object.__new__(cls)
        Body.__init__(body, form, center=center, matrix=axes.T @ axes)
        return body

    def _extents(self, call: Call) -> Array:
        reach = np.sqrt(self.matrix.diagonal())
        return np.array([self.center - reach, self.center + reach])


def _root(square: Array) -> Array:
    if is_diagonal(square) and (square.diagonal() > 0).all():
        return np.diag(np.sqrt(square.diagonal()))
    try:
        return _core.covariance_root(square, Call())
    except ValueError as error:
        raise ValueError(str(error).replace("cov", "matrix")) from None


class Spectrahedron(Body):
    """The points `x` for which ``F0 + sum(x[i] * F[i])`` is positive semidefinite.

    The matrices are real and symmetric, or complex and Hermitian. The points are always real.
    """

    F0: Matrices
    F: Matrices

    def __init__(self, F0: ArrayLike, F: ArrayLike) -> None:
        entries = Axis()
        constant = _as_matrices(F0, "F0", 2, entries)
        slopes = _as_matrices(F, "F", 3, entries)
        order = len(constant)
        dim = len(slopes)
        if (
            not order
            or not dim
            or constant.shape != (order, order)
            or slopes.shape[1:] != constant.shape
        ):
            raise ValueError(
                "F0 must have shape (k, k) and F (dim, k, k), "
                f"not {constant.shape} and {slopes.shape}"
            )
        check_size(dim, dim)
        matrices = _as_symmetric(np.concatenate([constant[None], slopes]))
        part = Part(Pencil(matrices[0], matrices[1:].reshape(dim, -1)), Affine.identity(dim))
        coordinates = Axis.of(F, -3, "F")
        super().__init__(
            Form(unconstrained(dim), (part,)),
            coordinates.names,
            coordinates.dimensions,
            F0=constant,
            F=slopes,
        )


def _as_matrices(value: Any, name: str, ndim: int, entries: Axis) -> Matrices:
    """A checked copy, real or complex, with its rows and columns in the order of `entries`."""
    try:
        given: Any = value if is_sparse(value) else np.asarray(value)
    except ValueError:
        # It is ragged, which `as_array` explains.
        given = None
    if not np.iscomplexobj(given) or np.ma.is_masked(value):
        return entries.match_square(value, as_array(value, name, ndim), name)
    real, imaginary = (
        entries.match_square(value, as_array(part, name, ndim), name)
        for part in (given.real, given.imag)
    )
    return real + 1j * imaginary


def _as_symmetric(matrices: Matrices) -> Array:
    """Real symmetric matrices whose combinations are semidefinite just where those of these are."""
    adjoints = matrices.conj().swapaxes(1, 2)
    gaps = np.abs(matrices - adjoints)
    is_wrong = gaps.max(axis=(1, 2)) > MAX_ASYMMETRY * np.abs(matrices).max(axis=(1, 2))
    is_complex = matrices.imag.any()
    if is_wrong.any():
        first = int(is_wrong.argmax())
        name = f"F[{first - 1}]" if first else "F0"
        if not is_complex:
            raise ValueError(f"{name} is not symmetric")
        row, column = divmod(int(gaps[first].argmax()), len(gaps[first]))
        wanted = "real" if row == column else f"the conjugate of entry [{column}, {row}]"
        raise ValueError(
            f"{name} is not Hermitian: its entry [{row}, {column}] is "
            f"{matrices[first, row, column]:.10g}, and must be {wanted}"
        )
    hermitian = matrices / 2 + adjoints / 2
    real, imaginary = hermitian.real, hermitian.imag
    # This real matrix has each eigenvalue of the complex one twice.
    symmetric = np.block([[real, -imaginary], [imaginary, real]]) if is_complex else real
    return np.ascontiguousarray(symmetric, np.float64)
