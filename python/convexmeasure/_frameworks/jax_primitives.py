"""The JAX primitives behind `convexmeasure.jax`, with their rules for each transformation.

A `custom_jvp` would see one member's shapes under `vmap`, and so could not tell when scores are
too large to keep. A primitive is batched first, and its derivative then sees the whole batch.

Each takes the inputs in the order of `names`, and differentiates those in `wanted`.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import ShapedArray
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import NamedSharding, PartitionSpec

from . import shared
from .jax_callbacks import by_buffers, by_copies, eagerly
from .shared import Inputs, Names, Options


class Task(NamedTuple):
    """What is static in a call of a primitive."""

    names: Names
    wanted: Names
    dtype: np.dtype[Any]
    options: Options

    def named(self, operands: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.names, operands[: len(self.names)], strict=True))


# inputs -> log values, scores
scores_p = Primitive("box_loglikelihood")
# inputs, tangents -> the tangent of the log values
tangent_p = Primitive("box_loglikelihood_tangent")
# inputs, of which the last is "weights" -> gradients. It is the transpose of `tangent_p`.
gradient_p = Primitive("box_loglikelihood_gradient")
# that tangent, log values -> the tangent with NaN in the invalid members
members_p = Primitive("box_loglikelihood_members")
scores_p.multiple_results = gradient_p.multiple_results = True


def log_values(inputs: Inputs, dtype: Any, options: Options) -> jax.Array:
    """For inputs that have their core axes."""
    if jax.sharding.get_abstract_mesh().manual_axes:
        inputs = _varying_alike(inputs)
    task = Task(tuple(inputs), (), np.dtype(dtype), options)
    values: jax.Array = scores_p.bind(*inputs.values(), task=task)[0]
    return values


def _varying_alike(inputs: Inputs) -> Inputs:
    """The same values, but under `shard_map` each has the type of one that differs by device.

    JAX then sums a shared input's gradient over the devices.
    """
    never = jnp.array([x.ravel()[:0].any() for x in inputs.values()]).any()
    return {name: jnp.where(never, jnp.zeros_like(x), x) for name, x in inputs.items()}


def _result_type(shape: shared.Shape, operands: Sequence[Any], task: Task) -> Any:
    """Not sharded, but differing between the devices of a `shard_map` as the operands do."""
    like = operands[0] if operands else ShapedArray((), task.dtype)
    whole = NamedSharding(like.sharding.mesh, PartitionSpec())
    return like.update(shape=shape, dtype=task.dtype, weak_type=False, sharding=whole)


def _scores_types(*operands: Any, task: Task) -> list[ShapedArray]:
    inputs = task.named(operands)
    batch = shared.batch_shape(inputs)
    shapes = [batch, *(batch + shared.core_shape(inputs, name) for name in task.wanted)]
    return [_result_type(shape, operands, task) for shape in shapes]


def _checked_scores_types(*operands: Any, task: Task) -> list[ShapedArray]:
    """A call with no members raises now what would otherwise be raised in a callback."""
    inputs = task.named(operands)
    empty = {
        name: np.empty((0, *shared.core_shape(inputs, name)), x.dtype) for name, x in inputs.items()
    }
    shared.values_and_scores(empty, (), task.options)
    return _scores_types(*operands, task=task)


def _scores_batched(operands: Any, axes: Any, *, task: Task) -> tuple[Any, list[int]]:
    inputs = shared.as_one_batch(jnp, task.named(operands), task.named(axes))
    results = scores_p.bind(*inputs.values(), task=task)
    return results, [0] * len(results)


def _scores_jvp(operands: Any, tangents: Any, *, task: Task) -> tuple[Any, Any]:
    if task.wanted:
        _refuse()
    inputs = task.named(operands)
    moving = {name: x for name, x in task.named(tangents).items() if type(x) is not ad.Zero}
    first = task._replace(wanted=tuple(moving))
    if shared.scores_are_large(inputs, first.wanted, shared.batch_shape(inputs)):
        (values,) = scores_p.bind(*operands, task=task)
        tangent = tangent_p.bind(*operands, *moving.values(), task=first)
    else:
        values, *scores = scores_p.bind(*operands, task=first)
        tangent = _along(inputs, scores, moving)
    return [values], [members_p.bind(tangent, values)]


def _along(inputs: Inputs, scores: Sequence[Any], tangents: Inputs) -> Any:
    """Each member's change along the tangents."""
    total: Any = 0
    for (name, tangent), score in zip(tangents.items(), scores, strict=True):
        # An infinite limit has the score 0, and often an infinite tangent.
        finite = jnp.where(jnp.isfinite(inputs[name]), tangent, 0)
        core = "ij"[: shared.RANKS[name]]
        total += jnp.einsum(f"...{core},...{core}->...", score, finite, precision="highest")
    return total


def _tangent_by_scores(*operands: Any, task: Task) -> Any:
    inputs = task.named(operands)
    tangents = dict(zip(task.wanted, operands[len(inputs) :], strict=True))
    _, *scores = scores_p.bind(*inputs.values(), task=task)
    return _along(inputs, scores, tangents)


def _tangent_type(*operands: Any, task: Task) -> ShapedArray:
    return _scores_types(*operands, task=task)[0]


