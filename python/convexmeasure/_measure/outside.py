"""The mass outside any body, by counting draws.

One minus an annealed mass would carry that mass's absolute error, which swamps a small complement.
"""

import math
import time

import numpy as np
from numpy.random import Generator

from .. import _core
from .._bodies.form import Form
from .._inputs.arrays import Array
from .._results.estimate import Estimate, warn
from .._runtime.call import Call

DEFAULT_DRAWS = 10_000_000
# Draws are judged in rounds of this many, and at least this many must fall outside.
ROUND, LEAST_HITS = 4096, 100
# In many dimensions a round is smaller, with this many coordinates in all.
MAX_ENTRIES = 2**21
# A membership test gets fewer points at once if they would take longer, so that limits are kept.
SECONDS_AT_ONCE = 0.05


def count_outside(
    standard: Form, df: float, rtol: float, most: int, seed: int, call: Call
) -> Estimate:
    """Under the standard Student t, from at most `most` draws."""
    dim = standard.constraints.ambient_dim
    size = min(ROUND, MAX_ENTRIES // dim)
    rng = np.random.default_rng(seed)
    hits = draws = 0
    at_once = 16
    shortfall = None
    with call.phase("counting of draws"):
        while shortfall is None and (hits < LEAST_HITS or 1.96 * _stderr(hits, draws) > rtol):
            points = _draw(rng, min(size, most - draws), dim, df)
            if not len(points):
                shortfall = _core.OUT_OF_WORK
            while len(points) and shortfall is None:
                began = time.monotonic()
                inside = standard.contains(points[:at_once])
                hits += int(np.count_nonzero(~inside))
                draws += len(inside)
                points = points[at_once:]
                if time.monotonic() - began < SECONDS_AT_ONCE / 2:
                    at_once = min(2 * at_once, ROUND)
                call.show(max(hits * (rtol / 1.96) ** 2, draws / most), 1.0)
                if call.deadline.seconds_left() <= 0:
                    shortfall = _core.OUT_OF_TIME
    if shortfall is not None:
        warn(f"the estimate is not converged: {_core.SHORTFALLS[shortfall]}")
    if not hits:
        # What no draw met has less than 3 of them, 19 times in 20.
        return Estimate(-math.inf, math.inf, False, "monte-carlo", draws, _ceiling=3 / draws)
    log_share = math.log(hits / draws)
    return Estimate(log_share, _stderr(hits, draws), shortfall is None, "monte-carlo", draws)


def _stderr(hits: int, draws: int) -> float:
    """Of the log share. Three more draws inside keep it honest where hardly any fell there."""
    return math.sqrt((draws - hits + 3) / (draws * hits))


def _draw(rng: Generator, count: int, dim: int, df: float) -> Array:
    points = rng.standard_normal((count, dim))
    if df < math.inf:
        points /= np.sqrt(np.maximum(rng.chisquare(df, (count, 1)) / df, 1e-260))
    return points
