"""The spectral gap of the walk on a grid that is small enough to list."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from .._inputs.arrays import Array
from .._runtime.call import Call
from ._chains import GridChains

# The nodes that are listed at most, and the limit on their number times dim², which bounds the time
# that is lost on a grid that turns out too large.
MAX_NODES, MAX_ENTRIES = 100_000, 1 << 21
# The residual at which the Lanczos iteration stops, over the eigenvalue.
TOLERANCE = 1e-10
# What rounding may add to the error of an eigenvalue.
ROUNDING = 1e-13


class Graph(NamedTuple):
    """The identity less the walk's transition matrix, and the most moves that a node lies out."""

    laplacian: sparse.csr_array
    depth: int


def list_grid(chains: GridChains) -> Graph | None:
    """None unless the nodes that the chains can reach are few, at least two, and all connected."""
    dim = chains.geometry.dim
    limit = min(MAX_NODES, MAX_ENTRIES // dim**2, chains.max_steps // (2 * dim))
    # A node's key is a random linear hash, which wraps round at 2⁶⁴.
    strides = np.random.default_rng(0).integers(-(2**63), 2**63, dim)
    key_moves = np.concatenate([strides, -strides])
    starts = chains.nodes.astype(np.int64)
    nodes = starts[:1]
    layers: list[NDArray[np.int64]] = [np.empty(0, np.int64)]
    count = 0
    while len(nodes):
        chains.call.check()
        layers.append(nodes @ strides)
        if (count := count + len(nodes)) > limit:
            return None
        keys, first = np.unique(layers[-1][:, None] + key_moves, return_index=True)
        # A move changes the parity of a node, so it leads to the layer before or to the next.
        source, move = np.divmod(first[~np.isin(keys, layers[-2])], 2 * dim)
        nodes = nodes[source]
        nodes[np.arange(len(nodes)), move % dim] += np.where(move < dim, 1, -1)
        nodes = nodes[chains.contains(nodes.astype(float))]
    keys = np.concatenate(layers)
    if count < 2 or not np.isin(starts @ strides, keys).all():
        return None
    return Graph(_laplacian(keys, strides), len(layers) - 2)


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
    count = laplacian.shape[0]
    # Lanczos steps grow with the depth, but a deep graph is thin and so has a sparse factor.
    if is_thin := count <= 2 * graph.depth**2:
        grounded = splu(
            laplacian[1:, 1:].tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}
        )

    def apply(values: Array) -> Array:
        """An operator whose greatest eigenvalue is the slowest mode's."""
        call.check()
        values = values - values.mean()
        if not is_thin:
            return np.asarray(values - laplacian @ values)
        potentials = np.append(0.0, grounded.solve(values[1:]))
        return np.asarray(potentials - potentials.mean())

    operator = LinearOperator(laplacian.shape, apply, dtype=float)
    mode = eigsh(operator, 1, which="LA", tol=TOLERANCE, rng=0)[1][:, 0]
    image = laplacian @ mode
    gap = float(mode @ image)
    return gap, float(np.linalg.norm(image - gap * mode)) + ROUNDING
