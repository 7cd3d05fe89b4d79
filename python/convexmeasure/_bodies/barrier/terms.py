"""A self-concordant barrier for each kind of shape (Nesterov and Nemirovskii, 1994).

Some need variables of their own, which each eliminates from its Newton system. The systems are
least-squares problems, since near the boundary the Hessian itself would lose all its digits.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import solve_triangular

from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..image import CANCELLED
from ..round_cones import boosted
from ..shapes import (
    Affine,
    Facets,
    Intersection,
    Lorentz,
    Pencil,
    Preimage,
    Segments,
    Shape,
    UnitBall,
    Vertices,
)

NOTHING = np.zeros(0)
# Affine scaling converges if it goes at most 2/3 of the way to the boundary (Tsuchiya and
# Muramatsu, 1995).
SCALING_STEP = 0.6
MAX_SCALING_STEPS = 500


class StalledError(ArithmeticError):
    """Rounding error has stopped the method."""


class Model(NamedTuple):
    """A step `d` changes a barrier by about `|rows @ d + residuals|² / 2`, less a constant."""

    rows: Array
    residuals: Array
    # From `d`, the best step of the term's own variables, and the squared length that the whole
    # step has under the term's Hessian beyond `|rows @ d|²`.
    own_step: Callable[[Array], tuple[Array, float]] = lambda _: (NOTHING, 0.0)


class Term(Protocol):
    """The barrier of one shape, as a function of a point and of the term's own variables."""

    # The barrier's parameter: at weight `t` on the objective, it leaves a gap of `degree / t`.
    degree: float
    # Its own variables at the origin.
    start: Array

    def value(self, point: Array, own: Array) -> float:
        """Infinite outside the shape."""

    def model(self, point: Array, own: Array) -> Model:
        """At an interior point."""


def terms_of(shape: Shape, frame: Affine, call: Call) -> list[Term]:
    """For the points that the map sends into the shape. The origin must be interior to them."""
    match shape:
        case Intersection(shapes):
            return [term for each in shapes for term in terms_of(each, frame, call)]
        case Preimage(inner, outer):
            return terms_of(inner, outer.after(frame), call)
        case Facets(A, b):
            return [Linear(A @ frame.matrix, b - A @ frame.shift)]
        case UnitBall(_, p):
            return [Round(frame) if p == 2 else Power(frame, p)]
        case Lorentz():
            return [Conic(frame)]
        case Pencil():
            return [Definite(shape, frame)]
        case Segments(generators):
            return [Weighted(generators, frame, np.zeros(len(generators)), (-1.0, 1.0), call)]
    assert isinstance(shape, Vertices)
    count = len(shape.points)
    # One more coordinate holds the sum of the weights at 1.
    summed = Affine(np.pad(frame.matrix, ((0, 1), (0, 0))), np.r_[frame.shift, 1.0])
    vectors = np.c_[shape.points, np.ones(count)]
    return [Weighted(vectors, summed, np.full(count, 1 / count), (0.0, math.inf), call)]


def _minus_logs(slacks: Array) -> float:
    return -float(np.log(slacks).sum()) if (slacks > 0).all() else math.inf


class Linear:
    """`-sum(log(b - A @ x))`."""

    def __init__(self, A: Array, b: Array) -> None:
        self.degree, self.start = float(len(b)), NOTHING
        self._A, self._b = A, b

    def value(self, point: Array, own: Array) -> float:
        return _minus_logs(self._b - self._A @ point)

    def model(self, point: Array, own: Array) -> Model:
        slacks = self._b - self._A @ point
        return Model(self._A / slacks[:, None], np.ones(len(slacks)))


class Round:
    """`-log(1 - |u|²)`, where `u = into(x)`."""

    def __init__(self, into: Affine) -> None:
        self.degree, self.start = 1.0, NOTHING
        self._into = into

    def slack(self, point: Array) -> float:
        """`1 - |u|²`."""
        image = self._into(point)
        return 1 - float(image @ image)

    def value(self, point: Array, own: Array) -> float:
        return -math.log(slack) if (slack := self.slack(point)) > 0 else math.inf

    def model(self, point: Array, own: Array) -> Model:
        matrix, slack = self._into.matrix, self.slack(point)
        rows = np.vstack([2 / slack * self._into(point) @ matrix, math.sqrt(2 / slack) * matrix])
        return Model(rows, np.r_[1.0, np.zeros(len(matrix))])


class Conic:
    """`-log(t² - |y|²)`, where `(y, t) = into(x)`."""

    def __init__(self, into: Affine) -> None:
        self.degree, self.start = 2.0, NOTHING
        self._into = into

    def value(self, point: Array, own: Array) -> float:
        image = self._into(point)
        return _minus_logs(image[-1] + np.array([-1, 1]) * math.hypot(*image[:-1]))

    def model(self, point: Array, own: Array) -> Model:
        rows = math.sqrt(2) * boosted(self._into, point)
        return Model(rows, np.r_[np.zeros(len(rows) - 1), -math.sqrt(2)])


