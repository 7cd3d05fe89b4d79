"""The subcommands. Their docstrings are their help."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from .._files.tables import check_destination
from .._gaussian.boxes import sector_fraction
from .._measure.integral import integral as integral_of
from .._measure.probability import probability as mass_of
from .._measure.volume import volume as volume_of
from .._sampling.designs.design import design as design_of
from .._sampling.expectation import moments as moments_of
from .._sampling.sample import sample as points_of
from . import problem, report
from .inputs import read_inputs


def volume(options: Namespace) -> None:
    """The volume of a convex set."""
    body = problem.body_from(read_inputs(options), options)
    found = volume_of(body, measure=options.measure, walk=options.walk, **_accuracy(options))
    report.print_estimate("volume", found, options.json)


def sample(options: Namespace) -> None:
    """Nearly independent random points of a convex set, or unit vectors of a sector."""
    _check_outputs(options)
    inputs = read_inputs(options)
    region = problem.region_from(inputs, options)
    samples = points_of(
        region,
        options.n,
        density=problem.density_from(inputs, options, region),
        walk=options.walk,
        n_chains=options.n_chains,
        thin=options.thin,
        **_common(options),
    )
    report.print_samples(samples, inputs.names, options.output, options.json)


def design(options: Namespace) -> None:
    """Points that fill a bounded set evenly, such as the runs of an experiment."""
    _check_outputs(options)
    inputs = read_inputs(options)
    body = problem.body_from(inputs, options)
    points = design_of(body, options.n, existing=inputs.arrays.get("existing"), **_common(options))
    report.print_samples(points, inputs.names, options.output, options.json)


def moments(options: Namespace) -> None:
    """The mean and covariance of a set's points, or of a density that is cut to it."""
    _check_outputs(options)
    inputs = read_inputs(options)
    region = problem.region_from(inputs, options)
    density = problem.density_from(inputs, options, region)
    found = moments_of(region, density, **_common(options, "atol", "max_evaluations"))
    report.print_moments(found, inputs.names, options.output, options.cov_output, options.json)


def bounds(options: Namespace) -> None:
    """The least and greatest value of each variable: flux variability analysis."""
    _check_outputs(options)
    inputs = read_inputs(options)
    body = problem.body_from(inputs, options)
    found = body.bounds(**_running(options))
    report.print_bounds(found, inputs.names, options.output, options.json)


def probability(options: Namespace) -> None:
    """The probability that a Gaussian or Student t vector lies in a convex set."""
    inputs = read_inputs(options)
    body = problem.body_from(inputs, options)
    density = problem.elliptical_from(inputs, options.df)
    found = mass_of(body, density, complement=options.complement, **_accuracy(options))
    report.print_estimate("probability", found, options.json)


def integral(options: Namespace) -> None:
    """The integral of a density over a convex set, such as the evidence of measurements."""
    inputs = read_inputs(options)
    body = problem.body_from(inputs, options)
    if (density := problem.density_from(inputs, options, body)) is None:
        raise ValueError(
            "no density is given; use --measurements, --gaussian, --rate or --dirichlet"
        )
    found = integral_of(body, density, **_common(options, "measure", "rtol", "max_evaluations"))
    report.print_estimate("integral", found, options.json)


def sector(options: Namespace) -> None:
    """The share of the unit sphere that lies in a cone."""
    region = problem.sector_from(read_inputs(options))
    if options.surface:
        found = volume_of(region, **_accuracy(options))
    else:
        found = sector_fraction(region.normals, **_accuracy(options))
    report.print_estimate("surface" if options.surface else "fraction", found, options.json)


def _check_outputs(options: Namespace) -> None:
    """Before the work, which may be long."""
    given = vars(options)
    texts = [given[key] for key in ("file", *options.keys)]
    texts += [text for key in ("bounds", "measurements") for text in given.get(key) or ()]
    taken = [Path(text).resolve() for text in texts if text]
    for output in filter(None, (options.output, given.get("cov_output"))):
        check_destination(output)
        if output.resolve() in taken:
            raise ValueError(f"{output}: the output would replace an input, or the other output")
        taken.append(output.resolve())


def _running(options: Namespace, *more: str) -> dict[str, Any]:
    return {key: getattr(options, key) for key in ("timeout", "workers", "progress", *more)}


def _common(options: Namespace, *more: str) -> dict[str, Any]:
    return _running(options, *more) | {"rng": options.seed}


def _accuracy(options: Namespace) -> dict[str, Any]:
    return _common(options, "method", "rtol", "max_evaluations")
