"""Random polytopes with exact volumes, and with facets that cut much, little or nothing."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.random import Generator
from scipy.linalg import block_diag
from scipy.spatial import ConvexHull, HalfspaceIntersection

from .draws import log_uniform, pick, size_between, skewed_map
from .polytopes import Case


def cube_share_below(weights: Sequence[int], level: float) -> Fraction:
    """Of the unit cube, where ``weights @ x <= level``: inclusion and exclusion, in fractions."""
    corners = Counter({0: 1})
    for weight in weights:
        corners.subtract({height + weight: sign for height, sign in corners.items()})
    dim, top = len(weights), Fraction(level)
    total = sum(sign * (top - height) ** dim for height, sign in corners.items() if height < top)
    return Fraction(total, math.factorial(dim) * math.prod(weights))


def unit_cube(dim: int) -> Case:
    return Case(np.vstack([np.eye(dim), -np.eye(dim)]), np.r_[np.ones(dim), np.zeros(dim)], 0.0)


def cube_slab(rng: Generator, dim: int) -> Case:
    """One or two parallel planes, with the log of the share of the unit cube that they leave."""
    weights = rng.integers(1, pick(rng, (1, 3, 20)) + 1, dim)
    total, deviation = float(weights.sum()), math.sqrt(weights @ weights / 12)

    def level(deviations: float) -> float:
        """That far below the middle, but always short of the corner."""
        return max(total / 2 - deviations * deviation, total / 2 * rng.uniform(0.05, 0.3))

    barely, anywhere = level(rng.uniform(2, 5)), level(rng.uniform(0, 3))
    low, high = pick(
        rng,
        (
            (barely, math.inf),
            (barely, math.inf),
            (barely, total - anywhere),
            (anywhere, math.inf),
            (-math.inf, pick(rng, (barely, anywhere))),
            (anywhere, anywhere + deviation * log_uniform(rng, 1e-3, 1)),
        ),
    )
    below = [cube_share_below(weights.tolist(), min(max(end, 0), total)) for end in (low, high)]
    share, b = below[1] - below[0], np.array([-low, high])
    A = np.array([-weights, weights], dtype=float)[np.isfinite(b)]
    return Case(A, b[np.isfinite(b)], math.log(share.numerator) - math.log(share.denominator))


def cut_cube(rng: Generator, dim: int) -> Case:
    cube, slab = unit_cube(dim), cube_slab(rng, dim)
    return Case(np.vstack([cube.A, slab.A]), np.r_[cube.b, slab.b], slab.log_volume)


def small_polytope(rng: Generator, dim: int) -> Case:
    """A simplex or a cube with further facets, measured by Qhull. The origin is inside."""
    A = pick(rng, (np.vstack([np.eye(dim), -np.eye(dim)]), np.vstack([-np.eye(dim), np.ones(dim)])))
    b = rng.uniform(0.3, 1.5, len(A))

    def vertices() -> np.ndarray:
        return HalfspaceIntersection(np.c_[A, -b], np.zeros(dim)).intersections

    for normal in rng.standard_normal((rng.integers(1, 6), dim)):
        depth = pick(rng, (rng.uniform(0.2, 0.8), log_uniform(rng, 3e-3, 0.2), -rng.random()))
        offset = (vertices() @ normal).max() * (1 - depth)
        A, b = np.vstack([A, normal]), np.r_[b, offset]
    return Case(A, b, math.log(ConvexHull(vertices()).volume))


def product(rng: Generator, dim: int) -> Case:
    """Of small polytopes, in `dim` dimensions or one more."""
    factors = []
    while (left := dim - sum(factor.A.shape[1] for factor in factors)) > 0:
        factors.append(small_polytope(rng, 2 if left < 3 else int(rng.integers(2, 4))))
    return Case(
        block_diag(*(factor.A for factor in factors)),
        np.concatenate([factor.b for factor in factors]),
        math.fsum(factor.log_volume for factor in factors),
    )


def tree_order(rng: Generator, size: int) -> tuple[np.ndarray, float]:
    """Rows ``x_parent - x_child`` of a tree with root 0, and log P(all are >= 0) by its hooks."""
    children, memory = np.arange(1, size), size_between(rng, 1, size)
    parents = rng.integers(np.maximum(children - memory, 0), children)
    hooks = np.ones(size)
    for child, parent in zip(children[::-1], parents[::-1], strict=True):
        hooks[parent] += hooks[child]
    unit = np.eye(size)
    return unit[parents] - unit[children], -float(np.log(hooks).sum())


def forest(rng: Generator, dim: int) -> Case:
    """The order polytope of a forest, with all the bounds of the cube, most of them idle."""
    splits = rng.choice(np.arange(1, dim), min(rng.integers(0, 3), dim - 1), replace=False)
    trees = [tree_order(rng, int(size)) for size in np.diff(np.sort(np.r_[0, splits, dim]))]
    covers, cube = block_diag(*(rows for rows, _ in trees)), unit_cube(dim)
    log_volume = math.fsum(log_share for _, log_share in trees)
    return Case(np.vstack([cube.A, -covers]), np.r_[cube.b, np.zeros(len(covers))], log_volume)


def random_frame(rng: Generator, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and shift of a map that is skewed or keeps the axes, with unlike units."""
    matrix = skewed_map(rng, dim, log_uniform(rng, 1, 1e3)) if rng.random() < 0.7 else np.eye(dim)
    matrix = log_uniform(rng, 1e-2, 1e2, dim)[:, None] * matrix
    return matrix, matrix @ rng.normal(0, 3, dim)


def mapped(rng: Generator, case: Case, matrix: np.ndarray, shift: np.ndarray) -> Case:
    """The image under ``matrix @ x + shift``, with rows shuffled, rescaled and a few repeated."""
    count = len(case.b)
    rows = rng.permutation(np.r_[:count, rng.integers(count, size=pick(rng, (0, 0, 3)))])
    A, units = case.A[rows] @ np.linalg.inv(matrix), log_uniform(rng, 0.1, 10, len(rows))
    log_volume = case.log_volume + float(np.linalg.slogdet(matrix)[1])
    return Case(units[:, None] * A, units * (case.b[rows] + A @ shift), log_volume)
