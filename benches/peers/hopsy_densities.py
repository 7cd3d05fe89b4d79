"""hopsy on a Python log density, with whichever of its proposals mixes fastest."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..cases.posteriors import Posterior
from ..mixing import effective_size
from ..timing import cpu_timed, size_for

PLAIN = (
    "GaussianCoordinateHitAndRunProposal",
    "GaussianHitAndRunProposal",
    "AdaptiveMetropolisProposal",
    "BilliardAdaptiveMetropolisProposal",
    "DikinWalkProposal",
)
WITH_GRADIENT = ("BilliardMALAProposal", "CSmMALAProposal")
PILOT_SECONDS, RUN_SECONDS = 0.4, 4.0
TUNING_ROUNDS, TUNING_STEPS, ACCEPTANCE = 12, 100, 0.3
KEPT_DRAWS = 2000


class Model:
    """The case in the coordinates where its covariance is the identity, which favours hopsy."""

    def __init__(self, case: Posterior, root: np.ndarray, center: np.ndarray) -> None:
        self.case, self.root, self.center = case, root, center

    def log_density(self, y: np.ndarray) -> float:
        return float(self.case.log_density((self.root @ y + self.center)[None])[0])

    def log_gradient(self, y: np.ndarray) -> np.ndarray:
        return self.case.gradient((self.root @ y + self.center)[None])[0] @ self.root

    def log_curvature(self, y: np.ndarray) -> np.ndarray:
        return np.eye(len(y))


def rates(build: Callable[[], Posterior], draws: np.ndarray) -> Iterator[tuple[str, float]]:
    """The best proposal and its effective draws a second: with no gradient, and then of all.

    `draws` of the case give hopsy its start and its rounding for free.
    """
    import hopsy

    case = build()
    root, center = np.linalg.cholesky(np.cov(draws.T)), draws.mean(axis=0)
    problem = hopsy.Problem(case.A @ root, case.b - case.A @ center, Model(case, root, center))
    start = np.linalg.solve(root, draws[0] - center)
    best = ("", 0.0)
    for names in (PLAIN, WITH_GRADIENT):
        runs = {name: partial(_rate, _tuned(hopsy, problem, name, start), root) for name in names}
        name = max(runs, key=lambda name: runs[name](PILOT_SECONDS, _by_jumps))
        best = max(best, (name, runs[name](RUN_SECONDS, effective_size)), key=lambda pair: pair[1])
        yield best


def _tuned(hopsy: Any, problem: Any, name: str, start: np.ndarray) -> Any:
    """From the draws and their thinning to the acceptance and the chain."""
    chain = hopsy.MarkovChain(problem, getattr(hopsy, name), starting_point=start)
    walk = partial(hopsy.sample, chain, hopsy.RandomNumberGenerator(0))
    for _ in range(TUNING_ROUNDS):
        accepted, _ = walk(TUNING_STEPS)
        # The adaptive proposals have no step size to set.
        if hasattr(chain.proposal, "stepsize"):
            chain.proposal.stepsize *= np.exp(2 * (accepted[0] - ACCEPTANCE))
    return walk


def _by_jumps(chains: np.ndarray) -> float:
    """A short run has too few effective draws to count, but its jumps show its speed."""
    return float(np.square(np.diff(chains[0], axis=0)).sum())


def _rate(
    walk: Any, root: np.ndarray, seconds: float, judge: Callable[[np.ndarray], float]
) -> float:
    steps = size_for(seconds / 10, lambda steps: cpu_timed(walk, 1, steps)[0], 20, 10**7) * 10
    thinning = -(-steps // KEPT_DRAWS)
    taken, (_, chains) = cpu_timed(walk, steps // thinning, thinning)
    return judge(chains if judge is _by_jumps else chains @ root.T) / taken
