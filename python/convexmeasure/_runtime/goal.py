"""What a caller asks of an estimate: its tolerance, its limit on work and its randomness."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import Goal
from .call import positive_integer

if TYPE_CHECKING:
    from numpy.random import BitGenerator, Generator, SeedSequence

type Rng = int | Sequence[int] | Generator | BitGenerator | SeedSequence | None


def seed_from(rng: Rng) -> int:
    """The root of all the streams of one call."""
    if rng is None:
        # What default_rng would do, without the microseconds that it costs.
        return int.from_bytes(os.urandom(8))
    return int(np.random.default_rng(rng).integers(2**64, dtype=np.uint64))


def one_of(value: Any, name: str, choices: tuple[str, ...]) -> None:
    """Refuse a value that is not among the choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def parse_goal(rtol: float | None, default: float, max_evaluations: int | None, rng: Rng) -> Goal:
    """From a public function's keywords."""
    if rtol is not None and not 0 < rtol < math.inf:
        raise ValueError(f"rtol must be a positive number, not {rtol}")
    if max_evaluations is not None:
        max_evaluations = positive_integer(max_evaluations, "max_evaluations")
    return Goal(default if rtol is None else float(rtol), max_evaluations, seed_from(rng))
