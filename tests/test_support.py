"""Singular densities that carry rounding, on the equalities that they live on."""

import numpy as np
import pytest
from checks import assert_agrees, assert_distributed
from scipy import sparse, stats

import convexmeasure as cm


def plane(dim, **bounds):
    return cm.Polytope(A_eq=np.ones((1, dim)), b_eq=[1], **bounds)


def moments(dim, rounding):
    """The mean and covariance of points on the simplex, with one kind of rounding."""
    points = np.random.default_rng(dim).dirichlet(np.full(dim, 20), 200)
    mean, cov = points.mean(axis=0), np.cov(points.T)
    return {
        "none": (mean, cov),
        "cov": (mean, cov.astype("f4")),
        "mean": (mean.astype("f4"), cov),
        "both": (mean.astype("f4"), cov.astype("f4")),
        "raw moments": (mean, points.T @ points / 200 - np.outer(mean, mean)),
    }[rounding]


ROUNDINGS = ["cov", "mean", "both", "raw moments"]


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("dim", range(3, 14))
def test_a_rounded_density_keeps_its_mass_on_its_plane(dim, rounding):
    mean, cov = moments(dim, rounding)
    lower = np.r_[mean[0], np.full(dim - 1, -np.inf)]
    half = cm.probability(plane(dim, lower=lower), cm.Gaussian(mean, cov))
    assert half.value == pytest.approx(0.5)
    units, ones = 10.0 ** np.linspace(-30, 30, dim), np.ones(dim)
    given = {"mean": mean * units, "cov": cov * np.outer(units, units)}
    assert cm.box_probability(1, 1, A=ones / units, **given).value == 1
    assert cm.box_probability(1, 1, A=ones / units, df=3, complement=True, **given).value == 0
    two_sides = cm.Polytope([ones, -2 * ones], [1, -2])
    assert cm.probability(two_sides, cm.Gaussian(mean, cov)).value == 1


def test_multinomial_covariances_in_single_precision():
    for shares in np.random.default_rng(0).dirichlet([5, 5, 5], 40):
        cov = (np.diag(shares) - np.outer(shares, shares)) / 100
        exact, found = (
            cm.probability(plane(3, lower=0), cm.Gaussian(shares.astype(kind), cov.astype(kind)))
            for kind in ("f8", "f4")
        )
        assert found.value == pytest.approx(exact.value, rel=1e-5) and found.value > 0.8


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("dim", [3, 4, 5, 6])
def test_a_rounded_density_on_a_curved_body(dim, rounding):
    mean, cov = moments(dim, rounding)
    # Across the plane the ellipsoid's width does not matter.
    root = np.linalg.cholesky(moments(dim, "none")[1] + 1 / dim)
    body = cm.Ball(np.zeros(dim), 2).transform(root, mean) & plane(dim)
    found = cm.probability(body, cm.Gaussian(mean, cov), rng=0)
    # Raw moments divide by the 200 points, and `np.cov` by one fewer.
    limit = 4 * 200 / 199 if rounding == "raw moments" else 4
    assert_agrees(found, stats.chi2.logcdf(limit, dim - 1), 0.03, 1e-5)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("dim", [3, 4, 5, 6])
def test_samples_of_a_rounded_density_fill_its_plane(dim, rounding):
    mean, cov = moments(dim, rounding)
    points = cm.sample(plane(dim), 4000, density=cm.StudentT(2, mean, cov), rng=0).points
    assert plane(dim).contains(points).all()
    assert_distributed(points[:, 0], stats.t(2, mean[0], np.sqrt(cov[0, 0])).cdf)


@pytest.mark.parametrize("body", [plane(3), plane(3) & cm.Ball(np.zeros(3))], ids=["flat", "disc"])
@pytest.mark.parametrize("rounding", ["none", *ROUNDINGS])
def test_a_density_off_the_plane_has_no_mass_and_one_in_doubt_is_refused(body, rounding):
    mean, cov = moments(3, rounding)
    assert cm.probability(body, cm.Gaussian(mean + 1e-3, cov)).value == 0
    assert cm.probability(body, cm.Gaussian(mean, cov + 1e-7 * np.eye(3))).value == 0
    for call in (cm.probability, lambda body, density: cm.sample(body, 10, density=density)):
        with pytest.raises(ValueError, match=r"singular to rounding.*misses that equality by 3"):
            call(body, cm.Gaussian(mean + 1.1e-5, cov))


