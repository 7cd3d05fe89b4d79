"""Shrinks a design's holes by descent on a high power of the distance from probes to the design.

The probes are the points of the pool that are farthest from the design, and holes found from them.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize

from ..._bodies.constraints import Indices
from ..._inputs.arrays import Array
from .cloud import Cloud
from .separation import Springs
from .task import Task

# The holes of a design lie mostly at the boundary, so the pool is stretched by this against it.
STRETCH = 1.2
# The weight of the springs beside the log of the distance.
STIFFNESS = 60.0
# Evaluations for each start, and then in each round.
TRIAL_EVALUATIONS = 8
ROUND_EVALUATIONS = 12
# L-BFGS makes a first step of length 1, which is to be this share of the gap.
FIRST_STEP = 0.1
# The last power is `POWER + POWER_BY_DIM / dim`. In many dimensions a higher one would put all the
# weight on a few probes, and fit those.
POWER = 9.0
POWER_BY_DIM = 80.0
# A probe climbs by up to `CLIMB / dim²` of its distance, for the same reason.
CLIMB = 3.0


def descend(task: Task, starts: list[Array], gap: float, rounds: int) -> Iterator[Array]:
    """Better and better designs, from the start that does best in a short trial."""
    stretched = Cloud(task.body.move(task.pool, STRETCH * task.pool))
    count = len(task.pool) // 2
    last = POWER + POWER_BY_DIM / task.body.dim
    powers = np.geomspace(last / 2, last, rounds)
    some = Cloud(stretched.points[:count])
    trials = [_minimize(task, each, some, powers[0], gap, TRIAL_EVALUATIONS) for each in starts]
    _, points = min(trials, key=lambda trial: trial[0])
    holes = task.pool[:0]
    for power in powers:
        sites = task.sites(points)
        far = stretched.points[_greatest(stretched.nearest(sites)[1], count)]
        fresh = far[task.rng.choice(count, count // 4, replace=False)]
        holes, squares = _climb(task, np.vstack([fresh, holes]), sites)
        probes = Cloud(np.vstack([far, holes]))
        _, points = _minimize(task, points, probes, power, gap, ROUND_EVALUATIONS)
        holes = holes[_greatest(squares, count // 4)]
        yield points


def _greatest(values: Array, count: int) -> Indices:
    return np.argpartition(-values, count - 1)[:count]


def _climb(task: Task, probes: Array, sites: Array) -> tuple[Array, Array]:
    """Each probe steps away from its nearest site if that pays; with the squared distances."""
    owners, before = Cloud(probes).nearest(sites)
    lengths = CLIMB / task.body.dim**2 * task.rng.random((len(probes), 1))
    moved = task.body.move(probes, probes + lengths * (probes - sites[owners]))
    after = Cloud(moved).nearest(sites)[1]
    return np.where((after > before)[:, None], moved, probes), np.maximum(after, before)


def _minimize(
    task: Task, start: Array, probes: Cloud, power: float, gap: float, evaluations: int
) -> tuple[float, Array]:
    """`log(sum(distance**power)) / power` and the springs' energy; its value, and the design."""
    springs = Springs(start, task.fixed, gap)
    unit, stiffness = FIRST_STEP * gap, STIFFNESS / task.n

    def objective(steps: Array) -> tuple[float, Array]:
        task.call.check()
        sites = task.sites(start + unit * steps.reshape(start.shape))
        owners, squares = probes.nearest(sites)
        greatest = squares.max()
        ratios = squares / greatest
        weights = ratios ** (power / 2 - 1)
        total = weights @ ratios
        energy, slopes = springs.energy(sites)
        value = math.log(total) / power + math.log(greatest) / 2 + stiffness * energy
        gradient = stiffness * slopes - probes.pulls(sites, owners, weights)[0] / (total * greatest)
        return value, unit * gradient[: task.n].ravel()

    options = {"maxfun": evaluations, "gtol": 0.0, "ftol": 1e-6}
    found = minimize(objective, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options)
    return found.fun, task.body.move(start, start + unit * found.x.reshape(start.shape))
