"""Valid files are read as they were written, and damaged ones are read or refused by name."""

import gzip
import io
import random
import re
import time
import zipfile

import numpy as np
import pytest
from file_cases import damaged, random_polyhedron, random_sheet
from numpy.testing import assert_array_equal

import convexmeasure as cm
from convexmeasure._files.source import load
from convexmeasure._files.tables import read_arrays, read_table

pytestmark = pytest.mark.filterwarnings("ignore::convexmeasure._files.cells.TableWarning")


def check_polyhedron(body, case):
    first, rest = case.rows[:, 0], case.rows[:, 1:]
    if case.kind == "inequalities":
        assert_array_equal(np.column_stack([body.b, -body.A]), case.rows[~case.is_equality])
        assert_array_equal(np.column_stack([body.b_eq, -body.A_eq]), case.rows[case.is_equality])
    elif case.kind == "rays":
        points = rest[first == 1] if first.any() else np.zeros_like(rest)
        rays = np.vstack([rest[first == 0], -rest[case.is_equality]])
        assert body.contains(np.vstack([points, points.mean(axis=0) + rays])).all()
    else:
        assert_array_equal(body.points if case.kind == "points" else body.generators, rest)


def check_read_or_refused(reader, path, data, **keywords):
    path.write_bytes(data)
    try:
        reader(path, **keywords)
    except ValueError as error:
        assert re.fullmatch(rf"{re.escape(str(path))}(, line \d+)?: .{{8,300}}", str(error)), data


def test_random_files(tmp_path):
    rng = random.Random(0)
    polyhedron, sheet = tmp_path / "body.ine", tmp_path / "table.csv"
    for _ in range(25):
        case = random_polyhedron(rng)
        polyhedron.write_bytes(case.text.encode())
        check_polyhedron(cm.read(polyhedron), case)
        text, *expected = random_sheet(rng)
        sheet.write_bytes(text.encode())
        table = read_table(sheet)
        assert [table.values.tolist(), table.names, table.row_names] == expected
        for is_list in (False, False, True, True):
            check_read_or_refused(cm.read, polyhedron, damaged(rng, case.text))
            data = damaged(rng, text)
            check_read_or_refused(read_table, sheet, data, is_list=is_list, allows_blanks=is_list)


def listing(header, *rows):
    return "\n".join([header, "begin", f"{len(rows)} {len(rows[0].split())} real", *rows, "end"])


V = "V-representation"
# By what went wrong: the suffix, the text, and the cause that is given.
REFUSALS = {
    "identity of 7 GB": ("ine", listing("nonnegative", "1 " * 30_000), "line 1: .*too many"),
    "facets of 7 GB": ("ext", listing(V, "0 " + "1 " * 30_000), "needs dense matrices"),
    "wide point": ("ext", listing(V, "1 " * 30_000), "needs dense matrices"),
    "wide hull": ("ext", listing(V, "1 1e308", "1 -1e308"), "overflows"),
    "far cone": ("ext", listing(V, "0 1e200 1", "1 2 -1e308"), "overflows"),
    "long number": ("ine", listing("", "1 " + "6" * 400_000), "line 4: .*100,000 characters"),
    "long linearity": ("ine", "linearity 99999\n" + "1\n" * 20_000, "line 1: .*that many"),
    "blank lines": ("txt", "\n" * 100_000 + "x", "format .txt is unknown"),
    "quote as delimiter": ("csv", 'sep="\n1,2', "line 1: .*cannot be the delimiter"),
    "hash as delimiter": ("csv", "sep=#\n#\n1#2", "line 1: .*cannot be the delimiter"),
    "long comment": ("csv", "1,2\n# " + "x" * 200_000, "line 2: this comment"),
    "long decimal": ("csv", f"1,5;0.{'3' * 5000}", "'0.3{38}' on line 1 has a point"),
    "long label": ("csv", f"x,y\n0.{'3' * 5000},1\na,2", "the number '0.3{38}' and 'a'"),
}


@pytest.mark.parametrize(("suffix", "text", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_refusals_are_quick_and_give_the_file_and_cause(tmp_path, suffix, text, cause):
    path = tmp_path / f"odd.{suffix}"
    path.write_text(text)
    start = time.thread_time()
    with pytest.raises(ValueError, match=rf"odd\.{suffix}\b.*{cause}"):
        read_table(path) if suffix == "csv" else cm.read(path)
    assert time.thread_time() - start < 3


def test_a_row_of_many_denominators_is_quick(tmp_path):
    path = tmp_path / "body.ine"
    path.write_text(listing("", " ".join(f"1/{10**9 + index}" for index in range(10_000))))
    start = time.thread_time()
    assert cm.read(path).ambient_dim == 9999
    assert time.thread_time() - start < 3


def test_a_wide_margin(tmp_path):
    (tmp_path / "table.csv").write_text("," * 100_000 + "1")
    assert read_table(tmp_path / "table.csv").values.tolist() == [[1]]


@pytest.mark.parametrize("codec", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD])
def test_a_damaged_zip_of_any_codec(tmp_path, codec):
    path = tmp_path / "table.zip"
    with zipfile.ZipFile(path, "w", codec) as archive:
        archive.writestr("a.csv", "1,2\n" * 9)
    data = path.read_bytes()
    # The member's stream starts at byte 35.
    path.write_bytes(data[:39] + b"\xff" * 8 + data[47:])
    with pytest.raises(ValueError, match=r"table\.zip: cannot be unpacked"):
        read_table(path)


@pytest.mark.parametrize(("old", "new"), [(b"'<f8'", b"',f8'"), (b" 'shape'", b"b'shape'")])
def test_a_damaged_npy_header(tmp_path, old, new):
    file = io.BytesIO()
    np.save(file, np.eye(2))
    (tmp_path / "a.npy").write_bytes(file.getvalue().replace(old, new))
    with pytest.raises(ValueError, match=r"a\.npy: cannot be read"):
        read_table(tmp_path / "a.npy")


def test_an_npz_of_an_unknown_codec(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, A=np.eye(2))
    data = bytearray(path.read_bytes())
    # The codec's number, in the archive's directory.
    data[data.index(b"PK\1\2") + 10] = 77
    path.write_bytes(data)
    with pytest.raises(ValueError, match=r"a\.npz: cannot be read"):
        read_arrays(load(path))


@pytest.mark.parametrize("suffix", ["", ".gz", ".zip", ".npz"])
def test_content_beyond_the_size_limit_is_refused(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"zeros.ine{suffix}"
    if suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("zeros.ine", bytes(20_000))
    elif suffix == ".npz":
        np.savez_compressed(path, A=np.zeros(20_000))
    else:
        path.write_bytes(gzip.compress(bytes(20_000)) if suffix else bytes(20_000))
    monkeypatch.setattr("convexmeasure._files.source.MAX_BYTES", 10_000)
    with pytest.raises(ValueError, match=rf"{re.escape(str(path))}: .* beyond the limit"):
        read_arrays(load(path))
