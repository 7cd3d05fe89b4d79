"""Results as one readable line, or as strict JSON."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from .._results.estimate import Estimate
from .._results.samples import Samples

ESTIMATE_FIELDS = ("value", "log_value", "log_stderr", "converged", "method", "evaluations", "dim")
SAMPLES_FIELDS = ("converged", "walk", "thin", "evaluations", "ess", "ess_tail", "rhat")


def print_estimate(quantity: str, estimate: Estimate, as_json: bool) -> None:
    if as_json:
        fields = {name: getattr(estimate, name) for name in ESTIMATE_FIELDS}
        intervals = {"interval": estimate.interval(), "log_interval": estimate.log_interval()}
        _print_json(fields | intervals)
    else:
        print(quantity, "=", repr(estimate).removeprefix("Estimate(").removesuffix(")"))


def print_samples(
    samples: Samples, names: list[str] | None, output: Path | None, as_json: bool
) -> None:
    count, dim = samples.points.shape
    if as_json:
        fields = {name: getattr(samples, name) for name in SAMPLES_FIELDS}
        where: dict[str, Any] = {"output": str(output)} if output else {"points": samples.points}
        _print_json({"n": count, "ambient_dim": dim, "names": names} | fields | where)
    else:
        state = f"walk={samples.walk!r}, converged={samples.converged}"
        print(f"wrote {count} points of {dim} coordinates to {output}, {state}")


def _print_json(fields: dict[str, Any]) -> None:
    print(json.dumps({name: _strict(value) for name, value in fields.items()}, allow_nan=False))


def _strict(value: Any) -> Any:
    """JSON has no infinity or NaN, so they become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_strict(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
