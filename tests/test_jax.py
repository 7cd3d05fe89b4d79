"""`convexmeasure.jax` gives what the NumPy call gives, under each of JAX's transformations."""

import os
import subprocess
import sys
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from checks import equicorrelated
from framework_cases import boxes, every_input
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import convexmeasure as cm
from convexmeasure._frameworks import jax_callbacks, shared
from convexmeasure.jax import box_loglikelihood

# Beyond quadrature, and with so few points that other points would show.
RANDOM = {"n_points": 256, "rng": 3}
MODES = pytest.mark.parametrize("compiled", [lambda f: f, jax.jit], ids=["eager", "jit"])

pytestmark = pytest.mark.filterwarnings("ignore::convexmeasure.ConvergenceWarning")


@pytest.fixture(autouse=True)
def float64():
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", before)


def log_p(inputs):
    return box_loglikelihood(**inputs, **RANDOM)


def total(inputs):
    return log_p(inputs).sum()


def two_rows(mean, rng=0):
    return box_loglikelihood(upper=np.eye(2), mean=mean, rng=rng).sum()


def assert_gradient(found, expected, rtol=1e-10):
    for name, part in found.items():
        assert_allclose(part, getattr(expected, name), rtol=rtol, atol=rtol, err_msg=name)


def run_alone(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )


@MODES
def test_value_and_gradient_of_every_input(compiled, route, numpy_calls):
    inputs, observed = every_input()
    weights = np.array([1, -2, 0.5, 3])
    fit = cm.box_loglikelihood(**inputs, observed=observed, gradient=True, weights=weights)
    both = jax.value_and_grad(lambda x: box_loglikelihood(**x, observed=observed) @ weights)
    value, gradient = compiled(both)(inputs)
    assert_allclose(value, fit.log_value @ weights, rtol=1e-12)
    assert_gradient(gradient, fit.gradient)
    assert len(numpy_calls) == {"scores": 1, "weights": 2}[route]


@pytest.mark.parametrize("jacobian", [jax.jacfwd, jax.jacrev])
def test_jacobians_are_the_scores(jacobian, route):
    inputs = boxes(3, 6)
    shared = {name: inputs[name] for name in ("mean", "cov")}
    found = jax.jit(jacobian(lambda x: log_p(inputs | x)))(shared)
    assert_gradient(found, cm.box_loglikelihood(**inputs, **RANDOM, scores=True).scores)


def test_only_the_needed_derivatives_are_computed(numpy_calls):
    inputs = boxes(3, 2)
    jax.jit(total)(inputs).block_until_ready()
    jax.jit(jax.grad(lambda mean: total(inputs | {"mean": mean})))(inputs["mean"]).tolist()
    assert [call["scores"] for call in numpy_calls] == [False, ("mean",)]


def test_mapped_rows_are_the_rows_of_one_batch(route, numpy_calls):
    inputs = boxes(4, 6)
    fit = cm.box_loglikelihood(**inputs, **RANDOM, gradient=True, scores=True)
    axes = ({"lower": 0, "upper": 0, "mean": None, "cov": None},)
    assert_array_equal(jax.vmap(log_p, axes)(inputs), fit.log_value)
    assert [call["cov"].shape for call in numpy_calls] == [(6, 6)]
    assert_gradient(
        jax.jit(jax.grad(lambda x: jax.vmap(log_p, axes)(x).sum()))(inputs), fit.gradient
    )
    assert_gradient(jax.jit(jax.vmap(jax.grad(log_p), axes))(inputs), fit.scores)


def test_mapped_chains_get_a_gradient_each(route):
    inputs = boxes(3, 6)
    means = inputs["mean"] * np.array([[1], [-2]])

    def chain(mean, cov):
        return total(inputs | {"mean": mean, "cov": cov})

    found = jax.jit(jax.vmap(jax.grad(chain, (0, 1)), (0, None)))(means, inputs["cov"])
    fit = cm.box_loglikelihood(**inputs | {"mean": means[:, None]}, **RANDOM, scores=True)
    assert_allclose(found[0], fit.scores.mean.sum(1), rtol=1e-10)
    assert_allclose(found[1], fit.scores.cov.sum(1), rtol=1e-10)


