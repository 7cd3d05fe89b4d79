"""Probit models, fitted by L-BFGS with the default settings of `box_loglikelihood`."""

import math
from contextvars import Context

from ..cases import probit_models
from ..fitting import TARGET_GAP, fit, gap_at
from ..options import Options
from ..report import Table
from ..timing import cpu_timed

MODELS = {
    "multinomial-10": lambda seed=1: probit_models.multinomial(10, 2000, seed),
    "panel-20": lambda seed=1: probit_models.panel(20, 500, seed),
    "process-200-line": lambda seed=1: probit_models.gaussian_process(200, 1, seed),
    "process-200-square": lambda seed=1: probit_models.gaussian_process(200, 2, seed),
}


def print_fits(options: Options) -> None:
    table = Table(
        "Fits",
        "With default settings. The gap is the log likelihood at the optimum less what "
        "`box_probability` gives there. Its standard error is from both calls.",
        [
            *("Case", "Parameters", "CPU seconds", "Evaluations", "Optimiser converged"),
            *("Rows not converged", "Log likelihood", "Gap", "Its error", "Reference's error"),
            *("Target", "Met"),
        ],
    )
    for name in options.select(MODELS):
        model = options.reseed(MODELS[name])()
        seconds, best = cpu_timed(fit, model)
        found = gap_at(model, best.x)
        table.row(
            name,
            len(best.x),
            seconds,
            best.nfev,
            bool(best.success),
            found.unconverged,
            f"{found.log_likelihood:.2f}",
            found.gap,
            math.hypot(found.stderr, found.reference_stderr),
            found.reference_stderr,
            TARGET_GAP,
            bool(best.success) and abs(found.gap) <= TARGET_GAP,
        )


def run(options: Options) -> None:
    # A fresh context has the shortcuts on, as users do.
    Context().run(print_fits, options)
