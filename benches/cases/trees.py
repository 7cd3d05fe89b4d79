"""Gaussian Markov chains and trees: a recursion from the leaves to the root.

Variable i is ``correlations[i]`` times its parent plus noise. Parents come before their children,
and variable 0 is the root, whose correlation is 0.
"""

import itertools
import math
from functools import cache

import numpy as np
from numpy.random import Generator
from scipy.optimize import lsq_linear
from scipy.special import ndtr, roots_legendre

from .draws import log_uniform, pick, signs
from .events import Event
from .gaussians import log_interval
from .limits import Limits
from .quadrature import log_normal_density

# A leaf with less noise than this is a near-copy: its parent's grid is refined only at its limits.
NEAR_COPY_NOISE = 0.1
# Given the event, a variable stays within this of its mode: its deviation is at most 1.
REACH = 9.5

legendre = cache(roots_legendre)


def tree_rows(parents: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    A = np.diag(np.sqrt(1 - correlations**2))
    for child in range(1, len(A)):
        A[child] += correlations[child] * A[parents[child]]
    return A


def tree_event(
    parents: np.ndarray, correlations: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> Event:
    A, size = tree_rows(parents, correlations), len(parents)
    noise = A.diagonal()
    mode = lsq_linear(np.linalg.inv(A), np.zeros(size), (lower, upper), method="bvls").x
    children = [np.flatnonzero(parents[1:] == node) + 1 for node in range(size)]

    def grid(node: int, scale: float, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and weights over the part of the variable's interval that has mass."""
        start = max(scale * lower[node], scale * mode[node] - reach)
        end = min(scale * upper[node], scale * mode[node] + reach)
        is_copy = noise[children[node]] < NEAR_COPY_NOISE
        smooth, cuts = children[node][~is_copy], [start, end]
        for copy in children[node][is_copy]:
            turns = scale * np.array([lower[copy], upper[copy]]) / correlations[copy]
            cuts += list(np.add.outer(turns, noise[copy] * np.array([-8, 0, 8])).ravel())
        precision = noise[node] ** -2 + ((correlations / noise)[smooth] ** 2).sum()
        return _composite_rule(np.unique(np.clip(cuts, start, end)), precision**-0.5)

    def log_mass(scale: float, outside: bool) -> float:
        nearest = scale * np.abs([lower, upper]).min()
        reach = math.hypot(REACH, min(nearest, 30)) if outside else REACH
        log_factors = []

        def message(node: int, given: np.ndarray) -> np.ndarray:
            """For each value of the parent, the probability that the subtree holds (or fails)."""
            centers = correlations[node] * given
            low, high = ((scale * end[node] - centers) / noise[node] for end in (lower, upper))
            broken = ndtr(low) + ndtr(-high)
            if not len(children[node]):
                return broken if outside else np.exp(log_interval(low, high))
            points, weights = grid(node, scale, reach)
            below = np.array([message(child, points) for child in children[node]])
            kernel = np.exp(log_normal_density((points - centers[:, None]) / noise[node]))
            weights = weights / noise[node]
            if outside:
                any_fails = -np.expm1(np.log1p(-np.minimum(below, 1)).sum(axis=0))
                return broken + kernel @ (weights * any_fails)
            holds = kernel @ (weights * below.prod(axis=0))
            log_factors.append(np.log(holds.max()))
            return holds / (holds.max() or 1.0)

        return float(np.log(message(0, np.zeros(1))[0]) + sum(log_factors))

    return Event(A, lower, upper, log_mass)


def _composite_rule(edges: np.ndarray, deviation: float) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre rules whose nodes are at most 0.9 deviations apart."""
    points, weights = [], []
    for start, end in itertools.pairwise(edges):
        half = (end - start) / 2
        nodes, masses = legendre(16 * math.ceil(1.5 + 3.5 * half / deviation / 16))
        points.append(start + half * (nodes + 1))
        weights.append(half * masses)
    return np.concatenate(points), np.concatenate(weights)


def chain(rng: Generator, size: int, limits: Limits) -> Event:
    return _random_event(rng, np.arange(size) - 1, limits)


def tree(rng: Generator, size: int, limits: Limits) -> Event:
    return _random_event(rng, np.r_[-1, rng.integers(np.arange(1, size))], limits)


def _random_event(rng: Generator, parents: np.ndarray, limits: Limits) -> Event:
    size = len(parents)
    strengths = 1 - log_uniform(rng, 0.01, 0.8, size)
    correlations = pick(rng, (strengths, np.full(size, strengths[0])))
    correlations = correlations * signs(rng, size) * pick(rng, (-1, 1))
    correlations[0] = 0.0
    originals = rng.choice(size, pick(rng, (0, 0, 1, 2)), replace=False)
    closeness = np.sqrt(1 - log_uniform(rng, 1e-3, 0.05, len(originals)) ** 2)
    parents, correlations = np.r_[parents, originals], np.r_[correlations, closeness]
    lower, upper = limits(rng, tree_rows(parents, correlations))
    if rng.random() < 0.5:
        lower[size:], upper[size:] = lower[originals], upper[originals]
    return tree_event(parents, correlations, lower, upper)
