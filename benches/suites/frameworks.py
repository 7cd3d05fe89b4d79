"""What JAX adds to the time of `box_loglikelihood`."""

from importlib.util import find_spec

import numpy as np

import convexmeasure as cm

from ..options import Options
from ..report import Table
from ..timing import seconds_per_call

TARGET_MICROSECONDS = 200
DIM = 3


def jit_microseconds(rows: int, gradient: bool) -> tuple[float, float]:
    """For one call on probit rows that share a covariance: with NumPy, and under `jax.jit`."""
    import jax

    from convexmeasure.jax import box_loglikelihood

    mean = np.random.default_rng(0).standard_normal((rows, DIM))
    cov = (np.eye(DIM) + 1) / 2
    wanted = ("mean", "cov") if gradient else False

    def plain() -> object:
        return cm.box_loglikelihood(0, mean=mean, cov=cov, gradient=wanted, workers=1)

    def total(mean: jax.Array, cov: jax.Array) -> jax.Array:
        return box_loglikelihood(0, mean=mean, cov=cov, workers=1).sum()

    compiled = jax.jit(jax.value_and_grad(total, (0, 1)) if gradient else total)
    inputs = jax.device_put((mean, cov))
    jitted = seconds_per_call(lambda: jax.block_until_ready(compiled(*inputs)))
    return 1e6 * seconds_per_call(plain), 1e6 * jitted


def run(options: Options) -> None:
    if find_spec("jax") is None:
        print("The suite `frameworks` needs JAX.")
        return
    import jax

    jax.config.update("jax_enable_x64", True)
    table = Table(
        "JAX",
        f"Microseconds of processor time for one call in {DIM} dimensions, in float64.",
        ["Case", "NumPy", "Under jit", "Added", "Target", "Met"],
    )
    for rows in (1, 100, 1000):
        for kind in ("value", "gradient"):
            if options.wants(name := f"jit-{kind}-{rows}"):
                plain, jitted = jit_microseconds(rows, kind == "gradient")
                added = jitted - plain
                table.row(
                    name, plain, jitted, added, TARGET_MICROSECONDS, added <= TARGET_MICROSECONDS
                )