class Power:
    """A ball of the p-norm, as `|u| <= s ** (1 / p)` and `sum(s) <= 1` in own variables `s`."""

    def __init__(self, into: Affine, p: float) -> None:
        powers = np.abs(into.shift) ** p
        self.degree = 3.0 * len(powers) + 1
        self.start = powers + (1 - powers.sum()) / (len(powers) + 1)
        self._into, self._exponent = into, 1 / p

    def value(self, point: Array, own: Array) -> float:
        image, limits = self._into(point), np.abs(own) ** self._exponent
        return _minus_logs(np.concatenate([limits - image, limits + image, own, [1 - own.sum()]]))

    def model(self, point: Array, own: Array) -> Model:
        matrix, exponent = self._into.matrix, self._exponent
        image, limits = self._into(point), own**exponent
        above, below = 1 / (limits - image), 1 / (limits + image)
        slopes = exponent * limits
        bend = np.sqrt(1 + (1 - exponent) * slopes * (above + below))
        # For each coordinate, three rows in the relative step of s, the step of u, and a constant.
        ones = np.ones(len(own))
        blocks = [
            [-slopes * above, above, ones],
            [-slopes * below, -below, ones],
            [bend, 0 * ones, -1 / bend],
        ]
        triangles = np.linalg.qr(np.transpose(blocks, (2, 0, 1)), mode="r")
        (pivot, cross, first), (_, alone, second), _ = triangles.transpose(1, 2, 0)
        # The steps of s could zero the first rows, but for the one row that limits their sum.
        shares = own / (pivot * (1 - own.sum()))
        norm = math.sqrt(1 + shares @ shares)
        sum_row, sum_residual = -(shares * cross) @ matrix / norm, (1 - shares @ first) / norm

        def own_step(step: Array) -> tuple[Array, float]:
            left = -shares * (sum_row @ step + sum_residual) / norm - first
            change = own * (left - cross * (matrix @ step)) / pivot
            length = left @ left + (change.sum() / (1 - own.sum())) ** 2 - (sum_row @ step) ** 2
            return change, float(length)

        rows = np.vstack([sum_row, alone[:, None] * matrix])
        return Model(rows, np.r_[sum_residual, second], own_step)


class Definite:
    """`-log(det(F(x)))`, without any null space that all the matrices share."""

    def __init__(self, pencil: Pencil, into: Affine) -> None:
        square = pencil.constant.shape
        constant = pencil.constant + (into.shift @ pencil.coefficients).reshape(square)
        diagonal = constant.diagonal()
        scales = np.where(diagonal > 0, diagonal, np.inf) ** -0.5
        values, vectors = np.linalg.eigh(constant * scales * scales[:, None])
        kept = values > CANCELLED * len(values)
        change = scales[:, None] * vectors[:, kept] / np.sqrt(values[kept])
        # In this basis the constant is the identity.
        slopes = (into.matrix.T @ pencil.coefficients).reshape(-1, *square)
        self._slopes = change.T @ slopes @ change
        self._identity = np.eye(np.count_nonzero(kept))
        self._rows, self._columns = np.triu_indices(len(self._identity))
        self.degree, self.start = float(len(self._identity)), NOTHING

    def _root(self, point: Array) -> Array:
        return np.linalg.cholesky(self._identity + np.tensordot(point, self._slopes, 1))

    def value(self, point: Array, own: Array) -> float:
        try:
            return 2 * _minus_logs(self._root(point).diagonal())
        except np.linalg.LinAlgError:
            return math.inf

    def model(self, point: Array, own: Array) -> Model:
        inverse = solve_triangular(self._root(point), self._identity, lower=True)
        entries = (inverse @ self._slopes @ inverse.T)[:, self._rows, self._columns]
        on_diagonal = self._rows == self._columns
        return Model((entries * np.where(on_diagonal, 1.0, math.sqrt(2))).T, -1.0 * on_diagonal)


class Weighted:
    """`into(x) = w @ vectors`, in own variables `w` between two limits: a hull or a zonotope."""

    def __init__(
        self, vectors: Array, into: Affine, guess: Array, limits: tuple[float, float], call: Call
    ) -> None:
        self._vectors, self._into = vectors, into
        self._least, self._most = limits
        self.degree = float(len(vectors))
        self.start = self._weights_of_origin(guess, call)

    def _weights_of_origin(self, weights: Array, call: Call) -> Array:
        for _ in range(MAX_SCALING_STEPS):
            call.check()
            scales, basis, triangle = self._factors(weights)
            miss = self._into.shift - weights @ self._vectors
            step = scales * (basis @ solve_triangular(triangle, miss, trans="T"))
            room = np.where(step > 0, self._most - weights, weights - self._least)
            excess = float((np.abs(step) / room).max()) / SCALING_STEP
            weights = weights + step / max(excess, 1.0)
            if excess <= 1:
                return weights
        raise StalledError

    def _factors(self, own: Array) -> tuple[Array, Array, Array]:
        """The weights' scales under the Hessian, and the QR factors of the vectors in those."""
        scales = 1 / np.hypot(1 / (own - self._least), 1 / (self._most - own))
        basis, triangle = np.linalg.qr(scales[:, None] * self._vectors)
        return scales, basis, triangle

    def value(self, point: Array, own: Array) -> float:
        below = _minus_logs(own - self._least)
        return below + _minus_logs(self._most - own) if self._most < math.inf else below

    def model(self, point: Array, own: Array) -> Model:
        scales, basis, triangle = self._factors(own)
        gradient = scales * (1 / (self._most - own) - 1 / (own - self._least))
        # Each step also makes up for what rounding has left of the equalities.
        miss = self._into(point) - own @ self._vectors
        solved = solve_triangular(triangle, np.c_[self._into.matrix, miss], trans="T")
        rows, residuals = solved[:, :-1], solved[:, -1] + gradient @ basis

        def own_step(step: Array) -> tuple[Array, float]:
            moved = rows @ step
            scaled = basis @ (moved + residuals) - gradient
            return scales * scaled, float(scaled @ scaled - moved @ moved)

        return Model(rows, residuals, own_step)
