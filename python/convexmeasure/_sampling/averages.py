"""Averages over independent chains, which run until the core's stopping rule is met."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _core
from .._inputs.arrays import Array
from .._results.estimate import half_width
from .._results.samples import Samples
from .._runtime.call import Call
from .summaries import Summaries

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


def chain_length(dim: int) -> int:
    """Of a round of points with that many coordinates."""
    return min(max(ROUND_NUMBERS // (CHAINS * dim), MIN_LENGTH), MAX_LENGTH)


def run_chains(
    draw: Callable[[], Samples],
    summarize: Callable[[Array], Summaries],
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
                found = summarize(samples.chains)
                seen = seen.joined(found) if done else found
                is_mixed &= samples.converged
                done += 1
        except TimeoutError:
            shortfall, most_rounds = NO_TIME, done
        stderrs, wanted, converged = _judge(seen, tolerance, done, most_rounds - done)
    reason = (None if converged else shortfall) if is_mixed else NOT_MIXED
    return Averaged(seen.mean, stderrs, reason)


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
