import itertools
import math

import mpmath
import numpy as np
import pytest
from checks import assert_agrees, equicorrelated, skew
from scipy import integrate, special, stats

import convexmeasure as cm
from benches.cases import gaussians

INF = math.inf
KNOWN = {
    "random-10": (-1.898668, 2e-6),
    "random-orthant-30": (-23.15266, 6e-5),
    "random-orthant-100": (-76.5850, 3e-4),
    "spatial-400": (-15.278, 0.006),
    "random-50-in-300": (-32.98431, 2e-5),
}


@pytest.mark.usefixtures("general")
@pytest.mark.parametrize("name", gaussians.CASES)
def test_reference_boxes(name):
    case = gaussians.CASES[name]()
    exact, slack = KNOWN.get(name, (case.log_probability, 0))
    rtol = 0.03 if len(case.cov) > 100 else None
    found = cm.box_probability(case.lower, case.upper, cov=case.cov, rtol=rtol, rng=1)
    assert_agrees(found, exact, rtol / 2 if rtol else 5e-4 if len(case.cov) <= 20 else 5e-3, slack)


@pytest.mark.parametrize("name", gaussians.SECTORS)
def test_reference_sectors_from_normals_and_from_their_gram_matrix(name):
    sector = gaussians.SECTORS[name]()
    exact, slack = KNOWN.get(name, (sector.log_fraction, 0))
    assert_agrees(cm.sector_fraction(sector.normals, rng=1), exact, 5e-3, slack)
    assert_agrees(cm.orthant_probability(sector.as_orthant().cov, rng=1), exact, 5e-3, slack)


@pytest.mark.parametrize("method", ["genz", "sequential", "annealing"])
def test_every_method_takes_a_mean_a_singular_covariance_and_rows(method):
    case, rng = gaussians.two_factor(7, -1.0, 0.8, seed=2), np.random.default_rng(0)
    lift = rng.standard_normal((9, 7))
    mean, rows = rng.standard_normal(9), np.linalg.pinv(lift)
    limits = (case.lower + rows @ mean, case.upper + rows @ mean)
    found = cm.box_probability(
        *limits, mean=mean, cov=lift @ case.cov @ lift.T, A=rows, method=method, rtol=0.01, rng=1
    )
    assert_agrees(found, case.log_probability, 5e-3)
    assert found.method == method


def log_tail(x):
    return float(mpmath.log(mpmath.ncdf(-x)))


@pytest.mark.parametrize("x", [-5, -0.3, 0, 1e-9, 0.7, 4, 9, 37, 38.5, 200, 1e4, 1e9])
def test_one_dimension_matches_mpmath_in_both_tails(x):
    assert cm.box_probability(lower=x).log_value == pytest.approx(log_tail(x), rel=1e-13, abs=1e-15)
    assert cm.box_probability(upper=-x).log_value == cm.box_probability(lower=x).log_value


GENZ_1992 = [[1, 3 / 5, 1 / 3], [3 / 5, 1, 11 / 15], [1 / 3, 11 / 15, 1]]
STEPS = np.arange(1.0, 6)
DETERMINISTIC = {
    "upper tail": (
        {"lower": [-1, 9, 0], "upper": [1, INF, INF]},
        math.log(3.85237722846e-20),
        1e-10,
    ),
    "tail of 2": ({"lower": 9, "cov": equicorrelated(2)}, -59.32914, 1e-5),
    "lower tail of 3": ({"upper": -9, "cov": equicorrelated(3)}, -67.80247, 1e-5),
    "underflow": ({"upper": -35, "cov": equicorrelated(3)}, -929.7565389, 1e-7),
    "narrow": ({"lower": [0, 0], "upper": [1e-18, INF]}, -43.0586173877, 1e-10),
    "narrow off the mean": (
        {"lower": 0, "upper": 1e-18, "mean": 1},
        math.log(1e-18 * stats.norm.pdf(1)),
        1e-12,
    ),
    "units": (
        {"upper": [1e-6, 1e3], "cov": np.diag([1e-12, 1e6])},
        math.log(0.707860981737),
        1e-11,
    ),
    "nearly singular": (
        {"lower": 0, "cov": [[1, -0.999999], [-0.999999, 1]]},
        math.log(2.25079e-4),
        1e-5,
    ),
    "more rows": ({"upper": 0, "A": [[1, 0], [0, 1], [1, -1]]}, math.log(1 / 8), 1e-12),
    "Genz 1992": ({"upper": [1, 4, 2], "cov": GENZ_1992}, math.log(0.82798489745683), 1e-12),
    "Genz and Bretz": (
        {
            "lower": STEPS - 6,
            "upper": 7 - STEPS,
            "cov": np.minimum.outer(STEPS, STEPS),
            "rtol": 1e-9,
        },
        math.log(0.4741283909576),
        1e-10,
    ),
    "no variance": ({"lower": 0, "mean": [0, 1], "cov": [[0, 0], [0, 1]]}, log_tail(-1), 1e-14),
}


