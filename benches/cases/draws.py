"""Random ingredients of problems."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator


def pick[T](rng: Generator, choices: Sequence[T]) -> T:
    return choices[rng.integers(len(choices))]


def log_uniform(rng: Generator, low: float, high: float, size: int | None = None) -> Any:
    return np.exp(rng.uniform(math.log(low), math.log(high), size))


def size_between(rng: Generator, low: int, high: int) -> int:
    """Both ends included; small sizes are the more common."""
    return int(log_uniform(rng, low, high + 1))


def signs(rng: Generator, size: int) -> np.ndarray:
    """All positive half of the time, and otherwise mixed."""
    return rng.choice([-1.0, 1.0], size) if rng.random() < 0.5 else np.ones(size)


def rotation(rng: Generator, dim: int) -> np.ndarray:
    return np.linalg.qr(rng.standard_normal((dim, dim)))[0]


def skewed_map(rng: Generator, dim: int, condition: float) -> np.ndarray:
    """A dense matrix whose singular values lie between 1 and `condition`."""
    return rotation(rng, dim) * log_uniform(rng, 1, condition, dim) @ rotation(rng, dim)
