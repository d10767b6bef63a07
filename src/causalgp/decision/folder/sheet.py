"""trials.csv: one row a trial, in the dialect and with the columns that the user left it in."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import pandas as pd

from causalgp.decision.folder import values
from causalgp.decision.folder.columns import CONTEXT, MEASURED, SET, VARIABLES, Columns, Row, part
from causalgp.decision.folder.results import Written
from causalgp.decision.folder.times import read_times, speaks_for_itself
from causalgp.decision.trial import Trial
from causalgp.errors import InputError, unknown_name
from causalgp.tables.read.cells import Cells
from causalgp.tables.read.numbers import is_missing, readings
from causalgp.tables.read.rows import read_rows
from causalgp.tables.write import unguarded, write_csv

NAME = "trials.csv"
MOST_ROWS = 10_000
_UNICODE = "utf-8-sig"

_STATUSES = {
    word: words[0]
    for words in (
        ("pending", "planned", "running"),
        ("done", "ok", "complete", "completed", "finished"),
        ("failed", "fail"),
        ("ignored", "ignore", "cancelled", "canceled", "skipped"),
    )
    for word in words
}


@dataclass
class Sheet:
    """`lines` gives the line in the file of each of the first rows, and `texts` the cells that they had.

    A cell is written back as it was for as long as it has the value that was read from it.
    """

    headers: list[str]
    rows: list[Row] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    titles: list[tuple[str, ...]] = field(default_factory=list)
    separator: str = ","
    decimal: str = "."
    encoding: str = _UNICODE
    texts: list[dict[str, tuple[Any, str]]] = field(default_factory=list)

    def include(self, headers: list[str]) -> None:
        """Add the columns that are lacking, each after the one that precedes it in `headers`."""
        for before, header in zip([None, *headers], headers):
            if header not in self.headers:
                self.headers.insert(self.headers.index(before) + 1 if before else 0, header)

    def write(self, path: Path, declared: bool) -> None:
        """Replace the file, all or nothing. A `declared` encoding that won't do gives way to UTF-8."""
        headers = list(dict.fromkeys([*self.headers, *(key for row in self.rows for key in row)]))
        width = max(map(len, [headers, *self.titles]))
        lines = [*self.titles, headers, *zip(*map(self._column, headers))]
        first, *rest = ([*line, *[""] * (width - len(line))] for line in lines)
        frame = pd.DataFrame(rest, columns=first, dtype=object)
        try:
            write_csv(frame, path, separator=self.separator, decimal=self.decimal, encoding=self.encoding)
        except UnicodeEncodeError as error:
            if not declared:  # converting from a wrong guess would garble what is there
                raise InputError(
                    f"{path.name} is not Unicode, so it can't hold {error.object[error.start]!r}. "
                    "Nothing was changed. Save it as CSV (UTF-8), or add a line such as "
                    'encoding = "cp1252" to the top of study.toml.'
                ) from None
            write_csv(frame, path, separator=self.separator, decimal=self.decimal)

    def _column(self, key: str) -> list[Any]:
        cells = [texts.get(key, (None, "")) for texts in self.texts]
        units = {readings(text)[1] for value, text in cells if type(value) in (int, float)} - {""}
        column: list[Any] = []
        for row, (was, text) in zip(self.rows, chain(cells, repeat((None, "")))):
            value = row.get(key)
            if value == was and getattr(value, "text", "") == getattr(was, "text", ""):
                column.append(text)
            elif isinstance(value, Written):
                column.append(re.sub(r"(?<=\d)[.,](?=\d)", self.decimal, value.text))
            elif units and isinstance(value, int | float):  # a bare number would be refused among them
                column.append(f"{value} {min(units)}".replace(".", self.decimal))
            else:
                column.append(
                    values.tidy(value) if isinstance(value, float) else "" if value is None else value
                )
        return column


