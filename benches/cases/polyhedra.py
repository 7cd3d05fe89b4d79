"""Events with more rows than rank: polygons, fans, small far simplices and ranges."""

import itertools
import math

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, log_ndtr

from .draws import log_uniform, pick, signs, size_between
from .events import Event, independent_rows, product
from .gaussians import log_interval
from .limits import Limits
from .quadrature import NORMAL_EDGES, log_complement, log_integral, log_normal_density

SERIES_TERMS = 60


def polygon_event(angles: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Event:
    """Rows ``(cos t, sin t)`` with ``cos t > 0``. For each y, the x that remain are an interval."""
    slopes, intercepts = np.tan(angles), np.array([lower, upper]) / np.cos(angles)

    def section(y: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
        ends = scale * intercepts[:, None] - np.outer(y, slopes)
        return ends[0].max(axis=1), ends[1].min(axis=1)

    is_finite = np.isfinite(intercepts)
    line_slopes, line_intercepts = np.array([slopes, slopes])[is_finite], intercepts[is_finite]
    i, j = np.nonzero(line_slopes[:, None] > line_slopes)
    y = (line_intercepts[i] - line_intercepts[j]) / (line_slopes[i] - line_slopes[j])
    x, (left, right) = line_intercepts[i] - line_slopes[i] * y, section(y, 1.0)
    vertices = y[np.abs(x - np.array([left, right])).min(axis=0) < 1e-12 * (1 + np.abs(x))]

    def log_mass(scale: float, outside: bool) -> float:
        def log_f(y: np.ndarray) -> np.ndarray:
            left, right = section(y, scale)
            inside = log_interval(left, np.maximum(left, right))
            return log_normal_density(y) + (log_complement(inside) if outside else inside)

        kinks = scale * vertices
        return log_integral(log_f, np.r_[NORMAL_EDGES, kinks[np.abs(kinks) < NORMAL_EDGES[-1]]])

    return Event(np.c_[np.cos(angles), np.sin(angles)], lower, upper, log_mass)


def polygons(rng: Generator, size: int, limits: Limits) -> Event:
    """A product of polygons of three to six rows each, in about `size` dimensions."""
    angles = [rng.uniform(-1.4, 1.4, rng.integers(3, 7)) for _ in range(max(size // 2, 2))]
    return product([polygon_event(t, *limits(rng, np.c_[np.cos(t), np.sin(t)])) for t in angles])


def fan(rng: Generator, size: int, limits: Limits) -> Event:
    """Near-parallel rows in a plane, with nearly one limit, and up to `size` independent rows."""
    count, spread = size_between(rng, 5, 50), log_uniform(rng, 1e-3, 1.0)
    angles = spread * pick(rng, (np.linspace(0, 1, count), rng.random(count)))
    further = pick(rng, (0, size // 2, size))
    lower, upper = limits(rng, np.eye(1 + further))
    slack = pick(rng, (0.0, spread**2, spread)) * rng.random(count)
    plane = polygon_event(angles, lower[0] - slack, upper[0] + slack)
    return product([plane, independent_rows(lower[1:], upper[1:])])


def log_simplex_mass(corner: np.ndarray, edges: np.ndarray) -> float:
    """Of ``corner + edges * y`` for ``y >= 0, sum(y) <= 1``, where the edges are short.

    Along an edge the density is a series in Hermite polynomials, and Dirichlet's integral
    gives each monomial's integral over the simplex.
    """
    series = np.ones((SERIES_TERMS, len(corner)))
    series[1] = -corner * edges
    for k in range(1, SERIES_TERMS - 1):
        series[k + 1] = series[1] * series[k] - k * edges**2 * series[k - 1]
    by_degree = np.ones(1)
    for coefficients in series.T:
        by_degree = np.convolve(by_degree, coefficients)[:SERIES_TERMS]
    total = by_degree @ np.exp(-gammaln(np.arange(SERIES_TERMS) + len(corner) + 1))
    return float(np.log(max(total, 0.0)) + (log_normal_density(corner) + np.log(edges)).sum())


def simplex_event(corner: np.ndarray, edges: np.ndarray, caps: np.ndarray) -> Event:
    """That simplex with ``y <= caps``: a cut box, by inclusion and exclusion of its tips."""
    dim, capped = len(corner), np.flatnonzero(caps < 1)

    def log_mass(scale: float, outside: bool) -> float:
        logs, parities = [], []
        for is_beyond in itertools.product((0, 1), repeat=len(capped)):
            start = np.zeros(dim)
            start[capped] = caps[capped] * is_beyond
            if (left := 1 - start.sum()) > 0:
                logs.append(
                    log_simplex_mass(scale * (corner + start * edges), scale * left * edges)
                )
                parities.append((-1) ** sum(is_beyond))
        inside = logs[0] + math.log(np.exp(np.subtract(logs, logs[0])) @ parities)
        return float(log_complement(inside)) if outside else inside

    normal = 1 / edges / np.linalg.norm(1 / edges)
    lower = np.r_[corner, -np.inf]
    upper = np.r_[corner + caps * edges, normal @ corner + normal[0] * edges[0]]
    return Event(np.vstack([np.eye(dim), normal]), lower, upper, log_mass)


def far_simplex(rng: Generator, size: int) -> Event:
    """A small simplex or cut box, one to ten deviations from the centre."""
    direction = pick(rng, (signs(rng, size), rng.standard_normal(size)))
    corner = direction / np.linalg.norm(direction) * log_uniform(rng, 1, 10)
    edges = log_uniform(rng, 1e-3, 0.4) * log_uniform(rng, pick(rng, (0.1, 1.0)), 1, size)
    caps = np.full(size, np.inf)
    count = pick(rng, (0, 0, 1, 3))
    caps[:count] = rng.uniform(0.1, 0.9, count)
    return simplex_event(corner, edges, caps)


def range_event(means: np.ndarray, deviations: np.ndarray, width: float) -> Event:
    """All differences of independent normals are within `width`: a sum over which is the least."""
    size = len(means)

    def log_mass(scale: float, outside: bool) -> float:
        def log_f(least: np.ndarray) -> np.ndarray:
            low = (least[:, None] - scale * means) / deviations
            high, above = low + scale * width / deviations, log_ndtr(-low)
            # Given that a variable is above the least, the chance that it is within the width.
            within = log_complement(log_ndtr(-high) - above)
            terms = []
            for own in range(size):
                inside = np.delete(within, own, axis=1).sum(axis=1)
                is_least = np.delete(above, own, axis=1).sum(axis=1)
                is_least += log_normal_density(low[:, own]) - math.log(deviations[own])
                terms.append(is_least + (log_complement(inside) if outside else inside))
            return np.logaddexp.reduce(terms)

        return log_integral(log_f, NORMAL_EDGES * deviations.max())

    pairs = np.array([a - b for a, b in itertools.combinations(np.eye(size), 2)])
    lengths, shift = np.linalg.norm(pairs * deviations, axis=1), pairs @ means
    A = pairs * deviations / lengths[:, None]
    return Event(A, (-width - shift) / lengths, (width - shift) / lengths, log_mass)


def unequal_range(rng: Generator, size: int, widths: tuple[float, float]) -> Event:
    """The range of groups of unequal sizes and means."""
    deviations = log_uniform(rng, pick(rng, (0.2, 0.7)), 1, size)
    means = pick(rng, (0.0, 0.3, 1.0)) * rng.standard_normal(size)
    return range_event(means, deviations, log_uniform(rng, *widths))
