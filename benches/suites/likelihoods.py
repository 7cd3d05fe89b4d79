"""What `box_loglikelihood` costs beside `box_probability`, and what its gradients add."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

import convexmeasure as cm

from ..cases import probits, tails
from ..cases.gaussians import Case, batch_of
from ..estimates import CALIBRATION_SEED, LOOSEST_RTOL, TIGHTEST_RTOL
from ..options import Options
from ..report import Table
from ..timing import cpu_timed
from . import batches

TARGET_COST_RATIO = TARGET_GRADIENT_RATIO = 3
ROWS = 100
FAMILIES = {
    "panel-20": lambda seed=1: probits.panels(20, ROWS, seed),
    "ordered-20": lambda seed=1: probits.ordered_panels(20, ROWS, seed),
    "tail-20": lambda seed=1: tails.tail_boxes(20, ROWS, seed),
}
# Two errors are alike within this factor.
ALIKE = 1.3
RTOL_TRIALS = 4


def seconds_and_error(
    call: Callable[..., Any], rows: list[Case], seeds: range
) -> tuple[float, float]:
    """The CPU seconds a row, and the RMS error of log p over all rows and seeds."""
    batch, exact = batch_of(rows), [row.log_probability for row in rows]
    runs = [cpu_timed(call, **batch, rng=seed, workers=1) for seed in seeds]
    errors = np.array([found.log_value - exact for _, found in runs])
    return sum(seconds for seconds, _ in runs) / errors.size, math.sqrt(np.mean(errors**2))


def rtol_for(rows: list[Case], wanted_error: float) -> float:
    """At which `box_probability` has about that error, unless its least work does better."""
    rtol, seeds = 2 * wanted_error, range(CALIBRATION_SEED, CALIBRATION_SEED + 1)
    for _ in range(RTOL_TRIALS):
        _, error = seconds_and_error(partial(cm.box_probability, rtol=rtol), rows, seeds)
        if wanted_error / ALIKE <= error <= wanted_error * ALIKE:
            break
        rtol = min(max(rtol * wanted_error / error, TIGHTEST_RTOL), LOOSEST_RTOL)
    return rtol


def print_costs(options: Options, families: dict[str, Callable[[], list[Case]]]) -> None:
    table = Table(
        "Likelihoods",
        f"Cost is CPU seconds a row × RMSE² of log p, over {ROWS} rows and {options.seeds} seeds, "
        "on one core. `box_loglikelihood` has its default points, and `box_probability` an rtol "
        "that gives a like error. Ratio is the cost of the first over that of the second.",
        [
            *("Case", "Likelihood, ms a row", "RMSE", "Cost"),
            *("rtol", "Probability, ms a row", "RMSE", "Cost", "Ratio", "Target", "Met"),
        ],
    )
    seeds = range(options.seeds)
    for family, build in families.items():
        if options.wants(name := f"cost-{family}"):
            seconds, error = seconds_and_error(cm.box_loglikelihood, build(), seeds)
            rtol = rtol_for(build(), error)
            probability = partial(cm.box_probability, rtol=rtol)
            its_seconds, its_error = seconds_and_error(probability, build(), seeds)
            cost, its_cost = seconds * error**2, its_seconds * its_error**2
            table.row(
                *(name, 1e3 * seconds, error, cost),
                *(rtol, 1e3 * its_seconds, its_error, its_cost),
                *(cost / its_cost, TARGET_COST_RATIO, cost <= TARGET_COST_RATIO * its_cost),
            )


def gradient_microseconds(rows: list[Case]) -> tuple[float, float]:
    """Per row: without and with the gradients."""

    def duration(copies: int, gradient: bool = True) -> float:
        batch = batches.stacked(rows, copies)
        mean = np.zeros_like(batch["upper"])
        return cpu_timed(cm.box_loglikelihood, **batch, mean=mean, gradient=gradient, workers=1)[0]

    copies = batches.copies_for(duration)
    scale = 1e6 / (copies * len(rows))
    return scale * duration(copies, gradient=False), scale * duration(copies)


def print_gradients(options: Options, families: dict[str, Callable[[], list[Case]]]) -> None:
    table = Table(
        "Gradients",
        "Microseconds per row of `box_loglikelihood`, with its default points.",
        ["Case", "Value", "With all gradients", "Ratio", "Target", "Met"],
    )
    for family, build in families.items():
        if options.wants(name := f"gradient-{family}"):
            value, both = gradient_microseconds(build())
            ratio = both / value
            table.row(
                name, value, both, ratio, TARGET_GRADIENT_RATIO, ratio <= TARGET_GRADIENT_RATIO
            )


def run(options: Options) -> None:
    families = {name: cache(options.reseed(build)) for name, build in FAMILIES.items()}
    choices = {f"probit-{dim}": partial(batches.rows_of, dim, options) for dim in batches.TARGETS}
    print_costs(options, families)
    print_gradients(options, choices | families)
