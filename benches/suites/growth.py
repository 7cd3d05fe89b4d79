"""Every public function on a tiny, a usual and a ten times larger input."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextvars import Context
from functools import partial
from pathlib import Path

import numpy as np

import convexmeasure as cm
from convexmeasure import compat

from ..cases import gaussians, polytopes
from ..options import Options
from ..report import Table, attributed
from ..timing import wall_timed

Call = Callable[[], object]


def polytope(dim: int) -> Callable[[], cm.Polytope]:
    case = polytopes.skewed(polytopes.cut_cube(dim, max(dim // 3, 1)), 30, seed=dim)
    return partial(cm.Polytope, case.A, case.b)


def points(count: int, dim: int) -> np.ndarray:
    return np.random.default_rng(dim).standard_normal((count, dim))


def correlation(dim: int) -> np.ndarray:
    return gaussians.random_correlation(dim, 0, 1, seed=dim).cov


def oracle(dim: int) -> cm.Oracle:
    return cm.Oracle(lambda x: (x * x * x * x).sum(axis=1) <= 1, np.zeros(dim), vectorized=True)


def cut_ball(dim: int) -> cm.Body:
    return cm.Ball(np.zeros(dim), 1) & cm.Polytope(points(3, dim), [0.2] * 3)


def on_fresh(function: Callable[..., object], body: Callable[[], object], *rest: object) -> Call:
    return lambda: function(body(), *rest)


def listing(rows: int, folder: Path) -> Path:
    """An .ine file of a polytope with that many facets in 10 dimensions."""
    case, path = polytopes.random_facets(10, rows, seed=1), folder / f"{rows}.ine"
    header = f"H-representation\nbegin\n{rows} 11 real"
    np.savetxt(path, np.c_[case.b, -case.A], header=header, footer="end", comments="")
    return path


def command(*words: object) -> Call:
    line = [sys.executable, "-m", "convexmeasure", *map(str, words)]
    return partial(subprocess.run, line, check=True, capture_output=True)


def jobs(folder: Path) -> dict[str, tuple[tuple[int, int, int], Callable[[int], Call]]]:
    """For each job its three sizes, and the call at a size."""
    dims, few, files = (3, 40, 400), (2, 10, 100), (60, 500, 5000)
    box, gaussian = cm.box_probability, cm.Gaussian()
    return {
        "volume, polytope": (dims, lambda d: on_fresh(cm.volume, polytope(d))),
        "volume, cut ball": (few, lambda d: on_fresh(cm.volume, partial(cut_ball, d))),
        "volume, oracle": ((2, 5, 50), lambda d: on_fresh(cm.volume, partial(oracle, d))),
        "volume, hull in 8 dimensions": (
            (12, 200, 2000),
            lambda k: on_fresh(cm.volume, partial(cm.Hull, points(k, 8))),
        ),
        "volume, zonotope of 2 generators a dimension": (
            (2, 6, 60),
            lambda d: on_fresh(cm.volume, partial(cm.Zonotope, points(2 * d, d))),
        ),
        "fraction": (
            dims,
            lambda d: on_fresh(partial(cm.fraction, cm.Polytope(points(1, d), [0])), polytope(d)),
        ),
        "sample 1000, polytope": (dims, lambda d: on_fresh(cm.sample, polytope(d), 1000)),
        "sample 1000, cut ball": (few, lambda d: on_fresh(cm.sample, partial(cut_ball, d), 1000)),
        "sample 1000, oracle": (
            (2, 5, 50),
            lambda d: on_fresh(cm.sample, partial(oracle, d), 1000),
        ),
        "sample 1000, sector": (
            dims,
            lambda d: on_fresh(cm.sample, partial(cm.Sector, points(d, 2 * d)), 1000),
        ),
        "round_body": (dims, lambda d: on_fresh(cm.round_body, polytope(d))),
        "round_body, ellipsoid": (
            (2, 5, 50),
            lambda d: on_fresh(partial(cm.round_body, method="ellipsoid"), polytope(d)),
        ),
        "probability, cut ball": (
            few,
            lambda d: on_fresh(cm.probability, partial(cut_ball, d), gaussian),
        ),
        "box_probability": (dims, lambda d: partial(box, -2, 1.5, cov=correlation(d))),
        "box_probability, t": (dims, lambda d: partial(box, -2, 1.5, cov=correlation(d), df=5)),
        "box_probability, complement": (
            dims,
            lambda d: partial(box, -5, 5, cov=correlation(d), complement=True),
        ),
        "sector_fraction": (dims, lambda d: partial(cm.sector_fraction, points(d, 2 * d))),
        "box_loglikelihood, 100 rows": (
            few,
            lambda d: partial(
                cm.box_loglikelihood, None, points(100, d), cov=correlation(d), gradient=True
            ),
        ),
        "critical_value": (few, lambda d: partial(cm.critical_value, 0.95, correlation(d))),
        "probability_of_maximum": (
            few,
            lambda d: partial(cm.probability_of_maximum, points(1, d)[0], correlation(d)),
        ),
        "compat cdf": (
            few,
            lambda d: partial(compat.multivariate_normal.cdf, np.ones(d), cov=correlation(d)),
        ),
        "read, facets": (files, lambda k: partial(cm.read, listing(k, folder))),
        "command: volume, facets": (files, lambda k: command("volume", listing(k, folder))),
    }


def run(options: Options) -> None:
    table = Table(
        "Growth",
        "Seconds on two cores with default settings, shortcuts and preparation included; the best "
        "of two calls. The size, in brackets, is the dimension unless the job names another.",
        ["Job", "Tiny", "Usual", "Ten times"],
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, (sizes, make) in jobs(Path(folder)).items():
            if options.wants(name):
                # A fresh context has the shortcuts on.
                calls = [partial(Context().run, make(size)) for size in sizes]
                seconds = [min(wall_timed(call)[0] for _ in range(2)) for call in calls]
                table.row(name, *map(attributed, seconds, map(str, sizes), strict=True))
