"""`box_loglikelihood` with default settings: its values, its gradients and its smoothness."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pytest
from checks import assert_agrees, equicorrelated
from scipy.special import ndtr, roots_sh_legendre, stdtr

import convexmeasure as cm
from benches.calibration import boxes
from benches.cases import gaussians, probits, tails
from benches.cases.draws import pick
from benches.cases.factors import two_factor
from benches.cases.observations import with_observed
from benches.cases.panels import lags

INF = np.inf


def likelihood_of(case, **options):
    return cm.box_loglikelihood(case.lower, case.upper, cov=case.cov, **options)


# Values.


def test_the_chance_that_31_variables_are_in_order():
    case = gaussians.weyl_a(30).as_orthant()
    assert_agrees(likelihood_of(case), -math.lgamma(32), cap=0.02)


def test_a_far_limit_that_comes_last():
    case = tails.equicorrelated_above(0.9, np.array([0, 0, 0, 5.0]))
    assert case.log_probability == pytest.approx(-15.064998, abs=1e-6)
    assert_agrees(likelihood_of(case), case.log_probability, cap=1e-4, slack=1e-9)


def test_intervals_cover_in_a_tail():
    case = tails.equicorrelated_above(0.5, np.full(20, 3.0))
    # Each row has points of its own. A coverage of 95% gives under 90% once in 50,000.
    found = cm.box_loglikelihood(np.tile(case.lower, (400, 1)), cov=case.cov)
    assert np.mean(abs(found.log_value - case.log_probability) <= 1.96 * found.log_stderr) >= 0.9
    assert found.log_stderr.max() <= 0.02


@pytest.mark.filterwarnings("ignore::convexmeasure.ConvergenceWarning")
@pytest.mark.parametrize(("deviation", "cap"), [(1e-2, 0.01), (3e-4, 0.1)])
@pytest.mark.parametrize("dim", [6, 8])
def test_intervals_cover_where_the_limits_of_near_copies_conflict(dim, deviation, cap):
    deviations = deviation * np.geomspace(1, 30, dim)
    signs = np.resize([1, -1], dim)
    # Given the common factor, each coordinate is beyond 3 of its own deviations, on its own side.
    factor, step = np.linspace(-10 * deviation, 10 * deviation, 2001, retstep=True)
    masses = ndtr(signs * factor[:, None] / deviations - 3).prod(axis=1)
    exact = math.log(step * masses @ np.exp(-(factor**2) / 2) / math.sqrt(2 * math.pi))
    cov = np.outer(signs, signs) + np.diag(deviations**2)
    found = cm.box_loglikelihood(np.tile(3 * deviations, (200, 1)), cov=cov)
    assert np.mean(np.abs(found.log_value - exact) <= 1.96 * found.log_stderr) >= 0.9
    assert np.median(found.log_stderr) < cap


@pytest.mark.parametrize(("slack", "deviation"), [(2, 0.15), (14, 0.05)])
def test_intervals_cover_where_only_the_last_of_near_copies_binds(slack, deviation):
    lower = np.array([slack] * 5 + [slack + 1.0])
    factor, step = np.linspace(slack - 1, slack + 7, 8001, retstep=True)
    masses = ndtr((factor[:, None] - lower) / deviation).prod(axis=1)
    exact = math.log(step * masses @ np.exp(-(factor**2) / 2) / math.sqrt(2 * math.pi))
    found = cm.box_loglikelihood(np.tile(lower, (200, 1)), cov=1 + deviation**2 * np.eye(6))
    assert np.mean(np.abs(found.log_value - exact) <= 1.96 * found.log_stderr) >= 0.93
    assert np.median(found.log_stderr) < 0.002


@pytest.mark.parametrize(
    ("limit", "deviation", "width"),
    [(3, 0.04, INF), (5, 0.05, 4.0), (10, 0.03, INF), (-12, 0.04, 4.0)],
)
def test_intervals_cover_where_near_copies_share_a_far_limit(limit, deviation, width):
    factor, step = np.linspace(abs(limit) - 1, abs(limit) + 3.5, 8001, retstep=True)
    masses = ndtr((factor - abs(limit)) / deviation) ** 8
    exact = math.log(step * masses @ np.exp(-(factor**2) / 2) / math.sqrt(2 * math.pi))
    ends = sorted([limit, limit + math.copysign(width, limit)])
    found = cm.box_loglikelihood(
        np.full((400, 8), ends[0]), ends[1], cov=1 + deviation**2 * np.eye(8)
    )
    assert np.mean(np.abs(found.log_value - exact) <= 1.96 * found.log_stderr) >= 0.92
    assert np.median(found.log_stderr) < 0.002


def test_intervals_cover_where_another_coordinate_presses_near_copies_on_their_limit():
    cov = np.full((8, 8), 0.999)
    cov[0] = cov[:, 0] = 0.8
    np.fill_diagonal(cov, 1)
    factor, step = np.linspace(-0.5, 2, 20001, retstep=True)
    loading = 0.8 / math.sqrt(0.999)
    masses = ndtr(math.sqrt(999) * factor) ** 7
    masses *= ndtr((-4 - loading * factor) / math.sqrt(1 - loading**2))
    exact = math.log(step * masses @ np.exp(-(factor**2) / 2) / math.sqrt(2 * math.pi))
    lower, upper = np.r_[-np.inf, np.zeros(7)], np.r_[-4, np.full(7, np.inf)]
    found = cm.box_loglikelihood(np.tile(lower, (300, 1)), upper, cov=cov)
    assert np.mean(np.abs(found.log_value - exact) <= 1.96 * found.log_stderr) >= 0.95
    assert np.std(found.log_value) < 3e-4


@pytest.mark.parametrize(("df", "width"), [(None, np.inf), (None, 0.5), (6, np.inf), (6, 0.5)])
def test_the_gradient_on_near_copies_is_the_slope_of_the_value(df, width):
    def at(shift):
        lower = 3 + shift * np.arange(8) / 8
        cov = 1 + 0.01 * np.eye(8)
        return cm.box_loglikelihood(lower, 3 + width, cov=cov, df=df, gradient=True)

    slope = (at(1e-5).log_value - at(-1e-5).log_value) / 2e-5
    assert at(0).gradient.lower @ np.arange(8) / 8 == pytest.approx(slope, rel=1e-5)


def test_exchangeable_coordinates_have_one_slope():
    case, below, above = (
        tails.equicorrelated_above(0.5, np.full(50, level)) for level in (1.0, 0.999, 1.001)
    )
    slope = (below.log_probability - above.log_probability) / 0.002 / 50
    found = likelihood_of(case, mean=np.zeros(50), gradient=True)
    np.testing.assert_allclose(found.gradient.mean, slope, rtol=0.15)
    assert_agrees(found, case.log_probability, cap=0.02)


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("dim", [1, 2])
def test_a_gaussian_process_probit_with_a_strong_signal(dim, is_sorted):
    case = probits.gaussian_process(200, dim, seed=1, is_sorted=is_sorted)
    reference = cm.box_probability(case.lower, case.upper, cov=case.cov, rtol=0.02, rng=0)
    slack = 4.5 * reference.log_stderr
    assert_agrees(likelihood_of(case), reference.log_value, cap=0.1, slack=slack)


def test_rows_that_all_miss_a_rare_violation_still_cover_in_their_sum():
    links = np.cumprod([1, -0.984, -0.92, 0.51, -0.986, 0.8, -0.978, 0.987])
    ratios = links[:, None] / links
    cov = np.where(np.abs(ratios) <= 1, ratios, ratios.T)
    exact = cm.box_probability(None, np.full(8, 5.0), cov=cov).log_value
    covered = 0
    for seed in range(40):
        found = cm.box_loglikelihood(None, np.full((100, 8), 5.0), cov=cov, n_points=4096, rng=seed)
        error = found.log_value.sum() - 100 * exact
        covered += abs(error) <= 1.96 * np.linalg.norm(found.log_stderr)
    assert covered >= 36


def test_the_sum_over_many_panels_is_unbiased():
    people = probits.panels(20, 500, seed=1)
    found = cm.box_loglikelihood(**gaussians.batch_of(people))
    error = found.log_value.sum() - sum(person.log_probability for person in people)
    stderr = np.linalg.norm(found.log_stderr)
    assert stderr <= 0.1
    assert abs(error) <= 4.5 * stderr


def test_a_covariance_may_be_as_asymmetric_as_single_precision_makes_it():
    cov = equicorrelated(6) + 1e-7 * np.triu(np.ones((6, 6)), 1)
    assert_agrees(cm.box_loglikelihood(0.0, cov=cov), -math.log(7), cap=0.01, slack=1e-6)


def test_a_far_box_with_an_idle_limit_has_the_value_and_slope_of_its_corner():
    cov = np.array([[1.715, -0.702, 0.018], [-0.702, 0.775, 0.92], [0.018, 0.92, 2.353]])
    box, corner = {"lower": [-INF, 308, -241], "upper": [84, INF, -239], "cov": cov}, [308, -239]
    slope = np.linalg.solve(cov[1:, 1:], corner)
    scale = 2 * np.pi * math.sqrt(np.linalg.det(cov[1:, 1:])) * abs(slope.prod())
    laplace = -slope @ corner / 2 - math.log(scale)
    found = cm.box_loglikelihood(**box, gradient=True)
    assert found.log_value == pytest.approx(laplace, abs=1e-4)
    assert cm.box_probability(**box).log_value == pytest.approx(laplace, abs=1e-4)
    assert found.gradient.mean == pytest.approx([0, *slope], rel=1e-4)


@pytest.mark.parametrize("gap", [1e-6, 1e-8, 1e-10])
def test_the_gradient_stays_right_across_a_nearly_singular_direction(gap):
    found = cm.box_loglikelihood(np.ones(3), cov=np.eye(3) - (1 - gap) / 3, gradient=True)
    assert found.converged
    assert found.gradient.mean == pytest.approx(np.full(3, 1 / gap), rel=1e-4)


@pytest.mark.parametrize("dim", [2, 3, 4])
def test_an_empty_box_under_a_singular_covariance_has_no_mass(dim):
    found = cm.box_loglikelihood(0.1, cov=np.eye(dim) - 1 / dim, gradient=True)
    assert (found.log_value, found.converged) == (-INF, True)
    assert not found.gradient.mean.any()


@pytest.mark.parametrize("dim", [4, 7])
@pytest.mark.parametrize("gap", [1e-8, 1e-12])
def test_the_tighter_of_two_near_copies_takes_the_gradient(dim, gap):
    cov, upper = np.eye(dim), np.r_[1, np.zeros(dim - 2), 0.3]
    cov[0, -1] = cov[-1, 0] = 1 - gap
    found = cm.box_loglikelihood(upper=upper, cov=cov, gradient=True)
    assert_agrees(found, math.log(ndtr(upper[1:]).prod()), 5e-3)
    hazard = math.exp(-(0.3**2) / 2) / math.sqrt(2 * math.pi) / ndtr(0.3)
    assert found.gradient.upper[[0, -1]] == pytest.approx([0, hazard], abs=1e-3)


@pytest.mark.parametrize("df", [0.06, 0.1, 0.11, 0.5])
def test_a_band_under_very_heavy_tails(df):
    found = cm.box_loglikelihood([-1, 0], [1, INF], cov=np.eye(2), df=df)
    assert_agrees(found, math.log(stdtr(df, 1) - 0.5), 1e-9)


def test_a_narrow_band_and_a_limit_on_its_copy_under_heavy_tails():
    rows = [[1, 0], [-0.8, 0.6], [-0.8, 0.6]]
    box = {"lower": [-0.2, -INF, 2], "upper": [INF, 2 + 5e-7, 2 + 1e-6], "A": rows, "df": 3}
    found = cm.box_loglikelihood(**box, mean=np.outer(np.arange(50), [1e-14, 1e-14]))
    assert found.converged.all()
    assert found.log_value == pytest.approx(cm.box_probability(**box).log_value, abs=0.01)


def test_a_wedge_too_thin_to_see_is_not_called_empty():
    with pytest.warns(cm.ConvergenceWarning):
        found = cm.box_loglikelihood([0, -INF], [INF, 0], A=[[1, 0], [1, 1e-8]])
    assert not found.converged


def test_a_row_with_too_few_points_is_not_converged():
    case = probits.gaussian_process(300, 3, seed=0)
    cov = case.cov - 0.999 * np.eye(300)
    with pytest.warns(cm.ConvergenceWarning, match="raise n_points"):
        found = cm.box_loglikelihood(case.lower, case.upper, cov=cov, n_points=256)
    assert not found.converged


# Gradients.


def value_along(inputs, direction, distance):
    moved = {name: inputs[name] + distance * change for name, change in direction.items()}
    return cm.box_loglikelihood(**inputs | moved).log_value


def slope_along(inputs, direction, distance=0.0):
    moved = {name: inputs[name] + distance * change for name, change in direction.items()}
    gradient = cm.box_loglikelihood(**inputs | moved, gradient=True).gradient
    return sum(np.vdot(getattr(gradient, name), change) for name, change in direction.items())


def differenced(inputs, direction, longest_step):
    """Richardson's extrapolation of central differences, at the step where it is steadiest."""
    central, extrapolated = [], []
    for step in longest_step / 4.0 ** np.arange(8):
        above, below = (value_along(inputs, direction, each) for each in (step, -step))
        central.append((above - below) / (2 * step))
        extrapolated = [(16 * fine - coarse) / 15 for coarse, fine in itertools.pairwise(central)]
        changes = np.abs(np.diff(extrapolated))
        if len(changes) and changes[-1] <= 1e-6 * abs(extrapolated[-1]):
            return extrapolated[-1]
    return extrapolated[np.argmin(changes) + 1]


