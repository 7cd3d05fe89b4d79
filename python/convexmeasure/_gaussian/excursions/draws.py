"""Draws a field of mean zero, and finds the first of some sites that is at most its threshold."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._bodies.rows import Indices
from ..._densities.precision import Precision
from ..._inputs.arrays import Array, is_sparse
from ..._runtime.call import Call

# Dense draws are made in blocks of about this many numbers, which bounds the memory.
BLOCK_ENTRIES = 1 << 21

# From a least number of draws and a seed: the rank of the first failure in each draw, and in its
# mirror image. With no failure it is the number of sites.
type Simulator = Callable[[int, int], NDArray[np.int64]]


class SparseField:
    """By the columns of a sparse factor."""

    def __init__(self, precision: Precision, call: Call) -> None:
        self._core = precision.core
        self._call = call
        self.deviations = self._core.deviations(call)

    def simulator(self, sites: Indices, thresholds: Array) -> Simulator:
        """For these sites in this order."""
        failures = self._core.failures(sites.astype(np.int64), thresholds, self._call)
        return lambda pairs, seed: failures.of_draws(pairs, seed, self._call)


class DenseField:
    """By a root of the covariance, unless the sites are independent."""

    def __init__(self, cov: Any, dim: int, call: Call) -> None:
        self._call = call
        self._root = None
        if cov is not None and not is_sparse(cov) and cov.ndim:
            self._root = _core.covariance_root(cov, call)
        variances = 1.0 if cov is None else cov.diagonal() if cov.ndim else cov
        if np.min(variances) < 0:
            raise ValueError(f"cov has the negative variance {np.min(variances)}")
        self.deviations = np.sqrt(np.broadcast_to(variances, dim))

    def simulator(self, sites: Indices, thresholds: Array) -> Simulator:
        """For these sites in this order."""
        root = None if self._root is None else self._root[sites].T
        rank = len(sites) if root is None else len(root)
        at_once = max(BLOCK_ENTRIES // max(rank, len(sites)), 1)

        def simulate(pairs: int, seed: int) -> NDArray[np.int64]:
            stream = np.random.default_rng(seed)
            firsts = np.empty((pairs, 2), np.int64)
            for start in range(0, pairs, at_once):
                self._call.check()
                own = firsts[start : start + at_once]
                noise = stream.standard_normal((len(own), rank))
                draws = noise * self.deviations[sites] if root is None else noise @ root
                for mirror, fails in enumerate((draws <= thresholds, draws >= -thresholds)):
                    own[:, mirror] = np.where(fails.any(axis=1), fails.argmax(axis=1), len(sites))
            return firsts

        return simulate
