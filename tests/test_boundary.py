"""What crosses between the package and its core."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import stdtrit

import convexmeasure as cm
from convexmeasure._densities.density import Density
from convexmeasure._results.estimate import half_width


@pytest.mark.parametrize("kind", ["", "no such kind"])
def test_a_density_that_the_core_does_not_know_is_refused(kind):
    class Unknown(Density):
        _kind = kind

    with pytest.raises(TypeError, match="not a Unknown"):
        cm.sample(cm.Box([0], [1]), 10, density=Unknown())


def test_an_object_that_holds_a_body_made_of_its_own_method_is_freed():
    class Model:
        def __init__(self):
            self.body = cm.Oracle(self.contains, [0, 0], vectorized=True)

        def contains(self, points):
            return np.abs(points).sum(axis=1) <= 1

    model = Model()
    cm.volume(model.body, rtol=0.5, rng=0)
    cm.sample(model.body, 10, rng=0)
    watched = weakref.ref(model)
    del model
    gc.collect()
    assert watched() is None


@pytest.mark.parametrize(
    "density", [None, cm.Gaussian(1.0), cm.StudentT(3, 1.0), cm.Exponential([1, 2, 3])], ids=repr
)
def test_a_worker_takes_the_same_steps_to_a_rounded_body(density):
    for body in (cm.Box([0, 0, 0], [1, 2, 3]), cm.Ball([0, 0, 0]) & cm.Box([0, 0, 0], [1, 2, 3])):
        options = {"density": density, "walk": "hit-and-run", "rng": 0}
        with ThreadPoolExecutor(2) as executor:
            sent = cm.sample(body, 40, executor=executor, **options)
        assert np.array_equal(sent.points, cm.sample(body, 40, **options).points)


@pytest.mark.parametrize("confidence", [0.01, 0.5, 0.95, 0.999, 1 - 1e-9])
def test_intervals_have_the_width_of_students_t(confidence):
    dofs = np.array([3, 4, 4.5, 7, 15, 31.7, 127, 1e4, 1e8, 1e13, np.inf])
    expected = -stdtrit(dofs, (1 - confidence) / 2)
    assert half_width(1.0, dofs, confidence) == pytest.approx(expected, rel=5e-5)
    assert half_width(1.0, dofs[3:], confidence) == pytest.approx(expected[3:], rel=1e-5)
