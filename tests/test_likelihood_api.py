"""What `box_loglikelihood` does around its integrals: A, df, observed, weights, scores, NaN."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import convexmeasure as cm

NAMES = ("lower", "upper", "mean", "cov", "A", "df")
CORE = {"lower": 1, "upper": 1, "mean": 1, "cov": 2, "A": 2, "df": 0}
INF = np.inf


def covariances(rng, dim, batch=()):
    root = rng.standard_normal((*batch, dim, dim + 3))
    return root @ root.swapaxes(-1, -2) / (dim + 3)


def problem(size, *, dim=None, df=False, observed=0.0, shared=(), batch=(6,), seed=0):
    """Random inputs whose rows differ in which limits are finite or observed, and the mask."""
    rng = np.random.default_rng(seed)
    leading = {name: () if name in shared else batch for name in NAMES}
    middle = rng.normal(0, 0.7, (*batch, size))
    mask = rng.random(middle.shape) < observed
    inputs = {
        "lower": np.where((rng.random(middle.shape) < 0.4) & ~mask, -INF, middle - 0.6),
        "upper": np.where(rng.random(middle.shape) < 0.4, INF, middle + 0.9),
        "mean": rng.normal(0, 0.3, (*leading["mean"], dim or size)),
        "cov": covariances(rng, dim or size, leading["cov"]),
    }
    if dim:
        inputs["A"] = rng.standard_normal((*leading["A"], size, dim)) / np.sqrt(dim)
    if df:
        inputs["df"] = np.asarray(rng.uniform(2, 50, leading["df"]))
    return inputs, mask if observed else None


def row_of(inputs, row):
    return {k: v[row] if v.ndim > CORE[k] else v for k, v in inputs.items()}


def assert_matches_differences(inputs, rel=1e-5, **keywords):
    rng = np.random.default_rng(1)
    weights = rng.normal(size=np.shape(cm.box_loglikelihood(**inputs, **keywords).log_value))
    gradient = cm.box_loglikelihood(**inputs, **keywords, gradient=True, weights=weights).gradient
    for name, value in inputs.items():
        step = rng.standard_normal(np.shape(value)) * (1e-4 if name == "df" else 1e-6)
        step = step + step.swapaxes(-1, -2) if name == "cov" and step.ndim else step
        ahead, behind = (
            cm.box_loglikelihood(**inputs | {name: value + move}, **keywords).log_value
            for move in (step, -step)
        )
        slope = getattr(gradient, name)
        assert slope.shape == np.shape(value)
        change = (weights * (ahead - behind)).sum() / 2
        assert (slope * step).sum() == pytest.approx(change, rel=rel, abs=1e-11), name


@pytest.mark.parametrize("shared", [(), ("cov",), ("mean", "cov", "A", "df")])
@pytest.mark.parametrize("df", [False, True])
@pytest.mark.parametrize(
    ("size", "dim", "observed"),
    [(2, None, 0), (3, 4, 0), (4, None, 0.5), (4, 6, 0.5), (9, None, 0.2), (45, 50, 0.9)],
)
def test_gradients_match_differences(size, dim, observed, df, shared):
    inputs, mask = problem(size, dim=dim, df=df, observed=observed, shared=shared)
    assert_matches_differences(inputs, observed=mask, n_points=512)


def test_gradients_of_inputs_that_broadcast():
    rng = np.random.default_rng(0)
    inputs = {
        "lower": rng.normal(-1, 0.2, (4, 1)),
        "upper": 1.5,
        "mean": rng.normal(0, 0.3, (3, 1, 1, 2)),
        "cov": covariances(rng, 2, (2, 1)),
    }
    assert_matches_differences(inputs)
    assert_matches_differences(inputs | {"cov": 1.3, "A": np.array([1.0, -2.0])})
    whole = {k: np.broadcast_to(v, (3, 2, 4) + (2,) * CORE[k]) for k, v in inputs.items()}
    expected = cm.box_loglikelihood(**whole).log_value
    assert cm.box_loglikelihood(**inputs).log_value == pytest.approx(expected, rel=1e-12)


def test_a_covariance_for_each_of_several_long_runs_of_rows():
    rng = np.random.default_rng(0)
    upper, cov = rng.normal(size=(30_000, 2)), covariances(rng, 2, (3, 1))
    found = cm.box_loglikelihood(upper=upper, cov=cov, gradient=True)
    for run in range(3):
        alone = cm.box_loglikelihood(upper=upper, cov=cov[run, 0], gradient=True)
        assert np.allclose(found.log_value[run], alone.log_value, rtol=1e-10)
        assert found.gradient.cov[run, 0] == pytest.approx(alone.gradient.cov, rel=1e-9)


@pytest.mark.parametrize("df", [None, 0.7, 5, 31.9, 32.1, 1e4])
@pytest.mark.parametrize("dim", [1, 3, 40, 250])
def test_all_observed_is_the_density(dim, df):
    rng = np.random.default_rng(dim)
    points, mean, cov = rng.normal(size=(3, dim)), rng.normal(size=dim), covariances(rng, dim)
    law = stats.multivariate_t(mean, cov, df) if df else stats.multivariate_normal(mean, cov)
    found = cm.box_loglikelihood(points, mean=mean, cov=cov, df=df, observed=True)
    assert found.log_value == pytest.approx(law.logpdf(points), rel=1e-9)
    assert not found.log_stderr.any()
    assert found.converged.all()


@pytest.mark.parametrize("df", [0.01, 3, 40, 1e3, 1e8, 1e15])
def test_the_density_and_its_slope_in_any_df(df):
    def log_density(nu):
        peak = mpmath.loggamma((nu + 3) / 2) - mpmath.loggamma(nu / 2)
        return peak - 1.5 * mpmath.log(nu * mpmath.pi) - (nu + 3) / 2 * mpmath.log1p(14 / nu)

    found = cm.box_loglikelihood([1, 2, 3], df=df, observed=True, gradient=True)
    with mpmath.workdps(80):
        value, slope = log_density(mpmath.mpf(df)), mpmath.diff(log_density, df)
    assert found.log_value == pytest.approx(float(value), rel=1e-13)
    assert found.gradient.df == pytest.approx(float(slope), rel=1e-10, abs=0)


@pytest.mark.parametrize("df", [False, True])
@pytest.mark.parametrize(("size", "dim"), [(3, None), (3, 5), (7, None)])
def test_values_are_a_density_times_a_conditional_probability(size, dim, df):
    inputs, mask = problem(size, dim=dim, df=df, observed=0.4, shared=("cov",))
    found = cm.box_loglikelihood(**inputs, observed=mask)
    for row, seen in enumerate(mask):
        own, rest = row_of(inputs, row), ~seen
        A, nu = own.get("A", np.eye(size)), own.get("df")
        mean, cov = A @ own["mean"], A @ own["cov"] @ A.T
        block, residual = cov[np.ix_(seen, seen)], own["lower"][seen] - mean[seen]
        slopes = np.linalg.solve(block, cov[np.ix_(seen, rest)]).T
        remainder = cov[np.ix_(rest, rest)] - slopes @ cov[np.ix_(seen, rest)]
        expected, error = 0.0, found.log_stderr[row]
        if seen.any():
            law = (
                stats.multivariate_t(None, block, nu)
                if df
                else stats.multivariate_normal(None, block)
            )
            expected = law.logpdf(residual)
        if df:
            remainder *= (nu + residual @ np.linalg.solve(block, residual)) / (nu + seen.sum())
            nu = nu + seen.sum()
        if rest.any():
            limits, center = (
                (own["lower"][rest], own["upper"][rest]),
                mean[rest] + slopes @ residual,
            )
            box = cm.box_probability(*limits, mean=center, cov=remainder, df=nu, rng=0)
            expected, error = expected + box.log_value, np.hypot(error, box.log_stderr)
        assert error < 5e-3
        assert found.log_value[row] == pytest.approx(expected, abs=4.5 * error + 1e-9)


def test_the_gradient_of_a_large_density():
    rng = np.random.default_rng(0)
    cov, points = covariances(rng, 400) + np.eye(400), rng.normal(size=(2, 400))
    gradient = cm.box_loglikelihood(points, cov=cov, observed=True, gradient=True).gradient
    precision = np.linalg.inv(cov)
    solved = points @ precision
    assert np.allclose(gradient.lower, -solved)
    assert np.allclose(gradient.cov, solved.T @ solved / 2 - precision)
    assert (gradient.cov == gradient.cov.T).all()


def test_coordinates_with_no_limit_cost_no_accuracy():
    cov = covariances(np.random.default_rng(0), 12)
    upper = np.full((3, 12), INF)
    upper[0, [2, 7]], upper[1, [0, 5, 11]] = 0.3, -0.2
    found = cm.box_loglikelihood(upper=upper, cov=cov)
    expected = cm.box_probability(upper=upper, cov=cov, rtol=1e-10).log_value
    assert found.log_value == pytest.approx(expected, abs=1e-9)
    assert found.log_value[2] == 0
    cov[3, 4] = cov[4, 3] = 10
    with pytest.raises(ValueError, match="row 0 of the batch: cov is not positive semidefinite"):
        cm.box_loglikelihood(upper=upper, cov=[cov] * 3)


def test_a_fault_in_cov_that_A_hides_is_refused():
    cov = np.eye(3) * 1.9 - 0.9
    with pytest.raises(ValueError, match=r"^cov is not positive semidefinite"):
        cm.box_loglikelihood([[0], [1]], cov=cov, A=[[1, -1, 0]])


def test_more_rows_of_A_than_columns():
    angles = np.array([0.0, 0.4, 0.9, 1.3])
    inputs = {"lower": np.zeros(4), "A": np.c_[np.cos(angles), np.sin(angles)]}
    found = cm.box_loglikelihood(**inputs)
    assert found.log_value == pytest.approx(np.log((np.pi - 1.3) / (2 * np.pi)), abs=1e-6)


def test_a_constant_is_inside_or_not():
    found = cm.box_loglikelihood([[0, 1], [0, 3]], mean=[0, 2], cov=np.diag([1, 0]), scores=True)
    assert found.log_value.tolist() == [pytest.approx(np.log(0.5)), -INF]
    assert found.scores.mean.tolist() == [pytest.approx([np.sqrt(2 / np.pi), 0]), [0, 0]]
    # Each option less the chosen one, which leaves a row of zeros.
    differences = np.eye(4) - np.eye(4)[:, None]
    choices = cm.box_loglikelihood(upper=0, mean=[0, 1, 0.5, -1], A=differences)
    assert np.exp(choices.log_value).sum() == pytest.approx(1, abs=1e-10)
    # A copy of an observed coordinate.
    copies = cm.box_loglikelihood([[1, 0], [1, 2]], A=[[1, 1], [1, 1]], observed=[True, False])
    assert copies.log_value.tolist() == [pytest.approx(stats.norm(0, 2**0.5).logpdf(1)), -INF]


def test_a_narrow_interval_keeps_its_width_beside_a_mean():
    found = cm.box_loglikelihood(1e-20, 3e-20, mean=[1, 1], cov=0.5, A=[1, 1])
    assert found.log_value == pytest.approx(np.log(2e-20) + stats.norm.logpdf(2), rel=1e-12)


def test_a_row_keeps_its_points_whatever_the_others_are():
    inputs, _ = problem(8, shared=("mean", "cov"))
    inputs["upper"] = np.minimum(inputs["upper"], 3)
    before = cm.box_loglikelihood(**inputs).log_value
    inputs["lower"][:3, 2:], inputs["upper"][:3, 2:] = -INF, INF
    assert cm.box_loglikelihood(**inputs).log_value[3:] == pytest.approx(before[3:], rel=1e-13)


def test_an_order_broadcasts_with_the_batch():
    rng = np.random.default_rng(0)
    boxes = {"upper": rng.standard_normal((3, 6)), "cov": np.eye(6) + 1, "gradient": True}
    order = rng.permuted(np.tile(np.arange(6), (2, 1, 1)), axis=-1)
    found = cm.box_loglikelihood(**boxes, order=order)
    expected = cm.box_loglikelihood(**boxes, order=np.broadcast_to(order, (2, 3, 6)))
    assert found.log_value.shape == (2, 3)
    np.testing.assert_array_equal(found.log_value, expected.log_value)
    np.testing.assert_array_equal(found.gradient.upper, expected.gradient.upper)


def test_an_order_is_a_permutation_of_the_inputs():
    inputs, _ = problem(8, shared=("mean", "cov"), batch=())
    inputs["upper"] = np.minimum(inputs["upper"], 3)
    order = np.random.default_rng(0).permutation(8)
    moved = {k: v[np.ix_(order, order)] if k == "cov" else v[order] for k, v in inputs.items()}
    found = cm.box_loglikelihood(**inputs, order=order, gradient=True)
    expected = cm.box_loglikelihood(**moved, gradient=True)
    assert found.log_value == expected.log_value
    assert (found.gradient.mean[order] == expected.gradient.mean).all()


@pytest.mark.parametrize(("dim", "observed"), [(None, 0), (4, 0.3)])
def test_scores_are_each_rows_gradient_and_weights_sum_them(dim, observed):
    inputs, mask = problem(3, dim=dim, df=True, observed=observed, shared=("cov", "df", "A"))
    weights = np.array([2, 0, -1, 0.5, 1, 3])
    keywords = {"observed": mask, "gradient": True, "weights": weights}
    both = cm.box_loglikelihood(**inputs, **keywords, scores=True)
    alone = cm.box_loglikelihood(**inputs, **keywords)
    assert alone.scores is None
    for row in range(6):
        seen = None if mask is None else mask[row]
        own = cm.box_loglikelihood(**row_of(inputs, row), observed=seen, gradient=True).gradient
        for name in inputs:
            assert getattr(both.scores, name)[row] == pytest.approx(getattr(own, name), abs=1e-8)
    for name, value in inputs.items():
        weighted = (getattr(both.scores, name).T * weights).T
        expected = weighted if value.ndim > CORE[name] else weighted.sum(0)
        assert getattr(both.gradient, name) == pytest.approx(expected, abs=1e-12)
        assert getattr(alone.gradient, name) == pytest.approx(expected, abs=1e-12)


def test_the_shapes_of_scores_and_the_choice_of_parts():
    found = cm.box_loglikelihood(-1, np.ones((5, 1)), mean=[0, 0, 1], cov=2, scores=True)
    shapes = [np.shape(getattr(found.scores, name)) for name in NAMES[:4]]
    assert shapes == [(5,), (5, 1), (5, 3), (5,)]
    assert (found.gradient, found.scores.A, found.scores.df) == (None, None, None)
    some = cm.box_loglikelihood(0, A=np.ones((5, 1, 2)), gradient=("mean", "df"), scores="A")
    assert [name for name in NAMES if getattr(some.gradient, name) is not None] == ["mean"]
    assert [name for name in NAMES if getattr(some.scores, name) is not None] == ["A"]


MEMORY = """
import re, numpy as np, convexmeasure as cm

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

