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


def positive_tolerance(value: float | None, name: str, default: float) -> float:
    """The keyword of that name, checked."""
    if value is not None and not 0 < value < math.inf:
        raise ValueError(f"{name} must be a positive number, not {value}")
    return default if value is None else float(value)


def parse_goal(rtol: float | None, default: float, max_evaluations: int | None, rng: Rng) -> Goal:
    """From a public function's keywords."""
    if max_evaluations is not None:
        max_evaluations = positive_integer(max_evaluations, "max_evaluations")
    return Goal(positive_tolerance(rtol, "rtol", default), max_evaluations, seed_from(rng))
