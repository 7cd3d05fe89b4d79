"""Critical values: the size at which a box has a given probability."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core import Goal, RawEstimate
from .._inputs.arrays import Array, as_array
from .._inputs.freedom import degrees_of_freedom
from .._results.average import with_error_bar
from .._results.estimate import half_width, member_name, warn
from .._runtime.call import Call
from .._runtime.goal import Rng, parse_goal
from .batches import Boxes
from .box_axes import BoxAxes
from .boxes import default_rtol, probability_of
from .single_tests import SingleTests

if TYPE_CHECKING:
    from concurrent.futures import Executor

# The search for the root works to this tolerance; one last step from a precise value corrects it.
ROUGH_RTOL = 0.01
# The slope is read between points whose log probabilities differ by about twice this.
SLOPE_SPAN = 0.15
MAX_STEPS = 60
# With quadrature, the search goes to this share of its bound.
BOUND_SHARE = 0.1
# A step in the log odds below this would lose the digits of a difference of two limits.
MIN_STEP = 1e-4
# Stands for the log of 0, since the root finder needs finite values.
MIN_GAP = -1e3
# The search for the root leaves this much error in the log probability.
MIN_STDERR = 1e-12
# A lower level would be lost in the rounding of a tail near one half.
MIN_LEVEL = 1e-9


@dataclass(frozen=True, repr=False)
class CriticalValue:
    """A critical value with its error bar. For an array of levels the fields are arrays."""

    value: Any
    stderr: Any
    converged: Any
    _dof: Any = field(default=math.inf, repr=False)

    def interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        """The ends of the confidence interval of `value`."""
        reach = half_width(self.stderr, self._dof, confidence)
        return self.value - reach, self.value + reach

    def __float__(self) -> float:
        return float(self.value)

    def __repr__(self) -> str:
        shown = with_error_bar(self.value, self.stderr, self.converged, self._dof)
        return f"CriticalValue({shown})"


def critical_value(
    level: ArrayLike,
    cov: ArrayLike,
    *,
    mean: ArrayLike | None = None,
    scale: ArrayLike | None = None,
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
    """The `c` for which all ``abs(X[i]) <= c * scale[i]`` with probability `level`.

    Parameters
    ----------
    level
        A number, or an array of any shape.
    cov
        The covariance of `X`, which may be singular; with `df`, the scale matrix of a Student t.
    mean
        That of `X`, by default zero. With `df`, ``X = mean + Z / sqrt(chi2 / df)``.
    scale
        Positive, and by default the roots of the diagonal of `cov`. With 1, `c` is a quantile of
        the largest ``abs(X[i])``.
    two_sided
        Without it the `abs` is dropped.
    rtol
        The relative tolerance of the smaller of `level` and ``1 - level`` at the value returned.

    Examples
    --------
    >>> round(critical_value(0.95, (np.eye(3) + 1) / 2, df=12).value, 6)
    2.68287
    >>> critical_value([0.5, 0.9], np.diag([1, 4]), scale=1).value.round(4).tolist()
    [1.5662, 3.2982]
    """
    levels = as_array(level, "level")
    if (is_bad := (levels < MIN_LEVEL) | (levels >= 1)).any():
        raise ValueError(f"level must be at least {MIN_LEVEL} and below 1, not {levels[is_bad][0]}")
    family = _Family.parse(cov, mean, scale, df, bool(two_sided))
    goal = parse_goal(rtol, default_rtol(family.box.dim), max_evaluations, rng)
    goal = goal.with_rtol(min(goal.rtol, SLOPE_SPAN / 3))
    found = []
    with Call(workers, timeout, progress, executor) as call:
        for index, each in enumerate(levels.ravel().tolist()):
            phase = call.shared_by(levels.size - index)
            found.append(family.solve(each, goal.on_stream(index * MAX_STEPS), phase))
    converged = np.array([root.shortfall is None for root in found], dtype=bool)
    if not converged.all():
        first = int(converged.argmin())
        place = f" in {member_name(first, levels.shape)}" if levels.ndim else ""
        warn(f"the estimate{place} is not converged: {found[first].shortfall}")
    if not levels.ndim:
        return CriticalValue(found[0].value, found[0].stderr, bool(converged[0]), found[0].dof)
    values, stderrs, dofs = (
        np.reshape([getattr(root, name) for root in found], levels.shape)
        for name in ("value", "stderr", "dof")
    )
    return CriticalValue(values, stderrs, converged.reshape(levels.shape), dofs)


class _Root(NamedTuple):
    """The critical value at one level."""

    value: float
    stderr: float = 0.0
    dof: float = math.inf
    shortfall: str | None = None


@dataclass(frozen=True)
class _Family:
    """The boxes of all sizes `c`."""

    box: Boxes
    # Infinite for a constant coordinate, which only sets `least`.
    scale: Array
    least: float
    df: Array
    tests: SingleTests

    @classmethod
    def parse(cls, cov: Any, mean: Any, scale: Any, df: Any, two_sided: bool) -> _Family:
        cov, mean, scale = BoxAxes(cov=cov, mean=mean, scale=scale).inputs.values()
        box = Boxes.parse(None, None, None, cov, None)
        freedom = degrees_of_freedom(df)
        if np.ndim(cov) != 2:
            raise ValueError(f"cov must be 2-dimensional, but has shape {np.shape(cov)}")
        if freedom.ndim:
            raise ValueError("df must be one number")
        variances = box.variances if box.cov is None else box.cov.diagonal()
        assert variances is not None
        # With a scale of its own, a coordinate may be constant.
        is_valid = variances > 0 if scale is None or not variances.any() else variances >= 0
        if not is_valid.all():
            index = int(is_valid.argmin())
            raise ValueError(f"cov[{index}, {index}] must be positive, but is {variances[index]}")
        deviations = np.sqrt(variances)
        scale = deviations if scale is None else _vector(scale, "scale", box.dim)
        if not (scale > 0).all():
            index = int((scale > 0).argmin())
            raise ValueError(f"scale[{index}] must be positive, but is {scale[index]}")
        mean = _vector(0.0 if mean is None else mean, "mean", box.dim)
        centers = (np.abs(mean) if two_sided else mean) / scale
        varies = deviations > 0
        tests = SingleTests(
            centers[varies], (deviations / scale)[varies], float(freedom), two_sided
        )
        least = float(centers[~varies].max(initial=-np.inf))
        return cls(replace(box, mean=mean), np.where(varies, scale, np.inf), least, freedom, tests)

    def of_size(self, size: float) -> Boxes:
        is_finite = self.scale < np.inf
        upper = np.multiply(size, self.scale, out=self.scale.copy(), where=is_finite)
        lower = -upper if self.tests.two_sided else self.box.lower
        return replace(self.box, lower=lower, upper=upper)

    def solve(self, level: float, goal: Goal, call: Call) -> _Root:
        is_high = level > 0.5
        target = math.log1p(-level) if is_high else math.log(level)
        # In the log odds of a single test, the log of the smaller side is nearly linear.
        limit = cache(self.tests.limit)

        @cache
        def residual(odds: float, tolerance: float, stream: int) -> Residual:
            own = goal.with_rtol(tolerance).on_stream(stream)
            box = self.of_size(limit(odds))
            found = probability_of(box, self.df, "auto", own, call.shared_by(2), complement=is_high)
            return Residual((found.log_value - target) * (-1 if is_high else 1), found)

        odds, last, slope = _root(residual, *self.tests.bracket(level), goal.rtol)
        error = max(last.log_stderr, MIN_STDERR) / slope
        if last.dof == math.inf or last.shortfall:
            # The search may have ended short of the root: at its bound, at a limit, or by rounding.
            error += min(abs(last.log_value - target), 1.0)
        step = min(max(error, MIN_STEP), 1.0)
        value = limit(odds)
        stderr = (limit(odds + step) - value) * error / step + 4 * math.ulp(value)
        return _Root(max(value, self.least), stderr, last.dof, last.shortfall)


def _vector(value: Any, name: str, dim: int) -> Array:
    """One number for each coordinate."""
    array = as_array(value, name)
    # A data frame of one row is a vector too.
    if array.shape not in ((), (1,), (dim,), (1, dim)):
        raise ValueError(
            f"{name} must be one number or {dim} of them, like a row of cov, "
            f"but has shape {array.shape}"
        )
    return np.full(dim, array.ravel())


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
        # Quadrature has no noise, so the search can go on, however steep the function.
        def exact(odds: float) -> float:
            gap, found = residual(odds, rtol, 1)
            is_cut_short = found.shortfall and found.dof < math.inf
            is_over = is_cut_short or abs(gap) <= BOUND_SHARE * found.log_stderr
            return 0.0 if is_over else max(gap, MIN_GAP)

        beyond = odds - math.copysign(10 * ROUGH_RTOL, last.gap)
        odds = float(brentq(exact, odds, beyond, xtol=1e-13))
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
