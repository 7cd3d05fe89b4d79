"""Gaussian problems from reflection groups and random walks."""

import math

import numpy as np

from .gaussians import Case, Sector, orthant

# The labels on the path that is each group's Coxeter diagram, and the group's order.
COXETER_PATHS = {"f4": ((3, 4, 3), 1152), "h4": ((5, 3, 3), 14400)}


def weyl_d(n: int) -> Sector:
    """``abs(x_1) <= x_2 <= ... <= x_n``."""
    unit = np.eye(n)
    normals = np.vstack([unit[0] + unit[1], np.diff(unit, axis=0)])
    return Sector(normals, -(n - 1) * math.log(2) - math.lgamma(n + 1))


def coxeter_chamber(group: str) -> Sector:
    labels, order = COXETER_PATHS[group]
    bonds = np.diag(np.cos(np.pi / np.array(labels)), 1)
    return Sector(np.linalg.cholesky(np.eye(len(bonds)) - bonds - bonds.T), -math.log(order))


def bridge(n: int) -> Case:
    """A Gaussian bridge of n steps stays positive: just one of its n cyclic shifts does."""
    times = np.arange(1.0, n)
    return orthant(np.minimum.outer(times, times) - np.outer(times, times) / n, -math.log(n))
