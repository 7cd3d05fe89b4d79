"""Sparse polytopes: families with exact volumes, and public models."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import io, sparse


class Network(NamedTuple):
    """The log volume is the Euclidean one in the affine hull, and None where it is unknown."""

    # The keywords of a `Polytope`.
    constraints: dict[str, Any]
    log_volume: float | None


def birkhoff(n: int) -> Network:
    """Doubly stochastic matrices. Canfield and McKay's (2009) log volume is high by about 1 / n."""
    ones, unit = np.ones((1, n)), sparse.eye_array(n)
    sums = sparse.vstack([sparse.kron(unit, ones), sparse.kron(ones, unit)], "csr")
    log_volume = 1 / 3 + n * n - (n - 0.5) * math.log(2 * math.pi) - (n - 1) ** 2 * math.log(n)
    return Network({"A_eq": sums, "b_eq": np.ones(2 * n), "lower": 0.0}, log_volume)


def unit_flows(n: int) -> Network:
    """One unit flows from the first of n + 1 nodes to the last, along arcs to any later node.

    The volume is a product of Catalan numbers (Chan, Robbins and Yuen 2000; Zeilberger 1999).
    """
    tails, heads = np.triu_indices(n + 1, 1)
    unit = sparse.eye_array(n + 1, format="csc")
    catalans = sum(math.log(math.comb(2 * i, i) // (i + 1)) for i in range(1, n - 1))
    log_volume = catalans - math.lgamma(math.comb(n, 2) + 1) + (n - 1) / 2 * math.log(n + 1)
    supplies = np.r_[1.0, np.zeros(n - 1), -1.0]
    incidence = sparse.csr_array(unit[:, tails] - unit[:, heads])
    return Network({"A_eq": incidence, "b_eq": supplies, "lower": 0.0}, log_volume)


def order(smaller: Sequence[int], larger: Sequence[int], hooks: Sequence[int]) -> Network:
    """The unit cube where those pairs are in order, for an order with a hook length formula."""
    unit = sparse.eye_array(len(hooks), format="csr")
    rows = {"A": unit[smaller] - unit[larger], "b": np.zeros(len(smaller))}
    return Network(rows | {"lower": 0.0, "upper": 1.0}, -float(np.log(hooks).sum()))


def grid_order(height: int, width: int) -> Network:
    """Matrices that increase along their rows and columns."""
    cells = np.arange(height * width).reshape(height, width)
    smaller = np.r_[cells[:-1].ravel(), cells[:, :-1].ravel()]
    larger = np.r_[cells[1:].ravel(), cells[:, 1:].ravel()]
    return order(smaller, larger, np.add.outer(np.arange(height), np.arange(width)).ravel() + 1)


def tree_order(size: int, seed: int = 1) -> Network:
    """Each node lies below a random earlier one. A hook is a node with all that lie below it."""
    parents = np.random.default_rng(seed).integers(np.arange(1, size))
    hooks = np.ones(size, int)
    for node in range(size - 1, 0, -1):
        hooks[parents[node - 1]] += hooks[node]
    return order(np.arange(1, size), parents, hooks)


def load(path: Path) -> Network:
    """A model's .mat file, with bounds clipped to 1e7 as by Kook, Lee, Shen and Vempala (2022)."""
    contents = io.loadmat(path, simplify_cells=True)
    model = next(value for key, value in contents.items() if not key.startswith("__"))

    def vector(key: str) -> np.ndarray:
        return np.ravel(model[key].toarray() if sparse.issparse(model[key]) else model[key]) + 0.0

    matrix, levels = ("Aeq", "beq") if "Aeq" in model else ("S", "b")
    lower, upper = (vector(key).clip(-1e7, 1e7) for key in ("lb", "ub"))
    rows = {"A_eq": sparse.csr_array(model[matrix], dtype=float), "b_eq": vector(levels)}
    return Network(rows | {"lower": lower, "upper": upper}, None)
