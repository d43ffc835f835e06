"""How small and how large a table may be."""

from doselab.models.errors import InputError

MIN_ROWS = 20
MIN_CLUSTERS = 10
MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000  # of the design, where a category has one for each level but its first
MAX_CELLS = 500_000_000  # rows times those columns: 4 GB as one array


def check_size(rows: int, columns: int, cause: str = "") -> None:
    """Refuse a table past the limits. Readers call it before they load, or as they go."""
    if rows > MAX_ROWS:
        raise InputError(f"The table has over {MAX_ROWS:,} rows, which is the limit. Fit a random sample.")
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{columns:,} columns are in use{cause}, and the limit is {MAX_COLUMNS:,}. "
            "Name fewer covariates, or merge the levels of a category."
        )
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows by {columns:,} columns{cause} is past the limit of {MAX_CELLS:,} cells. "
            "Fit a random sample of the rows, name fewer covariates, or merge the levels of a category."
        )
