"""Flux variability analysis: `bounds()` beside cobra's, on the same models in one run."""

from importlib import import_module
from typing import Any

import numpy as np

import convexmeasure as cm

from ..cases.models import MODEL_FILES, load_model
from ..options import Options
from ..report import Table
from ..timing import cpu_timed

FRACTIONS = (0.0, 0.9, 1.0)


def own_ranges(model: Any, fraction: float) -> Any:
    body = cm.Polytope.from_cobra(model, fraction_of_optimum=fraction)
    return body.bounds(workers=1, progress=False).to_pandas()


def cobra_ranges(model: Any, fraction: float) -> Any:
    from cobra.flux_analysis import flux_variability_analysis

    return flux_variability_analysis(model, fraction_of_optimum=fraction, processes=1)


def run(options: Options) -> None:
    table = Table(
        "Flux variability",
        "CPU seconds on one core, from a loaded model to the range of every reaction. cobra uses "
        "its default solver. The difference is the greatest over both ends of all the ranges.",
        [
            *("Case", "Reactions", "Fraction of optimum", "Seconds"),
            *("cobra's seconds", "cobra's solver", "Ratio", "Greatest difference"),
        ],
    )
    for name in options.select(MODEL_FILES):
        # The first call would otherwise pay for these imports.
        for module in ("highspy", "scipy.sparse.csgraph", "scipy.sparse.linalg"):
            import_module(module)
        for fraction in FRACTIONS:
            # Afresh, so that cobra's solver does not start from the last row's basis.
            model = load_model(name)
            seconds, own = cpu_timed(own_ranges, model, fraction)
            peer: tuple[object, ...] = (None,) * 4
            if options.peers:
                peer_seconds, theirs = cpu_timed(cobra_ranges, model, fraction)
                difference = np.abs(own.to_numpy() - theirs.loc[own.index].to_numpy()).max()
                solver = model.solver.interface.__name__.removeprefix("optlang.")
                solver = solver.removesuffix("_interface")
                peer = (peer_seconds, solver, peer_seconds / seconds, float(difference))
            table.row(name, len(own), fraction, seconds, *peer)
