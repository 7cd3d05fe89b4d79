"""What every stage of a design works with."""

from dataclasses import dataclass

import numpy as np

from ..._inputs.arrays import Array
from ..._runtime.call import Call
from .scaled import ScaledBody


@dataclass(frozen=True, eq=False)
class Task:
    """To place `n` points. All points are rows, in the scaled body's coordinates."""

    body: ScaledBody
    n: int
    # Uniform points of the body.
    pool: Array
    # The points that exist already.
    fixed: Array
    rng: np.random.Generator
    call: Call

    def sites(self, points: Array) -> Array:
        """The new points, and then the fixed ones."""
        return np.concatenate([points, self.fixed])