def range_root(cov):
    """A root with as many columns as the covariance has rank."""
    deviations = np.sqrt(cov.diagonal())
    values, vectors = np.linalg.eigh(cov / np.outer(deviations, deviations))
    kept = values > 1e-11
    return deviations[:, None] * vectors[:, kept] * np.sqrt(values[kept])


def random_directions(rng, inputs):
    """One for each input, as long as the narrowest feature that it moves.

    They keep every linear dependence among the rows, since the value may have a kink there.
    """
    root = range_root(inputs["cov"])
    rank = root.shape[1]
    rows = inputs["A"] @ root if "A" in inputs else root
    deviations = np.linalg.norm(rows, axis=1)
    correlations = rows @ rows.T / np.outer(deviations, deviations)
    sines = np.sqrt(1 - (correlations - np.eye(len(rows))) ** 2)
    widths = np.where(inputs.get("observed", False), INF, inputs["upper"] - inputs["lower"])
    features = np.minimum(widths, deviations * sines.min(axis=1))
    mixing = rng.standard_normal((rank, rank)) / rank
    directions = {
        "lower": features * rng.standard_normal(len(rows)),
        "upper": features * rng.standard_normal(len(rows)),
        "mean": root @ rng.standard_normal(rank) / math.sqrt(rank),
        "cov": root @ (mixing + mixing.T) @ root.T,
    }
    if "A" in inputs:
        stretches = features / deviations * rng.standard_normal(len(rows)) / 10
        directions["A"] = stretches[:, None] * inputs["A"] + rows @ mixing @ np.linalg.inv(root)
    if "df" in inputs:
        directions["df"] = inputs["df"]
    return directions


