"""Centres spectrahedra at the place and scale of the region that a cut or a density leaves.

A spectrahedron's membership test errs in proportion to the matrix at its centre. That may be far
from the region, and a cone has no scale of its own at all. Linear rows are diagonal blocks of a
matrix inequality, so the centre of all of them together is a centre of the region.
"""

from dataclasses import replace

import numpy as np

from .. import _core
from .._inputs.arrays import Array
from .._runtime.call import Call
from .constraints import Constraints, Mask
from .form import Form, Part, between, with_bounds_as_rows
from .image import CANCELLED
from .scales import within_parts
from .shapes import Affine, Pencil, widths

# A region is centred afresh if its scale differs from the spectrahedron's by this factor.
OFF_SCALE = 1e6
# A Newton step takes about `order**3 * dim` operations. Beyond this, centring takes minutes.
MAX_STEP_WORK = 1e8


def has_spectrahedron(parts: tuple[Part, ...]) -> bool:
    """Whether any of the parts is one."""
    return any(part.is_spectrahedron for part in parts)


def is_badly_centered(part: Part, point: Array, call: Call) -> bool:
    """Whether a common point and its frame show that a spectrahedron's own centre is no good.

    Either the point is very near its boundary, or it has set a scale far below another part's.
    """
    if not part.is_spectrahedron:
        return part.is_bounded and bool(widths(part.into.matrix).min() < 1 / OFF_SCALE)
    beyond = part.into(point[None]) * (1 + 1 / OFF_SCALE)
    return not _core.contains(part.shape, beyond, call)[0]


def is_far_from(rows: Constraints, frame: Affine) -> bool:
    """Whether there are rows, and the frame is tiny beside its distance from each."""
    slacks = rows.b - rows.A @ frame.shift
    return bool(len(slacks) and (slacks > OFF_SCALE * widths(rows.A @ frame.matrix)).all())


def recession_cone(part: Part) -> Part:
    """A spectrahedron without its constant. Other parts stay as they are."""
    if not part.is_spectrahedron:
        return part
    constant, coefficients = part.restricted_matrices()
    return Part(Pencil(0 * constant, coefficients), Affine.identity(len(coefficients)))


def enclosing_rows(form: Form) -> Constraints:
    """The linear constraints, with a box around each bounded part, and with bounds as rows."""
    lower, rows, upper = with_bounds_as_rows(within_parts(form))
    return between(lower, rows, upper, equal=lower == upper)


def as_one_pencil(form: Form, rows: Constraints, chosen: Mask) -> Form | None:
    """The form's parts and the chosen rows, with those and all the spectrahedra as one inequality.

    None if that is too large to centre.
    """
    dim = rows.ambient_dim
    slacks = np.c_[rows.b, -rows.A][chosen].T
    pencils = [part.restricted_matrices() for part in form.parts if part.is_spectrahedron]
    order = sum(len(constant) for constant, _ in pencils) + slacks.shape[1]
    if order**3 * dim > MAX_STEP_WORK:
        return None
    matrices = np.zeros((dim + 1, order, order))
    first = 0
    for constant, coefficients in pencils:
        block = slice(first, first + len(constant))
        matrices[0, block, block] = constant
        matrices[1:, block, block] = coefficients.reshape(dim, *constant.shape)
        first = block.stop
    diagonal = np.arange(first, order)
    matrices[:, diagonal, diagonal] = slacks
    joint = Part(Pencil(matrices[0], matrices[1:].reshape(dim, -1)), Affine.identity(dim))
    others = (part for part in form.parts if not part.is_spectrahedron)
    equalities = replace(rows, stored_A=rows.A[:0], b=rows.b[:0])
    return replace(form, constraints=equalities, parts=(joint, *others))


def centered_at(part: Part, frame: Affine) -> Part:
    """The part in the frame's coordinates; a spectrahedron gets its matrices at their origin."""
    if not part.is_spectrahedron:
        return part.pull_back(frame)
    # In two steps, since the sum of the two maps' shifts would round the smaller away.
    own = Part(part.restricted_matrices(), frame)
    return Part(own.restricted_matrices(), Affine.identity(frame.matrix.shape[1]))


def equilibrated(pencil: Pencil) -> Pencil:
    """A congruent inequality whose constant is the identity, if this one's is ill-conditioned.

    The allowance of the membership test is on the diagonal, and would swamp a small eigenvalue.
    """
    constant, coefficients = pencil
    if constant.diagonal().min() <= 0:
        return pencil
    scales = constant.diagonal() ** -0.5
    values, vectors = np.linalg.eigh(constant * scales * scales[:, None])
    # Below rounding, the eigenvalue is that of a null space which all the matrices share.
    if not CANCELLED < values[0] < 1 / OFF_SCALE:
        return pencil
    change = scales[:, None] * vectors / np.sqrt(values)
    changed = change.T @ coefficients.reshape(-1, *constant.shape) @ change
    return Pencil(change.T @ constant @ change, changed.reshape(coefficients.shape))
