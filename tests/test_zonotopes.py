"""The volume of a zonotope from random tiles."""

import numpy as np
import pytest
from checks import assert_agrees

import convexmeasure as cm
from benches.cases import bodies


@pytest.mark.usefixtures("general")
@pytest.mark.parametrize("dim", [2, 9, 30])
def test_tiles_add_up_to_the_volume(dim):
    generators, exact = bodies.zonotope_product(np.random.default_rng(dim), dim)
    padded = np.vstack([generators[:1] / 2, generators[:1] / -2, generators[1:], np.zeros(dim)])
    found = cm.volume(cm.Zonotope(padded), rng=0)
    assert found.method == "sequential"
    assert_agrees(found, exact, 0.026)