def lopsided_inputs(rng, models, size, *, student=False, with_A=False, observed=0):
    df = boxes.degrees_of_freedom(rng) if student else None
    event = pick(rng, models)(rng, size, pick(rng, boxes.INSIDE))
    if observed:
        event, _ = with_observed(rng, event, observed, df)
    inputs = boxes.disguised(rng, event, as_covariance=not with_A)
    if observed:
        inputs["observed"] = inputs["lower"] == inputs["upper"]
    return inputs | ({"df": df} if student else {})


FULL_RANK = (*boxes.SQUARE, two_factor)
# The models, their sizes, and the options of `lopsided_inputs`.
FAMILIES = {
    "gaussian": (FULL_RANK, (2, 3, 4, 5, 6, 9, 15, 30), {}),
    "A": (FULL_RANK, (2, 4, 7, 20), {"with_A": True}),
    "t": (FULL_RANK, (2, 3, 5, 12), {"student": True}),
    "t-A": (FULL_RANK, (3, 8), {"student": True, "with_A": True}),
    "observed": (FULL_RANK, (2, 5, 10), {"observed": 2}),
    "observed-t-A": (FULL_RANK, (2, 7), {"observed": 2, "student": True, "with_A": True}),
    "singular": (boxes.EXTRA_ROWS, (4, 6), {}),
    "extra-rows": (boxes.EXTRA_ROWS, (4, 5, 7), {"with_A": True}),
}


