"""What the tests of coordinate bounds share."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import convexmeasure as cm

INF = np.inf


def ends(body, **keywords):
    return np.array([*body.bounds(**keywords)])


def near(expected, tolerance=1e-8):
    return pytest.approx(np.array(expected, float), rel=tolerance, abs=tolerance)


def rescaled(body, rng):
    """The polytope with its variables and rows in other units, and the variables' units."""
    sizes = (body.ambient_dim, len(body.b), len(body.b_eq))
    units, rows, equalities = (10 ** rng.uniform(-9, 9, size) for size in sizes)
    other = cm.Polytope(
        csr_array(rows[:, None] * body.A / units),
        rows * body.b,
        A_eq=csr_array(equalities[:, None] * body.A_eq / units),
        b_eq=equalities * body.b_eq,
        lower=body.lower * units,
        upper=body.upper * units,
    )
    return other, units
