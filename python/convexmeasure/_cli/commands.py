"""The four subcommands. Their docstrings are their help."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from .._files.tables import check_destination, write_csv, write_points
from .._gaussian.boxes import box_probability, sector_fraction
from .._measure.probability import probability as mass_of
from .._measure.volume import volume as volume_of
from .._sampling.sample import sample as points_of
from . import problem, report
from .inputs import read_inputs


def volume(options: Namespace) -> None:
    """The volume of a convex set."""
    body = problem.body_from(read_inputs(options))
    found = volume_of(body, measure=options.measure, walk=options.walk, **_accuracy(options))
    report.print_estimate("volume", found, options.json)


def sample(options: Namespace) -> None:
    """Nearly independent random points of a convex set, or unit vectors of a sector."""
    inputs = read_inputs(options)
    if options.output:
        _check_output(options)
    samples = points_of(
        problem.sector_from(inputs) if problem.is_sector(inputs) else problem.body_from(inputs),
        options.n,
        density=problem.density_from(inputs, options.df, options.gaussian),
        walk=options.walk,
        n_chains=options.n_chains,
        thin=options.thin,
        **_common(options),
    )
    names = [str(name) for name in inputs.names] if inputs.names else None
    if options.output:
        write_points(options.output, samples.points, names)
    if options.json or options.output:
        report.print_samples(samples, names, options.output, options.json)
    else:
        write_csv(sys.stdout.buffer, samples.points, names)


def probability(options: Namespace) -> None:
    """The probability that a Gaussian or Student t vector lies in a convex set."""
    inputs = read_inputs(options)
    body = problem.body_from(inputs)
    density = problem.elliptical_from(inputs, options.df)
    if not options.complement:
        found = mass_of(body, density, **_accuracy(options))
    elif inputs.body or inputs.arrays.keys() - {"lower", "upper", "mean", "cov"}:
        raise ValueError("--complement needs a box, given by --lower and --upper alone")
    else:
        mean, cov = density._fitted(inputs.dim, None)
        lower, upper = inputs.arrays.get("lower"), inputs.arrays.get("upper")
        found = box_probability(
            lower, upper, mean=mean, cov=cov, df=options.df, complement=True, **_accuracy(options)
        )
    report.print_estimate("probability", found, options.json)


def sector(options: Namespace) -> None:
    """The share of the unit sphere that lies in a cone."""
    region = problem.sector_from(read_inputs(options))
    if options.surface:
        found = volume_of(region, **_accuracy(options))
    else:
        found = sector_fraction(region.normals, **_accuracy(options))
    report.print_estimate("surface" if options.surface else "fraction", found, options.json)


def _check_output(options: Namespace) -> None:
    check_destination(options.output)
    sources = [Path(text).resolve() for key in options.keys if (text := getattr(options, key))]
    if options.output.resolve() in sources:
        raise ValueError(f"{options.output}: the output would replace an input")


def _common(options: Namespace) -> dict[str, Any]:
    keys = ("timeout", "workers", "progress")
    return {key: getattr(options, key) for key in keys} | {"rng": options.seed}


def _accuracy(options: Namespace) -> dict[str, Any]:
    keys = ("method", "rtol", "max_evaluations")
    return {key: getattr(options, key) for key in keys} | _common(options)
