"""Rows that are independent given one or two common factors: an integral over the factors."""

import math

import numpy as np
from numpy.random import Generator

from .draws import log_uniform, pick, signs
from .events import Event
from .gaussians import log_interval
from .limits import Limits
from .quadrature import NORMAL_EDGES, log_complement, log_integral, log_normal_density

# The least residual deviation: a loading of 0.9999995.
LEAST_RESIDUAL = 1e-3
# A row whose conditional probability turns over in less than this gets panels of its own.
SHARP_WIDTH = 0.2
SECOND_FACTOR_REACH = 14.0


def factor_event(
    loadings: np.ndarray, residuals: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> Event:
    """`loadings` has one or two columns. Only along the first may a row be sharp."""
    first, second = loadings[:, 0], loadings[:, 1:].sum(axis=1)
    has_second = second != 0
    nodes, log_weights = np.zeros(1), np.zeros(1)
    if has_second.any():
        # The trapezoid rule is good to 1e-10 at 0.9 of the least conditional deviation.
        step = 0.9 / math.sqrt(1 + ((second / residuals) ** 2).sum())
        nodes = np.arange(-SECOND_FACTOR_REACH, SECOND_FACTOR_REACH, step)
        log_weights = log_normal_density(nodes) + math.log(step)
    is_sharp = residuals < SHARP_WIDTH * np.abs(first)
    turns = np.array([lower, upper])[:, is_sharp, None] / first[is_sharp, None]
    offsets = np.outer((residuals / first)[is_sharp], [-8, 0, 8])

    def log_mass(scale: float, outside: bool) -> float:
        def log_rows(rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
            ends = ((scale * limit[rows] - centers) / residuals[rows] for limit in (lower, upper))
            return log_interval(*ends).sum(axis=-1)

        def log_f(z: np.ndarray) -> np.ndarray:
            centers = z[:, None, None] * first
            inside = log_rows(~has_second, centers[..., ~has_second])
            both = centers[..., has_second] + np.outer(nodes, second[has_second])
            inside = inside + log_rows(has_second, both)
            given = log_complement(inside) if outside else inside
            return log_normal_density(z) + np.logaddexp.reduce(given + log_weights, axis=1)

        steps = (scale * turns + offsets).ravel()
        return log_integral(log_f, np.r_[NORMAL_EDGES, steps[np.abs(steps) < NORMAL_EDGES[-1]]])

    return Event(np.c_[loadings, np.diag(residuals)], lower, upper, log_mass)


def one_factor(rng: Generator, size: int, limits: Limits) -> Event:
    residuals = _residuals(rng, size)
    loadings = signs(rng, size) * np.sqrt(1 - residuals**2)
    return _with_limits(rng, loadings[:, None], residuals, limits)


def near_copies(rng: Generator, size: int, limits: Limits) -> Event:
    """One factor, from which no row differs by much."""
    residuals = log_uniform(rng, 0.01, 0.3, pick(rng, (1, size))) * np.ones(size)
    loadings = signs(rng, size) * np.sqrt(1 - residuals**2)
    return _with_limits(rng, loadings[:, None], residuals, limits)


def two_factor(rng: Generator, size: int, limits: Limits) -> Event:
    """Rows with a small residual load on the first factor alone, which keeps the integral quick."""
    residuals = np.where(rng.random(size) < 0.3, _residuals(rng, size), rng.uniform(0.4, 0.9, size))
    angles = np.where(residuals < 0.4, 0.0, rng.uniform(-np.pi / 2, np.pi / 2, size))
    lengths = signs(rng, size) * np.sqrt(1 - residuals**2)
    loadings = lengths[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    return _with_limits(rng, loadings, residuals, limits)


def _residuals(rng: Generator, size: int) -> np.ndarray:
    """Ordinary, all alike, of every size, or ordinary but for a few near-copies of the factor."""
    ordinary, any_size = rng.uniform(0.3, 0.98, size), log_uniform(rng, LEAST_RESIDUAL, 0.98, size)
    few_small = np.where(rng.random(size) < 0.3, any_size, ordinary)
    return pick(rng, (ordinary, np.full(size, any_size[0]), any_size, few_small))


def _with_limits(
    rng: Generator, loadings: np.ndarray, residuals: np.ndarray, limits: Limits
) -> Event:
    return factor_event(loadings, residuals, *limits(rng, np.c_[loadings, np.diag(residuals)]))
