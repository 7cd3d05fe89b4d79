"""A smooth function of a walk's long-run means, with its error bar."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._inputs.arrays import Array
from .._results.estimate import half_width, warn
from ._chains import CHAINS, Chains

# The plan is this much longer than the pilot asks, so that it seldom needs extending.
MARGIN = 1.3
# A pilot that saw too little to have an error bar is followed by this many times its length.
BLIND_GROWTH = 4


@dataclass(frozen=True)
class Measurement:
    """A quantity measured from a walk.

    Attributes
    ----------
    converged
        Whether the walk mixed and `rtol` was met.
    steps
        The steps that all chains took together.
    """

    value: float
    stderr: float
    converged: bool
    steps: int

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """The ends of the confidence interval of `value`."""
        reach = half_width(self.stderr, CHAINS - 1, confidence)
        return self.value - reach, self.value + reach

    def __float__(self) -> float:
        return self.value


def measure(
    chains: Chains,
    pilot: Array,
    means: Callable[[Array], Array],
    formula: Callable[[Array], Array],
    rtol: float,
) -> Measurement:
    """`means` turns a round into (quantity, chain), and `formula` combines along the first axis."""

    def assess(table: Array) -> tuple[float, float, float]:
        """The value, its jackknife error, and the factor by which `rtol` wants more work."""
        with np.errstate(all="ignore"):
            others = (table.sum(axis=1, keepdims=True) - table) / (CHAINS - 1)
            value = float(formula(table.mean(axis=1)))
            stderr = float(formula(others).std()) * math.sqrt(CHAINS - 1)
        if not (0 < value < math.inf and stderr < math.inf):
            return value, math.inf, BLIND_GROWTH
        return value, stderr, (half_width(stderr, CHAINS - 1, 0.95) / (value * rtol)) ** 2

    # The pilot chose what to measure and holds the start's transient, so it only sizes the run.
    first = means(pilot)
    value, stderr, excess = assess(first)
    total, done = np.zeros_like(first), 0
    while (excess > 1 or not done) and chains.rounds_left():
        wanted = math.ceil(MARGIN * excess * max(done, 1)) - done if chains.mixed else 1
        for _ in range(min(max(wanted, 1), chains.rounds_left())):
            total += means(chains.advance())
            done += 1
        value, stderr, excess = assess(total / done)
    converged = chains.mixed and done > 0 and excess <= 1
    if not chains.mixed:
        warn("the walk has not mixed, so the error bar cannot be trusted; raise max_steps")
    elif not converged:
        warn("the limit on steps came before rtol was reached; raise rtol or max_steps")
    return Measurement(value, stderr, converged, chains.steps)
