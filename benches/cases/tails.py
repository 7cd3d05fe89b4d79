"""Boxes in the tails of factor models, with exact probabilities."""

import math

import numpy as np

from .factors import factor_event
from .gaussians import Case


def above(loadings: np.ndarray, lower: np.ndarray) -> Case:
    """Variables of unit variance, with those loadings on one or two factors, all exceed `lower`."""
    residuals = np.sqrt(1 - (loadings**2).sum(axis=1))
    event = factor_event(loadings, residuals, lower, np.full(len(lower), np.inf))
    return Case(event.A @ event.A.T, event.lower, event.upper, event.log_probability())


def equicorrelated_above(rho: float, lower: np.ndarray) -> Case:
    return above(np.full((len(lower), 1), math.sqrt(rho)), lower)


def tail_boxes(n: int, rows: int, seed: int) -> list[Case]:
    """Each has its own loadings on two factors, and limits 1 to 3 deviations out."""
    rng = np.random.default_rng(seed)
    return [above(rng.uniform(-0.4, 0.68, (n, 2)), rng.uniform(1, 3, n)) for _ in range(rows)]
