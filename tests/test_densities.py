"""Samples and integrals under `Measurements`, `LogDensity` and products, against exact answers."""

import math

import numpy as np
import pandas as pd
import pytest
from checks import assert_agrees, assert_distributed, assert_mean
from scipy import special, stats

import convexmeasure as cm
from benches.cases import posteriors

SQUARE = cm.Box([0, 0], [1, 1])


def vectorized(function, gradient=None):
    return cm.LogDensity(function, gradient, vectorized=True)


def space(dim):
    return cm.Polytope(lower=np.full(dim, -np.inf))


def bowl(points):
    return -np.square(points).sum(axis=1)


def draw(body, density, **options):
    return cm.sample(body, 2000, density=density, rng=0, **options).points


def assert_integral(body, density, log_exact):
    assert_agrees(cm.integral(body, density, rng=0), log_exact, cap=0.026)


@pytest.mark.parametrize("has_gradient", [True, False])
@pytest.mark.parametrize("name", ["dirichlet-10", "selberg-10"])
def test_reference_posteriors(name, has_gradient):
    case = posteriors.CASES[name]()
    body = cm.Polytope(case.A, case.b)

    def only_inside(function):
        def checked(points):
            assert (points @ case.A.T <= case.b).all()
            return function(points)

        return checked

    gradient = only_inside(case.gradient) if has_gradient else None
    density = vectorized(only_inside(case.log_density), gradient)
    points = draw(body, density)
    assert_mean(points.sum(axis=1), case.mean_sum)
    assert len(np.unique(points[:, 0])) == len(points)
    assert_integral(body, density, case.log_integral)


def in_ball(points):
    return np.square(points).sum(axis=1) <= 1


@pytest.mark.parametrize("walk", ["auto", "hit-and-run"])
@pytest.mark.parametrize(
    "body", [cm.Ball(np.zeros(3)), cm.Oracle(in_ball, np.full(3, 0.3), vectorized=True)], ids=repr
)
def test_a_density_that_exists_only_on_its_curved_body(body, walk):
    density = vectorized(lambda x: 2 * np.log1p(-np.square(x).sum(axis=1)))
    assert_distributed(
        np.square(draw(body, density, walk=walk)).sum(axis=1), stats.beta(1.5, 3).cdf
    )
    assert_integral(body, density, math.log(32 * math.pi / 105))


@pytest.mark.parametrize(
    ("body", "center", "sd"),
    [(cm.Box(np.full(3, -1e3), np.full(3, 1e3)), 17, 1e-5), (space(3), 1e6, 1), (space(3), 0, 1e7)],
)
def test_the_rounding_follows_the_density(body, center, sd):
    density = vectorized(lambda x: -np.square((x - center) / sd).sum(axis=1) / 2)
    assert_distributed(draw(body, density)[:, 1], stats.norm(center, sd).cdf)
    assert_integral(body, density, 3 * math.log(sd * math.sqrt(2 * math.pi)))


@pytest.mark.parametrize("widths", [(1e-4, 1e-4), (0.05, 0.004)])
def test_modes_get_their_shares(widths):
    def mode(x, center, width):
        return -(((x - center) / width) ** 2).sum(axis=1) / 2 - math.log(2 * math.pi * width**2)

    density = vectorized(
        lambda x: np.logaddexp(mode(x, 0.3, widths[0]), mode(x, 0.85, widths[1]) + math.log(3))
    )
    assert_mean(draw(SQUARE, density)[:, 0] > 0.6, 0.75)
    assert_integral(SQUARE, density, math.log(4))


def test_two_modes_start_a_longer_search_for_a_third():
    # The third is above the others in 2e-5 of the cube.
    centers = np.array([[-5, -5, -5, -5], [5, 5, 5, 5], [4, -3, 2, -4]])
    widths = np.array([1.0, 1.0, 0.07])

    def log_density(x):
        squares = ((x[:, None] - centers) ** 2).sum(axis=2) / widths**2
        return np.logaddexp.reduce(-squares / 2 - 4 * np.log(widths), axis=1)

    cube = cm.Box([-10] * 4, [10] * 4)
    assert_integral(cube, vectorized(log_density), math.log(3 * (2 * math.pi) ** 2))


