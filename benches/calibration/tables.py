"""The tables of a study."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from ..report import Table
from .kinds import kind_of
from .runs import FAR_STDERRS, Record
from .verdict import Criterion, Tally, fails


def percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"


def signed(figure: float | None) -> str | None:
    return None if figure is None else f"{figure:+.2f}"


def methods(records: Sequence[Record]) -> str:
    """Each method that ran, with the number of problems on which it did."""
    counts = Counter(m for record in records for m in {run.method for run in record.runs})
    return ", ".join(f"{method} {count}" for method, count in sorted(counts.items()))


def print_kinds(arriving: Iterable[Record]) -> list[Record]:
    """Print a row as each kind ends, and return all the records."""
    caption = (
        "Methods are those that ran, with their numbers of problems. Coverage is of the 95% "
        "interval, in converged runs of random problems. Bias is a problem's mean error in "
        f"standard errors, averaged over the kind. Far off is by more than {FAR_STDERRS} of them, "
        "in any run that converged or has a finite interval."
    )
    columns = (
        "kind", "random", "deterministic", "methods", "coverage", "least", "bias",
        "not converged", "far off", "failed", "CPU s", "references, s",
    )  # fmt: skip
    table, everything = Table("By kind", caption, columns), []
    for kind, group in groupby(arriving, lambda record: kind_of(record.name)):
        records = list(group)
        everything += records
        total, each = Tally(records), [Tally([record]) for record in records]
        biases = [tally.bias for tally in each if tally.bias is not None]
        table.row(
            kind,
            total.problems,
            len(records) - total.problems,
            methods(records),
            percent(total.coverage),
            percent(min((tally.coverage for tally in each if tally.converged), default=None)),
            signed(statistics.fmean(biases) if biases else None),
            total.runs - total.converged,
            total.far_off,
            sum(map(fails, records)),
            round(sum(record.run_seconds for record in records), 2),
            round(sum(record.reference_seconds for record in records), 2),
        )
    return everything


def print_shortcuts(records: Sequence[Record]) -> None:
    columns = (
        "shortcuts",
        "random",
        "deterministic",
        "runs",
        "coverage",
        "not converged",
        "far off",
    )
    table = Table("By shortcuts", "Users run with shortcuts on.", columns)
    for label, setting in (("on", True), ("off", False)):
        chosen = [record for record in records if record.shortcuts == setting]
        total = Tally(chosen)
        table.row(
            label,
            total.problems,
            len(chosen) - total.problems,
            total.runs,
            percent(total.coverage),
            _unconverged(total),
            total.far_off,
        )


def print_problems(records: Sequence[Record], count: int) -> None:
    """The faults, and the problems that are worst by each criterion."""
    table = Table("Faults", "Each fails the study.", ("problem", "description", "fault"))
    for record in records:
        if record.fault:
            table.row(record.name, record.description, record.fault)
    tallies = {record.name: Tally([record]) for record in records}
    rankings = {
        "Least coverage": lambda record: 1.0 - (_coverage(tallies[record.name])),
        "Most runs far off": lambda record: tallies[record.name].far_off,
        "Most runs not converged": lambda record: _unconverged(tallies[record.name]),
        "Slowest": lambda record: record.run_seconds,
    }
    columns = (
        "problem", "description", "ran", "coverage", "mean / RMS error", "RMS error / stderr",
        "not converged", "far off", "ms a run", "met",
    )  # fmt: skip
    for title, badness in rankings.items():
        table = Table(title, f"At most {count} problems.", columns)
        for record in sorted(filter(badness, records), key=badness, reverse=True)[:count]:
            tally = tallies[record.name]
            table.row(
                record.name,
                record.description,
                ", ".join(sorted({run.method for run in record.runs})),
                percent(tally.coverage),
                signed(tally.bias_share),
                tally.overconfidence,
                _unconverged(tally),
                tally.far_off,
                1000 * record.run_seconds / max(len(record.runs), 1),
                not fails(record),
            )


def _coverage(tally: Tally) -> float:
    return 1.0 if tally.coverage is None else tally.coverage


def _unconverged(tally: Tally) -> int:
    return tally.runs - tally.converged


def print_verdict(records: Sequence[Record], criteria: Sequence[Criterion]) -> None:
    total = Tally(records)
    seconds = sum(record.run_seconds + record.reference_seconds for record in records)
    caption = (
        f"{total.problems} random problems with {total.runs:,} runs, and "
        f"{len(records) - total.problems} deterministic ones, in {seconds:.0f} CPU seconds. "
        "A smaller study than the default has its thresholds widened by the binomial law."
    )
    table = Table("Verdict", caption, Criterion._fields)
    for criterion in criteria:
        table.row(*criterion)
