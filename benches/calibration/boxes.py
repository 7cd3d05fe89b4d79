"""Kinds of Gaussian and Student t boxes and polyhedra."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

import convexmeasure as cm

from ..cases import limits
from ..cases.draws import log_uniform, pick, size_between, skewed_map
from ..cases.events import Event, with_copies
from ..cases.factors import near_copies, one_factor, two_factor
from ..cases.polyhedra import fan, far_simplex, polygons, unequal_range
from ..cases.quadrature import log_complement
from ..cases.trees import chain, tree
from .problem import REFERENCE_ACCURACY, Problem, coin, draw_shortcuts, given, kind_of_models

Model = Callable[[Generator, int, limits.Limits], Event]

SQUARE = (one_factor, chain, tree)
INSIDE = (limits.mixed, limits.mixed, limits.mixed, limits.few_likely)
# None is the default tolerance.
USUAL = (None, None, None, None, None, 0.003, 0.01, 0.05)
MEDIUM, LOOSE = (0.01, 0.02, 0.05), (0.05, 0.1, 0.2)
# Genz's method has no guide, so it is not asked for smaller probabilities than this.
LEAST_LOG_FOR_GENZ = -7.0


class Drawn(NamedTuple):
    """An event, with its log probability and the accuracy of that as `reference` gives them."""

    model: Model
    event: Event
    exact: float
    accuracy: float | None

    def describe(self, df: float | None) -> str:
        A = self.event.A
        shape = f"{self.model.__name__}, {len(A)} rows of rank {np.linalg.matrix_rank(A)}"
        return f"{shape}, df={df}" if df else shape


def degrees_of_freedom(rng: Generator) -> float:
    return round(float(log_uniform(rng, 1, 50)), 1)


def draw_df(rng: Generator, student: float) -> float | None:
    """Degrees of freedom with that chance, and otherwise None for a Gaussian."""
    return degrees_of_freedom(rng) if coin(rng, student) else None


def small_simplex(rng: Generator, size: int, _: limits.Limits) -> Event:
    return far_simplex(rng, size)


def narrow_range(rng: Generator, size: int, _: limits.Limits) -> Event:
    return unequal_range(rng, size, (0.1, 6))


def wide_range(rng: Generator, size: int, _: limits.Limits) -> Event:
    return unequal_range(rng, size, (3, 9))


def box(
    rng: Generator,
    models: Sequence[Model],
    sizes: tuple[int, int],
    *,
    mixes: Sequence[limits.Limits] = INSIDE,
    rtols: Sequence[float | None] = USUAL,
    student: float = 0.0,
    complement: bool = False,
    method: str = "auto",
    general: bool = False,
) -> Problem:
    """A problem from one of the models. `student` is the chance of a Student t.

    `general` turns the shortcuts off.
    """
    df = draw_df(rng, student)
    least_log = LEAST_LOG_FOR_GENZ if method == "genz" else None
    drawn = draw_event(rng, models, sizes, mixes, df, complement=complement, least_log=least_log)
    options = given(complement=complement, rtol=pick(rng, rtols), method=method)
    as_covariance = draw_as_covariance(rng, drawn.model)
    inputs = disguised(rng, drawn.event, as_covariance)
    common = {
        "exact": drawn.exact,
        "shape": drawn.describe(df),
        "shortcuts": draw_shortcuts(rng) and not general,
        "known_accuracy": drawn.accuracy,
    }
    if not complement and not as_covariance and coin(rng):
        arguments = as_body_and_density(inputs, df) | options
        return Problem(cm.probability, arguments, parts=inputs, **common)
    return Problem(cm.box_probability, inputs | given(df=df) | options, **common)


def draw_event(
    rng: Generator,
    models: Sequence[Model],
    sizes: tuple[int, int],
    mixes: Sequence[limits.Limits],
    df: float | None,
    *,
    complement: bool = False,
    least_log: float | None = None,
) -> Drawn:
    """An event with at least one limit, and sometimes with copies of its rows."""
    while True:
        model = pick(rng, models)
        event = model(rng, size_between(rng, *sizes), pick(rng, mixes))
        if np.isinf([event.lower, event.upper]).all():
            continue
        exact, accuracy = reference(event, df, complement)
        if least_log is None or exact > least_log:
            break
    if coin(rng, 0.2):
        event = with_copies(rng, event, int(rng.integers(1, 4)))
    return Drawn(model, event, exact, accuracy)


def draw_as_covariance(rng: Generator, model: Model) -> bool:
    """Whether the call gets the covariance of the rows, in place of `A`."""
    # A covariance of near-parallel rows would lose the angles between them to rounding.
    return model is not fan and coin(rng, 0.8 if model in SQUARE else 0.4)


def reference(event: Event, df: float | None, complement: bool) -> tuple[float, float | None]:
    """The log probability. Near 1 it comes from the other side, and has a finer accuracy."""
    exact = event.log_probability(df, outside=complement)
    if complement or exact < math.log(0.9):
        return exact, None
    log_outside = event.log_probability(df, outside=True)
    exact = float(log_complement(log_outside))
    return exact, 10 * REFERENCE_ACCURACY * abs(exact) + np.finfo(float).eps


def disguised(rng: Generator, event: Event, as_covariance: bool) -> dict[str, Any]:
    """Arguments of `box_probability`, with shuffled rows, unlike units and a mean."""
    (count, dim), spread = event.A.shape, pick(rng, (1.0, 1e3))
    rows, units = rng.permutation(count), log_uniform(rng, 1 / spread, spread, count)
    A, offset = units[:, None] * event.A[rows], pick(rng, (0.0, 3.0))
    if as_covariance:
        center = units * rng.normal(0, offset, count)
        inputs = {"mean": center, "cov": A @ A.T}
    else:
        root = log_uniform(rng, 1 / spread, spread, dim)[:, None] * skewed_map(rng, dim, 5)
        mean = rng.normal(0, offset, dim)
        center = A @ mean
        inputs = {"mean": root @ mean, "cov": root @ root.T, "A": A @ np.linalg.inv(root)}
    lower, upper = (center + units * limit[rows] for limit in (event.lower, event.upper))
    return {"lower": lower, "upper": upper} | inputs


def stacked(members: Sequence[dict[str, Any]]) -> dict[str, np.ndarray]:
    """The arguments of several calls as those of one batch."""
    return {name: np.array([member[name] for member in members]) for name in members[0]}


def as_body_and_density(inputs: dict[str, Any], df: float | None) -> dict[str, Any]:
    A, b = np.vstack([inputs["A"], -inputs["A"]]), np.r_[inputs["upper"], -inputs["lower"]]
    moments = inputs["mean"], inputs["cov"]
    density = cm.Gaussian(*moments) if df is None else cm.StudentT(df, *moments)
    return {"body": cm.Polytope(A[np.isfinite(b)], b[np.isfinite(b)]), "density": density}


kind = partial(kind_of_models, box)
# The union sampler takes up to a second to reach 0.001, the default for up to 20 rows.
outside = partial(kind, complement=True, mixes=(limits.for_complement,), rtols=(*MEDIUM, None))
EXTRA_ROWS = (polygons, small_simplex, narrow_range)

KINDS = {
    "one-factor": kind(45, [one_factor], (5, 30)),
    "two-factor": kind(20, [two_factor], (6, 14)),
    "chain": kind(45, [chain], (5, 30)),
    "tree": kind(30, [tree], (5, 30)),
    "large-box": kind(8, SQUARE, (40, 100), rtols=(None, 0.05)),
    # With shortcuts, a chain or a tree would go to the recursion.
    "dense-box": kind(6, SQUARE, (300, 700), rtols=(0.05, 0.2), general=True, slowness=2),
    "largest-box": kind(2, [one_factor], (2000, 2000), rtols=(0.2,), general=True, slowness=16),
    "small-box": kind(20, (*SQUARE, fan), (2, 4), student=0.3),
    "near-one": kind(15, (*SQUARE, fan), (6, 30), mixes=(limits.rare,), student=0.2),
    "shared-tail": kind(
        10, (near_copies, near_copies, *SQUARE), (6, 14), mixes=(limits.shared_tail,), student=0.15
    ),
    "fan": kind(20, [fan], (4, 10)),
    "polygons": kind(15, [polygons], (4, 12)),
    "far-simplex": kind(10, [small_simplex], (4, 12), rtols=(None, *MEDIUM)),
    "range": kind(10, [narrow_range], (5, 9)),
    "complement": outside(35, (*SQUARE, two_factor), (6, 20), rtols=(0.01, None, None, 0.05)),
    "complement-fan": outside(15, [fan], (2, 8)),
    "complement-polyhedron": outside(10, (polygons, wide_range), (5, 8), rtols=USUAL),
    # A chain or a tree would go to the recursion.
    "union": outside(15, [one_factor], (21, 50), mixes=(limits.rare,), rtols=(None, None, 0.05)),
    "t-box": kind(35, SQUARE, (4, 16), student=1),
    "t-far-simplex": kind(15, [small_simplex], (4, 10), student=1, rtols=MEDIUM),
    "t-polyhedron": kind(20, (polygons, fan, narrow_range), (5, 8), student=1),
    "t-complement": outside(15, (*SQUARE, fan, wide_range), (5, 10), student=1),
    "genz": kind(
        20,
        (*SQUARE, polygons),
        (4, 16),
        mixes=(limits.moderate, limits.few_likely),
        rtols=MEDIUM,
        student=0.25,
        method="genz",
    ),
    "sequential": kind(
        20, (*SQUARE, *EXTRA_ROWS), (4, 12), rtols=MEDIUM, student=0.25, method="sequential"
    ),
    "annealing": kind(12, (*SQUARE, *EXTRA_ROWS), (4, 8), rtols=LOOSE, method="annealing"),
    "t-annealing": kind(
        4, (*SQUARE, small_simplex), (3, 5), rtols=LOOSE, student=1, method="annealing"
    ),
}
