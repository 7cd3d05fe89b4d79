"""Bodies from the files of cddlib, lrslib and volesti."""

import os

import numpy as np

from .._bodies.body import Body
from .._bodies.combinations import Hull, Zonotope
from .._bodies.polytope import Polytope
from .._bodies.sector import cone_normals


def read(path: str | os.PathLike[str]) -> Body:
    """The set in an ``.ine`` or ``.ext`` file: a `Hull`, a `Zonotope` or a `Polytope`."""
    from .polyhedra import HalfSpaces, Segments, parse_polyhedron

    found = parse_polyhedron(path)
    if isinstance(found, HalfSpaces):
        return Polytope(found.A, found.b, A_eq=found.A_eq, b_eq=found.b_eq)
    if isinstance(found, Segments):
        return Zonotope(found.generators)
    rays = np.vstack([found.rays, found.lines, -found.lines])
    if not len(rays):
        return Hull(found.points)
    if len(found.points) == 1:
        normals = cone_normals(rays)
        return Polytope(-normals, -normals @ found.points[0])
    # The set is the section at height 1 of a cone in one more dimension.
    lifted = np.block(
        [[found.points, np.ones((len(found.points), 1))], [rays, np.zeros((len(rays), 1))]]
    )
    normals = cone_normals(lifted)
    return Polytope(-normals[:, :-1], normals[:, -1])
