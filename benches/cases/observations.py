"""Events with further rows that are known exactly, and enter by their density.

The observed rows are ``L W`` and the others ``A Z + B W``, for a standard normal or t vector
``(Z, W)``. Given `W`, the others are ``A Z`` shifted, so any event can be the conditional one.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import stats

from .draws import pick, skewed_map
from .events import Event


def with_observed(
    rng: Generator, event: Event, count: int, df: float | None
) -> tuple[Event, float]:
    """The joint event, and the log density of its `count` observed rows.

    Those have unit variance and equal limits. Given them, the joint event has the probability
    that `event` has with ``df + count`` degrees of freedom.
    """
    rows, dim = event.A.shape
    root = skewed_map(rng, count, pick(rng, (2.0, 30.0)))
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    slopes = pick(rng, (0.3, 2.0)) * rng.standard_normal((rows, count))
    known = pick(rng, (1.0, 3.0)) * rng.standard_normal(count)
    if df is None:
        scale, log_density = 1.0, stats.norm.logpdf(known).sum()
    else:
        scale = math.sqrt((df + known @ known) / (df + count))
        log_density = stats.multivariate_t(np.zeros(count), df=df).logpdf(known)
    joint = replace(
        event,
        A=np.block([[event.A, slopes], [np.zeros((count, dim)), root]]),
        lower=np.r_[slopes @ known + scale * event.lower, root @ known],
        upper=np.r_[slopes @ known + scale * event.upper, root @ known],
    )
    return joint, float(log_density - np.linalg.slogdet(root).logabsdet)
