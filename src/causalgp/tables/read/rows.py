"""A file's rows as text, before anything is known about what they mean."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import charset_normalizer
import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from causalgp.errors import InputError, unknown_name
from causalgp.tables.limits import MAX_BYTES, check_size
from causalgp.tables.read.numbers import readings

SAMPLE = 300  # rows that decide a file's layout
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_STAMP = re.compile(
    rf"(?=.*\d)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:\d|{_MONTH}|q[1-4][ -])"
    rf"(?:[\d\s./:+-]|{_MONTH}|, |[tzqmw]|[ap]m|utc|gmt| [a-z]{1, 2}[ds]t| [cemw]e[tz]| mesz)+(?:,\d{{3}})?",
    re.IGNORECASE,
)
_END = "\0end"


@dataclass(frozen=True)
class Rows:
    """Stripped cells, padded with "" to one width."""

    grid: np.ndarray
    lines: np.ndarray  # the line on which each row starts
    widths: np.ndarray  # how many cells each row had
    ended: bool = True  # whether the last line has its line break

    def take(self, chosen: np.ndarray) -> "Rows":
        """Some of the rows."""
        return Rows(self.grid[chosen], self.lines[chosen], self.widths[chosen], self.ended)

    def by_line(self) -> dict[int, tuple[str, ...]]:
        """Each row as it was written."""
        return {int(line): tuple(row[:width]) for row, line, width in zip(self.grid, self.lines, self.widths)}


def is_value(text: str) -> bool:
    """Whether a cell looks like a number, a date or a time, as opposed to a label."""
    return len(text) < 60 and bool(readings(text)[0] or _STAMP.fullmatch(text))


def read_rows(path: Path, sheet: str | None) -> tuple[Rows, str | None, str | None]:
    """A file's rows, its separator (None for a workbook) and the sheet that was read."""
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over the limit of {MAX_BYTES // 10**6:,} MB. Export a part of it.")
    if path.suffix.lower() in _WORKBOOKS:
        rows, name = _workbook_rows(path, sheet)
        return rows, None, name
    raw = path.read_bytes()
    check_size(max(raw.count(b"\n"), raw.count(b"\r")) - 1, 1, path.name)
    # With no sample to rank by, the first encoding that fits is taken. Its ranking is made for prose.
    decoded = charset_normalizer.from_bytes(
        raw, steps=1, chunk_size=0, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    ).best()
    text = str(decoded).rstrip("\0\x1a")  # loggers pad a file with these, or end it
    if decoded is None or "\0" in text[:1000]:
        raise InputError(f"{path.name} is not a text table. Save it as CSV (UTF-8) or xlsx.")
    try:
        separator = _separator(text)
        return _text_rows(text, separator, path.name), separator, None
    except csv.Error as error:
        raise InputError(f"{path.name} is not a table ({error}). Look for an unclosed quote.") from None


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


def _workbook_rows(path: Path, sheet: str | None) -> tuple[Rows, str]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise unknown_name(sheet, book.sheet_names, f"the sheets of {path.name}")
            names = [sheet] if sheet else book.sheet_names
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
            chosen = max(sheets, key=lambda each: each.height)
            # Cover sheets and notes are short; two real tables are for the user to choose between.
            tables = [each.name for each in sheets if each.width > 1 and each.height > chosen.height / 2]
            if len(tables) > 1:
                raise InputError(
                    f"{path.name} has tables on the sheets {', '.join(map(repr, tables))}. "
                    "Name the one to read (sheet=, --sheet)."
                )
            check_size(chosen.height - 1, chosen.width, path.name)
            first = chosen.start[0] + 1 if chosen.start else 1
            grid = np.array([list(map(_cell_text, row)) for row in chosen.to_python()] or [[""]], object)
            return Rows(grid, first + np.arange(len(grid)), np.full(len(grid), grid.shape[1])), chosen.name
    except CalamineError as error:
        raise InputError(f"{path.name} is not a readable workbook ({error}). Save it again.") from None


def _cell_text(value: object) -> str:
    if not isinstance(value, float):
        return str(value).strip()
    text = repr(value).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." and "e" not in text else text  # 1.2340 can't be thousands
