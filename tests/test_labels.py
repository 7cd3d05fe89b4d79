"""Labelled inputs are matched by label in every call, and results carry the labels back."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import convexmeasure as cm
from convexmeasure import concentration

AXES = {"coordinate": list("abc"), "row": list("pqrs"), "case": list("uvw"), "output": list("xyz")}

COV = np.array([[1.0, 0.3, -0.4], [0.3, 2.0, 0.9], [-0.4, 0.9, 4.0]])
MEAN, LOWER, UPPER = np.array([[0.2, -0.5, 0.9], [-1.0, -2.0, -0.3], [0.7, 1.5, 3.0]])
ROWS = np.array([[1.0, 0.2, 0.0], [-0.3, 1.0, 0.5], [0.1, -0.6, 1.0], [0.5, 0.4, 0.3]])
LIMITS = np.array([0.5, 1.0, 2.0, 0.8])
SHIFTS = np.array([[0.0, 0.1, 0.2], [0.5, -0.3, 0.0], [-0.2, 0.4, 0.9]])
POINTS = np.random.default_rng(0).normal(MEAN / 2, 0.8, (300, 3))
CORNERS = 2 * np.random.default_rng(1).normal(size=(8, 3))


class Plain:
    """Makes arrays with no labels, which every library's results must agree with."""

    def __call__(self, values, *axes):
        return np.asarray(values)

    def vector(self, values, axis="coordinate"):
        return self(values, axis)

    def table(self, values, rows=None):
        return self(values, rows, "coordinate")

    def square(self, values):
        return self(values, "coordinate", "coordinate")


class Shuffled(Plain):
    """Makes labelled inputs, each with its own order along each axis."""

    def __init__(self, library, seed, spoil=None):
        self.library, self.rng = library, np.random.default_rng(seed)
        # Which input, counted from 0, gets a label that no other has.
        self.spoil, self.made = spoil, 0

    def __call__(self, values, *axes):
        values, labels = np.asarray(values), []
        orders = [None if axis is None else self.rng.permutation(len(AXES[axis])) for axis in axes]
        if self.library == "polars":
            # With no labels on the rows, their order cannot change, except along with the columns.
            if axes[-1] != "coordinate":
                return pl.Series(values)
            if len(axes) == 2:
                orders[0] = orders[1] if axes[0] == axes[1] else None
        for place, (axis, order) in enumerate(zip(axes, orders, strict=True)):
            values = values if order is None else values.take(order, place)
            labels.append(None if order is None else [AXES[axis][i] for i in order])
        if self.made == self.spoil:
            labels[-1] = ["stray", *labels[-1][1:]]
        self.made += 1
        if self.library == "pandas":
            return (pd.Series if len(axes) == 1 else pd.DataFrame)(values, *labels)
        if self.library == "polars":
            return pl.DataFrame(np.atleast_2d(values), labels[-1], orient="row")
        dims = [axis or "point" for axis in axes]
        dims[0] += "_other" if len(set(dims)) < len(dims) else ""
        coords = {dim: own for dim, own in zip(dims, labels, strict=True) if own}
        return xr.DataArray(values, coords, dims)


def in_label_order(values, names):
    """With the last axis sorted by its labels."""
    values = np.asarray(values)
    return values if names is None else values[..., np.argsort(names)]


def plain(result):
    """A labelled result with every axis sorted by its labels."""
    if isinstance(result, pl.DataFrame):
        return in_label_order(result.to_numpy(), result.columns)
    if isinstance(result, xr.DataArray):
        return result.sortby(list(result.indexes)).to_numpy()
    if isinstance(result, pd.DataFrame):
        return result.sort_index().sort_index(axis=1).to_numpy()
    return result.sort_index().to_numpy() if isinstance(result, pd.Series) else result


def values(estimate):
    return in_label_order(estimate.value, estimate.names)


