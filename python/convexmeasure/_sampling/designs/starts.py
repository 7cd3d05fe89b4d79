"""First designs, by Lloyd's method: each point is the centroid of its Voronoi cell."""

import numpy as np

from ..._inputs.arrays import Array
from .cloud import Cloud
from .task import Task

# Seeds are drawn in this many batches at most.
BATCHES = 64
# Lloyd's steps on a small cloud, and then as many on one that is this much larger.
STEPS = 8
GROWTH = 4
# Steps that overshoot the centroid converge faster. The last two do not, so they end inside.
OVERSHOOT = 1.7


def from_random_seeds(task: Task) -> Array:
    """Each seed is likely to be far from the earlier ones, and from the fixed points."""
    size = _cloud_size(task)
    first = task.rng.integers(len(task.pool) - size + 1)
    cloud = Cloud(task.pool[first : first + size])
    squares = cloud.nearest(task.fixed)[1] if len(task.fixed) else np.ones(size)
    seeds = []
    for count in np.diff(np.linspace(0, task.n, min(task.n, BATCHES) + 1).round().astype(int)):
        task.call.check()
        # The least keys are a draw without replacement, in proportion to the distance⁴.
        keys = task.rng.standard_exponential(size) / squares**2
        seeds.append(cloud.points[keys.argpartition(count)[:count]])
        squares = np.minimum(squares, cloud.nearest(seeds[-1])[1])
    return _finished(task, _lloyd(task, np.vstack(seeds), cloud))


def from_slices(task: Task) -> Array:
    """Cuts along the axes give the grids that suit a box, which random seeds seldom reach."""
    return _finished(task, _sliced(task.pool, task.n))


def _cloud_size(task: Task) -> int:
    return min(max(task.n * (20 + 5 * task.body.dim), 400), len(task.pool))


def _sliced(cloud: Array, count: int) -> Array:
    """The centroids of that many parts of equal size."""
    if count == 1:
        return np.asarray(cloud.mean(axis=0, keepdims=True))
    # In many dimensions, another axis is better than a third level on this one.
    share = count // (3 if count % 3 == 0 and cloud.shape[1] < 4 else 2)
    cut = len(cloud) * share // count
    order = cloud[:, cloud[:: len(cloud) // 2000 + 1].var(axis=0).argmax()].argpartition(cut)
    below, above = cloud[order[:cut]], cloud[order[cut:]]
    return np.vstack([_sliced(below, share), _sliced(above, count - share)])


def _finished(task: Task, points: Array) -> Array:
    points = _lloyd(task, points, Cloud(task.pool[: GROWTH * _cloud_size(task)]))
    return task.body.move(np.zeros_like(points), points)


def _lloyd(task: Task, points: Array, cloud: Cloud) -> Array:
    ones = np.ones(len(cloud.points))
    for step in range(STEPS):
        task.call.check()
        sites = task.sites(points)
        pulls, totals = cloud.pulls(sites, cloud.nearest(sites)[0], ones)
        to_centroids = (pulls / np.maximum(totals, 1)[:, None])[: task.n]
        points = points + (OVERSHOOT if step < STEPS - 2 else 1.0) * to_centroids
    return points
