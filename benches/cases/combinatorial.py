"""Polytopes whose volumes count things. Held out: tune nothing on them."""

import itertools
import math

import numpy as np

from .polytopes import Case, cut_cube, young_diagram


def hypersimplex(d: int, k: int) -> Case:
    """The unit cube between ``sum(x) = k`` and ``k + 1``: an Eulerian number over d!."""
    count = sum((-1) ** j * math.comb(d + 1, j) * (k + 1 - j) ** d for j in range(k + 1))
    below = cut_cube(d, k + 1)
    A, b = np.vstack([below.A, -np.ones(d)]), np.r_[below.b, -k]
    return Case(A, b, math.log(count) - math.lgamma(d + 1))


def chain_polytope(rows: int, columns: int) -> Case:
    """``x >= 0`` on a grid, with at most 1 on each monotone path: the order polytope's volume."""
    steps, d = rows + columns - 2, rows * columns
    paths = np.zeros((math.comb(steps, rows - 1), d))
    for path, downs in zip(paths, itertools.combinations(range(steps), rows - 1), strict=True):
        path[np.cumsum([0] + [columns if step in downs else 1 for step in range(steps)])] = 1
    b = np.r_[np.zeros(d), np.ones(len(paths))]
    return Case(np.vstack([-np.eye(d), paths]), b, young_diagram([columns] * rows)[1])


def gelfand_tsetlin(top: np.ndarray) -> Case:
    """Triangles of interlacing rows below an increasing one, by Weyl's dimension formula."""
    n = len(top)
    d = n * (n - 1) // 2
    # An entry is an affine function of x, with its constant last.
    free, upper, gaps = iter(np.eye(d, d + 1)), np.c_[np.zeros((n, d)), top], []
    while len(upper) > 1:
        row = np.array([next(free) for _ in upper[1:]])
        gaps += [row - upper[:-1], upper[1:] - row]
        upper = row
    slack, pairs = np.vstack(gaps), itertools.combinations(range(n), 2)
    log_volume = sum(math.log((top[j] - top[i]) / (j - i)) for i, j in pairs)
    return Case(-slack[:, :-1], slack[:, -1], log_volume)


def pitman_stanley(d: int, first: float) -> Case:
    """``x >= 0`` and ``x_1 + ... + x_i <= first + i - 1``: a count of parking functions."""
    log_volume = math.log(first) + (d - 1) * math.log(first + d) - math.lgamma(d + 1)
    A, b = np.vstack([-np.eye(d), np.tri(d)]), np.r_[np.zeros(d), first + np.arange(d)]
    return Case(A, b, log_volume)