def members(m, body):
    inside = body.contains(m.table(POINTS))
    assert 0 < inside.sum() < len(POINTS)
    return inside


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
    "box_probability, batch": lambda m: values(
        cm.box_probability(
            m.table(LOWER + SHIFTS, "case"),
            m.vector(UPPER),
            mean=m.table(SHIFTS.T, "case"),
            cov=m.square(COV),
            df=m.vector([3.0, 8.0, np.inf], "case"),
        )
    ),
    "orthant_probability": lambda m: (
        cm.orthant_probability(m.square(COV), mean=m.vector(MEAN)).value
    ),
    "sector_fraction": lambda m: cm.sector_fraction(m.table(ROWS[:3]), cov=m.square(COV)).value,
    "box_loglikelihood": likelihood,
    "critical_value": lambda m: cm.critical_value(0.9, m.square(COV)).value,
    "probability_of_maximum": lambda m: values(
        cm.probability_of_maximum(m.vector(MEAN), m.square(COV))
    ),
    "round_body": rounding,
    "slab_share": lambda m: (
        concentration.slab_share(box(m), m.vector(ROWS[1]), 0.3, method="exact").value
    ),
}
# Their randomness depends on the order, so these agree only within their error.
RANDOM = {
    "sample": lambda m: sample_mean(box(m), gaussian(m)),
    "Exponential": lambda m: sample_mean(box(m), cm.Exponential(m.vector([4.0, -3.0, 1.0]))),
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
LIBRARIES = ["pandas", "polars", "xarray"]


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
    results = {"CriticalValue", "Estimate", "Gradient", "LogLikelihood", "Rounding", "Samples"}
    # These take no array with an axis of coordinates, or have a test of their own below.
    others = {"GridWalk", "Spectrahedron", "read", "__version__"}
    errors = {name for name in cm.__all__ if name.endswith(("Error", "Warning"))}
    takes_a_body = {
        name
        for name in concentration.__all__
        if "body" in inspect.signature(getattr(concentration, name)).parameters
    }
    expected = set(cm.__all__) - results - others - errors | takes_a_body
    assert {name.split(",")[0] for name in CALLS} == expected


def test_limits_with_no_covariance():
    found = cm.box_probability(pd.Series({"a": 0, "b": -5}), pd.Series({"b": -4, "a": 1}))
    assert found.value == pytest.approx(1.0713e-5, rel=1e-4)
    assert found.names is None


@pytest.mark.parametrize(
    "A",
    [pl.DataFrame({"a": [1.0], "b": [2.0]}), xr.DataArray([[1, 2]], {"x": ["a", "b"]}, ["r", "x"])],
)
def test_libraries_mix(A):
    body = cm.Polytope(A, [4], lower=0, upper=pd.Series({"b": 1.0, "a": 10.0}))
    assert body.names == ("a", "b")
    assert cm.volume(body).value == pytest.approx(3)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_gradient_is_of_its_inputs_kind(library):
    m = Shuffled(library, 3)
    inputs = {
        "lower": m.table(LOWER + SHIFTS, "case"),
        "upper": m.vector(UPPER),
        "mean": m.table(SHIFTS, "case"),
        "cov": m.square(COV),
    }
    gradient = cm.box_loglikelihood(**inputs, gradient=True).gradient
    for name, given in inputs.items():
        slope = getattr(gradient, name)
        assert type(slope) is type(given)
        if library == "polars":
            assert (slope.columns, slope.shape) == (given.columns, given.shape)
        elif library == "pandas":
            assert all(map(pd.Index.equals, slope.axes, given.axes))
        else:
            assert slope.dims == given.dims and slope.coords.equals(given.coords)


def test_a_polars_series_has_no_labels():
    found = cm.box_loglikelihood(upper=pl.Series("limit", UPPER), cov=COV, gradient=True)
    expected = cm.box_loglikelihood(upper=UPPER, cov=COV, gradient=True)
    assert found.gradient.upper.name == "limit"
    assert found.gradient.upper.to_list() == expected.gradient.upper.tolist()


def test_the_order_of_integration_by_label():
    names, cases = list("abcdefg"), ["u", "v"]
    upper = np.random.default_rng(0).normal(size=(2, 7))
    cov, order = (np.eye(7) + 1) / 2 + np.diag(np.arange(7)), upper.argsort()
    labelled_cov = pd.DataFrame(cov, names, names)
    labelled = pd.DataFrame(upper, cases, names)[list("dgbeafc")]

    def found(order):
        return cm.box_loglikelihood(
            upper=labelled, cov=labelled_cov, order=order
        ).log_value.tolist()

    def expected(order):
        return cm.box_loglikelihood(upper=upper, cov=cov, order=order).log_value.tolist()

    assert expected(order) != expected(order[0])
    assert found(order) == expected(order)
    assert found(pd.DataFrame(np.take(names, order), cases).iloc[::-1]) == expected(order)
    assert found(labelled.loc["u"].sort_values().index) == expected(order[0])
    assert found([names[i] for i in order[0]]) == expected(order[0])
    assert found(labelled.loc["u"].argsort()) == expected(order[0])
    with pytest.raises(ValueError, match="order has 'z'"):
        found(list("abcdefz"))
    with pytest.raises(ValueError, match="permutation"):
        found(list("abcdeff"))


def test_the_maximum_is_in_the_order_of_the_mean():
    cov = pd.DataFrame(COV, list("abc"), list("abc"))
    means = pd.DataFrame(SHIFTS, list("uvw"), list("abc"))[list("cab")]
    expected = cm.probability_of_maximum(SHIFTS, COV).value[:, [2, 0, 1]]
    found = pickle.loads(pickle.dumps(cm.probability_of_maximum(means, cov)))
    assert found.names == ("c", "a", "b")
    assert found.value == pytest.approx(expected)
    assert found.to_pandas().loc[("v", "a"), "value"] == pytest.approx(expected[1, 1])
    assert cm.probability_of_maximum(MEAN, cov).names == ("a", "b", "c")


def test_a_batch_is_in_the_order_of_its_first_labelled_input():
    days = pd.date_range("2020-01-01", periods=3, name="day")
    upper = pd.DataFrame(UPPER + SHIFTS, days)
    found = cm.box_probability(upper=upper.iloc[::-1], mean=upper / 2, cov=COV)
    table = found.to_pandas()
    assert found.names == tuple(days[::-1]) and table.index.name == "day"
    expected = cm.box_probability(upper=(UPPER + SHIFTS) / 2, cov=COV)
    assert table.sort_index()["value"].tolist() == pytest.approx(expected.value)
    assert (table["lower"] <= table["value"]).all() and table["converged"].all()
    assert expected.to_pandas().index.tolist() == [0, 1, 2]
    assert cm.box_probability(0).to_pandas()["value"].tolist() == pytest.approx([0.5])
    with pytest.raises(ValueError, match=r"mean are not those of upper.*lacks.*2020-01-01"):
        cm.box_probability(upper=upper, mean=upper.shift(1, "D"))


def test_a_single_row_serves_a_batch_whatever_its_label():
    table = pd.DataFrame([LOWER, UPPER], ["min", "max"], list("abc"))
    found = cm.box_probability(table.loc[["min"]], table.loc[["max"]], mean=SHIFTS)
    assert found.value == pytest.approx(cm.box_probability(LOWER, UPPER, mean=SHIFTS).value)
    assert found.names is None


def test_a_batch_of_covariances():
    m = Shuffled("xarray", 2)
    covs = np.array([COV, 2 * COV, COV + 1])
    labelled = xr.DataArray(
        covs, {"case": AXES["case"], "i": list("abc"), "j": list("abc")}, ["case", "i", "j"]
    ).isel(case=[2, 0, 1], i=[1, 0, 2], j=[2, 1, 0])
    found = cm.box_probability(upper=m.table(SHIFTS, "case"), cov=labelled)
    assert values(found) == pytest.approx(cm.box_probability(upper=SHIFTS, cov=covs).value)


def test_a_misplaced_dimension_is_refused():
    lower = xr.DataArray(SHIFTS, dims=["case", "coordinate"])
    with pytest.raises(ValueError, match=r"dimension '\w+' is not in the same place"):
        cm.box_probability(lower, (lower + 1).T)
    with pytest.raises(ValueError, match="dimension 'case' is not in the same place"):
        cm.box_probability(lower.expand_dims(site=3, axis=1), lower + 1)
    assert cm.box_probability(xr.DataArray(SHIFTS), xr.DataArray(UPPER)).value.shape == (3,)


@pytest.mark.parametrize("default", [pd.DataFrame(COV), pl.DataFrame(COV)])
def test_a_default_numbering_counts_as_no_labels(default):
    found = cm.probability_of_maximum(pd.Series(MEAN, list("cab")), default)
    assert found.names == ("c", "a", "b")
    assert found.value.tolist() == cm.probability_of_maximum(MEAN, COV).value.tolist()
    assert cm.Polytope(default, 1, lower=pd.Series(LOWER, list("cab"))).names == ("c", "a", "b")


def test_a_shuffled_numbering_is_matched():
    found = cm.box_probability(upper=pd.Series(UPPER).iloc[[2, 0, 1]], cov=pd.DataFrame(COV))
    assert found.value == cm.box_probability(upper=UPPER, cov=COV).value


@pytest.mark.parametrize("labels", [[2, 1, 3], [1, 2, 3], [0, 1, "c"]])
def test_labels_that_overlap_a_numbering_are_refused(labels):
    numbered, other = pd.Series(LOWER), pd.Series(UPPER, labels)
    for call in (
        lambda: cm.Polytope(pd.DataFrame(ROWS), LIMITS, upper=other),
        lambda: cm.Polytope(pd.DataFrame(COV), other),
        lambda: cm.box_probability(upper=other, mean=numbered),
        lambda: cm.box_probability(upper=numbered, mean=other),
        lambda: cm.box_probability(numbered.to_frame(), other.to_frame()),
        lambda: cm.Ball(numbered).contains(other),
    ):
        with pytest.raises(ValueError, match="are not those of"):
            call()


def test_a_numbered_single_limit_broadcasts():
    found = cm.box_probability(pd.Series(LOWER), pd.Series([1.0]))
    assert found.value == cm.box_probability(LOWER, 1).value


def test_a_numbered_body_matches_a_sorted_point():
    center = pd.Series([0.0, 5.0])
    assert cm.Ball(center).contains(center.sort_values(ascending=False))


def along(values, *dims):
    return xr.DataArray(np.array(values, float), dims=dims)


ONES, SQUARE = along([1, 2], "x"), along([[1, 2], [0, 1]], "r", "x")
TRANSPOSABLE = {
    "limits": lambda A: cm.box_probability(upper=along([1, 2], "r"), A=A),
    "mean": lambda A: cm.box_probability(upper=1, mean=ONES, A=A),
    "b": lambda A: cm.Polytope(A, along([1, 2], "r")),
    "b_eq": lambda A: cm.Polytope(A_eq=A, b_eq=along([1, 2], "r")),
    "bound": lambda A: cm.Polytope(A, 1, upper=ONES),
    "A_eq": lambda A: cm.Polytope(SQUARE, 1, A_eq=A, b_eq=0),
    "one point": lambda A: cm.Polytope(A, 1).contains(ONES),
    "box": lambda A: cm.Box(0, ONES).contains(A),
    "ball": lambda A: cm.Ball(ONES).contains(A),
    "ellipsoid": lambda A: cm.Ellipsoid(ONES, np.eye(2)).contains(A),
    "hull": lambda A: cm.Hull(A).contains(ONES),
    "zonotope": lambda A: cm.Zonotope(A, ONES),
    "sector": lambda A: cm.Sector(ONES).contains(A),
    "cone": lambda A: cm.Sector.from_generators(A).cone.contains(ONES),
    "sectors": lambda A: cm.Sector(ONES) & cm.Sector(A),
    "bodies": lambda A: cm.Ball(ONES) & cm.Polytope(A, 1),
    "intersection": lambda A: (cm.Ball([0, 0]) & cm.Ball(ONES)).contains(A),
    "matrix": lambda A: cm.Ball(ONES).transform(A),
    "shift": lambda A: cm.Ball([0, 0]).transform(A, along([1, 2], "r")),
    "image": lambda A: cm.Ball([0, 0]).transform(np.eye(2), ONES).contains(A),
    "pickled": lambda A: pickle.loads(pickle.dumps(cm.Ball(ONES))).contains(A),
}


@pytest.mark.parametrize("name", TRANSPOSABLE)
def test_a_transposed_matrix_is_refused(name):
    TRANSPOSABLE[name](SQUARE)
    with pytest.raises(ValueError, match=r"dimension '[rx]' is not in the same place"):
        TRANSPOSABLE[name](SQUARE.T)


def test_a_batchs_dimension_cannot_be_the_coordinates():
    with pytest.raises(ValueError, match="dimension 'x' is not in the same place"):
        cm.box_probability(upper=ONES, df=ONES)


def test_a_covariances_dimensions_may_have_any_names():
    cov = along(COV[:2, :2], "x", "r")
    expected = cm.box_probability(upper=SQUARE.values, cov=cov.values).value
    assert cm.box_probability(upper=SQUARE, cov=cov).value.tolist() == expected.tolist()


def test_a_density_shows_its_parameters_as_given():
    mean, cov = pd.Series(MEAN, list("cab")), pd.DataFrame(COV, list("abc"), list("abc"))
    assert cm.Gaussian(mean, cov).mean.tolist() == MEAN.tolist()
    assert cm.StudentT(3, mean, cov).loc.tolist() == MEAN.tolist()
    assert cm.Gaussian(mean, cov.iloc[::-1]).cov.tolist() == COV[::-1].tolist()


def test_a_densitys_labels_may_repeat_until_they_are_matched():
    density = cm.Gaussian(pd.Series([0.0, 0.0], ["a", "a"]))
    assert cm.probability(cm.Polytope(upper=[0, 0]), density).value == pytest.approx(0.25)
    with pytest.raises(ValueError, match="lacks 'b'"):
        cm.probability(cm.Polytope(upper=[0, 0], names=["a", "b"]), density)


def test_transform_raises_a_plain_value_error():
    with pytest.raises(ValueError, match="full column rank") as caught:
        cm.Box([0, 0], 1).transform([[1, 1], [1, 1 + 1e-10]])
    assert caught.type is ValueError


def test_labels_may_repeat_only_in_the_same_order():
    upper = pd.DataFrame(SHIFTS, ["u", "u", "v"])
    assert cm.box_probability(upper - 1, upper).names == ("u", "u", "v")
    with pytest.raises(ValueError, match="'u' twice"):
        cm.box_probability(upper.iloc[::-1] - 1, upper)


def test_the_rows_of_a_covariance_must_have_its_columns_labels():
    with pytest.raises(ValueError, match=r"index of cov.*has 'z', and lacks 'c'"):
        cm.critical_value(0.9, pd.DataFrame(COV, list("abz"), list("abc")))


@pytest.mark.parametrize("labelled", ["mean", "cov"])
def test_a_densitys_unlabelled_parameter_follows_its_labelled_one(labelled):
    names = list("abc")
    given = {"mean": pd.Series(MEAN, names), "cov": pd.DataFrame(COV, names, names)}
    density = cm.Gaussian(**{"mean": MEAN, "cov": COV, labelled: given[labelled]})
    body = cm.Polytope(lower=LOWER[::-1], upper=UPPER[::-1], names=names[::-1])
    expected = cm.box_probability(LOWER, UPPER, mean=MEAN, cov=COV).value
    assert density.names == ("a", "b", "c")
    assert cm.probability(body, density).value == pytest.approx(expected)


def test_a_spectrahedrons_matrices_are_matched():
    # The points at or above the lower limits.
    slopes = np.eye(3)[:, None] * np.eye(3)[:, :, None]
    coords = {"coordinate": list("abc"), "i": list("xyz"), "j": list("xyz")}
    F = xr.DataArray(slopes, coords).isel(coordinate=[2, 0, 1], i=[1, 0, 2], j=[1, 2, 0])
    m = Shuffled("pandas", 0)
    body = cm.Spectrahedron(m(np.diag(-LOWER), "output", "output"), F)
    assert members(m, body).tolist() == np.all(POINTS >= LOWER, axis=1).tolist()


def test_a_frame_of_one_column_is_a_vector():
    column = pd.DataFrame({"value": UPPER}, list("abc")).iloc[::-1]
    body = cm.Box(pd.Series(LOWER, list("abc")), column)
    assert body.upper.tolist() == UPPER.tolist()
    assert cm.Box(-9, column).names == cm.Ball(column).names == ("c", "b", "a")


def test_an_interior_point_is_matched_with_either_bodys_labels():
    named = cm.Box(pd.Series({"a": 0, "b": 5}), pd.Series({"a": 1, "b": 6}))
    both = cm.Ball([0, 5], 2).intersect(named, interior_point=pd.Series({"b": 5.5, "a": 0.5}))
    assert both.names == ("a", "b")


@pytest.mark.parametrize("library", LIBRARIES)
def test_plots_find_coordinates_by_label(library):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    figure = cm.plot.traces(Shuffled(library, 3).table(POINTS), "b")
    assert figure.axes[0].lines[0].get_ydata().tolist() == POINTS[:, 1].tolist()
    pyplot.close(figure)


def test_plain_calls_import_no_library_of_frames():
    script = (
        "import sys, scipy.sparse, convexmeasure as cm\n"
        "cm.box_loglikelihood(range(2), cov=scipy.sparse.eye(2), gradient=True)\n"
        "cm.Polytope(scipy.sparse.eye(2), 1).contains([0, 0])\n"
        "assert not {'narwhals', 'pandas', 'polars', 'xarray'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
