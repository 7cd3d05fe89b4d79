"""Which coordinates of a sample a picture shows, and under what names."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs.arrays import Array, as_array
from .._inputs.labels import Labels, as_tuple, index_of, listing
from .diagnostics import varies
from .samples import Samples

# A longer name would squeeze its panel away.
MAX_NAME_LENGTH = 28


@dataclass(frozen=True)
class Coordinate:
    """One coordinate's values: `points` of shape (n,), and `chains` of shape (chain, draw)."""

    name: str
    points: Array
    chains: Array
    is_fixed: bool


def choose(samples: Any, wanted: Any, limit: int) -> tuple[list[Coordinate], str]:
    """The coordinates wanted, or else the first that vary, with a note of what was left out."""
    points, chains, names = _unpack(samples)
    dim = points.shape[1]
    is_fixed = ~varies(chains)
    note = ""
    if wanted is None:
        indices = (np.flatnonzero(~is_fixed).tolist() or list(range(dim)))[:limit]
        if len(indices) < dim:
            note = f"{len(indices)} of {dim} coordinates"
            note += f" ({is_fixed.sum()} fixed)" if is_fixed.any() else ""
    else:
        is_one = isinstance(wanted, str) or not isinstance(wanted, Iterable)
        indices = [_index(key, names, dim) for key in ([wanted] if is_one else wanted)]
        if not indices:
            raise ValueError("coordinates is empty")
    chosen = []
    for index in indices:
        values = points[:, index]
        by_chain = chains[:, :, index]
        if is_fixed[index]:
            # Axes would zoom in on the rounding error.
            values = np.full_like(values, values[0])
            by_chain = np.full_like(by_chain, values[0])
        chosen.append(Coordinate(_name(names, index), values, by_chain, is_fixed[index]))
    return chosen, note


def _unpack(samples: Any) -> tuple[Array, Array, Labels | None]:
    if isinstance(samples, Samples):
        return samples.points, samples.chains, samples.names
    array = as_array(samples, "samples", copy=False)
    if not 1 <= array.ndim <= 3 or not array.size:
        raise ValueError(
            f"samples must have shape (n, dim) or (chain, draw, dim), not {array.shape}"
        )
    chains = array if array.ndim == 3 else array.reshape(1, len(array), -1)
    labels = index_of(samples, -1) if array.ndim > 1 else None
    names = None if labels is None else as_tuple(labels)
    return chains.reshape(-1, chains.shape[2]), chains, names


def _index(key: Any, names: Labels | None, dim: int) -> int:
    """A name comes before a position, where a name is an integer."""
    if isinstance(key, bool | np.bool_):
        raise TypeError("coordinates must be names or indices, not a mask")
    if names is not None and key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and -dim <= key < dim:
        return int(key) % dim
    known = f"the names are {listing([repr(name) for name in names])}" if names else "none is named"
    raise ValueError(f"there is no coordinate {key!r} among the {dim}; {known}")


def _name(names: Labels | None, index: int) -> str:
    name = f"x[{index}]" if names is None else str(names[index])
    keep = MAX_NAME_LENGTH // 2
    return name if len(name) <= MAX_NAME_LENGTH else f"{name[: keep - 1]}…{name[-keep:]}"
