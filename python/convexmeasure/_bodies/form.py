"""The one form of every body: linear constraints, and curved parts seen through affine maps."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .. import _core
from .._inputs.arrays import Array, check_dense_size
from .._inputs.labels import Axis
from .._runtime.call import Call
from .constraints import Constraints, Mask, tolerance
from .image import image, left_inverse, product
from .shapes import Affine, Dilation, Lorentz, Pencil, Shape, Tested, widths


@dataclass(frozen=True, eq=False)
class Part:
    """The points that `into` sends into a shape."""

    shape: Shape
    into: Affine
    # The shape holds the origin and lies within this distance of it; infinite if that is unknown.
    radius: float = math.inf

    @property
    def is_bounded(self) -> bool:
        """Whether a ball that holds the shape is known."""
        return self.radius < math.inf

    @property
    def is_test(self) -> bool:
        """Whether only membership is known."""
        return isinstance(self.shape, Tested)

    @property
    def is_spectrahedron(self) -> bool:
        """Whether the shape is a matrix inequality."""
        return isinstance(self.shape, Pencil)

    def pull_back(self, frame: Affine) -> Part:
        """The points that the map sends into this part."""
        into = self.into.after(frame)
        if isinstance(self.shape, Lorentz) and not isinstance(frame, Dilation):
            # Rounding error must not pass for a slope along one of the cone's lines.
            into = Affine(product(self.into.matrix, frame.matrix), into.shift)
        return replace(self, into=into)

    def restricted_matrices(self) -> Pencil:
        """A spectrahedron's matrices, in the coordinates that its map leads from."""
        assert isinstance(self.shape, Pencil)
        constant, coefficients = self.shape
        constant = constant + (self.into.shift @ coefficients).reshape(constant.shape)
        return Pencil(constant, self.into.matrix.T @ coefficients)

    def contains(self, points: Array) -> Mask:
        """With the tolerance of linear constraints where the shape has a known centre."""
        with np.errstate(over="ignore", invalid="ignore"):
            images = self.into(points)
            if self.is_bounded:
                sizes = self.into.sizes(points).max(axis=1, keepdims=True)
                images *= np.maximum(1 - tolerance(sizes), 0.5)
            elif isinstance(self.shape, Lorentz):
                images[:, -1] += tolerance(self.into.sizes(points).max(axis=1))
        # A point whose image overflows is far outside.
        inside: Mask = np.asarray(np.isfinite(images).all(axis=1))
        inside[inside] = _core.contains(self.shape, images[inside], Call())
        return inside


def unconstrained(dim: int) -> Constraints:
    """The whole space."""
    no_rows = np.zeros((0, dim))
    free = np.full(dim, np.inf)
    return Constraints(no_rows, np.zeros(0), no_rows, np.zeros(0), -free, free)


def half_spaces(A: Array, b: Array) -> Constraints:
    """`A @ x <= b`, and nothing else."""
    return replace(unconstrained(A.shape[1]), stored_A=A, b=b)


def between(lower: Array, rows: Array, upper: Array, equal: Mask) -> Constraints:
    """`lower <= rows @ x <= upper`, where the rows that are `equal` are equalities."""
    above = ~equal & (lower > -np.inf)
    below = ~equal & (upper < np.inf)
    return replace(
        unconstrained(rows.shape[1]),
        stored_A=np.vstack([rows[below], -rows[above]]),
        b=np.concatenate([upper[below], -lower[above]]),
        stored_A_eq=rows[equal],
        b_eq=upper[equal],
    )


def with_bounds_as_rows(constraints: Constraints) -> tuple[Array, Array, Array]:
    """All the constraints as `lower <= A @ x <= upper`."""
    bounded = np.flatnonzero(
        np.isfinite(constraints.lower)
        | np.isfinite(constraints.upper)
        | (constraints.lower >= constraints.upper)
    )
    count = len(constraints.b) + len(constraints.b_eq) + len(bounded)
    check_dense_size((count, constraints.ambient_dim), "the matrix of rows and bounds")
    units = np.zeros((len(bounded), constraints.ambient_dim))
    units[np.arange(len(bounded)), bounded] = 1.0
    lower = [np.full(len(constraints.b), -np.inf), constraints.b_eq, constraints.lower[bounded]]
    upper = [constraints.b, constraints.b_eq, constraints.upper[bounded]]
    return (
        np.concatenate(lower),
        np.vstack([constraints.A, constraints.A_eq, units]),
        np.concatenate(upper),
    )


