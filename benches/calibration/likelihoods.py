"""Kinds for `box_loglikelihood`: the events of `boxes`, observed coordinates, and sums of rows."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

import convexmeasure as cm

from ..cases import limits, probits
from ..cases.draws import pick
from ..cases.factors import near_copies, one_factor, two_factor
from ..cases.gaussians import batch_of
from ..cases.observations import with_observed
from ..cases.polyhedra import fan, polygons
from ..cases.trees import chain, tree
from . import boxes
from .boxes import EXTRA_ROWS, INSIDE, SQUARE, Model
from .problem import UNNAMED_METHOD, Kind, Problem, Reading, draw_shortcuts, given

# None is the default.
POINTS = (*[None] * 7, 256, 1024, 4096)
# A bias of a tenth of a row's standard error is one standard error of a sum of this many.
SUMMED_ROWS = 100


def read_sum(found: cm.LogLikelihood) -> Reading:
    """Of the sum of the rows, whose errors are independent; or of the only row."""
    value = float(np.sum(found.log_value))
    stderr = math.hypot(*np.ravel(found.log_stderr))
    interval = (value - 1.96 * stderr, value + 1.96 * stderr)
    return Reading(value, stderr, interval, bool(np.all(found.converged)), UNNAMED_METHOD)


def problem(
    rng: Generator, inputs: dict[str, Any], exact: float, shape: str, accuracy: float | None = None
) -> Problem:
    arguments = inputs | given(n_points=pick(rng, POINTS))
    return Problem(
        cm.box_loglikelihood, arguments, exact, shape, draw_shortcuts(rng), read_sum, accuracy
    )


def one_row(
    rng: Generator,
    models: Sequence[Model],
    sizes: tuple[int, int],
    *,
    mixes: Sequence[limits.Limits] = INSIDE,
    student: float = 0.0,
) -> Problem:
    df = boxes.draw_df(rng, student)
    drawn = boxes.draw_event(rng, models, sizes, mixes, df)
    inputs = boxes.disguised(rng, drawn.event, boxes.draw_as_covariance(rng, drawn.model))
    return problem(rng, inputs | given(df=df), drawn.exact, drawn.describe(df), drawn.accuracy)


def partly_observed(
    rng: Generator, models: Sequence[Model], sizes: tuple[int, int], *, student: float = 0.0
) -> Problem:
    df, count = boxes.draw_df(rng, student), int(rng.integers(1, 5))
    drawn = boxes.draw_event(rng, models, sizes, INSIDE, df and df + count)
    joint, log_density = with_observed(rng, drawn.event, count, df)
    inputs = boxes.disguised(rng, joint, boxes.draw_as_covariance(rng, drawn.model))
    observed = inputs["lower"] == inputs["upper"]
    rows = inputs.get("A", np.eye(len(observed)))[observed]
    # The disguise changed the units of the observed rows from 1 to their deviations.
    log_density -= np.log(np.diag(rows @ inputs["cov"] @ rows.T)).sum() / 2
    inputs |= given(df=df) | {"observed": observed}
    shape = f"{drawn.describe(df)}, and {count} observed"
    return problem(rng, inputs, float(drawn.exact + log_density), shape)


def repeated(
    rng: Generator, models: Sequence[Model], sizes: tuple[int, int], *, student: float = 0.0
) -> Problem:
    """One event in many disguises, so that the rows' biases cannot cancel."""
    df = boxes.draw_df(rng, student)
    drawn = boxes.draw_event(rng, models, sizes, INSIDE, df)
    as_covariance = boxes.draw_as_covariance(rng, drawn.model)
    rows = [boxes.disguised(rng, drawn.event, as_covariance) for _ in range(SUMMED_ROWS)]
    shape = f"sum of {SUMMED_ROWS}: {drawn.describe(df)}"
    return problem(rng, boxes.stacked(rows) | given(df=df), SUMMED_ROWS * drawn.exact, shape)


def panel_sum(rng: Generator) -> Problem:
    periods, build = pick(rng, (8, 12, 20)), pick(rng, (probits.panels, probits.ordered_panels))
    people = build(periods, SUMMED_ROWS, int(rng.integers(2**32)))
    exact = math.fsum(person.log_probability for person in people)
    shape = f"sum of {SUMMED_ROWS}: {build.__name__}, {periods} periods"
    return problem(rng, batch_of(people), exact, shape)


def kind(
    problems: int,
    models: Sequence[Model],
    sizes: tuple[int, int],
    draw: Callable[..., Problem] = one_row,
    **options: Any,
) -> Kind:
    return Kind(partial(draw, models=models, sizes=sizes, **options), problems)


KINDS = {
    "loglikelihood-small": kind(20, SQUARE, (2, 5), student=0.25),
    "loglikelihood-one-factor": kind(14, [one_factor], (6, 30)),
    "loglikelihood-two-factor": kind(6, [two_factor], (6, 14)),
    "loglikelihood-chain": kind(14, [chain], (6, 30)),
    "loglikelihood-tree": kind(8, [tree], (6, 30)),
    "loglikelihood-large": kind(4, SQUARE, (40, 100)),
    "loglikelihood-near-one": kind(6, (*SQUARE, fan), (6, 30), mixes=(limits.rare,), student=0.2),
    "loglikelihood-shared-tail": kind(
        16, (near_copies, near_copies, *SQUARE), (6, 14), mixes=(limits.shared_tail,), student=0.15
    ),
    "loglikelihood-fan": kind(6, [fan], (2, 10)),
    "loglikelihood-polyhedron": kind(10, EXTRA_ROWS, (4, 9)),
    "loglikelihood-t": kind(10, SQUARE, (4, 16), student=1),
    "loglikelihood-t-polyhedron": kind(4, (*EXTRA_ROWS, fan), (4, 8), student=1),
    "loglikelihood-observed": kind(14, (*SQUARE, polygons), (2, 20), partly_observed, student=0.3),
    "loglikelihood-sum": kind(6, SQUARE, (7, 14), repeated, student=0.2),
    "loglikelihood-panel-sum": Kind(panel_sum, 2),
}