rows, dim = 40_000, 40
upper = np.full((rows, dim), np.inf)
upper[np.arange(rows), np.arange(rows) % dim] = 0
before = peak()
keywords = dict(order=np.arange(dim)[::-1], gradient=("mean", "cov"), workers=2)
found = cm.box_loglikelihood(upper=upper, cov=np.eye(dim), **keywords)
print(found.gradient.mean.sum() / rows, (peak() - before) / (8 * rows * dim**2))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_shared_gradient_takes_no_memory_for_each_row():
    output = subprocess.run([sys.executable, "-c", MEMORY], capture_output=True, check=True).stdout
    slope, share_of_a_matrix_a_row = map(float, output.split())
    assert slope == pytest.approx(-np.sqrt(2 / np.pi))
    assert share_of_a_matrix_a_row < 0.05


@pytest.mark.parametrize("dim", [None, 45])
def test_rows_that_share_a_mask_share_their_gradients_work(dim):
    inputs, mask = problem(40, dim=dim, df=True, observed=0.95, shared=("cov", "A"), batch=(200,))
    keywords = {"observed": mask[np.arange(200) % 3], "weights": np.arange(200) % 5 - 1}
    inputs["lower"] = np.maximum(inputs["lower"], -2)
    summed = cm.box_loglikelihood(**inputs, **keywords, gradient=True).gradient
    scores = cm.box_loglikelihood(**inputs, **keywords, scores=True).scores
    for name in {"cov", "A"} & set(inputs):
        expected = np.tensordot(keywords["weights"], getattr(scores, name), 1)
        assert np.allclose(getattr(summed, name), expected, atol=1e-10 * abs(expected).max())
    assert (summed.cov == summed.cov.T).all()


def test_unconverged_rows_give_one_warning(monkeypatch):
    monkeypatch.setattr(cm._core, "box_likelihoods", lambda *_: (2, 4))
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