@pytest.mark.parametrize(
    ("body", "function"),
    [
        pytest.param(cm.Box([0], [60]), lambda x: 8 * np.cos(2 * np.pi * x[:, 0]), id="60 modes"),
        pytest.param(SQUARE, lambda x: -0.7 * np.log(x[:, 0]), id="a steep pole"),
        pytest.param(SQUARE, lambda x: -1.9 * np.log(x.sum(axis=1)), id="a pole in a corner"),
        pytest.param(cm.Box([-100], [100]), lambda x: -np.log1p(x[:, 0] ** 2), id="a heavy tail"),
        pytest.param(
            space(6), lambda x: bowl(x[:, 1:]) - 2 * np.log1p(x[:, 0] ** 2), id="one heavy axis"
        ),
    ],
)
def test_what_the_walk_cannot_cover_is_not_converged(body, function):
    density = vectorized(function)
    with pytest.warns(cm.ConvergenceWarning, match="not mixed"):
        assert not cm.sample(body, 50, density=density, rng=0).converged
    with pytest.warns(cm.ConvergenceWarning, match="may miss"):
        assert not cm.integral(body, density, rng=0).converged


@pytest.mark.parametrize(("dim", "center"), [(3, 0), (2, 1.1)])
def test_a_needle_on_a_broad_mode_gets_its_share(dim, center):
    def from_needle(points):
        return 100 * (points - center * np.eye(dim)[0])

    density = vectorized(lambda x: np.logaddexp(bowl(x), bowl(from_needle(x)) + dim * np.log(100)))
    assert_mean(bowl(from_needle(draw(space(dim), density))) > -15, 0.5)
    assert_integral(space(dim), density, math.log(2) + dim / 2 * math.log(math.pi))


def test_a_peak_in_many_dimensions_need_not_be_very_narrow():
    density = vectorized(lambda x: np.logaddexp(bowl(x), bowl(x / 0.45) - 20 * np.log(0.45)))
    assert_mean(-bowl(draw(space(20), density)), 10 * (1 + 0.45**2) / 2)
    assert_integral(space(20), density, math.log(2) + 10 * math.log(math.pi))


@pytest.mark.parametrize("dim", [1, 20])
def test_an_exponential_tail_along_one_direction_is_reached(dim):
    def along(points):
        return points.sum(axis=1) / math.sqrt(dim)

    density = vectorized(lambda x: bowl(x) + along(x) ** 2 - np.abs(along(x)))
    body = space(dim)
    points = cm.sample(body, 20_000, density=density, rng=0).points
    assert_mean(np.abs(along(points)) > 5, math.exp(-5))
    log_exact = math.log(2) + (dim - 1) / 2 * math.log(math.pi)
    assert_agrees(cm.integral(body, density, rtol=0.008, rng=0), log_exact, cap=0.0042)


def test_a_pole_in_a_corner_gets_its_share():
    simplex = cm.Polytope(np.ones((1, 5)), [1], lower=0)
    density = vectorized(lambda x: -3.5 * np.log(x.sum(axis=1)))
    assert_mean(draw(simplex, density).sum(axis=1) < 0.1, 0.1**1.5)
    assert_integral(simplex, density, -math.log(24 * 1.5))


def test_a_shrinkage_prior_may_have_its_pole_at_the_centre():
    density = vectorized(lambda x: np.log(special.k0e(np.abs(x[:, 0]))) - np.abs(x[:, 0]))
    assert_integral(space(1), density, math.log(math.pi))


def test_an_unbounded_body_takes_large_units():
    assert_integral(cm.Polytope(lower=[0]), cm.Measurements([2e15], 1e13), 0.0)


def test_a_support_may_begin_far_out():
    density = vectorized(lambda x: np.where(x[:, 0] > 3e4, -20 * np.log(x[:, 0]), -np.inf))
    assert_integral(cm.Polytope(lower=[0]), density, -19 * math.log(3e4) - math.log(19))


def test_a_far_support_may_have_parts_at_two_scales():
    def function(x):
        is_in = (np.abs(x[:, 0] - 1500) < 500) | (np.abs(x[:, 0] + 15_000) < 5000)
        return np.where(is_in, 0, -np.inf)

    assert_integral(space(1), vectorized(function), math.log(11_000))


def test_a_density_may_overflow_far_beyond_its_mass():
    density = vectorized(lambda x: np.where(x[:, 0] < 22, -x[:, 0], np.nan))
    assert_distributed(
        cm.sample(cm.Box([0], [np.inf]), 200, density=density, rng=0).points[:, 0], "expon"
    )


def test_a_density_may_be_zero_on_part_of_the_body():
    density = vectorized(lambda x: np.where(x.sum(axis=1) < 0.5, 0, -np.inf))
    assert_distributed(draw(SQUARE, density).sum(axis=1), lambda total: 4 * total**2)
    assert_integral(SQUARE, density, math.log(1 / 8))


