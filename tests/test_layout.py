"""The structure of the package, and what users see of it."""

import pickle
from pathlib import Path

from importlinter.cli import lint_imports

import convexmeasure as cm


def test_folders_import_in_one_direction():
    settings = Path(__file__).parents[1] / "pyproject.toml"
    assert lint_imports(config_filename=str(settings), no_cache=True) == 0


def test_public_classes_belong_to_the_package_itself():
    classes = [getattr(cm, name) for name in cm.__all__ if isinstance(getattr(cm, name), type)]
    assert {each.__module__ for each in classes} == {"convexmeasure"}
    assert type(pickle.loads(pickle.dumps(cm.Box([0], [1])))) is cm.Box
