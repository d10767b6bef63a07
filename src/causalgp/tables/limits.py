"""How large a table may be."""

from causalgp.errors import InputError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 500
MAX_CELLS = 50_000_000
MAX_BYTES = 1_000_000_000
MAX_LAGS = 200


def check_size(rows: int, columns: int, what: str = "The table") -> None:
    """Refuse a table that is past a limit."""
    for count, limit, unit, remedy in (
        (rows, MAX_ROWS, "rows", "Use a shorter period or a coarser step."),
        (columns, MAX_COLUMNS, "columns", "Keep fewer series, one per column, with one row per time."),
        (rows * columns, MAX_CELLS, "cells", "Keep fewer columns or rows."),
    ):
        if count > limit:
            raise InputError(f"{what} has {count:,} {unit}; the limit is {limit:,}. {remedy}")
