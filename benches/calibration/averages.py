"""Kinds of means and covariances. One entry of each result is judged, the same in every run."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

import convexmeasure as cm

from ..cases import limits
from ..cases.draws import log_uniform, pick, signs, size_between
from ..cases.truncated import factor_moments
from .boxes import INSIDE
from .problem import UNNAMED_METHOD, Kind, Problem, Reading, coin, given

# The error of a reference, in the deviations of its entry.
ACCURACY = 1e-7


def read_average(found: cm.Average, entry: Any = ()) -> Reading:
    value, stderr, low, high = (
        float(np.asarray(part)[entry]) for part in (found.value, found.stderr, *found.interval())
    )
    return Reading(value, stderr, (low, high), bool(found.converged), UNNAMED_METHOD)


def read_moments(found: cm.Moments, entry: tuple[int, ...]) -> Reading:
    return read_average(found.mean if len(entry) == 1 else found.cov, entry)


def of_an_entry(
    rng: Generator,
    function: Any,
    arguments: dict[str, Any],
    exact: tuple[np.ndarray, ...],
    shape: str,
) -> Problem:
    """A mean, a variance or a covariance."""
    mean, cov = exact
    first, second = rng.integers(len(mean), size=2).tolist()
    entry = pick(rng, ((first,), (first, first), (first, second)))
    return Problem(
        function,
        arguments,
        float((mean if len(entry) == 1 else cov)[entry]),
        f"entry {entry} of {shape}",
        shortcuts=True,
        read=partial(read_moments, entry=entry),
        known_accuracy=ACCURACY * math.prod(math.sqrt(cov[axis, axis]) for axis in entry),
    )


def box_moments(rng: Generator, sizes: tuple[int, int], *, student: bool = False) -> Problem:
    size = size_between(rng, *sizes)
    residuals = log_uniform(rng, pick(rng, (0.1 if student else 0.03, 0.4)), 0.98, size)
    loadings = signs(rng, size) * np.sqrt(1 - residuals**2)
    mix = pick(rng, (*INSIDE, limits.shared_tail))
    lower, upper = mix(rng, np.c_[loadings, np.diag(residuals)])
    df = round(float(log_uniform(rng, 3, 50)), 1) if student else None
    mean, cov = factor_moments(loadings, residuals, lower, upper, df)
    units, shift = log_uniform(rng, 1e-3, 1e3, size), rng.normal(0, 3, size)
    correlation = np.outer(loadings, loadings) + np.diag(residuals**2)
    arguments = {
        "lower": units * (shift + lower),
        "upper": units * (shift + upper),
        "mean": units * shift,
        "cov": np.outer(units, units) * correlation,
    } | given(df=df, atol=pick(rng, (0.1, 0.03, 0.03, None)))
    exact = units * (shift + mean), np.outer(units, units) * cov
    shape = f"{size} coordinates, {mix.__name__}" + (f", df={df}" if df else "")
    return of_an_entry(rng, cm.box_moments, arguments, exact, shape)


def simplex_moments(rng: Generator) -> Problem:
    """The weights of a uniform point of a simplex have a Dirichlet distribution."""
    dim = size_between(rng, 2, 8)
    corners = rng.standard_normal((dim + 1, dim)) * log_uniform(rng, 0.01, 100, dim)
    to_weights = np.linalg.inv(np.c_[corners, np.ones(dim + 1)]).T
    body = cm.Polytope(-to_weights[:, :-1], to_weights[:, -1])
    exact = corners.mean(axis=0), np.cov(corners.T, bias=True) / (dim + 2)
    return of_an_entry(rng, cm.moments, {"body": body, "atol": 0.1}, exact, f"a {dim}-simplex")


def ball_expectation(rng: Generator) -> Problem:
    """Rare events and heavy tails, from the radius to the power of the dimension: it is uniform."""
    dim = size_between(rng, 1, 4)
    if coin(rng):
        chance = float(log_uniform(rng, 1e-4, 0.5))
        function, exact, shape = (lambda u: u < chance), chance, f"a chance of {chance:.1g}"
    else:
        power = rng.uniform(0.1, 0.35)
        function, exact, shape = (
            (lambda u: u**-power),
            1 / (1 - power),
            f"a tail of index {power:.2f}",
        )
    arguments = {
        "function": lambda x: function(np.einsum("ij,ij->i", x, x) ** (dim / 2)),
        "body": cm.Ball(np.zeros(dim)),
    } | given(atol=pick(rng, (0.05, None)))
    return Problem(cm.expectation, arguments, exact, shape, shortcuts=True, read=read_average)


KINDS = {
    "box-moments-small": Kind(partial(box_moments, sizes=(1, 5)), 16),
    "box-moments": Kind(partial(box_moments, sizes=(6, 16)), 16),
    "box-moments-t": Kind(partial(box_moments, sizes=(1, 8), student=True), 8),
    "moments": Kind(simplex_moments, 4),
    "expectation": Kind(ball_expectation, 8),
}
