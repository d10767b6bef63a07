"""A folder's files as one state in memory, and the order in which a change reaches the disk."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from causalgp.decision.folder import description, history, sheet, times, values
from causalgp.decision.folder.columns import MEASURED, SET, Columns, Row, own_columns, part
from causalgp.decision.study import DynamicStudy, Study
from causalgp.decision.trial import Trial
from causalgp.discovery.api import load
from causalgp.discovery.result import Discovery
from causalgp.errors import InputError


def batch_name(trial: int) -> str:
    """The file for the observations that a trial asked for."""
    return f"observations-trial-{trial}.csv"


class Contents:
    """What the files say. Nothing is written until `save`. `found` stands in for a model file."""

    def __init__(
        self,
        folder: Path,
        arguments: dict[str, Any],
        notify: Callable[[str], None],
        found: Discovery | None = None,
    ) -> None:
        self.folder, self.arguments, self.notify = folder, arguments, notify
        self._found: Any = found or (load(folder / arguments["model"]) if "model" in arguments else None)
        self.columns = Columns.of(arguments | ({"graph": self._build([]).graph} if self._found else {}))
        self._path = folder / sheet.NAME
        self._check_for_workbooks()
        # The history is written after the sheet, so read before it, it is never ahead.
        self._history = history.History(folder / history.NAME)
        self._as_read = self._bytes()
        if self._as_read:
            self.sheet = sheet.read_sheet(self._path, self.columns, self._history.latest)
        else:
            self.sheet = sheet.Sheet([])
        for notice in self._history.restore(self.sheet.rows):
            notify(notice)
        self.trials: dict[int, Row] = {}
        self._last = max([0, *self._history.latest, *(row.get("trial", 0) for row in self.sheet.rows)])
        places = [f"{sheet.NAME}, line {line}" for line in self.sheet.lines]
        for row, where in zip(self.sheet.rows, places + [history.NAME] * len(self.sheet.rows)):
            self._enter(row, where)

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

    def add_file(self, path: Path) -> list[Row]:
        """Append the trials in a file of the user's making, except those that came from it before."""
        other = sheet.read_sheet(path, self.columns, None)
        if not any(key.startswith(MEASURED) for key in other.headers):
            raise InputError(f"{path.name} has no results. Name a column {self.arguments['target']!r}.")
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
            seen = ({**trial.do, **trial.outcomes}.get(name) for trial in trials)
            values.check_one_kind(name, (value for value in seen if value is not None))
        values.check_one_kind("The time", (row["time"] for row in rows if "time" in row))
        return self._build(trials, more)

    def _build(self, trials: list[Trial], more: Iterable[pd.DataFrame] = ()) -> Study:
        arguments = {
            key: value for key, value in self.arguments.items() if key not in ("missing", "keep", "model")
        }
        if self._found:
            return Study.from_discovery(self._found, **arguments, trials=trials)
        named = arguments.pop("observations", None)
        paths = [self.folder / named] if named else list(self.folder.glob("observations.csv"))
        paths += filter(Path.exists, (self.folder / batch_name(t.id) for t in trials if t.status == "done"))
        tables = [*(values.read_observations(path, self.columns) for path in paths), *more]
        observations = pd.concat(tables, ignore_index=True) if tables else None
        return Study(**arguments, observations=observations, trials=trials)

    def save(self, study: Study) -> None:
        """Write the sheet, which is the moment at which a change happens, and then its history."""
        for trial in study.records:  # a later change of prices doesn't change what was spent
            self.trials[trial.id].setdefault("cost", trial.cost)
            if (
                isinstance(study, DynamicStudy) and trial.status != "pending"
            ):  # so that it ages under a newer model
                self.trials[trial.id].setdefault("time", times.stored(study.time))
        self.sheet.include(self.columns.headers())
        if self._bytes() != self._as_read:
            raise InputError(
                f"{self._path} was saved during this command, so nothing was changed. Run it again."
            )
        try:
            self.sheet.write(self._path)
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


def read_arguments(folder: Path) -> dict[str, Any]:
    """The description in a folder."""
    path = folder / description.NAME
    if not path.is_file():
        raise InputError(
            f"{str(folder)!r} has no {description.NAME}. Start a study with 'causalgp study init'."
        )
    return description.loads(description.read_text(path))
