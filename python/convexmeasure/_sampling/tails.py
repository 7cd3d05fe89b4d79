"""Whether the largest values of a function show that it has a variance.

An error bar in units of the sample's own deviation shrinks even if the mean is infinite, so only
the tail can tell. Above the next one, the `m` largest values of a Pareto tail of index `k` have a
mean log excess of `k Gamma(m) / m` (Hill 1975). The variance is finite if `k < 1/2`, and the mean
if `k < 1`.
"""

import math

import numpy as np

from .._inputs.arrays import Array

# The numbers of largest values that are tried. The fewest that decide count, since a bounded
# function can look heavy further in.
COUNTS = (16, 64, 256, 1024)
# A tail is light once an index of HEAVY is refuted, and heavy once one of LIGHT is.
HEAVY, LIGHT = 0.7, 0.6
# In normal deviations: a chance of 1e-4.
SIGNIFICANCE = 3.7


class Tails:
    """The largest distances of each function from its first median."""

    def __init__(self) -> None:
        self._center: Array | None = None
        self._largest: Array | None = None

    def add(self, values: Array) -> None:
        """From values of the shape (chain, draw, function)."""
        rows = values.reshape(math.prod(values.shape[:2]), -1).T
        if self._center is None:
            self._center = np.median(values[0], axis=0)[:, None]
        distances = np.abs(rows - self._center, order="C")
        if self._largest is not None:
            distances = np.hstack([self._largest, distances])
        first = max(distances.shape[1] - COUNTS[-1] - 1, 0)
        distances.partition(first, axis=1)
        self._largest = distances[:, first:].copy()

    def are_light(self) -> bool:
        """Whether that is plain for every function. With few values it may not yet be."""
        if self._largest is None:
            return True
        largest = -np.sort(-self._largest[self._largest.any(axis=1)], axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(largest)
            for count in (count for count in COUNTS if count < logs.shape[1]):
                indices = logs[:, :count].mean(axis=1) - logs[:, count]
                if not (indices <= LIGHT * _gamma_quantile(count, SIGNIFICANCE)).all():
                    return False
                logs = logs[indices > HEAVY * _gamma_quantile(count, -SIGNIFICANCE)]
        return not len(logs)


def _gamma_quantile(count: int, deviations: float) -> float:
    """Of the mean of that many standard exponentials, by Wilson and Hilferty's cube root."""
    return (1 - 1 / (9 * count) + deviations / (3 * math.sqrt(count))) ** 3
