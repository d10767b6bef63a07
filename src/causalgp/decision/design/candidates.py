"""A table of the combinations that may be run."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from causalgp.decision.levers import Lever
from causalgp.errors import InputError
from causalgp.tables.read.columns import with_numbers

MOST_CANDIDATES = 100_000


def read_candidates(
    table: Any, levers: Any, others: Collection[str]
) -> tuple[pd.DataFrame, dict[str, Lever]]:
    """The distinct legal rows, and the levers: those given, or the columns not among `others`."""
    try:
        frame = pd.DataFrame(table)
    except TypeError, ValueError:
        raise InputError("The candidates must be a table with a column for each lever.") from None
    if not 0 < len(frame) <= MOST_CANDIDATES:
        raise InputError(f"The candidates have {len(frame):,} rows. Give from 1 to {MOST_CANDIDATES:,}.")
    names = [
        n
        for n in frame.columns
        if isinstance(n, str) and (n not in others if levers is None else n in levers)
    ]
    if not names or len(set(names)) < len(names):
        raise InputError("The candidates need one column for each of their levers, under the lever's name.")
    frame = frame[names].reset_index(drop=True)
    for name in frame.columns[frame.isna().any()]:
        raise InputError(
            f"Row {frame[name].isna().idxmax() + 1} of the candidates has no {name!r}. Fill it in."
        )
    numbers = with_numbers(frame)
    for name in names:
        named = numbers[name].dtype.kind not in "biuf" if levers is None else levers[name].categorical
        if not named and (numbers[name].dtype.kind not in "biuf" or numbers[name].isna().any()):
            raise InputError(f"The candidates' {name!r} must hold only numbers. Correct the other cells.")
        frame[name] = frame[name].astype(str).str.strip() if named else numbers[name].astype(float)
    levers = {name: _spanning(frame[name]) for name in names} if levers is None else dict(levers)
    return _legal(frame.drop_duplicates(), levers), levers


def _spanning(column: pd.Series) -> Lever:
    if column.dtype.kind != "f":
        return Lever(choices=sorted(set(column)))
    return Lever(float(column.min()), float(column.max()), integer=bool((column % 1 == 0).all()))


def _legal(frame: pd.DataFrame, levers: Mapping[str, Lever]) -> pd.DataFrame:
    for name in frame.columns:
        frame = frame[frame[name].isin(list(filter(levers[name].allows, frame[name].unique())))]
        if frame.empty:
            raise InputError(f"No candidate has a legal value of {name!r}. Widen that lever.")
    return frame.reset_index(drop=True)
