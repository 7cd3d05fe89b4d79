"""The stages of a design, and how much work each of them gets.

Lloyd's method gives starts, and their spacing sets the gap that points must keep. Within that, a
high power of the distance to the design is minimised, which comes close to its covering radius.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..._inputs.arrays import Array
from .annealing import CHAINS_PER_POINT, anneal
from .descent import descend
from .separation import Springs, gaps
from .starts import from_random_seeds, from_slices
from .task import Task

# The gap is this much above the least in any start, and at least their median.
WIDENING = 1.05
# The work stops growing at this dimension, and the pool at these many points and numbers.
MAX_DIM = 20
MAX_POOL = 120_000
MAX_POOL_ENTRIES = 20_000_000
MIN_POOL_PER_POINT = 20
# A design with no more points than this, or coordinates in all, gets fewer starts and rounds.
TINY_POINTS, TINY_COORDINATES = 7, 32
# From these many points and dimensions, annealing leaves smaller holes than descent.
ANNEALED_POINTS = 40
ANNEALED_DIM = 5
# It needs at least the first of these many steps, and may find this many distances in all.
MIN_STEPS, MAX_STEPS = 300, 1100
MAX_DISTANCES = 1.8e9
# Steps at the end, that let the springs which are still short relax.
RELAXATIONS = 5


def pool_size(n: int, dim: int, ambient_dim: int) -> int:
    """How many uniform points guide a design of `n`."""
    wanted = 100 * n + 300 * min(dim, MAX_DIM) * math.sqrt(n)
    return int(max(min(wanted, MAX_POOL, MAX_POOL_ENTRIES / ambient_dim), MIN_POOL_PER_POINT * n))


def spread(task: Task) -> Iterator[Array]:
    """Better and better designs, so that a timeout can take the latest."""
    starts = [from_random_seeds(task)]
    yield starts[0]
    if steps := _annealing_steps(task):
        # Starts on a small cloud are less even than they could be, the more so in many dimensions.
        gap = WIDENING * _gap(task, starts[0])
        designs = anneal(task, starts[0], gap, steps)
    else:
        is_tiny = task.n * task.body.dim <= TINY_COORDINATES or task.n <= TINY_POINTS
        # The local optima of a small design differ much, and those of a large one hardly.
        more = 0 if task.n >= ANNEALED_POINTS else 1 if is_tiny else 2
        starts += [from_slices(task), *(from_random_seeds(task) for _ in range(more))]
        gap = max(_gap(task, start) for start in starts)
        designs = descend(task, starts, gap, rounds=3 if is_tiny else 4 if more else 8)
    for points in designs:
        yield points
    springs = Springs(points, task.fixed, gap)
    for _ in range(RELAXATIONS):
        points = task.body.move(points, springs.relaxed(task.sites(points))[: task.n])
    yield points


def _gap(task: Task, start: Array) -> float:
    own = gaps(start, task.fixed)
    # A lone point has no gap, but its steps still need a scale.
    return float(max(WIDENING * own.min(), np.median(own))) if np.isfinite(own[0]) else 1.0


def _annealing_steps(task: Task) -> int:
    """0 leaves the design to descent, which needs far fewer tests of membership."""
    n, dim = task.n, task.body.dim
    if n < ANNEALED_POINTS or dim < ANNEALED_DIM or not task.body.is_listed:
        return 0
    affordable = MAX_DISTANCES / (CHAINS_PER_POINT * n * (n + len(task.fixed)))
    steps = int(min(40 * math.sqrt(n * dim), 120 * dim, MAX_STEPS, affordable))
    return steps if steps >= MIN_STEPS else 0
