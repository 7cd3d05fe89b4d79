"""Events ``lower <= A Z <= upper`` for a standard normal or t vector, with exact probabilities."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.linalg import block_diag

from .gaussians import log_interval
from .quadrature import log_complement, log_student_mixture


@dataclass(frozen=True)
class Event:
    """`log_mass(scale, outside)` is Gaussian, with every limit multiplied by `scale`."""

    A: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    log_mass: Callable[[float, bool], float]

    def log_probability(self, df: float | None = None, *, outside: bool = False) -> float:
        # An empty interval has a log of minus infinity.
        with np.errstate(divide="ignore"):
            if df is None:
                return self.log_mass(1.0, outside)
            rank = self.A.shape[1]
            return log_student_mixture(lambda scale: self.log_mass(scale, outside), df, rank)


def independent_rows(lower: np.ndarray, upper: np.ndarray) -> Event:
    def log_mass(scale: float, outside: bool) -> float:
        inside = log_interval(scale * lower, scale * upper).sum()
        return float(log_complement(inside) if outside else inside)

    return Event(np.eye(len(lower)), lower, upper, log_mass)


def product(events: Sequence[Event]) -> Event:
    """All of the events, each in variables of its own."""

    def log_mass(scale: float, outside: bool) -> float:
        logs = [event.log_mass(scale, outside) for event in events]
        return float(log_complement(log_complement(logs).sum())) if outside else math.fsum(logs)

    lower = np.concatenate([event.lower for event in events])
    upper = np.concatenate([event.upper for event in events])
    return Event(block_diag(*(event.A for event in events)), lower, upper, log_mass)


def with_copies(rng: Generator, event: Event, count: int) -> Event:
    """The same event with some rows repeated, at the same limits or at looser ones."""
    rows = rng.integers(len(event.A), size=count)
    slack = rng.choice([0.0, 1e-3, 1.0], (2, count))
    return replace(
        event,
        A=np.vstack([event.A, event.A[rows]]),
        lower=np.r_[event.lower, event.lower[rows] - slack[0]],
        upper=np.r_[event.upper, event.upper[rows] + slack[1]],
    )
