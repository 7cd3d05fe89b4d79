"""`box_loglikelihood` for JAX. It needs the extra ``jax``."""

from typing import Any, Literal

try:
    import jax
    import jax.numpy as jnp
except ImportError as error:
    raise ImportError(
        "convexmeasure.jax needs JAX: install convexmeasure with its extra, convexmeasure[jax]"
    ) from error

from ._frameworks.jax_primitives import log_values
from ._frameworks.shared import DISCRETE, checked_options, given, with_core_axes
from ._runtime.goal import Rng

__all__ = ["box_loglikelihood"]


def box_loglikelihood(
    lower: Any = None,
    upper: Any = None,
    *,
    mean: Any = None,
    cov: Any = None,
    A: Any = None,
    df: Any = None,
    observed: Any = None,
    invalid: Literal["raise", "nan"] = "raise",
    n_points: int | None = None,
    order: Any = None,
    rng: Rng = 0,
    workers: int | None = None,
) -> jax.Array:
    """The `log_value` of `convexmeasure.box_loglikelihood`, as a differentiable JAX array.

    It works under `jit` and `vmap`, and has first derivatives in `lower`, `upper`, `mean`, `cov`,
    `A` and `df`, in both modes. It is computed on the host in float64.

    Parameters
    ----------
    invalid
        In compiled code, as under `jit` or `scan`, an invalid row is always NaN.
    rng
        As for NumPy, not a JAX key. It is read once for each trace.

    Examples
    --------
    >>> def log_p(upper):
    ...     return box_loglikelihood(upper=upper, cov=[[1, 0.5], [0.5, 1]])
    >>> print(f"{jax.jit(jax.grad(log_p))(jnp.zeros(2))[0]:.4f}")
    0.5984
    """
    if isinstance(rng, jax.Array):
        raise TypeError("rng must be an integer or a NumPy generator, not a JAX key or array")
    arguments = given(
        lower=lower, upper=upper, mean=mean, cov=cov, A=A, df=df, observed=observed, order=order
    )
    inputs = {name: jnp.asarray(value) for name, value in arguments.items()}
    real = {name: array for name, array in inputs.items() if name not in DISCRETE}
    dtype = jnp.result_type(float, *real.values())
    if not jnp.issubdtype(dtype, jnp.floating):
        raise ValueError(f"the inputs must be real numbers, not {dtype}")
    # NumPy has no bfloat16.
    working = jnp.float64 if dtype == jnp.float64 else jnp.float32
    inputs = {
        name: array.astype(working) if name in real else jax.lax.stop_gradient(array)
        for name, array in inputs.items()
    }
    options = checked_options(invalid, n_points, rng, workers)
    return log_values(with_core_axes(jnp, inputs), working, options).astype(dtype)
