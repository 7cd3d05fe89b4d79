"""Every kind of problem, and the problem that a name stands for."""

import zlib
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from . import (
    averages,
    batches,
    bodies,
    boxes,
    comparisons,
    fields,
    grids,
    integrals,
    likelihoods,
    noncentral,
    polytopes,
    quadratic,
    sectors,
)
from .problem import Problem

KINDS = {
    name: kind
    for module in (
        boxes,
        batches,
        likelihoods,
        sectors,
        comparisons,
        integrals,
        polytopes,
        bodies,
        averages,
        noncentral,
        quadratic,
        fields,
        grids,
    )
    for name, kind in module.KINDS.items()
}


def build(name: str, base_seed: int = 0) -> Problem:
    """The problem ``kind/number``. It depends on its name and the base seed alone."""
    return KINDS[kind_of(name)].draw(np.random.default_rng(_entropy(name, base_seed, 0)))


def seeds_of(name: str, base_seed: int, count: int) -> list[int]:
    """The seeds of the problem's runs. A longer list begins with a shorter one."""
    return _entropy(name, base_seed, 1).generate_state(count).tolist()


def kind_of(name: str) -> str:
    return name.partition("/")[0]


def select(patterns: Sequence[str] = (), problems: int | None = None) -> list[str]:
    """The names that match, among the first `problems` of each kind; or the default study's."""
    if not patterns:
        return [name for kind in KINDS for name in select([kind], problems)]
    names = []
    for pattern in patterns:
        kinds, _, numbers = pattern.partition("/")
        found = [
            f"{kind}/{number}"
            for kind, (_, default, _) in KINDS.items()
            if fnmatchcase(kind, kinds)
            for number in ([int(numbers)] if numbers.isdecimal() else range(problems or default))
            if numbers.isdecimal() or fnmatchcase(str(number), numbers or "*")
        ]
        if not found:
            raise ValueError(f"no problem matches {pattern!r}")
        names += found
    return list(dict.fromkeys(names))


def _entropy(name: str, base_seed: int, stream: int) -> np.random.SeedSequence:
    return np.random.SeedSequence([base_seed, zlib.crc32(name.encode()), stream])
