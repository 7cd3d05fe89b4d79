"""A located body and its density, as they cross into the core."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _core
from .._inputs.arrays import Array
from .._inputs.compiled import UserFunction
from .._runtime.call import Call
from .geometry import Geometry
from .shapes import Affine, Facets, Shape


class Weight(NamedTuple):
    """One of the core's densities, at the image of a point under `into`."""

    kind: str
    parameters: dict[str, Array]
    into: Affine


class Called(NamedTuple):
    """A user's log density at the image of a point, clipped to the bounds."""

    function: UserFunction
    gradient: UserFunction | None
    lower: Array
    upper: Array
    into: Affine


class Multiplied(NamedTuple):
    """The product of densities at the image of a point."""

    factors: list[AnyWeight]
    into: Affine


class OnLogShares(NamedTuple):
    """A Dirichlet density times another of the shares, in the coordinates of `ByLogShares`."""

    equalities: Array
    alpha: Array
    other: AnyWeight | None
    into: Affine


type AnyWeight = Weight | Called | Multiplied | OnLogShares


@dataclass(frozen=True, eq=False)
class Target:
    """All that an executor's worker needs of a problem. With no weight it is uniform."""

    shape: Shape
    weight: AnyWeight | None


class Chart(NamedTuple):
    """From the points of a `ByLogShares` to the first `dim` of their shares."""

    equalities: Array
    dim: int

    def __call__(self, points: Array, call: Call) -> Array:
        shares = _core.shares_from_logs(self.equalities, points.reshape(-1, points.shape[-1]), call)
        return np.ascontiguousarray(shares.reshape(points.shape)[..., : self.dim])


@dataclass(frozen=True, eq=False)
class Problem:
    """The core plans, rounds and tunes within `core`, which refers to `target` only weakly."""

    target: Target
    core: _core.Problem
    # What is left to do to the core's points, if they are not the user's.
    chart: Chart | None = None

    @classmethod
    def of(
        cls, geometry: Geometry, weight: AnyWeight | None = None, log_factor: float = 0.0
    ) -> Problem:
        """The weight is given in the geometry's coordinates, and lacks that constant factor."""
        target = Target(geometry.shape, weight)
        log_factor += geometry.log_jacobian
        core = _core.Problem(
            target, geometry.start, geometry.output, log_factor, geometry.unbounded_cause
        )
        return cls(target, core)

    @classmethod
    def of_point(cls, point: Array) -> Problem:
        """For a density that leaves only that."""
        nothing = np.zeros(0)
        target = Target(Facets(np.zeros((0, 0)), nothing), None)
        output = Affine(np.zeros((len(point), 0)), point)
        return cls(target, _core.Problem(target, nothing, output, 0.0, None))
