import itertools
import math

import mpmath
import numpy as np
import pytest
from checks import assert_agrees
from scipy import stats

import convexmeasure as cm
from convexmeasure import concentration as cc
from convexmeasure._runtime import shortcuts


def assert_measures(found, exact, slack=0.0):
    assert found.converged
    assert found.stderr <= 0.03 * exact
    assert abs(found.value - exact) <= 4.5 * found.stderr + slack * exact


def exact_walk(body, start, step, reach):
    """The nodes of the grid in the body, and the lazy walk's transition matrix."""
    offsets = np.array(list(itertools.product(range(-reach, reach + 1), repeat=len(start))))
    offsets = offsets[body.contains(start + step * offsets)]
    moves = (np.abs(offsets[:, None] - offsets).sum(axis=2) == 1) / (4 * len(start))
    return start + step * offsets, moves + np.diag(1 - moves.sum(axis=1))


def in_dumbbell(x, neck=0.2):
    along, across = np.abs(x).T
    return (along < 1.2) & (across < np.where(along < 0.3, neck, 0.55))


BODIES = {
    "triangle": cm.Polytope([[1, 2]], [1.1], lower=[-1.1, -0.6]),
    "disc": cm.Ball([0.1, 0], 1.01),
    "dumbbell": cm.Oracle(in_dumbbell, [0, 0], vectorized=True),
}


def test_slab_of_the_cube_follows_irwin_hall():
    dim, t = 12, 0.3
    edge = dim / 2 - t * math.sqrt(dim)
    tail = sum((-1) ** k * math.comb(dim, k) * (edge - k) ** dim for k in range(int(edge) + 1))
    cube = cm.Box(np.zeros(dim), np.ones(dim))
    found = cc.slab_share(cube, np.full(dim, 2.0), t, offset=dim, rtol=0.01, rng=0)
    assert_agrees(found, math.log1p(-2 * tail / math.factorial(dim)), 0.006)


def test_slab_of_the_ball_is_what_two_caps_leave():
    found = cc.slab_share(cm.Ball(np.zeros(6), 1), np.arange(6), 0.2, rng=0)
    assert_agrees(found, math.log1p(-2 * cc.cap_share(8, 0.2).value), 0.03)


def test_bounds_have_their_formulas_and_hold():
    t = np.linspace(0, 3, 13)
    np.testing.assert_allclose(cc.cube_slab_bound(t), np.maximum(1 - 2 * np.exp(-6 * t**2), 0))
    assert cc.sign_tail_bound(2) == pytest.approx(2 * math.exp(-2))
    assert (2 * stats.binom.sf(50 + 5 * t, 100, 0.5) <= cc.sign_tail_bound(t)).all()
    assert cc.isoperimetric_bound(4) == 0.25
    # Halving a segment of ten nodes conducts 1/20, which is twice the bound.
    assert cc.conductance_bound(10, 1, 1) == 1 / 40


@pytest.mark.parametrize("dim", [2, 3, 10, 101, 5000, 10**6, 10**9])
@pytest.mark.parametrize("height", [0, 1e-6, 1e-3, 0.0199, 0.0201, 0.3, 0.9, 1 - 1e-12])
def test_cap_share_against_high_precision(dim, height):
    with mpmath.workdps(30):
        a, top = mpmath.mpf(dim - 1) / 2, mpmath.acos(height)
        # Over the polar angle, in pieces that resolve the peak at the rim.
        cuts = [top * (1 - mpmath.mpf(8) ** -k) for k in range(12)] + [top]
        area = mpmath.quad(lambda x: (mpmath.sin(x) / mpmath.sin(top)) ** (dim - 2), cuts)
        exact = mpmath.log(area / mpmath.beta(a, 0.5)) + (dim - 2) * mpmath.log(mpmath.sin(top))
    assert cc.cap_share(dim, height).log_value == pytest.approx(float(exact), rel=1e-11)
    assert cc.cap_share(dim, -height).value == pytest.approx(1 - math.exp(exact))


def test_caps_beyond_the_poles():
    assert [cc.cap_share(5, height).value for height in (-np.inf, -1, 1, 2)] == [1, 1, 0, 0]


