"""Gaussian boxes and spherical sectors, most with an exactly known measure.

``CASES`` and ``SECTORS`` map a benchmark name to a function that builds it. The
builders take any size and seed, so fresh cases are one call away, and the entries of
random families take another ``seed``.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtr
from scipy.stats import norm

from .polytopes import young_diagram, zigzag_fraction


@dataclass(frozen=True)
class Case:
    """``P(lower <= Z <= upper)`` for ``Z ~ N(0, cov)``; the log is None where unknown."""

    cov: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    log_probability: float | None


@dataclass(frozen=True)
class Sector:
    """The share of the unit sphere where ``normals @ x >= 0``."""

    normals: np.ndarray
    log_fraction: float | None

    def as_orthant(self) -> Case:
        return orthant(self.normals @ self.normals.T, self.log_fraction)


def batch_of(cases: Sequence[Case]) -> dict[str, np.ndarray]:
    """The arguments of one call for all the cases."""
    names = ("lower", "upper", "cov")
    return {name: np.array([getattr(case, name) for case in cases]) for name in names}


def orthant(cov: np.ndarray, log_probability: float | None) -> Case:
    return Case(cov, np.zeros(len(cov)), np.full(len(cov), np.inf), log_probability)


def log_interval(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """log P(a <= N(0, 1) <= b), accurate in both tails."""
    a, b = np.where(a > 0, -b, a), np.where(a > 0, -a, b)
    # Rounding can put the tails of a very narrow interval in the wrong order.
    return log_ndtr(b) + np.log1p(-np.exp(np.minimum(log_ndtr(a) - log_ndtr(b), 0.0)))


def equicorrelated(n: int) -> Case:
    return orthant((np.eye(n) + 1) / 2, -math.log(n + 1))


def random_walk(n: int) -> Case:
    """A Gaussian walk stays positive for n steps (Sparre Andersen)."""
    steps = np.arange(1.0, n + 1)
    return orthant(np.minimum.outer(steps, steps), math.log(math.comb(2 * n, n)) - n * math.log(4))


def two_factor(n: int, lower: float, upper: float, seed: int) -> Case:
    """Two common factors with loadings of both signs; exact by quadrature over the factors."""
    loadings = np.random.default_rng(seed).uniform(-0.4, 0.68, (n, 2))
    residual = np.sqrt(1 - (loadings**2).sum(axis=1))
    grid, step = np.linspace(-14, 14, 561, retstep=True)
    factors = np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2)
    terms = norm.logpdf(factors).sum(axis=1) + 2 * math.log(step)
    for loading, scale in zip(loadings, residual, strict=True):
        shift = factors @ loading
        terms += log_interval((lower - shift) / scale, (upper - shift) / scale)
    cov = loadings @ loadings.T + np.diag(residual**2)
    return Case(cov, np.full(n, lower), np.full(n, upper), float(logsumexp(terms)))


def autoregressive(n: int, rho: float, lower: float, upper: float) -> Case:
    """A stationary AR(1) series stays in a band; exact by the transfer operator."""
    a, b = max(lower, -12.0), min(upper, 12.0)
    nodes, weights = np.polynomial.legendre.leggauss(600)
    nodes, weights = (a + b) / 2 + nodes * (b - a) / 2, weights * (b - a) / 2
    kernel = weights[:, None] * norm.pdf(nodes[:, None], rho * nodes, math.sqrt(1 - rho**2))
    mass, log_probability = weights * norm.pdf(nodes), 0.0
    for _ in range(n):
        log_probability += math.log(mass.sum())
        mass = kernel @ (mass / mass.sum())
    lag = np.abs(np.subtract.outer(np.arange(n), np.arange(n)))
    return Case(rho**lag, np.full(n, lower), np.full(n, upper), log_probability)


def random_correlation(n: int, lower: float, upper: float, seed: int) -> Case:
    """The Gram matrix of n random unit vectors in 2n dimensions: no structure at all."""
    normals = random_sector(n, 2 * n, seed).normals
    return Case(normals @ normals.T, np.full(n, lower), np.full(n, upper), None)


def spatial(n: int, reach: float, upper: float, seed: int) -> Case:
    """A field with exponential covariance at n random sites of the unit square."""
    sites = np.random.default_rng(seed).random((n, 2))
    cov = np.exp(-np.linalg.norm(sites[:, None] - sites, axis=-1) / reach)
    return Case(cov, np.full(n, -np.inf), np.full(n, upper), None)


def probit_choices(n: int, rows: int, seed: int) -> list[Case]:
    """Choices among n + 1 options with one-factor utilities; each row has its own covariance."""
    rng = np.random.default_rng(seed)
    grid, step = np.linspace(-8.5, 8.5, 171, retstep=True)
    factor, own = (axis.ravel() for axis in np.meshgrid(grid, grid))
    weights = norm.pdf(factor) * norm.pdf(own) * step**2
    cases = []
    for _ in range(rows):
        mean, loading = rng.normal(size=n + 1), rng.normal(0, 0.7, n + 1)
        scale = rng.uniform(0.6, 1.2, n + 1)
        chosen = np.argmax(mean + loading * rng.normal() + scale * rng.normal(size=n + 1))
        rest = np.arange(n + 1) != chosen
        lead, slope = mean[chosen] - mean[rest], loading[rest] - loading[chosen]
        cov = np.outer(slope, slope) + scale[chosen] ** 2 + np.diag(scale[rest] ** 2)
        shift = np.outer(factor, slope) + scale[chosen] * own[:, None]
        probability = weights @ ndtr((lead - shift) / scale[rest]).prod(axis=1)
        cases.append(Case(cov, np.full(n, -np.inf), lead, math.log(probability)))
    return cases


def random_sector(n: int, d: int, seed: int) -> Sector:
    normals = np.random.default_rng(seed).standard_normal((n, d))
    return Sector(normals / np.linalg.norm(normals, axis=1, keepdims=True), None)


def weyl_a(n: int) -> Sector:
    """``x_1 <= ... <= x_(n+1)``."""
    return Sector(np.diff(np.eye(n + 1), axis=0), -math.lgamma(n + 2))


def weyl_b(n: int) -> Sector:
    """``0 <= x_1 <= ... <= x_n``."""
    return Sector(np.eye(n) - np.eye(n, k=-1), -n * math.log(2) - math.lgamma(n + 1))


def weyl_e8() -> Sector:
    cartan = 2 * np.eye(8)
    for i, j in [(0, 2), (1, 3), (2, 3), (3, 4), (4, 5), (5, 6), (6, 7)]:
        cartan[i, j] = cartan[j, i] = -1
    return Sector(np.linalg.cholesky(cartan), -math.log(696729600))


def zigzag(d: int) -> Sector:
    """``x_1 <= x_2 >= x_3 <= ...``."""
    share = zigzag_fraction(d)
    normals = np.diff(np.eye(d), axis=0) * (-1.0) ** np.arange(d - 1)[:, None]
    return Sector(normals, math.log(share.numerator) - math.log(share.denominator))


def tableau(rows: Sequence[int]) -> Sector:
    """Increasing fillings of a Young diagram: more normals than dimensions, none redundant."""
    return Sector(*young_diagram(rows))


SECTORS: dict[str, Callable[..., Sector]] = {
    "weyl-e8": weyl_e8,
    "weyl-a-20": lambda: weyl_a(20),
    "weyl-b-50": lambda: weyl_b(50),
    "zigzag-100": lambda: zigzag(100),
    "tableau-3x3": lambda: tableau([3] * 3),
    "tableau-6x6": lambda: tableau([6] * 6),
    "random-50-in-300": lambda seed=1: random_sector(50, 300, seed),
}

CASES: dict[str, Callable[..., Case]] = {
    "two-factor-5": lambda seed=1: two_factor(5, -np.inf, 0.5, seed),
    "random-10": lambda seed=2: random_correlation(10, -1.0, 2.0, seed),
    "two-factor-tail-20": lambda seed=3: two_factor(20, 2.0, np.inf, seed),
    "weyl-a-20": lambda: weyl_a(20).as_orthant(),
    "random-orthant-30": lambda seed=4: random_correlation(30, 0.0, np.inf, seed),
    "autoregressive-50": lambda: autoregressive(50, 0.8, -1.5, 1.5),
    "equicorrelated-100": lambda: equicorrelated(100),
    "random-walk-100": lambda: random_walk(100),
    "random-orthant-100": lambda seed=5: random_correlation(100, 0.0, np.inf, seed),
    "two-factor-250": lambda seed=6: two_factor(250, -np.inf, 1.0, seed),
    "spatial-400": lambda seed=7: spatial(400, 0.1, 1.0, seed),
    "autoregressive-1000": lambda: autoregressive(1000, 0.7, -np.inf, 2.0),
}
