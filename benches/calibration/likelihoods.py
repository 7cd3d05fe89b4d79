"""Families for `box_loglikelihood`. It has no tolerance, and is no part of the default study."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import stdtrit

import convexmeasure as cm

from ..cases import classical, gaussians
from ..cases.draws import pick
from .problem import Kind, Problem, Reading

# The independent shifts of its point set from which `box_loglikelihood` takes its standard error.
REPLICAS = 8

FAMILIES: dict[str, tuple[Callable[[int], gaussians.Case], tuple[int, ...]]] = {
    "equicorrelated": (gaussians.equicorrelated, (6, 20, 50)),
    "two-factor-tail": (lambda n: gaussians.two_factor(n, 2.0, np.inf, n), (6, 12)),
    "autoregressive": (lambda n: gaussians.autoregressive(n, 0.8, -1.5, 1.5), (6, 25, 60)),
    "probit": (lambda n: gaussians.probit_choices(n, 1, n)[0], (6, 10)),
    "bridge": (classical.bridge, (7, 20, 40)),
}


def box_loglikelihood(*, timeout: float | None = None, **arguments: Any) -> cm.LogLikelihood:
    """Its work is fixed, so it takes no timeout."""
    return cm.box_loglikelihood(**arguments)


def read(found: cm.LogLikelihood) -> Reading:
    value, stderr = float(found.log_value), float(found.log_stderr)
    reach = stdtrit(REPLICAS - 1, 0.975) * stderr
    return Reading(value, stderr, (value - reach, value + reach), True, "not reported")


def likelihood(rng: Generator, family: str) -> Problem:
    make, sizes = FAMILIES[family]
    case = make(pick(rng, sizes))
    arguments = {"lower": case.lower, "upper": case.upper, "cov": case.cov}
    arguments["n_points"] = pick(rng, (256, 1024, 4096))
    shape = f"{len(case.cov)} dimensions"
    return Problem(box_loglikelihood, arguments, case.log_probability, shape, read=read)


KINDS = {f"loglikelihood-{name}": Kind(partial(likelihood, family=name), 6) for name in FAMILIES}
