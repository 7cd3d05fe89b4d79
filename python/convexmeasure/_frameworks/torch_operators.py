"""The PyTorch operators behind `convexmeasure.torch`, with their rules for each transformation.

Each takes float64 tensors on the CPU in the order of `names`, and differentiates those in `wanted`.
Both are words joined by spaces, since a schema has no list of strings.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import shared
from .shared import Inputs, Names, Options


def log_values(inputs: Inputs, options: Options) -> Tensor:
    """For inputs that have their core axes."""
    values: Tensor = _traced_whole(list(inputs.values()), " ".join(inputs), *options)
    return values


@torch.compiler.allow_in_graph
def _traced_whole(tensors: list[Tensor], names: str, *options: Any) -> Any:
    """`torch.compile` would break its graph at a function that has rules for `torch.func`."""
    results, _ = _with_scores(_named(names, tensors), (), Options(*options))
    return results[0]


def _with_scores(inputs: Inputs, wanted: Names, options: Options) -> tuple[Any, Names]:
    """The results of `scores_op` for the inputs that are wanted or need a gradient, and these."""
    recording = torch.is_grad_enabled()
    wanted = tuple(
        name for name, x in inputs.items() if name in wanted or (recording and x.requires_grad)
    )
    return _Scores.apply(" ".join(inputs), " ".join(wanted), options, *inputs.values()), wanted


def _named(names: str, values: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(names.split(), values, strict=True))


def _kept(inputs: Inputs, wanted: str, batch: shared.Shape) -> Names:
    names = tuple(wanted.split())
    return () if shared.scores_are_large(inputs, names, batch) else names


@torch.library.custom_op("convexmeasure::box_loglikelihood", mutates_args=(), device_types="cpu")
def scores_op(
    tensors: list[Tensor],
    names: str,
    wanted: str,
    invalid: str,
    n_points: int | None,
    rng: int,
    workers: int | None,
) -> list[Tensor]:
    """The log values, then the wanted scores unless they are large."""
    arrays = _named(names, [tensor.numpy(force=True) for tensor in tensors])
    kept = _kept(arrays, wanted, shared.batch_shape(arrays))
    results = shared.values_and_scores(arrays, kept, Options(invalid, n_points, rng, workers))
    return [torch.from_numpy(result).contiguous() for result in results]


@torch.library.custom_op("convexmeasure::box_gradient", mutates_args=(), device_types="cpu")
def gradient_op(
    tensors: list[Tensor],
    names: str,
    wanted: str,
    invalid: str,
    n_points: int | None,
    rng: int,
    workers: int | None,
) -> list[Tensor]:
    """The wanted gradients of the log values' sum with the last input, "weights"."""
    arrays = _named(names, [tensor.numpy(force=True) for tensor in tensors])
    options = Options(invalid, n_points, rng, workers)
    results = shared.weighted_gradient(arrays, tuple(wanted.split()), options)
    return [torch.from_numpy(result).contiguous() for result in results]


@scores_op.register_fake
def _scores_fake(tensors: list[Tensor], names: str, wanted: str, *_: Any) -> list[Tensor]:
    inputs = _named(names, tensors)
    # NumPy's broadcasting would fix the symbolic sizes.
    batch = tuple(torch.broadcast_shapes(*shared.leading_shapes(inputs).values()))
    cores = [(), *(shared.core_shape(inputs, name) for name in _kept(inputs, wanted, batch))]
    return [torch.empty(batch + core, dtype=torch.float64, device="cpu") for core in cores]


@gradient_op.register_fake
def _gradient_fake(tensors: list[Tensor], names: str, wanted: str, *_: Any) -> list[Tensor]:
    inputs = _named(names, tensors)
    return [inputs[name].new_empty(inputs[name].shape) for name in wanted.split()]


@scores_op.register_vmap
def _scores_mapped(_: Any, axes: Any, tensors: list[Tensor], names: str, *rest: Any) -> Any:
    inputs = shared.as_one_batch(torch, _named(names, tensors), _named(names, axes[0]))
    results = scores_op(list(inputs.values()), names, *rest)
    return results, [0] * len(results)


@gradient_op.register_vmap
def _gradient_mapped(
    _: Any, axes: Any, tensors: list[Tensor], names: str, wanted: str, *options: Any
) -> Any:
    def gradient(inputs: Inputs) -> Any:
        return gradient_op(list(inputs.values()), names, wanted, *options)

    inputs = _named(names, tensors)
    mapped = _named(names, axes[0])
    if all(axis is None for axis in axes[0][:-1]):
        # Only the weights are mapped. More members would have other points than the value had.
        weights = inputs.pop("weights").movedim(mapped["weights"], 0)
        parts = _by_scores(inputs, weights, wanted, options)
    else:
        parts = shared.mapped_gradient(torch, gradient, inputs, mapped, tuple(wanted.split()))
    return parts, [0] * len(parts)


