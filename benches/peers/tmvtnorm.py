"""R's tmvtnorm: the moments of a Gaussian in a box, and Gibbs sampling."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..cases.gaussians import Case
from .r_session import Session, session
from .samplers import Mixing, best_rate

THINNINGS = (1, 3, 9)
WARM_UP_DRAWS = 1000


def mixing(case: Case) -> Iterator[Mixing]:
    with session("tmvtnorm", case) as r:
        preparation = prepare(r)
        yield Mixing(preparation, best_rate([partial(draw, r, step) for step in THINNINGS]))


def covariance(case: Case) -> Iterator[tuple[float, np.ndarray]]:
    """Of the truncated distribution, at the default settings."""
    with session("tmvtnorm", case) as r:
        call = "mtmvnorm(numeric(nrow(sigma)), sigma, lower, upper)"
        seconds, values = r.evaluate(f"set.seed(0); {call}$tvar")
        yield seconds, values.reshape(case.cov.shape)


def sweep_rate(case: Case, means: np.ndarray, starts: np.ndarray) -> Iterator[float]:
    """Rows a second, for one sweep at each mean. A call takes only one mean."""
    with session("tmvtnorm", case) as r:
        r.assign("means", means)
        r.assign("starts", starts)
        # For a single sweep the covariance is faster than the precision.
        sweep = _gibbs(1, "start.value = starts[i, ]", law="mean = means[i, ], sigma = sigma")
        yield len(means) / r.evaluate(f"sapply(seq_len(nrow(means)), function(i) {sweep})")[0]


def prepare(r: Session) -> float:
    """Given the precision matrix, the sampler need not invert a submatrix for each variable."""
    return r.evaluate(
        "set.seed(0); H <- chol2inv(chol(sigma)); "
        f"start <- {_gibbs(1, f'burn.in.samples = {WARM_UP_DRAWS}')}[1, ]"
    )[0]


def draw(r: Session, thinning: int, draws: int) -> tuple[float, np.ndarray]:
    seconds, values = r.evaluate(_gibbs(draws, f"start.value = start, thinning = {thinning}"))
    return seconds, values.reshape(-1, draws).T[None]


def _gibbs(draws: int, arguments: str, law: str = "mean = numeric(nrow(H)), H = H") -> str:
    box = f"{law}, lower = lower, upper = upper"
    return f"rtmvnorm({draws}, {box}, algorithm = 'gibbs', {arguments})"
