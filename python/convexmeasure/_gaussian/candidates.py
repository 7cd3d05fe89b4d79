"""The coordinates that compete for a maximum, and the ways to find each one's chance."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._core import Goal
from .._inputs.arrays import Array
from .._inputs.freedom import GAUSSIAN
from .._results.estimate import Records
from .._runtime.call import Call
from .batches import Boxes
from .boxes import probabilities
from .copies import ROUNDING, roots_of_differences

# The differences of one block of boxes hold about this many numbers, which bounds the memory.
BLOCK_ENTRIES = 1 << 22


@dataclass(frozen=True)
class Candidates:
    """A flat batch of Gaussian vectors, halved so that no difference of two overflows.

    A candidate is one coordinate of one member, and they are numbered member after member.
    """

    means: Array
    # For each covariance. Differences of a root's rows keep their digits, where those of
    # covariances would cancel.
    roots: Array
    deviations: Array
    # Which covariance each member has.
    cov_of: NDArray[np.intp]

    @classmethod
    def of(cls, given: Boxes, call: Call) -> Candidates:
        assert given.mean is not None
        dim = given.dim
        covs = np.eye(dim) if given.cov is None else given.cov
        numbers = np.arange(math.prod(covs.shape[:-2])).reshape(covs.shape[:-2])
        covs = covs.reshape(-1, dim, dim)
        roots = roots_of_differences(covs, call) / 2
        return cls(
            means=np.broadcast_to(given.mean / 2, (*given.shape, dim)).reshape(-1, dim),
            roots=roots.compress(roots.any(axis=(0, 1)), axis=2),
            deviations=np.sqrt(np.abs(covs.diagonal(axis1=1, axis2=2))) / 2,
            cov_of=np.broadcast_to(numbers, given.shape).ravel(),
        )

    @property
    def rank(self) -> int:
        """At least that of each covariance."""
        return int(self.roots.shape[2])

    def _noise(self, member: NDArray[np.intp] | int, own: NDArray[np.intp]) -> Array:
        """A copy whose mean differs by no more than this ties too."""
        size = np.maximum(
            np.abs(self.means[member, own]), self.deviations[self.cov_of[member], own]
        )
        return np.asarray(ROUNDING * size)

    def by_boxes(self, chosen: NDArray[np.intp], goal: Goal, call: Call) -> Records:
        """For each of those candidates, the box in which the others less this one are at most 0."""
        dim = self.means.shape[1]
        at_once = max(1, BLOCK_ENTRIES // dim**2)
        # An empty batch still makes one call, for its empty records.
        firsts = range(0, max(len(chosen), 1), at_once)
        others = np.arange(dim - 1)
        blocks = []
        for done, first in enumerate(firsts):
            block = chosen[first : first + at_once]
            member, own = np.divmod(block[:, None], dim)
            rest = others + (others >= own)
            gaps = self.roots[self.cov_of[member], rest] - self.roots[self.cov_of[member], own]
            leads = self.means[member, own] - self.means[member, rest]
            spread = gaps @ gaps.swapaxes(1, 2)
            is_copy = spread.diagonal(axis1=1, axis2=2) == 0
            leads[is_copy & (np.abs(leads) <= self._noise(member, own))] = 0.0
            boxes = Boxes(
                lower=np.full(dim - 1, -np.inf),
                upper=leads,
                mean=None,
                cov=spread,
                A=None,
                size=dim - 1,
                dim=dim - 1,
                shape=block.shape,
            )
            phase = call.shared_by(len(firsts) - done)
            blocks.append(probabilities(boxes, GAUSSIAN, "auto", goal.on_stream(first), phase))
        return np.concatenate(blocks)

    def by_counts(
        self, member: int, atol: float, goal: Goal, call: Call
    ) -> tuple[Records, float] | None:
        """For all of a member's candidates, from common draws, with a bound for any that never won.

        None if the draws cannot tell two of them apart.
        """
        mean, root = self.means[member], self.roots[self.cov_of[member]]
        # Of each set of copies only the highest is drawn. Adding 0 makes the two zeros alike.
        places: dict[bytes, int] = {}
        group = np.array([places.setdefault(row.tobytes(), len(places)) for row in root + 0.0])
        highest = np.full(len(places), -np.inf)
        np.maximum.at(highest, group, mean)
        rows = root[np.unique(group, return_index=True)[1]]
        found = _core.count_maxima(highest - highest.max(), rows, atol, goal, call)
        if found is None:
            return None
        records = found[0][group]
        is_behind = highest[group] - mean > self._noise(member, np.arange(len(mean)))
        records["log_value"][is_behind] = -np.inf
        records["log_stderr"][is_behind] = 0.0
        return records, found[1]

    def bounds(self, call: Call) -> Array:
        """For each candidate, a bound on its chance: that of beating its hardest rival alone."""
        from scipy.special import ndtr

        count, dim = self.means.shape
        bounds = np.empty((count, dim))
        at_once = max(1, BLOCK_ENTRIES // dim**2)
        rows_at_once = BLOCK_ENTRIES // dim
        for first in range(0, count, at_once):
            members = np.arange(first, min(first + at_once, count))
            roots, means = self.roots[self.cov_of[members]], self.means[members]
            units = np.abs(roots).max(axis=(1, 2), keepdims=True, initial=np.finfo(float).tiny)
            noise = self._noise(members[:, None], np.arange(dim))
            with np.errstate(over="ignore", under="ignore"):
                roots = roots / units
                # Enlarged by what rounding and underflow may take from their differences.
                squares = np.vecdot(roots, roots) * (1 + dim * ROUNDING) + 1e-300
                for start in range(0, dim, rows_at_once):
                    call.check()
                    own = slice(start, start + rows_at_once)
                    products = roots[:, own] @ roots.mT
                    spreads = np.sqrt(squares[:, own, None] + squares[:, None, :] - 2 * products)
                    leads = ((means + noise)[:, own, None] - means[:, None, :]) / units
                    worst = (leads / spreads).min(axis=2)
                    bounds[members, own] = np.where(worst < 0, ndtr(worst), 1.0)
        return bounds
