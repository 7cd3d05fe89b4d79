"""The limits on the size of a body, which are checked before anything large is made."""

from .._inputs.arrays import MAX_ENTRIES

MAX_VARIABLES = 1_000_000
MAX_NONZEROS = 50_000_000
# Dense methods hold several square matrices of this order.
MAX_DENSE_VARIABLES = 20_000


def check_stored_size(variables: int, *, dense_rows: int = 0, nonzeros: int = 0) -> None:
    """Refuse a polytope with too many variables, or too much in its dense or its sparse rows."""
    if variables > MAX_VARIABLES:
        raise ValueError(f"there are {variables:,} variables; the limit is {MAX_VARIABLES:,}")
    if (entries := dense_rows * variables) > MAX_ENTRIES:
        raise ValueError(
            f"{dense_rows:,} dense rows in {variables:,} variables need {8e-9 * entries:,.1f} GB; "
            f"the limit is {MAX_ENTRIES:,} entries, so give them as a SciPy sparse matrix"
        )
    if nonzeros > MAX_NONZEROS:
        raise ValueError(
            f"the sparse rows have {nonzeros:,} non-zeros and need {16e-9 * nonzeros:,.1f} GB; "
            f"the limit is {MAX_NONZEROS:,} non-zeros"
        )


def fits_dense(rows: int, variables: int) -> bool:
    """Whether the dense methods take a problem of that size."""
    return variables <= MAX_DENSE_VARIABLES and rows * variables <= MAX_ENTRIES


def check_size(rows: int, variables: int, user: str = "this kind of body") -> None:
    """Refuse a problem that is too large for `user`, which works with dense matrices."""
    if not fits_dense(rows, variables):
        gigabytes = 8e-9 * (rows + variables) * variables
        raise ValueError(
            f"{user} needs dense matrices, which for {rows:,} rows in {variables:,} variables take "
            f"at least {gigabytes:,.1f} GB; their limits are {MAX_DENSE_VARIABLES:,} variables "
            f"and {MAX_ENTRIES:,} entries"
        )
