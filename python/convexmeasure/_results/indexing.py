"""Picks members of a batch by position or by label, and keeps the labels of those that are left."""

from typing import Any

import numpy as np

from .._inputs.frames import Index
from .._inputs.labels import as_tuple, listing

type Indexes = tuple[Index | None, ...]


def by_position(key: Any, indexes: Indexes) -> tuple[Any, ...]:
    """The key as NumPy takes it. A string is a label of the axis at whose place it stands."""
    items = key if isinstance(key, tuple) else (key,)
    if any(item is None or item is Ellipsis for item in items):
        return items
    padded = indexes + (None,) * len(items)
    return tuple(map(_positions, items, padded, strict=False))


def _positions(item: Any, labels: Index | None) -> Any:
    if isinstance(item, list):
        return [_positions(each, labels) for each in item]
    if not isinstance(item, str):
        return item
    known = () if labels is None else as_tuple(labels)
    if known.count(item) != 1:
        there = f"the labels are {listing(list(map(repr, known)))}" if known else "none has a label"
        raise KeyError(f"{known.count(item)} members are called {item!r}; {there}")
    return known.index(item)


def labels_left(items: tuple[Any, ...], indexes: Indexes) -> Indexes:
    """Those of `batch[items]`, unless the key adds, joins or moves axes."""
    is_basic = all(isinstance(item, int | np.integer | slice) for item in items)
    if not indexes or not (is_basic or (len(items) == 1 and np.ndim(items[0]) == 1)):
        return ()
    kept = [
        None if labels is None else _taken(as_tuple(labels), item)
        for item, labels in zip(items, indexes, strict=False)
        if not isinstance(item, int | np.integer)
    ]
    return (*kept, *indexes[len(items) :])


def _taken(labels: tuple[Any, ...], item: Any) -> Index:
    return tuple(labels[place] for place in np.arange(len(labels))[item])
