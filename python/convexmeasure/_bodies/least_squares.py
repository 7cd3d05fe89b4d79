"""Sums of the squared lengths of affine maps, by QR factorisation."""

from typing import NamedTuple

import numpy as np

from .._inputs.arrays import Array
from .shapes import Affine


def upper_triangle(matrix: Array) -> Array:
    """The `R` of its QR factorisation."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


class LeastSquares(NamedTuple):
    """At the point `frame(w)`, a sum of squares is `|w|² + residual`."""

    frame: Affine
    residual: float


def least_squares(maps: list[Affine]) -> LeastSquares:
    """Of the sum of the maps' squared lengths."""
    triangle, distance = triangularized(maps)
    return LeastSquares(triangle.inverse(), distance * distance)


def whitening(vectors: Array) -> Array:
    """The square matrix `W` for which `vectors @ W` has orthonormal columns."""
    return least_squares([Affine(vectors, np.zeros(len(vectors)))]).frame.matrix


def triangularized(maps: list[Affine]) -> tuple[Affine, float]:
    """A triangular map and a distance, whose squares add up to those of the maps' lengths."""
    matrix = np.vstack([one.matrix for one in maps])
    shift = np.concatenate([one.shift for one in maps])
    # Householder's method is accurate for rows of unlike sizes if the largest come first.
    order = np.argsort(-np.abs(matrix).max(axis=1), kind="stable")
    dim = matrix.shape[1]
    triangle = upper_triangle(np.c_[matrix, shift][order])
    distance = float(np.abs(triangle[dim:, dim]).sum())
    return Affine(triangle[:dim, :dim], triangle[:dim, dim]), distance
