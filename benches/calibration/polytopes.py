"""Kinds of polytopes, for `volume` and `fraction`."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

import convexmeasure as cm

from ..cases import combinatorial, networks
from ..cases.draws import log_uniform, pick, size_between
from ..cases.lopsided_polytopes import (
    cube_slab,
    cut_cube,
    forest,
    mapped,
    product,
    random_frame,
    unit_cube,
)
from ..cases.polytopes import Case, birkhoff, fence
from .problem import Kind, Problem, draw_shortcuts, given, kind_of_models

Model = Callable[[Generator, int], Case]

MODELS = (cut_cube, product, forest)
# None is the default tolerance.
USUAL, LOOSE = (None, None, None, 0.02, 0.1), (0.2, 0.3)


def counting(rng: Generator, dim: int) -> Case:
    """A polytope whose volume counts something, in about that many dimensions."""
    side = math.isqrt(dim)
    makers = (
        lambda: birkhoff(side + 1),
        lambda: fence(dim),
        lambda: combinatorial.hypersimplex(dim, int(rng.integers(1, dim // 2))),
        lambda: combinatorial.chain_polytope(side, side + 1),
        lambda: combinatorial.gelfand_tsetlin(np.cumsum(log_uniform(rng, 0.05, 1, side + 2))),
        lambda: combinatorial.pitman_stanley(dim, log_uniform(rng, 0.05, 5)),
    )
    return pick(rng, makers)()


def volume(
    rng: Generator,
    models: Sequence[Model],
    sizes: tuple[int, int],
    rtols: Sequence[float | None] = USUAL,
    **options: str,
) -> Problem:
    model = pick(rng, models)
    case = model(rng, size_between(rng, *sizes))
    dim = case.A.shape[1]
    case = mapped(rng, case, *random_frame(rng, dim))
    arguments = {"body": cm.Polytope(case.A, case.b)} | given(rtol=pick(rng, rtols), **options)
    shape = f"{model.__name__}, {len(case.b)} rows in {dim} dimensions"
    parts = {"A": case.A, "b": case.b}
    return Problem(cm.volume, arguments, case.log_volume, shape, draw_shortcuts(rng), parts=parts)


def fraction(rng: Generator) -> Problem:
    dim = size_between(rng, 4, 20)
    slab, frame = cube_slab(rng, dim), random_frame(rng, dim)
    part, whole = mapped(rng, slab, *frame), mapped(rng, unit_cube(dim), *frame)
    arguments = {"part": cm.Polytope(part.A, part.b), "whole": cm.Polytope(whole.A, whole.b)}
    arguments |= given(rtol=pick(rng, USUAL))
    parts = {"part_A": part.A, "part_b": part.b, "whole_A": whole.A, "whole_b": whole.b}
    shape = f"a slab of a cube in {dim} dimensions"
    return Problem(cm.fraction, arguments, slab.log_volume, shape, draw_shortcuts(rng), parts=parts)


def network(rng: Generator) -> Problem:
    """A sparse polytope, by the annealing of its equalities."""
    makers = {
        "unit flows": lambda: networks.unit_flows(size_between(rng, 5, 25)),
        "grid order": lambda: networks.grid_order(*(size_between(rng, 2, 6) for _ in range(2))),
        "tree order": lambda: networks.tree_order(size_between(rng, 8, 60), rng.integers(1000)),
    }
    name = pick(rng, list(makers))
    constraints, log_volume = makers[name]()
    arguments = {"body": cm.Polytope(**constraints), "method": "annealing", "walk": "tableau"}
    arguments |= given(rtol=pick(rng, (None, 0.1, 0.5)))
    shape = f"{name} in {arguments['body'].ambient_dim} variables"
    return Problem(cm.volume, arguments, log_volume, shape, draw_shortcuts(rng), parts=constraints)


kind = partial(kind_of_models, volume)
nested_balls = partial(kind, models=MODELS, rtols=LOOSE, method="nested-balls")

KINDS = {
    "cut-cube": kind(40, [cut_cube], (6, 30)),
    "product": kind(25, [product], (6, 30)),
    "forest": kind(15, [forest], (6, 30)),
    "counting": kind(12, [counting], (6, 30)),
    "large-polytope": kind(4, (cut_cube, forest), (40, 80), rtols=(None, 0.1)),
    "dense-polytope": kind(3, (cut_cube, forest), (200, 500), rtols=(0.2,), slowness=2),
    "largest-polytope": kind(1, [cut_cube], (2000, 2000), rtols=(0.2,), slowness=64),
    "volume-sequential": kind(12, MODELS, (4, 20), method="sequential"),
    "volume-annealing": kind(12, MODELS, (4, 12), rtols=(None, 0.1), method="annealing"),
    "volume-tableau": kind(
        16, (*MODELS, counting), (4, 20), rtols=(None, 0.1, 0.5), method="annealing", walk="tableau"
    ),
    "network": Kind(network, 12),
    "nested-balls": nested_balls(4, sizes=(3, 4), walk="hit-and-run"),
    "nested-balls-grid": nested_balls(3, models=(cut_cube, product), sizes=(2, 2), walk="grid"),
    "fraction": Kind(fraction, 12),
}