def _by_scores(inputs: Inputs, weights: Tensor, wanted: str, options: Any) -> list[Tensor]:
    """The gradients for each of several sets of weights."""
    # Scores are never too large for an input that no members share.
    unshared = {
        name: inputs[name].expand(weights.shape[1:] + shared.core_shape(inputs, name))
        for name in wanted.split()
    }
    _, *scores = scores_op(list((inputs | unshared).values()), " ".join(inputs), wanted, *options)
    return [_summed(x, weights, inputs, name) for name, x in zip(unshared, scores, strict=True)]


def _save(ctx: Any, inputs: Any, output: Sequence[Tensor]) -> None:
    tensors, ctx.names, ctx.wanted, *ctx.options = inputs
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)
    # A copy, so that the caller may change the values in place.
    ctx.save_for_backward(output[0].detach().clone(), *tensors, *output[1:])


def _gradients(ctx: Any, weights: Tensor | None, needs: Sequence[bool]) -> list[Tensor | None]:
    """Of each input: from the saved scores, or else from a second run of the kernel."""
    if weights is None:
        return [None] * len(needs)
    values, *saved = ctx.saved_tensors
    weights = shared.member_weights(torch, values, weights)
    inputs = _named(ctx.names, saved[: len(needs)])
    scores = dict(zip(ctx.wanted.split(), saved[len(needs) :], strict=False))
    needed = [name for name, need in zip(inputs, needs, strict=True) if need]
    if scores.keys() >= set(needed):
        parts = [_summed(scores[name], weights, inputs, name) for name in needed]
    else:
        tensors = [tensor.detach() for tensor in (*inputs.values(), weights)]
        parts = gradient_op(tensors, f"{ctx.names} weights", " ".join(needed), *ctx.options)
    if torch.is_grad_enabled():
        parts = [_Final.apply(part, weights, *inputs.values()) for part in parts]
    found = dict(zip(needed, parts, strict=True))
    return [found.get(name) for name in inputs]


def _summed(scores: Tensor, weights: Tensor, inputs: Inputs, name: str) -> Tensor:
    """The weighted sum over the members that share that input. `weights` may have axes in front."""
    shape = inputs[name].shape
    core = shared.core_shape(inputs, name)
    batch = scores.shape[: scores.ndim - len(core)]
    front = weights.shape[: weights.ndim - len(batch)]
    if math.prod(shape) == math.prod(core):
        # One product serves all sets of weights, with no copy of the scores for each.
        count = math.prod(batch)
        total = weights.reshape(math.prod(front), count) @ scores.reshape(count, math.prod(core))
    else:
        terms = weights.reshape(weights.shape + (1,) * len(core)) * scores
        total = terms.sum_to_size(front + (1,) * (scores.ndim - len(shape)) + shape)
    return total.reshape(front + shape)


def _scores_backward(ctx: Any, grads: Sequence[Tensor | None]) -> Any:
    return _gradients(ctx, grads[0], ctx.needs_input_grad[0]), *[None] * 6


scores_op.register_autograd(_scores_backward, setup_context=_save)


class _Scores(torch.autograd.Function):
    """`scores_op` for `torch.func`, which cannot differentiate an operator by itself."""

    @staticmethod
    def forward(names: str, wanted: str, options: Options, *tensors: Tensor) -> Any:
        return tuple(scores_op(list(tensors), names, wanted, *options))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        names, wanted, options, *tensors = inputs
        _save(ctx, (tensors, names, wanted, *options), output)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        return None, None, None, *_gradients(ctx, grads[0], ctx.needs_input_grad[3:])

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        raise NotImplementedError(
            f"PyTorch's forward mode is not supported: use jacrev. {shared.NO_SECOND_DERIVATIVES}"
        )

    @staticmethod
    def vmap(_: Any, axes: Any, names: str, wanted: str, options: Options, *tensors: Tensor) -> Any:
        inputs = shared.as_one_batch(torch, _named(names, tensors), _named(names, axes[3:]))
        asked = tuple(wanted.split())
        # Only here does a mapped tensor show that it needs a gradient.
        (values, *scores), scored = _with_scores(inputs, asked, options)
        kept = [x for name, x in zip(scored, scores, strict=False) if name in asked]
        return (values, *kept), (0,) * (1 + len(kept))


class _Final(torch.autograd.Function):
    """Ties a gradient to what it depends on, so that its own derivative is an error and not 0."""

    generate_vmap_rule = True

    @staticmethod
    def forward(gradient: Tensor, *_: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        raise NotImplementedError(shared.NO_SECOND_DERIVATIVES)
