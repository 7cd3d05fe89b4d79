"""The mass inside or outside an ellipsoid, as the distribution of a quadratic form."""

import math
from typing import NamedTuple

import numpy as np

from .. import _core
from .._bodies.form import Form
from .._bodies.shapes import Affine, UnitBall, is_diagonal, widths
from .._core import RawEstimate
from .._gaussian.quadratic import DEFAULT_RTOL, Forms
from .._inputs.arrays import Array
from .._runtime.call import Call

# The relative error of a factorisation or a product, with room to spare.
ROUNDING = 4 * float(np.finfo(float).eps)
# Under a Student t, lengths must be within this factor of 1 to leave room for its scale.
STUDENT_RANGE = 1e60


class Axes(NamedTuple):
    """The event `|scales * z + offsets|² + distance² <= radius²` for a standard `z`."""

    scales: Array
    offsets: Array
    distance: float
    radius: float


class Principal(NamedTuple):
    """An ellipsoid's axes, and the same with each kind of rounding error at its largest."""

    axes: Axes
    rounded: list[Axes]


def is_ellipsoid(standard: Form) -> bool:
    """Whether the form is one Euclidean ball's preimage, with constraints that always hold."""
    given = standard.constraints
    shape = standard.parts[0].shape
    return (
        len(standard.parts) == 1
        and isinstance(shape, UnitBall)
        and shape.p == 2
        and not (given.A.any() or given.A_eq.any())
        and bool(np.isinf(given.lower).all() and np.isinf(given.upper).all())
        and bool(given.contains(np.zeros((1, given.ambient_dim)))[0])
    )


@np.errstate(all="ignore")
def principal_axes(into: Affine, frame: Affine) -> Principal | None:
    """Of the points that `frame` and then `into` send into the unit ball. None if they overflow."""
    matrix, shift = into.after(frame)
    # What each coordinate's deviation and centre would be if none of their terms cancelled.
    reaches = type(into)(into.matrix, np.zeros_like(into.shift)).sizes(widths(frame.matrix))
    slack = ROUNDING * into.sizes(frame.shift)
    if not all(np.isfinite(part).all() for part in (matrix, reaches, slack)):
        return None
    distance = distance_slack = largest = 0.0
    if len(matrix) == matrix.shape[1] and is_diagonal(matrix):
        scales, offsets = np.abs(matrix.diagonal()), shift
    else:
        directions, scales, _ = np.linalg.svd(matrix, full_matrices=False)
        offsets, largest = shift @ directions, scales[0]
        slack += ROUNDING * math.hypot(*shift)
        if len(offsets) < len(shift):
            distance, distance_slack = math.hypot(*shift - directions @ offsets), math.hypot(*slack)
        reaches, slack = np.array([reaches, slack]) @ np.abs(directions)
    axes = Axes(scales, np.abs(offsets), distance, 1.0)
    # A root is exact for a matrix with rounded entries, so its error is one of the variances.
    wider = np.hypot(scales, math.sqrt(ROUNDING) * reaches) + ROUNDING * largest
    rounded = [
        axes._replace(scales=wider),
        axes._replace(offsets=axes.offsets + slack, distance=distance + distance_slack),
        axes._replace(radius=1 + ROUNDING * _skew(into.matrix) ** 2),
    ]
    return Principal(axes, rounded)


def _skew(matrix: Array) -> float:
    """The condition number of the map into the ball, in the best units for the coordinates."""
    if len(matrix) == matrix.shape[1] and is_diagonal(matrix):
        return 1.0
    lengths = widths(matrix.T)
    sizes = np.linalg.svd(matrix[:, lengths > 0] / lengths[lengths > 0], compute_uv=False)
    return float(sizes[0] / sizes[-1])


def mass_of_ellipsoid(
    principal: Principal, df: float, rtol: float, call: Call, *, complement: bool
) -> RawEstimate | None:
    """Under the standard Student t. None where the quadratic form is beyond doubles."""
    masses = []
    for axes in (principal.axes, *principal.rounded):
        if (form := _as_quadratic(axes, df)) is None:
            return None
        masses.append(
            _core.quadratic_probability(form, DEFAULT_RTOL, call, complement=complement)
            if df == math.inf
            else _core.student_ellipsoid(form, df, call, complement=complement)
        )
    found, *moved = masses
    logs = [each.log_value for each in moved if each.log_value != found.log_value]
    # The errors of several axes can cancel in one of the differences, hence the factor.
    error = 2 * sum(abs(log - found.log_value) for log in logs)
    return _core.widened(found, error, rtol)


@np.errstate(all="ignore")
def _as_quadratic(axes: Axes, df: float) -> Forms | None:
    # Dividing both sides by the largest scale keeps radii from 1e-300 to 1e300 within range.
    unit = axes.scales.max()
    weights = axes.scales * (axes.scales / unit)
    x = (axes.radius - axes.distance) * (axes.radius + axes.distance) / unit
    centers = axes.offsets / axes.scales
    if df < math.inf and not np.r_[unit, 1 / unit, centers].max() < STUDENT_RANGE:
        return None
    form = Forms(np.array(x), weights, np.ones(1), centers**2, np.zeros(()))
    is_finite = all(np.isfinite(part).all() for part in form)
    return form if is_finite and weights.min() >= np.finfo(float).tiny else None
