"""The tableau walk, and the volume of sparse polytopes."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import assert_agrees, assert_distributed, assert_mean
from scipy import sparse, stats

import convexmeasure as cm
from benches.cases import networks
from benches.cases.gauge import gauge_shares

ANNEALED = {"method": "annealing", "walk": "tableau"}
FAMILIES = {
    "birkhoff": lambda: networks.birkhoff(12),
    "flows": lambda: networks.unit_flows(25),
    "grid": lambda: networks.grid_order(10, 12),
    "tree": lambda: networks.tree_order(320),
}


def draw(body, n=2000, **options):
    samples = cm.sample(body, n, **{"walk": "tableau", "rng": 1} | options)
    assert samples.converged and samples.walk == "tableau"
    assert body.contains(samples.points).all()
    return samples.points


def assert_uniform(given):
    body = cm.Polytope(**given)
    center = draw(body, 32, rng=0).mean(axis=0)
    assert_distributed(gauge_shares(draw(body), center, body.dim, given), "uniform")


def assert_same_means(first, second):
    moving = np.ptp(first, axis=0) > 0
    stderr = np.sqrt(sum(2 * x[:, moving].var(axis=0) / len(x) for x in (first, second)))
    assert (np.abs(first.mean(axis=0) - second.mean(axis=0))[moving] <= 4.5 * stderr).all()


def simplex(n):
    return cm.Polytope(A_eq=sparse.csr_array(np.ones((1, n))), b_eq=[1], lower=0)


@pytest.mark.parametrize("name", FAMILIES)
def test_draws_pass_the_gauge_test(name):
    assert_uniform(FAMILIES[name]().constraints)


def test_the_gauge_test_sees_points_that_keep_from_the_boundary():
    given = networks.birkhoff(12).constraints
    center = np.full(144, 1 / 12)
    points = center + 0.998 * (draw(cm.Polytope(**given)) - center)
    with pytest.raises(AssertionError):
        assert_distributed(gauge_shares(points, center, 121, given), "uniform")


def test_a_genome_scale_model_passes_the_gauge_test(flux_space):
    body = flux_space("iJO1366")
    equalities = {"A_eq": sparse.csr_array(body.A_eq), "b_eq": body.b_eq}
    assert_uniform(equalities | {"lower": body.lower, "upper": body.upper})


def test_a_chain_has_the_laws_of_order_statistics():
    n = 150
    steps = sparse.eye_array(n - 1, n) - sparse.eye_array(n - 1, n, k=1)
    points = draw(cm.Polytope(steps, np.zeros(n - 1), lower=0, upper=1))
    assert_mean(points, np.arange(1, n + 1) / (n + 1))
    assert_distributed(points[:, 40], stats.beta(41, n - 40).cdf)


def test_single_draws_of_many_seeds_are_spread_as_they_should_be():
    n = 150
    steps = sparse.eye_array(n - 1, n) - sparse.eye_array(n - 1, n, k=1)
    body = cm.Polytope(steps, np.zeros(n - 1), lower=0, upper=1)
    middles = [draw(body, 1, rng=seed)[0, 74] for seed in range(400)]
    assert_distributed(middles, stats.beta(75, 76).cdf)


def test_a_small_sample_has_diagnostics():
    samples = cm.sample(cm.Polytope(**networks.birkhoff(20).constraints), 40, rng=0)
    assert np.isfinite(samples.rhat).all() and np.median(samples.ess) > 20


def straight_lines(n):
    """The linear sequences in the cube: a square, though thousands of bounds nearly touch it."""
    bends = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(n - 2, n))
    return cm.Polytope(A_eq=bends, b_eq=np.zeros(n - 2), lower=0, upper=1)


def test_a_fit_that_is_far_too_narrow_drops_no_bound_that_matters():
    assert_distributed(draw(straight_lines(8000), 200)[:, [0, -1]].ravel(), "uniform")


def test_nearly_dependent_equalities_keep_the_digits_of_the_volume():
    ramp = np.linspace(0, 1, 8000)
    ends = np.array([ramp, 1 - ramp])
    exact = np.linalg.slogdet(ends @ ends.T)[1] / 2
    assert cm.volume(straight_lines(8000)).log_value == pytest.approx(exact, abs=1e-7)


def test_nearly_parallel_rows_are_not_taken_for_copies():
    rows = np.eye(120)
    rows[:2, :2] = [[1, 1], [1, 1 + 1e-10]]
    points = draw(cm.Polytope(np.r_[rows, -rows], np.ones(240)), 1000)
    assert_distributed(points @ rows[1] - points @ rows[0], stats.triang(0.5, -2, 4).cdf)


def test_points_meet_bounded_fifth_differences():
    rows = np.r_[np.eye(120)[:5], np.diff(np.eye(120), 5, axis=0)]
    body = cm.Polytope(np.r_[rows, -rows], np.ones(240))
    assert body.contains(cm.sample(body, 500, rng=0).points).all()


def test_a_funnel_goes_to_the_billiard():
    below_the_first = sparse.hstack([-np.ones((150, 1)), sparse.eye_array(150)])
    cone = cm.Polytope(below_the_first, np.zeros(150), lower=0)
    samples = cm.sample(cone, 1000, density=cm.Exponential(np.eye(151)[0]), rng=0)
    assert samples.walk != "tableau"
    assert_distributed(samples.points[:, 0], stats.gamma(151).cdf)


def test_rows_that_fill_in_go_to_the_dense_methods(monkeypatch):
    pairs = np.random.default_rng(0).integers(100, size=(2, 9000))
    unit = sparse.eye_array(100, format="csr")
    body = cm.Polytope(unit[pairs[0]] + unit[pairs[1]], np.ones(9000), lower=0, upper=1)
    with pytest.raises(ValueError, match=r"fill in too much.*20 million"):
        cm.sample(body, 1, walk="tableau")
    monkeypatch.setattr(cm._core, "is_sparse", lambda *_: True)
    assert body.dim == 100 and body._kept["sparse"] is None


@pytest.mark.parametrize(
    "density",
    [None, cm.Exponential(np.linspace(-0.3, 0.3, 95)), cm.Gaussian(1.0, np.diag(np.r_[1:96]))],
    ids=["uniform", "exponential", "gaussian"],
)
def test_means_agree_with_the_billiard(flux_space, density):
    body = flux_space("textbook")
    theirs = cm.sample(body, 4000, density=density, walk="billiard", rng=2).points
    assert_same_means(draw(body, 4000, density=density), theirs)


def test_densities_on_unbounded_polytopes():
    n = 120
    orthant = cm.Polytope(lower=np.zeros(n))
    rates = np.geomspace(1e-6, 1e6, n)
    assert_distributed((draw(orthant, 200, density=cm.Exponential(rates)) * rates).ravel(), "expon")
    tail = draw(orthant, 200, density=cm.Gaussian(-30.0, 4.0)).ravel()
    assert_distributed(tail, stats.truncnorm(15, np.inf, -30, 2).cdf)
    plane = cm.Polytope(A_eq=np.ones((1, n)), b_eq=[n])
    on_plane = draw(plane, density=cm.Gaussian())
    assert_distributed(on_plane[:, 0], stats.norm(1, math.sqrt(1 - 1 / n)).cdf)
    with pytest.raises(cm.UnboundedBodyError, match=r"infinite mass.*variable 0 has no upper"):
        cm.sample(orthant, 10, density=cm.Exponential(np.r_[0, rates[1:]]))


@pytest.mark.parametrize("variance", [1.0, 1e-10])
def test_a_narrow_gaussian_on_a_genome_scale_model(flux_space, variance):
    points = draw(flux_space("iJO1366"), 128, density=cm.Gaussian(cov=variance), walk="auto")
    assert 0.3 < points.std(axis=0).max() / math.sqrt(variance) < 1.2


def test_what_the_walk_cannot_do_is_refused():
    with pytest.raises(ValueError, match="needs a polytope"):
        cm.sample(cm.Ball([0, 0]), 10, walk="tableau")
    with pytest.raises(ValueError, match="needs a polytope"):
        cm.volume(cm.Ball([0, 0]), **ANNEALED)
    with pytest.raises(ValueError, match='only for method="annealing"'):
        cm.volume(simplex(3), walk="tableau")
    for density in (cm.StudentT(3), cm.Gaussian(cov=np.eye(3) + 1)):
        with pytest.raises(ValueError, match="diagonal covariance"):
            cm.sample(simplex(3), 10, density=density, walk="tableau")


def test_auto_takes_the_faster_walk():
    assert cm.sample(cm.Polytope(**networks.birkhoff(20).constraints), 10).walk == "tableau"
    assert cm.sample(simplex(5), 10).walk != "tableau"
    full = cm.Gaussian(cov=np.eye(100) + 1)
    assert cm.sample(simplex(100), 10, density=full).walk != "tableau"


def test_threads_and_executors_give_the_same_bits():
    def results(**options):
        body = cm.Polytope(**networks.unit_flows(15).constraints)
        volume = cm.volume(body, rtol=0.2, rng=3, **ANNEALED, **options)
        return draw(body, 100, **options).tobytes(), volume.log_value

    with ThreadPoolExecutor(2) as executor:
        assert results(workers=1) == results(workers=2) == results(executor=executor)


@pytest.mark.parametrize("options", [{}, ANNEALED], ids=["auto", "annealed"])
@pytest.mark.parametrize("name", ["flows", "grid", "tree"])
def test_exact_volumes(name, options):
    given, log_volume = FAMILIES[name]()
    found = cm.volume(cm.Polytope(**given), rtol=0.2, rng=1, **options)
    assert_agrees(found, log_volume, 0.1)


def test_the_volume_of_a_thousand_flows():
    given, log_volume = networks.unit_flows(46)
    found = cm.volume(cm.Polytope(**given), rtol=0.2, rng=1)
    assert (found.dim, found.method) == (1035, "annealing")
    assert_agrees(found, log_volume, 0.1)


def test_a_flux_space_has_the_volume_that_the_dense_methods_find(flux_space):
    body = flux_space("textbook")
    dense = cm.volume(body, measure="hull", rtol=0.005, rng=1)
    found = cm.volume(body, measure="hull", rtol=0.03, rng=1, **ANNEALED)
    assert_agrees(found, dense.log_value, 0.016, slack=4.5 * dense.log_stderr)


def test_a_huge_simplex_and_a_flat_box_are_exact():
    n = 30_000
    found = cm.volume(simplex(n))
    assert (found.method, found.dim) == ("exact", n - 1)
    assert found.log_value == pytest.approx(math.log(n) / 2 - math.lgamma(n), rel=1e-12)
    pairs = sparse.hstack([sparse.eye_array(400), -2 * sparse.eye_array(400)])
    box = cm.Polytope(A_eq=pairs, b_eq=np.zeros(400), lower=0, upper=1)
    with cm._runtime.shortcuts.disabled():
        found = cm.volume(box, method="exact")
    assert found.log_value == pytest.approx(400 * math.log(math.sqrt(5) / 2), rel=1e-12)


def test_a_prepared_body_pickles_small():
    body = cm.Polytope(**networks.birkhoff(50).constraints)
    points = draw(body, 32, walk="auto")
    assert len(stored := pickle.dumps(body)) < 60 * body.ambient_dim
    assert np.array_equal(draw(pickle.loads(stored), 32, walk="auto"), points)


def test_a_small_sparse_polytope_is_walked_in_lanes_unless_the_chains_are_few_or_thinned():
    body = cm.Polytope(A_eq=np.ones((1, 12)), b_eq=[1], lower=0)
    assert_distributed(draw(body, walk="auto")[:, 0], stats.beta(1, 11).cdf)
    for options in ({"thin": 1}, {"n_chains": 4}):
        samples = cm.sample(body, 1000, rng=0, **options)
        assert samples.converged and samples.walk == "sequential"


def test_a_small_polytope_is_sampled_in_the_hull_that_its_dimension_counts():
    axes = np.eye(12)
    band = cm.Polytope(
        [axes[0] - axes[1], axes[1] - axes[0]], [1e-7, 1e-7], lower=1e6, upper=1e6 + 1
    )
    points = cm.sample(band, 500, rng=0).points
    assert band.dim == 11 and np.ptp(points[:, 0] - points[:, 1]) < 1e-9
    with pytest.raises(cm.UnboundedBodyError):
        cm.sample(cm.Box(np.zeros(12), np.inf), 10)
