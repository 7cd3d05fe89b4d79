"""Random spherical sectors with exact shares: products of wedges, chambers and orders."""

import math

import numpy as np
from numpy.random import Generator
from scipy.linalg import block_diag

from .classical import COXETER_PATHS, coxeter_chamber, weyl_d
from .draws import log_uniform, pick, rotation, size_between
from .gaussians import Sector, tableau, weyl_a, weyl_b, zigzag
from .lopsided_polytopes import tree_order


def wedge(rng: Generator, _: int) -> Sector:
    """A sliver, nearly a half-plane, or anything between."""
    small = log_uniform(rng, 1e-3, 1)
    angle = pick(rng, (small, math.pi - small, rng.uniform(0.5, 2.6)))
    normals = np.array([[0.0, 1.0], [math.sin(angle), -math.cos(angle)]])
    return Sector(normals, math.log(angle / (2 * math.pi)))


def chamber(rng: Generator, dim: int) -> Sector:
    if dim == 4:
        return coxeter_chamber(pick(rng, list(COXETER_PATHS)))
    return pick(rng, (weyl_a, weyl_b, weyl_d))(dim)


def order(rng: Generator, dim: int) -> Sector:
    """Of a tree, a fence, or a Young diagram, which has more covers than dimensions."""
    rows = [dim - dim // 2, dim // 2]
    return pick(rng, (Sector(*tree_order(rng, dim)), zigzag(dim), tableau(rows)))


def product(rng: Generator, dim: int) -> Sector:
    """In about `dim` dimensions, rotated. Some further rows touch the cone without cutting it."""
    factors = []
    while (left := dim - sum(factor.normals.shape[1] for factor in factors)) > 0:
        factors.append(pick(rng, (wedge, chamber, order))(rng, size_between(rng, 2, left + 1)))
    normals = block_diag(*(factor.normals for factor in factors))
    first, second = normals[rng.integers(len(normals), size=(2, pick(rng, (0, 0, 1, 4))))]
    implied = first + log_uniform(rng, 1e-3, 1, len(first))[:, None] * second
    normals = rng.permutation(np.vstack([normals, implied])) @ rotation(rng, normals.shape[1])
    lengths = log_uniform(rng, 0.01, 100, len(normals))[:, None]
    return Sector(lengths * normals, math.fsum(factor.log_fraction for factor in factors))
