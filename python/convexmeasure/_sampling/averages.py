"""Averages over independent chains, which run until the core's stopping rule is met."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from .. import _core
from .._inputs.arrays import Array
from .._results.estimate import half_width
from .._results.samples import Samples
from .._runtime.call import Call
from .summaries import Summaries
from .tails import Tails

# As many as the core's estimators have replicas.
CHAINS = 32
# A round has about this many numbers, and chains of a length within these. Each round starts with a
# warm-up of 8 draws.
ROUND_NUMBERS = 1 << 22
MIN_LENGTH, MAX_LENGTH = 32, 256
DEFAULT_MAX_DRAWS = 10**7
# The core judges this many functions at a time, which bounds the memory.
BLOCK = 1 << 14

# An event that is never seen has a probability below 3 / draws, 19 times in 20. So its standard
# error is at least this many draws' worth, which may take this share of an absolute tolerance.
UNSEEN_DRAWS = 1.5
UNSEEN_SHARE = 0.5

# Chains that miss for a reason that the core does not see grow by a factor within these.
MIN_GROWTH, MAX_GROWTH = 1.25, 2.0

HEAVY_TAIL = (
    "the limit on draws came while a few values still dominated, so the error bar cannot be "
    "trusted; the mean or the variance may be infinite, or rest on a rare event"
)
NOT_MIXED = "the walk has not mixed, so the error bar may be too narrow"
NO_TIME = "the timeout came before atol was reached"
NO_DRAWS = "the limit on draws came before atol was reached; raise atol or max_evaluations"


@dataclass(frozen=True)
class Tolerance:
    """The wanted half-width of each 95% interval, and the most draws for it."""

    atol: float
    in_deviations: bool
    max_draws: int


class Averaged(NamedTuple):
    """With the reason why they are not converged, if there is one."""

    values: Array
    stderrs: Array
    shortfall: str | None


class Summarizer(Protocol):
    """What makes the summaries of a round, and keeps what they leave out."""

    tails: Tails

    def __call__(self, chains: Array) -> Summaries: ...

    def restart(self) -> None:
        """Forget the draws so far."""

    def unlisted_stderr(self, means: Array) -> float:
        """The greatest standard error of any further averages, in their own deviations."""


def chain_length(dim: int) -> int:
    """Of a round of points with that many coordinates."""
    return min(max(ROUND_NUMBERS // (CHAINS * dim), MIN_LENGTH), MAX_LENGTH)


def run_chains(
    draw: Callable[[], Samples],
    summarize: Summarizer,
    tolerance: Tolerance,
    call: Call,
) -> Averaged:
    """`draw` gives a fresh round of `CHAINS` chains. The first is a pilot, which sizes the run."""
    pilot = draw()
    seen = summarize(pilot.chains)
    most_rounds = tolerance.max_draws // len(pilot) - 1
    stderrs, wanted, converged = _judge(seen, tolerance, 0, most_rounds)
    is_mixed = pilot.converged
    shortfall = NO_DRAWS
    done = 0
    while wanted:
        planned = done + wanted
        try:
            for _ in range(wanted):
                call.show(done, planned)
                call.deadline.within_share().check()
                samples = draw()
                if not done:
                    summarize.restart()
                found = summarize(samples.chains)
                seen = seen.joined(found) if done else found
                is_mixed &= samples.converged
                done += 1
        except TimeoutError:
            shortfall, most_rounds = NO_TIME, done
        stderrs, wanted, converged = _judge(seen, tolerance, done, most_rounds - done)
        if converged and (growth := _further_growth(summarize, seen, tolerance)) > 1:
            step = min(max(growth, MIN_GROWTH), MAX_GROWTH)
            wanted, converged = min(math.ceil(done * (step - 1)), most_rounds - done), False
    if not converged and shortfall == NO_DRAWS and done and not summarize.tails.are_light():
        shortfall = HEAVY_TAIL
    reason = (None if converged else shortfall) if is_mixed else NOT_MIXED
    return Averaged(seen.mean, stderrs, reason)


def _further_growth(summarize: Summarizer, seen: Summaries, wanted: Tolerance) -> float:
    """The factor by which the chains must grow for what their summaries leave out."""
    if not summarize.tails.are_light():
        return math.inf
    return (
        float(half_width(summarize.unlisted_stderr(seen.mean), CHAINS - 1, 0.95) / wanted.atol) ** 2
    )


def _judge(seen: Summaries, wanted: Tolerance, done: int, left: int) -> tuple[Array, int, bool]:
    """The standard errors, the rounds to add, and whether the tolerance is met."""
    unseen = UNSEEN_DRAWS * seen.unseen / (CHAINS * seen.draws)
    atol, growth = wanted.atol, 0.0
    if unseen and not wanted.in_deviations:
        growth = half_width(unseen, CHAINS - 1, 0.95) / (UNSEEN_SHARE * atol)
        atol *= math.sqrt(1 - UNSEEN_SHARE**2)
    left = max(left, 0)
    verdicts = [
        _core.judge_chains(
            seen.columns(slice(first, first + BLOCK)),
            atol,
            in_deviations=wanted.in_deviations,
            done=done,
            left=left,
        )
        for first in range(0, max(seen.means.shape[1], 1), BLOCK)
    ]
    for_unseen = math.ceil(min(growth * max(done, 1) - done, left)) if growth > 1 else 0
    return (
        np.hypot(np.concatenate([verdict.stderrs for verdict in verdicts]), unseen),
        max(for_unseen, *(verdict.more_rounds for verdict in verdicts)),
        growth <= 1 and all(verdict.converged for verdict in verdicts),
    )
