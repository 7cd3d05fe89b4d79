"""Posteriors from a Python function beside hopsy, their integrals, and the built-in densities."""

from functools import partial

import numpy as np

import convexmeasure as cm

from ..cases import posteriors
from ..cases.models import load_model
from ..isolation import NoResultError, collect
from ..mixing import effective_size
from ..options import Options
from ..peers import hopsy_densities
from ..report import Table, attributed
from ..timing import cpu_timed, wall_timed

DRAWS = 4000
# By whether there is a gradient.
TARGET_RATIOS = {False: 5, True: 20}
TARGET_INTEGRAL_SECONDS = 10
TARGET_FLUX_SECONDS = 3
PEER_LIMIT_SECONDS = 90.0
# Made-up readings of iJO1366 in aerobic growth on glucose.
FLUXES = {"EX_glc__D_e": -9.5, "EX_o2_e": -16.0, "EX_ac_e": 3.0, "PGI": 5.5, "CS": 4.0}


def our_rate(case: posteriors.Posterior, density: object) -> tuple[float, float, np.ndarray]:
    """The CPU seconds of preparation, the effective draws a second after it, and the draws."""
    draw = partial(cpu_timed, cm.sample, cm.Polytope(case.A, case.b), density=density, workers=1)
    preparation, _ = draw(1, rng=0)
    seconds, samples = draw(DRAWS, rng=1)
    return preparation, effective_size(samples.chains) / seconds, samples.points


def by_hand(case: posteriors.Posterior, has_gradient: bool) -> cm.LogDensity:
    return cm.LogDensity(case.log_density, case.gradient if has_gradient else None, vectorized=True)


def print_posteriors(options: Options) -> None:
    table = Table(
        "Posteriors",
        "Effective draws a second on one core, after preparation; hopsy is given its rounding. The "
        "integral is timed from a fresh body on all cores, and its error is in standard errors.",
        [
            "Case",
            "Gradient",
            "Preparation",
            "Ours",
            "hopsy",
            "Ratio",
            "Met",
            "Integral",
            "Error",
            "Met",
        ],
    )
    for name in options.select(posteriors.CASES):
        build = options.reseed(posteriors.CASES[name])
        case = build()
        peers: list[tuple[str, float]] = []
        for has_gradient, target in TARGET_RATIOS.items():
            density = by_hand(case, has_gradient)
            preparation, rate, draws = our_rate(case, density)
            beside: tuple[object, ...] = (None, None, None)
            # hopsy's chains stay in one mode.
            if options.peers and "two-bumps" not in name:
                try:
                    work = partial(hopsy_densities.rates, build, draws)
                    peers = peers or collect(work, PEER_LIMIT_SECONDS)
                    proposal, theirs = peers[min(int(has_gradient), len(peers) - 1)]
                    beside = attributed(theirs, proposal), rate / theirs, rate >= target * theirs
                except NoResultError as reason:
                    beside = reason, None, None
            seconds, found = wall_timed(
                cm.integral, cm.Polytope(case.A, case.b), density, rng=options.fresh or 0
            )
            error = (found.log_value - case.log_integral) / found.log_stderr
            is_met = found.converged and seconds <= TARGET_INTEGRAL_SECONDS
            gradient = "given" if has_gradient else "none"
            table.row(name, gradient, preparation, rate, *beside, seconds, error, is_met)


def print_dirichlets(options: Options) -> None:
    table = Table(
        "Dirichlet",
        f"CPU seconds from a fresh body to {DRAWS:,} draws. "
        "A cap holds the first two shares to a fifth of their usual sum.",
        ["Case", "Built in", "By hand", "Met"],
    )
    for dim in (10, 100):
        alpha = posteriors.dirichlet_alpha(dim, seed=options.fresh or 1)
        case = posteriors.dirichlet(dim, seed=options.fresh or 1)
        caps = {"whole": 1.0, "capped": alpha[:2].sum() / alpha.sum() / 5}
        for label, cap in caps.items():
            if not options.wants(name := f"{label}-{dim}"):
                continue
            A, b = np.vstack([case.A, np.arange(dim) < 2]), np.r_[case.b, cap]
            ours, theirs = (
                cpu_timed(cm.sample, cm.Polytope(A, b), DRAWS, density=density, rng=0, workers=1)[0]
                for density in (cm.Dirichlet(alpha), by_hand(case, has_gradient=True))
            )
            table.row(name, ours, theirs, ours <= theirs)


def print_fluxes(options: Options) -> None:
    table = Table(
        "Measured fluxes",
        "From the model to samples on all cores, with five fluxes measured to 0.3.",
        ["Case", "Seconds", "Effective draws", "Met"],
    )
    if options.wants(name := "iJO1366"):
        body = cm.Polytope.from_cobra(load_model(name))
        seconds, samples = wall_timed(
            cm.sample, body, 2000, density=cm.Measurements(FLUXES, 0.3), rng=0
        )
        size = effective_size(samples.chains)
        table.row(name, seconds, size, size >= 1000 and seconds <= TARGET_FLUX_SECONDS)


def run(options: Options) -> None:
    print_posteriors(options)
    print_dirichlets(options)
    print_fluxes(options)
