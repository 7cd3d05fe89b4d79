"""Kinds of multiple comparisons among groups of unequal sizes."""

import math
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.special import stdtrit

import convexmeasure as cm

from ..cases.draws import log_uniform, pick, size_between
from ..cases.factors import factor_event
from .boxes import USUAL, degrees_of_freedom
from .problem import Kind, Problem, Reading, coin, draw_shortcuts, given, read_estimate


def read_critical_value(found: cm.CriticalValue) -> Reading:
    return Reading(found.value, found.stderr, found.interval(), found.converged, "not reported")


def critical_value(rng: Generator) -> Problem:
    """Dunnett's test. Groups much larger than the control are near-copies of one another."""
    size, two_sided = size_between(rng, 6, 12), coin(rng)
    df = degrees_of_freedom(rng) if coin(rng) else None
    level = pick(rng, (0.5, 0.9, 0.95, 0.95, 0.99, 0.999))
    variances = log_uniform(rng, pick(rng, (0.005, 0.3)), 10, size)
    deviations = np.sqrt(1 + variances)
    loadings, residuals = 1 / deviations[:, None], np.sqrt(variances) / deviations

    def excess(limit: float) -> float:
        upper = np.full(size, limit)
        lower = -upper if two_sided else np.full(size, -np.inf)
        event = factor_event(loadings, residuals, lower, upper)
        return event.log_probability(df, outside=True) - math.log1p(-level)

    # One test alone gives one end, and Bonferroni's bound the other.
    tail = (1 - level) / (2 if two_sided else 1)
    exact = brentq(excess, *-stdtrit(df or np.inf, [tail, tail / size]), xtol=1e-11)
    arguments = {"level": level, "cov": 1 + np.diag(variances), "two_sided": two_sided}
    arguments |= given(df=df, rtol=pick(rng, (0.03, None, None)))
    shape = f"{size} groups, level {level}, {1 + two_sided}-sided" + (f", df={df}" if df else "")
    return Problem(
        cm.critical_value, arguments, exact, shape, draw_shortcuts(rng), read_critical_value
    )


def maximum(rng: Generator) -> Problem:
    """One coordinate of the result is judged, the same in every run."""
    size = size_between(rng, 7, 12)
    deviations = log_uniform(rng, pick(rng, (0.03, 0.5)), 1, size)
    mean = deviations * rng.normal(0, pick(rng, (0.5, 2.0)), size)
    own = pick(rng, (int(mean.argmax()), int(rng.integers(size))))
    loadings, leads = np.full((size - 1, 1), deviations[own]), mean[own] - np.delete(mean, own)
    event = factor_event(loadings, np.delete(deviations, own), np.full(size - 1, -np.inf), leads)
    # A term that all coordinates share changes no ranking.
    arguments = {"mean": mean, "cov": np.diag(deviations**2) + rng.random()}
    arguments |= given(rtol=pick(rng, USUAL))
    exact, shape = event.log_probability(), f"coordinate {own} of {size}"
    read = partial(read_estimate, member=own)
    return Problem(cm.probability_of_maximum, arguments, exact, shape, draw_shortcuts(rng), read)


KINDS = {"critical-value": Kind(critical_value, 7), "maximum": Kind(maximum, 10)}
