"""The exact moments of a one-factor Gaussian or Student t in a box, and of a small orthant.

Given the factor and the scale, the coordinates are independent cut normals.
"""

import math
from collections.abc import Callable

import numpy as np

from .gaussians import log_interval

# The trapezoid rule has this many nodes, where the integrand is within DEPTH e-folds of its peak.
FACTOR_NODES, SCALE_NODES, DEPTH = 1201, 161, 40
# Where `width * max(1, |middle|)` is less, the closed forms cancel and a series takes over.
NARROW = 0.01


def orthant_covariance(cov: np.ndarray, nodes: int = 28) -> np.ndarray:
    """Above 0, for a few unit variances, by a product of Gauss-Legendre rules out to 7."""
    roots, weights = np.polynomial.legendre.leggauss(nodes)
    axis = 3.5 * (roots + 1)
    precision, dim = np.linalg.inv(cov), len(cov)
    places = np.indices((nodes,) * (dim - 1)).reshape(dim - 1, -1)
    # Each point has a 1 in front, so that one product gives the moments of every order.
    points = np.vstack([np.ones((2, places.shape[1])), axis[places]])
    rest = weights[places].prod(axis=0)
    sums = np.zeros((dim + 1, dim + 1))
    for points[1], weight in zip(axis, weights, strict=True):
        density = np.exp(-0.5 * (points[1:] * (precision @ points[1:])).sum(axis=0))
        sums += points * (weight * rest * density) @ points.T
    sums /= sums[0, 0]
    return sums[1:, 1:] - np.outer(sums[0, 1:], sums[0, 1:])


def cut_normal(a: np.ndarray, b: np.ndarray, width: np.ndarray) -> tuple[np.ndarray, ...]:
    """The log mass, mean and variance of the standard normal between `a` and `b`."""
    with np.errstate(all="ignore"):
        log_mass = log_interval(a, b)
        at_a, at_b = (np.exp(-(x**2) / 2 - log_mass) / math.sqrt(math.tau) for x in (a, b))
        mean = at_a - at_b
        variance = 1 + np.nan_to_num((a - mean) * at_a) - np.nan_to_num((b - mean) * at_b)
        middle = a + width / 2
        series = (
            np.log(width * (1 + (middle**2 - 1) * width**2 / 24) / math.sqrt(math.tau))
            - middle**2 / 2,
            middle * (1 - width**2 / 12 + (middle**2 + 2) * width**4 / 720),
            width**2 / 12 * (1 - (3 * middle**2 + 2) * width**2 / 60),
        )
        is_narrow = width * np.maximum(1, np.abs(middle)) < NARROW
    return tuple(
        np.where(is_narrow, *both) for both in zip(series, (log_mass, mean, variance), strict=True)
    )


def _nodes(
    log_f: Callable[[np.ndarray], np.ndarray], low: float, high: float, count: int
) -> np.ndarray:
    """Evenly spaced, over the part of the range where a function of one peak matters."""
    while True:
        nodes = np.linspace(low, high, count)
        logs = log_f(nodes)
        kept = np.flatnonzero(logs > logs.max() - DEPTH)
        if len(kept) > count / 2:
            return nodes
        low, high = nodes[max(kept[0] - 1, 0)], nodes[min(kept[-1] + 1, count - 1)]


def _mixture(logs: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parts' shares, their mean, and the covariance of their means."""
    shares = np.exp(logs - np.logaddexp.reduce(logs))
    mean = shares @ means
    return shares, mean, (means - mean).T * shares @ (means - mean)


def factor_moments(
    loadings: np.ndarray,
    residuals: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    df: float | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Of `loadings * Z + residuals * E`, over a Student t's scale if there is a `df` above 2."""

    def given(scale: float, z: np.ndarray) -> tuple[np.ndarray, ...]:
        centers = np.outer(z, loadings)
        a, b = ((scale * limit - centers) / residuals for limit in (lower, upper))
        logs, means, variances = cut_normal(a, b, scale * (upper - lower) / residuals)
        return logs.sum(axis=1) - z**2 / 2, centers + residuals * means, residuals**2 * variances

    def at_scale(scale: float, count: int = FACTOR_NODES) -> tuple[float, np.ndarray, np.ndarray]:
        z = _nodes(lambda z: given(scale, z)[0], -100, 100, count)
        logs, means, variances = given(scale, z)
        shares, mean, cov = _mixture(logs, means)
        log_mass = np.logaddexp.reduce(logs) + math.log(z[1] - z[0])
        return log_mass, mean / scale, (cov + np.diag(shares @ variances)) / scale**2

    if df is None:
        return at_scale(1.0)[1:]

    def log_density(u: np.ndarray) -> np.ndarray:
        return df * (u - np.exp(2 * u) / 2)

    def log_squares(u: np.ndarray) -> np.ndarray:
        """Roughly, and with the factor by which small scales weigh more in a covariance."""
        rough = [at_scale(math.exp(each), 41)[0] for each in u]
        return log_density(u) + rough + np.logaddexp(0, -2 * u)

    ends = _nodes(log_squares, -DEPTH / (df - 2) - 5, 2.5, 21)[[0, -1]]
    u = np.linspace(*ends, SCALE_NODES)
    log_masses, means, covs = map(
        np.array, zip(*(at_scale(math.exp(each), 301) for each in u), strict=True)
    )
    shares, mean, cov = _mixture(log_masses + log_density(u), means)
    return mean, cov + np.tensordot(shares, covs, 1)
