"""Bodies that are not given by their facets, with their log volumes."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import linalg
from scipy.special import betaln

from . import polytopes
from .draws import log_uniform, pick
from .references import Reference


@dataclass(frozen=True)
class SkewedBall:
    """``norm(matrix @ x - offset, order) <= 1``: a cross-polytope or a cube, affinely mapped."""

    matrix: np.ndarray
    offset: np.ndarray
    order: float
    log_volume: float

    def contains(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(points @ self.matrix.T - self.offset, self.order, axis=-1) <= 1

    def image(self, points: np.ndarray) -> np.ndarray:
        """Where points of the unit ball land."""
        return np.linalg.solve(self.matrix, (points + self.offset).T).T

    def off_centre_point(self, seed: int) -> np.ndarray:
        """A point halfway from the centre to the boundary, in a random direction."""
        direction = np.random.default_rng(seed).standard_normal(len(self.offset))
        return self.image(direction / (2 * np.linalg.norm(direction, self.order)))


def ball_log_volume(d: int, order: float) -> float:
    return d * (math.log(2) + math.lgamma(1 + 1 / order)) - math.lgamma(1 + d / order)


def skewed_ball(d: int, order: float, condition: float, seed: int) -> SkewedBall:
    log_volume = ball_log_volume(d, order)
    frame = polytopes.skewed(polytopes.Case(np.eye(d), np.zeros(d), log_volume), condition, seed)
    return SkewedBall(frame.A, frame.b, order, frame.log_volume)


def random_zonotope(d: int, count: int, seed: int) -> tuple[np.ndarray, Reference]:
    """Generators, and the volume: 2^d times the sum of |det| over d-subsets, which are sampled."""
    rng = np.random.default_rng(seed)
    generators = rng.standard_normal((count, d))
    terms = np.abs([np.linalg.det(rng.permutation(generators)[:d]) for _ in range(30_000)])
    log_volume = math.log(2**d * math.comb(count, d) * terms.mean())
    return generators, Reference(log_volume, float(terms.std() / terms.mean()) / len(terms) ** 0.5)


def lopsided_zonotope(rng: Generator, d: int) -> tuple[np.ndarray, float]:
    """A few more generators than dimensions, some of them short, and the sum of all |det|."""
    count = d + int(rng.integers(1, 6))
    lengths = log_uniform(rng, pick(rng, (0.01, 0.5)), 1, count)
    generators = lengths[:, None] * rng.standard_normal((count, d))
    subsets = generators[list(itertools.combinations(range(count), d))]
    return generators, math.log(2**d * np.abs(np.linalg.det(subsets)).sum())


def zonotope_product(rng: Generator, d: int) -> tuple[np.ndarray, float]:
    """Of a weighted complete graph's zonotope (Kirchhoff's theorem), and small lopsided ones."""
    nodes = np.eye(int(rng.integers(3, d + 2)))[:, 1:]
    edges = np.array([a - b for a, b in itertools.combinations(nodes, 2)])
    lengths = log_uniform(rng, pick(rng, (1e-4, 0.3)), 1, (len(edges), 1))
    factors = [(lengths * edges, np.linalg.slogdet(2 * edges.T @ (lengths * edges)).logabsdet)]
    while (left := d - sum(each.shape[1] for each, _ in factors)) > 0:
        factors.append(lopsided_zonotope(rng, min(left, int(rng.integers(1, 6)))))
    generators, logs = zip(*factors, strict=True)
    return linalg.block_diag(*generators), sum(logs)


def lopsided_hull(rng: Generator, d: int) -> tuple[np.ndarray, float]:
    """A cross-polytope with unequal arms, a low pyramid on one facet, and idle points."""
    arms = log_uniform(rng, pick(rng, (0.02, 0.5)), 1, (2, d))
    vertices, weights = np.vstack([np.diag(arms[0]), -np.diag(arms[1])]), rng.dirichlet([3] * d)
    # Any higher, and the apex could see a second facet.
    height = weights.min() * rng.random()
    idle = rng.dirichlet([0.3] * 2 * d, rng.integers(0, 10)) @ vertices
    points = rng.permutation(np.vstack([vertices, (1 + height) * weights * arms[0], idle]))
    return points, math.log(arms.sum(axis=0).prod() + height * arms[0].prod()) - math.lgamma(d + 1)


def correlation_matrices(n: int) -> tuple[np.ndarray, np.ndarray, float]:
    """``F0``, ``F`` and the log volume, in the entries above the diagonal."""
    pairs = list(itertools.combinations(range(n), 2))
    basis = np.zeros((len(pairs), n, n))
    for matrix, (i, j) in zip(basis, pairs, strict=True):
        matrix[i, j] = matrix[j, i] = 1
    k = np.arange(1, n)
    return np.eye(n), basis, float(k @ (k * math.log(2) + betaln((k + 1) / 2, (k + 1) / 2)))
