"""Kinds of multiple comparisons among groups of unequal sizes."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.special import stdtrit

import convexmeasure as cm

from ..cases.draws import log_uniform, pick, size_between
from ..cases.factors import factor_event
from ..cases.polyhedra import polygon_event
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


def shifted_critical_value(rng: Generator) -> Problem:
    """With a mean, and with limits of unlike sizes, so that a few tests can decide alone."""
    size, two_sided = size_between(rng, 6, 10), coin(rng)
    df = degrees_of_freedom(rng) if coin(rng, 0.3) else None
    level = pick(rng, (0.05, 0.5, 0.9, 0.95, 0.99))
    residuals, loadings = log_uniform(rng, 0.1, 3, size), rng.normal(0, 1, (size, 1))
    mean = rng.normal(0, pick(rng, (0.3, 3.0)), size)
    scale = log_uniform(rng, pick(rng, (0.2, 1.0)), 1, size)
    deviations = np.hypot(loadings[:, 0], residuals)

    def excess(limit: float) -> float:
        lower = -limit * scale if two_sided else np.full(size, -np.inf)
        ends = ((end - mean) / deviations for end in (lower, limit * scale))
        event = factor_event(loadings / deviations[:, None], residuals / deviations, *ends)
        return event.log_probability(df, outside=True) - math.log1p(-level)

    # One side of one test gives one end, and Bonferroni's bound the other.
    centers = np.abs(mean) if two_sided else mean
    quantiles = -stdtrit(df or np.inf, [[1 - 0.9 * level], [(1 - level) / (2 * size)]])
    low, high = ((centers + deviations * quantiles) / scale).max(axis=1)
    exact = brentq(excess, max(low, 1e-3) if two_sided else low, high, xtol=1e-11)
    arguments = {"level": level, "cov": loadings @ loadings.T + np.diag(residuals**2)}
    arguments |= {"mean": mean, "scale": scale, "two_sided": two_sided}
    arguments |= given(df=df, rtol=pick(rng, (0.03, 0.01, None)))
    shape = f"{size} tests, level {level}, {1 + two_sided}-sided" + (f", df={df}" if df else "")
    return Problem(
        cm.critical_value, arguments, exact, shape, draw_shortcuts(rng), read_critical_value
    )


def read_share(found: cm.Estimate, member: int) -> Reading:
    """On the scale of the probability itself, which may be reported as 0."""
    own = found[member]
    low, high = own.interval()
    stderr = own.value * own.log_stderr if own.value else high / 2
    return Reading(own.value, stderr, (low, high), own.converged, own.method)


def maximum(rng: Generator, sizes: tuple[int, int], atols: Sequence[float] = ()) -> Problem:
    """One coordinate of the result is judged, the same in every run."""
    size = size_between(rng, *sizes)
    deviations = log_uniform(rng, pick(rng, (0.03, 0.5)), 1, size)
    mean = deviations * rng.normal(0, pick(rng, (0.5, 2.0)), size)
    own = pick(rng, (int(mean.argmax()), int(rng.integers(size))))
    loadings, leads = np.full((size - 1, 1), deviations[own]), mean[own] - np.delete(mean, own)
    event = factor_event(loadings, np.delete(deviations, own), np.full(size - 1, -np.inf), leads)
    # A term that all coordinates share changes no ranking.
    arguments = {"mean": mean, "cov": np.diag(deviations**2) + rng.random()}
    exact, shape = event.log_probability(), f"coordinate {own} of {size}"
    if atols:
        arguments["atol"] = pick(rng, atols)
        read = partial(read_share, member=own)
        return Problem(cm.probability_of_maximum, arguments, math.exp(exact), shape, True, read)
    arguments |= given(rtol=pick(rng, USUAL))
    read = partial(read_estimate, member=own)
    return Problem(cm.probability_of_maximum, arguments, exact, shape, draw_shortcuts(rng), read)


def smooth_maximum(rng: Generator) -> Problem:
    """A process of rank 2 at uneven points: each one's region is a polygon."""
    size = size_between(rng, 20, 200)
    angles = np.sort(rng.uniform(0, pick(rng, (0.3, 3.0)), size))
    mean = pick(rng, (0.0, 1.0, 5.0)) * np.cos(angles - rng.uniform(0, 3))
    mean -= pick(rng, (0.0, 0.5)) * (angles - angles.mean()) ** 2
    own = pick(rng, (0, int(mean.argmax()), int(rng.integers(size))))
    # A rival at the angle `b` leads by `2 sin((b - a) / 2)` times the row at `(a + b) / 2`.
    others = np.delete(angles, own)
    ends = (mean[own] - np.delete(mean, own)) / (2 * np.sin((others - angles[own]) / 2))
    is_after = others > angles[own]
    lower, upper = np.where(is_after, -np.inf, ends), np.where(is_after, ends, np.inf)
    event = polygon_event((others - others.mean()) / 2, lower, upper)
    arguments = {"mean": mean, "cov": np.cos(np.subtract.outer(angles, angles))}
    arguments["atol"] = pick(rng, (0.01, 0.003, 0.001))
    exact, shape = math.exp(event.log_probability()), f"point {own} of {size}"
    read = partial(read_share, member=own)
    return Problem(cm.probability_of_maximum, arguments, exact, shape, True, read)


KINDS = {
    "critical-value": Kind(critical_value, 7),
    "critical-value-shifted": Kind(shifted_critical_value, 6),
    "maximum": Kind(partial(maximum, sizes=(7, 12)), 10),
    "maximum-atol": Kind(partial(maximum, sizes=(7, 40), atols=(0.01, 0.003, 0.001, 3e-4)), 8),
    "maximum-smooth": Kind(smooth_maximum, 8),
}
