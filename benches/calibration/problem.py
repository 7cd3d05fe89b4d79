"""A call with an exact answer, and the outcome of one run of it."""

import math
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

import convexmeasure as cm

from ..library import general_methods

# The error of a reference's log, the rounding of the inputs included, relative to 1 + abs(log).
REFERENCE_ACCURACY = 1e-9
# Users run with shortcuts on. The other problems reach the general methods that shortcuts hide.
SHORTCUTS_SHARE = 0.7
# The method of a result that names none. It counts as quadrature if the seed has no effect.
UNNAMED_METHOD = "unnamed"


class Reading(NamedTuple):
    """What a result says, on the scale of its exact answer."""

    value: float
    stderr: float
    interval: tuple[float, float]
    converged: bool
    method: str


def read_estimate(estimate: cm.Estimate, member: Any = ()) -> Reading:
    """Of the estimate, or of that member of a batch."""
    fields = (estimate.log_value, estimate.log_stderr, estimate.converged, estimate.method)
    value, stderr, converged, method, low, high = (
        np.asarray(entries, dtype=object)[member] for entries in (*fields, *estimate.log_interval())
    )
    return Reading(float(value), float(stderr), (low, high), bool(converged), method)


@dataclass(frozen=True)
class Problem:
    """``function(**arguments)`` should give `exact`, a log unless `read` says otherwise."""

    function: Callable[..., Any]
    arguments: dict[str, Any]
    exact: float
    shape: str
    shortcuts: bool = False
    read: Callable[[Any], Reading] = read_estimate
    # Where the reference is better than `REFERENCE_ACCURACY`.
    known_accuracy: float | None = None
    # The arrays behind the bodies and densities among the arguments.
    parts: dict[str, Any] = field(default_factory=dict)

    @property
    def accuracy(self) -> float:
        if self.exact == -math.inf:  # An empty set: only 0 is right.
            return 0.0
        return self.known_accuracy or REFERENCE_ACCURACY * (1 + abs(self.exact))

    @property
    def description(self) -> str:
        names = ("complement", "rtol", "atol", "method", "walk", "n_points")
        settings = [f"{name}={self.arguments[name]}" for name in names if name in self.arguments]
        return ", ".join([self.shape, *settings, f"shortcuts {'on' if self.shortcuts else 'off'}"])

    def call(self, seed: int, **overrides: Any) -> Any:
        """The library's own result, on one thread."""
        with nullcontext() if self.shortcuts else general_methods(), warnings.catch_warnings():
            warnings.simplefilter("ignore", cm.ConvergenceWarning)
            return self.function(**self.arguments | {"rng": seed, "workers": 1} | overrides)

    def __str__(self) -> str:
        with np.printoptions(floatmode="unique", threshold=sys.maxsize, linewidth=100):
            inputs = [
                f"{name} = {value!r}" for name, value in (self.arguments | self.parts).items()
            ]
        exact = f"exact = {self.exact!r}  # to within {self.accuracy:.1g}"
        return "\n".join([f"# {self.function.__name__}: {self.description}", *inputs, exact])


class Kind(NamedTuple):
    """A way to draw problems, and how many of them a study takes."""

    draw: Callable[[Generator], Problem]
    problems: int
    # Its runs may take this many times as long as others, and are fewer by the root of that. The
    # study that the tests run leaves slow kinds out.
    slowness: float = 1.0


def kind_of_models(
    draw: Callable[..., Problem],
    problems: int,
    models: Sequence[Callable[..., Any]],
    sizes: tuple[int, int],
    slowness: float = 1,
    **options: Any,
) -> Kind:
    return Kind(partial(draw, models=models, sizes=sizes, **options), problems, slowness)


def coin(rng: Generator, chance: float = 0.5) -> bool:
    return bool(rng.random() < chance)


def draw_shortcuts(rng: Generator) -> bool:
    return coin(rng, SHORTCUTS_SHARE)


def given(**options: Any) -> dict[str, Any]:
    """The options that are not left at their defaults."""
    return {name: value for name, value in options.items() if value not in (None, False, "auto")}
