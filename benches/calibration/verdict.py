"""The figures of a set of runs, and the thresholds that they must meet."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from .runs import FAR_STDERRS, Record

FULL_PROBLEMS, FULL_SEEDS = 500, 200
NOMINAL, LEAST_COVERAGE, OVERALL_COVERAGE = 0.95, 0.87, (0.94, 0.98)
MAX_FAR_SHARE, MAX_UNCONVERGED_SHARE = 1e-4, 0.01
# The share of one problem's runs that must converge.
LEAST_CONVERGED = 0.9
RANDOM_METHODS = {"genz", "sequential", "union", "annealing", "nested-balls"}
# A short study fails an overall threshold only by a count that is this unlikely at the threshold.
SIGNIFICANCE = 1e-3


class Tally:
    """Of the random problems among the records. Coverage and bias are of converged runs."""

    def __init__(self, records: Sequence[Record]) -> None:
        random = [record for record in records if record.is_random]
        runs = [run for record in random for run in record.runs]
        converged = [run for run in runs if run.converged]
        self.problems, self.runs, self.converged = len(random), len(runs), len(converged)
        self.misses = sum(not run.covered for run in converged)
        self.far_off = sum(run.far_off for run in runs)
        self.methods = Counter(run.method for run in runs)
        self.coverage = 1 - self.misses / len(converged) if converged else None
        self._errors = np.array([run.error for run in converged])
        self._stderrs = np.array([run.stderr for run in converged])

    @property
    def bias(self) -> float | None:
        """The mean error over the mean standard error."""
        return _ratio(self._errors.sum(), self._stderrs.sum())

    @property
    def bias_share(self) -> float | None:
        """The mean error over the RMS error."""
        return _ratio(self._errors.sum(), math.hypot(*self._errors) * math.sqrt(self.converged))

    @property
    def overconfidence(self) -> float | None:
        """The RMS error over the mean standard error."""
        return _ratio(math.hypot(*self._errors) * math.sqrt(self.converged), self._stderrs.sum())


def _ratio(above: float, below: float) -> float | None:
    return float(above) / float(below) if below else None


def allowed_misses(runs: int) -> int:
    """For one problem. With fewer seeds, a true 95% fails as seldom as it does with all of them."""
    at_full = round((1 - LEAST_COVERAGE) * FULL_SEEDS)
    if runs >= FULL_SEEDS:
        return at_full * runs // FULL_SEEDS
    false_alarm = binom.sf(at_full, FULL_SEEDS, 1 - NOMINAL)
    return int(binom.isf(false_alarm, runs, 1 - NOMINAL))


def covers_too_seldom(record: Record) -> bool:
    tally = Tally([record])
    return bool(tally.misses and tally.misses > allowed_misses(tally.converged))


def converges_too_seldom(record: Record) -> bool:
    tally = Tally([record])
    return tally.converged < LEAST_CONVERGED * tally.runs


def fails(record: Record) -> bool:
    return bool(record.fault) or covers_too_seldom(record) or converges_too_seldom(record)


class Criterion(NamedTuple):
    figure: str
    measured: str
    threshold: str
    met: bool


def criteria(records: Sequence[Record], *, is_default: bool = False) -> list[Criterion]:
    """All must be met. The default study must also be large enough, and reach every estimator."""
    total = Tally(records)
    runs, converged = max(total.runs, 1), max(total.converged, 1)

    def allowed(share: float, trials: int) -> float:
        if total.runs >= FULL_PROBLEMS * FULL_SEEDS:
            return share * trials
        return float(binom.isf(SIGNIFICANCE, trials, share))

    least = 1 - allowed(1 - OVERALL_COVERAGE[0], converged) / converged
    most = allowed(OVERALL_COVERAGE[1], converged) / converged
    most_far = allowed(MAX_FAR_SHARE, runs)
    least_converged = 1 - allowed(MAX_UNCONVERGED_SHARE, runs) / runs
    finished = [record for record in records if not record.fault]
    uncovered = sum(map(covers_too_seldom, finished))
    unconverged = sum(map(converges_too_seldom, finished))
    faults = len(records) - len(finished)
    found = [
        Criterion("problems that cover too seldom", str(uncovered), "0", not uncovered),
        Criterion("problems that converge too seldom", str(unconverged), "0", not unconverged),
        Criterion("exceptions, broken bounds and stopped problems", str(faults), "0", not faults),
    ]
    if total.runs:
        coverage, share = total.coverage or 0.0, total.converged / runs
        found += [
            Criterion(
                "coverage",
                f"{coverage:.2%}",
                f"{least:.1%} to {most:.1%}",
                least <= coverage <= most,
            ),
            Criterion(
                f"runs {FAR_STDERRS} standard errors off",
                f"{total.far_off} of {total.runs:,}",
                f"at most {math.floor(most_far)}",
                total.far_off <= most_far,
            ),
            Criterion(
                "converged", f"{share:.2%}", f"{least_converged:.1%}", share >= least_converged
            ),
        ]
    if is_default:
        missing, is_enough = RANDOM_METHODS - set(total.methods), total.problems >= FULL_PROBLEMS
        found += [
            Criterion("random problems", str(total.problems), str(FULL_PROBLEMS), is_enough),
            Criterion("estimators not reached", ", ".join(missing) or "none", "none", not missing),
        ]
    return found