@pytest.mark.parametrize("name", DETERMINISTIC)
def test_low_dimensions_are_deterministic(name):
    arguments, exact, tolerance = DETERMINISTIC[name]
    found = cm.box_probability(**arguments)
    assert abs(found.log_value - exact) < tolerance
    assert found.log_value == cm.box_probability(**arguments).log_value


def test_either_tail_alike():
    for limits in ({"lower": 9}, {"upper": -9}):
        assert_agrees(
            cm.box_probability(**limits, cov=equicorrelated(20), rng=1), -95.73513, 5e-4, 1e-5
        )


@pytest.mark.parametrize(("n", "exact"), [(10, 8.5624896774e-15), (50, 2.13730282636e-153)])
def test_botev_2017(n, exact):
    found = cm.box_probability(0.5, 1, cov=np.linalg.inv(equicorrelated(n)), rng=1)
    assert_agrees(found, math.log(exact), 1e-4, 1e-10)


def one_factor(n, lower, upper, df=None, outside=False):
    """The log probability of a cube under correlations of 1/2, by quadrature."""
    z = np.linspace(-60, 60, 6001)

    def gaussian(scale):
        with np.errstate(divide="ignore"):
            inside = n * gaussians.log_interval(
                lower * scale * 2**0.5 - z, upper * scale * 2**0.5 - z
            )
            terms = np.log(-np.expm1(inside)) if outside else inside
        return special.logsumexp(terms + stats.norm.logpdf(z)) + math.log(z[1] - z[0])

    if df is None:
        return gaussian(1.0)
    density = stats.chi(df, scale=df**-0.5)
    weighted = lambda v: math.exp(gaussian(math.exp(v)) + density.logpdf(math.exp(v)) + v)  # noqa: E731
    return math.log(
        integrate.quad(
            weighted, -80 / df - 6, 4, points=[-6, -3, -1, 0], epsabs=0, epsrel=1e-8, limit=200
        )[0]
    )


@pytest.mark.parametrize("n", [2, 3, 4, 12])
@pytest.mark.parametrize(
    ("lower", "upper", "df"), [(-INF, 1, 0.7), (-1, 2, 5), (6, INF, 3), (4, INF, 60)]
)
def test_student_t(n, lower, upper, df):
    found = cm.box_probability(lower, upper, cov=equicorrelated(n), df=df, rng=1)
    assert_agrees(found, one_factor(n, lower, upper, df), 1e-9 if n <= 3 else 5e-4, 1e-7)


@pytest.mark.parametrize("df", [0.01, 0.5, 3, 1e9, INF])
def test_an_orthant_is_the_same_for_every_df(df):
    assert cm.box_probability(0, cov=equicorrelated(3), df=df).value == pytest.approx(
        0.25, abs=1e-13
    )


def test_a_huge_df_is_a_gaussian():
    found = cm.box_probability(-1, 2, cov=equicorrelated(8), df=1e12, rng=1)
    assert_agrees(found, one_factor(8, -1, 2), 5e-4)


def test_complement_of_the_maximum():
    found = cm.box_probability(upper=9, cov=equicorrelated(10), complement=True, rng=1)
    assert_agrees(found, math.log(1.128587636e-18), 5e-4)


@pytest.mark.parametrize("n", [2, 5, 10, 60])
@pytest.mark.parametrize(("limit", "df"), [(0.5, None), (2.8, None), (4.5, None), (3, 6), (40, 6)])
def test_complement_keeps_relative_accuracy(n, limit, df):
    found = cm.box_probability(
        -limit, limit, cov=equicorrelated(n), df=df, complement=True, rtol=0.005, rng=1
    )
    assert_agrees(found, one_factor(n, -limit, limit, df, outside=True), 0.0026, 1e-7)


