"""Volumes in closed form, or from a list of facets."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace

import numpy as np

from .. import _core
from .._bodies.form import Part, unconstrained
from .._bodies.geometry import Geometry
from .._bodies.presolve import presolve
from .._bodies.qhull import facet_limit, hull_facets, hull_log_volume, polytope_log_volume
from .._bodies.shapes import Shape, preimage
from .._inputs.arrays import Array
from .._runtime.call import Call

# The sum of a zonotope's determinants takes about a tenth of a second at this many entries.
MAX_ZONOTOPE_ENTRIES = 5_000_000
# Listing this many facets, times `dim²`, costs a small share of estimating a hull's volume.
TRIAL_FACETS = 20
# Up to this dimension, a hull's facets are at most twice as many as its vertices.
LINEAR_DIM = 3


def exact_log_volume(geometry: Geometry, call: Call, *, insist: bool) -> float | None:
    """In the body's hull; None if no exact method is quick.

    Unless the caller insists, only what is likely to cost less than an estimate is tried.
    """
    dim, reduced = geometry.dim, geometry.reduced
    limit = facet_limit(dim)
    if not geometry.parts:
        inner = _polytope(reduced.A, reduced.b, limit if insist else 0, call)
    elif part := geometry.sole_part:
        inner = _leaf(part.shape, limit if insist else min(limit, TRIAL_FACETS * dim**2), call)
        inner = None if inner is None else inner - part.into.log_determinant()
    elif insist or dim <= LINEAR_DIM:
        inner = _intersection(geometry, limit if insist else 0, call)
    else:
        return None
    return None if inner is None else inner + geometry.log_jacobian


def ball_log_volume(dim: int, p: float = 2.0) -> float:
    """Of the unit ball of the p-norm (Dirichlet's integral)."""
    return dim * (math.log(2) + math.lgamma(1 + 1 / p)) - math.lgamma(1 + dim / p)


def _polytope(A: Array, b: Array, limit: int, call: Call) -> float | None:
    count, dim = A.shape
    if (log_volume := _core.parallelepiped_log_volume(A, b)) is not None:
        return log_volume
    if count == dim + 1:
        # Each column of the inverse is a vertex, with a 1 appended, over its height.
        inverse = np.linalg.inv(np.c_[A, -b])
        return _simplex((inverse[:-1] / inverse[-1]).T)
    return polytope_log_volume(A, b, limit, call)


def _simplex(vertices: Array) -> float:
    return float(np.linalg.slogdet(vertices[1:] - vertices[0])[1]) - math.lgamma(len(vertices))


def _leaf(shape: Shape, limit: int, call: Call) -> float | None:
    match shape:
        case ("ball", int(dim), float(p)):
            return ball_log_volume(dim, p)
        case ("hull", points):
            points = np.unique(points, axis=0)
            if len(points) == points.shape[1] + 1:
                return _simplex(points)
            return hull_log_volume(points, limit, call)
        case ("zonotope", generators):
            return _zonotope(generators)
    return None


def _zonotope(generators: Array) -> float | None:
    """The sum over the parallelepipeds that tile it (Shephard 1974)."""
    dim = generators.shape[1]
    if (tiles := _subsets(generators, dim)) is None:
        return None
    return float(dim * math.log(2) + np.logaddexp.reduce(np.linalg.slogdet(tiles)[1]))


def _subsets(generators: Array, size: int) -> Array | None:
    """Every choice of that many rows; None if there are too many."""
    count, dim = generators.shape
    if count > size and math.comb(count, size) * max(dim, 4) ** 2 > MAX_ZONOTOPE_ENTRIES:
        return None
    return generators[np.array(list(itertools.combinations(range(count), size)), dtype=np.intp)]


def _intersection(geometry: Geometry, limit: int, call: Call) -> float | None:
    """Of parts that are all polytopes, by their facets."""
    if not all(map(_is_polytope, geometry.parts)):
        return None
    leaves = geometry.shape[1] if geometry.shape[0] == "intersection" else []
    polytopes = [leaf for leaf in leaves if leaf[0] == "polytope"]
    for part in geometry.parts:
        if (facets := _facets(part.shape, limit, call)) is None:
            return None
        polytopes.append(preimage(("polytope", *facets), part.into))
    _, rows, limits = zip(*polytopes, strict=True)
    stacked = replace(unconstrained(geometry.dim), A=np.vstack(rows), b=np.concatenate(limits))
    # The parts are round, but what they share need not be.
    reduced = presolve(stacked, call)
    if reduced.dim < geometry.dim:
        return None
    inner = _polytope(reduced.A, reduced.b, limit, call)
    return None if inner is None else inner + reduced.log_jacobian


def _is_polytope(part: Part) -> bool:
    kind = part.shape[0]
    return kind in ("hull", "zonotope") or (kind == "ball" and part.shape[2] == 1)


def _facets(shape: Shape, limit: int, call: Call) -> tuple[Array, Array] | None:
    match shape:
        case ("hull", points):
            return hull_facets(points, limit, call)
        case ("ball", int(dim), 1.0) if dim < math.log2(facet_limit(dim) + 1):
            signs = np.array(list(itertools.product((-1.0, 1.0), repeat=dim)))
            return signs, np.ones(len(signs))
        case ("zonotope", generators):
            if (spans := _subsets(generators, generators.shape[1] - 1)) is None:
                return None
            # Dependent generators give an arbitrary normal, whose plane still only touches.
            normals = np.linalg.svd(spans)[2][:, -1]
            reach = np.abs(normals @ generators.T).sum(axis=1)
            return np.vstack([normals, -normals]), np.tile(reach, 2)
    return None
