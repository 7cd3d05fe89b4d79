"""The subcommands and their options."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .._core import __version__
from .._gaussian.boxes import METHODS as BOX_METHODS
from .._measure.volume import METHOD_OF_WALK
from .._measure.volume import METHODS as VOLUME_METHODS
from .._sampling.walks import WALKS
from . import commands
from .inputs import option

SET = {
    "A": "the rows of A x <= b",
    "b": "the limits of those rows",
    "A_eq": "the rows of A_eq x = b_eq",
    "b_eq": "the values of those rows",
    "lower": "lower bounds on x; none is implied",
    "upper": "upper bounds on x",
    "points": "the convex hull of these rows",
}
SECTOR = {
    "normals": "the unit vectors with normals x >= 0",
    "generators": "the unit vectors in the cone that these rows span",
}
ELLIPTICAL = {
    "mean": "the density's centre (default: 0)",
    "cov": "its covariance, or with --df its scale matrix (default: the identity)",
}
EXPONENTIAL = {"rate": "weight the points by exp(-rate x)"}
BODY_FILE = "an .ine or .ext file, an SBML model (.xml, .sbml, also .gz), or an .npz"


class UsageError(ValueError):
    """The arguments do not fit the command."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **keywords: Any) -> None:
        super().__init__(allow_abbrev=False, **keywords)
        # argparse takes -1e3, -1,2 and -inf for options.
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf)", re.I)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see '{self.prog} --help'")


class _Once(argparse.Action):
    """A second --A would otherwise drop the first one's constraints."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{flag} is given twice")
        setattr(namespace, self.dest, values)


def whole_number(text: str) -> int:
    """Also 1e6."""
    if not text.isdecimal() and not (float(text) >= 0 and float(text).is_integer()):
        raise ValueError(text)
    return int(text if text.isdecimal() else float(text))


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="convexmeasure",
        description="Volumes, Gaussian probabilities and samples of high-dimensional convex sets.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    add = _command(subparsers, commands.volume, BODY_FILE, SET)
    _add_accuracy(add, VOLUME_METHODS)
    add(
        "--measure",
        choices=("declared", "hull", "ambient"),
        default="declared",
        help="measure within the equalities given (default), the true hull, or the whole space",
    )
    add("--walk", choices=tuple(METHOD_OF_WALK), help="for --method nested-balls or annealing")

    add = _command(subparsers, commands.sample, BODY_FILE, SET | SECTOR | ELLIPTICAL | EXPONENTIAL)
    add("-n", type=whole_number, default=1000, help="the number of points (default: 1000)")
    add("-o", "--output", type=Path, help="a .csv or .npy file (default: CSV on standard output)")
    add("--gaussian", action="store_true", help="a Gaussian density; implied by --mean and --cov")
    add("--df", type=float, help="a Student t density with these degrees of freedom")
    add("--walk", choices=WALKS, default="auto")
    add("--n-chains", type=whole_number, metavar="N", help="the number of chains")
    add("--thin", type=whole_number, metavar="N", help="the steps from one draw to the next")

    add = _command(subparsers, commands.probability, BODY_FILE, SET | ELLIPTICAL)
    _add_accuracy(add, BOX_METHODS)
    add("--df", type=float, help="use a Student t with these degrees of freedom")
    add("--complement", action="store_true", help="the mass outside --lower and --upper")

    cone_file = "an .ine or .ext file of a cone at the origin, or an .npz"
    add = _command(subparsers, commands.sector, cone_file, SECTOR)
    _add_accuracy(add, BOX_METHODS)
    add("--surface", action="store_true", help="the surface measure in place of the share")
    return parser


def _command(
    subparsers: Any, run: Callable[[argparse.Namespace], None], file: str, arrays: dict[str, str]
) -> Callable[..., Any]:
    """Adds a subcommand with the options that all have, and returns the way to add its own."""
    parser = subparsers.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run, keys=tuple(arrays))
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help=file)
    group = parser.add_argument_group(
        "arrays",
        "Each X is a CSV or .npy file, a number, or one row such as 1,2.5,inf. "
        f"An .npz FILE may hold them instead, under the keys {', '.join(arrays)}.",
    )
    for key, meaning in arrays.items():
        group.add_argument(option(key), action=_Once, metavar="X", help=meaning)
    add: Callable[..., Any] = parser.add_argument
    add("--json", action="store_true", help="print the result's fields as JSON")
    add("--seed", type=whole_number, metavar="N", help="makes the result repeatable")
    add("--workers", type=int, metavar="N", help="the number of threads (default: every core)")
    add("--timeout", type=float, metavar="SECONDS", help="a limit on the time of the computation")
    add("--progress", action=argparse.BooleanOptionalAction, help="a bar (default: in a terminal)")
    return add


def _add_accuracy(add: Callable[..., Any], methods: tuple[str, ...]) -> None:
    add("--rtol", type=float, help="the wanted relative half-width of the 95%% interval")
    add("--max-evaluations", type=whole_number, metavar="N", help="a limit on work")
    add("--method", choices=methods, default="auto")
