"""An R process that holds a Gaussian box and times expressions by its own clock."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..cases.gaussians import Case
from ..isolation import NoResultError

# R reports CPU time in whole milliseconds.
CLOCK_TICK = 1e-3


@dataclass(frozen=True)
class Session:
    process: subprocess.Popen[str]
    exchange: Path

    def evaluate(self, expression: str) -> tuple[float, np.ndarray]:
        """CPU seconds, and the value flattened by columns."""
        print(expression, file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline().strip()
        if not reply or reply.startswith("error"):
            raise RuntimeError(reply.removeprefix("error ") or "R stopped")
        return max(float(reply), CLOCK_TICK), np.fromfile(self.exchange)

    def assign(self, name: str, values: np.ndarray) -> None:
        values.astype(float).T.tofile(self.exchange)
        numbers = f"readBin(exchange, 'double', {values.size})"
        self.evaluate(f"{name} <- drop(matrix({numbers}, nrow = {len(values)}))")


@contextmanager
def attached(package: str) -> Iterator[Session]:
    """R with the package attached."""
    if (rscript := shutil.which("Rscript")) is None:
        raise NoResultError("R not installed")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with TemporaryDirectory() as folder:
        exchange = Path(folder, "numbers")
        command = [rscript, Path(__file__).with_name("session.R"), exchange]
        with subprocess.Popen(command, **pipes) as process:
            r = Session(process, exchange)
            _, [found] = r.evaluate(f"suppressWarnings(suppressMessages(require({package})))")
            if not found:
                raise NoResultError(f"{package} not installed")
            yield r


@contextmanager
def session(package: str, case: Case) -> Iterator[Session]:
    """The same, with the case in ``lower``, ``upper`` and ``sigma``."""
    with attached(package) as r:
        for name, values in {"lower": case.lower, "upper": case.upper, "sigma": case.cov}.items():
            r.assign(name, values)
        yield r
