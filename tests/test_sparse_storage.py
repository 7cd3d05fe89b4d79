"""Sparse rows stay sparse, and behave as their dense form does."""

import math
import pickle

import numpy as np
import pytest
from scipy import sparse

import convexmeasure as cm
from convexmeasure._bodies import sizes
from convexmeasure._bodies.constraints import Constraints
from convexmeasure._runtime.call import Call
from convexmeasure._sampling.snap import snap

parse = Constraints.parse
KINDS = [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_array, sparse.dok_array]


def scattered(rng, shape, share=0.2):
    return rng.integers(-3, 4, shape) * (rng.random(shape) < share)


def network(rows=100_000):
    """Three flows meet at each node, and one row is stated twice. Returns a point of it too."""
    rng = np.random.default_rng(0)
    width = rows * 3 // 2
    node = np.arange(rows)
    columns = np.c_[node, node + 1, rows + 1 + node % (width - rows - 1) // 2].ravel()
    matrix = sparse.csr_array((np.tile([1.0, -1, 1], rows), (node.repeat(3), columns)))
    matrix.resize(rows, width)
    matrix = sparse.vstack([matrix, matrix[[0]]])
    point = rng.uniform(1, 2, width)
    return cm.Polytope(A_eq=matrix, b_eq=matrix @ point, lower=0, upper=3), point


@pytest.mark.parametrize("kind", [np.asarray, np.asfortranarray, *KINDS])
def test_every_storage_gives_the_same_rows(kind):
    matrix = scattered(np.random.default_rng(0), (9, 7))
    limits = np.r_[np.inf, np.arange(8)]
    given = parse(kind(matrix), limits, A_eq=kind(matrix[:0]), b_eq=[])
    expected = sparse.csr_array(matrix[1:])
    starts, columns, values = given.compressed_A
    assert (starts.dtype, columns.dtype, values.dtype) == (np.int64, np.int64, np.float64)
    assert starts.tolist() == expected.indptr.tolist()
    assert (columns.tolist(), values.tolist()) == (
        expected.indices.tolist(),
        expected.data.tolist(),
    )
    assert given.nonzeros == expected.nnz and given.compressed_A_eq.starts.tolist() == [0]
    assert np.array_equal(given.A, matrix[1:]) and not given.A.flags.writeable


def test_repeats_are_summed_and_zeros_dropped_in_a_copy():
    matrix = sparse.csr_array(([1.0, 2, 0, 3, 4, -4], [2, 0, 1, 2, 1, 1], [0, 4, 6]))
    given = parse(matrix, 1)
    assert matrix.nnz == 6
    matrix.data[:] = 9
    assert [part.tolist() for part in given.compressed_A] == [[0, 2, 2], [0, 2], [2, 4]]


@pytest.mark.parametrize(
    "matrix", [[[0, 0], [1, np.nan]], [[0, -np.inf], [np.nan, 1]], [[1j, 0]], [[1, 2, 3]]]
)
def test_refusals_are_those_of_dense_input(matrix):
    messages = set()
    for kind in (np.array, sparse.csc_array):
        with pytest.raises(ValueError) as refusal:
            parse(kind(matrix), 1, names=["x", "y"])
        messages.add(str(refusal.value))
    assert len(messages) == 1


def test_too_many_nonzeros(monkeypatch):
    monkeypatch.setattr(sizes, "MAX_NONZEROS", 15)
    half = cm.Polytope(sparse.eye(10), 1)
    for make in (lambda: cm.Polytope(sparse.eye(20), 1), lambda: half & half):
        with pytest.raises(ValueError, match="20 non-zeros"):
            make()


@pytest.mark.parametrize("seed", range(8))
def test_stacks_and_factors_agree_with_dense_ones(seed):
    rng = np.random.default_rng(seed)
    A, A_eq, more = (scattered(rng, (height, 20), 0.08) for height in (6, 3, 4))
    order, points = rng.permutation(20).tolist(), rng.normal(size=(50, 20))

    def both(first, second):
        given = parse(first(A), np.arange(6), A_eq=second(A_eq), b_eq=0, names=range(20))
        return given.stack(parse(second(more), 2, names=order))

    expected = both(np.array, np.array)
    for found in (both(sparse.csr_array, np.array), both(np.array, sparse.coo_array)):
        for (own, part), (group, twin) in zip(found.factors(), expected.factors(), strict=True):
            assert np.array_equal(own, group) and part.row_names == twin.row_names
            assert np.array_equal(part.A, twin.A) and np.array_equal(part.A_eq, twin.A_eq)
            assert np.array_equal(part.contains(points[:, own]), twin.contains(points[:, own]))


def test_a_large_body_is_never_dense():
    body, point = network()
    cut = body & cm.Polytope(np.ones(len(point)), 2 * len(point))
    assert cut.contains([point, point + 1e-6]).tolist() == [True, False]
    assert pickle.loads(pickle.dumps(cut)).contains(point)
    with pytest.raises(ValueError, match=r"sparse matrix A_eq.*GB"):
        _ = body.A_eq


def test_calls_work_beyond_the_dense_limits():
    n = 21_000
    shares = cm.Polytope(A_eq=sparse.csr_array(np.ones((1, n))), b_eq=[1], lower=0)
    pinned = shares.with_bounds({0: (0.5, 0.5)})
    assert pinned.dim == n - 2 and pinned.contains(cm.sample(pinned, 2, rng=0).points).all()
    half = cm.fraction(cm.Polytope(lower=np.r_[0.5, np.zeros(n - 1)]), shares)
    assert half.log_value == pytest.approx((n - 1) * math.log(0.5))


def test_a_pickle_leaves_out_the_dense_form():
    body = cm.Polytope(sparse.eye(500), 1)
    size = len(pickle.dumps(body))
    assert body.A is body.A and body.contains(np.zeros(500))
    assert len(pickle.dumps(body)) == size < 50_000


def test_many_intervals_and_triangles():
    pairs = sparse.hstack([sparse.eye(50), sparse.coo_array((50, 200_000)), sparse.eye(50)])
    found = cm.volume(cm.Polytope(pairs, 2, lower=0, upper=2))
    assert found.log_value == pytest.approx(200_050 * math.log(2))


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_a_row_with_no_variable_still_counts(kind):
    assert cm.volume(cm.Polytope(kind([[0, 0]]), -1, lower=0, upper=2)).value == 0
    assert cm.volume(cm.Polytope(kind([[0, 0]]), 1, lower=0, upper=2)).value == pytest.approx(4)


@pytest.mark.parametrize(("spoilt", "entries"), [(3, 5), (1, 6000), (16, 6000)])
def test_snap_repairs_a_large_body(spoilt, entries):
    body, point = network(4000)
    points = np.tile(point, (16, 1))
    points[:spoilt, :entries] += 1e-10 * np.random.default_rng(1).normal(size=(spoilt, entries))
    assert not body.contains(points[:spoilt]).any()
    snap(body._form.constraints, points, Call())
    assert body.contains(points).all() and np.abs(points - point).max() < 1e-9
