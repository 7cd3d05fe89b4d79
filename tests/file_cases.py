"""Random `.ine`, `.ext` and CSV files with what they hold, and damage to do to them."""

import random
import re
from fractions import Fraction
from typing import NamedTuple

import numpy as np

ODD_WORDS = (
    *["0", "1", "-1", "-0", "1/0", "0/0", "1/-2", "1e999", "1e-999", "1e308", "-1e308", "1e-307"],
    *["5e-324", "1e200", "1e-200", "1e9999", "1e99999999999", "9" * 18, "9" * 19, "9" * 5000],
    *["1/" + "7" * 5000, "0." + "3" * 5000, "nan", "inf", "1_0", "0x10", "²", "٣", "1,5", "1.", ""],
    *["begin", "end", "linearity", "nonnegative", "hull", "Zonotope", "*****", "?"],
    *["#", "# ", '"', '""', "'", "x", "Total", "NA", "Unnamed: 0", "sep=;", "sep=", "ınf", "İnf"],
)
STRAY_BYTES = (
    *[bytes([byte]) for byte in b"\0\t\n\r\x0b\x0c\x1a\x1c \"#%'*,-./;e|\x81\xa0\xff"],
    *[character.encode() for character in "\ufeff\x85\xa0\u2028−∞"],
)
NAMES = ("x", "flour", "EX_glc(e)", "2-propanol", "13dpg_c", "Na", "µ", "crème", "V1", "PGI")


class Polyhedron(NamedTuple):
    text: str
    kind: str
    rows: np.ndarray
    is_equality: np.ndarray


class Sheet(NamedTuple):
    text: str
    values: list[list[float]]
    names: tuple[str, ...] | None
    row_names: tuple[str, ...] | None


def exact_number(rng: random.Random) -> str:
    whole = rng.randint(-9, 9)
    return rng.choice([f"{whole}", f"{whole}/{rng.randint(1, 99)}", repr(rng.gauss(0, 10))])


def random_polyhedron(rng: random.Random) -> Polyhedron:
    kind = rng.choice(["inequalities", "points", "rays", "zonotope"])
    count, dim = rng.randint(1, 6), rng.randint(1, 3)
    first = {"inequalities": [exact_number(rng) for _ in range(count)], "rays": ["0", "1"]}
    rows = [
        [rng.choice(first.get(kind, ["1"])), *(exact_number(rng) for _ in range(dim))]
        for _ in range(count)
    ]
    may_be_linear = [kind == "inequalities" or row[0] == "0" for row in rows]
    is_equality = np.array([may and rng.random() < 0.2 for may in may_be_linear])
    keyword = {"inequalities": "H-representation", "zonotope": "Zonotope"}
    above = [rng.choice(["", "a title", "* begin"]), keyword.get(kind, "V-representation")]
    below = [rng.choice(["", "incidence", "maxdepth 3"])]
    if is_equality.any():
        numbers = " ".join(map(str, np.flatnonzero(is_equality) + 1))
        rng.choice([above, below]).append(f"linearity {is_equality.sum()} {numbers}")
    size = f"{rng.choice([count, '*****'])} {dim + 1} {rng.choice(['real', 'rational'])}"
    body = [rng.choice([" ", "\t", "\n", " * a remark\n"]).join(row) for row in rows]
    text = rng.choice(["\n", "\r\n", "\r"]).join([*above, "begin", size, *body, "end", *below])
    values = np.array([[float(Fraction(word)) for word in row] for row in rows])
    return Polyhedron(text, kind, values, is_equality)


def random_sheet(rng: random.Random) -> Sheet:
    """Whole numbers start at 4, since 0, 1, 2, ... may be a numbering."""
    count, width = rng.randint(1, 5), rng.randint(1, 4)
    delimiter = rng.choice(",;\t| ")
    values = [
        [rng.choice([rng.randint(4, 99), rng.gauss(0, 10), -1e-20, np.inf]) for _ in range(width)]
        for _ in range(count)
    ]
    names = tuple(rng.sample(NAMES, width)) if rng.random() < 0.7 else None
    row_names = tuple(rng.sample(NAMES, count)) if names and rng.random() < 0.5 else None
    has_commas = delimiter in ";\t" and rng.random() < 0.5
    rows = [[repr(x).replace(".", "," if has_commas else ".") for x in row] for row in values]
    quoted = rng.choice(["{}", '"{}"']).format
    if row_names:
        rows = [[quoted(name), *row] for name, row in zip(row_names, rows, strict=True)]
    if names:
        corner = [rng.choice(['""', quoted("name")])] if row_names else []
        rows.insert(0, [*corner, *map(quoted, names)])
    lines = [delimiter.join(row) for row in rows]
    if rng.random() < 0.2:
        lines.append("# made by a script, at some time in the month of May")
    if (has_commas and width == 1) or rng.random() < 0.1:
        lines.insert(0, f"sep={delimiter}")
    ending = rng.choice(["\n", "\r\n", "\r"])
    return Sheet(ending.join(lines) + rng.choice(["", ending]), values, names, row_names)


def damaged(rng: random.Random, text: str) -> bytes:
    data = text.encode()
    for _ in range(rng.randint(1, 3)):
        data = rng.choice([_with_lines_moved, _with_words_moved, _with_odd_word, _cut])(rng, data)
    return data


def _moved(rng: random.Random, parts: list[bytes], step: int) -> bytes:
    """Of every `step`-th part, one is dropped, doubled, or swapped with another."""
    places = range(0, len(parts), step)
    one, other = rng.choice(places), rng.choice(places)
    match rng.choice(["drop", "double", "swap"]):
        case "drop":
            del parts[one : one + rng.randint(1, step)]
        case "double":
            parts[one:one] = parts[one : one + step]
        case "swap":
            parts[one], parts[other] = parts[other], parts[one]
    return b"".join(parts)


def _words_and_gaps(data: bytes) -> list[bytes]:
    return re.split(rb"([\s,;|]+)", data)


def _with_lines_moved(rng: random.Random, data: bytes) -> bytes:
    return _moved(rng, data.splitlines(keepends=True) or [b""], 1)


def _with_words_moved(rng: random.Random, data: bytes) -> bytes:
    return _moved(rng, _words_and_gaps(data), 2)


def _with_odd_word(rng: random.Random, data: bytes) -> bytes:
    parts = _words_and_gaps(data)
    parts[rng.randrange(0, len(parts), 2)] = rng.choice(ODD_WORDS).encode()
    return b"".join(parts)


def _cut(rng: random.Random, data: bytes) -> bytes:
    """The file ends there, or goes on after stray bytes."""
    at = rng.randint(0, len(data))
    return data[:at] + (rng.choice(STRAY_BYTES) + data[at:] if rng.random() < 0.7 else b"")
