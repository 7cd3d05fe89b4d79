"""The support function of a body that has the origin as an interior point.

A body with an analytic centre is bounded. Any other is cut by ever larger balls. A search for rays
would not do: `x` has no limit on `y >= x²`, though no ray moves it.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..shapes import Affine, Dilation, Shape, widths
from .path import Path
from .terms import Round, StalledError, Term, terms_of

# Lengths are in the body's own scale at the origin. Rounding alone could close it at 1e16.
MAX_CENTER_DISTANCE = 1e13
RADII = (1e2, 1e4, 1e6, 1e8, 1e10)
# These serve where rounding stops the method in the third of those, as along a parabola.
NEAR_RADII = (1e2, 1e3, 1e4, 1e5)
# Where rounding stops the method early, it must have narrowed the gap to this share.
MAX_GAP = 1e-6
# An extrapolation by this share is accurate enough to need no larger ball.
SMALL_REMAINDER = 1e-5
# Gains that shrink by less than this factor from ball to ball have no finite sum.
STEADY = 0.9

# From a radius, the path within that ball and the ball itself.
type Within = Callable[[float], tuple[Path, Round]]


def support(shape: Shape, directions: Array, call: Call) -> Array:
    """The greatest product of each row with a point of the shape, rounded up, or infinity."""
    lengths = widths(directions)
    moving = np.flatnonzero(lengths)
    units, places = np.unique(
        directions[moving] / lengths[moving, None], axis=0, return_inverse=True
    )
    values = np.zeros(len(units))
    try:
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            greatest = _maximizer(shape, directions.shape[1], call)
            for done, direction in enumerate(units):
                call.report(
                    f"search for bounds (programs: {done} of {len(units)})", done, len(units)
                )
                values[done] = greatest(direction)
    except StalledError:
        raise ValueError(
            "the bounds could not be found in double precision; the body may be very thin, or its "
            "parts may barely overlap"
        ) from None
    lengths[moving] *= values[places]
    return lengths


def _maximizer(shape: Shape, dim: int, call: Call) -> Callable[[Array], float]:
    terms = terms_of(shape, Affine.identity(dim), call)
    try:
        return partial(_on_bounded, Path(terms, dim, call, MAX_CENTER_DISTANCE))
    except StalledError:
        return partial(_on_unbounded, cache(partial(_within_ball, terms, dim, call)))


def _on_bounded(path: Path, direction: Array) -> float:
    best = path.maximize(direction)
    if best.gap > MAX_GAP * best.scale:
        raise StalledError
    return best.value + best.gap


def _within_ball(terms: list[Term], dim: int, call: Call, radius: float) -> tuple[Path, Round]:
    ball = Round(Dilation.of(1 / radius, np.zeros(dim)))
    return Path([*terms, ball], dim, call), ball


def _on_unbounded(within: Within, direction: Array) -> float:
    try:
        return _limit_over(RADII, within, direction)
    except StalledError:
        return _limit_over(NEAR_RADII, within, direction)


def _limit_over(radii: Sequence[float], within: Within, direction: Array) -> float:
    values: list[float] = []
    for radius in radii:
        try:
            path, ball = within(radius)
        except StalledError:
            break
        best = path.maximize(direction, unit=1.0)
        if best.gap > MAX_GAP * best.scale:
            break
        # By the ball's multiplier, this is what the value gains as the log of the radius grows.
        if 2 / (best.weight * ball.slack(best.point)) <= 2 * best.gap:
            return best.value + best.gap
        values.append(best.value + best.gap)
        if len(values) >= 3 and remainder(values) <= SMALL_REMAINDER * best.scale:
            break
    if len(values) < 3:
        raise StalledError
    return values[-1] + remainder(values)


def remainder(values: Sequence[float]) -> float:
    """What a rising sequence has yet to gain, if its last two gains begin a geometric series."""
    earlier, later = np.diff(values[-3:]).tolist()
    if later <= 0:
        return 0.0
    return math.inf if later >= STEADY * earlier else float(later**2 / (earlier - later))
