"""The moments of a Gaussian in an orthant, and one draw for each of many means."""

from functools import partial

import numpy as np

import convexmeasure as cm

from ..cases.gaussians import Case, random_correlation
from ..options import Options
from ..report import Table
from ..timing import seconds_per_call

# dimension: (the worst error of a covariance, milliseconds)
MOMENTS = {5: (1e-6, 0.2), 10: (1e-3, 1), 20: (1e-2, 1)}
# dimension: rows a second, and with `start`
DRAWS = {1: (None, None), 5: (200_000, 2_000_000), 20: (20_000, 200_000)}
MEANS = 10_000
TOLERANCES = 0.2 / 2 ** np.arange(0, 8, 0.5)
# The reference has this share of the wanted error.
REFERENCE_SHARE = 0.3


def orthant(dim: int, options: Options) -> Case:
    return options.reseed(partial(random_correlation, dim, 0, np.inf, seed=1))()


def print_moments(options: Options) -> None:
    table = Table(
        "Truncated moments",
        "Milliseconds on one core, at the loosest atol whose worst covariance error meets the "
        "target, in the root mean square over seeds. The reference is our own at a finer atol.",
        ["Case", "atol", "Error", "Milliseconds", "Target error", "Target", "Met"],
    )
    for dim, (wanted, target) in MOMENTS.items():
        if not options.wants(name := f"moments-{dim}"):
            continue
        solve = partial(cm.box_moments, 0, cov=orthant(dim, options).cov, workers=1)
        reference = solve(atol=max(REFERENCE_SHARE * wanted, 1e-3), rng=options.seeds).cov.value
        for atol in TOLERANCES:
            found = [solve(atol=atol, rng=seed).cov for seed in range(options.seeds)]
            # Quadrature is its own reference, so its bound stands in.
            errors = [np.abs(each.value - reference).max() or each.stderr.max() for each in found]
            if (error := float(np.sqrt(np.mean(np.square(errors))))) <= wanted or not np.ptp(
                errors
            ):
                break
        taken = 1e3 * seconds_per_call(partial(solve, atol=atol))
        table.row(name, atol, error, taken, wanted, target, error <= wanted and taken <= target)


def print_draws(options: Options) -> None:
    table = Table(
        "Truncated draws",
        f"Rows a second on one core, for one draw at each of {MEANS:,} standard normal means.",
        ["Case", "Independent", "Target", "With start", "Target"],
    )
    for dim, (target, target_with_start) in DRAWS.items():
        if not options.wants(name := f"draws-{dim}"):
            continue
        means = np.random.default_rng(options.fresh or 0).standard_normal((MEANS, dim))
        draw = partial(cm.box_sample, 0, mean=means, cov=orthant(dim, options).cov, workers=1)
        independent = MEANS / seconds_per_call(draw)
        stepped = MEANS / seconds_per_call(partial(draw, start=draw()))
        table.row(name, independent, target, stepped, target_with_start)


def run(options: Options) -> None:
    print_moments(options)
    print_draws(options)
