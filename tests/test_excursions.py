"""Excursion sets, and precisions from a kernel."""

import numpy as np
import pytest
from scipy import sparse, special
from scipy.spatial.distance import cdist

import convexmeasure as cm
from benches.cases import fields

PRECISION = fields.lattice(20, 6, 0.0).precision
COV = np.linalg.inv(PRECISION.toarray())
WAVE = 3 * np.sin(np.linspace(0, 6, 20))
MEAN = np.add.outer(WAVE, WAVE).ravel()


@pytest.mark.parametrize("side", ["above", "below"])
@pytest.mark.parametrize(
    "spread", [{"precision": PRECISION}, {"cov": COV}], ids=["sparse", "dense"]
)
def test_a_set_has_its_joint_probability(spread, side):
    found = cm.excursions(cm.Gaussian(MEAN, **spread), 0.5, side=side, atol=0.01, rng=0)
    draws = np.random.default_rng(1).multivariate_normal(MEAN, COV, 20_000, method="cholesky")
    passes = draws > 0.5 if side == "above" else draws < 0.5
    assert found.converged and found.stderr.max() <= 0.01 / 1.95
    assert found.marginal == pytest.approx(passes.mean(axis=0), abs=0.016)
    for confidence in (0.99, 0.9, 0.5, 0.1):
        chosen = found.set(confidence)
        claimed = found.function[chosen].min()
        noise = np.hypot(found.stderr[chosen].max(), np.sqrt(claimed * (1 - claimed) / len(draws)))
        assert confidence <= claimed < confidence + 0.03
        assert abs(passes[:, chosen].all(axis=1).mean() - claimed) <= 4.5 * noise


@pytest.mark.parametrize("spread", [{}, {"precision": sparse.eye_array(300)}])
def test_independent_sites_multiply(spread):
    mean = np.linspace(9, -9, 300)
    found = cm.excursions(cm.Gaussian(mean, **spread), 0.0, rng=0)
    assert (abs(found.function - special.ndtr(mean).cumprod()) <= 4.5 * found.stderr + 1e-14).all()
    assert found.stderr[:30].max() < 1e-10 and (np.diff(found.function) <= 0).all()


def test_mirrored_draws_that_agree_count_once():
    # The event is a band about 0, which a draw and its mirror image meet together.
    found = cm.excursions(cm.Gaussian([0.7, 0.7], [[1, -1], [-1, 1]]), 0.0, atol=0.02, rng=0)
    assert abs(found.function[1] - special.erf(0.7 / np.sqrt(2))) <= 4.5 * found.stderr[1] < 0.05


def test_constants_and_levels_for_each_site():
    field = cm.Gaussian([1.0, 0.0, 5.0, 0.0], np.diag([0.0, 0.0, 1.0, 1.0]))
    found = cm.excursions(field, [0.0, 0.0, np.inf, -np.inf], rng=0)
    assert found.function.tolist() == [1, 0, 0, 1]


def test_bad_excursions_are_named():
    field = cm.Gaussian(MEAN, precision=PRECISION)
    with pytest.raises(ValueError, match="there are 400 sites"):
        cm.excursions(field, [0.0, 1.0])
    with pytest.raises(ValueError, match="side must be"):
        cm.excursions(field, 0.0, side=">")
    with pytest.raises(TypeError, match="must be a Gaussian"):
        cm.excursions(cm.StudentT(3), 0.0)
    with pytest.raises(ValueError, match="confidence"):
        cm.excursions(cm.Gaussian(), 0.0).set(95)


def test_all_neighbors_give_the_kernel_itself():
    case = fields.scattered(40, 0.2, 0.0, seed=0)
    precision = cm.neighbor_precision(case.sites, case.kernel, neighbors=100)
    assert np.linalg.inv(precision.toarray()) == pytest.approx(case.cov(), abs=1e-10)


@pytest.mark.parametrize("unit", [1.0, 1e200, 1e-200])
def test_one_neighbor_is_exact_for_a_markov_kernel(unit):
    places = np.random.default_rng(0).random(200)
    precision = cm.neighbor_precision(
        unit * places, lambda distance: np.exp(-5 * distance / unit), neighbors=1
    )
    exact = np.exp(-5 * cdist(places[:, None], places[:, None]))
    assert np.linalg.inv(precision.toarray()) == pytest.approx(exact, abs=1e-8)


def test_the_model_nears_the_kernel_in_any_order_of_sites():
    case = fields.scattered(600, 0.08, 0.0, seed=1)

    def divergence(neighbors):
        ratio = cm.neighbor_precision(case.sites, case.kernel, neighbors=neighbors) @ case.cov()
        return (np.trace(ratio) - 600 - np.linalg.slogdet(ratio)[1]) / 2

    assert divergence(60) < divergence(30) / 4 and divergence(30) < 0.5
    order = np.random.default_rng(0).permutation(600)
    shuffled = cm.neighbor_precision(case.sites[order], case.kernel).toarray()
    assert shuffled == pytest.approx(
        cm.neighbor_precision(case.sites, case.kernel).toarray()[np.ix_(order, order)]
    )


@pytest.mark.parametrize(
    ("sites", "kernel", "message"),
    [
        ([[0, 0], [1, 1], [0, 0]], np.cos, "sites 0 and 2 coincide"),
        (np.linspace(0, 1, 50), lambda distance: np.exp(-(distance**2)), "add a nugget"),
        ([0, 1, 2], lambda distance: 1.0, "shape"),
        ([0, 1, 2], lambda distance: distance, "positive at distance 0"),
        ([0, 1, 2], lambda distance: np.where(distance > 0, 0.1, np.nan), "nan"),
        ([0, np.nan], np.cos, r"sites\[1\] is nan"),
    ],
)
def test_bad_sites_and_kernels_are_named(sites, kernel, message):
    with pytest.raises(ValueError, match=message):
        cm.neighbor_precision(sites, kernel)
