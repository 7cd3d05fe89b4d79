"""Figures of peers that are not run here, most because no registry offers them.

They were recorded on one AMD EPYC core (AVX2), from the peers' sources at full optimisation, as
the best of several settings, and are good to a factor of 2. volesti is its October 2024 source,
with cooling balls. PDMP is the code of Chevallier, Cazals and Fearnhead (2022).
"""

from dataclasses import dataclass
from functools import cache

from .scipy_mvn import yardstick_seconds

# What `yardstick_seconds` gave on the recording core, with SciPy 1.17.1.
YARDSTICK_SECONDS = 1.7


@cache
def slowness() -> float:
    """How many times slower this machine is than the recording one."""
    # The best of five, since a slow yardstick flatters every ratio.
    return min(yardstick_seconds() for _ in range(5)) / YARDSTICK_SECONDS


def caption() -> str:
    return (
        "Recorded figures come from another machine and the default seeds, are good to a factor "
        f"of 2, and are scaled by a SciPy call that takes {slowness():.2f} times as long here."
    )


@dataclass(frozen=True)
class Record:
    figure: float
    peer: str

    def as_time(self) -> float:
        """The figure on this machine, if it grows with time."""
        return self.figure * slowness()

    def as_rate(self) -> float:
        """The figure on this machine, if it is per second."""
        return self.figure / slowness()


VOLUME_COST = {
    "cross-10": Record(7.0e-5, "volesti"),
    "cube-20": Record(2.0e-5, "volesti"),
    "skewed-product-20": Record(1.8e-4, "volesti"),
    "simplex-50": Record(2.5e-3, "volesti"),
    "skewed-fence-50": Record(3.1e-3, "volesti"),
    "random-50": Record(5.2e-3, "volesti"),
    "order-64": Record(7.4e-3, "volesti"),
    "birkhoff-10": Record(3.8e-2, "PDMP"),
    "cube-100": Record(2.1e-2, "volesti"),
    "simplex-100": Record(5.7e-2, "PDMP"),
    "rotated-product-100": Record(7.9e-2, "PDMP"),
    "skewed-cut-cube-100": Record(0.12, "PDMP"),
    "random-100": Record(0.13, "PDMP"),
    # One run of 96 s, its error taken as at 100 dimensions.
    "rotated-product-200": Record(0.6, "PDMP, one run"),
}

# No peer gets tableau-6x6 right.
GAUSSIAN_COST = {
    "two-factor-5": Record(1.6e-15, "mvn-moments"),
    # This and random-walk-100 are with one sequence and fast normal functions. They were
    # recorded as 3.4e-13 and 2.0e-8 on a core whose yardstick took 1.37 s.
    "random-10": Record(4.2e-13, "pedmod"),
    "two-factor-tail-20": Record(2.3e-11, "pedmod"),
    "weyl-a-20": Record(5.4e-9, "pedmod"),
    "random-orthant-30": Record(1.2e-8, "pedmod"),
    "autoregressive-50": Record(1.0e-7, "mvn-moments"),
    "equicorrelated-100": Record(1.2e-6, "pedmod"),
    "random-walk-100": Record(2.5e-8, "pedmod"),
    "random-orthant-100": Record(1.1e-6, "pedmod"),
    "two-factor-250": Record(2.6e-5, "pedmod"),
    "spatial-400": Record(2.9e-4, "pedmod"),
    "autoregressive-1000": Record(3.8e-4, "VeccTMVN"),
    "weyl-e8": Record(9.1e-10, "pedmod"),
    "weyl-b-50": Record(6.0e-6, "TruncatedNormal"),
    "zigzag-100": Record(7.5e-5, "pedmod"),
    "random-50-in-300": Record(2.1e-9, "pedmod"),
    "tableau-3x3": Record(2.2e-7, "mvtnorm"),
}

# Recorded as 1.2e-3, 1.7e-2, 3.7, 3.9 and 5 on a core whose yardstick took 1.37 s. No peer gets the
# lattices with signs right.
FIELD_COST = {
    "lattice-2500": Record(1.5e-3, "VeccTMVN"),
    "lattice-10k": Record(2.1e-2, "excursions"),
    "lattice-100k": Record(4.6, "excursions"),
    "strip-10k": Record(4.8, "excursions"),
    "scattered-10k": Record(6.2, "VeccTMVN"),
}

# Per point and dimension, by dimension. pedmod uses a seven-digit quantile.
KERNEL_NANOSECONDS = {
    10: Record(18, "pedmod"),
    100: Record(29, "pedmod"),
    1000: Record(122, "pedmod"),
}

BATCH_ROWS_PER_SECOND = {
    2: Record(2_200_000, "pybhatlib, exact"),
    3: Record(46_000, "approxcdf, exact"),
    4: Record(7_300, "pedmod, error 7e-5"),
    5: Record(3_900, "pedmod, error 9e-5"),
    10: Record(795, "mvn-moments, error 2e-4"),
}

# Bulk effective sizes only, which flatters the peer.
EFFECTIVE_DRAWS_PER_SECOND = {
    "cube-100": Record(31_800, "volesti"),
    "simplex-100": Record(9_550, "hopsy"),
    "birkhoff-10": Record(7_180, "hopsy"),
    "e_coli_core": Record(21_400, "volesti"),
    "iJO1366": Record(76, "volesti"),
    "random-orthant-10": Record(418_000, "tmvtnorm, median coordinate"),
    "random-orthant-100": Record(21_000, "tmvtnorm, median coordinate"),
    "equicorrelated-100": Record(9_000, "hdtg"),
}

# From the loaded iJO1366 model to 1,000 effective samples: rounding, then sampling.
MODEL_TO_SAMPLES_SECONDS = Record(178 + 13, "PolyRound and volesti")
