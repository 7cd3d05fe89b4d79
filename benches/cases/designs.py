"""Regions for designs of experiments, and the two measures of how evenly points fill one."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree, distance

import convexmeasure as cm

Array = NDArray[np.float64]


def mixture(dim: int, seed: int = 0) -> cm.Polytope:
    """`dim + 1` shares that sum to 1. About half have a floor, and half a cap."""
    rng = np.random.default_rng(seed)
    parts = dim + 1
    lower = rng.uniform(0, 0.5 / parts, parts) * (rng.random(parts) < 0.5)
    caps = np.minimum(lower + rng.uniform(1.2, 4, parts) / parts, 1)
    upper = np.where(rng.random(parts) < 0.5, caps, 1)
    return cm.Polytope(A_eq=np.ones((1, parts)), b_eq=[1], lower=lower, upper=upper)


def box(dim: int, seed: int = 0) -> cm.Polytope:
    """With sides from 1e-4 to 1e4, away from the origin."""
    rng = np.random.default_rng(seed)
    sides = 10 ** rng.uniform(-4, 4, dim)
    lower = sides * rng.uniform(-10, 10, dim)
    return cm.Box(lower, lower + sides)


def range_scaled(body: cm.Body, points: Array) -> Array:
    """In coordinates that each range from 0 to 1."""
    lower, upper = body.bounds()
    return np.asarray((points - lower) / (upper - lower))


def least_distance(points: Array) -> float:
    return float(distance.pdist(points).min())


def covering_radius(points: Array, probes: Array) -> float:
    """The greatest distance from a probe to its nearest point."""
    if points.shape[1] <= 6:
        return float(KDTree(points).query(probes)[0].max())
    blocks = np.array_split(probes, 1 + len(probes) // 2000)
    squares = (points**2).sum(axis=1)
    nearest = [(squares - 2 * x @ points.T).min(axis=1) + (x**2).sum(axis=1) for x in blocks]
    return float(np.sqrt(np.concatenate(nearest).max()))
