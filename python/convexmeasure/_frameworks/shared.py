"""What the JAX and PyTorch likelihoods share: shapes, mapped axes and the calls of NumPy's.

`xp` is ``jax.numpy`` or ``torch``. `Inputs` holds the arrays that were given, by name.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._gaussian.batches import box_sizes, common_shape
from .._gaussian.box_axes import CORE_AXES
from .._gaussian.likelihood import box_loglikelihood
from .._inputs.arrays import Array
from .._inputs.frames import indexes
from .._runtime.call import positive_integer, worker_count
from .._runtime.goal import Rng, one_of, seed_from

Inputs = dict[str, Any]
Names = tuple[str, ...]
Shape = tuple[int, ...]

DISCRETE = ("observed", "order")
RANKS = CORE_AXES | {"observed": 1, "order": 1, "weights": 0}
# Scores save a second run of the kernel, which is worth 64 MB beyond the size of the inputs.
MAX_EXTRA_ENTRIES = 2**23

NO_SECOND_DERIVATIVES = (
    "box_loglikelihood has first derivatives only. For a Hessian, take central differences of its "
    "gradient in float64 with a fixed rng, as under 'Standard errors' in docs/likelihoods.md"
)


class Options(NamedTuple):
    """The keywords of the NumPy call that are not arrays."""

    invalid: str
    n_points: int | None
    rng: int
    workers: int | None


def checked_options(invalid: Any, n_points: Any, rng: Rng, workers: Any) -> Options:
    """As plain Python values, which JAX can hash and an operator's schema accepts."""
    one_of(invalid, "invalid", ("raise", "nan"))
    return Options(
        invalid,
        None if n_points is None else positive_integer(n_points, "n_points"),
        _fixed_seed(rng),
        worker_count(workers),
    )


def _fixed_seed(rng: Rng) -> int:
    """A seed that fits an int64, so that a value and its gradient get the same points."""
    if isinstance(rng, (int, np.integer)) and 0 <= rng < 2**63:
        return int(rng)
    return seed_from(rng) >> 1


def given(**arguments: Any) -> Inputs:
    """Those that are not None. What a conversion would lose or fail on is refused."""
    for name, value in arguments.items():
        # The first test keeps `torch.compile` out of `indexes`, which it cannot always trace.
        if hasattr(value, "to_numpy") and indexes(value):
            raise TypeError(f"{name} has labels, which would be ignored: pass a plain array")
        if hasattr(value, "toarray"):
            raise TypeError(f"{name} is sparse: pass a dense array")
        if hasattr(value, "filled") and np.ma.is_masked(value):
            raise ValueError(f"{name} has masked entries")
    return {name: value for name, value in arguments.items() if value is not None}


def with_core_axes(xp: Any, inputs: Inputs) -> Inputs:
    """With scalars repeated to one box's shape, so that any further axis is one of the batch."""
    inputs = dict(inputs)
    if "A" in inputs:
        inputs["A"] = xp.atleast_2d(inputs["A"])
    cov = inputs.get("cov")
    size, dim = box_sizes(
        inputs.get("lower"), inputs.get("upper"), inputs.get("mean"), cov, inputs.get("A")
    )
    for name, length in {"lower": size, "upper": size, "observed": size, "mean": dim}.items():
        if name in inputs and inputs[name].shape[-1:] in ((), (1,)):
            inputs[name] = xp.broadcast_to(inputs[name], (*inputs[name].shape[:-1], length))
    if cov is not None and not cov.ndim:
        inputs["cov"] = xp.diag(xp.broadcast_to(cov, (dim,)))
    return inputs


def core_shape(inputs: Inputs, name: str) -> Shape:
    """The part of that input's shape that describes one box."""
    return tuple(inputs[name].shape[inputs[name].ndim - RANKS[name] :])


def leading_shapes(inputs: Inputs) -> dict[str, Shape]:
    """The rest of each input's shape."""
    return {name: tuple(x.shape[: x.ndim - RANKS[name]]) for name, x in inputs.items()}


def batch_shape(inputs: Inputs) -> Shape:
    """The shape of the log values."""
    return common_shape(leading_shapes(inputs))


def scores_are_large(inputs: Inputs, wanted: Names, batch: Shape) -> bool:
    """Whether the scores of those inputs take much more memory than the inputs do."""
    scores = sum(math.prod((*batch, *core_shape(inputs, name))) for name in wanted)
    return scores - sum(math.prod(inputs[name].shape) for name in wanted) > MAX_EXTRA_ENTRIES


def as_one_batch(xp: Any, inputs: Inputs, axes: Mapping[str, int | None]) -> Inputs:
    """With the axis that `vmap` maps as the first of the batch. Unmapped inputs stay shared."""
    mapped = {
        name: xp.moveaxis(x, axes[name], 0) for name, x in inputs.items() if axes[name] is not None
    }
    rank = max(x.ndim - RANKS[name] + (name not in mapped) for name, x in inputs.items())
    for name, x in mapped.items():
        padding = [1] * (rank + RANKS[name] - x.ndim)
        mapped[name] = x.reshape((x.shape[0], *padding, *x.shape[1:]))
    return inputs | mapped


def mapped_gradient(
    xp: Any, gradient: Any, inputs: Inputs, axes: Mapping[str, int | None], wanted: Names
) -> list[Any]:
    """A gradient for each mapped index, from one call of `gradient` on the whole batch."""
    count = next(inputs[name].shape[axis] for name, axis in axes.items() if axis is not None)
    # An input gets a gradient for each index only if it is not shared between them.
    separate = {}
    for name in wanted:
        if axes[name] is None:
            separate[name] = xp.broadcast_to(inputs[name], (count, *inputs[name].shape))
        else:
            separate[name] = xp.moveaxis(inputs[name], axes[name], 0)
    parts = gradient(as_one_batch(xp, inputs | separate, {**axes, **dict.fromkeys(wanted, 0)}))
    return [part.reshape(separate[name].shape) for name, part in zip(wanted, parts, strict=True)]


def member_weights(xp: Any, values: Any, weights: Any) -> Any:
    """The weights of scores that are 0 in the members with no finite value.

    An invalid member makes the gradient NaN unless its weight is 0, as in the NumPy call. A member
    of probability 0 adds nothing, though its weight is often infinite.
    """
    poisons = xp.isnan(values) & (weights != 0)
    return xp.where(poisons, math.nan, xp.where(values == -math.inf, 0, weights))


def values_and_scores(inputs: Inputs, wanted: Names, options: Options) -> list[Array]:
    """The log values, then the scores of the wanted inputs, for NumPy arrays."""
    fit = _evaluate(inputs, options, scores=wanted or False)
    values = np.asarray(fit.log_value)
    scores = _parts(fit.scores, wanted)
    if scores and (invalid := np.isnan(values)).any():
        # `member_weights` puts the NaN back where it counts.
        for part in scores:
            part[invalid] = 0
    return [values, *scores]


def weighted_gradient(inputs: Inputs, wanted: Names, options: Options) -> list[Array]:
    """The gradient of the sum with ``inputs["weights"]``, for NumPy arrays."""
    # The run for the values has checked the members, and a weight that overflowed is no error.
    fit = _evaluate(inputs, options._replace(invalid="nan"), gradient=wanted)
    return _parts(fit.gradient, wanted)


def _evaluate(inputs: Inputs, options: Options, **derivatives: Any) -> Any:
    return box_loglikelihood(**inputs, **options._asdict(), **derivatives, progress=False)


def _parts(gradient: Any, wanted: Sequence[str]) -> list[Array]:
    return [np.asarray(getattr(gradient, name)) for name in wanted]