@dataclass(frozen=True, eq=False)
class Form:
    """The points that meet the constraints and lie in every part."""

    constraints: Constraints
    parts: tuple[Part, ...] = ()
    # Points that may be interior, for parts that are only a test; the likeliest come first.
    hints: tuple[Array, ...] = ()
    # Why the body is flat, where its constraints are not the user's own.
    flat_cause: str = ""

    def contains(self, points: Array) -> Mask:
        """Each part is asked only about the points that the others before it accept."""
        inside = self.constraints.contains(points)
        for part in sorted(self.parts, key=lambda part: part.is_test):
            inside[inside] = part.contains(points[inside])
        return inside

    def intersect(self, other: Form, hints: tuple[Array, ...] = ()) -> Form:
        """The points that both share."""
        constraints = self.constraints.stack(other.constraints)
        flat_cause = self.flat_cause or other.flat_cause
        order = Axis(constraints.names).order(other.constraints.names, "the second body")
        if order is not None and other.parts:
            other = other.pull_back(Affine(np.eye(len(order))[:, order], np.zeros(len(order))))
        hints = (*hints, *self.hints, *other.hints)
        parts = tuple(dict.fromkeys(self.parts + other.parts))
        return Form(constraints, parts, hints, flat_cause)

    def image(self, forward: Affine) -> Form:
        """The image under a map of full column rank."""
        constraints = image(self.constraints, *forward)
        if not self.parts:
            return Form(constraints, flat_cause=self.flat_cause)
        inverse = left_inverse(forward.matrix).matrix
        backward = Affine(inverse, -inverse @ forward.shift)
        parts = tuple(part.pull_back(backward) for part in self.parts)
        hints = tuple(forward(hint) for hint in self.hints)
        return Form(constraints, parts, hints, self.flat_cause)

    def pull_back(self, frame: Affine) -> Form:
        """The points that a map of full column rank sends into the body."""
        lower, rows, upper = with_bounds_as_rows(self.constraints)
        equal = lower == upper
        # Rounding error must not pass for a coefficient or for a violation.
        A = _slopes(rows, frame.matrix)
        # A constant row is judged as `contains` would judge it, at a point of the usual size.
        sizes = np.abs(rows) @ np.abs(frame.shift)
        constant = ~A.any(axis=1)
        sizes[constant] += np.abs(rows[constant]) @ widths(frame.matrix)
        offsets = rows @ frame.shift
        lower, upper = (
            np.where(np.abs(limits - offsets) <= tolerance(sizes, limits), 0.0, limits - offsets)
            for limits in (lower, upper)
        )
        constraints = between(lower, A, upper, equal)
        hints = tuple(nearest(frame, hint) for hint in self.hints)
        return Form(constraints, tuple(part.pull_back(frame) for part in self.parts), hints)


def _slopes(rows: Array, root: Array) -> Array:
    """`rows @ root`, with exact zeros for the rows that are constant on the root's range."""
    slopes = product(rows, root)
    if len(rows) and len(root) > root.shape[1] > 0:
        deviations = widths(root)
        units = root / np.where(deviations > 0, deviations, 1.0)[:, None]
        # Rounding in a covariance tilts its root's range, the more so the thinner that is.
        tilt = _core.negligible_share(float(np.linalg.norm(units, -2)))
        slopes[widths(slopes) <= tilt * (np.abs(rows) @ deviations)] = 0.0
    return slopes


def nearest(frame: Affine, point: Array) -> Array:
    """The coordinates of the point, or of its projection on the map's range."""
    if frame.matrix.shape[0] == frame.matrix.shape[1]:
        return np.linalg.solve(frame.matrix, point - frame.shift).astype(np.float64)
    scales = np.abs(frame.matrix).max(axis=0)
    solution, *_ = np.linalg.lstsq(frame.matrix / scales, point - frame.shift, rcond=None)
    return np.asarray(solution / scales)