def test_a_function_of_single_points_that_reads_changing_data():
    data = {"center": 0.2}
    density = cm.LogDensity(lambda x: -((x[0] - data["center"]) ** 2) / 2e-6)
    body = cm.Box([0], [1])
    for data["center"] in (0.2, 0.8):
        assert_mean(cm.sample(body, 100, density=density, rng=0).points, data["center"])


def test_a_support_that_moves_far_from_the_center_is_found_again():
    data = {}
    density = vectorized(lambda x: np.where(abs(x[:, 0] - data["at"]) < 0.02, 0, -np.inf))
    body = cm.Box([0], [1])
    for data["at"] in (0.02, 0.98):
        assert_mean(cm.sample(body, 100, density=density, rng=0).points, data["at"])


def test_compiled_functions_give_the_same_bits_on_any_threads():
    numba = pytest.importorskip("numba")
    types = numba.types
    point = types.CPointer(types.double)

    @numba.cfunc(types.double(point, types.intc, types.voidptr))
    def log_density(x, dim, data):
        return -(x[0] ** 4) - x[1]

    @numba.cfunc(types.void(point, types.intc, point, types.voidptr))
    def gradient(x, dim, out, data):
        out[0], out[1] = -4 * x[0] ** 3, -1

    density = cm.LogDensity(log_density, gradient)
    one, two = (draw(cm.Polytope(lower=[0, 0]), density, workers=count) for count in (1, 2))
    assert np.array_equal(one, two)
    assert_distributed(one[:, 0] ** 4, stats.gamma(0.25).cdf)
    with pytest.raises(ValueError, match="a compiled gradient must be void"):
        cm.LogDensity(log_density, log_density)


@pytest.mark.parametrize(
    "readings",
    [
        cm.Measurements({"z": 0.99, "x": -0.1}, {"x": 0.05, "z": 0.01}),
        cm.Measurements(pd.Series({"x": -0.1, "z": 0.99}), [0.05, 0.01]),
        cm.Measurements([-0.2, 0.99], [0.1, 0.01], A=pd.DataFrame({"z": [0, 1], "x": [2, 0]}))
        * vectorized(lambda x: np.full(len(x), math.log(2))),
        cm.Measurements({"x": -0.1}, 0.05) * cm.Measurements([0.99], 0.01, A=[[0, 0, 1]]),
    ],
    ids=range(4),
)
def test_measurements_are_flat_in_other_directions(readings):
    cube = cm.Polytope(lower=0, upper=1, names=["x", "y", "z"])
    x, y, z = draw(cube, readings).T
    assert_distributed(x, stats.truncnorm(2, 22, -0.1, 0.05).cdf)
    assert_distributed(y, "uniform")
    assert_distributed(z, stats.truncnorm(-99, 1, 0.99, 0.01).cdf)
    assert_integral(cube, readings, stats.norm.logsf(2) + stats.norm.logcdf(1))


def test_a_sparse_polytope_stays_sparse_under_readings_and_a_rate():
    rates = np.r_[0, 2.0, np.zeros(298)]
    density = (
        cm.Measurements({0: 0.4, 1: 0.7}, 0.02)
        * cm.Exponential(rates)
        * cm.Measurements({0: 0.6}, 0.02)
    )
    points = draw(cm.Box(np.zeros(300), np.ones(300)), density, walk="tableau")
    assert_distributed(points[:, 0], stats.norm(0.5, 0.02 / math.sqrt(2)).cdf)
    assert_distributed(points[:, 1], stats.norm(0.7 - 2 * 0.02**2, 0.02).cdf)


def test_evidence_keeps_every_constant():
    cov = np.array([[2, 0.5], [0.5, 1]])
    both = cm.Gaussian([1, 0], cov) * cm.Measurements([3], 0.5, A=[[1, 1]])
    assert_integral(space(2), both, stats.norm.logpdf(3, 1, math.sqrt(cov.sum() + 0.25)))
    line = cm.Polytope(A_eq=[[1, 0]], b_eq=[2])
    assert_integral(line, cm.StudentT(8, shape=cov), stats.t.logpdf(2, 8, scale=math.sqrt(2)))
    wedge = cm.Polytope([[-1, 1]], [0], lower=0)
    assert_integral(wedge, cm.Measurements({0: 5}, 0.1), math.log(5))
    assert_integral(cm.Box([50], [np.inf]), cm.Exponential([3]), -150 - math.log(3))
    assert_integral(cm.Box([0, 0], [np.inf, np.inf]), cm.Gaussian(), math.log(0.25))