@pytest.mark.parametrize("name", BODIES)
@pytest.mark.parametrize(("normal", "offset"), [([1, 0], 0), ([-2, 1], 0.6)])
def test_conductance_against_the_transition_matrix(name, normal, offset):
    nodes, moves = exact_walk(BODIES[name], np.zeros(2), 0.25, 10)
    above = nodes @ normal > offset
    exact = moves[above][:, ~above].sum() / min(above.sum(), (~above).sum())
    found = cc.conductance(BODIES[name], normal, 0.25, offset=offset, start=[0, 0], rng=0)
    assert_measures(found, exact)


@pytest.mark.parametrize("name", BODIES)
def test_relaxation_time_against_the_second_eigenvalue(name, general):
    second = np.linalg.eigvalsh(exact_walk(BODIES[name], np.zeros(2), 0.25, 10)[1])[-2]
    found = cc.relaxation_time(BODIES[name], cm.GridWalk(0.25), start=[0, 0], rng=0)
    assert_measures(found, 1 / (1 - second), slack=0.01)


@pytest.mark.parametrize(
    "body",
    [
        *BODIES.values(),
        cm.Box([0, 0], [0.3, 0.1]),
        cm.Ball([0.1, 0, 0, 0], 0.7),
        # The slowest mode lives in a whisker that is one node wide.
        cm.Oracle(lambda x: (np.abs(x) < [2.4, 0.1]).all() or np.hypot(*x) < 0.8, [0, 0]),
    ],
)
def test_a_small_grid_gives_the_second_eigenvalue_itself(body):
    start = np.zeros(body.ambient_dim)
    second = np.linalg.eigvalsh(exact_walk(body, start, 0.25, 10 if len(start) < 3 else 3)[1])[-2]
    found = cc.relaxation_time(body, cm.GridWalk(0.25), start=start)
    assert found.converged
    assert found.steps == 0
    assert abs(found.value - 1 / (1 - second)) <= found.stderr <= 1e-6 * found.value


def test_a_grid_is_not_listed_beyond_max_steps():
    box = cm.Box([0, 0], [30, 30])
    with pytest.warns(cm.ConvergenceWarning, match="not mixed"):
        assert cc.relaxation_time(box, cm.GridWalk(1), max_steps=1000, rng=0).steps


def test_the_slowest_direction_is_found_among_many_that_are_nearly_as_slow():
    box, walk = cm.Box([0] * 16, [10] + [9] * 15), cm.GridWalk(1)
    runs = [cc.relaxation_time(box, walk, start=[0.5] * 16, rng=seed) for seed in range(4)]
    # A direction from the pilot alone gives 4% too little.
    exact = 32 / (1 - math.cos(math.pi / 10))
    assert np.mean([run.value for run in runs]) == pytest.approx(exact, rel=0.025)


def test_a_slowest_mode_in_the_corners_is_found(general):
    simplex, start = cm.Polytope([[1] * 5], [7.2], lower=0), np.full(5, 0.5)
    second = np.linalg.eigvalsh(exact_walk(simplex, start, 1, 4)[1])[-2]
    found = cc.relaxation_time(simplex, cm.GridWalk(1), start=start, rtol=0.025, rng=0)
    # The slowest linear function gives 6 to 9% too little.
    assert found.converged
    assert found.value == pytest.approx(1 / (1 - second), rel=0.035)


def test_a_slowest_mode_in_rare_corners_gives_only_a_lower_bound():
    simplex, walk = cm.Polytope([np.linspace(1, 2, 16)], [7.013], lower=-0.5), cm.GridWalk(1)
    exact = cc.relaxation_time(simplex, walk, start=np.zeros(16))
    assert exact.value == pytest.approx(220.336, abs=1e-3)
    with shortcuts.disabled(), pytest.warns(cm.ConvergenceWarning, match="lower bound"):
        found = cc.relaxation_time(simplex, walk, start=np.zeros(16), rtol=0.2, rng=0)
    assert not found.converged
    assert found.interval()[0] < exact.value


@pytest.mark.parametrize("max_steps", [10**6, 3 * 10**6])
def test_an_unfinished_search_is_reported(max_steps, general):
    cube, walk = cm.Box([0] * 12, [2] * 12), cm.GridWalk(1)
    with pytest.warns(cm.ConvergenceWarning, match="before rtol"):
        found = cc.relaxation_time(
            cube, walk, start=[0.5] * 12, rtol=0.02, max_steps=max_steps, rng=0
        )
    assert not found.converged
    assert found.steps <= max_steps
    assert abs(found.value - 24) <= 4 * found.stderr


