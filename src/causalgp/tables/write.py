"""Writing tables that spreadsheets open rightly and safely."""

import csv
import os
import re
from functools import cache

import numpy as np
import pandas as pd

from causalgp.files import atomic

_FORMULA = re.compile(r"['\s]*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


def write_csv(
    frame: pd.DataFrame,
    path: str | os.PathLike[str],
    *,
    separator: str = ",",
    decimal: str = ".",
    encoding: str = "utf-8-sig",
) -> None:
    """Write a table's columns (not its index), all or nothing, with floats in full precision.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_cells` takes off.
    """
    # The byte-order mark is how Excel recognises UTF-8.
    with atomic(path) as scratch, scratch.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(_guarded(str(name)) for name in frame.columns)
        for start in range(0, len(frame), 100_000):
            part = frame.iloc[start : start + 100_000]
            writer.writerows(zip(*(_cells(column, separator, decimal) for _, column in part.items())))


def unguarded(text: str) -> str:
    """Text as it was before it was guarded against being run as a formula."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _guarded(text: str) -> str:
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _cells(column: pd.Series, separator: str, decimal: str) -> list[object]:
    if column.dtype.kind in "biu" or (column.dtype.kind == "f" and (separator, decimal) == (",", ".")):
        return column.to_numpy(object, na_value="").tolist()  # the writer spells plain numbers

    guarded = cache(_guarded)

    def text(value: object) -> str:
        if not isinstance(value, float | np.floating):
            return guarded(str(value))
        written = str(value)
        if (separator, decimal) != (",", ".") and written[-4:-3] == "." and "e" not in written:
            written += "0"  # 1,2340 can't be taken for thousands
        return written.replace(".", decimal)

    values = column.astype(str) if column.dtype.kind == "M" else column
    return ["" if blank else text(value) for value, blank in zip(values.tolist(), column.isna().tolist())]
