"""Sparse polytopes: the time for an effective draw, and whole jobs with their peak memory."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import convexmeasure as cm

from ..cases import networks
from ..cases.gauge import gauge_shares
from ..cases.models import FILES, load_model
from ..isolation import NoResultError, collect, peak_gigabytes
from ..mixing import effective_size
from ..options import Options
from ..report import Table
from ..timing import cpu_timed, wall_timed


class Draw(NamedTuple):
    """Milliseconds for an effective draw. CRHMC's are from Kook, Lee, Shen and Vempala (2022)."""

    crhmc: float | None
    target: float


DRAWS = {
    "israel": Draw(119, 0.11),
    "gfrd_pnc": Draw(220, 0.3),
    "25fv47": Draw(816, 3),
    "sctap2": Draw(675, 0.1),
    "Recon1": Draw(718, 1),
    "yeast-GEM": Draw(None, 1),
    "ship08l": Draw(626, 0.2),
    "Recon2": Draw(2610, 20),
    "woodw": Draw(2070, 10),
    "80bau3b": Draw(11_900, 10),
    "Recon3": Draw(31_100, 150),
    "birkhoff-316": Draw(31_000, 10),
    "ken_18": Draw(1_620_000, 1000),
}
FAMILIES = {
    "birkhoff": networks.birkhoff,
    "unit-flows": networks.unit_flows,
    "grid-order": lambda side: networks.grid_order(side, side),
    "tree-order": networks.tree_order,
}
# A run has this many draws, or as many as fit in that many numbers.
MOST_DRAWS, MOST_NUMBERS = 2048, 160_000_000
# ArviZ judges that many coordinates: those whose successive draws are most alike.
JUDGED = 200
# At the default thinning half of the draws, or more, are effective.
JOB_DRAWS = 2048
MOST_GIGABYTES = 2
LEAST_P_VALUE = 1e-3
# Canfield and McKay's volumes are that near the truth from order 100 on.
KNOWN_WITHIN = 0.02


def network_named(name: str, folder: Path | None) -> networks.Network:
    family, _, size = name.rpartition("-")
    if family in FAMILIES:
        return FAMILIES[family](int(size))
    if folder is None:
        raise NoResultError("needs --models")
    return networks.load(folder / f"{name}.mat")


def least_effective_size(chains: np.ndarray) -> float:
    spread = jumps = 0.0
    mean = chains.mean(axis=(0, 1))
    for chain in chains:
        spread += ((chain - mean) ** 2).sum(axis=0)
        jumps += (np.diff(chain, axis=0) ** 2).sum(axis=0)
    moving = np.flatnonzero(jumps)
    slowest = moving[np.argsort(jumps[moving] / spread[moving])[:JUDGED]]
    # In their own deviations, so that a tiny flux does not pass for a fixed one.
    return effective_size((chains[..., slowest] - mean[slowest]) / np.sqrt(spread[slowest]))


