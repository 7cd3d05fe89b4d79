"""What chains of draws show of a user's function.

Values are taken in units of their own, so that no square or fourth power leaves double precision.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.arrays import Array, as_array, power_of_two
from .tails import Tails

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
        means += origin
        least, greatest = values.min(axis=1), values.max(axis=1)
        extremes = np.where(greatest - means >= means - least, greatest, least)
        draws = values.shape[1]
        return cls(means, np.einsum("cdf,cdf->cf", offsets, offsets) / draws, extremes, draws)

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


def binary_units(values: Array) -> Array:
    """For each entry along the last axis, a power of two near its greatest size."""
    return power_of_two(np.abs(values).max(axis=(0, 1)))


class Values:
    """Summarises a user's function, and holds it to one shape.

    Without a `unit` for all its entries, each gets its own.
    """

    def __init__(self, function: Callable[[Array], ArrayLike], unit: float | None) -> None:
        self._function = function
        self.shape: tuple[int, ...] | None = None
        self._unit = unit
        self.units: Any = None
        self.restart()

    def restart(self) -> None:
        """Forget the draws so far."""
        self.tails = Tails()

    def unlisted_stderr(self, means: Array) -> float:
        """The summaries hold every entry."""
        return 0.0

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
            own = 1.0 if are_events else binary_units(values)
            self.units = np.clip(self._unit or own, own / MAX_RATIO, own * MAX_RATIO)
        values = values / self.units
        if not are_events:
            self.tails.add(values)
        found = Summaries.of(values)
        return found._replace(unseen=1 / self.units if are_events else 0.0)
