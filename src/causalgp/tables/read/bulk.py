"""Tables whose numbers need not pass through Python one by one: long, tidy text files, and Parquet."""

import io
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from causalgp.errors import InputError
from causalgp.tables.limits import check_size
from causalgp.tables.options import Options
from causalgp.tables.read.cells import Cells, cells_in
from causalgp.tables.read.columns import as_text, is_text
from causalgp.tables.read.contents import PARQUET, WORKBOOKS, contents, decoded
from causalgp.tables.read.frames import as_frame
from causalgp.tables.read.numbers import MISSING, read_numbers
from causalgp.tables.read.rows import is_value
from causalgp.tables.write import unguarded

HEAD = 300_000  # bytes that decide the layout of a longer file


def table_cells(path: Path, options: Options) -> Cells:
    """A file's cells, `typed` where that is the quicker way to the same table."""
    raw, suffix = contents(path)
    if suffix in PARQUET:
        return _parquet(raw, path.name)
    if suffix not in WORKBOOKS and len(raw) > 2 * HEAD:
        with suppress(ValueError):  # whatever is wrong, the careful reader then names it, with its line
            return _tidy(raw, path.name, options)
    return cells_in(raw, suffix, path.name, options)


def _tidy(raw: bytes, name: str, options: Options) -> Cells:
    """Read the start with care, and all rows with pandas. Raises ValueError unless all are like the first."""
    encoding = "utf-8"
    if options.encoding or not raw.isascii():
        text, encoding = decoded(raw, options.encoding, name)
        if encoding == "cp1252" and not options.encoding and raw[:HEAD].isascii():
            raise ValueError  # the start would not show that an encoding was assumed
        raw = text.encode()
    start = raw[: raw.rindex(b"\n", 0, HEAD) + 1]
    head = cells_in(start.decode().encode(encoding), "", name, options)
    if head.frame.empty or head.short or head.empty or not head.decimal or head.separator in (None, " "):
        raise ValueError
    first, names, separator = head.frame.index[0], list(head.frame), str(head.separator)
    body = raw[sum(map(len, start.splitlines(keepends=True)[: first - 1])) :].rstrip(b"\r\n")
    rows, last = body.count(b"\n") + 1, body[body.rindex(b"\n") + 1 :].decode()
    check_size(rows, len(names), name)
    if body.count(separator.encode()) != rows * (len(names) - 1) or b"\0" in body:
        raise ValueError
    words = [mark for mark in options.missing if isinstance(mark, str)]
    written = [options.group, options.pivot]  # labels and formatted times count as they are written
    if options.time_format:
        written += [options.time] if isinstance(options.time, str) else options.time or names[:1]
    numeric = [
        column
        for column, texts in head.frame.items()
        if column not in written and not read_numbers(texts[:200], head.decimal, name, words)[1].any()
    ]
    blanks = [*words, "NaN", *MISSING, *map(str.upper, MISSING)]
    frame = pd.read_csv(
        io.BytesIO(body),
        sep=separator,
        decimal=head.decimal,
        names=names,
        index_col=False,
        dtype={column: float if column in numeric else object for column in names},
        na_values=dict.fromkeys(numeric, blanks),
        keep_default_na=False,
        skipinitialspace=True,
    )
    texts = [column for column in names if column not in numeric]
    # Totals and remarks under the table, blank lines, and rows of empty cells all need the careful reader.
    if len(frame) != rows or not is_value(last.split(separator)[0].strip('" ')) or not numeric:
        raise ValueError
    frame.index = pd.Index(first + np.arange(rows), name="line")
    for column in texts:
        frame[column] = as_text(frame[column])
        if b"'" in body:
            frame[column] = frame[column].map(unguarded).astype(object)
    if frame.loc[frame[numeric].isna().all(axis=1), texts].eq("").all(axis=1).any():
        raise ValueError
    return replace(head, frame=frame, typed=True)


def _parquet(raw: bytes, name: str) -> Cells:
    try:
        frame = pd.read_parquet(io.BytesIO(raw))
    except ImportError:
        raise InputError(
            f"{name} is a Parquet file, which needs pyarrow. Install that: pip install pyarrow"
        ) from None
    except (ValueError, OSError) as error:
        raise InputError(f"{name} is not a readable Parquet file ({error}). Export it again.") from None
    frame = as_frame(frame)
    if frame.index.name is not None or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index()
    frame.index = pd.RangeIndex(1, len(frame) + 1, name="line")
    for label, column in frame.items():
        if is_text(column) and column.dtype != "category":
            frame[label] = as_text(column)
    return Cells(name, frame, None, ".", None, None, (), (), typed=True)
