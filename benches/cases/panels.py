"""A random effect plus a stationary AR(1) series of unit variance stays in a box."""

import math

import numpy as np
from scipy.special import logsumexp

from .quadrature import log_normal_density
from .trees import legendre

# Nodes of the trapezoid rule over the standardised effect. They resolve an effect whose
# deviation is below that of the series.
EFFECTS, EFFECT_STEP = np.linspace(-8, 8, 33, retstep=True)
# An interval is cut at this many deviations beyond the furthest limit.
REACH = 7.0


def lags(periods: int) -> np.ndarray:
    return np.abs(np.subtract.outer(np.arange(periods), np.arange(periods)))


def panel_covariance(periods: int, effect: float, rho: float) -> np.ndarray:
    """`effect` is the deviation of the random effect."""
    return effect**2 + rho ** lags(periods)


def log_panel_mass(lower: np.ndarray, upper: np.ndarray, effect: float, rho: float) -> float:
    """By a recursion along the series for each value of the effect, then a sum over those.

    Given an effect u, ``y[t] - rho y[t - 1]`` is normal about ``(1 - rho) u``. Its density is that
    for u = 0 times a factor in each of the two y, so that all effects share one kernel.
    """
    noise, effects = math.sqrt(1 - rho**2), effect * EFFECTS
    drift = (1 - rho) * effects / noise**2
    ends = np.r_[lower, upper]
    reach = math.hypot(np.abs(ends[np.isfinite(ends)]).max(), REACH * math.hypot(1, effect))

    def grid(period: int) -> tuple[np.ndarray, np.ndarray]:
        start, end = max(lower[period], -reach), min(upper[period], reach)
        half = (end - start) / 2
        nodes, weights = legendre(8 * math.ceil(1.5 + 0.5 * half / noise))
        return start + half * (nodes + 1), half * weights

    points, weights = grid(0)
    mass = weights[:, None] * np.exp(log_normal_density(points[:, None] - effects))
    logs = log_normal_density(EFFECTS) + math.log(EFFECT_STEP)
    for period in range(1, len(lower)):
        previous = points
        points, weights = grid(period)
        kernel = np.exp(log_normal_density((points[:, None] - rho * previous) / noise)) / noise
        mass = kernel @ (mass * np.exp(-rho * np.outer(previous, drift)))
        mass *= weights[:, None] * np.exp(np.outer(points, drift) - (drift * noise) ** 2 / 2)
    return float(logsumexp(logs, b=mass.sum(axis=0)))