def test_a_slab_of_positive_width_keeps_a_small_variance():
    cov = [[1, 1 - 2.0**-31], [1 - 2.0**-31, 1]]
    found = cm.box_probability(0, 2.0**-15, A=[1, -1], cov=cov)
    assert found.value == pytest.approx(stats.norm.cdf(1) - 0.5)
    assert cm.box_probability(1e-9, -1e-9, A=[1, -1], cov=cov).value == 0


@pytest.mark.parametrize("dim", [1000, 1001])
def test_a_constant_row_of_a_diagonal_covariance_has_the_same_tolerance_at_every_size(dim):
    rest = np.zeros(dim - 2)
    given = {"mean": np.r_[0.1, 0.2, rest], "cov": sparse.diags(np.r_[0, 0, rest + 1])}
    upper = [[0.3], [0.3 - 1e-11]]
    assert cm.box_probability(upper=upper, A=np.r_[1, 1, rest], **given).value.tolist() == [1, 0]


@pytest.mark.parametrize("size", [1e10, 1e18, 1e30, 1e100])
@pytest.mark.parametrize("shape", ["box", "half ball"])
def test_samples_of_a_body_that_dwarfs_its_density(shape, size):
    half_ball = cm.Ball(np.zeros(3), size) & cm.Polytope(lower=[0, None, None])
    body = cm.Box(np.zeros(3), size) if shape == "box" else half_ball
    points = cm.sample(body, 2000, density=cm.Gaussian(), rng=0).points
    assert_distributed(points[:, 0], stats.halfnorm.cdf)


def test_a_row_that_nearly_cancels_is_judged_by_its_own_coordinates():
    cov = np.zeros((4, 4))
    cov[:2, :2], cov[2:, 2:] = 1, [[1, 1 - 1e-12], [1 - 1e-12, 1]]
    assert cm.box_probability([0], cov=cov, A=[[1, -1 + 1e-8, 0, 0]]).value == pytest.approx(0.5)
    close = [[1, 1 - 1e-14], [1 - 1e-14, 1]]
    assert cm.box_probability([0], cov=close, A=[[1, -1]]).value == pytest.approx(0.5)


@pytest.mark.parametrize("slope", [0, 0.5])
def test_a_small_real_variance_across_an_equality_is_conditioned_on(slope):
    sites = np.array([0, 1e-3, 1])
    cov, row = np.exp(-((sites[:, None] - sites) ** 2) / 2), np.array([-1e3, 1e3, 0])
    body, density = cm.Polytope(A_eq=[row], b_eq=[slope]), cm.Gaussian(np.zeros(3), cov)
    last = cm.sample(body, 4000, density=density, rng=1).points[:, 2]
    gain = cov[2] @ row / (row @ cov @ row)
    conditional = stats.norm(gain * slope, np.sqrt(1 - gain * cov[2] @ row))
    assert_distributed(last, conditional.cdf)
    assert cm.probability(body, density).value == 0


def test_an_equality_that_a_singular_density_only_nearly_lies_on_has_no_mass():
    assert cm.box_probability([0], [0], cov=np.ones((2, 2)), A=[[1, -1.001]]).value == 0
    density = cm.Gaussian(np.zeros(3), [[1, 1, 0], [1, 1, 0], [0, 0, 1]])
    body = cm.Polytope(A_eq=[[1, -1, 0], [1, -1, 1e-3]], b_eq=[0, 0])
    assert cm.probability(body, density).value == 0
    cov = np.full((300, 300), 0.9) + 0.1 * np.eye(300)
    cov[0, 1] = cov[1, 0] = 0.999985
    row = np.r_[1, -1, np.zeros(298)]
    assert cm.box_probability([0], [0], cov=cov, A=[row]).value == 0
