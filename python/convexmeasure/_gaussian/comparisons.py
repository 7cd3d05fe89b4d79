"""Multiple comparisons: critical values, and the chance of being the largest."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core import RawEstimate
from .._inputs.arrays import as_array
from .._inputs.freedom import GAUSSIAN, degrees_of_freedom
from .._inputs.labels import Axis, index_of
from .._results.estimate import Estimate, finish, finish_batch, half_width
from .._runtime.call import Call
from .._runtime.goal import Rng, parse_goal
from .batches import Boxes
from .box_axes import BoxAxes
from .boxes import default_rtol, probabilities, probability_of
from .copies import ROUNDING, roots_of_differences

if TYPE_CHECKING:
    from concurrent.futures import Executor

# The search for the root works to this tolerance; one last step from a precise value corrects it.
ROUGH_RTOL = 0.01
# The slope is read between points whose log probabilities differ by about twice this.
SLOPE_SPAN = 0.15
MAX_STEPS = 60
# A step in the log odds below this would lose the digits of a difference of two limits.
MIN_STEP = 1e-6
# Stands for the log of 0, since the root finder needs finite values.
MIN_GAP = -1e3
# The search for the root leaves this much error in the log probability.
MIN_STDERR = 1e-12
# A lower level would be lost in the rounding of a tail near one half.
MIN_LEVEL = 1e-9
# The differences of one block of boxes hold about this many numbers, which bounds the memory.
BLOCK_ENTRIES = 1 << 22


@dataclass(frozen=True)
class CriticalValue:
    """A critical value with its error bar."""

    value: float
    stderr: float
    converged: bool
    _dof: float = field(default=math.inf, repr=False)

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """The ends of the confidence interval of `value`."""
        reach = half_width(self.stderr, self._dof, confidence)
        return self.value - reach, self.value + reach

    def __float__(self) -> float:
        return self.value


def critical_value(
    level: float,
    cov: ArrayLike,
    *,
    df: float | None = None,
    two_sided: bool = True,
    rtol: float | None = None,
    rng: Rng = None,
    max_evaluations: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> CriticalValue:
    """The `c` for which all ``abs(X[i]) / sd[i] <= c`` with probability `level`.

    Parameters
    ----------
    cov
        The covariance of `X`, which may be singular; with `df`, the scale matrix of a Student t.
    two_sided
        Without it the `abs` is dropped.
    rtol
        The relative tolerance of the smaller of `level` and ``1 - level`` at the value returned.

    Examples
    --------
    >>> round(critical_value(0.95, (np.eye(3) + 1) / 2, df=12).value, 6)
    2.68287
    """
    from scipy.special import ndtri, stdtrit

    level = float(as_array(level, "level", 0))
    if not MIN_LEVEL <= level < 1:
        raise ValueError(f"level must be at least {MIN_LEVEL} and below 1, not {level}")
    matrix = BoxAxes(cov=cov).inputs["cov"]
    given = Boxes.parse(None, None, None, matrix, None)
    freedom = degrees_of_freedom(df)
    if np.ndim(matrix) != 2:
        raise ValueError(f"cov must be 2-dimensional, but has shape {np.shape(matrix)}")
    if freedom.ndim:
        raise ValueError("df must be one number")
    variances = given.variances if given.cov is None else given.cov.diagonal()
    assert variances is not None
    if not (variances > 0).all():
        index = int((variances > 0).argmin())
        raise ValueError(f"cov[{index}, {index}] must be positive, but is {variances[index]}")
    deviations = np.sqrt(variances)
    sides = 2 if two_sided else 1
    goal = parse_goal(rtol, default_rtol(given.dim), max_evaluations, rng)
    goal = goal.with_rtol(min(goal.rtol, SLOPE_SPAN / 3))
    is_high = level > 0.5
    target = math.log1p(-level) if is_high else math.log(level)

    # In the log odds of one test, the log of the smaller side is nearly linear.
    def limit(odds: float) -> float:
        tail = 1 / (1 + math.exp(odds)) / sides
        value = -float(ndtri(tail) if freedom == math.inf else stdtrit(freedom, tail))
        if not abs(value) < 1e90:
            raise ValueError(f"with df={freedom} the critical value is too large to compute")
        return value

    with Call(workers, timeout, progress, executor) as call:

        def residual(odds: float, tolerance: float, stream: int) -> Residual:
            upper = limit(odds) * deviations
            boxes = replace(given, lower=-upper if two_sided else given.lower, upper=upper)
            own = goal.with_rtol(tolerance).on_stream(stream)
            found = probability_of(
                boxes, freedom, "auto", own, call.shared_by(2), complement=is_high
            )
            return Residual((found.log_value - target) * (-1 if is_high else 1), found)

        # One test alone gives one end, and Bonferroni's bound the other.
        low = math.log(level / (1 - level))
        high = math.log(given.dim / (1 - level) - 1)
        odds, last, slope = _root(residual, low, high, goal.rtol)
    error = max(last.log_stderr, MIN_STDERR) / slope
    step = max(error, MIN_STEP)
    stderr = (limit(odds + step) - limit(odds)) * error / step
    return CriticalValue(limit(odds), stderr, finish(last).converged, last.dof)


class Residual(NamedTuple):
    """By how much a log probability misses its target, signed so that it grows with the limit."""

    gap: float
    found: RawEstimate


def _root(
    residual: Callable[[float, float, int], Residual], low: float, high: float, rtol: float
) -> tuple[float, RawEstimate, float]:
    """The root of a noisy increasing function, with its last estimate and its slope."""
    from scipy.optimize import brentq

    def rough(odds: float) -> float:
        return max(residual(odds, max(ROUGH_RTOL, rtol), 0).gap, MIN_GAP)

    margin = 0.5 + 4 * rtol
    odds = float(brentq(rough, low - margin, high + margin, xtol=ROUGH_RTOL / 2, maxiter=MAX_STEPS))
    if (last := residual(odds, rtol, 1)).found.dof == math.inf:
        # Quadrature has no noise, so the search can go on to the end, however steep the function.
        ends = odds - 10 * ROUGH_RTOL, odds + 10 * ROUGH_RTOL
        odds = float(brentq(lambda x: max(residual(x, rtol, 1).gap, MIN_GAP), *ends, xtol=1e-13))
        return odds, residual(odds, rtol, 1).found, 1.0
    slope = 1.0
    for _ in range(2):
        span = SLOPE_SPAN / slope
        slope = max((rough(odds + span) - rough(odds - span)) / (2 * span), 0.01)
        if slope * span < 2 * SLOPE_SPAN:
            break
    for stream in range(2, MAX_STEPS):
        odds -= min(max(last.gap / slope, -1.0), 1.0)
        # The slope is good to a few percent, so a step of a few standard errors adds no error.
        if abs(last.gap) < 6 * last.found.log_stderr + 1e-13 or last.found.shortfall:
            break
        last = residual(odds, rtol, stream)
    return odds, last.found, slope


def probability_of_maximum(
    mean: ArrayLike,
    cov: ArrayLike | None = None,
    *,
    rtol: float | None = None,
    rng: Rng = None,
    max_evaluations: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Estimate:
    """For each coordinate of a Gaussian vector, the probability that none is larger.

    Leading axes broadcast into a batch, and the last axis is in the order of `mean`. Coordinates
    that are equal up to rounding tie, and each of them counts as the largest. That takes a
    variance of their difference below 3.6e-15 of their own; a larger one is taken as exact.

    Examples
    --------
    >>> probability_of_maximum([0, 0.5, 1]).value.round(6).tolist()
    [0.150331, 0.300926, 0.548744]
    """
    # The mean comes first, since the result stands beside it.
    axes = BoxAxes(Axis(index_of(mean, -1), "mean"), mean=mean, cov=cov)
    mean, cov = axes.inputs.values()
    given = Boxes.parse(None, None, as_array(mean, "mean"), cov, None).dense()
    dim = given.dim
    count = math.prod(given.shape)
    assert given.mean is not None
    covs = np.eye(dim) if given.cov is None else given.cov
    # Which covariance each member of the batch has.
    numbers = np.arange(math.prod(covs.shape[:-2])).reshape(covs.shape[:-2])
    cov_of = np.broadcast_to(numbers, given.shape).ravel()
    # Halved, so that no difference of two overflows.
    means = np.broadcast_to(given.mean / 2, (*given.shape, dim)).reshape(count, dim)
    goal = parse_goal(rtol, default_rtol(dim - 1), max_evaluations, rng)
    at_once = max(1, BLOCK_ENTRIES // dim**2)
    # An empty batch still makes one call, for its empty records.
    firsts = range(0, max(count * dim, 1), at_once)
    others = np.arange(dim - 1)
    blocks = []
    with Call(workers, timeout, progress, executor) as call:
        # Differences of a root's rows keep their digits, where those of covariances would cancel.
        covs = covs.reshape(-1, dim, dim)
        roots = roots_of_differences(covs, call) / 2
        deviations = np.sqrt(np.abs(covs.diagonal(axis1=1, axis2=2))) / 2
        for done, first in enumerate(firsts):
            # A box for each member and coordinate: that the others less this one are at most 0.
            block = np.arange(first, min(first + at_once, count * dim))
            member, own = np.divmod(block[:, None], dim)
            rest = others + (others >= own)
            own_root = roots[cov_of[member], own]
            own_mean = means[member, own]
            gaps = roots[cov_of[member], rest] - own_root
            leads = own_mean - means[member, rest]
            spread = gaps @ gaps.swapaxes(1, 2)
            # A copy whose mean differs by rounding alone ties too.
            noise = ROUNDING * np.maximum(np.abs(own_mean), deviations[cov_of[member], own])
            leads[(spread.diagonal(axis1=1, axis2=2) == 0) & (np.abs(leads) <= noise)] = 0.0
            boxes = Boxes(
                lower=np.full(dim - 1, -np.inf),
                upper=leads,
                mean=None,
                cov=spread,
                A=None,
                size=dim - 1,
                dim=dim - 1,
                shape=block.shape,
            )
            phase = call.shared_by(len(firsts) - done)
            blocks.append(probabilities(boxes, GAUSSIAN, "auto", goal.on_stream(first), phase))
    names = axes.coordinates.labels
    # A single labelled mean may have been repeated for all coordinates.
    names = names if names is not None and len(names) == dim else None
    return finish_batch(
        np.concatenate(blocks), (*given.shape, dim), (*axes.batch_labels(given.shape), names)
    )
