"""The contract of every public call: labelled inputs are matched by label."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from label_cases import (
    AXES,
    CORNERS,
    COV,
    LIBRARIES,
    LIMITS,
    LOWER,
    MEAN,
    POINTS,
    ROWS,
    SHIFTS,
    UPPER,
    Plain,
    Shuffled,
    in_label_order,
    members,
    values,
)

import convexmeasure as cm
from convexmeasure import concentration


def plain(result):
    """A labelled result with every axis sorted by its labels."""
    if isinstance(result, pl.DataFrame):
        return in_label_order(result.to_numpy(), result.columns)
    if isinstance(result, xr.DataArray):
        return result.sortby(list(result.indexes)).to_numpy()
    if isinstance(result, pd.DataFrame):
        return result.sort_index().sort_index(axis=1).to_numpy()
    return result.sort_index().to_numpy() if isinstance(result, pd.Series) else result


def box(m):
    return cm.Box(m.vector(LOWER), m.vector(UPPER))


def polytope(m):
    return cm.Polytope(m.table(ROWS, "row"), m.vector(LIMITS, "row"), lower=m.vector(LOWER))


def gaussian(m):
    return cm.Gaussian(m.vector(MEAN), m.square(COV))


def equality(m):
    body = cm.Polytope(A_eq=m.vector(ROWS[3]), b_eq=0.2, lower=m.vector(LOWER), upper=9)
    return cm.volume(body, method="exact").value


def transform(m):
    matrix, shift = m(COV, "output", "coordinate"), m.vector(MEAN, "output")
    image = box(m).transform(matrix, shift)
    return image.contains(POINTS[:, [AXES["output"].index(x) for x in image.names or "xyz"]])


def intersect(m):
    oracle = cm.Oracle(lambda x: abs(x).sum() <= 2.5, m.vector(MEAN))
    both = oracle.intersect(cm.Ball(m.vector(MEAN), 1.5), interior_point=m.vector(MEAN + 0.1))
    return members(m, both & box(m))


def design(m):
    # Every corner is taken but one.
    corners = np.where(list(np.ndindex(2, 2, 2))[1:], UPPER, LOWER)
    taken = np.vstack([corners, (corners + (LOWER + UPPER) / 2) / 2])
    found = cm.design(box(m), 1, existing=m.table(taken), rng=0)
    return (in_label_order(found.points, found.names) - LOWER) / (UPPER - LOWER)


def likelihood(m):
    found = cm.box_loglikelihood(
        m.table(LOWER + SHIFTS, "case"),
        m.table(UPPER - SHIFTS, "case"),
        mean=m.vector(MEAN),
        cov=m.square(COV),
        gradient=True,
    )
    cov = found.gradient.cov
    if isinstance(cov, pl.DataFrame):
        cov = cov[np.argsort(cov.columns)]
    slopes = map(plain, (found.gradient.lower, found.gradient.upper, found.gradient.mean, cov))
    return np.concatenate([in_label_order(found.log_value, found.names), *map(np.ravel, slopes)])


def sample_mean(body, density):
    found = cm.sample(body, 3000, density=density, rng=0)
    return in_label_order(found.points.mean(axis=0), found.names)


def bounds(m):
    found = (polytope(m) & cm.Ball(m.vector(MEAN), 1.5)).bounds()
    return in_label_order([found.lower, found.upper], found.names)


def box_moments(m):
    found = cm.box_moments(m.vector(LOWER), m.vector(UPPER), mean=m.vector(MEAN), cov=m.square(COV))
    mean, cov = found.mean.value.ravel(), found.cov.value.reshape(3, 3)
    return in_label_order([mean, cov.diagonal(), cov.sum(axis=0)], found.names)


def box_sample(m):
    """The result has no labels, so its means are sorted."""
    given = {"mean": m.vector(MEAN), "cov": m.square(COV), "start": m.vector((LOWER + UPPER) / 2)}
    points = cm.box_sample(m.vector(LOWER), m.vector(UPPER), **given, size=(3000, 1), rng=0)
    return np.sort(points.reshape(-1, 3).mean(axis=0))


def body_moments(m):
    found = cm.moments(box(m), gaussian(m), atol=0.1, rng=0)
    return in_label_order(found.mean.value, found.names)


def excursions(m):
    found = cm.excursions(gaussian(m), m.vector(LOWER), atol=0.1, rng=0)
    return in_label_order(found.marginal, found.names)


def rounding(m):
    body = box(m)
    return in_label_order(cm.round_body(body).shift, body.names)


# For each public name, calls that give numbers in an order that no labels affect.
EXACT = {
    "Box": lambda m: members(m, box(m)),
    "Polytope": lambda m: members(m, polytope(m)),
    "Polytope, equality": equality,
    "Ball": lambda m: members(m, cm.Ball(m.vector(MEAN), 1.5)),
    "Ellipsoid": lambda m: members(m, cm.Ellipsoid(m.vector(MEAN), m.square(COV))),
    "Hull": lambda m: members(m, cm.Hull(m.table(CORNERS))),
    "Zonotope": lambda m: members(m, cm.Zonotope(m.table(ROWS), m.vector(MEAN))),
    "Oracle": intersect,
    "Body, transform": transform,
    "Body, bounds": bounds,
    "Sector": lambda m: members(m, cm.Sector(m.table(ROWS[:2])) & cm.Sector(m.vector(ROWS[2]))),
    "Sector, generators": lambda m: members(m, cm.Sector.from_generators(m.table(ROWS)).cone),
    "volume": lambda m: cm.volume(polytope(m) & box(m), method="exact").value,
    "fraction": lambda m: cm.fraction(polytope(m), box(m), method="exact").value,
    "fraction, sectors": lambda m: (
        cm.fraction(cm.Sector(m.table(ROWS[:1])), cm.Sector(m.table(ROWS[1:3]))).value
    ),
    "Gaussian": lambda m: cm.probability(box(m), gaussian(m)).value,
    "StudentT": lambda m: (
        cm.probability(box(m), cm.StudentT(4, m.vector(MEAN), m.square(COV))).value
    ),
    "probability": lambda m: cm.probability(polytope(m), cm.Gaussian(m.vector(MEAN), 2)).value,
    "box_probability": lambda m: (
        cm.box_probability(
            m.vector(LOWER), m.vector(UPPER), mean=m.vector(MEAN), cov=m.square(COV)
        ).value
    ),
    "box_probability, no cov": lambda m: cm.box_probability(m.vector(LOWER), m.vector(UPPER)).value,
    "box_probability, rows": lambda m: (
        cm.box_probability(
            m.vector(-2 * LIMITS[::-1], "row"),
            m.vector(LIMITS, "row"),
            A=m.table(ROWS, "row"),
            mean=m.vector(MEAN),
            cov=m.square(COV),
        ).value
    ),
    "box_probability, noncentral": lambda m: (
        cm.box_probability(
            upper=m.vector(UPPER), cov=m.square(COV), df=5, noncentrality=m.vector(MEAN)
        ).value
    ),
    "box_probability, batch": lambda m: values(
        cm.box_probability(
            m.table(LOWER + SHIFTS, "case"),
            m.vector(UPPER),
            mean=m.table(SHIFTS.T, "case"),
            cov=m.square(COV),
            df=m.vector([3.0, 8.0, np.inf], "case"),
        )
    ),
    "box_probability, precision": lambda m: (
        cm.box_probability(m.vector(LOWER), m.vector(UPPER), precision=m.square(COV)).value
    ),
    "Gaussian, precision": lambda m: (
        cm.probability(box(m), cm.Gaussian(m.vector(MEAN), precision=m.square(COV))).value
    ),
    "excursions": excursions,
    "orthant_probability": lambda m: (
        cm.orthant_probability(m.square(COV), mean=m.vector(MEAN)).value
    ),
    "sector_fraction": lambda m: cm.sector_fraction(m.table(ROWS[:3]), cov=m.square(COV)).value,
    "box_loglikelihood": likelihood,
    "box_moments": box_moments,
    "critical_value": lambda m: cm.critical_value(0.9, m.square(COV)).value,
    "critical_value, shifted": lambda m: (
        cm.critical_value(
            0.9, m.square(COV), mean=m.vector(MEAN), scale=m.vector([1.0, 2, 3])
        ).value
    ),
    "probability_of_maximum": lambda m: values(
        cm.probability_of_maximum(m.vector(MEAN), m.square(COV))
    ),
    "quadratic_probability": lambda m: values(
        cm.quadratic_probability(
            m.vector([0.5, 1.0, 2.0], "case"),
            m.table(SHIFTS + MEAN, "case"),
            df=m.vector([1.0, 2, 5]),
            noncentrality=m.vector([0.0, 3, 1]),
            sigma=m.vector([0.0, 1.0, 2.0], "case"),
        )
    ),
    "round_body": rounding,
    "slab_share": lambda m: (
        concentration.slab_share(box(m), m.vector(ROWS[1]), 0.3, method="exact").value
    ),
}
# Their randomness depends on the order, so these agree only within their error.
RANDOM = {
    "sample": lambda m: sample_mean(box(m), gaussian(m)),
    "box_sample": box_sample,
    "design": design,
    "moments": body_moments,
    "expectation": lambda m: (
        cm.expectation(lambda x: x.sum(axis=1), box(m), gaussian(m), atol=0.05, rng=0).value
    ),
    "Exponential": lambda m: sample_mean(box(m), cm.Exponential(m.vector([4.0, -3.0, 1.0]))),
    "Dirichlet": lambda m: sample_mean(
        cm.Polytope(A_eq=m.vector([1.0, 1, 1]), b_eq=1, lower=0),
        cm.Dirichlet(m.vector([1.0, 9, 4])),
    ),
    "integral": lambda m: (
        cm.integral(box(m), cm.Exponential(m.vector([4.0, -3, 1])), rng=0).log_value
    ),
    "conductance": lambda m: np.log(
        concentration.conductance(
            box(m), m.vector([1.0, 0, 0]), 0.5, start=m.vector([-0.1, 1.2, 2.6]), rtol=0.02, rng=0
        ).value
    ),
    "relaxation_time": lambda m: np.log(
        concentration.relaxation_time(
            box(m), cm.GridWalk(1), start=m.vector([-0.1, -1.2, 2.6]), rtol=0.02, rng=0
        ).value
    ),
}
CALLS = EXACT | RANDOM


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("name", CALLS)
def test_the_order_of_labels_does_not_matter(name, library):
    expected = np.ravel(CALLS[name](Plain())).astype(float)
    tolerance = {"rel": 1e-4, "abs": 1e-7} if name in EXACT else {"abs": 0.12}
    for seed in range(4 if name in EXACT else 1):
        found = np.ravel(CALLS[name](Shuffled(library, seed))).astype(float)
        assert found == pytest.approx(expected, **tolerance)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("name", [name for name in CALLS if name != "critical_value"])
def test_a_stray_label_is_named(name, library):
    with pytest.raises(ValueError, match=r"labels of .* are not those of .*'stray'"):
        CALLS[name](Shuffled(library, 0, spoil=0))


def test_every_public_call_is_in_the_contract():
    results = {
        *("Average", "Bounds", "CriticalValue", "Estimate", "Excursions", "Gradient"),
        *("LogLikelihood", "Moments", "Rounding", "Samples"),
    }
    # These take no array with an axis of coordinates, or have a test of their own.
    others = {
        "GridWalk",
        "LogDensity",
        "Measurements",
        "SecondOrderCone",
        "Spectrahedron",
        "neighbor_precision",
        "read",
        "__version__",
    }
    errors = {name for name in cm.__all__ if name.endswith(("Error", "Warning"))}
    takes_a_body = {
        name
        for name in concentration.__all__
        if "body" in inspect.signature(getattr(concentration, name)).parameters
    }
    expected = set(cm.__all__) - results - others - errors | takes_a_body
    assert {name.split(",")[0] for name in CALLS} == expected
