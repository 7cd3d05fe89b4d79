"""mvn-moments: Genz's method on a lattice, in C++."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..cases.gaussians import Case
from ..timing import cpu_timed

# The fewest it allows: one long lattice beats several short ones.
SHIFTS = 2


def integrate(case: Case, points: int, seed: int) -> tuple[float, float]:
    seconds, [probability] = integrate_rows([case], points, seed)
    return seconds, probability


def integrate_rows(cases: Sequence[Case], points: int, seed: int) -> tuple[float, list[float]]:
    import mvn_moments

    mean, order = np.zeros(len(cases[0].cov)), mvn_moments.Order.ZEROTH

    def solve() -> list[Any]:
        solver = _solver(points, seed)
        return [solver.compute(mean, c.cov, c.lower, c.upper, order=order).zeroth for c in cases]

    return cpu_timed(solve)


def covariance(case: Case, points: int, seed: int) -> tuple[float, np.ndarray]:
    """Of the truncated distribution."""
    solver = _solver(points, seed)
    mean = np.zeros(len(case.cov))
    seconds, raw = cpu_timed(solver.compute, mean, case.cov, case.lower, case.upper)
    return seconds, (raw.second - np.outer(raw.first, raw.first) / raw.zeroth) / raw.zeroth


def _solver(points: int, seed: int) -> Any:
    import mvn_moments

    config = mvn_moments.MomentsConfig()
    config.genz.samples, config.genz.shifts = points, SHIFTS
    return mvn_moments.MomentsSolver(config=config, seed=seed)
