"""Every public function on a tiny, a usual and a ten times larger input."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..cases.calls import jobs
from ..isolation import NoResultError, collect, peak_gigabytes
from ..options import Options
from ..report import Table, attributed
from ..timing import wall_timed

LIMIT_SECONDS = 60
# A call that takes longer is timed only once.
REPEATED_SECONDS = 1.0


def timings(name: str, folder: Path) -> Iterator[str]:
    """The cells of one row. This runs in a process of its own, which has the shortcuts on."""
    sizes, make = jobs(folder)[name]
    for size in sizes:
        call = make(size)
        seconds = wall_timed(call)[0]
        if seconds < REPEATED_SECONDS or size == sizes[0]:
            seconds = min(seconds, wall_timed(call)[0])
        yield attributed(1e3 * seconds, f"{size:,}")
    yield f"{peak_gigabytes():.2f}"


def run(options: Options) -> None:
    table = Table(
        "Growth",
        "Milliseconds on two cores with default settings, shortcuts and preparation included; the "
        "best of two calls, if they are short. The size, in brackets, is the dimension unless the "
        "job names another. Memory is the peak of the whole process.",
        ["Job", "Tiny", "Usual", "Ten times", "GB"],
    )
    with tempfile.TemporaryDirectory() as folder:
        for name in options.select(jobs(Path(folder))):
            try:
                table.row(name, *collect(partial(timings, name, Path(folder)), LIMIT_SECONDS))
            except NoResultError as reason:
                table.row(name, reason)
