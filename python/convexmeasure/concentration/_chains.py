"""Independent chains of a walk, advanced a round at a time and thinned until they mix."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._bodies.body import Body, as_points
from .._bodies.constraints import Mask
from .._bodies.form import nearest
from .._bodies.shapes import Affine, preimage
from .._inputs.arrays import Array
from .._results.diagnostics import by_coordinate, effective_size
from .._runtime.call import Call, positive_integer
from .._runtime.goal import Rng, seed_from
from .._sampling.sample import draw

# Many chains give a steady error bar, and large batches to a vectorized membership test.
CHAINS, DRAWS = 128, 256
# A round has mixed when each chain is worth this many independent draws.
MIN_EFFECTIVE_DRAWS = 10
THIN_FACTOR = 3
# Of all chains together. A grid step among linear constraints is far cheaper than any other.
MAX_CHEAP_STEPS, MAX_STEPS = 2 * 10**9, 2 * 10**8


class Chains(ABC):
    """Draws have the shape (chain, draw, coordinate)."""

    def __init__(
        self, body: Body, max_steps: int | None, default: int, rng: Rng, call: Call
    ) -> None:
        self.geometry = body._geometry(call)
        self.call = call
        body._problem(call).core.require_finite()
        if self.geometry.dim == 0:
            raise ValueError("the body is a single point, so a walk cannot move")
        self.thin = 1
        self.steps = 0
        self.mixed = False
        self.max_steps = default if max_steps is None else positive_integer(max_steps, "max_steps")
        self._seeds = np.random.default_rng(seed_from(rng))

    @abstractmethod
    def _round(self, seed: int) -> Array: ...

    def advance(self) -> Array:
        """The next round."""
        self.call.check()
        self.steps += CHAINS * DRAWS * self.thin
        return self._round(seed_from(self._seeds))

    def rounds_left(self) -> int:
        """Within the limit on steps."""
        return max((self.max_steps - self.steps) // (CHAINS * DRAWS * self.thin), 0)

    def warm_up(self) -> Array:
        """Raise the thinning until a round mixes or the steps run short, and return that round."""
        while True:
            draws = self.advance()
            sizes = by_coordinate(effective_size, draws)
            if not np.ptp(draws, axis=1).any():
                raise ValueError("the walk never moved; a smaller step may fit inside the body")
            self.mixed = bool(np.nanmin(sizes) >= MIN_EFFECTIVE_DRAWS * CHAINS)
            if self.mixed or not self.lengthen():
                return draws

    def lengthen(self) -> bool:
        """Take the last round as unmixed, and raise the thinning. False if the steps run short."""
        self.mixed = False
        if has_room := self.rounds_left() >= 2 * THIN_FACTOR:
            self.thin *= THIN_FACTOR
        return has_room


class GridChains(Chains):
    """The lazy grid walk, in coordinates where the nodes are the integer points."""

    def __init__(
        self,
        body: Body,
        step: float,
        start: ArrayLike | None,
        max_steps: int | None,
        rng: Rng,
        call: Call,
    ) -> None:
        super().__init__(
            body, max_steps, MAX_STEPS if body._form.parts else MAX_CHEAP_STEPS, rng, call
        )
        geometry = self.geometry
        starts = geometry.start[None]
        if start is not None:
            points = as_points(start, body.ambient_dim, body.names, body._dimensions)
            points = points.reshape(-1, body.ambient_dim)
            if not len(points) or not body.contains(points).all():
                raise ValueError("start must be one or more points inside the body")
            starts = np.array([nearest(geometry.output, point) for point in points])
        frame = Affine(body._problem(call).core.user_axes(call).matrix * step, starts[0])
        self.shape = preimage(geometry.shape, frame)
        self.output = geometry.output.after(frame)
        nodes = frame.inverse()(starts).round()
        if not (inside := self.contains(nodes)).all():
            raise ValueError(
                f"the node nearest to start {inside.argmin()} is not inside the body; "
                "give a point farther from the boundary"
            )
        self.starts = np.unique(nodes, axis=0)
        self._nodes = self.starts[np.arange(CHAINS) * len(self.starts) // CHAINS]

    def contains(self, nodes: Array) -> Mask:
        """Whether each node is in the body."""
        return _core.contains(self.shape, np.ascontiguousarray(nodes), self.call)

    def _round(self, seed: int) -> Array:
        flat = _core.grid_nodes(self.shape, self._nodes, DRAWS, self.thin, seed, self.call)
        draws = flat.reshape(CHAINS, DRAWS, -1)
        self._nodes = draws[:, -1].copy()
        return draws


class SamplerChains(Chains):
    """One of the walks of `sample`, which runs in the rounded body and starts each round warm."""

    def __init__(self, body: Body, walk: str, max_steps: int | None, rng: Rng, call: Call) -> None:
        super().__init__(body, max_steps, MAX_STEPS, rng, call)
        self._body = body
        self._walk = walk

    def _round(self, seed: int) -> Array:
        count = CHAINS * DRAWS
        return draw(self._body, count, None, self._walk, CHAINS, self.thin, seed, self.call).chains