def test_nested_maps_over_scalars_and_inner_axes(route):
    upper = np.random.default_rng(0).uniform(0, 2, (5, 4, 3))  # row, mapped, coordinate
    variances, lower = np.array([0.5, 2]), np.full((2, 1, 3), -1.0)

    def one(variance, upper):
        return box_loglikelihood(lower, upper, mean=0.2, cov=variance)

    nested = jax.vmap(jax.vmap(one, (None, 1)), (0, None))
    slopes = jax.vmap(jax.vmap(jax.grad(lambda *x: one(*x).sum()), (None, 1)), (0, None))
    values, found = jax.jit(lambda *x: (nested(*x), slopes(*x)))(variances, upper)
    for i, j in np.ndindex(2, 4):
        fit = cm.box_loglikelihood(lower, upper[:, j], mean=0.2, cov=variances[i], gradient=True)
        assert_allclose(values[i, j], fit.log_value, rtol=1e-12)
        assert_allclose(found[i, j], fit.gradient.cov, rtol=1e-10)


def test_orders_and_masks_are_mapped():
    inputs = boxes(2, 7) | {"lower": np.full((2, 7), -1.0), "upper": 1.0}
    order = np.array([np.arange(7), np.arange(7)[::-1], np.roll(np.arange(7), 2)])
    observed = np.eye(3, 7, dtype=bool)
    mapped = jax.vmap(lambda x: log_p(inputs | x))({"order": order, "observed": observed})
    rows = {"order": np.repeat(order[:, None], 2, 1), "observed": observed[:, None]}
    assert_array_equal(mapped, cm.box_loglikelihood(**inputs, **rows, **RANDOM).log_value)


def test_scan_and_checkpoint(route):
    inputs = boxes(3, 6)

    def scanned(x):
        return jax.lax.scan(
            lambda s, k: (s + k * jax.checkpoint(total)(x), None), 0.0, jnp.ones(2)
        )[0]

    fit = cm.box_loglikelihood(**inputs, **RANDOM, gradient=True, weights=2)
    assert_gradient(jax.grad(scanned)(inputs), fit.gradient)


@pytest.mark.parametrize("mapped", [False, True])
def test_a_shared_covariance_costs_no_memory_for_each_row(mapped):
    def loss(cov, mean):
        def rows(mean):
            return box_loglikelihood(0.0, mean=mean, cov=cov)

        return (jax.vmap(rows) if mapped else rows)(mean).sum()

    program = jax.jit(jax.value_and_grad(loss, (0, 1))).lower(np.eye(50), np.zeros((10_000, 50)))
    assert "10000x50x50" not in program.as_text()
    assert program.compile().memory_analysis().temp_size_in_bytes < 20e6


def test_dtypes_are_promoted_as_jax_does():
    single = jnp.zeros(2, jnp.float32)
    assert box_loglikelihood(-1.0, single, mean=1, cov=jnp.eye(2, dtype=int)).dtype == jnp.float32
    assert box_loglikelihood(upper=single, cov=np.eye(2)).dtype == jnp.float64
    assert box_loglikelihood(upper=single.astype(jnp.bfloat16)).dtype == jnp.bfloat16
    whole = box_loglikelihood(upper=[0, 0], cov=[[2, 1], [1, 2]])
    assert whole.dtype == jnp.float64
    assert_allclose(whole, np.log(1 / 3), rtol=1e-12)
    assert box_loglikelihood() == 0


@MODES
def test_float32(compiled, route):
    jax.config.update("jax_enable_x64", False)
    inputs = boxes(3, 3)
    gradient = compiled(jax.grad(total))(inputs)
    assert {part.dtype for part in gradient.values()} == {np.dtype("float32")}
    assert_gradient(gradient, cm.box_loglikelihood(**inputs, gradient=True).gradient, 1e-5)


def test_infinite_limits_with_infinite_tangents(route):
    def scaled(scale):
        upper = scale * jnp.array([1, jnp.inf])
        return box_loglikelihood(upper=upper, mean=np.zeros((3, 2)), cov=equicorrelated(2))

    slope = cm.box_loglikelihood(upper=1, gradient=True).gradient.upper
    assert_allclose(jax.jvp(scaled, (1.0,), (1.0,))[1], slope, rtol=1e-12)


