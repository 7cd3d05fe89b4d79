"""Tukey's critical value for unequal groups, and the maximum of a smooth process."""

import itertools
from functools import partial

import numpy as np

import convexmeasure as cm

from ..options import Options
from ..report import Table
from ..timing import seconds_per_call

GROUP_SIZES = (5, 8, 12, 20)
POINTS, ATOL = 500, 1e-3


def tukey(sizes: tuple[int, ...]) -> partial[cm.CriticalValue]:
    pairs = np.array([a - b for a, b in itertools.combinations(np.eye(len(sizes)), 2)])
    return partial(cm.critical_value, 0.95, pairs / sizes @ pairs.T, df=sum(sizes) - len(sizes))


def maximum(length: float, jitter: float = 0.0) -> partial[cm.Estimate]:
    """A squared-exponential kernel of that length, on the unit interval."""
    x = np.linspace(0, 1, POINTS)
    cov = np.exp(-((np.subtract.outer(x, x) / length) ** 2) / 2) + jitter * np.eye(POINTS)
    return partial(cm.probability_of_maximum, np.sin(3 * x), cov, atol=ATOL)


# name: (the call's builder, the target in milliseconds)
CASES = {
    "tukey-4": (partial(tukey, GROUP_SIZES), 20),
    "maximum-500": (partial(maximum, 0.1), 200),
    "maximum-500-smoother": (partial(maximum, 0.5), 200),
    "maximum-500-jitter": (partial(maximum, 0.1, 1e-6), 200),
}


def run(options: Options) -> None:
    table = Table(
        "Multiple comparisons",
        f"Milliseconds on one core. Tukey's value is for groups of sizes {GROUP_SIZES}, with their "
        f"df. The maxima are of {POINTS} points at atol={ATOL}. The error is the widest half of a "
        "95% interval.",
        ["Case", "Error", "Milliseconds", "Target", "Met"],
    )
    for name, (build, target) in CASES.items():
        if not options.wants(name):
            continue
        solve = partial(build(), rng=options.fresh or 0, workers=1)
        lower, upper = solve().interval()
        taken = 1e3 * seconds_per_call(solve)
        table.row(name, float(np.max(upper - lower)) / 2, taken, target, taken <= target)
