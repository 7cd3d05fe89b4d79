"""The structure of the package and the crate, and what users see of it."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import convexmeasure as cm

ROOT = Path(__file__).parents[1]


def test_folders_import_in_one_direction():
    # In a process of its own, since the linter turns off the loggers of other libraries.
    code = (
        "from importlinter.cli import lint_imports; raise SystemExit(lint_imports(no_cache=True))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout.decode()


def crate_imports():
    """Each file, with the place of its module in `lib.rs` and the places of those that it names."""
    front = (ROOT / "src" / "lib.rs").read_text(encoding="utf-8")
    places = {name: place for place, name in enumerate(re.findall(r"^mod (\w+);", front, re.M))}
    for module, names in re.findall(r"^pub use (\w+)::(.*);", front, re.M):
        places |= dict.fromkeys(re.findall(r"\b[A-Z]\w+", names), places[module])
    for path in (ROOT / "src").rglob("*.rs"):
        if path.name != "lib.rs":
            text = path.read_text(encoding="utf-8")
            named = " ".join(re.findall(r"\bcrate::(\w+|\{[^}]*\})", text))
            own = places[Path(path.relative_to(ROOT / "src").parts[0]).stem]
            yield path, own, {places[name] for name in re.findall(r"(?<![:\w])\w+", named)}


def test_the_modules_of_the_crate_import_in_one_direction():
    files = list(crate_imports())
    assert sum(len(used) for _, _, used in files) > len(files) > 100
    assert [path for path, own, used in files if max(used, default=0) > own] == []


def test_an_executor_knows_every_kind_of_work():
    files = [path for path in (ROOT / "src").rglob("*.rs") if "tests" not in path.parts[-2:]]
    text = "".join(path.read_text(encoding="utf-8") for path in files)
    kinds = set(re.findall(r"^impl.* (?:Estimator|Walk|Work) for (\w{2,})", text, re.M))
    served = (ROOT / "src" / "bindings" / "remote.rs").read_text(encoding="utf-8")
    listed = set(re.findall(r"\w+", "".join(re.findall(r"try_each!\(.*\);", served))))
    # The plain grid walk of `concentration` takes no executor.
    assert kinds - listed == {"Nodes"}


def test_only_the_bindings_know_python():
    files = (ROOT / "src").rglob("*.rs")
    users = {path.parent.name for path in files if "pyo3" in path.read_text(encoding="utf-8")}
    assert users == {"bindings"}


def test_public_classes_belong_to_the_package_itself():
    classes = [getattr(cm, name) for name in cm.__all__ if isinstance(getattr(cm, name), type)]
    assert {each.__module__ for each in classes} == {"convexmeasure"}
    assert type(pickle.loads(pickle.dumps(cm.Box([0], [1])))) is cm.Box
