"""Effective draws per second, and the time from a description to samples."""

from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec

import numpy as np

import convexmeasure as cm

from ..cases import gaussians, polytopes
from ..cases.models import MODEL_FILES, load_model
from ..isolation import NoResultError, collect
from ..mixing import effective_size, most_draws
from ..options import Options
from ..peers import hopsy, recorded, tmvtnorm
from ..peers.samplers import RUN_SECONDS, Mixing
from ..report import Table, attributed, print_geometric_mean
from ..timing import cpu_timed, seconds_per_call, size_for, wall_timed

# A polytope, a truncated Gaussian, or the name of a metabolic model.
Problem = polytopes.Case | gaussians.Case | str

TARGET_RATIO = 10
TARGET_MEAN_RATIO = 30
WANTED_SAMPLES = 1000
TARGET_MODEL_SECONDS = 1
TARGET_SMALL_SECONDS = 0.005
PEER_LIMIT_SECONDS = 25.0
FIRST_DRAWS = 16
LONG_RUN = 200_000
ALLOWED_ERRORS = 4.5

BUILDERS: dict[str, Callable[..., Problem]] = {
    **{name: polytopes.CASES[name] for name in ("cube-100", "simplex-100", "birkhoff-10")},
    **{name: partial(lambda model: model, name) for name in MODEL_FILES},
    "random-orthant-10": lambda seed=2: gaussians.random_correlation(10, 0.0, np.inf, seed),
    **{name: gaussians.CASES[name] for name in ("random-orthant-100", "equicorrelated-100")},
}

model_named = cache(load_model)


def missing_package(problem: Problem | None) -> str | None:
    needed = ["arviz", "cobra"] if isinstance(problem, str) else ["arviz"]
    return next((f"{name} not installed" for name in needed if find_spec(name) is None), None)


def our_sampler(problem: Problem) -> Callable[..., cm.Samples]:
    if isinstance(problem, str):
        return partial(cm.sample, cm.Polytope.from_cobra(model_named(problem)))
    if isinstance(problem, polytopes.Case):
        return partial(cm.sample, cm.Polytope(problem.A, problem.b))
    box = cm.Polytope(lower=problem.lower, upper=problem.upper)
    return partial(cm.sample, box, density=cm.Gaussian(cov=problem.cov))


def our_mixing(problem: Problem) -> tuple[Mixing, cm.Samples]:
    draw = partial(cpu_timed, our_sampler(problem), rng=0, workers=1)
    preparation, first = draw(FIRST_DRAWS)  # the body keeps what this call prepares
    most = most_draws(first.points.shape[1])
    seconds, samples = draw(size_for(RUN_SECONDS, lambda n: draw(n)[0], WANTED_SAMPLES, most))
    size = min(effective_size(samples.chains), len(samples.points))
    return Mixing(preparation, size / seconds), samples


def peer_mixing(problem: Problem) -> tuple[str, Mixing | NoResultError]:
    gaussian = isinstance(problem, gaussians.Case)
    name, peer = ("tmvtnorm", tmvtnorm) if gaussian else ("hopsy", hopsy)
    try:
        return name, collect(partial(peer.mixing, problem), PEER_LIMIT_SECONDS)[0]
    except NoResultError as reason:
        return name, reason


def print_mixing(options: Options) -> None:
    if not (names := options.select(BUILDERS)):
        return
    table = Table(
        "Sampling",
        "Effective draws per CPU second on one core: the least, over coordinates, of ArviZ's bulk "
        "and tail sizes and the number of draws. Preparation is timed apart, in seconds. "
        f"{recorded.caption()} They count bulk sizes only.",
        [
            *("Case", "Walk", "Preparation", "Ours", "Peer's preparation", "Peer"),
            *("Best recorded", "Ratio", "Target", "Met"),
        ],
    )
    ratios = []
    for name in names:
        problem = options.reseed(BUILDERS[name])()
        if reason := missing_package(problem):
            table.row(name, reason)
            continue
        ours, samples = our_mixing(problem)
        record = recorded.EFFECTIVE_DRAWS_PER_SECOND[name]
        rates, peer_cells = {"recorded": record.as_rate()}, (None, None)
        if options.peers:
            peer, result = peer_mixing(problem)
            if isinstance(result, Mixing):
                rates[peer] = result.effective_per_second
                peer_cells = result.preparation_seconds, attributed(rates[peer], peer)
            else:
                peer_cells = None, f"{result} ({peer})"
        best = max(rates, key=rates.__getitem__)
        ratios.append(ratio := ours.effective_per_second / rates[best])
        table.row(
            name,
            f"{samples.walk}{'' if samples.converged else ', not converged'}",
            ours.preparation_seconds,
            ours.effective_per_second,
            *peer_cells,
            attributed(rates["recorded"], record.peer),
            attributed(ratio, best),
            TARGET_RATIO,
            ratio >= TARGET_RATIO and bool(samples.converged),
        )
    print_geometric_mean(ratios, TARGET_MEAN_RATIO)


