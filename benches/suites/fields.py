"""Gaussian fields of up to 100,000 sites: whole jobs, each of which must finish in a given time."""

from collections.abc import Callable
from functools import partial

import numpy as np

import convexmeasure as cm

from ..cases import fields
from ..cases.references import Reference
from ..costs import CostTable
from ..deadlines import Deadline, Problem, print_deadlines
from ..estimates import measure
from ..options import Options
from ..peers.recorded import FIELD_COST
from ..report import Table
from ..timing import wall_timed

GIGABYTES = 2
SIGNS_DRAWS = 200
TARGET_RATIO = 20
# Fewer than usual, since a run takes up to a quarter of a minute.
COST_SEEDS = 8


def markov(build: Callable[..., fields.Markov], *arguments: float, **keywords: int) -> Problem:
    case = build(*arguments, **keywords)
    exact = None if case.log_probability is None else Reference(case.log_probability)
    return partial(cm.box_probability, case.lower, case.upper, precision=case.precision), exact


def signs(side: int, reach: float, seed: int) -> Problem:
    return markov(fields.lattice_signs, side, reach, seed=seed)


def by_neighbors(seed: int = 4) -> Problem:
    case = fields.scattered(10_000, 0.03, 2.0, seed)
    return lambda **common: cm.box_probability(
        case.lower, case.upper, precision=cm.neighbor_precision(case.sites, case.kernel), **common
    ), None


def dense(seed: int = 3) -> Problem:
    case = fields.scattered(2500, 0.05, 1.5, seed)
    return partial(cm.box_probability, case.lower, case.upper, cov=case.cov()), None


DEADLINES = {
    name: Deadline(build, rtol, seconds, GIGABYTES)
    for name, (build, rtol, seconds) in {
        "lattice-2500": (partial(markov, fields.lattice, 50, 10, 2.0), 0.02, None),
        "lattice-10k": (partial(markov, fields.lattice, 100, 15, 2.5), 0.05, 1),
        "lattice-100k": (partial(markov, fields.lattice, 316, 20, 3.0), 0.2, 20),
        "lattice-signs-2500": (partial(signs, 50, 10, seed=1), 0.05, 0.5),
        "lattice-signs-10k": (partial(signs, 100, 15, seed=2), 0.1, 5),
        "strip-10k": (partial(markov, fields.strip, 4, 2500, 0.3, -np.inf, 1.5), 0.02, 1),
        "strip-band-100k": (partial(markov, fields.strip, 3, 33_333, 0.1, -2.0, 2.0), 0.05, 10),
        "scattered-10k": (by_neighbors, 0.1, 20),
        "scattered-2500-dense": (dense, 0.05, 3),
    }.items()
}


def print_costs(options: Options) -> None:
    if not (names := options.select(FIELD_COST)):
        return
    table = CostTable("Fields beside the peers", COST_SEEDS)
    for name in names:
        deadline = DEADLINES[name]
        estimator, reference = options.reseed(deadline.build)()
        ours = measure(estimator, deadline.rtol, COST_SEEDS, reference)
        table.compare(name, ours, {}, FIELD_COST[name], TARGET_RATIO)
    table.finish(TARGET_RATIO)


def print_jobs(options: Options) -> None:
    table = Table(
        "Excursions and draws",
        "On two cores, by the wall clock, preparation included.",
        ["Case", "Result", "Seconds", "Target", "Met"],
    )
    if options.wants("excursions-10k"):
        # A wave puts the field far above the level in some places and far below it in others.
        wave = 4 * np.sin(np.linspace(0, 2 * np.pi, 100))
        precision = fields.lattice(100, 15, 0.0).precision
        field = cm.Gaussian(np.add.outer(wave, wave).ravel(), precision=precision)
        seconds, found = wall_timed(cm.excursions, field, 0.0, rng=0, workers=2)
        result = f"{found.set(0.95).sum()} sites at 95%, stderr {found.stderr.max():.2g}"
        table.row("excursions-10k", result, seconds, 2, found.converged and seconds <= 2)
    if options.wants("draws-signs-10k"):
        case = options.reseed(partial(fields.lattice_signs, 100, 15, seed=2))()
        box, field = cm.Box(case.lower, case.upper), cm.Gaussian(precision=case.precision)
        seconds, samples = wall_timed(cm.sample, box, SIGNS_DRAWS, density=field, rng=0, workers=2)
        # In chains this short, the least of 10,000 sizes would be mostly noise.
        effective = float(np.median(samples.ess))
        is_met = samples.converged and seconds <= 5 * effective / 100
        table.row(
            "draws-signs-10k",
            f"{effective:.0f} effective draws at the median site",
            seconds,
            5 * effective / 100,
            is_met,
        )


def run(options: Options) -> None:
    print_deadlines("Fields", DEADLINES, options)
    print_jobs(options)
    print_costs(options)
