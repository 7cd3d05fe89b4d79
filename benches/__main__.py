"""The command line: ``python -m benches [suite ...]``."""

import argparse
import importlib
import os
from pathlib import Path

from .options import Options

SUITES = (
    "kernels",
    "gaussian",
    "volume",
    "scale",
    "batches",
    "comparisons",
    "quadratic",
    "curved",
    "fields",
    "likelihoods",
    "truncated",
    "fits",
    "frameworks",
    "sampling",
    "designs",
    "densities",
    "sparse",
    "variability",
    "oracles",
    "growth",
    "model",
)
BLAS_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def parse_arguments() -> tuple[list[str], Options]:
    parser = argparse.ArgumentParser(
        prog="python -m benches", description="Measure convexmeasure beside its peers."
    )
    parser.add_argument("suites", nargs="*", metavar="suite", help=f"any of {', '.join(SUITES)}")
    parser.add_argument(
        "--case",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="run only these rows; shell-style patterns work",
    )
    parser.add_argument(
        "--seeds", type=int, default=16, metavar="N", help="runs behind each cost (default 16)"
    )
    parser.add_argument("--no-peers", action="store_true", help="use recorded peer figures only")
    parser.add_argument(
        "--fresh", type=int, metavar="SEED", help="draw other members of each random family"
    )
    parser.add_argument("--models", type=Path, metavar="FOLDER", help="of public .mat models")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.suites) - set(SUITES)):
        parser.error(f"no suite named {', '.join(unknown)}; choose from {', '.join(SUITES)}")
    if arguments.seeds < 2:
        parser.error("--seeds must be at least 2, to show a spread")
    if arguments.fresh is not None and arguments.fresh < 0:
        parser.error("--fresh must not be negative")
    options = Options(
        arguments.case, arguments.seeds, not arguments.no_peers, arguments.fresh, arguments.models
    )
    return arguments.suites or list(SUITES), options


def main() -> None:
    suites, options = parse_arguments()
    # Idle BLAS threads spin and would count as CPU time. NumPy reads these when first imported.
    os.environ.update(dict.fromkeys(BLAS_THREAD_VARIABLES, "1"))
    from .library import general_methods

    with general_methods():
        for name in suites:
            importlib.import_module(f"{__package__}.suites.{name}").run(options)
    if unmatched := options.unmatched_patterns():
        raise SystemExit(f"no case matches {', '.join(unmatched)}")


if __name__ == "__main__":
    main()
