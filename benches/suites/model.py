"""The cost model's predictions beside measured times."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import convexmeasure as cm
from convexmeasure import _core

from ..cases import gaussians, polytopes
from ..options import Options
from ..report import Table
from ..timing import cpu_timed

SIZES = (10, 30)
Job = Callable[..., object]


def jobs(dim: int) -> Iterator[tuple[str, Job]]:
    """Each takes under a second, nearly all of it in one kernel."""
    rng = np.random.default_rng(dim)
    case = polytopes.random_facets(dim, 4 * dim, seed=0)
    polytope = cm.Polytope(case.A, case.b)
    cube = cm.Box(-np.ones(dim), np.ones(dim))
    cut_ball = cm.Ball(np.zeros(dim), dim**0.5 / 2) & cube
    yield "sequential-volume", partial(cm.volume, polytope, method="sequential", rtol=dim / 2000)
    yield "billiard-annealing", partial(cm.volume, polytope, method="annealing", rtol=dim / 1000)
    yield "billiard", partial(cm.sample, polytope, 200_000 // dim, walk="billiard")
    yield "sequential-walk", partial(cm.sample, cube, 2_000_000 // dim, walk="sequential")
    yield "chords", partial(cm.sample, polytope, 200_000 // dim**2, walk="hit-and-run")
    yield "traced-billiard", partial(cm.sample, cut_ball, 200_000 // dim**2 * 5)
    yield "grid", partial(cm.sample, cube, 200_000 // dim**3 * 5, walk="grid")
    yield "metropolis", partial(cm.sample, cut_ball, 400_000 // dim**2, density=cm.Gaussian())
    hull = cm.Hull(rng.standard_normal((4 * dim, dim)))
    yield "hull", partial(cm.sample, hull, 200_000 // dim**2)
    cov = gaussians.random_correlation(dim, 0.0, np.inf, seed=dim).cov
    yield (
        "box",
        partial(cm.orthant_probability, cov, method="sequential", rtol=(dim / 100) ** 2 / 200),
    )
    yield "union", partial(cm.box_probability, upper=5.0, cov=cov, complement=True, rtol=1e-4)
    means = rng.standard_normal((20_000 // dim**2, dim))
    yield "batch", partial(cm.box_probability, 0.0, mean=means, cov=cov)
    yield "likelihood", partial(cm.box_loglikelihood, 0.0, mean=means, cov=cov)


def run(options: Options) -> None:
    table = Table(
        "Cost model",
        "Predicted over measured CPU time of a second call, on one core.",
        ["Case", "Predicted seconds", "Measured seconds", "Ratio"],
    )
    for dim in SIZES:
        for kind, job in jobs(dim):
            if options.wants(name := f"{kind}-{dim}"):
                job(rng=0, workers=1)
                before = _core.predicted_seconds()
                measured, _ = cpu_timed(job, rng=1, workers=1)
                predicted = _core.predicted_seconds() - before
                table.row(name, predicted, measured, predicted / measured)
