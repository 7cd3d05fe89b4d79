"""Curved bodies and narrow cones: whole jobs, each of which must finish in a given time."""

from collections.abc import Callable
from functools import partial

import numpy as np

import convexmeasure as cm

from ..cases import walls
from ..deadlines import Deadline, Problem, print_deadlines
from ..mixing import effective_size
from ..options import Options
from ..report import Table
from ..timing import wall_timed

# The limits, and the target in seconds.
PORTFOLIOS = {
    "tracking": ({"tracking": 0.01}, 5),
    "turnover": ({"turnover": 0.3}, 10),
    "both": ({"tracking": 0.01, "turnover": 0.3}, 20),
}


def on_cut_ball(measure: Callable[..., cm.Estimate], seed: int = 0, **keywords: object) -> Problem:
    rows = np.random.default_rng(seed).standard_normal((3, 100))
    return lambda **common: measure(
        cm.Ball(np.zeros(100)) & cm.Polytope(rows, [0.2] * 3), **keywords, **common
    ), None


def zonotope(seed: int = 0) -> Problem:
    generators = np.random.default_rng(seed).standard_normal((120, 60))
    return lambda **common: cm.volume(cm.Zonotope(generators), **common), None


def ranking(seed: int = 0) -> Problem:
    """The directions that rank 601 random words in 300 dimensions as a secret one does."""
    secret, *words = np.random.default_rng(seed).standard_normal((602, 300))
    ranked = np.array(sorted(words, key=secret.dot))
    return partial(cm.sector_fraction, np.diff(ranked, axis=0)), None


DEADLINES = {
    "cut-ball-volume": Deadline(partial(on_cut_ball, cm.volume), 0.05, 0.2),
    "cut-ball-mass": Deadline(
        partial(on_cut_ball, cm.probability, density=cm.Gaussian()), 0.05, 0.2
    ),
    "zonotope-60": Deadline(zonotope, 0.05, 2),
    "ranking-300": Deadline(ranking, 0.1, 3),
}


def print_portfolios(options: Options) -> None:
    table = Table(
        "Portfolios",
        "From a fresh body of 500 assets to 1,000 draws on two cores, by the wall clock.",
        ["Case", "Effective draws", "Seconds", "Target", "Met"],
    )
    for name in options.select(PORTFOLIOS):
        limits, target = PORTFOLIOS[name]
        body = options.reseed(partial(walls.portfolios, 500, seed=1, **limits))()
        seconds, samples = wall_timed(cm.sample, body, 1000, rng=0, workers=2)
        is_met = samples.converged and seconds <= target
        table.row(name, effective_size(samples.chains), seconds, target, is_met)


def run(options: Options) -> None:
    print_portfolios(options)
    print_deadlines("Curved bodies and cones", DEADLINES, options)
