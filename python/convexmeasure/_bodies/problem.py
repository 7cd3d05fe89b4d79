"""A located body and its density, as they cross into the core."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _core
from .._inputs.arrays import Array
from .geometry import Geometry
from .shapes import Affine, Facets, Shape


class Weight(NamedTuple):
    """One of the core's densities, at the image of a point under `into`."""

    kind: str
    parameters: dict[str, Array]
    into: Affine


@dataclass(frozen=True, eq=False)
class Target:
    """All that an executor's worker needs of a problem. With no weight it is uniform."""

    shape: Shape
    weight: Weight | None


@dataclass(frozen=True, eq=False)
class Problem:
    """The core plans, rounds and tunes within `core`, which refers to `target` only weakly."""

    target: Target
    core: _core.Problem

    @classmethod
    def of(cls, geometry: Geometry, weight: Weight | None = None) -> Problem:
        """The weight is given in the geometry's coordinates."""
        target = Target(geometry.shape, weight)
        core = _core.Problem(
            target, geometry.start, geometry.output, geometry.log_jacobian, geometry.unbounded_cause
        )
        return cls(target, core)

    @classmethod
    def of_point(cls, point: Array) -> Problem:
        """For a density that leaves only that."""
        nothing = np.zeros(0)
        target = Target(Facets(np.zeros((0, 0)), nothing), None)
        output = Affine(np.zeros((len(point), 0)), point)
        return cls(target, _core.Problem(target, nothing, output, 0.0, None))
