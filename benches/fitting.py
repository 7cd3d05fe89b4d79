"""Fits a model by maximum likelihood, and checks the maximum against `box_probability`."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize

import convexmeasure as cm

from .cases.probit_models import Model

TARGET_GAP = 0.2
# The standard error that is asked of the sum from `box_probability`.
REFERENCE_STDERR = 0.02


class Gap(NamedTuple):
    """The sum from `box_loglikelihood` less that from `box_probability`, and the error of each."""

    log_likelihood: float
    gap: float
    stderr: float
    reference_stderr: float
    unconverged: int


def fit(model: Model) -> OptimizeResult:
    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = model.evaluate(parameters)
        return -value / model.rows, -gradient / model.rows

    return minimize(loss, model.start, jac=True, method="L-BFGS-B")


def gap_at(model: Model, parameters: np.ndarray) -> Gap:
    boxes = model.boxes(parameters)
    found = cm.box_loglikelihood(**boxes)
    rtol = 1.96 * REFERENCE_STDERR / math.sqrt(model.rows)
    reference = cm.box_probability(**boxes, rtol=rtol, rng=1)
    return Gap(
        log_likelihood=float(np.sum(found.log_value)),
        gap=float(np.sum(found.log_value - reference.log_value)),
        stderr=float(np.linalg.norm(found.log_stderr)),
        reference_stderr=float(np.linalg.norm(reference.log_stderr)),
        unconverged=model.rows - np.count_nonzero(found.converged),
    )
