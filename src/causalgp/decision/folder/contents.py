"""A folder's files as one state in memory, and the order in which a change reaches the disk."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from causalgp.decision.design.candidates import read_candidates
from causalgp.decision.folder import description, history, sheet, times, values
from causalgp.decision.folder.columns import MEASURED, SET, Columns, Row, outcomes_of, own_columns, part
from causalgp.decision.folder.results import Written
from causalgp.decision.study import DynamicStudy, Study
from causalgp.decision.trial import Trial
from causalgp.errors import InputError
lazy from causalgp.discovery.api import load
lazy from causalgp.discovery.result import Discovery


def batch_name(trial: int) -> str:
    """The file for the observations that a trial asked for."""
    return f"observations-trial-{trial}.csv"


class Contents:
    """What the files say. Nothing is written until `save`.

    `found` and `candidates` stand in for files that are not in the folder yet."""

    def __init__(
        self,
        folder: Path,
        arguments: dict[str, Any],
        notify: Callable[[str], None],
        found: Discovery | None = None,
        candidates: Path | None = None,
    ) -> None:
        self.folder, self.arguments, self._notices = folder, dict(arguments), set[str]()
        self._notify, self._found = notify, found or _model(folder, arguments)
        if "candidates" in arguments:
            self.arguments |= with_candidates(
                candidates or folder / arguments["candidates"], arguments, self.notify
            )
        self._dated, graph = None, {}
        if self._found:
            start: Any = self._build([])
            self._dated, graph = isinstance(times.stored(start.time), str), {"graph": start.graph}
        self.columns = Columns.of(self.arguments | graph)
        self._path = folder / sheet.NAME
        self._check_for_workbooks()
        # The history is written after the sheet, so read before it, it is never ahead.
        self._history = history.History(folder / history.NAME)
        self._as_read = self._bytes()
        if self._as_read:
            self.sheet = sheet.read_sheet(
                self._path, self.columns, self._history.latest, self.notify, self._dated
            )
        else:
            self.sheet = sheet.Sheet([])
        for notice in self._history.restore(self.sheet.rows):
            notify(notice)
        self.trials: dict[int, Row] = {}
        self._last = max([0, *self._history.latest, *(row.get("trial", 0) for row in self.sheet.rows)])
        places = [f"{sheet.NAME}, line {line}" for line in self.sheet.lines]
        for row, where in zip(self.sheet.rows, places + [history.NAME] * len(self.sheet.rows)):
            self._enter(row, where)

    def notify(self, notice: str) -> None:
        """Say something once, though a command may read a file twice."""
        if notice not in self._notices:
            self._notices.add(notice)
            self._notify(notice)

    def _enter(self, row: Row, where: str) -> None:
        if sheet.settle(row, where):
            if "trial" not in row:
                self._last = row["trial"] = self._last + 1
            self.trials[row["trial"]] = row
            if row["status"] != "ignored":
                self._notice_new_choices(row, where)

    def _notice_new_choices(self, row: Row, where: str) -> None:
        known = self._history.latest.get(row["trial"], {})
        for name, value in part(row, SET).items():
            choices = values.choices(name, self.columns)
            if choices and value not in choices and value != known.get(SET + name):
                self.notify(
                    f"{where}: {value!r} is not a choice for {name}, and counts as one more. Is it misspelt?"
                )

    def _notice_readings(self) -> None:
        """Say which number stands for a result such as <5, when it first comes in."""
        for number, row in self.trials.items():
            known = self._history.latest.get(number, {})
            for key, value in row.items():
                if isinstance(value, Written) and value != known.get(key) and not value.text[0].isdigit():
                    self.notify(f"{key.partition(': ')[2]} {value} counts as {value:g}.")

    def add(self, row: Row, where: str = "The new trial") -> Row:
        """Append a row. A trial gets a number that no trial ever had."""
        self.sheet.rows.append(row)
        self._enter(row, where)
        return row

    def row(self, trial: int) -> Row:
        """A trial's row, which returns to the sheet if it was deleted."""
        if trial not in self.trials and trial in self._history.latest:
            return self.add(dict(self._history.latest[trial]), history.NAME)
        if trial not in self.trials:
            pending = [str(number) for number, row in self.trials.items() if row["status"] == "pending"]
            raise InputError(f"There is no trial {trial}. Pending trials: {', '.join(pending) or 'none'}.")
        return self.trials[trial]

    def add_file(self, path: Path, encoding: str | None = None) -> list[Row]:
        """Append the trials in a file of the user's making, except those that came from it before."""
        columns = replace(self.columns, encoding=encoding or self.columns.encoding)
        other = sheet.read_sheet(path, columns, None, self.notify, self._dated)
        if not any(key.startswith(MEASURED) for key in other.headers):
            raise InputError(f"{path.name} has no results. Name a column {columns.outcomes[0]!r}.")
        if own := own_columns(other.headers):
            self.notify(f"Columns of {path.name} that are kept, but not used: {', '.join(own)}.")
        earlier = [row for row in self.trials.values() if row.get("source") == path.name]
        added = []
        for row, line in zip(other.rows, other.lines):
            if same := next((old for old in earlier if history.same_run(old, row)), None):
                earlier.remove(same)
            elif row:
                added.append(self.add(row | {"source": path.name}, f"{path.name}, line {line}"))
        return [row for row in added if "trial" in row]

    def study(self, more: Iterable[pd.DataFrame] = ()) -> Study:
        """The study that the files describe, with `more` observations than are on disk."""
        rows = [row for _, row in sorted(self.trials.items()) if row["status"] != "ignored"]
        trials = list(map(sheet.to_trial, rows))
        for name in self.columns.variables:
            seen = ({**trial.do, **trial.context, **trial.outcomes}.get(name) for trial in trials)
            values.check_one_kind(name, (value for value in seen if value is not None))
        values.check_one_kind("The time", (row["time"] for row in rows if "time" in row))
        study = self._build(trials, more)
        self._notice_readings()
        return study

    def _build(self, trials: list[Trial], more: Iterable[pd.DataFrame] = ()) -> Study:
        arguments = {
            key: value
            for key, value in self.arguments.items()
            if key not in (*description.FOR_READING, "model")
        }
        if self._found:
            return Study.from_discovery(self._found, **arguments, trials=trials)
        named = arguments.pop("observations", None)
        paths = [self.folder / named] if named else list(self.folder.glob("observations.csv"))
        paths += filter(Path.exists, (self.folder / batch_name(t.id) for t in trials if t.status == "done"))
        tables = [*(values.read_observations(path, self.columns, self.notify) for path in paths), *more]
        observations = pd.concat(tables, ignore_index=True) if tables else None
        return Study(**arguments, observations=observations, trials=trials)

    def save(self, study: Study) -> None:
        """Write the sheet, which is the moment at which a change happens, and then its history."""
        for trial in study.records:  # a later change of prices doesn't change what was spent
            self.trials[trial.id].setdefault("cost", trial.cost)
            if isinstance(study, DynamicStudy) and trial.status != "pending":  # it ages under a newer model
                self.trials[trial.id].setdefault("time", times.stored(study.time))
        new = self.columns.headers(study.always_set, isinstance(study, DynamicStudy))
        self.sheet.include(self.columns.needed() if self.sheet.headers else new)
        if self._bytes() != self._as_read:
            raise InputError(
                f"{self._path} was saved during this command, so nothing was changed. Run it again."
            )
        try:
            self.sheet.write(self._path, declared=self.columns.encoding is not None)
        except OSError as error:
            remedy = (
                "Close it in other programs" if isinstance(error, PermissionError) else "Make room for it"
            )
            raise InputError(
                f"Can't write {self._path} ({error.strerror}). Nothing was changed. {remedy} and try again."
            ) from error
        try:
            self._history.append(self.sheet.rows)
        except OSError as error:
            self.notify(
                f"The sheet is saved, but {history.NAME} is not ({error.strerror}). It will catch up."
            )

    def _bytes(self) -> bytes:
        return self._path.read_bytes() if self._path.exists() else b""

    def _check_for_workbooks(self) -> None:
        """Spreadsheet programs urge people to save in their own format, where we would not see the edits."""
        saved = self._path.stat().st_mtime if self._path.exists() else 0
        for book in map(self._path.with_suffix, (".xlsx", ".xls", ".ods", ".numbers")):
            if book.exists() and book.stat().st_mtime > saved:
                raise InputError(
                    f"{book} is newer than {sheet.NAME}, which is the one that counts. "
                    f"Save it as {sheet.NAME}, or move it away."
                )


def _model(folder: Path, arguments: Mapping[str, Any]) -> Any:
    if "model" not in arguments:
        return None
    return load(folder / arguments["model"])


def with_candidates(path: Path, arguments: Mapping[str, Any], notify: values.Notify) -> dict[str, Any]:
    """The arguments `candidates` and `levers`, which are read from that table if there are none."""
    others = [*outcomes_of(arguments), *arguments["context"]]
    table = values.read_candidates(path, arguments["levers"], others, arguments.get("encoding"), notify)
    return {"candidates": table, "levers": arguments["levers"] or read_candidates(table, None, others)[1]}


def read_arguments(folder: Path) -> dict[str, Any]:
    """The description in a folder."""
    path = folder / description.NAME
    if not path.is_file():
        raise InputError(
            f"{str(folder)!r} has no {description.NAME}. Start a study with 'causalgp study init'."
        )
    return description.loads(description.read_text(path))
