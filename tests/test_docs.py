"""The code in the manual and in the docstrings runs."""

import doctest
import importlib
import pkgutil
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

import convexmeasure as cm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These are too large for the `test` extra.
MISSING = [name for name in ("torch", "pymc") if find_spec(name) is None]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.M | re.S):
        if not any(f"import {name}" in block for name in MISSING):
            exec(compile(block, str(page), "exec"), namespace)
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_docstrings():
    names = [found.name for found in pkgutil.walk_packages(cm.__path__, "convexmeasure.")]
    names = [name for name in names if not any(missing in name for missing in MISSING)]
    modules = [importlib.import_module(name) for name in names if not name.endswith("__main__")]
    results = [doctest.testmod(module) for module in modules]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 20


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in cm.__all__ if not re.search(rf"`(cm\.)?{name}\b", reference)] == []
