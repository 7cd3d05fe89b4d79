"""Volumes, Gaussian probabilities and samples of high-dimensional convex sets."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._bodies.body import Body
from ._bodies.combinations import Hull, Zonotope
from ._bodies.curved import Ball, Ellipsoid, Spectrahedron
from ._bodies.oracle import Oracle
from ._bodies.polytope import Box, Polytope
from ._bodies.second_order_cone import SecondOrderCone
from ._bodies.sector import Sector
from ._core import __version__
from ._densities.dirichlet import Dirichlet
from ._densities.elliptical import Gaussian, StudentT
from ._densities.exponential import Exponential
from ._densities.log_density import LogDensity
from ._densities.measurements import Measurements
from ._errors import ConvergenceWarning, EmptyBodyError, FlatBodyError, UnboundedBodyError
from ._files.read import read
from ._gaussian.boxes import box_probability, orthant_probability, sector_fraction
from ._gaussian.critical import CriticalValue, critical_value
from ._gaussian.excursions.function import excursions
from ._gaussian.likelihood import Gradient, LogLikelihood, box_loglikelihood
from ._gaussian.maximum import probability_of_maximum
from ._gaussian.neighbors import neighbor_precision
from ._gaussian.quadratic import quadratic_probability
from ._measure.integral import integral
from ._measure.probability import probability
from ._measure.rounding import Rounding, round_body
from ._measure.volume import fraction, volume
from ._results.average import Average, Moments
from ._results.bounds import Bounds
from ._results.estimate import Estimate
from ._results.excursions import Excursions
from ._results.samples import Samples
from ._sampling.designs.design import design
from ._sampling.expectation import expectation, moments
from ._sampling.sample import sample
from ._sampling.walks import GridWalk
from ._truncated.draws import box_sample
from ._truncated.moments import box_moments

__all__ = [
    "Average",
    "Ball",
    "Body",
    "Bounds",
    "Box",
    "ConvergenceWarning",
    "CriticalValue",
    "Dirichlet",
    "Ellipsoid",
    "EmptyBodyError",
    "Estimate",
    "Excursions",
    "Exponential",
    "FlatBodyError",
    "Gaussian",
    "Gradient",
    "GridWalk",
    "Hull",
    "LogDensity",
    "LogLikelihood",
    "Measurements",
    "Moments",
    "Oracle",
    "Polytope",
    "Rounding",
    "Samples",
    "SecondOrderCone",
    "Sector",
    "Spectrahedron",
    "StudentT",
    "UnboundedBodyError",
    "Zonotope",
    "__version__",
    "box_loglikelihood",
    "box_moments",
    "box_probability",
    "box_sample",
    "critical_value",
    "design",
    "excursions",
    "expectation",
    "fraction",
    "integral",
    "moments",
    "neighbor_precision",
    "orthant_probability",
    "probability",
    "probability_of_maximum",
    "quadratic_probability",
    "read",
    "round_body",
    "sample",
    "sector_fraction",
    "volume",
]

# Reprs, tracebacks and pickles then name what users import, wherever it is defined.
for _name in __all__:
    if isinstance(_public := globals()[_name], type):
        _public.__module__ = __name__


if TYPE_CHECKING:
    from . import compat as compat
    from . import concentration as concentration
    from . import plot as plot
else:

    def __getattr__(name: str) -> object:
        """The submodules are imported on first use."""
        if name in ("compat", "concentration", "plot"):
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
