"""What `box_loglikelihood` accepts and refuses: invalid rows, kinds of input, and keywords."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from likelihood_cases import CORE, INF, covariances, problem
from scipy import sparse, stats

import convexmeasure as cm


def test_unconverged_rows_give_one_warning(monkeypatch):
    monkeypatch.setattr(cm._core, "box_likelihoods", lambda *_, **__: (2, 4))
    message = "2 of 6 likelihoods are not converged, first in row 1, 1; try n_points=1_000_000"
    with pytest.warns(cm.ConvergenceWarning, match=message) as caught:
        cm.box_loglikelihood(np.zeros((2, 3, 8)))
    assert [warning.filename for warning in caught] == [__file__]


FAULTS = [
    ("lower", np.nan, "lower has a nan"),
    ("upper", np.nan, "upper has a nan"),
    ("mean", INF, "mean has a nan or an infinity"),
    ("cov", np.nan, "cov has a nan"),
    ("cov", -1.0, r"cov\[0, 0\] is negative"),
    ("df", np.nan, "df has a nan"),
    ("df", 0.0, "df must be positive"),
]


@pytest.mark.parametrize("dim", [None, 3])
@pytest.mark.parametrize(("name", "entry", "message"), FAULTS)
def test_an_invalid_row_is_named_or_nan(name, entry, message, dim):
    inputs, _ = problem(2, dim=dim, df=True, batch=(2, 3), shared={"mean", "cov", "A"} - {name})
    weights = np.ones((2, 3))
    weights[1, 2] = 0
    good = cm.box_loglikelihood(**inputs, gradient=True, weights=weights)
    inputs[name][(1, 2) + (0,) * CORE[name]] = entry
    with pytest.raises(ValueError, match=f"row 1, 2 of the batch: {message}"):
        cm.box_loglikelihood(**inputs)

    found = cm.box_loglikelihood(**inputs, invalid="nan", gradient=True, scores=True)
    assert (found.converged == (weights == 1)).all()
    assert np.isnan([found.log_value[1, 2], found.log_stderr[1, 2]]).all()
    assert found.log_value[found.converged] == pytest.approx(good.log_value[found.converged])
    unweighted = cm.box_loglikelihood(**inputs, invalid="nan", gradient=True, weights=weights)
    for part, value in inputs.items():
        scores, gradient = getattr(found.scores, part), getattr(found.gradient, part)
        assert np.isnan(scores[1, 2]).all()
        assert np.isfinite(scores[found.converged]).all()
        assert (np.isnan(gradient) == (np.isnan(scores) if value.ndim > CORE[part] else True)).all()
        assert getattr(unweighted.gradient, part) == pytest.approx(getattr(good.gradient, part))


@pytest.mark.parametrize("dim", [2, 7])
@pytest.mark.parametrize("entry", [np.nan, -1])
def test_an_invalid_shared_input(entry, dim):
    cov = np.eye(dim)
    cov[1, 1] = entry
    with pytest.raises(ValueError, match=r"^cov\[1, 1\] is"):
        cm.box_loglikelihood(np.zeros((3, dim)), cov=cov)
    found = cm.box_loglikelihood(np.zeros((3, dim)), cov=cov, invalid="nan", gradient=True)
    assert np.isnan(found.log_value).all()
    assert np.isnan(found.gradient.cov).all()
    single = cm.box_loglikelihood(0, cov=cov, df=3, invalid="nan", gradient=True)
    assert np.isnan([single.log_value, single.gradient.df]).all()
    assert single.converged is False


def test_missing_entries_of_lists_and_sparse_matrices():
    found = cm.box_loglikelihood([[0, None], [0, 0]], invalid="nan")
    assert found.converged.tolist() == [False, True]
    cov = sparse.csr_array(np.diag([1, np.nan]))
    assert np.isnan(cm.box_loglikelihood(0, cov=cov, invalid="nan").log_value)


def test_a_singular_covariance_has_no_density_however_it_rounds():
    roots = np.random.default_rng(0).normal(size=(20_000, 4, 3))
    cov = roots @ roots.swapaxes(-1, -2)
    assert not cm.box_loglikelihood(0, cov=cov, observed=True, invalid="nan").converged.any()
    times = np.linspace(0, 1, 300)
    smooth = np.exp(-(np.subtract.outer(times, times) ** 2) / 0.02) + 1e-10 * np.eye(300)
    expected = -np.linalg.slogdet(2 * np.pi * smooth)[1] / 2
    found = cm.box_loglikelihood(0, cov=smooth, observed=True)
    assert found.log_value == pytest.approx(expected, rel=1e-5)


def test_upper_is_ignored_where_a_value_is_observed():
    found = cm.box_loglikelihood([[1, 0]] * 3, [[np.nan, 1], [-5, 1], [1, 1]], observed=[1, 0])
    assert found.log_value == pytest.approx(stats.norm.logpdf(1) + np.log(stats.norm.cdf(1) - 0.5))


def test_a_row_of_probability_zero_adds_nothing():
    lower, observed = [[0.5, 1.0], [0.5, 3.0]], [True, False]
    found = cm.box_loglikelihood(lower, 2, observed=observed, gradient=True)
    first = cm.box_loglikelihood(lower[0], 2, observed=observed, gradient=True)
    assert found.log_value[1] == -INF
    assert found.gradient.cov == pytest.approx(first.gradient.cov)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"lower": [[0, 0], [0, -INF]], "observed": True}, "row 1 .* coordinate 1 is observed"),
        ({"cov": np.ones((2, 2)), "observed": True}, "observed coordinates is singular"),
        ({"A": [[1, 2], [3, 1], [0.3, 0.7]], "lower": 0, "observed": True}, "is singular"),
        ({"observed": [0, 2]}, "observed must be a mask"),
        ({"observed": [True] * 3}, "observed has length 3, but there are 2 limits"),
        ({"lower": np.zeros((3, 2)), "observed": np.ones((4, 2))}, r"observed \(4,\)"),
        ({"weights": [1, 2]}, r"weights has shape \(2,\), but the batch has shape \(\)"),
        ({"weights": np.nan}, "weights is nan"),
        ({"gradient": ["sigma"]}, "each name in gradient must be one of 'lower'"),
        ({"invalid": "ignore"}, "invalid must be one of"),
        ({"A": [[1e200, 0], [0, 1]]}, "overflows"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(ValueError, match=message):
        cm.box_loglikelihood(**{"lower": [0, 0]} | keywords)


def test_empty_batches_and_no_limits():
    found = cm.box_loglikelihood(np.zeros((0, 3)), cov=np.eye(3), gradient=True, scores=True)
    assert found.log_value.shape == found.converged.shape == (0,)
    assert found.gradient.cov.tolist() == np.zeros((3, 3)).tolist()
    assert found.scores.cov.shape == (0, 3, 3)
    free = cm.box_loglikelihood(
        mean=np.ones((4, 2)), A=np.zeros((0, 2)), gradient=True, scores=True
    )
    assert free.log_value.tolist() == [0] * 4
    assert free.scores.A.shape == (4, 0, 2)


@pytest.mark.parametrize("observed", [None, [True, False, False]])
def test_single_precision_and_sparse_inputs(observed):
    cov = covariances(np.random.default_rng(0), 3).astype(np.float32)
    expected = cm.box_loglikelihood(0, cov=cov, observed=observed, gradient=True)
    thin = cm.box_loglikelihood(
        0, cov=sparse.csr_array(cov), A=sparse.eye_array(3), observed=observed, gradient=True
    )
    assert thin.gradient.cov == pytest.approx(expected.gradient.cov)
    cov[0, 1] = np.nextafter(cov[0, 1], np.float32(1))
    found = cm.box_loglikelihood(np.float32(0), cov=cov, observed=observed)
    assert found.log_value == pytest.approx(expected.log_value, abs=1e-6)


@pytest.mark.parametrize(
    ("size", "observed", "rows"), [(2, 0, 40_000), (4, 0.5, 5000), (9, 0.1, 40)]
)
def test_the_bits_do_not_depend_on_the_workers(size, observed, rows):
    inputs, mask = problem(size, observed=observed, shared=("mean", "cov"), batch=(rows,))

    def bits(**keywords):
        found = cm.box_loglikelihood(**inputs, observed=mask, gradient=True, **keywords)
        parts = [found.log_value, *(getattr(found.gradient, name) for name in inputs)]
        return [part.tobytes() for part in parts]

    with ThreadPoolExecutor(2) as executor:
        assert bits(workers=1) == bits(workers=2) == bits(executor=executor)


def test_a_timeout_stops_a_large_row():
    cov = np.eye(2000) + 0.5
    with pytest.raises(TimeoutError):
        cm.box_loglikelihood(0, cov=cov, observed=True, gradient=True, timeout=1e-3)


def test_labelled_inputs_are_matched():
    inputs, mask = problem(3, dim=4, df=True, observed=0.4, shared=("mean", "cov", "A"))
    weights = np.arange(6.0)
    plain = cm.box_loglikelihood(
        **inputs, observed=mask, weights=weights, gradient=True, scores=True
    )
    people, limits, goods = list("uvwxyz"), list("pqr"), list("abcd")
    labelled = {
        "lower": pd.DataFrame(inputs["lower"], people, limits),
        "upper": pd.DataFrame(inputs["upper"], people, limits).iloc[::-1, [1, 2, 0]],
        "mean": pd.Series(inputs["mean"], goods).iloc[[2, 0, 3, 1]],
        "cov": pd.DataFrame(inputs["cov"], goods, goods),
        "A": pd.DataFrame(inputs["A"], limits, goods).iloc[[2, 0, 1], ::-1],
        "df": pd.Series(inputs["df"], people).iloc[[3, 1, 0, 5, 4, 2]],
        "observed": pd.DataFrame(mask, people, limits).iloc[::-1, ::-1],
        "weights": pd.Series(weights, people).iloc[::-1],
    }
    found = cm.box_loglikelihood(**labelled, gradient=True, scores=True)
    assert found.names == tuple(people)
    assert found.log_value == pytest.approx(plain.log_value)
    assert found.gradient.A.index.equals(labelled["A"].index)
    assert found.gradient.A.loc[limits, goods].to_numpy() == pytest.approx(plain.gradient.A)
    assert found.gradient.df[people].to_numpy() == pytest.approx(plain.gradient.df)
    assert found.scores.df == pytest.approx(plain.scores.df)
    assert found.scores.upper == pytest.approx(plain.scores.upper[:, [1, 2, 0]])
    assert found.scores.mean == pytest.approx(plain.scores.mean[:, [2, 0, 3, 1]])
    assert pytest.approx(plain.scores.A[:, [2, 0, 1], ::-1]) == found.scores.A

    labelled["upper"].loc["v"] = np.nan
    converged = cm.box_loglikelihood(**labelled, invalid="nan").converged
    assert converged.tolist() == [person != "v" for person in people]
    with pytest.raises(ValueError, match="labels of weights"):
        cm.box_loglikelihood(**labelled | {"upper": None, "weights": pd.Series(1, list("abcdef"))})


def test_weights_alone_can_label_the_rows():
    weights = pd.Series([1.0, 3.0], ["a", "b"])
    found = cm.box_loglikelihood([[0], [0]], mean=0, weights=weights, gradient=True)
    assert found.names == ("a", "b")
    assert found.gradient.mean == pytest.approx(4 * np.sqrt(2 / np.pi))
