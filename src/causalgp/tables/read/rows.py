"""A file's rows as text, before anything is known about what they mean."""

import csv
import io
import re
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from causalgp.errors import InputError
from causalgp.tables.limits import check_size
from causalgp.tables.read.contents import WORKBOOKS, contents, decoded
from causalgp.tables.read.numbers import readings
from causalgp.tables.read.workbooks import sheet_cells

SAMPLE = 300  # rows that decide a file's layout
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_STAMP = re.compile(
    rf"(?=.*\d)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:\d+ days?,? (?=\d)|\d|{_MONTH}|q[1-4][ -])"
    rf"(?:[\d\s./:+-]|{_MONTH}|, |[tzqmw]|[ap]m|utc|gmt| [a-z]{{1,2}}[ds]t| [cemw]e[tz]| mesz)+(?:,\d{{3}})?",
    re.IGNORECASE,
)
_PLAIN = re.compile(r"-?\d+([.,]\d+)?")  # most cells, told at a tenth of the cost
_END = "\0end"


@dataclass(frozen=True)
class Rows:
    """Stripped cells, padded with "" to one width."""

    grid: np.ndarray
    lines: np.ndarray  # the line on which each row starts
    widths: np.ndarray  # how many cells each row had
    ended: bool = True  # whether the last line has its line break
    encoding: str | None = None  # None for a workbook

    def take(self, chosen: np.ndarray) -> Rows:
        """Some of the rows."""
        return Rows(self.grid[chosen], self.lines[chosen], self.widths[chosen], self.ended)

    def by_line(self) -> dict[int, tuple[str, ...]]:
        """Each row as it was written."""
        return {int(line): tuple(row[:width]) for row, line, width in zip(self.grid, self.lines, self.widths)}


def is_value(text: str) -> bool:
    """Whether a cell looks like a number, a date or a time, as opposed to a label."""
    return len(text) < 60 and bool(_PLAIN.fullmatch(text) or readings(text)[0] or _STAMP.fullmatch(text))


def read_rows(
    path: Path, sheet: str | None, encoding: str | None = None
) -> tuple[Rows, str | None, str | None]:
    """A file's rows, its separator (None for a workbook) and the sheet that was read."""
    return rows_in(*contents(path), path.name, sheet, encoding)


def rows_in(
    raw: bytes, suffix: str, name: str, sheet: str | None, encoding: str | None
) -> tuple[Rows, str | None, str | None]:
    """The same for a file's bytes."""
    if suffix in WORKBOOKS:
        table, first, sheet = sheet_cells(raw, name, sheet)
        grid = np.array(table or [[""]], object)
        return Rows(grid, first + np.arange(len(grid)), np.full(len(grid), grid.shape[1])), None, sheet
    check_size(max(raw.count(b"\n"), raw.count(b"\r")) - 1, 1, name)
    text, encoding = decoded(raw, encoding, name)
    try:
        separator = _separator(text)
        return replace(_text_rows(text, separator, name), encoding=encoding), separator, None
    except csv.Error as error:
        raise InputError(f"{name} is not a table ({error}). Look for an unclosed quote.") from None


def _separator(text: str) -> str:
    """The separator under which most of the text falls into numbers and dates."""
    if declared := re.match(r'"?sep=(.)"?\s', text):
        return declared[1]
    lines = list(islice(io.StringIO(text[:300_000], newline=""), SAMPLE))

    def score(separator: str) -> tuple[int, int]:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        cells = [cell.strip() for row in rows if len(row) > 1 for cell in row]
        return sum(len(cell) for cell in cells if is_value(cell)), len(cells)

    scores = {separator: score(separator) for separator in ",;\t|"}
    best = max(scores, key=lambda separator: scores[separator])
    if not scores[best][0] and score(" ")[0] > sum(map(len, lines)) / 3:
        return " "
    lone_decimals = all(re.fullmatch(r"(-?\d+(,\d+)?)?", line.strip()) for line in lines[1:])
    return ";" if best == "," and lone_decimals and lines[1:] and "," not in lines[0] else best


def _text_rows(text: str, separator: str, name: str) -> Rows:
    # A quote that is never closed swallows the end marker, and so shows itself.
    lines = chain(io.StringIO(text, newline=""), [_END])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    cells: list[str] = []
    widths: list[int] = []
    starts, length = [1], text.count("\n")
    for row in reader:
        if len(widths) < SAMPLE:
            check_size(length - 1, len(row), name)
        cells += row
        widths.append(len(row))
        starts.append(reader.line_num + 1)
    if row != [_END]:
        raise InputError(
            f"{name}, line {starts[-2]}: a quote is opened and never closed. Close or remove it."
        )
    counts = np.array(widths[:-1], int)
    check_size(len(counts) - 1, counts.max(initial=1), name)
    filled = np.arange(counts.max(initial=1)) < counts[:, None]
    grid = np.full(filled.shape, "", object)
    grid[filled] = np.fromiter(map(str.strip, cells), object, len(cells) - 1)
    return Rows(grid, np.array(starts[:-2], int), counts, text.endswith(("\n", "\r")))
