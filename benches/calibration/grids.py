"""The grid walk in small lopsided polytopes, against its whole transition matrix."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.spatial.distance import cdist

import convexmeasure as cm
from convexmeasure import concentration

from .problem import UNNAMED_METHOD, Kind, Problem, Reading, coin

MAX_DIM, MAX_SIDE = 6, 12
# Of the box before it is cut, and of the part that the walk reaches.
MAX_BOX_NODES, NODES = 20_000, (6, 1500)
SLOWNESS = 16


class Grid(NamedTuple):
    """The nodes that the walk reaches from the first, and its chances to move between them."""

    body: cm.Polytope
    step: float
    nodes: np.ndarray
    moves: np.ndarray
    parts: dict[str, Any]

    def problem(self, function: Any, exact: float, shortcuts: bool, **arguments: Any) -> Problem:
        arguments |= {"body": self.body, "start": self.nodes[0]}
        shape = f"{len(self.nodes)} nodes in {self.nodes.shape[1]} dimensions"
        return Problem(
            function, arguments, exact, shape, shortcuts, read_measurement, parts=self.parts
        )


def read_measurement(found: concentration.Measurement) -> Reading:
    return Reading(found.value, found.stderr, found.interval(), found.converged, UNNAMED_METHOD)


def draw_grid(rng: Generator) -> Grid:
    """A box with cuts, often down to a simplex, where the slowest mode is far from linear."""
    dim = int(rng.integers(2, MAX_DIM + 1))
    step = 10 ** rng.uniform(-3, 3)
    while True:
        sides = rng.integers(2, MAX_SIDE + 1, dim)
        if math.prod(sides) > MAX_BOX_NODES:
            continue
        cells = np.indices(sides).reshape(dim, -1).T + 0.5
        A = rng.lognormal(0, 0.3, (1, dim)) if coin(rng) else rng.normal(size=(dim, dim))
        b = np.quantile(cells @ A.T, rng.uniform(0.05, 1) ** (1 / len(A)), axis=0)
        # No node may lie on a cut.
        b += rng.uniform(0, 0.1)
        cells = cells[(cells @ A.T < b).all(axis=1)]
        if not NODES[0] <= len(cells) <= NODES[1]:
            continue
        moves = (cdist(cells, cells, "cityblock") == 1) / (4 * dim)
        if connected_components(moves)[0] == 1:
            parts = {"A": A, "b": step * b, "lower": 0, "upper": step * sides}
            return Grid(cm.Polytope(**parts), step, step * cells, moves, parts)


def relaxation(rng: Generator) -> Problem:
    grid = draw_grid(rng)
    gap = np.linalg.eigvalsh(laplacian(grid.moves))[1]
    # With shortcuts, grids as small as these are listed and not walked.
    return grid.problem(
        concentration.relaxation_time, 1 / gap, coin(rng), walk=cm.GridWalk(grid.step)
    )


def conductance(rng: Generator) -> Problem:
    grid = draw_grid(rng)
    normal = rng.normal(size=grid.nodes.shape[1])
    heights = grid.nodes @ normal
    # Midway between two nodes, with at least one on each side.
    rank = int(len(heights) * rng.uniform(0.02, 0.6))
    offset = float(np.sort(heights)[rank : rank + 2].mean())
    above = heights > offset
    exact = grid.moves[above][:, ~above].sum() / min(above.sum(), (~above).sum())
    cut = {"normal": normal, "offset": offset, "step": grid.step}
    return grid.problem(concentration.conductance, float(exact), True, **cut)


KINDS = {
    "grid-relaxation": Kind(relaxation, 20, SLOWNESS),
    "grid-conductance": Kind(conductance, 10, SLOWNESS),
}
