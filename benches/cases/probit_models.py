"""Probit models with simulated data, and the exact gradients of their log likelihoods."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

import convexmeasure as cm
from examples import probit

from . import probits
from .panels import lags, panel_covariance


@dataclass(frozen=True)
class Model:
    """Of the parameters, `boxes` gives the call's inputs, and `evaluate` its sum and gradient."""

    rows: int
    start: np.ndarray
    truth: np.ndarray
    boxes: Callable[[np.ndarray], dict[str, Any]]
    evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]]


def multinomial(options: int, people: int, seed: int) -> Model:
    """The model of the example, with random constants and a random covariance, all fitted."""
    rng = np.random.default_rng([seed, options])
    others = len(probit.names(options)) - len(probit.FEATURES)
    truth = np.r_[probit.TRUE_SLOPES, rng.normal(0, 0.25, others)]
    design, choices = probit.simulate(people, seed, options, truth)

    def evaluate(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logs, scores = probit.scores(parameters, design, choices)
        return logs.sum(), scores.sum(axis=0)

    boxes = partial(probit.boxes, design=design, choices=choices)
    return Model(people, np.zeros(len(truth)), truth, boxes, evaluate)


def panel(periods: int, people: int, seed: int) -> Model:
    """The parameters are an intercept, a slope, log(the effect's deviation) and atanh(rho)."""
    rng, lag = np.random.default_rng(seed), lags(periods)
    covariate = rng.standard_normal((people, periods))
    truth = np.array([0.2, probits.MEAN_SPREAD, np.log(probits.EFFECT), np.arctanh(probits.RHO)])

    def moments(parameters: np.ndarray) -> dict[str, np.ndarray]:
        intercept, slope, log_effect, atanh_rho = parameters
        cov = panel_covariance(periods, np.exp(log_effect), np.tanh(atanh_rho))
        return {"mean": intercept + slope * covariate, "cov": cov}

    lower, upper = probits.draw_outcomes(rng, **moments(truth))

    def boxes(parameters: np.ndarray) -> dict[str, Any]:
        return {"lower": lower, "upper": upper} | moments(parameters)

    def evaluate(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        found = cm.box_loglikelihood(**boxes(parameters), gradient=("mean", "cov"))
        by_mean, by_cov = found.gradient.mean, found.gradient.cov
        *_, log_effect, atanh_rho = parameters
        rho = np.tanh(atanh_rho)
        gradient = [
            by_mean.sum(),
            np.vdot(by_mean, covariate),
            2 * np.exp(2 * log_effect) * by_cov.sum(),
            (1 - rho**2) * np.vdot(by_cov, lag * rho ** np.maximum(lag - 1, 0)),
        ]
        return found.log_value.sum(), np.array(gradient)

    return Model(people, np.zeros(len(truth)), truth, boxes, evaluate)


def gaussian_process(count: int, dim: int, seed: int) -> Model:
    """The parameters are the logs of the signal's deviation and of the length scale."""
    sites, lower, upper = probits.process_data(count, dim, seed)
    squares = cdist(sites, sites, "sqeuclidean")

    def boxes(parameters: np.ndarray) -> dict[str, Any]:
        cov = probits.process_covariance(sites, *np.exp(parameters))
        return {"lower": lower, "upper": upper, "cov": cov}

    def evaluate(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        inputs = boxes(parameters)
        found = cm.box_loglikelihood(**inputs, gradient=("cov",))
        terms = found.gradient.cov * (inputs["cov"] - np.eye(count))
        _, length = np.exp(parameters)
        return found.log_value, np.array([2 * terms.sum(), np.vdot(terms, squares) / length**2])

    return Model(1, np.log([1.0, 0.5]), np.log([probits.SIGNAL, probits.LENGTH]), boxes, evaluate)
