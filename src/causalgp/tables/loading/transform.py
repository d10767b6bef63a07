"""Resampling, logs, differences and log returns."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from causalgp.errors import InputError, unknown_name
from causalgp.tables.options import Options
from causalgp.tables.time.resample import parse_step, resampled
from causalgp.tables.time.steps import find_step
from causalgp.tables.time.timeline import Timeline

_TAKEN = "Taken as"
_IRREGULAR = "The times are irregular, so they are resampled to {} (resample=, --resample)."


def transformed(frame: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, list[str]]:
    """One subject's rows as the options ask, and notes. A difference never spans a gap."""
    notes = []
    if options.resample is not None:
        frame = resampled(frame, parse_step(options.resample, frame.index), options.gathering)
    elif options.how:
        step, regular = find_step(frame.dropna(how="all").index)
        if not regular:
            frame = resampled(frame, step, options.how)
            notes.append(_IRREGULAR.format(step.phrase()))
    logs, differences, returns = (_chosen(frame, options, name) for name in ("log", "diff", "log_returns"))
    for name in dict.fromkeys(logs + returns):
        if (bad := frame[name] <= 0).any():
            raise InputError(
                f"{name!r} is {frame[name][bad].iloc[0]:g} at {bad.idxmax()}, so it has no logarithm. "
                "Leave it out (columns=, --columns), or name the columns to take logs of."
            )
        frame = frame.assign(**{name: np.log(frame[name])})
    if changes := list(dict.fromkeys(differences + returns)):
        frame = frame.dropna(how="all")
        step, regular = find_step(frame.index)
        if not regular:
            frame = resampled(frame, step, options.gathering)
            notes.append(_IRREGULAR.format(step.phrase()))
        follows = np.diff(Timeline.on_grid(frame.index, step).steps, prepend=0) == 1
        frame = frame.assign(**{name: frame[name].diff().where(follows) for name in changes}).iloc[1:]
    notes += _meanings(logs + returns, differences + returns)
    if frame.empty:
        raise InputError("There is only one step, so there are no changes. Use a shorter step or more rows.")
    return frame, notes


def _meanings(logs: list[str], changes: list[str]) -> list[str]:
    """What the series now stand for: they keep their names, so a result would pass for one in levels."""
    kinds = {
        "log returns, in which 0.01 is about 1%": [name for name in logs if name in changes],
        "natural logarithms": [name for name in logs if name not in changes],
        "changes from one step to the next": [name for name in changes if name not in logs],
    }
    return [
        f"{_TAKEN} {kind}: {', '.join(map(repr, dict.fromkeys(names)))}."
        for kind, names in kinds.items()
        if names
    ]


def transforms(notes: Iterable[str]) -> set[str]:
    """The transforms that a table's notes tell of."""
    return {note.partition(":")[0].removeprefix(f"{_TAKEN} ") for note in notes if note.startswith(_TAKEN)}


def _chosen(frame: pd.DataFrame, options: Options, option: str) -> list[str]:
    """The columns that an option names; True stands for every measurement that is not a state."""
    choice = getattr(options, option)
    numeric = [name for name in frame if frame[name].dtype.kind == "f"]
    if isinstance(choice, bool):
        return [name for name in numeric if frame[name].nunique() > 2 or len(frame) < 5] if choice else []
    for name in choice:
        if name not in numeric:
            raise unknown_name(name, numeric, f"the columns of numbers for {option}")
    return list(choice)