def test_a_row_of_probability_zero_has_no_gradient(route):
    inputs = {"lower": np.array([[0.0, 0], [1, 1]]), "upper": np.ones(2), "cov": equicorrelated(2)}
    values, pull_back = jax.vjp(log_p, inputs)
    (gradient,) = pull_back(jnp.array([1, jnp.inf]))
    assert values[1] == -np.inf
    fit = cm.box_loglikelihood(**inputs | {"lower": [0, 0]}, gradient=True)
    assert_allclose(gradient["cov"], fit.gradient.cov, rtol=1e-12)
    assert_array_equal(gradient["lower"][1], 0)


def test_invalid_rows():
    cov = np.array([equicorrelated(2), [[1, 2], [2, 1]], equicorrelated(2)])
    inputs = {"upper": np.array([[0, 0], [0, 0], [0, np.nan]]), "cov": cov}
    with pytest.raises(ValueError, match=r"\b1\b"):
        box_loglikelihood(upper=0, cov=cov)
    for values in (box_loglikelihood(**inputs, invalid="nan"), jax.jit(log_p)(inputs)):
        assert_allclose(values, [np.log(1 / 3), np.nan, np.nan], rtol=1e-12)
    slopes = jax.jit(jax.grad(total))(inputs)["upper"]
    assert np.isfinite(slopes[0]).all()
    assert np.isnan(slopes[1]).all()


def test_an_invalid_row_spoils_only_the_derivatives_that_use_it(route):
    def rows(mean):
        return box_loglikelihood(upper=[[0, 1], [0, np.nan]], mean=mean, invalid="nan")

    slope = cm.box_loglikelihood(upper=[0, 1], mean=[0, 0], gradient=True).gradient.mean
    assert_allclose(jax.grad(lambda x: jnp.nansum(rows(x)))(np.zeros(2)), slope)
    for jacobian in (jax.jacfwd, jax.jacrev):
        assert_allclose(jax.jit(jacobian(rows))(np.zeros(2)), [slope, [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"mean": np.zeros(3)}, ValueError, "upper has length 2, but mean has length 3"),
        ({"cov": np.ones((2, 3))}, ValueError, "cov must be a square matrix"),
        ({"A": np.ones((3, 2))}, ValueError, "a column of A has length 3"),
        ({"mean": np.zeros((5, 2))}, ValueError, "do not broadcast"),
        ({"order": [0, 1, 2]}, ValueError, "order"),
        ({"n_points": 0}, ValueError, "n_points"),
        ({"invalid": "skip"}, ValueError, "invalid"),
        ({"mean": 1j}, ValueError, "real numbers"),
        ({"mean": pd.Series([0, 1], ["b", "a"])}, TypeError, "mean has labels"),
        ({"rng": jnp.zeros(2, jnp.uint32)}, TypeError, "not a JAX key"),
    ],
)
def test_bad_arguments_are_refused_while_tracing(keywords, error, message):
    with pytest.raises(error, match=message):
        jax.eval_shape(lambda upper: box_loglikelihood(upper=upper, **keywords), np.zeros((4, 2)))


def test_a_warning_does_not_break_compiled_code(monkeypatch):
    def unconverged(**keywords):
        fit = cm.box_loglikelihood(**keywords)
        if np.size(fit.log_value):
            warnings.warn("unconverged", cm.ConvergenceWarning, stacklevel=1)
        return fit

    monkeypatch.setattr(shared, "box_loglikelihood", unconverged)
    with warnings.catch_warnings(record=True, action="error") as shown:
        assert_allclose(jax.jit(lambda x: box_loglikelihood(upper=x))(0.0), np.log(0.5))
        assert [warning.category for warning in shown] == [cm.ConvergenceWarning]
        with pytest.raises(cm.ConvergenceWarning):
            box_loglikelihood(upper=0)