def read_sheet(
    path: Path, columns: Columns, before: Mapping[int, Row] | None, notify: values.Notify, dated: bool | None
) -> Sheet:
    """`before` holds the trials' last known states. It is None for a file that has its own numbering.

    `dated` says whether times are dates, if that is known.
    """
    cells = values.read_file(path, columns.expected(), columns.encoding, notify)
    if len(cells.frame) > MOST_ROWS:
        raise InputError(
            f"{path.name} has over {MOST_ROWS:,} trials. Are these observations, not experiments?"
        )
    titles = _titles(path, cells)
    meanings = columns.meanings(list(cells.frame), path.name)
    if before is None:
        meanings = {header: "former trial" if key == "trial" else key for header, key in meanings.items()}
    cells = replace(cells, frame=cells.frame.rename(columns=meanings))
    texts = {line: {key: text for key, text in row.items() if text} for line, row in cells.frame.iterrows()}
    rows = {line: dict(row) for line, row in texts.items()}
    _read_statuses(rows, path.name)
    for key in cells.frame:
        _read_column(rows, cells, key, columns)
    _check_numbers(rows, path.name)
    _read_times(rows, cells, before or {}, dated)
    separator = cells.separator if cells.separator in (";", "\t") else ","
    decimal = cells.decimal or ("," if separator == ";" else ".")
    encoding = cells.encoding if cells.encoding and not cells.encoding.startswith("utf") else _UNICODE
    kept = [
        {key: (row.get(key), text) for key, text in texts[line].items() if _lasts(key, text, row.get(key))}
        for line, row in rows.items()
    ]
    return Sheet(
        list(cells.frame), list(rows.values()), list(rows), titles, separator, decimal, encoding, kept
    )


def _lasts(key: str, text: str, value: Any) -> bool:
    """Whether a cell says its value without help from the other cells, which may change."""
    if key == "status":
        return _STATUSES.get(text.casefold()) == value
    return key != "time" or value is None or speaks_for_itself(text, value)


def _titles(path: Path, cells: Cells) -> list[tuple[str, ...]]:
    """The rows above the header, once sure that no stray separator has shifted a row below it."""
    assert cells.header
    rows = read_rows(path, cells.sheet, cells.encoding)[0].by_line()
    width = len(rows[cells.header])
    widths = Counter(len(rows[line]) for line in cells.frame.index)
    for line in cells.frame.index:
        beyond = rows[line][width:]
        if any(cell.strip(",;") for cell in beyond) or (beyond and len(widths) > 1 and width in widths):
            raise InputError(
                f"{path.name}, line {line}: {len(rows[line])} cells under {width} names. "
                f"Put quotes around cells that hold {cells.separator!r}, or name every column."
            )
    above = (row for line, row in rows.items() if line < cells.header and not "".join(row).startswith("sep="))
    return [tuple(map(unguarded, row)) for row in above]


def _read_statuses(rows: Mapping[int, Row], file: str) -> None:
    for line, row in rows.items():
        text = row.pop("status", "")
        if not is_missing(text):
            if text.casefold() not in _STATUSES:
                raise unknown_name(
                    text, dict.fromkeys(_STATUSES.values()), f"the status on line {line} of {file}"
                )
            row["status"] = _STATUSES[text.casefold()]
        says_failed = any(_STATUSES.get(cell.casefold()) == "failed" for cell in part(row, MEASURED).values())
        if says_failed and row.get("status") != "ignored":
            row["status"] = "failed"


