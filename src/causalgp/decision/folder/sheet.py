"""trials.csv: one row a trial, in the dialect and with the columns that the user left it in."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from causalgp.decision.folder import values
from causalgp.decision.folder.columns import MEASURED, SET, Columns, Row, part
from causalgp.decision.folder.times import read_times
from causalgp.decision.trial import Trial
from causalgp.errors import InputError, unknown_name
from causalgp.tables.read.cells import Cells, read_cells
from causalgp.tables.read.numbers import is_missing, readings
from causalgp.tables.read.rows import read_rows
from causalgp.tables.write import unguarded, write_csv

NAME = "trials.csv"
MOST_ROWS = 10_000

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
    """`lines` gives the line in the file of each of the first rows."""

    headers: list[str]
    rows: list[Row] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    titles: list[tuple[str, ...]] = field(default_factory=list)
    separator: str = ","
    decimal: str = "."

    def include(self, headers: list[str]) -> None:
        """Add the columns that are lacking, each after the one that precedes it in `headers`."""
        for before, header in zip([None, *headers], headers):
            if header not in self.headers:
                self.headers.insert(self.headers.index(before) + 1 if before else 0, header)

    def write(self, path: Path) -> None:
        """Replace the file, all or nothing."""
        headers = list(dict.fromkeys([*self.headers, *(key for row in self.rows for key in row)]))
        width = max(map(len, [headers, *self.titles]))
        lines = [*self.titles, headers, *([row.get(key, "") for key in headers] for row in self.rows)]
        first, *rest = ([*line, *[""] * (width - len(line))] for line in lines)
        frame = pd.DataFrame(rest, columns=first, dtype=object)
        write_csv(frame, path, separator=self.separator, decimal=self.decimal)


def read_sheet(path: Path, columns: Columns, before: Mapping[int, Row] | None) -> Sheet:
    """`before` holds the trials' last known states. It is None for a file that has its own numbering."""
    cells = read_cells(path, expect=columns.expected())
    if len(cells.frame) > MOST_ROWS:
        raise InputError(
            f"{path.name} has over {MOST_ROWS:,} trials. Are these observations, not experiments?"
        )
    titles = _titles(path, cells)
    meanings = columns.meanings(list(cells.frame), path.name)
    if before is None:
        meanings = {header: "former trial" if key == "trial" else key for header, key in meanings.items()}
    cells = replace(cells, frame=cells.frame.rename(columns=meanings))
    rows = {line: {key: text for key, text in row.items() if text} for line, row in cells.frame.iterrows()}
    _read_statuses(rows, path.name)
    for key in cells.frame:
        _read_column(rows, cells, key, columns)
    _check_numbers(rows, path.name)
    _read_times(rows, path.name, before or {})
    separator = cells.separator if cells.separator in (";", "\t") else ","
    decimal = cells.decimal or ("," if separator == ";" else ".")
    return Sheet(list(cells.frame), list(rows.values()), list(rows), titles, separator, decimal)


def _titles(path: Path, cells: Cells) -> list[tuple[str, ...]]:
    """The rows above the header, once sure that no stray separator has shifted a row below it."""
    assert cells.header
    rows = read_rows(path, cells.sheet)[0].by_line()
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
    if key.startswith((SET, MEASURED)):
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


def _read_times(rows: Mapping[int, Row], file: str, before: Mapping[int, Row]) -> None:
    timed = {}
    for line, row in rows.items():
        if is_missing(row.get("time", "")):
            row.pop("time", None)
        else:
            timed[f"{file}, line {line}"] = row
    texts = {where: row["time"] for where, row in timed.items()}
    earlier = {where: before.get(row.get("trial", 0), {}).get("time") for where, row in timed.items()}
    for where, time in read_times(texts, earlier).items():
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
    do, time = part(row, SET), row.get("time")
    measured = part(row, MEASURED) if row["status"] == "done" else {}
    return Trial(
        id=row["trial"],
        do=dict(sorted(do.items())),
        cost=row.get("cost"),
        reason=row.get("reason", ""),
        status=row["status"],
        outcomes={name: measured[name] for name in sorted(measured) if name not in do},
        time=pd.Timestamp(time) if isinstance(time, str) else time,
        observe=row.get("rows to observe", 0),
    )


def to_row(trial: Trial) -> Row:
    """The row of a trial that was just suggested."""
    row = {"status": trial.status, "cost": trial.cost, "reason": trial.reason}
    row |= {SET + name: value for name, value in trial.do.items()}
    return row | ({"rows to observe": trial.observe} if trial.observe else {})
