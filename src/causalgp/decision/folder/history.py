"""history.jsonl: every state that a trial's row has been in.

The sheet is the truth, and edits to it take effect. But a spreadsheet program that was open during a
command saves its old copy over that command's work, so a result that has vanished is put back from here.
"""

import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from causalgp.decision.folder.columns import MEASURED, SET, VARIABLES, Row, part
from causalgp.decision.folder.description import check_format
from causalgp.decision.folder.results import Written
from causalgp.errors import InputError
from causalgp.files import atomic

FORMAT = 2
NAME = "history.jsonl"


class History:
    """The last state of each trial, and the last in which it was pending."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines = path.read_bytes().splitlines() if path.exists() else []
        self.latest: dict[int, Row] = {}
        self._pending: dict[int, Row] = {}
        for number, line in enumerate(self._lines, 1):
            if line.strip():
                row = _row(line, number)
                self.latest[row["trial"]] = row
                if row["status"] == "pending":
                    self._pending[row["trial"]] = row

    def restore(self, rows: list[Row]) -> Iterator[str]:
        """Put vanished results back into `rows`, and say so. Also name the results that were edited."""
        present = {row["trial"]: row for row in rows if "trial" in row}
        for number, known in self.latest.items():
            row = present.get(number) or _unnumbered_copy(known, rows)
            if known["status"] in ("pending", "ignored"):
                continue
            if row is None:
                rows.append(dict(known))
            elif row.get("status", "pending") == "pending":
                if not self._catch_up(row, known):
                    continue
            else:
                yield from _edits(known, row)
                continue
            yield (
                f"The result of trial {number} had gone from the sheet, and is back from {NAME}. "
                "To leave a trial out, set its status to 'ignored'."
            )

    def _catch_up(self, row: Row, known: Row) -> bool:
        """Update an old copy of a row, keeping what was typed into it. True if it lacked a result."""
        asked = self._pending.get(row["trial"], {})
        typed = {key: value for key, value in row.items() if not _same(value, asked.get(key))}
        measured = part(row, MEASURED)
        row.clear()
        row |= known | typed | {"status": "done" if measured else known["status"]}
        return not measured or measured != part(row, MEASURED)

    def append(self, rows: list[Row]) -> None:
        """Add the rows that have changed."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        lines = [_line(row, now) for row in rows if "trial" in row and row != self.latest.get(row["trial"])]
        if lines:
            with atomic(self._path) as scratch:  # a true append could leave half a line
                scratch.write_bytes(b"\n".join([*self._lines, *lines, b""]))


def _line(row: Row, now: str) -> bytes:
    written = {key: value.text for key, value in row.items() if isinstance(value, Written)}
    entry = {"format": FORMAT, "at": now, "row": row} | ({"written": written} if written else {})
    return json.dumps(entry).encode()


def _row(line: bytes, number: int) -> Row:
    damaged = InputError(f"{NAME}, line {number} is damaged. Delete that line: the sheet holds the trials.")
    try:
        entry = json.loads(line)
    except ValueError:
        raise damaged from None
    match entry:
        case {"format": 1 | 2, "row": {"trial": int(), "status": str()} as row}:
            try:
                return row | {
                    key: Written.of(row[key], text) for key, text in entry.get("written", {}).items()
                }
            except AttributeError, KeyError, TypeError, ValueError:
                raise damaged from None
        case {"format": version}:
            check_format(version, FORMAT, NAME)
    raise damaged


def same_run(a: Row, b: Row) -> bool:
    """Whether two rows have the same settings and measurements."""
    return all(_same(a.get(key), b.get(key)) for key in a | b if key.startswith(VARIABLES))


def _unnumbered_copy(known: Row, rows: list[Row]) -> Row | None:
    """A row that the user added, saved once more from before it got its number."""
    for row in rows:
        if "trial" not in row and (part(row, SET) or part(row, MEASURED)) and same_run(row, known):
            row["trial"] = known["trial"]
            return row
    return None


def _edits(known: Row, row: Row) -> Iterator[str]:
    if "ignored" not in (known["status"], row.get("status")):
        for key in known:
            if key.startswith(VARIABLES) and not _same(known[key], row.get(key)):
                yield f"Trial {row['trial']}: {key!r} was {known[key]} and is now {row.get(key, 'blank')}."


def _same(a: object, b: object) -> bool:
    """Spreadsheet programs save the digits that they show, about ten."""
    if isinstance(a, float | int) and isinstance(b, float | int):
        return math.isclose(a, b, rel_tol=1e-6)
    return a == b
