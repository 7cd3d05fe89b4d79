"""Kinds that read one member of a batch of `box_probability`, whose members all differ."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.random import Generator

import convexmeasure as cm

from ..cases import limits
from ..cases.draws import pick
from ..cases.events import Event
from ..cases.factors import two_factor
from ..cases.polyhedra import polygons
from . import boxes
from .boxes import INSIDE, SQUARE, USUAL, Model
from .problem import Kind, Problem, draw_shortcuts, given, read_estimate

LEAST_MEMBERS, MOST_MEMBERS = 8, 12


def neighbour(rng: Generator, rows: int, mixes: Sequence[limits.Limits]) -> Event:
    """An event with exactly that many rows. Its `log_mass` may be that of more rows."""
    event = pick(rng, SQUARE)(rng, rows, pick(rng, mixes))
    return replace(event, A=event.A[:rows], lower=event.lower[:rows], upper=event.upper[:rows])


def batch(
    rng: Generator,
    models: Sequence[Model],
    sizes: tuple[int, int],
    *,
    mixes: Sequence[limits.Limits] = INSIDE,
    student: float = 0.0,
) -> Problem:
    df = boxes.draw_df(rng, student)
    drawn = boxes.draw_event(rng, models, sizes, mixes, df)
    count = int(rng.integers(LEAST_MEMBERS, MOST_MEMBERS + 1))
    member = int(rng.integers(count))
    events = [neighbour(rng, len(drawn.event.A), mixes) for _ in range(count - 1)]
    events.insert(member, drawn.event)
    inputs = boxes.stacked([boxes.disguised(rng, event, as_covariance=True) for event in events])
    return Problem(
        cm.box_probability,
        inputs | given(df=df, rtol=pick(rng, USUAL)),
        drawn.exact,
        f"member {member} of {count}: {drawn.describe(df)}",
        shortcuts=draw_shortcuts(rng),
        read=partial(read_estimate, member=member),
        known_accuracy=drawn.accuracy,
    )


def kind(problems: int, models: Sequence[Model], sizes: tuple[int, int], **options: Any) -> Kind:
    return Kind(partial(batch, models=models, sizes=sizes, **options), problems)


KINDS = {
    "batch-small": kind(8, SQUARE, (4, 5)),
    "batch-box": kind(16, SQUARE, (6, 30)),
    "batch-two-factor": kind(4, [two_factor], (6, 14)),
    "batch-near-one": kind(4, SQUARE, (6, 30), mixes=(limits.rare,)),
    "batch-singular": kind(4, (polygons, boxes.small_simplex), (4, 8)),
    "batch-t": kind(4, SQUARE, (4, 16), student=1),
}