def _tangent_batched(operands: Any, axes: Any, *, task: Task) -> tuple[Any, int]:
    return jax.vmap(partial(_tangent_by_scores, task=task), tuple(axes))(*operands), 0


def _tangent_transposed(weights: Any, *operands: Any, task: Task) -> list[Any]:
    if type(weights) is ad.Zero:
        return [None] * len(operands)
    inputs = operands[: len(task.names)]
    tangents = operands[len(task.names) :]
    parts = gradient_p.bind(*inputs, weights, task=task._replace(names=(*task.names, "weights")))
    linear = map(ad.is_undefined_primal, tangents)
    return [None] * len(inputs) + [
        x if is_linear else None for x, is_linear in zip(parts, linear, strict=True)
    ]


def _gradient_by_scores(*operands: Any, task: Task) -> Any:
    *arrays, weights = operands
    unweighted = task._replace(names=task.names[:-1])
    inputs = unweighted.named(arrays)
    _, *scores = scores_p.bind(*arrays, task=unweighted)

    def along(*tangents: Any) -> Any:
        return _along(inputs, scores, dict(zip(task.wanted, tangents, strict=True)))

    return jax.linear_transpose(along, *(inputs[name] for name in task.wanted))(weights)


def _gradient_types(*operands: Any, task: Task) -> list[ShapedArray]:
    inputs = task.named(operands)
    return [_result_type(inputs[name].shape, operands, task) for name in task.wanted]


def _gradient_batched(operands: Any, axes: Any, *, task: Task) -> tuple[Any, list[int]]:
    def gradient(inputs: Inputs) -> Any:
        return gradient_p.bind(*inputs.values(), task=task)

    if all(axis is None for axis in axes[:-1]):
        # Only the weights are mapped. More members would have other points than the value had.
        parts = jax.vmap(partial(_gradient_by_scores, task=task), tuple(axes))(*operands)
    else:
        inputs = task.named(operands)
        parts = shared.mapped_gradient(jnp, gradient, inputs, task.named(axes), task.wanted)
    return parts, [0] * len(parts)


def _members(tangent: Any, values: Any) -> Any:
    return jnp.where(jnp.isnan(values), jnp.nan, jnp.where(values == -jnp.inf, 0, tangent))


def _members_batched(operands: Any, axes: Any) -> tuple[Any, int]:
    mapped = jax.vmap(lambda *pair: pair, tuple(axes))(*operands)
    return members_p.bind(*mapped), 0


def _members_transposed(weights: Any, _: Any, values: Any) -> list[Any]:
    return [None if type(weights) is ad.Zero else shared.member_weights(jnp, values, weights), None]


def _refuse(*_: Any, **__: Any) -> Any:
    raise NotImplementedError(shared.NO_SECOND_DERIVATIVES)


def _batch_by(primitive: Primitive, rule: Any) -> None:
    """JAX asks for a rule even where no operand is mapped."""

    def batched(_axis: Any, operands: Any, axes: Any, **parameters: Any) -> Any:
        if any(axis is not None for axis in axes):
            return rule(operands, axes, **parameters)
        results = primitive.bind(*operands, **parameters)
        return results, [None] * len(results) if primitive.multiple_results else None

    batching.fancy_primitive_batchers[primitive] = batched


def _run_by_numpy(primitive: Primitive, function: Any, types: Any) -> None:
    """Have `function(inputs, wanted, options)` give the primitive's results."""

    def run(caller: Any, *operands: Any, task: Task) -> Any:
        options = task.options if caller is eagerly else task.options._replace(invalid="nan")

        def host(*arrays: Any) -> Any:
            return function(task.named(arrays), task.wanted, options)

        return caller(host, types(*map(jax.typeof, operands), task=task), operands)

    primitive.def_impl(partial(run, eagerly))
    mlir.register_lowering(primitive, mlir.lower_fun(partial(run, by_copies)))
    mlir.register_lowering(primitive, mlir.lower_fun(partial(run, by_buffers)), platform="cpu")


_run_by_numpy(scores_p, shared.values_and_scores, _scores_types)
scores_p.def_abstract_eval(_checked_scores_types)
_batch_by(scores_p, _scores_batched)
ad.primitive_jvps[scores_p] = _scores_jvp

tangent_p.def_impl(_tangent_by_scores)
mlir.register_lowering(tangent_p, mlir.lower_fun(_tangent_by_scores, multiple_results=False))
tangent_p.def_abstract_eval(_tangent_type)
_batch_by(tangent_p, _tangent_batched)
ad.primitive_jvps[tangent_p] = _refuse
ad.primitive_transposes[tangent_p] = _tangent_transposed

_run_by_numpy(gradient_p, shared.weighted_gradient, _gradient_types)
gradient_p.def_abstract_eval(_gradient_types)
_batch_by(gradient_p, _gradient_batched)
ad.primitive_jvps[gradient_p] = _refuse

members_p.def_impl(_members)
mlir.register_lowering(members_p, mlir.lower_fun(_members, multiple_results=False))
members_p.def_abstract_eval(lambda tangent, _: tangent)
_batch_by(members_p, _members_batched)
ad.defjvp(members_p, lambda change, _, values: members_p.bind(change, values), None)
ad.primitive_transposes[members_p] = _members_transposed