def print_draws(options: Options) -> None:
    table = Table(
        "Sparse sampling",
        "CPU milliseconds for an effective draw on one core, after the preparation, which is in "
        f"seconds. The {JUDGED} coordinates whose successive draws are most alike are judged. "
        "CRHMC's machine was about 3 times slower. The gauge test's "
        " p-value is uniform if the draws are.",
        [
            *("Case", "Dimension", "Walk", "Preparation", "Ours", "CRHMC, published"),
            *("Feasible", "Gauge test", "Target", "Met"),
        ],
    )
    for name in options.select(DRAWS):
        try:
            given = network_named(name, options.models).constraints
        except NoResultError as reason:
            table.row(name, reason)
            continue
        body = cm.Polytope(**given)
        draw = partial(cpu_timed, cm.sample, body, workers=1)
        preparation, first = draw(16, rng=0)
        count = min(MOST_DRAWS, MOST_NUMBERS // body.ambient_dim // 32 * 32)
        seconds, samples = draw(count, rng=1 + (options.fresh or 0))
        ours = 1e3 * seconds / least_effective_size(samples.chains)
        center = first.points.mean(axis=0)
        blocks = np.array_split(samples.points[::2], 16)
        shares = np.concatenate([gauge_shares(block, center, body.dim, given) for block in blocks])
        is_feasible = bool(body.contains(samples.points).all())
        p_value = float(stats.kstest(shares, "uniform").pvalue)
        crhmc, target = DRAWS[name]
        table.row(
            *(name, body.dim, samples.walk, preparation, ours, crhmc, is_feasible),
            p_value,
            target,
            ours <= target and is_feasible and samples.converged and p_value > LEAST_P_VALUE,
        )


Judge = Callable[[], tuple[str, bool]]


def dimension(body: cm.Polytope, _seed: int, _known: float | None, dim: int) -> Judge:
    found = body.dim
    return lambda: (f"{found:,}", found == dim)


def draws(body: cm.Polytope, seed: int, _known: float | None) -> Judge:
    samples = cm.sample(body, JOB_DRAWS, rng=seed, workers=2)

    def judge() -> tuple[str, bool]:
        size = least_effective_size(samples.chains)
        return f"{size:,.0f} effective", samples.converged and size >= 1000

    return judge


def volume(body: cm.Polytope, seed: int, known: float | None, rtol: float) -> Judge:
    found = cm.volume(body, measure="hull", rtol=rtol, rng=seed, workers=2)
    agrees = known is None or abs(found.log_value - known) < 4 * found.log_stderr + KNOWN_WITHIN
    return lambda: (f"{found.log_value:.2f} ± {found.log_stderr:.2f}", found.converged and agrees)


class Job(NamedTuple):
    """`work` is timed. What it returns is not, and gives the result and whether that will do."""

    model: str
    work: Callable[[cm.Polytope, int, float | None], Judge]
    seconds: float


JOBS = {
    "draws-iJO1366": Job("iJO1366", draws, 1),
    "draws-yeast-GEM": Job("yeast-GEM", draws, 3),
    "draws-Recon3": Job("Recon3", draws, 120),
    "dimension-Recon3": Job("Recon3", partial(dimension, dim=5335), 10),
    "volume-salmonella": Job("salmonella", partial(volume, rtol=0.2), 10),
    "volume-yeast-GEM": Job("yeast-GEM", partial(volume, rtol=0.2), 30),
    "volume-unit-flows-100": Job("unit-flows-100", partial(volume, rtol=0.5), 60),
    "volume-unit-flows-150": Job("unit-flows-150", partial(volume, rtol=0.5), 60),
    "volume-birkhoff-100": Job("birkhoff-100", partial(volume, rtol=0.5), 60),
    "volume-Recon3": Job("Recon3", partial(volume, rtol=1), 600),
}


def perform(job: Job, folder: Path | None, seed: int) -> Iterator[tuple[Any, ...]]:
    if job.model in FILES:
        make, exact = partial(cm.Polytope.from_cobra, load_model(job.model)), None
    else:
        given, exact = network_named(job.model, folder)
        make = partial(cm.Polytope, **given)
    seconds, judge = wall_timed(lambda: job.work(make(), seed, exact))
    gigabytes = peak_gigabytes()
    result, is_good = judge()
    is_met = is_good and seconds <= job.seconds and gigabytes <= MOST_GIGABYTES
    yield seconds, gigabytes, result, exact and f"{exact:.2f}", job.seconds, is_met


def print_jobs(options: Options) -> None:
    table = Table(
        "Sparse jobs",
        "Wall-clock seconds on two cores, with preparation. Volumes are logs.",
        ["Case", "Seconds", "GB", "Result", "Known", "Target", "Met"],
    )
    for name in options.select(JOBS):
        work = partial(perform, JOBS[name], options.models, options.fresh or 0)
        try:
            table.row(name, *collect(work, 60 + 2 * JOBS[name].seconds)[0])
        except NoResultError as reason:
            table.row(name, reason)


def run(options: Options) -> None:
    print_draws(options)
    print_jobs(options)