def _read_column(rows: Mapping[int, Row], cells: Cells, key: str, columns: Columns) -> None:
    """Turn a column's text into values. Cells that the study won't use may hold anything."""
    unused = () if key == "trial" else ("ignored", "failed") if key.startswith(MEASURED) else ("ignored",)
    used = [line for line, row in rows.items() if row.get("status") not in unused]
    cells_used = replace(cells, frame=cells.frame.loc[used, [key]])
    if key.startswith(VARIABLES):
        read = values.variable(cells_used, key, key.partition(": ")[2], columns)
    elif key in ("trial", "cost", "rows to observe"):
        read = values.numbers(cells_used, key)
    else:
        return
    for line, row in rows.items():
        if row.get("status") not in unused:
            text = row.pop(key, "")
            if key.startswith(SET) and line not in read and text.strip("-\u2013\u2014"):
                raise InputError(
                    f"{cells.name}, line {line}: {key!r} is {text!r}. Give the value that was set, clear it "
                    "if the variable was left alone, or make the trial 'ignored' if nobody knows."
                )
        elif re.fullmatch(r"-?\d{1,15}([.,]\d+)?", row.get(key, "")):  # a command may put it back in use
            options = readings(row[key])[0]
            read[line] = values.tidy(options.get(cells.decimal or ".", next(iter(options.values()))))
    for line, value in read.items():
        rows[line][key] = value


def _check_numbers(rows: Mapping[int, Row], file: str) -> None:
    seen: dict[int, int] = {}
    for line, row in rows.items():
        number = row.get("trial")
        if number is not None and (not isinstance(number, int) or number < 1):
            raise InputError(
                f"{file}, line {line}: trial numbers are 1, 2, 3..., not {number}. Correct or clear it."
            )
        if number is not None and seen.setdefault(number, line) != line:
            raise InputError(
                f"{file}, lines {seen[number]} and {line} are both trial {number}. "
                "Delete one, or clear its number to keep it as a replicate."
            )


def _read_times(rows: Mapping[int, Row], cells: Cells, before: Mapping[int, Row], dated: bool | None) -> None:
    timed = {}
    for line, row in rows.items():
        if is_missing(row.get("time", "")):
            row.pop("time", None)
        else:
            timed[f"{cells.name}, line {line}"] = row
    texts = {where: row["time"] for where, row in timed.items()}
    earlier = {where: before.get(row.get("trial", 0), {}).get("time") for where, row in timed.items()}
    for where, time in read_times(texts, earlier, cells.decimal, dated).items():
        timed[where]["time"] = time


def settle(row: Row, where: str) -> bool:
    """Work out a row's status from what is filled in. False for a row that holds no trial, only remarks."""
    settings, measured = part(row, SET), part(row, MEASURED)
    if not (settings or "trial" in row or "status" in row):
        if measured:
            raise InputError(
                f"{where} has measurements but no settings. If nothing was set in this run, "
                "give it the status 'done'; if it is no run, 'ignored'."
            )
        return False
    if row.setdefault("status", "pending") == "pending" and measured:
        row["status"] = "done"
    if row["status"] == "done":
        if not measured and not row.get("rows to observe"):
            raise InputError(f"{where} is done but has no measurement. Enter one, or make it 'failed'.")
        for name in settings:
            if measured.get(name, settings[name]) != settings[name]:
                raise InputError(
                    f"{where} has {name} both set ({settings[name]}) and measured ({measured[name]}). "
                    f"Give the value that it really had as its setting, and no measurement of {name}."
                )
    return True


def to_trial(row: Row) -> Trial:
    """The trial in a settled row. What a failed run measured is never used."""
    row = {
        key: values.tidy(float(value)) if isinstance(value, Written) else value for key, value in row.items()
    }
    do, time = part(row, SET), row.get("time")
    measured = part(row, MEASURED) if row["status"] == "done" else {}
    return Trial(
        id=row["trial"],
        do=do,
        cost=row.get("cost"),
        reason=row.get("reason", ""),
        status=row["status"],
        outcomes={name: measured[name] for name in sorted(measured) if name not in do},
        time=pd.Timestamp(time) if isinstance(time, str) else time,
        observe=row.get("rows to observe", 0),
        context=part(row, CONTEXT),
    )


def to_row(trial: Trial, columns: Columns) -> Row:
    """The row of a trial that was just suggested."""
    row = {"status": trial.status, "cost": trial.cost, "reason": trial.reason}
    row |= {SET + name: trial.do[name] for name in columns.levers if name in trial.do}
    row |= {CONTEXT + name: value for name, value in trial.context.items()}
    return row | ({"rows to observe": trial.observe} if trial.observe else {})
