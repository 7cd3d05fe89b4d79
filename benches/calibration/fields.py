"""Kinds of boxes under a sparse precision."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

import convexmeasure as cm

from ..cases import sparse_fields
from ..cases.draws import log_uniform, pick, size_between
from ..cases.fields import Markov
from .problem import Kind, Problem, coin, given

# What the reference's rules leave in the log, for each site.
ACCURACY = 2e-11


def field(
    rng: Generator,
    model: Callable[..., Markov] | None,
    sizes: tuple[int, int],
    *,
    limits: Callable[..., Any] = sparse_fields.lopsided,
    rtols: Sequence[float] = (0.05, 0.1, 0.2),
    shortcuts: bool = False,
) -> Problem:
    """With shuffled sites, unlike units and a mean. Without shortcuts a tree is sampled too."""
    model = model or pick(rng, (sparse_fields.strip, sparse_fields.tree))
    case = model(rng, *limits(rng, size_between(rng, *sizes), pick(rng, (5, 50, 500))))
    count, exact = len(case.lower), case.log_probability
    accuracy = ACCURACY * count
    if complement := limits is sparse_fields.rare and coin(rng):
        exact, accuracy = math.log(-math.expm1(exact)), accuracy / math.expm1(-exact)
    spread = pick(rng, (1.0, 1e3))
    order, units = rng.permutation(count), log_uniform(rng, 1 / spread, spread, count)
    mean = units * rng.normal(0, pick(rng, (0.0, 3.0)), count)
    scaling = sparse.diags_array(1 / units)
    arguments = {
        "lower": mean + units * case.lower[order],
        "upper": mean + units * case.upper[order],
        "mean": mean,
        "precision": scaling @ case.precision[order][:, order] @ scaling,
    } | given(complement=complement, rtol=pick(rng, rtols))
    shape = (
        f"{model.__name__} of {count} sites, {np.isfinite([case.lower, case.upper]).sum()} limits"
    )
    return Problem(cm.box_probability, arguments, exact, shape, shortcuts, known_accuracy=accuracy)


KINDS = {
    "field": Kind(partial(field, model=None, sizes=(50, 1000)), 16),
    "field-near-one": Kind(
        partial(field, model=None, sizes=(50, 500), limits=sparse_fields.rare), 10
    ),
    "field-hub": Kind(
        partial(field, model=sparse_fields.hub, sizes=(20, 2000), limits=sparse_fields.shared),
        12,
    ),
    "field-recursion": Kind(
        partial(field, model=sparse_fields.tree, sizes=(10, 2000), shortcuts=True), 16
    ),
    "large-strip": Kind(
        partial(field, model=sparse_fields.strip, sizes=(10_000, 15_000), rtols=(0.2,)),
        3,
        slowness=2,
    ),
    "large-tree": Kind(
        partial(field, model=sparse_fields.tree, sizes=(10_000, 15_000), rtols=(0.2,)),
        3,
        slowness=2,
    ),
}
