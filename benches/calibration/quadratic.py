"""Kinds of quadratic forms, and of masses outside bodies."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

import convexmeasure as cm

from ..cases import balls, lopsided_polytopes, quadratic
from ..cases.draws import log_uniform, pick, rotation, signs, size_between
from .boxes import degrees_of_freedom
from .problem import Kind, Problem, coin, given


def quadratic_probability(*, rng: int, **arguments: Any) -> cm.Estimate:
    """It draws nothing, so it takes no seed."""
    return cm.quadratic_probability(**arguments)


def _problem(arguments: dict[str, Any], exact: float, shape: str) -> Problem:
    accuracy = 4e-16 * (1 + abs(exact))
    return Problem(quadratic_probability, arguments, exact, shape, known_accuracy=accuracy)


def exponentials(rng: Generator) -> Problem:
    """Weights of either sign over up to 12 orders, and a limit from next to 0 to far out."""
    size, upper = size_between(rng, 1, 20), coin(rng)
    weights = signs(rng, size) * log_uniform(rng, pick(rng, (0.1, 1e-3, 1e-12)), 1, size)
    sigma = pick(rng, (0.0, 0.0, float(log_uniform(rng, 1e-6, 10))))
    x = float(pick(rng, weights) * log_uniform(rng, 1e-6, 1e4))
    arguments = {"x": x, "weights": weights, "df": 2, "sigma": sigma, "complement": upper}
    exact = quadratic.log_exponentials(x, weights, sigma, upper=upper)
    return _problem(arguments, exact, f"{size} exponentials")


def split_chi2(rng: Generator) -> Problem:
    """One chi-square, as terms with lopsided shares of its df and noncentrality."""
    size, upper = size_between(rng, 1, 300), coin(rng)
    # Numbers of single precision with so narrow a range have exact sums.
    df, noncentrality = log_uniform(rng, 1e-5, 1, (2, size)).astype(np.float32).astype(float)
    df *= pick(rng, (2.0**-20, 1, 16))
    noncentrality *= pick(rng, (0, 2.0**-20, 4))
    x = float(log_uniform(rng, 1e-3, 30) * max(df.sum() + noncentrality.sum(), 1))
    arguments = {"x": x, "weights": 1, "df": df, "noncentrality": noncentrality}
    exact = quadratic.log_chi2(x, df.sum(), noncentrality.sum(), upper=upper)
    return _problem(arguments | {"complement": upper}, exact, f"{size} parts of a chi-square")


def ratio(rng: Generator) -> Problem:
    """At a limit of 0 the integrand decays only as a power."""
    weights, df = log_uniform(rng, 1e-12, 1, 2), log_uniform(rng, pick(rng, (1e-8, 0.1)), 50, 2)
    arguments = {"x": 0, "weights": weights * [1, -1], "df": df}
    return _problem(arguments, quadratic.log_ratio(weights, df), "an F ratio")


def form(rng: Generator) -> Problem:
    return pick(rng, (exponentials, exponentials, split_chi2, ratio))(rng)


def ellipsoid(rng: Generator) -> Problem:
    """Pairs of equal axes, with the body and the Gaussian under one random map."""
    pairs, outside = size_between(rng, 1, 6), coin(rng)
    weights = log_uniform(rng, pick(rng, (0.1, 1e-4)), 1, pairs) * log_uniform(rng, 1e-3, 1e3)
    axes = rotation(rng, 2 * pairs) / np.sqrt(np.repeat(weights, 2))
    matrix, shift = lopsided_polytopes.random_frame(rng, 2 * pairs)
    body = cm.Ellipsoid(shift, matrix @ axes @ (matrix @ axes).T)
    arguments = {"body": body, "density": cm.Gaussian(shift, matrix @ matrix.T)}
    exact = quadratic.log_exponentials(1, weights, upper=outside)
    shape = f"an ellipsoid in {2 * pairs} dimensions"
    parts = {"center": shift, "matrix": body.matrix, "cov": matrix @ matrix.T}
    arguments |= given(complement=outside)
    return Problem(cm.probability, arguments, exact, shape, shortcuts=True, parts=parts)


def counted(rng: Generator) -> Problem:
    """Outside a ball, which with no shortcuts is like any other body: from nearly all to 1%."""
    dim, df = size_between(rng, 2, 8), degrees_of_freedom(rng) if coin(rng) else None
    radius, distance = math.sqrt(dim) * rng.uniform(0.1, 1.5), log_uniform(rng, 0.1, 3)
    center = distance * rotation(rng, dim)[0]
    density = cm.Gaussian() if df is None else cm.StudentT(df)
    arguments = {"body": cm.Ball(center, radius), "density": density, "complement": True}
    arguments |= given(rtol=pick(rng, (None, 0.2)))
    exact = math.log(-math.expm1(balls.log_mass(dim, radius, distance, df)))
    shape = f"outside a ball in {dim} dimensions, df={df}"
    return Problem(cm.probability, arguments, exact, shape, parts={"center": center, "r": radius})


KINDS = {
    "quadratic": Kind(form, 32),
    "ellipsoid-mass": Kind(ellipsoid, 16),
    "counted-outside": Kind(counted, 8),
}
