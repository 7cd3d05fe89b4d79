"""Kinds of spherical sectors."""

import math

import numpy as np
from numpy.random import Generator

import convexmeasure as cm

from ..cases import cones
from ..cases.draws import pick, rotation, size_between
from ..cases.lopsided_polytopes import tree_order
from .boxes import USUAL
from .problem import Kind, Problem, draw_shortcuts, given


def sector(rng: Generator) -> Problem:
    case = cones.product(rng, size_between(rng, 6, 30))
    arguments = {"normals": case.normals} | given(rtol=pick(rng, USUAL))
    shape = "{} normals in {} dimensions".format(*case.normals.shape)
    return Problem(cm.sector_fraction, arguments, case.log_fraction, shape, draw_shortcuts(rng))


def fraction(rng: Generator) -> Problem:
    """The share of one total order among those that a tree allows."""
    dim = size_between(rng, 7, 16)
    (covers, log_whole), turn = tree_order(rng, dim), rotation(rng, dim)
    parts = {"part_normals": -np.diff(turn, axis=0), "whole_normals": covers @ turn}
    part, whole = map(cm.Sector, parts.values())
    arguments = {"part": part, "whole": whole} | given(rtol=pick(rng, USUAL))
    exact, shape = -math.lgamma(dim + 1) - log_whole, f"a tree order in {dim} dimensions"
    return Problem(cm.fraction, arguments, exact, shape, draw_shortcuts(rng), parts=parts)


KINDS = {"sector": Kind(sector, 25), "sector-fraction": Kind(fraction, 5)}
