"""Counts how far down a ranking of sites draws get before one fails."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..._runtime.goal import seed_from
from .draws import Simulator

# The 97.5% point of the normal distribution.
Z = 1.959964
# Chances below this share of `atol` are left to the bounds, and their sites are not drawn.
NEGLIGIBLE = 1e-6
# The pairs of the first round, and the most that a later one has.
FIRST_PAIRS, MAX_PAIRS = 256, 1 << 20
# A rank that no draw has passed is no longer drawn once its interval is this share of `atol`.
SETTLED = 0.25
# A simulator is made again if it then needs at most this share of its sites.
WORTH_PRUNING = 0.8


class Counts:
    """Of pairs of a draw and its mirror image, for sites with these chances of their own."""

    def __init__(self, failing: Array, passing: Array, atol: float) -> None:
        self._atol = atol
        # The chance that all pass lies between Bonferroni's bound and the last one's own.
        self._least = np.clip(1 - failing.cumsum(), 0.0, passing)
        self._most = passing
        self._first = int(failing.cumsum().searchsorted(NEGLIGIBLE * atol))
        # At each rank: the pairs drawn, and those of which both or at least one passed it.
        self._pairs, self._both, self._either = np.zeros((3, len(failing)))

    def simulate(self, prepare: Callable[[slice], Simulator], seed: int, call: Call) -> None:
        """Round after round, until the tolerance or the timeout. `prepare` takes some ranks."""
        seeds = np.random.default_rng(seed)
        end = int(np.count_nonzero(self._most > NEGLIGIBLE * self._atol))
        simulator = None
        while wanted := self.pairs_wanted():
            drawn = int(self._pairs.max())
            try:
                call.check()
                open_end = self._open_end()
                if simulator is None or open_end < WORTH_PRUNING * end:
                    end = min(end, open_end)
                    simulator = prepare(slice(self._first, end))
                pairs = min(wanted, max(FIRST_PAIRS, drawn), MAX_PAIRS)
                self._count(simulator(pairs, seed_from(seeds)), end)
            except TimeoutError:
                if not drawn:
                    raise
                return

    def _open_end(self) -> int:
        """One past the last rank that needs more draws."""
        is_open = (self._either > 0) | (Z * self.estimates()[1] > SETTLED * self._atol)
        return int(np.flatnonzero(is_open).max(initial=self._first)) + 1

    def _count(self, firsts: NDArray[np.int64], end: int) -> None:
        ranks = slice(self._first, end)
        self._pairs[ranks] += len(firsts)
        for counts, reached in (
            (self._both, firsts.min(axis=1)),
            (self._either, firsts.max(axis=1)),
        ):
            stopped = np.bincount(reached, minlength=end - self._first + 1)
            counts[ranks] += len(firsts) - stopped.cumsum()[:-1]

    def estimates(self) -> tuple[Array, Array]:
        """The function and its standard error, by rank."""
        pairs = np.maximum(self._pairs, 1)
        shares = (self._both + self._either) / (2 * pairs)
        function = np.minimum.accumulate(np.clip(shares, self._least, self._most))
        # One more pair of each kind keeps the error honest where nearly all agree.
        both, single, total = self._both + 1, self._either - self._both + 1, pairs + 3
        variance = (both + single / 4) / total - ((both + single / 2) / total) ** 2
        stderr = np.minimum(np.sqrt(variance / pairs), (self._most - self._least) / Z)
        return function, stderr

    def pairs_wanted(self) -> int:
        """About how many more would reach the tolerance at every rank."""
        excess = (Z * self.estimates()[1] / self._atol) ** 2
        wanted = np.where(excess > 1, np.maximum(self._pairs, 1) * (1.02 * excess - 1), 0.0)
        return max(math.ceil(wanted.max()), FIRST_PAIRS) if wanted.any() else 0