def test_a_probability_near_one_has_an_honest_error():
    found = cm.box_probability(-5, 5, cov=equicorrelated(30), rng=1)
    assert_agrees(found, math.log1p(-math.exp(one_factor(30, -5, 5, outside=True))), 1e-6)


@pytest.mark.parametrize("n", [2, 8])
def test_reversed_limits_have_probability_zero(n):
    upper = np.r_[-1, np.ones(n - 1)]
    found = cm.box_probability(0, upper, cov=equicorrelated(n))
    assert (found.value, found.log_stderr, found.converged) == (0, 0, True)
    assert cm.box_probability(0, upper, cov=equicorrelated(n), complement=True).value == 1


@pytest.mark.parametrize("dim", [2, 3, 7, 30])
def test_a_cone_with_no_interior_has_fraction_zero(dim):
    normals = np.vstack([np.eye(dim), -np.ones(dim)]) @ skew(dim, 10, seed=dim)
    for method in ("auto", "genz"):
        found = cm.sector_fraction(normals, method=method)
        assert (found.value, found.converged) == (0, True)


def test_many_dense_rows_fall_back_on_annealing():
    case = np.random.default_rng(1).standard_normal((300, 20))
    found = cm.box_probability(upper=3, A=case, rtol=0.1, rng=1)
    assert found.method == "annealing"
    body = cm.Oracle(lambda x: (x @ case.T <= 3).all(axis=1), np.zeros(20), vectorized=True)
    other = cm.probability(body, cm.Gaussian(), rtol=0.2, rng=1)
    assert_agrees(found, other.log_value, 0.05, 4.5 * other.log_stderr)


def test_independent_blocks_and_free_coordinates_are_exact():
    cov = np.kron(np.eye(300), equicorrelated(4))
    found = cm.box_probability(np.tile([0, 0, 0, -INF], 300), cov=cov)
    assert_agrees(found, 300 * math.log(1 / 4), 1e-9)


