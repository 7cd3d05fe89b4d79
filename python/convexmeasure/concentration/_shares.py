"""The shares of slabs and of spherical caps."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._bodies.body import Body
from .._bodies.polytope import Polytope
from .._core import RawEstimate
from .._inputs.arrays import as_array
from .._measure.volume import fraction
from .._results.estimate import Estimate, finish
from .._runtime.call import positive_integer
from ._inputs import as_length, as_plane

# Below this log a cap's share is near underflow, and far enough out for Laguerre's rule.
LOG_FAR_TAIL = -200.0
LAGUERRE_NODES = 16


def slab_share(
    body: Body, normal: ArrayLike, t: float, *, offset: float = 0.0, **keywords: Any
) -> Estimate:
    """The share of a convex body within distance `t` of the hyperplane ``normal @ x == offset``.

    The keywords are those of `fraction`.

    Examples
    --------
    >>> import convexmeasure as cm
    >>> round(slab_share(cm.Box([-1, -1], [1, 1]), [1, 1], 0.5**0.5).value, 12)
    0.75
    """
    unit, level = as_plane(body, normal, offset)
    reach = float(as_length(t, "t", 0, zero=True))
    slab = Polytope([unit, -unit], [reach + level, reach - level], names=body.names)
    return fraction(slab, body, **keywords)


def cap_share(dim: int, height: float) -> Estimate:
    """The exact share of the unit sphere in `dim` coordinates where ``x[0] >= height``.

    The same cap's share of the solid ball is ``cap_share(dim + 2, height)``.

    Examples
    --------
    >>> round(cap_share(3, 0.5).value, 12)
    0.25
    >>> round(cap_share(1_000_000, 0.5).log_value, 3)
    -143848.026
    """
    if (dim := positive_integer(dim, "dim")) < 2:
        raise ValueError("dim must be at least 2")
    level = float(as_array(height, "height", 0, infinite=True))
    log_share = _log_small_cap((dim - 1) / 2, abs(level)) if abs(level) < 1 else -math.inf
    return finish(RawEstimate(log_share if level >= 0 else math.log1p(-math.exp(log_share))))


def _log_small_cap(a: float, h: float) -> float:
    """The log of half the regularised incomplete beta function ``I(1 - h**2; a, 1/2)``."""
    from scipy.special import betainc, betaincc, poch

    log_rest = math.log1p(-h * h) if h < 0.5 else math.log((1 - h) * (1 + h))
    if a * log_rest > LOG_FAR_TAIL:
        twice = betaincc(0.5, a, h * h) if h < 0.5 else betainc(a, 0.5, (1 - h) * (1 + h))
        return math.log(twice / 2)
    # With 1 - x² = (1 - h²) exp(-s / a), the integrand is exp(-s) times the nearly constant 1 / x.
    nodes, weights = np.polynomial.laguerre.laggauss(LAGUERRE_NODES)
    integral = weights @ (-np.expm1(log_rest - nodes / a)) ** -0.5
    return a * log_rest + math.log(integral * poch(a, 0.5) / (2 * a * math.sqrt(math.pi)))
