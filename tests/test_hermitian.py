"""Spectrahedra of complex matrices."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from checks import assert_agrees
from scipy import sparse

import convexmeasure as cm

PAULI = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


@pytest.mark.parametrize(("is_complex", "share"), [(True, 8 / 33), (False, 29 / 64)])
def test_share_of_states_with_a_positive_partial_transpose(is_complex, share):
    # Slater's value for two qubits, and Lovas and Andai's for two rebits.
    pairs = list(itertools.product(PAULI, repeat=2))[1:]
    pairs = [(a, b) for a, b in pairs if is_complex or not np.kron(a, b).imag.any()]
    states = cm.Spectrahedron(np.eye(4), [np.kron(a, b) for a, b in pairs])
    transposed = cm.Spectrahedron(np.eye(4), [np.kron(a, b.T) for a, b in pairs])
    assert states.dim == (15 if is_complex else 9)
    assert_agrees(cm.fraction(transposed, states, rtol=0.08, rng=0), math.log(share), 0.045)


def test_the_states_of_a_qubit_are_the_bloch_ball():
    body = cm.Spectrahedron(PAULI[0], PAULI[1:])
    points = np.random.default_rng(0).uniform(-1, 1, (300, 3))
    assert (body.contains(points) == (np.linalg.norm(points, axis=1) <= 1)).all()
    assert np.array_equal(body.F, PAULI[1:])


def test_a_complex_constant_is_matched_by_label_and_may_be_sparse():
    constant = np.eye(2) + PAULI[2] / 2
    shuffled = pd.DataFrame(constant, ["u", "v"], ["u", "v"]).loc[["v", "u"]]
    for given in (constant, shuffled, sparse.csr_array(constant)):
        lower, upper = cm.Spectrahedron(given, PAULI[2:3]).bounds()
        assert [*lower, *upper] == pytest.approx([-1.5, 0.5], abs=1e-7)


@pytest.mark.parametrize(
    ("constant", "slope", "message"),
    [
        (np.eye(2), [[0, 1j], [1j, 0]], r"F\[0\] is not Hermitian.*conjugate of entry \[1, 0\]"),
        ([[1, 0], [0, 1 + 1j]], np.eye(2), r"F0 is not Hermitian.*\[1, 1\].*must be real"),
        (np.eye(2), [[0, 1], [0, 0]], r"F\[0\] is not symmetric"),
        (np.eye(2), [[0, complex(0, np.nan)], [1j, 0]], r"F\[0, 0, 1\] is nan"),
        (np.eye(2), [[0, 1j], [1j]], "rectangular"),
    ],
)
def test_refusals_name_the_cause(constant, slope, message):
    with pytest.raises(ValueError, match=message):
        cm.Spectrahedron(constant, [slope])
