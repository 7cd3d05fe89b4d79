"""`box_loglikelihood` for PyTorch. It needs the extra ``torch``."""

from functools import reduce
from typing import Any, Literal

import numpy as np

try:
    import torch
except ImportError as error:
    raise ImportError(
        "convexmeasure.torch needs PyTorch: "
        "install convexmeasure with its extra, convexmeasure[torch]"
    ) from error

from ._frameworks.shared import DISCRETE, checked_options, given, with_core_axes
from ._frameworks.torch_operators import log_values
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
) -> torch.Tensor:
    """The `log_value` of `convexmeasure.box_loglikelihood`, as a differentiable tensor.

    It has first derivatives in `lower`, `upper`, `mean`, `cov`, `A` and `df`, and works with
    `torch.compile` and `torch.func`. It is computed on the CPU in float64. The result has the
    device and the promoted dtype of the tensors among the inputs.

    Parameters
    ----------
    rng
        As for NumPy, not a `torch.Generator`.

    Examples
    --------
    >>> upper = torch.zeros(2, requires_grad=True)
    >>> box_loglikelihood(upper=upper, cov=[[1, 0.5], [0.5, 1]]).backward()
    >>> upper.grad
    tensor([0.5984, 0.5984])
    """
    if isinstance(rng, (torch.Generator, torch.Tensor)):
        raise TypeError(f"rng must be an integer or a NumPy generator, not {type(rng)}")
    arguments = given(
        lower=lower, upper=upper, mean=mean, cov=cov, A=A, df=df, observed=observed, order=order
    )
    inputs = {name: _on_cpu(name, value) for name, value in arguments.items()}
    options = checked_options(invalid, n_points, rng, workers)
    values = log_values(with_core_axes(torch, inputs), options)

    tensors = [value for value in arguments.values() if isinstance(value, torch.Tensor)]
    dtypes = [tensor.dtype for tensor in tensors if tensor.is_floating_point()]
    dtype = reduce(torch.promote_types, dtypes) if dtypes else torch.get_default_dtype()
    devices = [tensor.device for tensor in tensors if not tensor.is_cpu]
    return values.to(dtype).to(devices[0] if devices else "cpu")


def _on_cpu(name: str, value: Any) -> torch.Tensor:
    # Unlike `torch.tensor`, NumPy keeps every digit, and refuses a list that would lose gradients.
    tensor = value.cpu() if isinstance(value, torch.Tensor) else torch.from_numpy(np.array(value))
    if tensor.layout != torch.strided:
        raise TypeError(f"{name} is sparse: pass a dense array")
    if tensor.is_complex():
        raise ValueError(f"{name} must hold real numbers, not {tensor.dtype}")
    return tensor.detach() if name in DISCRETE else tensor.double()
