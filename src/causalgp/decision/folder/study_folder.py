"""A study whose every step is read from a folder and written back to it."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, overload

import pandas as pd
lazy from filelock import FileLock, Timeout

from causalgp.decision.advice import Recommendation
from causalgp.decision.effects.api import as_graph
from causalgp.decision.folder import description, history, sheet, times, values
from causalgp.decision.folder.columns import CONTEXT, MEASURED, SET, Row, part, spelled
from causalgp.decision.folder.contents import Contents, batch_name, read_arguments
from causalgp.decision.levers import Lever, non_negative
from causalgp.decision.study import Study
from causalgp.decision.trial import Trial
from causalgp.errors import InputError, unknown_name
from causalgp.files import atomic
from causalgp.graph.causal_graph import CausalGraph
from causalgp.tables.write import write_csv
lazy from causalgp.discovery.result import Discovery

type Table = str | os.PathLike[str] | pd.DataFrame
_MODEL = "model.nc"
_PATIENCE = 300  # seconds to wait for another command


class SheetWarning(UserWarning):
    """Something in a study's files that the user should know of, such as a result that was edited."""


def _warn(notice: str) -> None:
    warnings.warn(notice, SheetWarning, stacklevel=2)


class StudyFolder:
    """A study on disk. It keeps nothing in memory, so the files may be edited between any two calls.

    `notify` is called with each notice about the files. By default they are warnings.
    """

    def __init__(self, path: str | os.PathLike[str], notify: Callable[[str], None] = _warn) -> None:
        self.path, self._notify = Path(path).expanduser(), notify

    @classmethod
    def create(
        cls,
        path: str | os.PathLike[str],
        graph: CausalGraph | str | Discovery | None = None,
        *,
        target: str | Mapping[str, str],
        goal: str | None = None,
        levers: Mapping[str, Lever] | None = None,
        observations: Table | None = None,
        candidates: Table | None = None,
        trials: Table | None = None,
        notify: Callable[[str], None] = _warn,
        **options: Any,
    ) -> StudyFolder:
        """Start a study. `trials` are earlier experiments, and `options` are those of `Study`.

        With a discovered model in place of the graph, they are those of `Study.from_discovery`.
        """
        folder = cls(path, notify)
        folder._check_unused()
        goal = goal or ("minimize" if isinstance(target, str) else None)
        arguments: dict[str, Any] = {"target": target, "goal": goal, "levers": levers, "seed": 0} | options
        found, copies, sources = None, dict[str, bytes](), {}
        if isinstance(graph, CausalGraph | str):
            arguments["graph"] = as_graph(graph)
        elif graph is not None:
            if observations is not None:
                raise InputError("A study from a model takes no observations: the model has its own record.")
            found, arguments, copies = graph, _with_model(arguments), {_MODEL: _saved(graph)}
        with ExitStack() as stack:
            for key, table in (("observations", observations), ("candidates", candidates)):
                if table is not None:
                    sources[key] = stack.enter_context(_as_file(table))
                    arguments[key] = key + sources[key].suffix.lower()
            described = description.loads(description.dumps(arguments))
            described.pop("observations", None)
            contents = Contents(folder.path, described, notify, found, sources.get("candidates"))
            observed = sources.get("observations")
            tables = (
                [values.read_observations(observed, contents.columns, contents.notify)] if observed else []
            )
            if trials is not None:
                contents.add_file(stack.enter_context(_as_file(trials)))
            copies |= {arguments[key]: source.read_bytes() for key, source in sources.items()}
        study = contents.study(tables)  # everything is checked before anything is written
        folder.path.mkdir(parents=True, exist_ok=True)
        with folder._lock():
            folder._check_unused()
            for name, content in (copies | {description.NAME: description.dumps(arguments).encode()}).items():
                _write_new(folder.path / name, content)
            contents.save(study)
        return folder

    def study(self) -> Study:
        """The study as it stands, to predict, plot or report. Changes to it are not saved."""
        return Contents(self.path, read_arguments(self.path), self._notify).study()

    def best(self, *, context: Mapping[str, Any] | None = None) -> Recommendation:
        """The best setting so far, for these conditions if the study has context."""
        contents = Contents(self.path, read_arguments(self.path), self._notify)
        return contents.study().best(context=_conditions(contents, context))

    def front(self, *, context: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """The best trade-offs between several targets."""
        contents = Contents(self.path, read_arguments(self.path), self._notify)
        return contents.study().front(context=_conditions(contents, context))

    @overload
    def ask(self, *, context: Mapping[str, Any] | None = None) -> Trial: ...
    @overload
    def ask(self, count: int, *, context: Mapping[str, Any] | None = None) -> list[Trial]: ...
    def ask(
        self, count: int | None = None, *, context: Mapping[str, Any] | None = None
    ) -> Trial | list[Trial]:
        """Suggest a trial, or a list of them, and enter it in the sheet as pending."""
        with self._changing() as contents:
            conditions = _conditions(contents, context)
            for name in (name for name in contents.columns.context if name not in conditions):
                raise InputError(f"The run depends on {name}. Give it (--context {name}=VALUE, or context=).")
            asked = contents.study().ask(1 if count is None else count, context=conditions)
            trials = [sheet.to_trial(contents.add(sheet.to_row(trial, contents.columns))) for trial in asked]
        return trials[0] if count is None else trials

    def tell(self, trial: Trial | int, outcomes: Mapping[str, Any], **details: Any) -> Trial:
        """Record what a trial measured. A value that is already recorded is never replaced.

        The details are `do` (what was really set; None for a lever that was left alone), `context`,
        `cost`, `time` and `note`.
        """
        with self._changing() as contents:
            return _update(contents, contents.row(_number(trial)), "done", outcomes, **details)

    def correct(self, trial: Trial | int, outcomes: Mapping[str, Any] | None = None, **details: Any) -> Trial:
        """As `tell`, but replace recorded values. None clears one."""
        with self._changing() as contents:
            row = contents.row(_number(trial))
            status = "done" if outcomes else row["status"]
            return _update(contents, row, status, outcomes or {}, overwrite=True, **details)

    def fail(self, trial: Trial | int, **details: Any) -> Trial:
        """Record that a trial gave no result. It still costs."""
        with self._changing() as contents:
            return _update(contents, contents.row(_number(trial)), "failed", {}, **details)

    def add(self, do: Mapping[str, Any], outcomes: Mapping[str, Any] | None, **details: Any) -> Trial:
        """Record an experiment that the study didn't ask for. Its outcomes are None if it failed."""
        with self._changing() as contents:
            row = contents.add({"status": "pending"})
            return _update(
                contents, row, "failed" if outcomes is None else "done", outcomes or {}, do, **details
            )

    def replicate(self, trial: Trial | int, outcomes: Mapping[str, Any], **details: Any) -> Trial:
        """Record another run with a trial's settings, as a trial of its own."""
        with self._changing() as contents:
            do = part(contents.row(_number(trial)), SET) | dict(details.pop("do", None) or {})
            row = contents.add({"status": "pending", "reason": f"A replicate of trial {_number(trial)}."})
            row |= {SET + name: value for name, value in do.items() if value is not None}
            row |= {
                key: value for key, value in contents.row(_number(trial)).items() if key.startswith(CONTEXT)
            }
            return _update(contents, row, "done", outcomes, do, **details)

    def ignore(self, trial: Trial | int) -> None:
        """Leave a trial out of the study, cost and all. Its row stays in the sheet."""
        with self._changing() as contents:
            contents.row(_number(trial))["status"] = "ignored"

    def add_trials(self, table: Table, *, encoding: str | None = None) -> list[Trial]:
        """Record the experiments in a file or DataFrame. A column with a lever's name is what was set."""
        with self._changing() as contents, _as_file(table) as source:
            return [
                sheet.to_trial(row)
                for row in contents.add_file(source, encoding)
                if row["status"] != "ignored"
            ]

    def observe(self, trial: Trial | int, table: Table) -> Trial:
        """Record the observations that a trial asked for."""
        with self._changing() as contents, _as_file(table) as source:
            row = contents.row(_number(trial))
            if row["status"] != "pending" or "rows to observe" not in row:
                raise InputError(
                    f"Trial {row['trial']} is not waiting for observations. Add them to the file by hand."
                )
            observed = values.read_observations(source, contents.columns, contents.notify)
            contents.study([observed])
            write_csv(observed, self.path / batch_name(row["trial"]))
            row["status"] = "done"
            return sheet.to_trial(row)

    @contextmanager
    def _changing(self) -> Iterator[Contents]:
        arguments = read_arguments(self.path)
        with self._lock():
            contents = Contents(self.path, arguments, self._notify)
            yield contents
            contents.save(contents.study())

    @contextmanager
    def _lock(self) -> Iterator[None]:
        try:
            with FileLock(self.path / ".lock", timeout=_PATIENCE):
                for leftover in self.path.glob("." + "[0-9a-f]" * 32 + ".*"):  # of a write that was killed
                    if leftover.name.endswith((sheet.NAME, history.NAME)):
                        leftover.unlink()
                yield
        except Timeout:
            raise InputError(f"Another command is still using {self.path}. Try again when it ends.") from None

    def _check_unused(self) -> None:
        for name in (description.NAME, history.NAME):
            if (self.path / name).exists():
                raise InputError(
                    f"{self.path} already has a study's {name}. Go on with it, or use another folder."
                )


def _update(
    contents: Contents,
    row: Row,
    status: str,
    outcomes: Mapping[str, Any],
    do: Mapping[str, Any] | None = None,
    *,
    context: Mapping[str, Any] | None = None,
    cost: float | None = None,
    time: Any = None,
    note: str | None = None,
    overwrite: bool = False,
) -> Trial:
    do, outcomes = (_respelled(contents, each) for each in (do, outcomes))
    given = {SET + name: value for name, value in do.items()}
    for name, value in (*outcomes.items(), *_conditions(contents, context).items()):
        given[(CONTEXT if name in contents.columns.context else MEASURED) + name] = value
    changes = {
        key: value if value == row.get(key) else _typed(contents, key, value) for key, value in given.items()
    }
    measured = [key for key in changes if key.startswith(MEASURED)]
    changes |= {key: None for key in measured if changes[key] in contents.columns.missing}
    if row["status"] == "done" and not overwrite:
        _check_kept(row, changes | {"status": status})
    if any(changes[key] != row.get(key) for key in changes if key.startswith(SET)):
        row.pop("cost", None)  # it was the price of other settings
    if cost is not None:
        changes["cost"] = non_negative(cost, "A trial's cost")
    if time is not None:
        changes["time"] = times.stored(time)
    if note and note.strip():
        changes["notes"] = "; ".join(filter(None, [row.get("notes"), note.strip()]))
    row |= changes | {"status": status}
    for key in [key for key, value in row.items() if value is None]:
        del row[key]
    for key in measured:
        recorded = {number: each[key] for number, each in contents.trials.items() if key in each}
        values.refuse_codes(key, recorded, contents.columns)
    sheet.settle(row, f"Trial {row['trial']}")
    return sheet.to_trial(row)


def _respelled(contents: Contents, given: Mapping[str, Any] | None) -> dict[str, Any]:
    """Under the variables' own names, whatever case they were typed in."""
    return {
        spelled(str(name), contents.columns.variables) or name: value for name, value in (given or {}).items()
    }


def _typed(contents: Contents, key: str, value: Any) -> Any:
    others = [row[key] for row in contents.trials.values() if key in row and row["status"] == "done"]
    return values.typed(value, key, contents.columns, others)


def _conditions(contents: Contents, context: Mapping[str, Any] | None) -> dict[str, Any]:
    known, context = contents.columns.context, _respelled(contents, context)
    for name in (name for name in context if name not in known):
        if not known:
            raise InputError(f'The study has no context. Add context = ["{name}"] to the top of study.toml.')
        raise unknown_name(name, known, "the context")
    typed = {name: _typed(contents, CONTEXT + name, value) for name, value in context.items()}
    return {name: value for name, value in typed.items() if value is not None}


def _check_kept(row: Row, changes: Row) -> None:
    for key, value in changes.items():
        if row.get(key, value) != value:
            raise InputError(
                f"Trial {row['trial']} is already recorded with {key!r} {row[key]}. Say whether this is a "
                "correction (--correct, or correct()) or another run (--replicate, or replicate())."
            )


def _number(trial: Trial | int) -> int:
    return trial.id if isinstance(trial, Trial) else trial


@contextmanager
def _as_file(table: Table) -> Iterator[Path]:
    if isinstance(table, str | os.PathLike):
        yield Path(table).expanduser()
        return
    with TemporaryDirectory() as scratch:
        write_csv(pd.DataFrame(table), Path(scratch, "table.csv"))
        yield Path(scratch, "table.csv")


def _with_model(arguments: dict[str, Any]) -> dict[str, Any]:
    horizon, at = arguments.get("horizon"), arguments.get("at")
    at = at if at is None or isinstance(at, str | Real) else times.stored(at)
    return arguments | {"model": _MODEL, "horizon": 1 if horizon is None else horizon, "at": at}


def _saved(found: Discovery) -> bytes:
    if not isinstance(found, Discovery):
        raise InputError(
            f"Give a graph, its text or one record's discovered model, not {type(found).__name__}."
        )
    with TemporaryDirectory() as scratch:
        found.save(Path(scratch, _MODEL))
        return Path(scratch, _MODEL).read_bytes()


def _write_new(path: Path, content: bytes) -> None:
    if path.exists() and path.read_bytes() != content:
        raise InputError(f"{path} exists and holds something else. Move it away, or use another folder.")
    with atomic(path) as scratch:
        scratch.write_bytes(content)
