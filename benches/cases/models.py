"""Metabolic models that ship with cobra."""

from importlib.resources import files
from typing import Any

MODEL_FILES = {"e_coli_core": "textbook.xml.gz", "iJO1366": "iJO1366.xml.gz"}


FILES = MODEL_FILES | {"salmonella": "salmonella.xml.gz"}


def load_model(name: str) -> Any:
    import cobra

    return cobra.io.read_sbml_model(str(files("cobra") / "data" / FILES[name]))
