"""Random inputs of `box_loglikelihood`, for its tests."""

import numpy as np

NAMES = ("lower", "upper", "mean", "cov", "A", "df")
CORE = {"lower": 1, "upper": 1, "mean": 1, "cov": 2, "A": 2, "df": 0}
INF = np.inf


def covariances(rng, dim, batch=()):
    root = rng.standard_normal((*batch, dim, dim + 3))
    return root @ root.swapaxes(-1, -2) / (dim + 3)


def problem(size, *, dim=None, df=False, observed=0.0, shared=(), batch=(6,), seed=0):
    """Random inputs whose rows differ in which limits are finite or observed, and the mask."""
    rng = np.random.default_rng(seed)
    leading = {name: () if name in shared else batch for name in NAMES}
    middle = rng.normal(0, 0.7, (*batch, size))
    mask = rng.random(middle.shape) < observed
    inputs = {
        "lower": np.where((rng.random(middle.shape) < 0.4) & ~mask, -INF, middle - 0.6),
        "upper": np.where(rng.random(middle.shape) < 0.4, INF, middle + 0.9),
        "mean": rng.normal(0, 0.3, (*leading["mean"], dim or size)),
        "cov": covariances(rng, dim or size, leading["cov"]),
    }
    if dim:
        inputs["A"] = rng.standard_normal((*leading["A"], size, dim)) / np.sqrt(dim)
    if df:
        inputs["df"] = np.asarray(rng.uniform(2, 50, leading["df"]))
    return inputs, mask if observed else None
