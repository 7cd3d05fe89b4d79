import math

import numpy as np
import pytest

import convexmeasure as cm


@pytest.fixture
def read(tmp_path):
    def read(kind, rows, header=""):
        size = f"{len(rows)} {len(rows[0])} rational"
        numbers = "\n".join(" ".join(map(str, row)) for row in rows)
        path = tmp_path / "body.txt"
        path.write_text(f"{kind}-representation\n{header}\nbegin\n{size}\n{numbers}\nend\n")
        return cm.read(path)

    return read


def test_half_spaces(read):
    body = read("H", [[1, "-1/2", "-1/3"]], "nonnegative")
    assert isinstance(body, cm.Polytope)
    assert cm.volume(body).value == pytest.approx(3)


def test_linearity_declares_the_space_of_the_volume(read):
    found = cm.volume(read("H", [[1, -1, -1, -1]], "nonnegative\nlinearity 1 1"))
    assert (found.dim, found.value) == (2, pytest.approx(math.sqrt(3) / 2))


def test_an_empty_set(read):
    assert cm.volume(read("H", [[-1, 1], [0, -1]])).value == 0


def test_points(read):
    body = read("V", [[1, 0, 0], [1, 2, 0], [1, 0, 2], [1, "1/2", "1/2"]])
    assert isinstance(body, cm.Hull)
    assert cm.volume(body).value == pytest.approx(2)


def test_points_in_a_line_are_flat(read):
    body = read("V", [[1, 0, 0], [1, 3, 4]])
    with pytest.raises(cm.FlatBodyError):
        cm.volume(body)
    assert cm.volume(body, measure="hull").value == pytest.approx(5)


def cdf(x):
    return math.erfc(-x / math.sqrt(2)) / 2


@pytest.mark.parametrize(
    ("rows", "header", "mass"),
    [
        pytest.param([[0, 1, 0], [0, 1, 1]], "", 1 / 8, id="cone"),
        pytest.param([[1, 1, -2], [0, 1, 0], [0, 0, 1]], "", cdf(-1) * cdf(2), id="shifted cone"),
        pytest.param([[1, 0, 0], [1, 1, 0], [0, 0, 5]], "", (cdf(1) - 0.5) / 2, id="half strip"),
        pytest.param([[1, 0, 0], [1, 1, 7], [0, 0, 1]], "linearity 1 3", cdf(1) - 0.5, id="strip"),
        pytest.param([[0, 1, 1], [0, 0, 1]], "linearity 1 1", 1 / 2, id="half plane"),
        pytest.param([[0, 1, 0], [0, 0, 1]], "linearity 2 1 2", 1, id="plane"),
        pytest.param([[0, 1, 0], [0, 0, 1], [0, -1, -1]], "", 1, id="plane of rays"),
        pytest.param([[1, 0], [1, 1], [0, 1]], "linearity 1 3", 1, id="whole line"),
        pytest.param([[1, 2], [1, 1], [0, 1]], "", cdf(-1), id="half line"),
        pytest.param([[1, 0, 1], [0, 1, 1]], "", 0, id="flat ray"),
    ],
)
def test_rays_and_lines(read, rows, header, mass):
    body = read("V", rows, header)
    assert cm.probability(body, cm.Gaussian(), rng=0).value == pytest.approx(mass)
    with pytest.raises(cm.UnboundedBodyError):
        cm.volume(body, measure="hull")


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (10**6, 1), (0, 10**9), (0, 1e-9)])
def test_points_and_rays_in_any_units(read, shift, scale):
    corners = np.array([[0, 0], [1, 0], [2, 1]]) * scale + shift
    body = read("V", [*([1, *corner] for corner in corners.tolist()), [0, 0, 1]])
    capped = body & cm.Polytope([[0, 1]], [shift + 2 * scale])
    assert cm.volume(capped).value == pytest.approx(3.5 * scale**2, rel=1e-6, abs=0)


def test_errors_give_the_file_and_line(read):
    with pytest.raises(ValueError, match=r"body\.txt, line 6: 'x'"):
        read("H", [[1, 1], [1, "x"]])


def test_a_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        cm.read(tmp_path / "absent.ine")


THREE_ROWS = "begin\n3 3 integer\n1 -1 -1\n1 1 0\n1 0 1\nend\n"
UNIT_SIMPLEX = "begin\n4 4 integer\n0 1 0 0\n0 0 1 0\n0 0 0 1\n1 -1 -1 -1\nend\n"


@pytest.mark.parametrize(
    ("text", "volume"),
    [
        (THREE_ROWS, 4.5),
        (THREE_ROWS + "hull", 1.5),
        (THREE_ROWS.replace("end\n", "end hull"), 1.5),
        ("hull\n" + THREE_ROWS, 1.5),
        ("V representation\n" + THREE_ROWS, 1.5),
        ("V\N{EN DASH}representation:\n" + THREE_ROWS, 1.5),
        ("Zonotope\n" + THREE_ROWS, 12),
        ("zonotope_2_3.ext\nZonotpe\n" + THREE_ROWS, 12),
        ("partial_enum 1 3\n" + UNIT_SIMPLEX, 0.5),
        (UNIT_SIMPLEX + "partial_enum 1 3", 0.5),
        (UNIT_SIMPLEX + "partial_enumeration\n1 3", 0.5),
    ],
)
def test_keywords_that_change_the_set(tmp_path, text, volume):
    path = tmp_path / "body.ine"
    path.write_text(text, encoding="utf-8")
    assert cm.volume(cm.read(path)).value == pytest.approx(volume)
