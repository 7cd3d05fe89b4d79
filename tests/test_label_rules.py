"""The single rules by which labels are matched, and carried back to results."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from label_cases import (
    AXES,
    COV,
    LIBRARIES,
    LIMITS,
    LOWER,
    MEAN,
    POINTS,
    ROWS,
    SHIFTS,
    UPPER,
    Shuffled,
    members,
    values,
)

import convexmeasure as cm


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
            assert all(map(pd.Index.equals, slope.axes, given.axes, strict=True))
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
