"""Runs one problem on many seeds, and records how each result stands to the exact answer."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .kinds import KINDS, build, kind_of, seeds_of
from .problem import UNNAMED_METHOD, Problem, Reading

DETERMINISTIC_METHODS = ("exact", "quadrature")
# A problem is deterministic if only those methods run on this many seeds.
DETERMINISTIC_SEEDS = 5
FAR_STDERRS = 6
# A usual run takes milliseconds, and the slowest a second. A problem is stopped at this many
# timeouts, or once it has taken as long as they would, besides a share of one for each run.
TIMEOUT_SECONDS, MAX_TIMEOUTS, SHARE_A_RUN = 5.0, 3, 0.3


class Run(NamedTuple):
    """Every judgement allows for the reference's own error."""

    seed: int
    error: float
    stderr: float
    converged: bool
    method: str
    covered: bool
    far_off: bool
    # Whether the error bar is finer than the reference, so that coverage cannot be measured.
    is_precise: bool

    @classmethod
    def of(cls, problem: Problem, seed: int, reading: Reading) -> Run:
        value, stderr, (low, high), converged, method = reading
        # The logs of an empty set are equal, but their difference is NaN.
        error = 0.0 if value == problem.exact else value - problem.exact
        slack = problem.accuracy
        if method in DETERMINISTIC_METHODS:
            low, high = value - stderr, value + stderr
        covered = bool(low - slack <= problem.exact <= high + slack)
        # Negated, so that a NaN is far off.
        far_off = not abs(error) <= FAR_STDERRS * stderr + slack
        if not converged:
            # An infinite interval claims nothing, but a finite one can mislead.
            far_off = far_off and not covered and math.isfinite(high - low)
        return cls(seed, error, stderr, converged, method, covered, far_off, stderr < slack)


@dataclass
class Record:
    """The runs of one problem. A `fault` fails it, whatever their coverage."""

    name: str
    description: str
    runs: list[Run] = field(default_factory=list)
    fault: str | None = None
    is_random: bool = True
    shortcuts: bool = False
    run_seconds: float = 0.0
    reference_seconds: float = 0.0


def run_named(name: str, base_seed: int, seeds: int) -> Record:
    began = time.process_time()
    try:
        problem = build(name, base_seed)
    except Exception as error:  # A constructor may refuse; the other problems must still run.
        return Record(name, "not built", fault=repr(error))
    reference_seconds = time.process_time() - began
    slowness = KINDS[kind_of(name)].slowness
    own_seeds = seeds_of(name, base_seed, math.ceil(seeds / math.sqrt(slowness)))
    record = run_problem(name, problem, own_seeds, slowness=slowness)
    record.reference_seconds = reference_seconds
    return record


def run_problem(
    name: str,
    problem: Problem,
    seeds: Sequence[int],
    timeout: float | None = TIMEOUT_SECONDS,
    slowness: float = 1.0,
) -> Record:
    """With no `timeout`, the clock has no say in the runs or the fault."""
    record = Record(name, problem.description, shortcuts=problem.shortcuts)
    timeout = timeout and slowness * timeout
    a_run = SHARE_A_RUN * slowness * TIMEOUT_SECONDS
    timeouts, began = 0, time.process_time()
    for seed in seeds:
        started = time.monotonic()
        try:
            reading = problem.read(problem.call(seed, timeout=timeout))
        except TimeoutError:
            reading = Reading(math.nan, math.inf, (-math.inf, math.inf), False, "timeout")
        except Exception as error:  # One fault must not hide the other problems' results.
            record.fault = f"rng={seed}: {error!r}"
            break
        record.runs.append(Run.of(problem, seed, reading))
        if len(record.runs) == min(DETERMINISTIC_SEEDS, len(seeds)):
            if reading.method == UNNAMED_METHOD and _are_alike(record.runs):
                reading = reading._replace(method="quadrature")
                record.runs = [Run.of(problem, run.seed, reading) for run in record.runs]
            if all(run.method in DETERMINISTIC_METHODS for run in record.runs):
                record.is_random = False
                break
        if timeout is None:
            continue
        timeouts += time.monotonic() - started >= timeout
        allowance = MAX_TIMEOUTS * timeout + a_run * len(record.runs)
        if timeouts == MAX_TIMEOUTS or time.process_time() - began > allowance:
            record.fault = f"too slow: stopped after {len(record.runs)} runs"
            break
    record.run_seconds = time.process_time() - began
    if not record.is_random:
        record.fault = _deterministic_fault(record.runs)
    elif not record.fault and all(r.is_precise and r.covered and r.converged for r in record.runs):
        # Equal weights, as on a cube. Counting these runs would flatter the overall coverage.
        record.is_random = False
    return record


def _are_alike(runs: Sequence[Run]) -> bool:
    """Whether there are several, and they differ only in their seeds."""
    return len(runs) > 1 and len({run._replace(seed=0) for run in runs}) == 1


def _deterministic_fault(runs: Sequence[Run]) -> str | None:
    for run in runs:
        if not run.converged:
            return f"{run.method} is not converged"
        if not run.covered:
            return f"{run.method} is off by {run.error:.3g}, with a bound of {run.stderr:.3g}"
        if run._replace(seed=runs[0].seed) != runs[0]:
            return f"{run.method} differs between rng={runs[0].seed} and rng={run.seed}"
    return None