def test_a_flat_body_is_walked_in_its_hull(general):
    segment = cm.Polytope(A_eq=[[4, -3]], b_eq=[0], lower=0, upper=[3, 4])
    found = cc.relaxation_time(segment, cm.GridWalk(1), start=[0.3, 0.4], rng=0)
    assert_measures(found, 2 / (1 - math.cos(math.pi / 5)), slack=0.01)


@pytest.mark.parametrize("length", [1, 1e-170])
def test_hit_and_run_forgets_a_segment_in_one_step(length):
    assert_measures(cc.relaxation_time(cm.Box([0], [length]), "hit-and-run", rng=0), 1.0)


def test_results_do_not_depend_on_workers():
    one, two = (
        cc.conductance(BODIES["disc"], [1, 1], 0.3, rng=5, workers=workers) for workers in (1, 2)
    )
    assert one == two
    assert one.interval()[0] < float(one) < one.interval()[1]


def test_a_closed_neck_is_reported():
    apart = cm.Oracle(lambda x: in_dumbbell(x, neck=0), [0.75, 0], vectorized=True)
    options = {"start": [[-0.75, 0], [0.75, 0]], "max_steps": 10**6, "rng": 0}
    with pytest.warns(cm.ConvergenceWarning, match="not mixed"):
        assert not cc.relaxation_time(apart, cm.GridWalk(0.25), **options).converged
    with pytest.warns(cm.ConvergenceWarning, match="no path of nodes joins the starts"):
        assert cc.relaxation_time(apart, cm.GridWalk(0.25), **options).value == math.inf
    with shortcuts.disabled(), pytest.warns(cm.ConvergenceWarning, match="raise max_steps"):
        assert not cc.relaxation_time(apart, cm.GridWalk(0.25), **options).converged
    with pytest.warns(cm.ConvergenceWarning, match="not mixed"):
        assert cc.conductance(apart, [1, 0], 0.25, **options).value == 0
    with pytest.raises(ValueError, match="only one side"):
        cc.conductance(apart, [1, 0], 0.25, rng=0)


@pytest.mark.parametrize("start", [[[0], [5]], [[5], [0]], [[5]] * 200 + [[0]]])
def test_every_start_counts(start):
    apart = cm.Oracle(
        lambda x: (abs(x[:, 0]) < 0.4) | (abs(x[:, 0] - 6) < 1.4), [0], vectorized=True
    )
    with pytest.warns(cm.ConvergenceWarning, match="no path"):
        found = cc.relaxation_time(apart, cm.GridWalk(1), start=start)
    assert found.interval() == (math.inf, math.inf)
    with pytest.warns(cm.ConvergenceWarning, match="not mixed"):
        assert cc.conductance(apart, [1], 1, offset=3, start=start, max_steps=1, rng=0).value == 0


def test_a_missed_tolerance_is_reported():
    with pytest.warns(cm.ConvergenceWarning, match="before rtol"):
        found = cc.conductance(BODIES["disc"], [1, 0], 0.5, rtol=1e-5, max_steps=10**6, rng=0)
    assert not found.converged
    assert found.steps <= 10**6
    with pytest.warns(cm.ConvergenceWarning, match="rounding"):
        assert not cc.relaxation_time(BODIES["disc"], cm.GridWalk(0.5), rtol=1e-16).converged


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda disc: cc.conductance(disc, [0, 0], 0.1), "normal must not be zero"),
        (lambda disc: cc.conductance(disc, [1], 0.1), "normal must have length 2"),
        (lambda disc: cc.conductance(disc, [1, 0], 0), "step must be positive"),
        (lambda disc: cc.conductance(disc, [1, 0], 5), "never moved"),
        (lambda disc: cc.conductance(disc, [1, 0], 0.1, start=[3, 3]), "inside the body"),
        (lambda disc: cc.relaxation_time(disc, "grid"), "GridWalk"),
        (lambda disc: cc.slab_share(disc, [1, 0], -1), "t must be at least 0"),
        (lambda _: cc.relaxation_time(cm.Polytope([[1]], [0]), cm.GridWalk(1)), "unbounded"),
        (lambda _: cc.cap_share(1, 0.5), "at least 2"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(BODIES["disc"])