def test_few_normals_in_many_dimensions():
    sector = gaussians.weyl_b(6)
    frame = np.linalg.qr(np.random.default_rng(0).standard_normal((100_000, 6)))[0]
    assert_agrees(cm.sector_fraction(sector.normals @ frame.T, rng=1), sector.log_fraction, 5e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cov": [[1, 0.9], [0, 1]]}, "not symmetric"),
        ({"cov": [[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]}, "not positive semidefinite"),
        ({"cov": equicorrelated(30) - 0.6 * np.eye(30) + 0.6 * np.eye(30)[::-1]}, "semidefinite"),
        ({"cov": [[1, 0], [0, -1]]}, r"cov\[1, 1\] is negative"),
        ({"cov": [[1, np.nan], [np.nan, 1]]}, r"cov\[0, 1\] is nan"),
        ({"cov": np.ones((2, 3))}, "square"),
        ({"cov": np.eye(3), "mean": [0, 0]}, "mean has length 2, but cov has length 3"),
        ({"upper": [1, np.nan]}, r"upper\[1\] is nan"),
        ({"df": 0}, "df must be positive"),
        ({"method": "fast"}, "method must be one of"),
        ({"rtol": 0}, "rtol must be"),
        ({"mean": np.zeros((2, 3)), "cov": np.ones((4, 1, 1)) * np.eye(3)}, "do not broadcast"),
        ({"mean": np.zeros(20_000), "df": 3}, "beyond the limit.*GB"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        cm.box_probability(0, **arguments)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 7])
def test_a_batch_with_a_covariance_for_each_row(n):
    cases = gaussians.probit_choices(n, 12, seed=n)
    upper, cov = (np.array([getattr(case, name) for case in cases]) for name in ("upper", "cov"))
    found = cm.box_probability(upper=upper.reshape(3, 4, n), cov=cov.reshape(3, 4, n, n), rng=1)
    assert found.value.shape == found.method.shape == found.interval()[0].shape == (3, 4)
    errors = found.log_value.ravel() - [case.log_probability for case in cases]
    assert (abs(errors) <= 4.5 * found.log_stderr.ravel() + 1e-11).all()
    assert found.converged.all() and found.log_stderr.max() < 5e-4


def test_a_batch_broadcasts_like_single_calls():
    upper, mean, df = (
        np.array([[0.0, 1], [2, INF], [-9, -9]]),
        np.array([[[0.0, 0]], [[1, -1]]]),
        [4, INF, 1],
    )
    found = cm.box_probability(upper=upper, mean=mean, cov=equicorrelated(2), df=df)
    for i, j in itertools.product(range(2), range(3)):
        single = cm.box_probability(
            upper=upper[j], mean=mean[i, 0], cov=equicorrelated(2), df=df[j]
        )
        assert found.log_value[i, j] == pytest.approx(single.log_value, abs=1e-11)
    assert cm.box_probability(upper=np.zeros((0, 2))).value.shape == (0,)


def test_a_bad_row_is_named():
    cov = np.tile(equicorrelated(3), (4, 500, 1, 1))
    cov[2, 345, 0, 1] = cov[2, 345, 1, 0] = -0.9
    with pytest.raises(ValueError, match="row 2, 345 of the batch: cov is not positive"):
        cm.box_probability(0, cov=cov)


def test_pandas_inputs_are_matched_by_label():
    pandas = pytest.importorskip("pandas")
    cov = pandas.DataFrame([[1, 0.5], [0.5, 4]], index=["a", "b"], columns=["a", "b"])
    found = cm.box_probability(upper=pandas.Series({"b": 2, "a": 0}), cov=cov)
    assert found.value == cm.box_probability(upper=[0, 2], cov=cov.to_numpy()).value


@pytest.mark.parametrize("noise", [0, 0.01])
def test_common_factors_save_work_and_bias_nothing(noise):
    case = gaussians.two_factor(30, -1.0, 2.0, seed=4)
    cov = case.cov + noise * gaussians.random_correlation(30, 0, 1, seed=1).cov
    quick, general = (
        cm.box_probability(-1, 2, cov=cov, method=method, rtol=1e-4, rng=1)
        for method in ("auto", "sequential")
    )
    assert_agrees(quick, general.log_value, 5e-5, 4.5 * general.log_stderr)
    assert quick.evaluations < general.evaluations / 4


@pytest.mark.parametrize(("n", "side"), [(4, 1e-10), (10, 3e-8), (6, 1e-30)])
def test_a_tiny_simplex(n, side):
    found = cm.probability(cm.Polytope([[1] * n], [side], lower=0), cm.Gaussian(), rng=1)
    assert_agrees(found, n * math.log(side / math.sqrt(2 * math.pi)) - math.lgamma(n + 1), 5e-4)


def test_a_thin_layer_of_other_weights_is_counted_in_the_error():
    z = np.linspace(-3.5, 3.5, 70_001)
    inside = gaussians.log_interval(*((end - z * 0.999**0.5) / 0.001**0.5 for end in (-3, 3)))
    exact = special.logsumexp(30 * inside + stats.norm.logpdf(z)) + math.log(z[1] - z[0])
    for seed in range(30):
        assert_agrees(
            cm.box_probability(-3, 3, cov=0.999 + 0.001 * np.eye(30), rtol=1e-3, rng=seed),
            exact,
            5.1e-4,
        )


@pytest.mark.parametrize("limit", [1e8, 1e99, 1e300])
@pytest.mark.parametrize("df", [None, 3])
def test_huge_limits_stand_in_for_infinity(limit, df):
    cov = gaussians.random_walk(6).cov
    assert cm.box_probability(-limit, limit, cov=cov, df=df).value == 1
    found = cm.box_probability(0, limit, cov=cov, df=df, rng=1)
    assert_agrees(found, gaussians.random_walk(6).log_probability, 5.1e-4)


def test_a_student_t_with_many_limits():
    found = cm.box_probability(
        -2, 1.5, cov=np.eye(300), df=5, method="sequential", max_evaluations=100_000, rng=1
    )
    s = np.linspace(1e-3, 8, 8000)
    terms = 300 * gaussians.log_interval(-2 * s, 1.5 * s) + stats.chi.logpdf(s, 5, scale=5**-0.5)
    assert_agrees(found, special.logsumexp(terms) + math.log(s[1] - s[0]), 5.1e-3)
