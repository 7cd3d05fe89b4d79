"""`convexmeasure.torch` gives what the NumPy call gives. These tests need the extra ``torch``."""

import numpy as np
import pytest
from checks import equicorrelated
from framework_cases import boxes, every_input
from numpy.testing import assert_allclose, assert_array_equal

import convexmeasure as cm

torch = pytest.importorskip("torch")

from convexmeasure._frameworks import torch_operators  # noqa: E402
from convexmeasure.torch import box_loglikelihood  # noqa: E402

# Beyond quadrature, and with so few points that other points would show.
RANDOM = {"n_points": 256, "rng": 3}

pytestmark = pytest.mark.filterwarnings("ignore::convexmeasure.ConvergenceWarning")


def tensors(inputs, **keywords):
    return {name: torch.tensor(array, **keywords) for name, array in inputs.items()}


def log_p(inputs):
    return box_loglikelihood(**inputs, **RANDOM)


def total(inputs):
    return log_p(inputs).sum()


def two_rows(mean, rng=0):
    return box_loglikelihood(upper=np.eye(2), mean=mean, rng=rng).sum()


def grads(inputs):
    return {name: tensor.grad for name, tensor in inputs.items()}


def assert_gradient(found, expected, rtol=1e-10):
    for name, part in found.items():
        assert_allclose(part, getattr(expected, name), rtol=rtol, atol=rtol, err_msg=name)


@pytest.fixture(autouse=True)
def fresh_compiler():
    """Compiled code remembers the route that it was traced with."""
    torch.compiler.reset()


@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_value_and_gradient_of_every_input(backend, route, numpy_calls):
    arrays, observed = every_input()
    weights = np.array([1, -2, 0.5, 3])
    fit = cm.box_loglikelihood(**arrays, observed=observed, gradient=True, weights=weights)
    inputs = tensors(arrays, requires_grad=True)
    call = box_loglikelihood
    if backend:
        call = torch.compile(call, backend=backend, fullgraph=True)
    values = call(**inputs, observed=observed)
    values.backward(torch.tensor(weights))
    assert_allclose(values.detach(), fit.log_value, rtol=1e-12)
    assert_gradient(grads(inputs), fit.gradient)
    assert len(numpy_calls) == {"scores": 1, "weights": 2}[route]