@pytest.mark.parametrize(
    ("family", "size"), [(name, size) for name, (_, sizes, _) in FAMILIES.items() for size in sizes]
)
def test_gradients_match_differences_on_lopsided_problems(family, size):
    rng = np.random.default_rng([size, *family.encode()])
    models, _, options = FAMILIES[family]
    inputs = lopsided_inputs(rng, models, size, **options)
    # Differences cannot resolve a slope that is below the rounding of the value.
    rounding = 1e-11 + 1e-8 * abs(cm.box_loglikelihood(**inputs).log_value)
    # Where rows share a stage, each point has a slight kink at which another row takes over.
    step, tolerance = (1e-4, 1e-3) if models is boxes.EXTRA_ROWS else (1e-2, 1e-5)
    for name, change in random_directions(rng, inputs).items():
        slope = slope_along(inputs, {name: change})
        expected = differenced(inputs, {name: change}, step)
        assert slope == pytest.approx(expected, rel=tolerance, abs=rounding), name
        # An input that is ignored would agree too. Only a limit may be idle.
        assert slope or name in ("lower", "upper"), name


# Smoothness.

# A jump from quadrature to sampling, or between numbers of points, would be larger than this.
MAX_UNEXPLAINED = 2e-7
MAX_SPLITS = 60
NODES, WEIGHTS = roots_sh_legendre(8)


