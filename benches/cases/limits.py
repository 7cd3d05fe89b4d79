"""Lopsided limits for rows of unit variance. Each function takes the rows, and gives two arrays."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from .draws import log_uniform, pick, signs

Limits = Callable[[Generator, np.ndarray], tuple[np.ndarray, np.ndarray]]

# How common each role is, over all problems.
ROLES = {"likely": 1.0, "seldom": 1.0, "two-sided": 0.4, "far": 0.25, "narrow": 0.15, "idle": 0.2}


def mixed(rng: Generator, A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of every role, in proportions that differ widely from one problem to the next."""
    return _around_a_point(rng, A, _roles(rng, len(A), ROLES))


def moderate(rng: Generator, A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Without far tails and narrow bands."""
    return _around_a_point(rng, A, _roles(rng, len(A), ROLES | {"far": 0.0, "narrow": 0.0}))


def few_likely(rng: Generator, A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One to three limits that are often broken, among many that seldom are."""
    roles = np.full(len(A), "seldom")
    roles[rng.integers(len(A), size=rng.integers(1, 4))] = "likely"
    return _around_a_point(rng, A, roles)


def rare(rng: Generator, A: np.ndarray, least: float = 3.0) -> tuple[np.ndarray, np.ndarray]:
    """Every limit is at least that many deviations away, so the complement is small."""
    spread = pick(rng, (0.0, 0.3, 1.5))
    reach = rng.uniform(least, least + 3) + spread * rng.exponential(size=(2, len(A)))
    reach[0, rng.random(len(A)) < pick(rng, (0.0, 0.5, 1.0))] = np.inf
    return -reach[0], reach[1]


def shared_tail(rng: Generator, A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every limit passes near one far point and faces outwards, so near copies all bind at once."""
    point = A @ A[rng.integers(len(A))] * log_uniform(rng, 2, 16, 1)
    near = point + log_uniform(rng, 0.002, 0.3, 1) * rng.standard_normal(len(A))
    far = near + np.sign(point) * pick(rng, (np.inf, np.inf, 1.0, 4.0))
    return np.minimum(near, far), np.maximum(near, far)


def for_complement(rng: Generator, A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Complements from tiny to nearly certain."""
    if rng.random() < 0.25:
        return pick(rng, (few_likely, moderate))(rng, A)
    return rare(rng, A, least=pick(rng, (1.5, 3.0)))


def _roles(rng: Generator, count: int, frequencies: dict[str, float]) -> np.ndarray:
    shares = rng.gamma(list(frequencies.values()))
    return rng.choice(list(frequencies), count, p=shares / shares.sum())


def _around_a_point(
    rng: Generator, A: np.ndarray, roles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """All limits admit one point, so that strongly correlated rows never exclude each other."""
    count, sides = len(A), signs(rng, len(A))
    point = A @ rng.standard_normal(A.shape[1])
    if (roles == "far").any():
        row = np.argmax(roles == "far")
        point += A @ A[row] * (sides[row] * rng.uniform(3, 7) - point[row])
    # Near-copies of a row matter most when they share its limit.
    shares_levels = rng.random() < 0.4

    def levels(low: float, high: float) -> np.ndarray:
        return np.broadcast_to(rng.uniform(low, high, 1 if shares_levels else count), count)

    def one_sided(reach: np.ndarray) -> np.ndarray:
        is_upper = np.where(sides * point < reach, sides > 0, sides < 0)
        return np.where(is_upper, [-infinite, reach], [-reach, infinite])

    infinite, slack = np.full(count, np.inf), rng.uniform(0.05, 1, count)
    width = log_uniform(rng, 1e-4, 0.2, count)
    band = [np.minimum(-levels(0.3, 3), point - slack), np.maximum(levels(0.3, 3), point + slack)]
    by_role = {
        "likely": one_sided(np.maximum(levels(-0.5, 2), 0)),
        "seldom": one_sided(levels(3, 6)),
        "two-sided": band,
        "far": np.where(point > 0, [point - slack, infinite], [-infinite, point + slack]),
        "narrow": [point - slack * width, point + (1 - slack) * width],
        "idle": one_sided(rng.choice([9.0, 30.0, np.inf], count)),
    }
    lower, upper = np.select([roles == role for role in by_role], list(by_role.values()))
    return lower, upper
