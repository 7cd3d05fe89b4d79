"""A row that holds a cobra model's objective near its optimum."""

import math
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from ..._errors import EmptyBodyError, UnboundedBodyError
from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..constraints import TOLERANCE
from ..linear.optimum import least_value
from ..linear.region import Region
from .solver import Half, Program


def near_optimum(program: Program, fraction: float) -> Program:
    """With the objective at least that fraction of its maximum, or at most that of its minimum."""
    assert program.objective is not None
    on_forward, on_reverse, constant, is_maximised = program.objective
    forward, reverse = program.forward, program.reverse
    matrix = csr_array(hstack([forward.coefficients, reverse.coefficients]))
    matrix.eliminate_zeros()
    lower, upper = np.r_[forward.lower, reverse.lower], np.r_[forward.upper, reverse.upper]
    region = Region(matrix, program.low, program.high, lower, upper)
    costs = np.r_[on_forward, on_reverse]
    sign = -1.0 if is_maximised else 1.0
    try:
        optimum = sign * least_value(region, sign * costs, Call())
    except EmptyBodyError:
        raise EmptyBodyError(
            "the model is infeasible, so it has no optimum to take a fraction of"
        ) from None
    if math.isinf(optimum):
        raise UnboundedBodyError(
            "the model's objective is unbounded, so it has no optimum to take a fraction of"
        )
    limit = fraction * optimum + (fraction - 1) * constant
    if sign * (optimum - limit) > TOLERANCE * (abs(optimum) + np.abs(costs).sum()):
        best = optimum + constant
        raise EmptyBodyError(
            f"fraction_of_optimum={fraction} asks for an objective of {fraction * best:.6g}, but "
            f"its {'maximum' if is_maximised else 'minimum'} is {best:.6g}; use a fraction of "
            f"{'at most' if fraction > 1 else 'at least'} 1"
        )
    return replace(
        program,
        forward=_with_row(forward, on_forward),
        reverse=_with_row(reverse, on_reverse),
        low=np.r_[program.low, limit if is_maximised else -np.inf],
        high=np.r_[program.high, np.inf if is_maximised else limit],
        rows=(*program.rows, "fraction_of_optimum"),
    )


def _with_row(half: Half, row: Array) -> Half:
    return replace(half, coefficients=csr_array(vstack([half.coefficients, csr_array(row[None])])))
