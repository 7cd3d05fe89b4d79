"""`design`."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster.vq import kmeans2
from scipy.spatial import KDTree, distance

import convexmeasure as cm
from convexmeasure._runtime.call import Call

SQUARE = cm.Polytope(lower=0, upper=1, names=["x", "y"])


def mixture(parts):
    caps = np.linspace(0.4, 1, parts)
    return cm.Polytope(A_eq=np.ones((1, parts)), b_eq=[1], lower=caps / 20, upper=caps)


@pytest.mark.parametrize(
    ("body", "n"),
    [(mixture(4), 14), (mixture(6), 40), (cm.Box([0, 1e6], [1e-6, 3e6]), 45)],
    ids=["descent", "annealing", "units"],
)
def test_it_is_more_even_than_k_means(body, n):
    lower, upper = body.bounds()
    uniform = (cm.sample(body, 10_000, rng=1).points - lower) / (upper - lower)
    centers = kmeans2(uniform, n, minit="++", rng=0)[0]
    found = cm.design(body, n, rng=0).points
    assert body.contains(found).all()
    points = (found - lower) / (upper - lower)
    assert distance.pdist(points).min() > distance.pdist(centers).min()
    assert KDTree(points).query(uniform)[0].max() < KDTree(centers).query(uniform)[0].max()


def test_known_optima():
    line = np.sort(cm.design(cm.Box([0], [1]), 5, rng=0).points[:, 0])
    assert line == pytest.approx([0.1, 0.3, 0.5, 0.7, 0.9], abs=0.04)
    assert cm.design(SQUARE, 1, rng=0).points == pytest.approx(0.5, abs=0.02)
    # Seven discs of radius 1/2 just cover the unit disc.
    disc = cm.Ball([0, 0])
    distances = KDTree(cm.design(disc, 7, rng=0).points).query(cm.sample(disc, 5000, rng=0).points)
    assert distances[0].max() < 0.55


def test_new_points_fill_what_the_existing_ones_leave():
    left = np.array([[x, y] for x in (0.125, 0.375) for y in np.arange(0.125, 1, 0.25)])
    shuffled = pd.DataFrame(np.vstack([left, left[:1], [[1e300, 0]]]), columns=["x", "y"])[
        ["y", "x"]
    ]
    points = cm.design(SQUARE, 8, existing=shuffled, rng=0).points
    assert points[:, 0].min() > 0.5
    assert distance.pdist(np.vstack([points, left])).min() > 0.22


def test_existing_samples_are_matched_by_name():
    corner = cm.design(cm.Polytope(lower=[0, 0], upper=[1, 0.5], names=["y", "x"]), 8, rng=0)
    assert cm.design(SQUARE, 4, existing=corner, rng=0).points[:, 0].min() > 0.5


@pytest.mark.parametrize(
    "body",
    [
        cm.Ball([0, 0, 0], 1) & cm.Polytope(A_eq=[[1, 1, 1]], b_eq=[1], lower=0.1),
        cm.Hull([[0, 0, 5], [1e-9, 0, 5], [0, 1e9, 5]]),
        cm.Oracle(lambda x: (x**4).sum(axis=1) <= 1, [0, 0], vectorized=True),
        cm.Polytope([[1, -1], [-1, 1]], [1e-9, 0], lower=0, upper=1),
        cm.Polytope(
            A_eq=sparse.eye(298, 300) - sparse.eye(298, 300, 2),
            b_eq=np.zeros(298),
            lower=0,
            upper=1,
        ),
    ],
    ids=["cut ball", "flat hull", "oracle", "sliver", "sparse"],
)
def test_every_kind_of_body(body):
    points = cm.design(body, 6, rng=0).points
    assert body.contains(points).all()
    ranges = np.ptp(cm.sample(body, 200, rng=0).points, axis=0)
    assert distance.pdist(points[:, ranges > 0] / ranges[ranges > 0]).min() > 0.15


def test_a_design_has_no_diagnostics_and_depends_on_its_seed_alone():
    found = cm.design(SQUARE, 10, rng=0, workers=1)
    assert (found.walk, found.names, found.converged) == ("design", ("x", "y"), True)
    assert np.isnan([found.ess, found.ess_tail, found.rhat]).all()
    assert np.array_equal(found.points, cm.design(SQUARE, 10, rng=0, workers=2).points)


def test_a_timeout_gives_the_latest_design(monkeypatch):
    def late(_call, description, *_):
        if description == "design":
            raise TimeoutError

    monkeypatch.setattr(Call, "report", late)
    with pytest.warns(cm.ConvergenceWarning, match="timeout"):
        found = cm.design(SQUARE, 10, rng=0)
    assert not found.converged
    assert distance.pdist(found.points).min() > 0.2


@pytest.mark.parametrize(
    ("body", "keywords", "error", "message"),
    [
        (cm.Polytope(lower=[0, 0]), {}, cm.UnboundedBodyError, "no upper limit"),
        (cm.Box([1], [0]), {}, cm.EmptyBodyError, "empty"),
        (cm.Sector([[1, 0]]), {}, TypeError, "must be a body"),
        (SQUARE, {"n": 0}, ValueError, "at least 1"),
        (SQUARE, {"n": 10**6}, ValueError, "at most 100,000"),
        (SQUARE, {"existing": [[0, 0, 0]]}, ValueError, "rows of 2 coordinates"),
        (SQUARE, {"existing": [[0, math.nan]]}, ValueError, r"existing\[0, 1\] is nan"),
    ],
)
def test_refusals_name_the_cause(body, keywords, error, message):
    with pytest.raises(error, match=message):
        cm.design(body, **{"n": 3} | keywords)
