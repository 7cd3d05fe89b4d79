"""The command line: ``python -m benches.calibration [pattern ...]``."""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from ..__main__ import BLAS_THREAD_VARIABLES


def make_parser(full_seeds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benches.calibration",
        description="Check that 95% intervals cover exact answers. Exits with 1 if they do not.",
    )
    add = parser.add_argument
    add("patterns", nargs="*", metavar="pattern", help="such as 'chain/7', 'chain/*' or 't-*'")
    add("--problems", type=int, metavar="N", help="of each kind (default: the kind's own number)")
    add(
        "--seeds", type=int, default=full_seeds, metavar="N", help="a problem (default %(default)s)"
    )
    add("--base-seed", type=int, default=0, metavar="N", help="another draws other problems")
    add("--processes", type=int, metavar="N", help="default: one a core")
    add("--worst", type=int, default=10, metavar="N", help="problems a list (default %(default)s)")
    add("--list", action="store_true", help="name the kinds, with their numbers of problems")
    add("--show", action="store_true", help="print the problems' inputs, and run nothing")
    return parser


def main() -> None:
    # Each process has one core. NumPy reads these when first imported.
    os.environ.update(dict.fromkeys(BLAS_THREAD_VARIABLES, "1"))
    from . import kinds, runs, tables, verdict

    parser = make_parser(verdict.FULL_SEEDS)
    given = parser.parse_args()
    for name, least in {"problems": 1, "seeds": 1, "base_seed": 0, "processes": 1}.items():
        if (value := getattr(given, name)) is not None and value < least:
            parser.error(f"--{name.replace('_', '-')} must be at least {least}")
    try:
        names = kinds.select(given.patterns, given.problems)
    except ValueError as error:
        parser.error(f"{error}; see --list")
    if given.list:
        for name, kind in kinds.KINDS.items():
            print(name, kind.problems)
        return
    if given.show:
        print(*(f"# {name}\n{kinds.build(name, given.base_seed)}" for name in names), sep="\n\n")
        return
    print(f"# Calibration\n\nBase seed {given.base_seed}, {given.seeds} seeds a problem.")
    run = partial(runs.run_named, base_seed=given.base_seed, seeds=given.seeds)
    pool = ProcessPoolExecutor(given.processes, get_context("spawn"))
    try:
        records = tables.print_kinds(pool.map(run, names))
    finally:
        pool.shutdown(cancel_futures=True)
    criteria = verdict.criteria(records, is_default=not given.patterns and not given.problems)
    tables.print_problems(records, given.worst)
    tables.print_shortcuts(records)
    tables.print_verdict(records, criteria)
    raise SystemExit(0 if all(criterion.met for criterion in criteria) else 1)


if __name__ == "__main__":
    main()
