"""Many small Gaussian boxes, each with its own covariance."""

from collections.abc import Callable, Iterable
from contextvars import Context
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.stats import multivariate_normal

import convexmeasure as cm

from ..cases.gaussians import Case, batch_of, probit_choices
from ..estimates import TIGHTEST_RTOL
from ..options import Options
from ..peers import mvn_moments, recorded
from ..report import Table, attributed, cell
from ..timing import cpu_timed, seconds_per_call, size_for

LARGEST_BY_QUADRATURE = 5
DEFAULT_RTOL = 1e-3
# dimension: (rows per second, RMS error of log p)
TARGETS = {
    2: (8e6, 1e-12),
    3: (2.1e6, 1e-12),
    4: (5e5, 1e-8),
    5: (1e5, 1e-8),
    10: (5e3, 2e-4),
}
TARGET_MICROSECONDS = 30
# Exact values are slow to compute, so longer batches repeat these rows.
DISTINCT_ROWS = 200
MOST_ROWS = 10**6
RUN_SECONDS = 0.3
POINT_COUNTS = [2**k for k in range(4, 17)]


@dataclass(frozen=True)
class Throughput:
    rows_per_second: float
    error: float
    setting: float | None


# (copies of the rows, accuracy setting) -> (CPU seconds, log probabilities)
Solver = Callable[[int, Any], tuple[float, np.ndarray]]


@cache
def choices(dim: int, seed: int = 1) -> list[Case]:
    return probit_choices(dim, DISTINCT_ROWS, seed)


def rows_of(dim: int, options: Options) -> list[Case]:
    return options.reseed(partial(choices, dim))()


def stacked(rows: list[Case], copies: int) -> dict[str, np.ndarray]:
    return {name: np.concatenate([array] * copies) for name, array in batch_of(rows).items()}


def by_probability(rows: list[Case], copies: int, rtol: float) -> tuple[float, np.ndarray]:
    batch = stacked(rows, copies)
    seconds, result = cpu_timed(cm.box_probability, **batch, rtol=rtol, rng=0, workers=1)
    return seconds, result.log_value


def by_common_factors(rows: list[Case], copies: int, rtol: float) -> tuple[float, np.ndarray]:
    """As users get it: a fresh context has the shortcuts on."""
    return Context().run(by_probability, rows, copies, rtol)


def by_likelihood(rows: list[Case], copies: int, points: int | None) -> tuple[float, np.ndarray]:
    batch = stacked(rows, copies)
    seconds, result = cpu_timed(cm.box_loglikelihood, **batch, n_points=points, workers=1)
    return seconds, result.log_value


def by_mvn_moments(rows: list[Case], copies: int, points: int) -> tuple[float, np.ndarray]:
    seconds, probabilities = mvn_moments.integrate_rows(rows * copies, points, seed=0)
    return seconds, np.log(probabilities)


def copies_for(duration: Callable[[int], float]) -> int:
    return size_for(RUN_SECONDS, duration, start=1, most=MOST_ROWS // DISTINCT_ROWS)


def throughput(
    solve: Solver, settings: Iterable[float | None], rows: list[Case], wanted_error: float
) -> Throughput:
    """At the first setting that reaches the wanted error, or else the last that is affordable."""
    exact = np.array([row.log_probability for row in rows])

    def error(logs: np.ndarray) -> float:
        return float(np.sqrt(np.mean((logs.reshape(-1, len(rows)) - exact) ** 2)))

    for setting in settings:
        seconds, logs = solve(1, setting)
        # The margin keeps the longer run, with other random points, under the wanted error too.
        if error(logs) <= 0.9 * wanted_error or seconds > RUN_SECONDS:
            break
    copies = copies_for(lambda copies: solve(copies, setting)[0])
    # The first touch of fresh memory can cost more than the work, so the faster of two runs counts.
    seconds, logs = min((solve(copies, setting) for _ in range(2)), key=lambda run: run[0])
    return Throughput(len(logs) / seconds, error(logs), setting)


def print_throughput(options: Options) -> None:
    dims = [dim for dim in TARGETS if options.wants(f"probit-{dim}")]
    if not dims:
        return
    table = Table(
        "Batches",
        "Rows per second on one core, at the loosest setting that reaches the target's RMS error "
        f"of log p. {recorded.caption()}",
        [
            *("Case", "Call", "Ours", "Error", "mvn-moments"),
            *("Best recorded", "Ratio", "Target", "Met"),
        ],
    )
    for dim in dims:
        rows, (target_rate, target_error) = rows_of(dim, options), TARGETS[dim]
        record = recorded.BATCH_ROWS_PER_SECOND[dim]
        rates, shown = {"recorded": record.as_rate()}, None
        if options.peers and find_spec("mvn_moments") is None:
            shown = "not installed"
        elif options.peers:
            peer = throughput(partial(by_mvn_moments, rows), POINT_COUNTS, rows, target_error)
            shown = attributed(peer.rows_per_second, f"error {cell(peer.error)}")
            if peer.error <= target_error:
                rates["mvn-moments"] = peer.rows_per_second
        best = max(rates, key=rates.__getitem__)
        rtols = [max(target_error * 2 ** (k / 2), TIGHTEST_RTOL) for k in range(14, -3, -1)]
        # Quadrature is far better than its tolerance, so the default may well do.
        rtols = sorted({*rtols, DEFAULT_RTOL}, reverse=True)
        calls = [
            ("box_probability, rtol", by_probability, rtols),
            ("box_loglikelihood, n_points", by_likelihood, [None]),
        ]
        if dim > LARGEST_BY_QUADRATURE:
            calls.append(("box_probability with common factors, rtol", by_common_factors, rtols))
        for call, solve, settings in calls:
            ours = throughput(partial(solve, rows), settings, rows, target_error)
            is_met = ours.rows_per_second >= target_rate and ours.error <= target_error
            table.row(
                f"probit-{dim}",
                f"{call}={ours.setting and cell(ours.setting)}",
                ours.rows_per_second,
                ours.error,
                shown,
                attributed(rates["recorded"], record.peer),
                attributed(ours.rows_per_second / rates[best], best),
                attributed(target_rate, f"error {cell(target_error)}"),
                is_met,
            )


def print_latency(options: Options) -> None:
    table = Table(
        "Single calls",
        "Microseconds for one problem, with default settings.",
        ["Case", "Ours", "SciPy", "Ratio", "Target", "Met"],
    )
    for dim in (2, 3):
        if options.wants(name := f"single-{dim}"):
            row = rows_of(dim, options)[0]
            ours = 1e6 * seconds_per_call(partial(cm.box_probability, upper=row.upper, cov=row.cov))
            peer = partial(multivariate_normal.cdf, row.upper, cov=row.cov)
            scipy = 1e6 * seconds_per_call(peer) if options.peers else None
            ratio = scipy and scipy / ours
            table.row(name, ours, scipy, ratio, TARGET_MICROSECONDS, ours <= TARGET_MICROSECONDS)


def run(options: Options) -> None:
    print_throughput(options)
    print_latency(options)
