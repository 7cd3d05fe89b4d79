"""Shrinks the holes of a large design in many dimensions, which no fixed probes could all find.

Metropolis chains follow the density `distance**power`, where the distance is to the design. Their
steps from the design are then a stochastic gradient of that density's integral. The power rises.
"""

from collections.abc import Iterator

import numpy as np

from ..._inputs.arrays import Array
from .cloud import Cloud
from .separation import Springs
from .task import Task

CHAINS_PER_POINT = 20
# The last power is `POWER + POWER_PER_DIM * dim`, and is reached after this share of the steps.
POWER = 10.0
POWER_PER_DIM = 3.0
RAMP = 0.4
# The share of a Newton step that is taken, until it fades over the last third of the steps.
RATE = 0.3
# In each step, one chain in this many proposes a point of the pool, and so may reach another hole.
JUMP_ONE_IN = 10
# The neighbours are found afresh after this many steps.
ROUND_STEPS = 25
# Lines that keep an equality, out of all the differences of two axes.
MAX_LINES = 256


def anneal(task: Task, points: Array, gap: float, steps: int) -> Iterator[Array]:
    """Better and better designs."""
    dim = task.body.dim
    chains = Chains(task)
    per_site = len(chains.points) / (task.n + len(task.fixed))
    last = POWER + POWER_PER_DIM * dim
    for first in range(0, steps, ROUND_STEPS):
        springs = Springs(points, task.fixed, gap)
        for step in range(first, min(first + ROUND_STEPS, steps)):
            task.call.check()
            power = 2 + (last - 2) * min(1.0, step / (RAMP * steps))
            pulls = chains.advance(task.sites(points), power)[: task.n]
            # The integral's curvature is about `1 + power / dim` times that of Lloyd's method.
            rate = RATE / (1 + power / dim) * min(1.0, 3 * (1 - step / steps)) ** 2
            targets = points + rate / per_site * pulls
            points = task.body.move(points, springs.relaxed(task.sites(targets))[: task.n])
        yield points


class Chains:
    """Points of the body that gather in the holes of a design."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.points = task.pool[: CHAINS_PER_POINT * task.n].copy()
        lines = task.body.axes
        self._lines_per_step = 2
        if len(lines) > task.body.dim:
            # In a mixture, one share can rise only as another falls.
            first, second = lines[task.rng.integers(len(lines), size=(2, MAX_LINES))]
            lines, self._lines_per_step = first - second, 1
        lines = lines[lines.any(axis=1)]
        self._lines = lines / np.linalg.norm(lines, axis=1, keepdims=True)
        places = self._lines @ self.points.T
        self._low, self._high = places.min(axis=1), places.max(axis=1)

    def advance(self, sites: Array, power: float) -> Array:
        """One Metropolis step; for each site, the sum of the steps to the chains in its cell."""
        count = len(self.points)
        proposals = self._proposals()
        inside = np.flatnonzero(self._task.body.contains(proposals))
        proposals = proposals[inside]
        both = Cloud(np.concatenate([self.points, proposals]))
        owners, squares = both.nearest(sites)
        log_ratios = power / 2 * np.log(squares[count:] / squares[inside])
        is_accepted = log_ratios > -self._task.rng.standard_exponential(len(inside))
        self.points[inside[is_accepted]] = proposals[is_accepted]
        weights = np.concatenate([np.ones(count), is_accepted.astype(float)])
        weights[inside[is_accepted]] = 0.0
        return both.pulls(sites, owners, weights)[0]

    def _proposals(self) -> Array:
        """Each chain's place along a line is drawn afresh, from the body's whole range."""
        rng, pool, moved = self._task.rng, self._task.pool, self.points
        for _ in range(self._lines_per_step):
            chosen = rng.integers(len(self._lines), size=len(moved))
            lines = self._lines.take(chosen, axis=0)
            places = rng.uniform(self._low[chosen], self._high[chosen])
            moved = moved + lines * (places - np.einsum("ij,ij->i", moved, lines))[:, None]
        jumping = moved[rng.integers(JUMP_ONE_IN) :: JUMP_ONE_IN]
        jumping[:] = pool.take(rng.integers(len(pool), size=len(jumping)), axis=0)
        return moved
