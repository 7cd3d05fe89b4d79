"""A call of every public function and command, at any size."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import convexmeasure as cm
from convexmeasure import compat, concentration

from . import fields, gaussians, networks, polytopes

Call = Callable[[], object]
# Its tiny, usual and ten times larger size, and the call at a size.
Job = tuple[tuple[int, int, int], Callable[[int], Call]]

DIMS, FEW, FEWEST = (3, 40, 400), (2, 10, 100), (2, 5, 50)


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


def mixture(dim: int) -> cm.Polytope:
    return cm.Polytope(A_eq=np.ones((1, dim)), b_eq=[1], lower=0, upper=min(3 / dim, 0.9))


def capped_cone(dim: int) -> cm.Body:
    axes = np.eye(dim)
    return cm.SecondOrderCone(axes[1:], 0, axes[0]) & cm.Polytope(axes[:1] + 0.3 * axes[1], [1])


def spectrahedron(dim: int) -> cm.Spectrahedron:
    order = int(2 * dim**0.5) + 2
    matrices = points(dim * order, order).reshape(dim, order, order)
    return cm.Spectrahedron(np.eye(order), matrices + matrices.mT)


def flows(variables: int) -> cm.Polytope:
    return cm.Polytope(**networks.unit_flows(round((2 * variables) ** 0.5)).constraints)


def logistic(dim: int) -> cm.LogDensity:
    """The likelihood of a logistic regression on 50 observations."""
    signed = points(50, dim)
    return cm.LogDensity(
        lambda x: -np.logaddexp(0, x @ signed.T).sum(axis=1),
        lambda x: -(1 + np.tanh(x @ signed.T / 2)) / 2 @ signed,
        vectorized=True,
    )


def cube(dim: int) -> cm.Polytope:
    return cm.Box(-np.ones(dim), 1)


def field(sites: int) -> fields.Markov:
    return fields.lattice(round(sites**0.5), 6, 3.5)


def drawn(dim: int) -> cm.Samples:
    return cm.sample(mixture(dim), 1000, rng=0)


def fresh_draws(dim: int, use: Callable[[cm.Samples], object]) -> Call:
    """Samples keep their diagnostics, so each call gets a copy."""
    samples = drawn(dim)
    return lambda: use(replace(samples))


def table(rows: int, folder: Path) -> Path:
    path = folder / f"{rows}.csv"
    np.savetxt(path, polytopes.random_facets(10, rows, seed=1).A, delimiter=",")
    return path


def picture(name: str, *arguments: object) -> None:
    from matplotlib import pyplot

    from convexmeasure import plot

    getattr(plot, name)(*arguments).canvas.draw()
    pyplot.close()


def measures() -> dict[str, Job]:
    gaussian = cm.Gaussian()
    return {
        "volume, polytope": (DIMS, lambda d: on_fresh(cm.volume, polytope(d))),
        "volume, sparse polytope": (
            (10, 300, 3000),
            lambda d: on_fresh(cm.volume, partial(flows, d)),
        ),
        "volume, cut ball": (FEW, lambda d: on_fresh(cm.volume, partial(cut_ball, d))),
        "volume, capped cone": (FEW, lambda d: on_fresh(cm.volume, partial(capped_cone, d))),
        "volume, spectrahedron": (FEWEST, lambda d: on_fresh(cm.volume, partial(spectrahedron, d))),
        "volume, oracle": (FEWEST, lambda d: on_fresh(cm.volume, partial(oracle, d))),
        "volume, hull in 8 dimensions": (
            (12, 200, 2000),
            lambda k: on_fresh(cm.volume, partial(cm.Hull, points(k, 8))),
        ),
        "volume, zonotope of 2 generators a dimension": (
            (2, 6, 60),
            lambda d: on_fresh(cm.volume, partial(cm.Zonotope, points(2 * d, d))),
        ),
        "fraction": (
            DIMS,
            lambda d: on_fresh(partial(cm.fraction, cm.Polytope(points(1, d), [0])), polytope(d)),
        ),
        "probability, cut ball": (
            FEW,
            lambda d: on_fresh(cm.probability, partial(cut_ball, d), gaussian),
        ),
        "probability, capped cone": (
            FEW,
            lambda d: on_fresh(cm.probability, partial(capped_cone, d), gaussian),
        ),
        "integral, logistic": (
            FEWEST,
            lambda d: on_fresh(cm.integral, partial(cube, d), logistic(d)),
        ),
        "integral, Dirichlet": (
            FEW,
            lambda d: on_fresh(cm.integral, partial(mixture, d), cm.Dirichlet(2)),
        ),
        "round_body": (DIMS, lambda d: on_fresh(cm.round_body, polytope(d))),
        "round_body, ellipsoid": (
            FEWEST,
            lambda d: on_fresh(partial(cm.round_body, method="ellipsoid"), polytope(d)),
        ),
        "bounds, polytope": (FEW, lambda d: on_fresh(cm.Body.bounds, polytope(d))),
        "bounds, cut ball": (FEW, lambda d: on_fresh(cm.Body.bounds, partial(cut_ball, d))),
        "project on 2 coordinates": (FEW, lambda d: on_fresh(cm.Body.project, polytope(d), [0, 1])),
        "transform": (DIMS, lambda d: on_fresh(cm.Body.transform, polytope(d), points(d, d))),
        "contains 10000, polytope": (
            DIMS,
            lambda d: partial(polytope(d)().contains, points(10_000, d)),
        ),
        "contains 1000, hull of 200": (
            FEWEST,
            lambda d: partial(cm.Hull(points(200, d)).contains, points(1000, d) / d**0.5),
        ),
        "slab_share": (
            DIMS,
            lambda d: on_fresh(concentration.slab_share, partial(cube, d), np.ones(d), 0.5),
        ),
        "conductance": (
            (2, 3, 30),
            lambda d: on_fresh(concentration.conductance, partial(cube, d), np.eye(d)[0], 0.3),
        ),
        "relaxation_time, grid": (
            (2, 3, 30),
            lambda d: on_fresh(concentration.relaxation_time, partial(cube, d), cm.GridWalk(0.3)),
        ),
        "relaxation_time, hit-and-run": (
            (2, 3, 30),
            lambda d: on_fresh(concentration.relaxation_time, polytope(d), "hit-and-run"),
        ),
    }


def draws() -> dict[str, Job]:
    def under(density: object) -> Callable[..., cm.Samples]:
        return partial(cm.sample, n=1000, density=density)

    uniform = under(None)
    return {
        "sample 1000, polytope": (DIMS, lambda d: on_fresh(uniform, polytope(d))),
        "sample 1000, mixture": (DIMS, lambda d: on_fresh(uniform, partial(mixture, d))),
        "sample 1000, cut ball": (FEW, lambda d: on_fresh(uniform, partial(cut_ball, d))),
        "sample 1000, capped cone": (FEW, lambda d: on_fresh(uniform, partial(capped_cone, d))),
        "sample 1000, spectrahedron": (
            FEWEST,
            lambda d: on_fresh(uniform, partial(spectrahedron, d)),
        ),
        "sample 1000, hull of 200": (
            (2, 3, 30),
            lambda d: on_fresh(uniform, partial(cm.Hull, points(200, d))),
        ),
        "sample 1000, oracle": (FEWEST, lambda d: on_fresh(uniform, partial(oracle, d))),
        "sample 1000, sector": (
            DIMS,
            lambda d: on_fresh(uniform, partial(cm.Sector, points(d, 2 * d))),
        ),
        "sample 1000, Gaussian": (
            DIMS,
            lambda d: on_fresh(under(cm.Gaussian(cov=correlation(d))), partial(cube, d)),
        ),
        "sample 1000, Dirichlet": (
            FEW,
            lambda d: on_fresh(under(cm.Dirichlet(2)), partial(mixture, d)),
        ),
        "sample 1000, logistic": (FEWEST, lambda d: on_fresh(under(logistic(d)), partial(cube, d))),
        "design 20": (FEW, lambda d: on_fresh(cm.design, partial(mixture, d + 1), 20)),
        "expectation": (
            DIMS,
            lambda d: on_fresh(
                partial(cm.expectation, partial(np.max, axis=1)), partial(mixture, d)
            ),
        ),
        "moments": (DIMS, lambda d: on_fresh(cm.moments, polytope(d))),
        "ess and rhat of 1000": (
            DIMS,
            lambda d: fresh_draws(d, lambda samples: (samples.ess, samples.rhat)),
        ),
        "plot.pairs": ((2, 4, 8), lambda d: partial(picture, "pairs", drawn(10), list(range(d)))),
        "plot.marginals": (
            (2, 6, 24),
            lambda d: partial(picture, "marginals", drawn(30), list(range(d))),
        ),
    }


def gaussian_calls() -> dict[str, Job]:
    def of_box(
        function: Callable[..., object], *limits: float, **keywords: object
    ) -> Callable[[int], Call]:
        return lambda d: partial(function, *limits, cov=correlation(d), **keywords)

    def below(sites: int) -> Call:
        case = field(sites)
        return partial(cm.box_probability, None, case.upper, precision=case.precision)

    box, sites = cm.box_probability, (16, 1000, 10_000)
    return {
        "box_probability": (DIMS, of_box(box, -2, 1.5)),
        "box_probability, t": (DIMS, of_box(box, -2, 1.5, df=5)),
        "box_probability, noncentral t": (DIMS, of_box(box, -2, 1.5, df=5, noncentrality=0.5)),
        "box_probability, complement": (DIMS, of_box(box, -5, 5, complement=True)),
        "box_probability, precision": (sites, below),
        "orthant_probability": (DIMS, of_box(cm.orthant_probability)),
        "sector_fraction": (DIMS, lambda d: partial(cm.sector_fraction, points(d, 2 * d))),
        "box_loglikelihood, 100 rows": (
            FEW,
            lambda d: partial(
                cm.box_loglikelihood, None, points(100, d), cov=correlation(d), gradient=True
            ),
        ),
        "box_moments": (DIMS, of_box(cm.box_moments, -2, 1.5)),
        "box_sample 1000": (DIMS, of_box(cm.box_sample, -2, 1.5, size=1000)),
        "critical_value": (FEW, of_box(cm.critical_value, 0.95)),
        "probability_of_maximum": (
            FEW,
            lambda d: partial(cm.probability_of_maximum, points(1, d)[0], correlation(d)),
        ),
        "quadratic_probability": (
            DIMS,
            lambda d: partial(cm.quadratic_probability, d, points(1, d)[0] ** 2),
        ),
        "excursions": (
            sites,
            lambda n: partial(cm.excursions, cm.Gaussian(2.0, precision=field(n).precision), 0),
        ),
        "neighbor_precision": (
            sites,
            lambda n: partial(cm.neighbor_precision, points(n, 2), lambda r: np.exp(-r)),
        ),
        "compat cdf": (
            FEW,
            lambda d: partial(compat.multivariate_normal.cdf, np.ones(d), cov=correlation(d)),
        ),
        "compat t cdf": (
            FEW,
            lambda d: partial(compat.multivariate_t.cdf, np.ones(d), shape=correlation(d), df=5),
        ),
    }


def commands(folder: Path) -> dict[str, Job]:
    def on_listing(*words: object) -> Job:
        return facets, lambda k: command(words[0], listing(k, folder), *words[1:])

    facets, output = (60, 500, 5000), ("-o", folder / "out.csv")
    return {
        "read, facets": (facets, lambda k: partial(cm.read, listing(k, folder))),
        "command: volume, facets": on_listing("volume"),
        "command: sample, facets": on_listing("sample", "-n", 1000, *output),
        "command: design, facets": on_listing("design", "-n", 20, *output),
        "command: moments, facets": on_listing("moments"),
        "command: bounds, facets": on_listing("bounds"),
        "command: probability, facets": on_listing("probability"),
        "command: integral, facets": on_listing("integral", "--rate", 1),
        "command: volume, rows of a table": (
            facets,
            lambda k: command("volume", "--A", table(k, folder), "--b", 1),
        ),
        "command: sector": (DIMS, lambda d: command("sector", "--normals", ",".join(["1"] * d))),
    }


def jobs(folder: Path) -> dict[str, Job]:
    """Files are written to the folder."""
    return measures() | draws() | gaussian_calls() | commands(folder)
