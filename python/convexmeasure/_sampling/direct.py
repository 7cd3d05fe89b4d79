"""Samplers that need no walk. They are called as the core's are."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._bodies.shapes import Affine
from .._inputs.arrays import Array
from .._runtime.call import Call, Settings

# Points are drawn in blocks of about this many numbers, which bounds the memory.
BLOCK_ENTRIES = 1 << 18


class Direct:
    """Independent draws."""

    walk = "direct"

    def chains_for(self, points: int) -> int:
        """A few, so that R-hat is defined."""
        return min(points, 4)

    def sample(
        self, out: Array, thin: int | None, seed: int, call: Settings
    ) -> tuple[int, bool, float]:
        """Fill `out`, of shape (chain, draw, coordinate)."""
        points, rng = out.reshape(-1, out.shape[2]), np.random.default_rng(seed)
        clock = Call(timeout=None if call[1] is None else max(call[1], 1e-9))
        rows = max(1, BLOCK_ENTRIES // out.shape[2])
        for block in np.split(points, range(rows, len(points), rows)):
            clock.check()
            block[...] = self._draw(len(block), rng)
        return 1, True, len(points)

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class OnePoint(Direct):
    """A body that is a single point."""

    point: Array

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.point


@dataclass(frozen=True, eq=False)
class DirectBall(Direct):
    """The image of the unit ball of a p-norm."""

    p: float
    output: Affine

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        # Coordinates of density exp(-|x|^p), over a norm that takes in one more, exponential, term.
        shape = (count, self.output.matrix.shape[1])
        x = rng.uniform(-1, 1, shape) * rng.standard_gamma(1 + 1 / self.p, shape) ** (1 / self.p)
        powers = (np.abs(x) ** self.p).sum(axis=1) + rng.standard_exponential(count)
        return self.output(x / powers[:, None] ** (1 / self.p))
