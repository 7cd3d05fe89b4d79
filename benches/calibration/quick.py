"""The study that the tests run. Its verdict does not depend on the clock."""

import math

from . import kinds
from .problem import Problem
from .runs import Record, run_problem
from .verdict import FULL_SEEDS, Tally

# The first sixteenth of each kind, on an eighth of the seeds.
SHARE, SEEDS = 1 / 16, 25
# A coverage of 95% misses this often in one problem of 29, and one of 80% in 3 of 4.
SUSPECT_MISSES = 4


def screen(name: str, problem: Problem) -> list[Record]:
    """The record of a few seeds and, if that is suspect, one of a full set of fresh seeds."""
    seeds = kinds.seeds_of(name, 0, SEEDS + FULL_SEEDS)
    first = run_problem(name, problem, seeds[:SEEDS], timeout=None)
    if Tally([first]).misses < SUSPECT_MISSES:
        return [first]
    return [first, run_problem(name, problem, seeds[SEEDS:], timeout=None)]


def study() -> list[Record]:
    return [
        record
        for label, kind in kinds.KINDS.items()
        if kind.slowness == 1
        for name in kinds.select([label], math.ceil(SHARE * kind.problems))
        for record in screen(name, kinds.build(name))
    ]
