"""A smooth function of a walk's long-run means, with its error bar."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._inputs.arrays import Array
from .._results.estimate import half_width, warn
from .._sampling.summaries import Summaries
from ._chains import CHAINS, Chains

type Formula = Callable[[Array], Array]

# A shortfall that takes more of the tolerance than this leaves too little to the measurement.
MAX_SPENT = 0.9


@dataclass(frozen=True)
class Measurement:
    """A property of a walk, measured by running it or computed from its transition matrix.

    Attributes
    ----------
    stderr
        For a computed value, a bound on the error.
    converged
        Whether `rtol` was met, and nothing was seen that puts the error bar in doubt.
    steps
        The steps that all chains took together, or 0 for a computed value.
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


def computed(value: float, bound: float, rtol: float) -> Measurement:
    """A value that took no walk, with a bound on its error."""
    converged = half_width(bound, CHAINS - 1, 0.95) <= rtol * value
    if not converged:
        warn("rtol is finer than the eigenvalue's rounding error; raise rtol")
    return Measurement(value, bound, converged, 0)


def measure(
    chains: Chains,
    pilot: Array,
    means: Callable[[Array], Array],
    formula: Formula,
    rtol: float,
    *,
    shortfall: float = 0.0,
    doubt: Callable[[Array], str | None] = lambda _: None,
) -> Measurement:
    """`means` turns a round into (quantity, chain), and `formula` combines along the first axis.

    `shortfall` is a relative error that more rounds would not lessen, and joins the standard error.
    `doubt` reads the means of all chains, and may give a reason not to trust the error bar.
    """
    spent = half_width(shortfall, CHAINS - 1, 0.95) / rtol
    is_reachable = spent < MAX_SPENT
    if is_reachable:
        rtol *= math.sqrt(1 - spent**2)
    # The pilot chose what to measure and holds the start's transient, so it only sizes the run.
    first = means(pilot)
    value, verdict = _assess(chains, first, formula, rtol, 0)
    total, table = np.zeros_like(first), first
    done = 0
    while verdict.more_rounds:
        for _ in range(verdict.more_rounds):
            total += means(chains.advance())
        done += verdict.more_rounds
        table = total / done
        value, verdict = _assess(chains, table, formula, rtol, done)
    fault = doubt(table.mean(axis=1))
    if not chains.mixed:
        fault = "the walk has not mixed, so the error bar cannot be trusted; raise max_steps"
    elif not fault and not (is_reachable and verdict.converged):
        fault = "the limit on steps came before rtol was reached; raise rtol or max_steps"
    if fault:
        warn(fault)
    # The value may be infinite, and 0 times that is NaN.
    stderr = math.hypot(verdict.stderrs[0], shortfall * value if shortfall else 0)
    return Measurement(value, stderr, not fault, chains.steps)


def _assess(
    chains: Chains, table: Array, formula: Formula, rtol: float, done: int
) -> tuple[float, _core.Verdict]:
    value, pseudo_values = _jackknife(table, formula)
    each = Summaries.of(pseudo_values[:, None, None])
    left = chains.rounds_left()
    return value, _core.judge_chains(each, rtol * value, in_deviations=False, done=done, left=left)


def _jackknife(table: Array, formula: Formula) -> tuple[float, Array]:
    """The value, and each chain's pseudo-value, whose mean has the jackknife's standard error."""
    with np.errstate(all="ignore"):
        value = float(formula(table.mean(axis=1)))
        if not 0 < value < math.inf:
            # The chains have seen too little for an error bar.
            return value, np.full(CHAINS, math.nan)
        others = (table.sum(axis=1, keepdims=True) - table) / (CHAINS - 1)
        return value, CHAINS * value - (CHAINS - 1) * formula(others)