def model_to_samples(name: str) -> tuple[float, float]:
    """Wall-clock seconds and effective size of the first call that is large enough."""
    model_named(name)
    n = 2 * WANTED_SAMPLES  # the default thinning promises an effective size of about half
    for _ in range(3):
        seconds, samples = wall_timed(lambda n: our_sampler(name)(n, rng=0, workers=2), n)
        size = effective_size(samples.chains)
        if not 0 < size < WANTED_SAMPLES or seconds > TARGET_MODEL_SECONDS:
            break
        n = round(1.15 * n * WANTED_SAMPLES / size)
    return seconds, size


def sample_capped_mixture() -> cm.Samples:
    body = cm.Polytope(
        A_eq=np.ones((1, 10)), b_eq=[1.0], lower=np.zeros(10), upper=np.full(10, 0.2)
    )
    return cm.sample(body, WANTED_SAMPLES, rng=0, workers=1)


def print_from_scratch(options: Options) -> None:
    table = Table(
        "From a description to samples",
        "Seconds, preparation included: from the loaded model to 1,000 effective samples on two "
        "cores, and from a new polytope of 10 variables and one equality to 1,000 points on one.",
        ["Case", "Ours", "Effective size", "Best recorded", "Ratio", "Target", "Met"],
    )
    if options.wants(name := "iJO1366-from-model"):
        if reason := missing_package("iJO1366"):
            table.row(name, reason)
        else:
            seconds, size = model_to_samples("iJO1366")
            record = recorded.MODEL_TO_SAMPLES_SECONDS
            peer = attributed(record.as_time(), record.peer)
            ratio = attributed(record.as_time() / seconds, "recorded")
            met = seconds <= TARGET_MODEL_SECONDS and size >= WANTED_SAMPLES
            table.row(name, seconds, size, peer, ratio, TARGET_MODEL_SECONDS, met)
    if options.wants(name := "capped-mixture-10"):
        seconds = seconds_per_call(sample_capped_mixture)
        size = missing_package(None) or effective_size(sample_capped_mixture().chains)
        met = seconds <= TARGET_SMALL_SECONDS
        table.row(name, seconds, size, None, None, TARGET_SMALL_SECONDS, met)


def print_flux_means(options: Options) -> None:
    if not options.wants(name := "e_coli_core-means") or not options.peers:
        return
    table = Table(
        "Flux means beside hopsy",
        f"{LONG_RUN:,} draws each. The difference is in standard errors, as ArviZ gives them.",
        ["Case", "Fluxes that vary", "Largest difference", "Allowed", "Met"],
    )
    if find_spec("hopsy") is None:
        table.row(name, "hopsy is not installed")
        return
    import arviz

    (theirs,) = collect(partial(hopsy.long_run, "e_coli_core", LONG_RUN), 4 * PEER_LIMIT_SECONDS)
    ours = our_sampler("e_coli_core")(LONG_RUN, rng=0).points
    varies = np.ptp(ours, axis=0) > 0
    runs = [points[:, varies] for points in (ours, theirs)]
    errors = [arviz.mcse(arviz.convert_to_dataset(points[None]))["x"].values for points in runs]
    largest = float(np.max(abs(runs[0].mean(axis=0) - runs[1].mean(axis=0)) / np.hypot(*errors)))
    table.row(name, int(varies.sum()), largest, ALLOWED_ERRORS, largest <= ALLOWED_ERRORS)


def run(options: Options) -> None:
    print_mixing(options)
    print_from_scratch(options)
    print_flux_means(options)
