"""The integrals behind the exact references. All work in logs, and add only positive terms."""

import itertools
import math
from collections.abc import Callable

import numpy as np
from scipy.special import roots_legendre

NODES, WEIGHTS = roots_legendre(10)
# Panels that resolve a standard normal density as far out as a double can hold it.
NORMAL_EDGES = np.r_[-38, -28, -20, -15, np.linspace(-12, 12, 13), 15, 20, 28, 38]
# A panel's halves are far more accurate than their difference from the whole panel.
PANEL_TOLERANCE = 1e-10
# With more open panels than this, the differences are rounding error in the integrand.
MAX_OPEN_PANELS = 500
# A term whose log is this far under the largest is left out.
NEGLIGIBLE = 26.0


def log_normal_density(z: np.ndarray) -> np.ndarray:
    return -(z**2 + math.log(2 * math.pi)) / 2


def log_chi_density(log_scale: np.ndarray | float, df: float) -> np.ndarray:
    """Of the log of ``sqrt(chi2 / df)``."""
    log_constant = math.log(2) + df / 2 * math.log(df / 2) - math.lgamma(df / 2)
    return log_constant + df * (log_scale - np.exp(2 * log_scale) / 2)


def log_complement(log_probability: np.ndarray | float) -> np.ndarray:
    """``log(1 - p)``, accurate at both ends."""
    log_probability = np.minimum(log_probability, 0.0)
    with np.errstate(divide="ignore"):
        near_one, near_zero = np.log(-np.expm1(log_probability)), np.log1p(-np.exp(log_probability))
    return np.where(log_probability > -1, near_one, near_zero)


def log_integral(log_f: Callable[[np.ndarray], np.ndarray], edges: np.ndarray) -> float:
    """By adaptive Gauss-Legendre panels. `edges` must include every kink and sharp step."""

    def log_panels(starts: np.ndarray, widths: np.ndarray) -> np.ndarray:
        points = starts[:, None] + widths[:, None] * (NODES + 1) / 2
        terms = log_f(points.ravel()).reshape(points.shape) + np.log(WEIGHTS / 2)
        return np.logaddexp.reduce(terms, axis=1) + np.log(widths)

    edges = np.unique(edges)
    starts, widths = edges[:-1], np.diff(edges)
    wholes, closed = log_panels(starts, widths), -math.inf
    total = np.logaddexp.reduce(wholes)
    is_open = wholes > total - 2 * NEGLIGIBLE
    while 0 < is_open.sum() <= MAX_OPEN_PANELS:
        starts, widths, wholes = starts[is_open], widths[is_open] / 2, wholes[is_open]
        starts, widths = np.r_[starts, starts + widths], np.tile(widths, 2)
        halves = log_panels(starts, widths)
        sums = np.logaddexp(*halves.reshape(2, -1))
        total = np.logaddexp.reduce(sums, initial=closed)
        differs = np.abs(np.exp(sums - total) - np.exp(wholes - total)) > PANEL_TOLERANCE
        closed = np.logaddexp.reduce(sums[~differs], initial=closed)
        wholes, is_open = halves, np.tile(differs, 2)
    return float(total)


def log_student_mixture(log_mass: Callable[[float], float], df: float, rank: int) -> float:
    """The log of the mean of ``exp(log_mass(s))`` over ``s = sqrt(chi2 / df)``.

    In ``log s`` the integrand is smooth with one peak, so the trapezoid rule converges
    geometrically. Its long left tail is shortened by ``log s = t - exp(knee - t)``.
    """

    def log_f(log_scale: float) -> float:
        return float(log_chi_density(log_scale, df)) + log_mass(math.exp(log_scale))

    peak, height = -2.0, log_f(-2.0)
    for stride in (0.5, -0.5):
        while (next_height := log_f(peak + stride)) > height:
            peak, height = peak + stride, next_height
    # At its narrowest the integrand is s^(df + rank) times a Gaussian, whose error is then 1e-11.
    step, knee = 0.6 / math.sqrt(df + rank + 10), peak - 3.5
    terms: list[float] = []
    for indices in (itertools.count(0), itertools.count(-1, -1)):
        for index in indices:
            t = peak + index * step
            terms.append(log_f(t - math.exp(knee - t)) + math.log1p(math.exp(knee - t)))
            if not terms[-1] > max(terms) - NEGLIGIBLE:
                break
    return float(np.logaddexp.reduce(terms)) + math.log(step)
