"""Space-filling designs: `design` beside k-means on 100,000 uniform points."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy.cluster.vq import kmeans2

import convexmeasure as cm

from ..cases.designs import Array, box, covering_radius, least_distance, mixture, range_scaled
from ..options import FRESH_SEED_OFFSET, Options
from ..report import Table
from ..timing import cpu_timed

UNIFORM_POINTS = 100_000
PROBES = 300_000
# Points and dimensions.
SIZES = (
    (5, 3),
    (7, 16),
    (12, 2),
    (15, 7),
    (25, 4),
    (36, 12),
    (64, 6),
    (120, 3),
    (150, 14),
    (500, 8),
)


def sizes(fresh: int | None) -> list[tuple[int, int]]:
    """Fresh ones have 5 to 500 points and 2 to 20 dimensions, each about log-uniform."""
    if fresh is None:
        return list(SIZES)
    rng = np.random.default_rng(FRESH_SEED_OFFSET + fresh)
    count = len(SIZES)
    points, dims = (np.arange(count) + rng.random((2, count))) / count
    dims = np.rint(2 * 10 ** rng.permutation(dims))
    return [(round(5 * 100**share), int(dim)) for share, dim in zip(points, dims, strict=True)]


def by_scipy(uniform: Array, n: int) -> Array:
    return np.asarray(kmeans2(uniform, n, minit="points", rng=0)[0])


def by_scikit_learn(uniform: Array, n: int) -> Array:
    from sklearn.cluster import KMeans

    return np.asarray(KMeans(n, random_state=0).fit(uniform).cluster_centers_)


def uniform_points(body: cm.Body, count: int, seed: int) -> Array:
    return range_scaled(body, cm.sample(body, count, rng=seed, workers=1, progress=False).points)


def run(options: Options) -> None:
    table = Table(
        "Designs",
        "Distances are in coordinates that each range from 0 to 1. The covering radius is the "
        f"greatest over {PROBES:,} other uniform points. Each ratio is ours over the better of "
        "scikit-learn's and SciPy's k-means in that measure. CPU seconds on one core are from a "
        "fresh body, and include the uniform points.",
        [
            *("Case", "Least distance", "Ratio", "Covering radius", "Ratio"),
            *("Seconds", "scikit-learn's", "SciPy's", "As good in both"),
        ],
    )
    peers: list[Callable[[Array, int], Array]] = []
    if options.peers:
        peers = [by_scikit_learn, by_scipy] if find_spec("sklearn") else [by_scipy]
    is_warm = False
    for n, dim in sizes(options.fresh):
        for family in (mixture, box):
            if not options.wants(name := f"{family.__name__}-{dim}d-{n}"):
                continue
            if not is_warm:
                # The first calls pay for imports.
                first = cm.design(mixture(2), 20, rng=0).points
                is_warm = all(len(peer(first, 2)) for peer in peers)
            make = options.reseed(partial(family, dim))
            seconds, own = cpu_timed(cm.design, make(), n, rng=0, workers=1, progress=False)
            drawing, uniform = cpu_timed(uniform_points, body := make(), UNIFORM_POINTS, 1)
            probes = uniform_points(body, PROBES, 2)
            points = range_scaled(body, own.points)
            gap, radius = least_distance(points), covering_radius(points, probes)
            if not peers:
                table.row(name, gap, None, radius, None, seconds)
                continue
            times, centers = zip(*(cpu_timed(peer, uniform, n) for peer in peers), strict=True)
            wider = gap / max(map(least_distance, centers))
            smaller = radius / min(covering_radius(each, probes) for each in centers)
            totals = [None] * (2 - len(peers)) + [drawing + each for each in times]
            table.row(name, gap, wider, radius, smaller, seconds, *totals, wider >= 1 >= smaller)
