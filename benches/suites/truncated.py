"""The moments of a Gaussian in an orthant, and one draw for each of many means."""

from collections.abc import Callable, Iterable
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

import convexmeasure as cm

from ..cases.gaussians import Case, random_correlation
from ..cases.truncated import orthant_covariance
from ..isolation import NoResultError, collect
from ..options import Options
from ..peers import mvn_moments, tmvtnorm
from ..report import Table, attributed, cell
from ..timing import cpu_timed, seconds_per_call

# dimension: (the worst error of a covariance, milliseconds)
MOMENTS = {5: (1e-6, 0.2), 10: (1e-3, 1), 20: (1e-2, 1)}
# dimension: rows a second, and with `start`
DRAWS = {1: (None, None), 5: (200_000, 2_000_000), 20: (20_000, 200_000)}
MEANS, PEER_MEANS = 10_000, 2000
TOLERANCES = 0.2 / 2 ** np.arange(0, 10, 0.25)
POINT_COUNTS = [round(2**power) for power in np.arange(6, 24, 0.5)]
LARGEST_BY_PRODUCT_RULE = 5
# The reference has this share of the wanted error as its atol, and errs by about a tenth of it.
REFERENCE_SHARE = 0.2
# No finer setting is tried once a call takes the first, and R is stopped after the second.
CALL_SECONDS, PEER_SECONDS = 0.1, 90
REPEATS = 3


class Reached(NamedTuple):
    setting: Any
    error: float
    seconds: float

    def __str__(self) -> str:
        return attributed(1e3 * self.seconds, f"error {cell(self.error)}")


def orthant(dim: int, options: Options) -> Case:
    return options.reseed(partial(random_correlation, dim, 0, np.inf, seed=1))()


def least_seconds(call: Callable[[], object]) -> float:
    return min(seconds_per_call(call) for _ in range(REPEATS))


def our_covariance(case: Case, atol: float, seed: int | None) -> tuple[float, np.ndarray]:
    seconds, found = cpu_timed(cm.box_moments, 0, cov=case.cov, atol=atol, rng=seed, workers=1)
    return seconds, found.cov.value


def loosest(
    solve: Callable[[Any, int], tuple[float, np.ndarray]],
    settings: Iterable[Any],
    reference: np.ndarray,
    wanted: float,
    seeds: int,
) -> Reached:
    """The first setting that reaches the wanted error, or else the last that is affordable."""
    for setting in settings:
        times, found = zip(*(solve(setting, seed) for seed in range(seeds)), strict=True)
        error = float(np.sqrt(np.mean(np.abs(found - reference).max(axis=(1, 2)) ** 2)))
        if error <= wanted or min(times) > CALL_SECONDS:
            break
    return Reached(setting, error, float(np.mean(times)))


def from_tmvtnorm(work: Callable[[], Iterable[Any]], show: Callable[[Any], object]) -> object:
    try:
        return show(collect(work, PEER_SECONDS)[0])
    except NoResultError as error:
        return str(error)


def peers_moments(case: Case, reference: np.ndarray, wanted: float, seeds: int) -> list[object]:
    def show(found: tuple[float, np.ndarray]) -> Reached:
        return Reached(None, float(np.abs(found[1] - reference).max()), found[0])

    first: object = "not installed"
    if find_spec("mvn_moments"):
        solve = partial(mvn_moments.covariance, case)
        first = loosest(solve, POINT_COUNTS, reference, wanted, seeds)
    return [first, from_tmvtnorm(partial(tmvtnorm.covariance, case), show)]


def print_moments(options: Options) -> None:
    table = Table(
        "Truncated moments",
        "Milliseconds on one core, at the loosest setting whose worst covariance error meets the "
        "target, in the root mean square over seeds. tmvtnorm runs once, at its defaults. Beyond "
        f"{LARGEST_BY_PRODUCT_RULE} dimensions the reference is our own, at a far finer atol.",
        ["Case", "atol", "Ours", "mvn-moments", "tmvtnorm", "Target", "Met"],
    )
    for dim, (wanted, milliseconds) in MOMENTS.items():
        if not options.wants(name := f"moments-{dim}"):
            continue
        case = orthant(dim, options)
        solve = partial(our_covariance, case)
        if dim <= LARGEST_BY_PRODUCT_RULE:
            reference = orthant_covariance(case.cov)
        else:
            _, reference = solve(REFERENCE_SHARE * wanted, options.seeds)
        ours = loosest(solve, TOLERANCES, reference, wanted, options.seeds)
        ours = ours._replace(seconds=least_seconds(partial(solve, ours.setting, None)))
        peers = [None, None]
        if options.peers:
            peers = peers_moments(case, reference, wanted, options.seeds)
        target = Reached(None, wanted, milliseconds / 1e3)
        is_met = ours.error <= wanted and ours.seconds <= target.seconds
        table.row(name, ours.setting, ours, *peers, target, is_met)


def print_draws(options: Options) -> None:
    table = Table(
        "Truncated draws",
        f"Rows a second on one core, for one draw at each of {MEANS:,} standard normal means. "
        "tmvtnorm takes one Gibbs sweep from a start.",
        ["Case", "Independent", "Target", "With start", "Target", "tmvtnorm"],
    )
    for dim, (target, target_with_start) in DRAWS.items():
        if not options.wants(name := f"draws-{dim}"):
            continue
        case = orthant(dim, options)
        means = np.random.default_rng(options.fresh or 0).standard_normal((MEANS, dim))
        draw = partial(cm.box_sample, 0, mean=means, cov=case.cov, workers=1)
        starts = draw()
        independent = MEANS / least_seconds(draw)
        stepped = MEANS / least_seconds(partial(draw, start=starts))
        sweeps = partial(tmvtnorm.sweep_rate, case, means[:PEER_MEANS], starts[:PEER_MEANS])
        peer = from_tmvtnorm(sweeps, cell) if options.peers and target else None
        table.row(name, independent, target, stepped, target_with_start, peer)


def run(options: Options) -> None:
    print_moments(options)
    print_draws(options)
