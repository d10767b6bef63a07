"""Finding the table in a file: its header, its rows and its dialect."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import pandas as pd

from causalgp.errors import InputError
from causalgp.tables.options import Options
from causalgp.tables.read.contents import contents
from causalgp.tables.read.numbers import decimal_marks, is_missing, read_numbers
from causalgp.tables.read.rows import SAMPLE, Rows, is_value, rows_in
from causalgp.tables.write import unguarded

_UNIT = re.compile(
    r"[(\[].*[)\]]|[°%].?|\w{1,4}/\w{1,3}|[kMmchuµ]?([smgVAWlLJN]|Pa|bar|Wh|Hz|mol)|[CK-]|USD|EUR"
    r"|(?i:h|min|sec|deg ?[cf]?|rpm|pp[mb]|psi|lux|units?|yyyy.*|dd\W.*|hh:.*)"
)
_DATED = re.compile(r"(19|20)\d\d([-/ ]?[QM]\d\d?|[-/]\d\d([-/]\d\d.*)?)?|\d\d?[./]\d\d?[./](19|20)\d\d")


@dataclass(frozen=True)
class Cells:
    """A table as text: `frame` has the header as columns, line numbers as index and "" for a blank."""

    name: str
    frame: pd.DataFrame
    separator: str | None  # None for a workbook
    decimal: str | None  # None where the file doesn't show it
    header: int | None  # the header's line
    sheet: str | None
    empty: tuple[int, ...]  # lines under the header whose cells are all empty; they are not in `frame`
    notes: tuple[str, ...]
    short: tuple[int, ...] = ()  # the few lines, if any, that have fewer cells than all the others
    cut: int | None = None  # the last line, if it is one of them and stops without a line break
    encoding: str | None = None  # the codec that the text was read with
    typed: bool = False  # whether every row is known to be data, and columns of numbers are floats already

    def numbers(self, column: str, missing: Collection[str] = ()) -> pd.Series:
        """A column as floats, NaN where it says "missing". Any other text is an error."""
        texts = self.frame[column]
        values, unread = read_numbers(texts, self.decimal, self.name, missing)
        if unread.any():
            line = texts.index[unread.argmax()]
            raise InputError(
                f"{self.name}, line {line}: {texts[line]!r} in {column!r} is not a number. "
                "Correct or clear it."
            )
        return pd.Series(values, texts.index, name=column)


def read_cells(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    expect: Collection[str] = (),
    encoding: str | None = None,
) -> Cells:
    """Read a CSV, TSV or workbook as text cells.

    `header` is the header's line number, or 0 if there is none. Where some names are known, `expect` them:
    the header is then the row that has most of them, and every row under it is kept.
    """
    path = Path(path)
    return cells_in(
        *contents(path),
        path.name,
        Options(sheet=sheet, decimal=decimal, header=header, encoding=encoding),
        expect,
    )


def cells_in(raw: bytes, suffix: str, name: str, options: Options, expect: Collection[str] = ()) -> Cells:
    """The same for a file's bytes."""
    decimal, header = options.decimal, options.header
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    rows, separator, sheet = rows_in(raw, suffix, name, options.sheet, options.encoding)
    filled = rows.grid[:, 0] != ""
    filled[~filled] = (rows.grid[~filled] != "").any(axis=1)
    head = rows.take(np.flatnonzero(filled)[:SAMPLE]).by_line()
    if not head:
        raise InputError(f"{name} is empty.")
    if header and header not in head:
        raise InputError(f"{name} has nothing on line {header}, so that can't be the header.")
    if searched := header is None and not expect:
        header, first = _find_header(head)
    else:
        header = _expected_header(head, expect, name) if header is None else header
        first = header + 1
    skipped = [line for line in head if line < first and line != header]
    notes = [f"Skipped as titles or units: line {', '.join(map(str, skipped))}."] if skipped else []
    if rows.encoding == "cp1252" and not options.encoding:
        notes.append(
            "It is not Unicode, so it was read as Windows-1252. If names or words look wrong, "
            "name its encoding, such as cp1251 for Cyrillic (encoding=, --encoding)."
        )
    names, body = head.get(header, ()), rows.take(filled & (rows.lines >= first))
    empty = tuple(rows.lines[~filled & (rows.lines >= first) & (rows.widths > 1)].tolist())
    if searched:
        _refuse_sideways(head, len(body.lines), name)
    if names and not expect:
        names = _aligned(names, body, name)
    frame = _frame(names, body, name)
    decimal = decimal or _decimal(frame, separator)
    short = _short_lines(body, len(names))
    cut = short[-1] if short and short[-1] == rows.lines[-1] and not rows.ended else None
    return Cells(
        name, frame, separator, decimal, header or None, sheet, empty, tuple(notes), short, cut, rows.encoding
    )


def _short_lines(body: Rows, names: int) -> tuple[int, ...]:
    """Lines that lack cells, unless the file has a habit of leaving out the blanks at a line's end."""
    if not len(body.lines):
        return ()
    short = body.lines[body.widths < min(names or np.inf, np.median(body.widths))]
    return tuple(short.tolist()) if len(short) <= max(1, len(body.lines) / 50) else ()


