import math

import numpy as np
import pytest
from checks import assert_agrees

import convexmeasure as cm
from benches.cases import polytopes

KNOWN = {"random-50": 24.717, "random-100": 73.90}


def body_of(case):
    return cm.Polytope(case.A, case.b)


@pytest.mark.usefixtures("general")
@pytest.mark.parametrize("method", ["auto", "annealing"])
@pytest.mark.parametrize("name", polytopes.CASES)
def test_reference_cases(name, method):
    case = polytopes.CASES[name]()
    found = cm.volume(body_of(case), method=method, rtol=0.1, rng=1)
    assert_agrees(found, KNOWN.get(name, case.log_volume), 0.05, slack=0.02 * (name in KNOWN))
    assert found.dim == case.A.shape[1]


@pytest.mark.parametrize("walk", ["grid", "hit-and-run"])
def test_nested_balls(walk):
    case = polytopes.skewed(polytopes.simplex(5), 30, seed=1)
    found = cm.volume(body_of(case), method="nested-balls", walk=walk, rng=1)
    assert_agrees(found, case.log_volume, 0.025)
    assert found.method == "nested-balls"


def test_auto_is_not_fooled_by_collapsed_weights():
    body = body_of(polytopes.random_facets(60, 600, seed=1))
    assert {cm.volume(body, rtol=0.3, rng=seed).method for seed in range(10)} == {"annealing"}


def weights(count, **bounds):
    return cm.Polytope(A_eq=np.ones((1, count)), b_eq=[1], lower=0, **bounds)


WILD = cm.Polytope(
    [[0, 1e16, 1e16] + [0] * 5], [1e16], lower=[1e6] + [0] * 7, upper=[1.2e6] + [1] * 7
)
TIGHT = cm.Polytope(
    [[1] * 5], [2], A_eq=[[1, 1, 1, 0, 0], [0, 0, 0, 1, 1]], b_eq=[1, 1], lower=0, upper=1
)
AWKWARD = {
    "wild scales": (WILD, math.log(1e5), 8),
    "tiny": (cm.Box([2e-12, 0], [5e-12, 1000]), math.log(3e-9), 2),
    "interval": (cm.Box([2], [7]), math.log(5), 1),
    "declared point": (cm.Box([2, 3], [2, 3]), 0.0, 0),
    "tetrahedron": (cm.Polytope([[1, 2, 3]], [6], lower=0), math.log(6), 3),
    "overflow": (cm.Box([-1000] * 120, [1000] * 120), 120 * math.log(2000), 120),
    "redundant tight row": (TIGHT, math.log(math.sqrt(6) / 2), 3),
}


@pytest.mark.parametrize("method", ["auto", "exact", "sequential", "annealing"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_polytopes(name, method):
    body, log_volume, dim = AWKWARD[name]
    found = cm.volume(body, method=method, rtol=0.1, rng=1)
    assert_agrees(found, log_volume, 0 if method in ("auto", "exact") else 0.05)
    assert found.dim == body.dim == dim


def test_an_overflowing_volume_keeps_its_log():
    found = cm.volume(AWKWARD["overflow"][0])
    assert found.value == math.inf
    assert repr(found).startswith("Estimate(1.32922799578e+396")


def test_unbounded():
    with pytest.raises(cm.UnboundedBodyError, match=r"variable [12]"):
        cm.volume(cm.Polytope([[1, 0, 0], [-1, 0, 0]], [1, 1]))


def test_empty():
    empty = cm.Polytope([[1], [-1]], [0, -1])
    found = cm.volume(empty)
    assert (found.value, found.log_value, found.log_stderr) == (0, -math.inf, 0)
    assert found.interval() == (0, 0)
    with pytest.raises(cm.EmptyBodyError):
        cm.sample(empty, 1)


def test_an_empty_factor_outweighs_an_unbounded_one():
    assert cm.volume(cm.Polytope(lower=[0, 1], upper=[np.inf, 0])).value == 0


def test_a_hidden_equality_asks_for_the_measure():
    segment = cm.Polytope([[-2, 1], [2, -1]], [0, 0], lower=[0, None], upper=[3, None])
    with pytest.raises(cm.FlatBodyError, match=r'1 dimensions.*declared with 2.*measure="hull"'):
        cm.volume(segment)
    assert cm.volume(segment, measure="hull").value == pytest.approx(3 * math.sqrt(5))
    assert cm.volume(segment, measure="ambient").value == 0


@pytest.mark.parametrize(("second", "total"), [(0.2, 0.3), (0.7, 0.8)])
def test_flat_up_to_rounding(second, total):
    point = cm.Polytope([[1, 1]], [total], lower=[0.1, second])
    assert point.dim == 0
    assert cm.volume(point, measure="hull").value == 1


def test_capped_mixture():
    share = cm.fraction(weights(10, upper=0.2), weights(10), rtol=0.01, rng=1)
    assert_agrees(share, math.log(0.07996928), 0.005)


def test_a_tiny_share_keeps_its_accuracy():
    case = polytopes.cut_cube(40, 4)
    share = cm.fraction(cm.Polytope([[1] * 40], [4]), cm.Box([0] * 40, [1] * 40), rng=1)
    assert_agrees(share, case.log_volume, 0.025)


def test_a_part_that_is_flatter_than_the_whole_has_no_share():
    cube = cm.Box([0] * 3, [1] * 3)
    assert cm.fraction(weights(3), cube).value == 0
    assert cm.fraction(cm.Box([2] * 3, [3] * 3), cube).value == 0


def test_products_split_into_exact_factors():
    case = polytopes.random_product(30, 3, 12, seed=1)
    assert_agrees(cm.volume(body_of(case)), case.log_volume, 0, slack=1e-7)


@pytest.mark.parametrize(
    "case", [polytopes.cross_polytope(5), polytopes.birkhoff(3), polytopes.fence(6)]
)
def test_degenerate_polytopes_are_exact_in_low_dimension(case):
    skewed = polytopes.skewed(case, 100, seed=1)
    assert_agrees(cm.volume(body_of(skewed), method="exact"), skewed.log_volume, 0)


def test_exact_refuses_what_is_too_large():
    with pytest.raises(ValueError, match="no exact method"):
        cm.volume(body_of(polytopes.birkhoff(7)), method="exact")


def test_both_methods_agree_on_e_coli_core(flux_space):
    for method in ("sequential", "annealing"):
        found = cm.volume(flux_space("textbook"), method=method, measure="hull", rtol=0.02, rng=1)
        assert_agrees(found, 71.90, 0.01, slack=0.02)
        assert found.dim == 24


def test_a_genome_scale_model(flux_space):
    body = flux_space("salmonella")
    first, second = (cm.volume(body, measure="hull", rtol=0.3, rng=seed) for seed in (1, 2))
    assert first.dim == 738
    assert_agrees(first, second.log_value, 0.15, slack=4.5 * second.log_stderr)
