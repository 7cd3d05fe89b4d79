"""Kinds of boxes of a noncentral t."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

import convexmeasure as cm

from ..cases import limits
from ..cases.draws import log_uniform, pick, size_between
from ..cases.factors import one_factor
from ..cases.noncentral import NoncentralBox
from .boxes import INSIDE, LOOSE, MEDIUM, USUAL, degrees_of_freedom
from .problem import Kind, Problem, coin, draw_shortcuts, given


def draw_box(
    rng: Generator, size: int, mix: limits.Limits, spreads: Sequence[float]
) -> NoncentralBox:
    """Lopsided limits at a scale of 1. Large shifts make them steep walls in the scale."""
    event = one_factor(rng, size, mix)
    variables, lower, upper = np.arange(size), event.lower, event.upper
    if coin(rng, 0.3):
        # As in tests of equivalence, a variable's two limits get shifts of their own.
        split = rng.choice(size, rng.integers(1, min(size, 3) + 1), replace=False)
        variables = np.r_[variables, split]
        lower, upper = np.r_[lower, np.full(len(split), -np.inf)], np.r_[upper, upper[split]]
        upper[split] = np.inf
    shifts = rng.normal(0, pick(rng, spreads), len(variables))
    shifts *= rng.random(len(variables)) < pick(rng, (0.5, 1.0, 1.0))
    loadings, residuals = event.A[:, 0], event.A[:, 1:].diagonal()
    df = degrees_of_freedom(rng) * pick(rng, (1, 1, 10))
    return NoncentralBox(loadings, residuals, variables, lower + shifts, upper + shifts, shifts, df)


def box(
    rng: Generator,
    sizes: tuple[int, int],
    *,
    mixes: Sequence[limits.Limits] = INSIDE,
    spreads: Sequence[float] = (1, 3, 3, 15),
    rtols: Sequence[float | None] = USUAL,
    complement: bool = False,
    methods: Sequence[str] = ("auto",),
) -> Problem:
    while True:
        drawn = draw_box(rng, size_between(rng, *sizes), pick(rng, mixes), spreads)
        if np.isfinite([drawn.lower, drawn.upper]).any():
            break
    count = len(drawn.variables)
    units, mean = log_uniform(rng, 0.01, 100, count), rng.normal(0, pick(rng, (0.0, 3.0)), count)
    root = units[:, None] * drawn.root
    arguments = {
        "lower": units * (drawn.lower + mean),
        "upper": units * (drawn.upper + mean),
        "mean": units * mean,
        "cov": root @ root.T,
        "df": drawn.df,
        "noncentrality": units * drawn.shifts,
    }
    arguments |= given(complement=complement, rtol=pick(rng, rtols), method=pick(rng, methods))
    shape = f"{count} rows of rank {len(drawn.residuals)}, df={drawn.df:g}"
    shape += f", shifts up to {np.abs(drawn.shifts).max():.1f}"
    exact = drawn.log_probability(outside=complement)
    return Problem(cm.box_probability, arguments, exact, shape, draw_shortcuts(rng))


KINDS = {
    "noncentral": Kind(partial(box, sizes=(4, 12)), 8),
    "noncentral-small": Kind(partial(box, sizes=(1, 3)), 6),
    "noncentral-complement": Kind(
        partial(
            box,
            sizes=(4, 10),
            mixes=(limits.for_complement,),
            spreads=(0.5, 2),
            rtols=(*MEDIUM, None),
            complement=True,
        ),
        8,
    ),
    "noncentral-methods": Kind(
        partial(
            box,
            sizes=(3, 5),
            mixes=(limits.moderate, limits.few_likely),
            rtols=LOOSE,
            methods=("genz", "sequential", "annealing"),
        ),
        6,
    ),
}
