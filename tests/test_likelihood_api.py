"""What `box_loglikelihood` computes around its integrals: A, df, observed, weights and scores."""

import subprocess
import sys

import mpmath
import numpy as np
import pytest
from likelihood_cases import CORE, INF, NAMES, covariances, problem
from scipy import stats

import convexmeasure as cm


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