class Stretch(NamedTuple):
    """Part of a path, and the change of value there that the gradient does not account for."""

    unexplained: float
    start: float
    end: float


def assert_smooth(inputs, direction, distances):
    """The gradient integrates to the change in value. Halving a stretch never hides a jump."""

    def stretch(start, end):
        slopes = [slope_along(inputs, direction, each) for each in start + (end - start) * NODES]
        change = value_along(inputs, direction, end) - value_along(inputs, direction, start)
        return Stretch(abs(change - (end - start) * (WEIGHTS @ slopes)), start, end)

    stretches = [stretch(*ends) for ends in itertools.pairwise(distances)]
    for _ in range(MAX_SPLITS):
        if sum(each.unexplained for each in stretches) <= MAX_UNEXPLAINED:
            break
        stretches.sort()
        _, start, end = stretches.pop()
        stretches += [stretch(start, (start + end) / 2), stretch((start + end) / 2, end)]
    assert sum(each.unexplained for each in stretches) <= MAX_UNEXPLAINED, max(stretches)


def random_orthant(dim):
    case = gaussians.random_correlation(dim, 0.0, INF, seed=dim)
    mean = np.random.default_rng(dim).normal(0, 0.5, dim)
    return {"lower": case.lower, "upper": case.upper, "mean": mean, "cov": case.cov}


@pytest.mark.parametrize("dim", [4, 5])
def test_a_path_into_a_tail_is_smooth(dim):
    direction = {"mean": -np.linspace(0.3, 1, dim)}
    assert_smooth(random_orthant(dim), direction, np.linspace(-2, 14, 9))


def test_quadrature_never_gives_way_at_once_on_a_stiff_path_into_a_tail():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        root, upper = rng.standard_normal((4, 3)), rng.standard_normal(4)
        inputs = {"upper": upper, "cov": root @ root.T + 0.002 * np.eye(4)}
        direction, start, end = {"upper": -np.ones(4)}, 0.0, 8.0
        # Find where the value starts to depend on the points.
        for _ in range(30):
            middle = (start + end) / 2
            values = {value_along(inputs | {"rng": each}, direction, middle) for each in (0, 1)}
            start, end = (middle, end) if len(values) == 1 else (start, middle)
        before, at, after = (
            value_along(inputs, direction, x) for x in (2 * start - end, start, end)
        )
        assert abs(after - 2 * at + before) < 1e-6, seed


@pytest.mark.parametrize("lost_rank", [1, 2])
@pytest.mark.parametrize("dim", [4, 5, 8])
def test_a_path_towards_a_singular_correlation_is_smooth(dim, lost_rank):
    root = np.random.default_rng(dim).normal(0.5, 1, (dim, dim - lost_rank))
    inputs = {"upper": np.linspace(0.2, 1, dim), "cov": root @ root.T}
    # Below a conditional variance of 1e-6 the points are laid out anew.
    assert_smooth(inputs, {"cov": np.eye(dim)}, np.geomspace(1e-5, 1, 11))


@pytest.mark.parametrize("dim", [4, 5])
def test_a_path_towards_a_narrow_interval_is_smooth(dim):
    inputs = random_orthant(dim)
    inputs["upper"][1] = 0.0
    assert_smooth(inputs, {"upper": np.eye(dim)[1]}, np.geomspace(1e-8, 3, 19))


@pytest.mark.parametrize("dim", [7, 16])
def test_a_path_from_few_points_to_many_is_smooth(dim):
    """Independent coordinates need the least points, and a persistent series needs many."""
    inputs = random_orthant(dim) | {"cov": np.eye(dim)}
    direction = {"cov": 0.95 ** lags(dim) - np.eye(dim)}
    assert_smooth(inputs, direction, np.linspace(0.01, 1, 7))
