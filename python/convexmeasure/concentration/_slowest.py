"""The linear function of the point that a walk forgets most slowly."""

import math
from collections.abc import Iterable

import numpy as np

from .._inputs.arrays import Array
from ._chains import DRAWS

# Directions with less than this share of the greatest variance are those of equalities.
MIN_VARIANCE = 1e-10


def decay_lag(draws: Array) -> int:
    """A lag at which the slowest correlation is about 1/e."""
    lag = 1
    # Doubling the lag would square the correlation.
    while lag < DRAWS // 2 and slowest([draws], lag)[0] >= math.exp(-2 / 3):
        lag *= 2
    return lag


def slowest(rounds: Iterable[Array], lag: int) -> tuple[float, Array]:
    """The greatest correlation at that lag over all the rounds, and its direction."""
    still, lagged = np.asarray(sum(_covariances(draws, lag) for draws in rounds))
    scales = np.sqrt(np.diagonal(still))
    scales[scales == 0] = np.inf
    variances, axes = np.linalg.eigh(still / np.outer(scales, scales))
    kept = variances > MIN_VARIANCE * variances[-1]
    white = axes[:, kept] / np.sqrt(variances[kept]) / scales[:, None]
    correlations, directions = np.linalg.eigh(white.T @ lagged @ white)
    return float(correlations[-1]), white @ directions[:, -1]


def _covariances(draws: Array, lag: int) -> Array:
    """Those of one round at lag 0, and at that lag."""
    # A coordinate that never moves must come out exactly 0, which its mean would not ensure.
    offsets = draws - draws[0, 0]
    offsets -= offsets.mean(axis=(0, 1))

    def at(shift: int) -> Array:
        products = np.tensordot(offsets[:, : DRAWS - shift], offsets[:, shift:], ((0, 1), (0, 1)))
        return np.asarray(products + products.T) / (2 * len(draws) * (DRAWS - shift))

    return np.array([at(0), at(lag)])
