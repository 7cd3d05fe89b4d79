"""Bodies with curved walls whose volumes or standard Gaussian masses are known, and portfolios."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special, stats

import convexmeasure as cm

from .balls import cap_log_share
from .bodies import ball_log_volume
from .draws import log_uniform, pick, rotation
from .quadrature import log_integral


class Known(NamedTuple):
    body: cm.Body
    exact: float
    parts: dict[str, float]


def round_cone(dim: int, aperture: float) -> cm.SecondOrderCone:
    """About the last axis, with that tangent of its half-angle."""
    return cm.SecondOrderCone(np.eye(dim - 1, dim), 0, aperture * np.eye(dim)[-1])


def cone_log_share(dim: int, aperture: float) -> float:
    """Of the sphere."""
    return float(stats.beta.logcdf(aperture**2 / (1 + aperture**2), (dim - 1) / 2, 0.5)) - math.log(
        2
    )


def last_between(dim: int, lower: float, upper: float) -> cm.Polytope:
    free = np.full(dim - 1, np.inf)
    return cm.Box(np.r_[-free, lower], np.r_[free, upper])


def lens(rng: Generator, dim: int) -> Known:
    """Of two balls whose radii may differ a thousandfold."""
    radius, rim = float(log_uniform(rng, 1, 1e3)), float(log_uniform(rng, 1e-3, 0.99))
    near, far = math.sqrt(1 - rim**2), math.sqrt(radius**2 - rim**2)
    body = cm.Ball(np.zeros(dim)) & cm.Ball((near + far) * np.eye(dim)[0], radius)
    shares = cap_log_share(dim, near), dim * math.log(radius) + cap_log_share(dim, far / radius)
    return Known(
        body, ball_log_volume(dim, 2) + np.logaddexp(*shares), {"radius": radius, "rim": rim}
    )


def cut_cone(rng: Generator, dim: int) -> Known:
    """Under a lid, between two, or within a ball."""
    aperture = float(log_uniform(rng, 1e-3, 30))
    cone, floor = round_cone(dim, aperture), pick(rng, (None, 0.0, 1 - log_uniform(rng, 1e-4, 1)))
    if floor is None:
        exact = ball_log_volume(dim, 2) + cone_log_share(dim, aperture)
        return Known(cone & cm.Ball(np.zeros(dim)), exact, {"aperture": aperture})
    exact = ball_log_volume(dim - 1, 2) + (dim - 1) * math.log(aperture)
    exact += math.log1p(-(floor**dim)) - math.log(dim)
    return Known(cone & last_between(dim, floor, 1), exact, {"aperture": aperture, "floor": floor})


def cylinders(rng: Generator, dim: int) -> Known:
    """A product of two balls."""
    first, radius = int(rng.integers(1, dim)), float(log_uniform(rng, 1e-3, 1e3))
    axes = np.eye(dim)
    body = cm.SecondOrderCone(axes[:first], 0, d=1) & cm.SecondOrderCone(axes[first:], 0, d=radius)
    exact = ball_log_volume(first, 2) + ball_log_volume(dim - first, 2)
    return Known(body, exact + (dim - first) * math.log(radius), {"first": first, "radius": radius})


def diamond(rng: Generator, dim: int) -> Known:
    """The tip of a ball of the 1-norm, with some other coordinates kept positive."""
    tip, halved = float(log_uniform(rng, 1e-4, 1)), int(rng.integers(0, dim))
    lower = np.r_[np.zeros(halved), np.full(dim - 1 - halved, -np.inf), 1 - tip]
    exact = ball_log_volume(dim, 1) + dim * math.log(tip) - (halved + 1) * math.log(2)
    body = cm.Ball(np.zeros(dim), 1, 1) & cm.Polytope(lower=lower)
    return Known(body, exact, {"tip": tip, "halved": halved})


def cone_mass(rng: Generator, dim: int) -> Known:
    """Within a ball, or not."""
    aperture = float(log_uniform(rng, 1e-3, 30))
    body, exact = round_cone(dim, aperture), cone_log_share(dim, aperture)
    radius = pick(rng, (math.inf, float(log_uniform(rng, 0.01, math.sqrt(dim) + 3))))
    if radius < math.inf:
        body &= cm.Ball(np.zeros(dim), radius)
    exact += float(stats.chi.logcdf(radius, dim))
    return Known(body, exact, {"aperture": aperture, "radius": radius})


def slice_mass(rng: Generator, dim: int) -> Known:
    """Of a ball off the centre, between two planes that may be close together."""
    radius = pick(rng, (float(log_uniform(rng, 0.02, 3)), math.sqrt(dim) + rng.uniform(-1, 3)))
    distance = float(log_uniform(rng, 0.1, 30))
    lower = radius * rng.uniform(-0.9, 0.9)
    upper = lower + (radius - lower) * float(log_uniform(rng, 1e-5, 1))

    def log_f(x: np.ndarray) -> np.ndarray:
        return stats.norm.logpdf(distance + x) + stats.chi2.logcdf(radius**2 - x**2, dim - 1)

    ball = cm.Ball(distance * np.eye(dim)[-1], radius)
    return Known(
        ball & last_between(dim, distance + lower, distance + upper),
        log_integral(log_f, [lower, upper]),
        {"radius": radius, "distance": distance, "lower": lower, "upper": upper},
    )


def cone_over_cube(dim: int, aperture: float, seed: int) -> tuple[np.ndarray, float]:
    """The normals of ``abs(y[i]) <= sides[i] * t`` after a rotation, and its log share."""
    rng = np.random.default_rng(seed)
    sides = aperture * log_uniform(rng, 0.1, 1, dim - 1)

    def log_f(t: np.ndarray) -> np.ndarray:
        return stats.norm.logpdf(t) + np.log(special.erf(np.outer(t, sides) / 2**0.5)).sum(axis=1)

    normals = np.c_[np.vstack([np.eye(dim - 1), -np.eye(dim - 1)]), np.tile(sides, 2)]
    return normals @ rotation(rng, dim), log_integral(log_f, [1e-3, math.sqrt(dim) + 10])


def portfolios(
    assets: int, seed: int, *, tracking: float | None = None, turnover: float | None = None
) -> cm.Body:
    """Long only, with 11 sector caps, under a factor model of yearly returns.

    The tracking error is from a benchmark of uneven weights, and so is the turnover.
    """
    rng = np.random.default_rng(seed)
    sectors = np.eye(11)[rng.integers(11, size=assets)]
    loadings = np.c_[0.16 * rng.normal(1, 0.3, assets), 0.1 * sectors]
    cov = loadings @ loadings.T + np.diag(rng.uniform(0.15, 0.4, assets) ** 2)
    benchmark = rng.lognormal(0, 1, assets)
    benchmark /= benchmark.sum()
    body: cm.Body = cm.Polytope(
        sectors.T, benchmark @ sectors + 0.02, A_eq=np.ones((1, assets)), b_eq=[1], lower=0
    )
    if tracking is not None:
        body &= cm.Ellipsoid(benchmark, tracking**2 * np.linalg.inv(cov))
    if turnover is not None:
        body &= cm.Ball(benchmark, turnover, p=1)
    return body