@pytest.mark.parametrize("outer", [jax.jacfwd, jax.jacrev])
@pytest.mark.parametrize("inner", [jax.jacfwd, jax.jacrev])
def test_second_derivatives_say_what_to_do(outer, inner, route):
    with pytest.raises(NotImplementedError, match="central differences"):
        jax.eval_shape(outer(inner(two_rows)), np.zeros(2))


@pytest.mark.parametrize("rng", [None, np.random.default_rng(0)])
def test_value_and_gradient_share_their_points(rng, route, numpy_calls):
    jax.grad(two_rows)(np.zeros(2), rng)
    (seed,) = {call["rng"] for call in numpy_calls}
    assert isinstance(seed, int)


def test_vmap_over_the_order_alone():
    orders, box = np.array([np.arange(6), np.arange(6)[::-1]]), {"upper": np.arange(6) / 3}
    box["cov"] = equicorrelated(6)
    mapped = jax.vmap(lambda order: log_p(box | {"order": order}))(orders)
    assert_array_equal(mapped, log_p(box | {"order": orders, "mean": np.zeros((2, 6))}))


def test_a_mask_of_floats_has_no_gradient():
    found = jax.grad(total)({"lower": np.ones(2), "observed": np.ones(2)})
    assert_allclose([found["lower"], found["observed"]], [[-1, -1], [0, 0]])


def test_a_sparse_input_is_refused():
    with pytest.raises(TypeError, match="cov is sparse"):
        box_loglikelihood(0, cov=sparse.eye(2))


@MODES
def test_minus_one_worker_is_every_core_as_for_numpy(compiled):
    assert_allclose(compiled(lambda x: box_loglikelihood(x, workers=-1))(0.0), np.log(0.5))


def test_n_points_may_be_an_array():
    count = jnp.array(100)
    assert_allclose(jax.jit(lambda x: box_loglikelihood(x, n_points=count))(0.0), np.log(0.5))


def test_the_callback_for_accelerators():
    types = [jax.ShapeDtypeStruct((2,), np.float32)]
    doubled = jax.jit(lambda x: jax_callbacks.by_copies(lambda y: [2 * y], types, [x]))
    assert_array_equal(doubled(np.array([1.0, 2]))[0], np.float32([2, 4]), strict=True)


def test_a_callback_on_every_thread_does_not_deadlock():
    code = """
import jax, numpy as np
from convexmeasure.jax import box_loglikelihood
def total(x):
    return sum(box_loglikelihood(x - k, x + k, mean=x * k) for k in range(1, 5))
mapped = jax.pmap(total)
for _ in range(5):
    assert np.isfinite(mapped(np.zeros((4, 40_001, 1)))).all()
"""
    finished = run_alone(code, XLA_FLAGS="--xla_force_host_platform_device_count=4")
    assert finished.returncode == 0, finished.stderr


def test_rows_on_several_devices():
    code = """
import jax, numpy as np
from jax.sharding import Mesh, PartitionSpec as P
from convexmeasure._frameworks import shared
from convexmeasure.jax import box_loglikelihood
def rows(upper, cov):
    return box_loglikelihood(-1, upper, cov=cov)
def gradient(f):
    return jax.jit(jax.grad(lambda *x: f(*x) @ np.arange(4), (0, 1)))(upper, cov)
upper, cov = np.arange(8.0).reshape(4, 2) / 8, (np.eye(2) + 1) / 2
mesh = Mesh(jax.devices(), "i")
for shared.MAX_EXTRA_ENTRIES in (100, 0):
    sharded = jax.shard_map(rows, mesh=mesh, in_specs=(P("i"), P()), out_specs=P("i"))
    for found, expected in zip(gradient(sharded), gradient(rows)):
        np.testing.assert_allclose(found, expected, rtol=1e-5)
    jax.clear_caches()
"""
    finished = run_alone(code, XLA_FLAGS="--xla_force_host_platform_device_count=2")
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("framework", ["jax", "torch"])
def test_the_frameworks_are_optional(framework):
    code = f"""
import sys, convexmeasure
assert {framework!r} not in sys.modules
sys.modules[{framework!r}] = None
import convexmeasure.{framework}
"""
    assert f"convexmeasure[{framework}]" in run_alone(code).stderr.splitlines()[-1]
