"""What chains of draws show of a user's function, or of their own coordinates.

Values are taken in units of their own, so that no square or fourth power leaves double precision.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.arrays import Array, as_array

# A tolerance that is this far from the values is met at once or never, and so is any farther one.
MAX_RATIO = 2.0**160


class Summaries(NamedTuple):
    """What each chain, a row, shows of each function, a column."""

    means: Array
    variances: Array
    # The value farthest from the mean. Those of all chains show a heavy tail.
    extremes: Array
    draws: int
    # For booleans, what an event that was never seen would add to one value.
    unseen: float = 0.0

    @classmethod
    def of(cls, values: Array) -> Summaries:
        """From values of the shape (chain, draw, function)."""
        # Differences from one value keep a constant exact.
        origin = values[0, 0]
        offsets = values - origin
        means = offsets.mean(axis=1)
        offsets -= means[:, None]
        farthest = np.abs(offsets).argmax(axis=1, keepdims=True)
        extremes = np.take_along_axis(values, farthest, axis=1)[:, 0]
        return cls(origin + means, (offsets**2).mean(axis=1), extremes, values.shape[1])

    def joined(self, later: Summaries) -> Summaries:
        """Of the same chains, run on."""
        draws = self.draws + later.draws
        share = later.draws / draws
        step = later.means - self.means
        means = self.means + share * step
        variances = self.variances + share * (later.variances - self.variances)
        is_farther = np.abs(later.extremes - means) > np.abs(self.extremes - means)
        extremes = np.where(is_farther, later.extremes, self.extremes)
        variances += share * (1 - share) * step**2
        return Summaries(means, variances, extremes, draws, self.unseen)

    def columns(self, block: slice) -> Summaries:
        """One block of the functions."""
        means, variances, extremes = (part[:, block] for part in self[:3])
        return Summaries(means, variances, extremes, self.draws)

    @property
    def mean(self) -> Array:
        """Over all chains."""
        return np.asarray(self.means[0] + (self.means - self.means[0]).mean(axis=0))


def _units(values: Array) -> Array:
    """For each entry along the last axis, a power of two near its greatest size."""
    return np.asarray(np.ldexp(0.5, np.frexp(np.abs(values).max(axis=(0, 1)))[1]))


class Values:
    """Summarises a user's function, and holds it to one shape.

    Without a `unit` for all its entries, each gets its own.
    """

    def __init__(self, function: Callable[[Array], ArrayLike], unit: float | None) -> None:
        self._function = function
        self.shape: tuple[int, ...] | None = None
        self._unit = unit
        self.units: Any = None

    def __call__(self, chains: Array) -> Summaries:
        points = chains.reshape(-1, chains.shape[2])
        try:
            given: Any = self._function(points)
        except TimeoutError as error:
            raise RuntimeError("the function raised TimeoutError") from error
        values = as_array(given, "function(points)", copy=False)
        self.shape = values.shape[1:] if self.shape is None else self.shape
        if values.shape != (len(points), *self.shape):
            raise ValueError(
                f"function must return a number or an array for each point, always of one shape, "
                f"but for points of shape {points.shape} it returned shape {values.shape}"
            )
        values = values.reshape(*chains.shape[:2], values.size // len(points))
        are_events = np.asarray(given).dtype == np.bool_
        if self.units is None:
            own = 1.0 if are_events else _units(values)
            self.units = np.clip(self._unit or own, own / MAX_RATIO, own * MAX_RATIO)
        found = Summaries.of(values / self.units)
        return found._replace(unseen=1 / self.units if are_events else 0.0)


class Products:
    """Summarises the offsets of the coordinates from the pilot's mean, and their products."""

    def __init__(self, dim: int) -> None:
        self._pairs = np.tril_indices(dim)
        self._dim = dim
        self._center: Array | None = None
        self._units = np.ones(dim)

    def __call__(self, chains: Array) -> Summaries:
        if self._center is None:
            self._center = chains[0, 0] + (chains - chains[0, 0]).mean(axis=(0, 1))
            self._units = _units(chains - self._center)
        offsets = (chains - self._center) / self._units
        own = Summaries.of(offsets)
        rows, columns = self._pairs
        products = np.array([(chain.T @ chain)[rows, columns] for chain in offsets]) / own.draws
        # The variances only scale the tolerance.
        scales = own.variances[:, rows] * own.variances[:, columns]
        # A square has the heaviest tail, so the other products need no extremes of their own.
        extremes = products.copy()
        extremes[:, rows == columns] = own.extremes**2
        means, variances, extremes = map(
            np.hstack, zip(own[:3], (products, scales, extremes), strict=True)
        )
        return Summaries(means, variances, extremes, own.draws)

    def moments(self, values: Array, stderrs: Array) -> tuple[tuple[Array, Array], ...]:
        """The mean with its errors, and the covariance with its errors."""
        assert self._center is not None
        offset, offset_stderr = values[: self._dim], stderrs[: self._dim]
        cov, cov_stderr = np.empty((2, self._dim, self._dim))
        for matrix, entries in ((cov, values), (cov_stderr, stderrs)):
            matrix[self._pairs] = matrix.T[self._pairs] = entries[self._dim :]
        by_offsets = np.outer(np.abs(offset), offset_stderr)
        cov_stderr = np.hypot(cov_stderr, by_offsets + by_offsets.T)
        # Points that round to few doubles have the variance of that rounding too.
        spacing = np.spacing(np.abs(self._center)) / self._units * (cov.diagonal() > 0)
        np.fill_diagonal(cov_stderr, np.hypot(cov_stderr.diagonal(), spacing**2))
        units, areas = self._units, np.outer(self._units, self._units)
        return (
            (self._center + units * offset, units * np.hypot(offset_stderr, spacing)),
            (areas * (cov - np.outer(offset, offset)), areas * cov_stderr),
        )
