"""The Dirichlet density on parts of the simplex, for any positive alpha."""

import math

import numpy as np
import pandas as pd
import pytest
from checks import assert_agrees, assert_distributed
from scipy import special, stats

import convexmeasure as cm


def simplex(count, A=None, b=None):
    return cm.Polytope(A, b, A_eq=np.ones((1, count)), b_eq=[1], lower=0)


def draw(body, density):
    points = cm.sample(body, 2000, density=density, rng=0).points
    assert body.contains(points).all()
    return points


def test_tiny_shares_keep_their_digits():
    density = cm.Dirichlet([0.02, 3, 0.5])
    assert_distributed(draw(simplex(3), density)[:, 0], stats.beta(0.02, 3.5).cdf)
    assert cm.integral(simplex(3), density).value == 1


@pytest.mark.parametrize("alpha", [0.1, 4])
def test_every_order_of_alike_shares_is_as_likely(alpha):
    body = simplex(9, np.eye(8, 9) - np.eye(8, 9, 1), np.zeros(8))
    direct = np.sort(np.random.default_rng(0).dirichlet(np.full(9, alpha), 100_000))
    assert_distributed(draw(body, cm.Dirichlet(alpha))[:, 4], stats.ecdf(direct[:, 4]).cdf.evaluate)
    assert_agrees(cm.integral(body, cm.Dirichlet(alpha), rng=0), -math.lgamma(10), cap=0.026)


@pytest.mark.parametrize(
    ("alpha", "cap"), [([0.5, 2, 0.7, 4], 0.2), ([0.5, 2, 0.7, 4], 1e-3), ([1, 2, 3, 4], 1e-3)]
)
def test_a_capped_sum_has_a_cut_beta_distribution(alpha, cap):
    body, density = simplex(4, [[1, 1, 0, 0]], [cap]), cm.Dirichlet(alpha)
    total = stats.beta(sum(alpha[:2]), sum(alpha[2:]))
    assert_distributed(
        total.cdf(draw(body, density)[:, :2].sum(axis=1)) / total.cdf(cap), "uniform"
    )
    assert_agrees(cm.integral(body, density, rtol=0.1, rng=0), total.logcdf(cap), cap=0.05)


def test_a_further_equality_conditions_the_density():
    body = cm.Polytope(A_eq=[[1, 1, 1], [1, 1, 0]], b_eq=[1, 0.3], lower=0)
    density = cm.Dirichlet([0.4, 0.8, 2])
    assert_distributed(draw(body, density)[:, 0] / 0.3, stats.beta(0.4, 0.8).cdf)
    # The sum changes by √(2/3) for each unit of distance within the simplex.
    exact = stats.beta.logpdf(0.3, 1.2, 2) + math.log(2 / 3) / 2
    assert_agrees(cm.integral(body, density, rng=0), exact, cap=0.026)


@pytest.mark.parametrize("last", [0.3, 3])
def test_the_last_share_may_be_implied_and_a_likelihood_may_follow(last):
    body = cm.Polytope([[1, 1]], [1], lower=0, names=["a", "b"])
    prior = cm.Dirichlet(pd.Series({"rest": last, "b": 1, "a": 2}))
    density = prior * cm.LogDensity(lambda x: 5 * np.log(x[:, 0]), vectorized=True)
    assert_distributed(1 - draw(body, density).sum(axis=1), stats.beta(last, 8).cdf)
    exact = special.betaln(7, 1 + last) - special.betaln(2, 1 + last)
    assert_agrees(cm.integral(body, density, rng=0), exact, cap=0.026)


def test_a_likelihood_never_sees_a_share_that_has_rounded_to_zero():
    body = cm.Polytope([[1, 1]], [1], lower=0)
    likelihood = cm.LogDensity(
        lambda x: np.log(np.c_[x, 1 - x.sum(axis=1)]) @ [3, 0, 0], vectorized=True
    )
    points = draw(body, cm.Dirichlet([1, 0.1, 0.1]) * likelihood)
    assert_distributed(points[:, 1], stats.beta(0.1, 4.1).cdf)


def test_a_curved_part_cuts_it_too():
    body = simplex(2) & cm.Ball([0, 1], 0.1 * math.sqrt(2))
    found = cm.integral(body, cm.Dirichlet([0.3, 2]), rng=0)
    assert_agrees(found, stats.beta.logcdf(0.1, 0.3, 2), cap=0.026)


@pytest.mark.parametrize(
    ("body", "alpha", "cause"),
    [
        (cm.Box([0, 0], [1, 1]), [1, 2], "need not sum to 1"),
        (cm.Box([0, 0], [1, 1]), [1, 2, 3], "share 2 can be -1"),
        (cm.Polytope(A_eq=[[1, 1]], b_eq=[1], lower=[-1, 0]), [1, 2], "share 0 can be -1"),
        (simplex(3).with_bounds({1: (0, 0)}), [1, 2, 3], "share 1 is 0"),
        (simplex(3), [1, 2], "alpha has length 2"),
        (simplex(3), [1, 0, 2], "is 0.0 for 1"),
    ],
)
def test_refusals_name_the_cause(body, alpha, cause):
    with pytest.raises(ValueError, match=cause):
        cm.sample(body, 10, density=cm.Dirichlet(alpha))
