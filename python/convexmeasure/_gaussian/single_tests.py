"""The coordinates of a box one at a time, which give the search for a critical value its axis."""

import math
from dataclasses import dataclass

import numpy as np

from .._inputs.arrays import Array

MAX_LIMIT = 1e90
# Stands for a probability that underflows, since the root finder needs finite logs.
MIN_PROBABILITY = 1e-300


@dataclass(frozen=True)
class SingleTests:
    """The events ``center + spread * T <= c``, for a standard normal or t variable `T`.

    If they are `two_sided`, the left side is taken in absolute value, and no centre is negative.
    """

    centers: Array
    spreads: Array
    df: float
    two_sided: bool

    def bracket(self, level: float) -> tuple[float, float]:
        """Log odds whose limits lie on both sides of the critical value."""
        # The least likely test gives one end. Bonferroni's bound gives the other, since the chances
        # of failing sum to no more than minus the logs of those of passing.
        return math.log(level / (1 - level)), -math.log(math.expm1((1 - level) / len(self.centers)))

    def limit(self, odds: float) -> float:
        """The `c` at which the geometric mean of the tests' probabilities has those log odds."""
        from scipy.optimize import brentq

        # Each quantile is read from its smaller side, which keeps the digits.
        smaller = 1 / (1 + math.exp(abs(odds)))
        near_side = self.centers + self.spreads * math.copysign(self._beyond(smaller), odds)
        lows = highs = near_side
        if self.two_sided:
            centered = self.spreads * (
                self._beyond(smaller / 2) if odds > 0 else self._within(smaller)
            )
            lows, highs = np.maximum(near_side, centered), self.centers + centered
        low, high = float(lows.min()), float(highs.max())
        if not max(-low, high) < MAX_LIMIT:
            raise ValueError(f"with df={self.df} the critical value is too large to compute")

        def excess(limit: float) -> float:
            return self._mean_log(limit) + math.log1p(math.exp(-odds))

        # Tests that are alike need no search, and their ends may differ by rounding alone.
        if low == high or excess(low) >= 0:
            return low
        if excess(high) <= 0:
            return high
        return float(brentq(excess, low, high, xtol=1e-16 * self.spreads.min(), maxiter=500))

    def _within(self, share: float) -> float:
        """The `x` with ``P(abs(T) <= x) = share``."""
        from scipy.special import betaincinv, erfinv

        if self.df == math.inf:
            return math.sqrt(2) * float(erfinv(share))
        # This is `x² / (df + x²)`, which has no digits left near 1.
        ratio = float(betaincinv(0.5, self.df / 2, share))
        if ratio > 0.5:
            return self._beyond((1 - share) / 2)
        return math.sqrt(self.df * ratio / (1 - ratio))

    def _beyond(self, tail: float) -> float:
        """The `x` with ``P(T > x) = tail``."""
        from scipy.special import ndtri, stdtrit

        return -float(ndtri(tail) if self.df == math.inf else stdtrit(self.df, tail))

    def _mean_log(self, limit: float) -> float:
        from scipy.special import ndtr, stdtr

        ends = np.array([limit - self.centers, self.centers - limit, -limit - self.centers])
        ends /= self.spreads
        below, above, far_side = ndtr(ends) if self.df == math.inf else stdtr(self.df, ends)
        if self.two_sided:
            below, above = below - far_side, above + far_side
        small = np.log(np.maximum(below, MIN_PROBABILITY))
        return float(np.where(above < 0.5, np.log1p(-np.minimum(above, 0.5)), small).mean())
