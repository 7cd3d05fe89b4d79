"""Bodies from files, each by the reader of its format."""

import os
import re
from typing import TYPE_CHECKING

import numpy as np

from .._bodies.body import Body
from .._bodies.combinations import Hull, Zonotope
from .._bodies.polytope import Polytope
from .._bodies.sector import cone_normals
from .._bodies.sizes import check_size
from .model import Model, near_optimum

if TYPE_CHECKING:
    from .polyhedra import Generators
    from .source import Source

FORMATS = ".ine, .ext, .mps, .lp, .xml or .sbml (SBML), .json or .yml (cobra), and .mat"
TABLE_SUFFIXES = (".csv", ".tsv", ".npy")
_BEGIN = re.compile(r"^[^\S\n]*begin\b", re.I | re.M)


def read(path: str | os.PathLike[str], *, fraction_of_optimum: float | None = None) -> Body:
    """The set in a file, whose format is told by its suffix.

    ``.ine`` and ``.ext`` files give a `Hull`, a `Zonotope` or a `Polytope`. Linear programs
    (``.mps``, ``.lp``) and metabolic models (``.xml``, ``.sbml``, ``.json``, ``.yml``, ``.yaml``,
    ``.mat``) give a `Polytope` with the file's names. Metabolic models need cobra. Any of them may
    be compressed, as ``.gz``, ``.bz2``, ``.xz``, ``.zst`` or ``.zip``.

    Parameters
    ----------
    fraction_of_optimum
        Keeps the model's objective near its optimum, as in `Polytope.from_cobra`.
    """
    from .source import load

    model = read_model(load(path))
    return model.body if fraction_of_optimum is None else near_optimum(model, fraction_of_optimum)


def read_model(source: Source) -> Model:
    """The readers are imported on first use, since the libraries behind them load slowly."""
    match source.suffix:
        case ".mps" | ".qps" | ".lp":
            from .linear_programs import read_linear_program

            return read_linear_program(source)
        case ".xml" | ".sbml":
            from .cobra_models import read_sbml

            return read_sbml(source)
        case ".json":
            from .cobra_models import read_json

            return read_json(source)
        case ".yml" | ".yaml":
            from .cobra_models import read_yaml

            return read_yaml(source)
        case ".mat":
            from .matlab import read_matlab

            return read_matlab(source)
    # cdd and lrs take files of any name.
    if source.suffix in (".ine", ".ext") or _has_begin_line(source):
        return Model(_polyhedron(source))
    if source.suffix in (*TABLE_SUFFIXES, ".npz"):
        raise source.error("a table alone is no set; load it, and pass it to Polytope or Hull")
    what = f"the format {source.suffix} is unknown" if source.suffix else "the name has no suffix"
    raise source.error(f"{what}; the known formats are {FORMATS}")


def _has_begin_line(source: Source) -> bool:
    try:
        return bool(_BEGIN.search(source.text()))
    except ValueError:
        return False


def _polyhedron(source: Source) -> Body:
    from .polyhedra import HalfSpaces, Segments, parse_polyhedron

    found = parse_polyhedron(source)
    try:
        with np.errstate(over="raise"):
            if isinstance(found, HalfSpaces):
                return Polytope(found.A, found.b, A_eq=found.A_eq, b_eq=found.b_eq)
            if isinstance(found, Segments):
                return Zonotope(found.generators)
            return _generated(found)
    except FloatingPointError:
        cause = "arithmetic on these numbers overflows double precision; rescale the coordinates"
        raise source.error(cause) from None
    except ValueError as error:
        raise source.error(str(error)) from None


def _generated(found: Generators) -> Body:
    rays = np.vstack([found.rays, found.lines, -found.lines])
    if not len(rays):
        return Hull(found.points)
    dim = rays.shape[1]
    check_size(dim, dim, "a V-representation with rays")
    if len(found.points) == 1:
        normals = cone_normals(rays)
        return Polytope(-normals, -normals @ found.points[0])
    # The set is the section at height 1 of a cone in one more dimension.
    lifted = np.block(
        [[found.points, np.ones((len(found.points), 1))], [rays, np.zeros((len(rays), 1))]]
    )
    normals = cone_normals(lifted)
    return Polytope(-normals[:, :-1], normals[:, -1])
