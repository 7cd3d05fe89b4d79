"""The spectral gap of the walk on a grid that is small enough to list."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from .._inputs.arrays import Array
from .._runtime.call import Call
from ._chains import GridChains

# Limits on the nodes that are listed, and on their number times dim, which sets the memory.
MAX_NODES, MAX_ENTRIES = 100_000, 1 << 20
# A factorization cannot be interrupted, so it is kept to a second or two.
MAX_FLOPS = 5 * 10**9
# The residual at which the Lanczos iteration stops, over the eigenvalue.
TOLERANCE = 1e-10
# What rounding may add to the error of an eigenvalue.
ROUNDING = 1e-14


class Graph(NamedTuple):
    """The nodes that the walk reaches from its first start."""

    # The identity less the transition matrix.
    laplacian: sparse.csr_array
    has_sparse_factor: bool
    has_every_start: bool


def list_grid(chains: GridChains) -> Graph | None:
    """None if the nodes are too many, or the walk cannot move."""
    dim = chains.geometry.dim
    limit = min(MAX_NODES, MAX_ENTRIES // dim, chains.max_steps // (2 * dim))
    # A node's key is a random linear hash, which wraps round at 2⁶⁴.
    strides = np.random.default_rng(0).integers(-(2**63), 2**63, dim)
    key_moves = np.concatenate([strides, -strides])
    starts = chains.starts.astype(np.int64)
    nodes = starts[:1]
    layers: list[NDArray[np.int64]] = [np.empty(0, np.int64)]
    count = 1
    while len(nodes):
        layers.append(nodes @ strides)
        keys, first = np.unique(layers[-1][:, None] + key_moves, return_index=True)
        # A move changes the parity of a node, so it leads to the layer before or to the next.
        onward = first[~np.isin(keys, layers[-2])]
        found = []
        for block in np.array_split(onward, 1 + len(onward) * dim // MAX_ENTRIES):
            source, move = np.divmod(block, 2 * dim)
            moved = nodes[source]
            moved[np.arange(len(moved)), move % dim] += np.where(move < dim, 1, -1)
            found.append(moved[chains.contains(moved.astype(float))])
            chains.call.check()
            if (count := count + len(found[-1])) > limit:
                return None
        nodes = np.concatenate(found)
    keys = np.concatenate(layers)
    if count == len(starts) == 1:
        return None
    band_flops = sum(len(layer) ** 3 for layer in layers)
    return Graph(
        _laplacian(keys, strides),
        # That of a planar graph always is (Lipton, Rose and Tarjan 1979).
        has_sparse_factor=dim <= 2 or band_flops <= MAX_FLOPS,
        has_every_start=bool(np.isin(starts @ strides, keys).all()),
    )


def _laplacian(keys: NDArray[np.int64], strides: NDArray[np.int64]) -> sparse.csr_array:
    order = np.argsort(keys)
    wanted = keys[:, None] + strides
    found = order[np.searchsorted(keys[order], wanted) % len(keys)]
    is_edge = keys[found] == wanted
    # The lazy walk tries an edge in one step out of 4 dim.
    chances = np.full(is_edge.sum(), 1 / (4 * len(strides)))
    ends = is_edge.nonzero()[0], found[is_edge]
    forward = sparse.csr_array((chances, ends), shape=(len(keys), len(keys)))
    moves = forward + forward.T
    return sparse.csr_array(sparse.diags_array(moves.sum(axis=1)) - moves)


def spectral_gap(graph: Graph, call: Call) -> tuple[float, float]:
    """The least positive eigenvalue, and a bound on its error."""
    laplacian = graph.laplacian
    # Lanczos steps grow with the graph's length, but on the inverse they stay few.
    if graph.has_sparse_factor:
        grounded = splu(
            laplacian[1:, 1:].tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}
        )

    def apply(values: Array) -> Array:
        """An operator whose greatest eigenvalue is the slowest mode's."""
        call.check()
        values = values - values.mean()
        if not graph.has_sparse_factor:
            return np.asarray(values - laplacian @ values)
        potentials = np.append(0.0, grounded.solve(values[1:]))
        return np.asarray(potentials - potentials.mean())

    operator = LinearOperator(laplacian.shape, apply, dtype=float)
    mode = eigsh(operator, 1, which="LA", tol=TOLERANCE, rng=0)[1][:, 0]
    image = laplacian @ mode
    gap = float(mode @ image)
    return gap, float(np.linalg.norm(image - gap * mode)) + ROUNDING
