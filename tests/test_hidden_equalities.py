"""Rows that cancel, exactly or nearly: the dimension that they leave, and draws that meet them."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import convexmeasure as cm


@pytest.mark.parametrize("seed", range(20))
def test_nearly_opposite_rows_cost_at_most_one_dimension(seed):
    rng = np.random.default_rng(seed)
    dim = int(rng.integers(4, 15))
    row, middle = rng.standard_normal(dim), 1e3 + rng.random(dim)
    thickness = 10 ** rng.uniform(-14, -12)
    A = np.array([row, -row * (1 + 100 * thickness * rng.standard_normal(dim))])
    b = A @ middle + thickness * np.abs(row) @ middle
    body = cm.Polytope(A, b, lower=middle - 1, upper=middle + 1)
    assert body.dim >= dim - 1
    points = cm.sample(body, 200, rng=0).points
    assert body.contains(points).all() and points.std(axis=0).min() > 0.1


@pytest.mark.parametrize("seed", [15, 67, 108, 122, 363, 491, 643, 733, 796, 1892, 2010])
def test_each_pair_of_nearly_opposite_rows_costs_at_most_one_dimension(seed):
    """At these seeds the rows cancel only all together, or leave a gap just below zero."""
    rng = np.random.default_rng(seed)
    dim = int(rng.integers(3, 20))
    A = rng.normal(size=(int(rng.integers(1, dim)), dim))
    middle = rng.random(dim) + rng.choice([1e3, 1e6])
    pairs = min(int(rng.integers(1, 3)), len(A))
    slacks, thickness = rng.random(len(A)), 10 ** rng.uniform(-14.5, -11.5)
    slacks[:pairs] = thickness * (np.abs(A) @ middle)[:pairs]
    tilt = thickness * middle.mean() * 10 ** rng.uniform(-2, 1)
    A = np.vstack([A, -A[:pairs] * (1 + tilt * rng.normal(size=(pairs, dim)))])
    b = A @ middle + np.r_[slacks, slacks[:pairs]]
    body = cm.Polytope(A, b, lower=middle - 1, upper=middle + 1)
    assert body.dim >= dim - pairs
    assert body.contains(cm.sample(body, 100, rng=0).points).all()


def test_an_equality_whose_other_side_is_rounded_keeps_its_whole_segment():
    body = cm.Polytope([[1, 3], [-0.333333333333, -1]], [1, -0.333333333333], lower=0)
    assert cm.volume(body, measure="hull").value == pytest.approx(np.hypot(1, 1 / 3))


@pytest.mark.parametrize("digits", range(8, 17))
def test_equalities_whose_other_sides_are_rounded_leave_the_rest_their_room(digits):
    A_eq, b_eq = np.array([[4, -2, 1, 2], [2, 4, -3, 5]]), np.array([5, 6])
    A = np.vstack([A_eq, np.round(-A_eq / 7, digits), np.ones(4)])
    point = np.array([1, 2, 3, 1])
    body = cm.Polytope(A, np.r_[b_eq, A[2:4] @ point, 20], lower=0)
    assert body.dim >= 2
    assert body.contains(cm.sample(body, 100, rng=0).points).all()


def test_exact_rows_of_very_unequal_weights_are_all_equalities():
    A = [[0, 0, 1], [2, 3, 1], [0, 2, 0], [-2, -19, -10001]]
    assert cm.Polytope(A, [-3, 6, 6, 29946], lower=[-2000, 3, -3], upper=[1000, 100, -2]).dim == 0
    A = [[0, -2, 1], [0, 3, 0], [-3, 2, 0], [12288, -8191.8779296875, -0.0625], [-1, -3, -2]]
    bounds = {"lower": [-16, -131071, -(2**-20)], "upper": [0.0625, 129, 262144]}
    assert cm.Polytope(A, [-2, 3, 2, -8191.8779296875, 65533], **bounds).dim == 0


@pytest.mark.parametrize("seed", [*range(20), 44, 247, 405])
def test_a_transport_of_very_unequal_masses_has_the_dimension_of_its_cycles(seed):
    rng = np.random.default_rng(seed)
    shape = sources, sinks = rng.integers(2, 6, 2)
    plan = rng.integers(1, 10, shape) * 2.0 ** rng.integers(-20, 20, shape)
    plan *= rng.random(shape) < 0.7
    upper = np.where(rng.random(shape) < 0.5, np.inf, plan * rng.choice([1, 2, 8], shape))
    A = np.r_[np.kron(np.eye(sources), np.ones(sinks)), -np.kron(np.ones(sources), np.eye(sinks))]
    # A route can change if the residual graph has a cycle through it.
    residual = np.zeros((sources + sinks,) * 2)
    residual[:sources, sources:], residual[sources:, :sources] = plan < upper, plan.T > 0
    count, part = connected_components(residual, connection="strong")
    routes = ((part[:sources, None] == part[sources:]) & (upper > 0)).sum()
    body = cm.Polytope(A, A @ plan.ravel(), lower=0, upper=upper.ravel())
    assert body.dim == routes - (sources + sinks) + count


def test_a_small_flow_that_carries_the_rounding_of_large_ones_is_accepted():
    tails = [10, 6, 2, 4, 5, 4, 0, 1, 3, 6, 2, 9, 6]
    heads = [8, 8, 5, 5, 1, 8, 4, 4, 10, 10, 9, 1, 0]
    S = np.eye(11)[:, tails] - np.eye(11)[:, heads]
    b = np.r_[-0.0039, -95e4, 930074, 0.0064, 21e3, 448926, 700000.0039, 0, 0, -45e4, -700000.0064]
    lower = np.zeros(13)
    lower[[3, 11]] = -0.045, 48e4
    upper = [1e3, 1e3, 610074, 21000.0076, 470000.093, 22e4, 0.0059, 0, 23000.0064, 700000.097]
    upper += [93e4, 480000.066, 180000.0039]
    assert cm.Polytope(np.r_[S, -S], np.r_[b, -b], lower=lower, upper=upper).dim == 0


def test_nearly_constant_rows_that_cancel_must_each_hold():
    row = np.array([1, 1e-12, 1e-12])
    given = {"A_eq": [[1, 0, 0]], "b_eq": [1], "lower": [-np.inf, 0, 0], "upper": [np.inf, 1, 1]}
    assert cm.Polytope([row, -row], [5, -5], **given).dim == -1


def nearly_dependent_groups(seed):
    """Groups of rows nearly cancel, and are too nearly dependent for double precision."""
    rng = np.random.default_rng(seed)
    dim = int(rng.integers(3, 9))
    middle, width = rng.random(dim) + rng.choice([0, 1e3, 1e6]), 10 ** rng.uniform(-3, 0)

    def blurred(rows, most):
        noise = 10 ** rng.uniform(-14, most) * rng.normal(size=rows.shape)
        return rows * (1 + noise * rng.integers(2))

    groups = []
    for _ in range(rng.integers(1, 4)):
        rows = rng.integers(-2, 3, (rng.integers(1, 3), dim)).astype(float)
        if groups and rng.random() < 0.5:
            rows[0] = groups[0][0]
        rows = blurred(rows, -5)
        groups.append(np.vstack([rows, blurred(-rows.sum(axis=0), -6)]))
    A = np.vstack(groups)
    b = A @ middle + rng.choice([0, 1e-15, 1e-13]) * (np.abs(A) @ middle)
    return cm.Polytope(A, b, lower=middle - width, upper=middle + width)


def test_a_hull_meets_every_row_or_is_refused():
    refusals = []
    for body in map(nearly_dependent_groups, [13, 52, 82, 94, 128, 257, 650, 906]):
        try:
            assert body.contains(cm.sample(body, 20, rng=0).points).all()
        except ValueError as refusal:
            refusals.append(str(refusal))
    # Which of them are refused depends on the processor's rounding.
    assert refusals and all("too thin or too skewed" in refusal for refusal in refusals)


@pytest.mark.parametrize(("seed", "dim"), [(419, 8), (461, 12), (533, 6), (599, 5)])
def test_equalities_that_pin_most_variables_leave_the_rest_their_room(seed, dim):
    """The dimensions are those of exact rational elimination."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(10, 36))
    shapes = [(int(rng.integers(1, 2 * count)), count), (int(rng.integers(0, count - 1)), count)]
    A, A_eq = (
        rng.normal(size=shape) * (rng.random(shape) < 3 / count) * 10 ** rng.uniform(-3, 3, shape)
        for shape in shapes
    )
    point = rng.random(count) * (rng.random(count) > 0)
    b = A @ point + 10 ** rng.uniform(-5, 0, len(A))
    upper = 1 + 10 ** rng.uniform(-2, 5, count)
    body = cm.Polytope(A, b, A_eq=A_eq, b_eq=A_eq @ point, lower=0, upper=upper)
    assert body.dim == dim
    assert body.contains(cm.sample(body, 100, walk="billiard", rng=0).points).all()


def test_a_bound_that_only_a_tight_row_pins_stays_pinned():
    assert cm.Polytope([[1, 1, 1]], [1.01], lower=[0.01, 1, 0]).dim == 0
    for upper in (1, 1e-6):
        edge = cm.Polytope([[1, 1]], [1e6 + 8e-7], lower=[1e6, 0], upper=[1e6, upper])
        assert edge.contains(cm.sample(edge, 10, rng=0).points).all()


def test_plain_contradictions_are_empty_in_any_units():
    assert cm.Polytope(A_eq=[[1, 1]], b_eq=[1e11], lower=0, upper=1).dim == -1
    assert cm.Polytope(A_eq=[[1, 1]], b_eq=[1], lower=0, upper=1e-11).dim == -1
    rows = [[1, 1, 0, 0, 0], [-1, -1, *[1.8e-6] * 3]]
    assert cm.Polytope(rows, [2e6 + 0.9, -2e6 + 4.3], lower=1e6, upper=1e6 + 1).dim == -1