def test_an_integral_is_in_the_measure_of_volume():
    rate = cm.Exponential([1, 0])
    hidden = cm.Polytope([[1, 1], [-1, -1]], [1, -1], lower=0)
    with pytest.raises(cm.FlatBodyError, match='measure="hull"'):
        cm.integral(hidden, rate)
    assert cm.integral(hidden, rate, measure="ambient").value == 0
    found = cm.integral(hidden, rate, measure="hull", rng=0)
    assert_agrees(found, math.log(math.sqrt(2) * (1 - 1 / math.e)), cap=0.026)
    assert found.dim == 1
    assert cm.integral(cm.Box([2, 1], [2, 1]), rate).log_value == -2
    assert cm.integral(cm.Box([2, 1], [0, 1]), rate).value == 0


@pytest.mark.parametrize(
    ("body", "density"),
    [
        (cm.Box([0, 0], [1, np.inf]), cm.Measurements({0: 0.5}, 0.1)),
        (cm.Polytope(lower=[0, 0]), cm.Exponential([1, -1])),
        (cm.Box([1], [np.inf]), vectorized(lambda x: -np.log(x[:, 0]))),
        (cm.Box([1, 0], [np.inf, 1]), vectorized(lambda x: -np.log(x[:, 0]))),
        (SQUARE, vectorized(lambda x: -np.log(x[:, 0]))),
        (SQUARE, vectorized(lambda x: -2 * np.log(x.sum(axis=1)))),
        (space(1), vectorized(lambda x: np.logaddexp(bowl(x), -20))),
    ],
    ids=["flat", "rising", "slow tail", "slow strip", "pole", "corner pole", "floor"],
)
def test_an_infinite_integral_is_refused(body, density):
    with pytest.raises(ValueError, match="infinite mass"):
        cm.integral(body, density, rng=0)


@pytest.mark.parametrize(
    ("density", "error", "cause"),
    [
        (vectorized(lambda x: 1 / 0), ZeroDivisionError, "division"),
        (
            vectorized(lambda x: np.where(x[:, 0] < 0.5, 0, np.nan)),
            ValueError,
            r"NaN at \[0\.[5-9]",
        ),
        (vectorized(lambda x: np.full(len(x), np.inf)), ValueError, "is inf at"),
        (vectorized(lambda x: np.full(len(x), -np.inf)), ValueError, "zero at every point"),
        (vectorized(np.sum), ValueError, r"must return shape \(\d+,\)"),
        (cm.LogDensity(lambda x: x), ValueError, r"returned shape \(2,\)"),
        (cm.LogDensity(lambda x: None), TypeError, "returned None"),
        (vectorized(bowl, bowl), ValueError, "vectorized gradient must return shape"),
        (vectorized(bowl, lambda x: x * np.nan), ValueError, "gradient is NaN"),
        (vectorized(bowl, lambda x: 2 * x), ValueError, "-1.000 times as large"),
        (vectorized(bowl, lambda x: x * [-2, 0]), ValueError, "disagrees"),
        (cm.Measurements({"x": 1}, 1), ValueError, "has no names"),
        (cm.Measurements([1], 1), ValueError, "for 1 coordinates, but the body has 2"),
        (cm.Gaussian(cov=np.ones((2, 2))) * cm.Exponential(1), ValueError, "singular Gaussian"),
        (bowl, TypeError, "LogDensity"),
    ],
    ids=range(15),
)
def test_a_bad_density_is_refused_with_the_cause(density, error, cause):
    with pytest.raises(error, match=cause):
        cm.sample(SQUARE, 10, density=density)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (({"a": 1, "b": 2}, {"a": 1, "b": 0}), "is 0.0 for 'b'"),
        (({"a": 1}, {"b": 1}), "labels of sd"),
        (([1, 2], [1, 2, 3]), "there are 2 values"),
        (({}, 1), "one reading or more"),
        (([np.nan], 1), "is nan"),
    ],
)
def test_bad_readings_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        cm.Measurements(*arguments)


def test_unknown_keys_are_refused_even_after_equal_readings_by_position():
    body = cm.Polytope(lower=0, upper=1, names=["x", "y"])
    cm.sample(body, 10, density=cm.Measurements(pd.Series([0.5, 0.5]), 1), rng=1)
    with pytest.raises(ValueError, match="no coordinate has"):
        cm.sample(body, 10, density=cm.Measurements({0: 0.5, 1: 0.5}, 1), rng=1)
