"""The sparse precision of Vecchia's (1988) model of a field at scattered sites."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._bodies.rows import Indices
from .._bodies.sizes import MAX_NONZEROS, MAX_VARIABLES
from .._inputs.arrays import Array, as_array, power_of_two
from .._runtime.call import positive_integer

MAX_NEIGHBORS = 1000
# Sites are conditioned in blocks whose matrices hold about this many numbers.
BLOCK_ENTRIES = 1 << 19
# Ctrl-C waits for one search of the tree, for this many sites.
QUERIES = 128
# A site with a smaller share of its variance left by its neighbours has lost most of its digits.
MIN_NOISE = 1e-11
# The halvings of the cells that order the sites. Those that still share one follow in any order.
MAX_LEVELS = 30


def neighbor_precision(
    sites: ArrayLike, kernel: Callable[[Array], ArrayLike], *, neighbors: int = 30
) -> Any:
    """The sparse precision of a field in which each site depends on a few near ones.

    The sites are ordered from coarse to fine. Each then has the distribution that `kernel` gives
    it, given the nearest of those before it. Results are exact for this model, which comes closer
    to the kernel's own as `neighbors` grows, so check one that matters with twice as many.

    Parameters
    ----------
    sites
        One row of coordinates for each site, or a vector of places on a line. No two may coincide.
    kernel
        Gives the covariances at an array of Euclidean distances, in an array of the same shape.
        A nugget is ``nugget * (distance == 0)``.

    Returns
    -------
    scipy.sparse.csc_array
        In the order of `sites`.

    Examples
    --------
    >>> neighbor_precision([0.0, 1.0, 2.0], lambda distance: 0.5**distance).toarray().round(2)[1]
    array([-0.67,  1.67, -0.67])
    """
    from scipy.sparse import csc_array, csr_array

    places = as_array(sites, "sites")
    places = places[:, None] if places.ndim == 1 else places
    if places.ndim != 2 or not places.size:
        raise ValueError(f"sites must have one row for each site, but has shape {places.shape}")
    if not callable(kernel):
        raise TypeError(f"kernel must be a function of distances, not a {type(kernel).__name__}")
    count = len(places)
    neighbors = min(positive_integer(neighbors, "neighbors"), count - 1)
    if count > MAX_VARIABLES or neighbors > MAX_NEIGHBORS or count * neighbors > MAX_NONZEROS:
        raise ValueError(
            f"{count:,} sites with {neighbors:,} neighbors are beyond the limits of "
            f"{MAX_VARIABLES:,} sites, {MAX_NEIGHBORS:,} neighbors and {MAX_NONZEROS:,} links"
        )
    # A power of two keeps squared distances in range, and changes no digit.
    unit = float(power_of_two(abs(places).max()))
    places /= unit
    order = _coarse_to_fine(places)
    members = _with_earlier_neighbors(places[order], neighbors)
    members = np.where(members < 0, -1, order[members])
    at_once = max(BLOCK_ENTRIES // (neighbors + 1) ** 2, 1)
    blocks = (members[start : start + at_once] for start in range(0, count, at_once))
    weights = np.concatenate([_innovations(places, unit, block, kernel) for block in blocks])
    exists = members >= 0
    root = csr_array((weights[exists], (np.nonzero(exists)[0], members[exists])), (count, count))
    return csc_array(root.T @ root)


def _coarse_to_fine(places: Array) -> Indices:
    """Each level halves the cells, and adds the most central site of every cell that has none.

    That is close to the maximin order, in which few neighbours explain most (Guinness 2018). On a
    line the sites simply go from left to right, which makes a Markov kernel exact.
    """
    order = np.lexsort(places.T[::-1])
    if (is_repeat := (places[order[1:]] == places[order[:-1]]).all(axis=1)).any():
        first, second = sorted(order[is_repeat.argmax() :][:2])
        raise ValueError(f"sites {first} and {second} coincide; keep one, or move them apart")
    if places.shape[1] == 1 or len(places) == 1:
        return order
    unit = (places[order] - places.min(axis=0)) / (np.ptp(places, axis=0).max() * (1 + 1e-9))
    ranks = np.full(len(places), float(MAX_LEVELS))
    shuffle = np.random.default_rng(0).random(len(places))
    for level in range(MAX_LEVELS):
        if (is_placed := ranks < level).all():
            break
        cells, within = np.divmod(unit * 2.0**level, 1.0)
        offsets = np.where(is_placed, -1.0, ((within - 0.5) ** 2).sum(axis=1))
        by_cell = np.lexsort((offsets, *cells.T))
        leads = by_cell[np.r_[True, np.diff(cells[by_cell], axis=0).any(axis=1)]]
        ranks[leads[~is_placed[leads]]] = level
    return order[np.lexsort((shuffle, ranks))]


def _with_earlier_neighbors(places: Array, neighbors: int) -> NDArray[np.intp]:
    """A row for each site: its nearest earlier ones, padded with -1, and then itself."""
    from scipy.spatial import KDTree

    members = np.full((len(places), neighbors + 1), -1)
    members[:, -1] = np.arange(len(places))
    end = len(places)
    while end > 1:
        # At least half of the sites in this tree come before each of those that ask.
        tree = KDTree(places[:end])
        asking = np.arange(end // 2, end)
        wanted = 2 * neighbors + 2
        while len(asking):
            wanted = min(wanted, end)
            for block in np.array_split(asking, -(-len(asking) // QUERIES)):
                found = tree.query(places[block], wanted)[1]
                is_earlier = found < block[:, None]
                nearest = np.argsort(~is_earlier, axis=1, kind="stable")[:, :neighbors]
                chosen = np.take_along_axis(np.where(is_earlier, found, -1), nearest, axis=1)
                members[block, : chosen.shape[1]] = chosen
            asking = asking[members[asking, np.minimum(neighbors, asking) - 1] < 0]
            wanted *= 2
        end //= 2
    return members


def _innovations(
    places: Array, unit: float, members: NDArray[np.intp], kernel: Callable[[Array], ArrayLike]
) -> Array:
    """The combination of each row's members that is the last one's standard innovation."""
    squares = np.zeros((*members.shape, members.shape[1]))
    for coordinate in places.T:
        own = coordinate[members]
        squares += (own[:, :, None] - own[:, None, :]) ** 2
    distances = unit * np.sqrt(squares, out=squares)
    covs = as_array(kernel(distances), "the kernel's result")
    if covs.shape != distances.shape:
        raise ValueError(
            f"kernel must return the distances' shape {distances.shape}, not {covs.shape}"
        )
    variance = covs[0, -1, -1]
    if variance <= 0:
        raise ValueError(f"kernel must be positive at distance 0, not {variance}")
    covs /= variance
    identity = np.eye(members.shape[1])
    if (is_absent := members < 0).any():
        covs = np.where(is_absent[:, :, None] | is_absent[:, None, :], identity, covs)
    try:
        factors = np.linalg.cholesky(covs)
        is_definite = float(np.diagonal(factors, axis1=1, axis2=2).min()) ** 2 > MIN_NOISE
    except np.linalg.LinAlgError:
        is_definite = False
    if not is_definite:
        raise ValueError(
            "the kernel's covariances are not positive definite at some neighbouring sites, or "
            "are too nearly singular; if it is a valid kernel, add a nugget such as "
            "1e-6 * (distance == 0)"
        )
    # The last row of each factor's inverse, by substitution from its end.
    weights = np.zeros(members.shape)
    weights[:, -1] = 1 / np.sqrt(variance)
    for column in reversed(range(members.shape[1])):
        weights[:, column] /= factors[:, column, column]
        weights[:, :column] -= weights[:, column, None] * factors[:, column, :column]
    return weights