def test_one_compilation_serves_any_number_of_rows():
    compiled = torch.compile(total, backend="aot_eager", fullgraph=True, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for rows in (5, 9):
            inputs = tensors(boxes(rows, 3), requires_grad=True)
            compiled(inputs).backward()
            fit = cm.box_loglikelihood(**boxes(rows, 3), gradient=True)
            assert_gradient(grads(inputs), fit.gradient)


@pytest.mark.parametrize("dim", [2, 6])
def test_gradcheck(dim, route):
    def symmetrised(lower, upper, mean, cov):
        return box_loglikelihood(lower, upper, mean=mean, cov=(cov + cov.mT) / 2, **RANDOM)

    inputs = tuple(tensors(boxes(2, dim), requires_grad=True).values())
    assert torch.autograd.gradcheck(symmetrised, inputs)


def test_opcheck(route):
    inputs = tensors(boxes(3, 2), requires_grad=True)
    names, options = " ".join(inputs), ("raise", None, 0, None)
    scores = (list(inputs.values()), names, names, *options)
    weighted = [*tensors(boxes(3, 2)).values(), torch.ones(3, dtype=torch.float64)]
    gradient = (weighted, f"{names} weights", "mean cov", *options)
    assert set(torch.library.opcheck(torch_operators.scores_op, scores).values()) == {"SUCCESS"}
    assert set(torch.library.opcheck(torch_operators.gradient_op, gradient).values()) == {"SUCCESS"}


def test_only_the_needed_derivatives_are_computed(numpy_calls):
    inputs = tensors(boxes(3, 2))
    inputs["mean"].requires_grad_()
    with torch.no_grad():
        total(inputs)
    total(inputs).backward()
    assert [call["scores"] for call in numpy_calls] == [False, ("mean",)]


def test_func_transformations(route, numpy_calls):
    fit = cm.box_loglikelihood(**boxes(4, 6), **RANDOM, gradient=True, scores=True)
    inputs, func = tensors(boxes(4, 6)), torch.func
    axes = ({"lower": 0, "upper": 0, "mean": None, "cov": None},)
    assert_array_equal(func.vmap(log_p, axes)(inputs), fit.log_value)
    assert [call["cov"].shape for call in numpy_calls] == [(6, 6)]
    assert_gradient(func.grad(total)(inputs), fit.gradient)
    assert_gradient(func.grad(lambda x: func.vmap(log_p, axes)(x).sum())(inputs), fit.gradient)
    assert_gradient(func.vmap(func.grad(log_p), axes)(inputs), fit.scores)
    shared = {name: inputs[name] for name in ("mean", "cov")}
    assert_gradient(func.jacrev(lambda x: log_p(inputs | x))(shared), fit.scores)
    assert len(numpy_calls) == {"scores": 5, "weights": 9}[route]
    compiled = torch.compile(func.vmap(func.grad(log_p), axes), backend="aot_eager", fullgraph=True)
    assert_gradient(compiled(inputs), fit.scores)


def test_the_vectorized_jacobian_of_autograd():
    arrays = boxes(4, 3)

    def rows(upper, mean):
        return log_p(arrays | {"upper": upper, "mean": mean})

    inputs = torch.tensor(arrays["upper"]), torch.tensor(arrays["mean"])
    upper, mean = torch.autograd.functional.jacobian(rows, inputs, vectorize=True)
    scores = cm.box_loglikelihood(**arrays, scores=True).scores
    assert_gradient({"upper": upper.sum(0), "mean": mean}, scores)


def test_mapped_chains_get_a_gradient_each(route):
    arrays = boxes(3, 6)
    means = arrays["mean"] * np.array([[1], [-2]])

    def chain(mean, cov):
        return total(arrays | {"mean": mean, "cov": cov})

    gradients = torch.vmap(torch.func.grad(chain, (0, 1)), (0, None))
    found = gradients(torch.tensor(means), torch.tensor(arrays["cov"]))
    fit = cm.box_loglikelihood(**arrays | {"mean": means[:, None]}, **RANDOM, scores=True)
    assert_allclose(found[0], fit.scores.mean.sum(1), rtol=1e-10)
    assert_allclose(found[1], fit.scores.cov.sum(1), rtol=1e-10)


def test_nested_maps_over_scalars_and_inner_axes():
    upper = np.random.default_rng(0).uniform(0, 2, (5, 4, 3))  # row, mapped, coordinate
    variances, lower = np.array([0.5, 2]), np.full((2, 1, 3), -1.0)

    def one(variance, upper):
        return box_loglikelihood(lower, upper, mean=0.2, cov=variance)

    nested = torch.vmap(torch.vmap(one, (None, 1)), (0, None))
    values = nested(torch.tensor(variances), torch.tensor(upper))
    for i, j in np.ndindex(2, 4):
        fit = cm.box_loglikelihood(lower, upper[:, j], mean=0.2, cov=variances[i])
        assert_allclose(values[i, j], fit.log_value, rtol=1e-12)


def test_the_operator_is_mapped_by_itself():
    def values(upper):
        return torch_operators.scores_op([upper], "upper", "", "raise", None, 0, None)[0]

    upper = torch.tensor([[0.0, 1, 2], [3, 1, 0]], dtype=torch.float64)
    assert_array_equal(torch.vmap(values, 1)(upper), values(upper.T))


@pytest.mark.parametrize("mapped", [False, True])
def test_a_shared_covariance_costs_no_memory_for_each_row(mapped, numpy_calls):
    cov = torch.eye(50, dtype=torch.float64, requires_grad=True)
    upper = torch.full((4000, 50), torch.inf)
    upper[:, 0] = 1

    def rows(upper):
        return box_loglikelihood(upper=upper, cov=cov)

    (torch.vmap(rows) if mapped else rows)(upper).sum().backward()
    assert not any(call.get("scores") for call in numpy_calls)
    assert_allclose(
        cov.grad[0, 0], 4000 * cm.box_loglikelihood(upper=1, cov=1, gradient=True).gradient.cov
    )


def test_dtypes():
    inputs = tensors(boxes(3, 3), dtype=torch.float32, requires_grad=True)
    values = log_p(inputs)
    values.sum().backward()
    assert values.dtype == torch.float32
    assert_gradient(
        grads(inputs), cm.box_loglikelihood(**boxes(3, 3), gradient=True).gradient, 1e-5
    )
    assert log_p(inputs | {"cov": np.eye(3)}).dtype == torch.float32
    assert log_p(inputs | {"cov": torch.eye(3).double()}).dtype == torch.float64
    assert_allclose(box_loglikelihood(upper=[0, 0], cov=[[2, 1], [1, 2]]), np.log(1 / 3), rtol=1e-6)


def test_other_devices_go_through_the_cpu():
    with torch._subclasses.FakeTensorMode():
        values = box_loglikelihood(upper=torch.zeros(4, 2, device="cuda"), cov=[[2, 1], [1, 2]])
    assert (values.device.type, values.shape) == ("cuda", (4,))


def test_a_row_of_probability_zero_has_no_gradient(route):
    arrays = {"lower": np.array([[0.0, 0], [1, 1]]), "upper": np.ones(2), "cov": equicorrelated(2)}
    inputs = tensors(arrays, requires_grad=True)
    log_p(inputs).backward(torch.tensor([1, torch.inf]))
    fit = cm.box_loglikelihood(**arrays | {"lower": [0, 0]}, gradient=True)
    assert_allclose(inputs["cov"].grad, fit.gradient.cov, rtol=1e-12)
    assert_array_equal(inputs["lower"].grad[1], 0)


def test_an_invalid_row_spoils_only_the_derivatives_that_use_it(route):
    def rows(mean):
        return box_loglikelihood(upper=[[0, 1], [0, np.nan]], mean=mean, invalid="nan")

    slope = cm.box_loglikelihood(upper=[0, 1], mean=[0, 0], gradient=True).gradient.mean
    mean = torch.zeros(2, dtype=torch.float64)
    assert_allclose(torch.func.grad(lambda x: rows(x).nansum())(mean), slope)
    assert_allclose(torch.func.jacrev(rows)(mean), [slope, [np.nan, np.nan]])


def test_an_overflowed_weight_is_no_error(route):
    mean = torch.zeros(2, requires_grad=True)
    (two_rows(mean) * torch.inf).backward()
    assert not mean.grad.isfinite().any()


def test_a_mask_of_floats_has_no_gradient():
    inputs = tensors({"lower": np.ones(2), "observed": np.ones(2)}, requires_grad=True)
    total(inputs).backward()
    assert_allclose(inputs["lower"].grad, -1)
    assert inputs["observed"].grad is None


def test_bad_input():
    with pytest.raises(ValueError, match="upper has masked entries"):
        box_loglikelihood(upper=np.ma.masked_equal([0.0, 1], 1))
    with pytest.raises(TypeError, match="cov is sparse"):
        box_loglikelihood(upper=0, cov=torch.eye(2).to_sparse())
    with pytest.raises(ValueError, match="invalid must be"):
        box_loglikelihood(upper=0, invalid=None)
    cov = torch.tensor([[[2.0, 1], [1, 2]], [[1, 2], [2, 1]]])
    with pytest.raises(ValueError, match=r"\b1\b"):
        box_loglikelihood(upper=0, cov=cov)
    values = box_loglikelihood(upper=0, cov=cov, invalid="nan")
    assert_allclose(values, [np.log(1 / 3), np.nan], rtol=1e-6)
    with pytest.raises(ValueError, match="do not broadcast"):
        box_loglikelihood(upper=torch.zeros(3, 2), cov=cov)
    with pytest.raises(TypeError, match="rng must be"):
        box_loglikelihood(upper=0, rng=torch.Generator())
    with pytest.raises(RuntimeError, match="requires grad"):
        box_loglikelihood(upper=[torch.zeros((), requires_grad=True), 1.0])


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_second_derivatives_say_what_to_do(route):
    for hessian in (
        lambda x: torch.autograd.functional.hessian(two_rows, x),
        torch.func.hessian(two_rows),
        torch.func.jacrev(torch.func.grad(two_rows)),
    ):
        with pytest.raises(NotImplementedError, match="central differences"):
            hessian(torch.zeros(2))


@pytest.mark.parametrize("rng", [None, np.random.default_rng(0)])
def test_value_and_gradient_share_their_points(rng, route, numpy_calls):
    two_rows(torch.zeros(2, requires_grad=True), rng).backward()
    (seed,) = {call["rng"] for call in numpy_calls}
    assert isinstance(seed, int)