def _refuse_sideways(head: dict[int, tuple[str, ...]], rows: int, name: str) -> None:
    """Refuse a table with one series a row under a row of years or dates."""
    for line, row in list(head.items())[:10]:
        times = [cell for cell in row if _DATED.fullmatch(cell)]
        ordered = times in (sorted(times), sorted(times, reverse=True)) or not times[0].isdigit()
        if len(set(times)) == len(times) >= max(10, 0.8 * len(row)) and ordered and rows < 30 * len(times):
            raise InputError(
                f"{name}, line {line}: the times run across the table, from {times[0]} to {times[-1]}. "
                "Transpose it, so that each time is a row and each series a column."
            )


def _expected_header(head: dict[int, tuple[str, ...]], expect: Collection[str], name: str) -> int:
    wanted = {word.casefold() for word in expect}
    hits = {line: len(wanted & {as_name(cell).casefold() for cell in row}) for line, row in head.items()}
    if not any(hits.values()):
        raise InputError(f"{name} has no header row. Add one with the names {', '.join(map(repr, expect))}.")
    return max(hits, key=lambda line: hits[line])


def _find_header(head: dict[int, tuple[str, ...]]) -> tuple[int, int]:
    """The header's line (0 for none), and the first line of data."""
    lines = list(head)
    values = {line: {at for at, cell in enumerate(row) if is_value(cell)} for line, row in head.items()}
    labels = {
        line: {at for at, cell in enumerate(row) if not is_missing(cell)} - values[line]
        for line, row in head.items()
    }
    lower = lines[len(lines) // 2 :]
    value_count = Counter(at for line in lower for at in values[line])
    label_count = Counter(at for line in lower for at in labels[line])
    numeric = {at for at, count in value_count.items() if count > label_count[at]}
    used = set(value_count) | set(label_count)

    def is_data(line: int) -> bool:
        lone = len(used) > 1 and sum(map(bool, head[line])) == 1 and len(head[line]) == 1
        return not lone and len(values[line] & numeric) > len(labels[line] & numeric)

    def distinct(line: int) -> int:
        return len({cell for at, cell in enumerate(head[line]) if at in used and cell})

    first = next(filter(is_data, lines), None)
    if first is None:
        return lines[0], lines[0] + 1
    above = [line for line in lines if line < first and 2 * (distinct(line) + 1) > len(used)]
    above = [line for line in above if distinct(line) > 1 or len(head[line]) >= len(used)]
    if not above:
        named = min(numeric) in labels[first] or _numbered(head[first])
        return (first, first + 1) if named else (0, first)
    header = max(above, key=lambda at: (distinct(at), not values[at], not _is_units(head[at]), at))
    # A row with any value in it is data, however odd: it must not be dropped as a row of units.
    return header, next(line for line in lines if line > header and (values[line] & numeric or line == first))


def _numbered(row: tuple[str, ...]) -> bool:
    """Whether a row is a header of column numbers, as pandas writes for an array."""
    cells = [cell for cell in row if cell]
    return (
        len(cells) > 1 and cells == [str(at) for at in range(len(cells))] and (len(cells) > 2 or not row[0])
    )


def _is_units(row: tuple[str, ...]) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in row) >= sum(map(bool, row))


def _aligned(names: tuple[str, ...], body: Rows, name: str) -> tuple[str, ...]:
    """The header, once sure that no stray separator has pushed a row's cells under the wrong names."""
    if names[0] in ("#", "%") and body.widths.max(initial=0) == len(names) - 1:
        return names[1:]  # a comment sign among spaces, as NumPy and gnuplot write a header
    width = len(names)
    long = np.flatnonzero(body.widths > width)
    long = long[np.array([any(map(_is_content, row)) for row in body.grid[long, width:]], bool)]
    if len(long) and list(body.grid[:, 0]) == [str(at + 1) for at in range(len(long))]:
        return ("", *names)  # R writes no name over its row numbers
    if len(long):
        raise InputError(
            f"{name}, line {body.lines[long[0]]}: {body.widths[long[0]]} cells under {width} names. "
            "Put quotes around cells that hold the separator, or name every column."
        )
    return names


def _is_content(cell: str) -> bool:
    return bool(cell.strip(",;"))


def as_name(cell: str) -> str:
    """A cell as the name of a series, with one spelling of accents and spaces."""
    return " ".join(unicodedata.normalize("NFC", unguarded(cell)).split())


def _frame(names: tuple[str, ...], body: Rows, name: str) -> pd.DataFrame:
    columns: dict[str, np.ndarray] = {}
    guarded = "'" in "".join(body.grid.ravel().tolist())
    for at, (texts, cell) in enumerate(zip(body.grid.T, chain(names, repeat("")))):
        if not _is_content(cell) and not any(map(_is_content, texts)):
            continue
        label = as_name(cell) or f"column {at + 1}"
        if label in columns:
            raise InputError(f"{name} has two columns named {label!r}. Rename one.")
        columns[label] = np.array(list(map(unguarded, texts)), object) if guarded else texts
    return pd.DataFrame(columns, pd.Index(body.lines, name="line"), dtype=object)


def _decimal(frame: pd.DataFrame, separator: str | None) -> str | None:
    sample = frame.iloc[:: max(1, frame.size // 3000)]
    marks = decimal_marks(sample.to_numpy().ravel())
    if len(marks) == 1:
        return marks.pop()
    # Without proof a point is a decimal point, except among semicolons, which go with decimal commas.
    commas = any("," in text and is_value(text) for text in sample.to_numpy().ravel())
    return None if marks or commas or separator == ";" else "."
