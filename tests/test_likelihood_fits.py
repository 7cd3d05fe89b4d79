"""Small probit models, fitted by L-BFGS with the default settings of `box_loglikelihood`."""

import numpy as np
import pytest
from scipy import stats

from benches.cases import probit_models
from benches.fitting import TARGET_GAP, fit, gap_at


def with_free(model, count):
    """The model with only its first parameters free, and the others at their true values."""

    def completed(parameters):
        return np.r_[parameters, model.truth[count:]]

    def evaluate(parameters):
        value, gradient = model.evaluate(completed(parameters))
        return value, gradient[:count]

    def boxes(parameters):
        return model.boxes(completed(parameters))

    return probit_models.Model(
        model.rows, model.start[:count], model.truth[:count], boxes, evaluate
    )


MODELS = {
    # So few choices cannot identify a whole covariance. Two of its parameters are free.
    "multinomial": lambda: with_free(probit_models.multinomial(7, 300, seed=1), 10),
    "panel": lambda: probit_models.panel(20, 50, seed=1),
    "process": lambda: probit_models.gaussian_process(80, 2, seed=1),
}


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]()


def test_a_models_gradient_is_the_slope_of_its_likelihood(model):
    direction, step = np.random.default_rng(0).standard_normal(len(model.truth)), 1e-5
    (above, _), (below, _) = (model.evaluate(model.truth + t * direction) for t in (step, -step))
    _, gradient = model.evaluate(model.truth)
    assert gradient @ direction == pytest.approx((above - below) / (2 * step), rel=1e-5)


def test_a_fit_ends_at_what_box_probability_gives(model):
    best = fit(model)
    assert best.success, best.message
    found = gap_at(model, best.x)
    assert not found.unconverged
    assert max(found.stderr, found.reference_stderr) <= TARGET_GAP / 2
    assert abs(found.gap) <= TARGET_GAP
    # By Wilks's theorem, twice the gain over the true parameters is about chi-squared.
    gain = found.log_likelihood - model.evaluate(model.truth)[0]
    assert 0 <= 2 * gain <= stats.chi2.isf(1e-5, len(model.truth))
