"""Rows that share a time stamp."""

import numpy as np
import pandas as pd

from causalgp.errors import InputError


def stacked_by(frame: pd.DataFrame) -> str | None:
    """The column, if any, that tells apart several subjects whose stamps repeat."""
    if frame.index.duplicated().mean() < 0.2:
        return None
    for name, column in frame.items():
        if 1 < column.nunique() <= len(frame) / 3 and column.notna().all():
            pairs = pd.MultiIndex.from_arrays([column, frame.index])
            if pairs.duplicated().mean() < 0.002:
                return str(name)
    return None


def merge_repeats(frame: pd.DataFrame, lines: pd.Index | None = None, where: str = "") -> pd.DataFrame:
    """One row for each stamp. Rows that share a stamp must agree wherever both have a value."""
    if frame.index.is_unique:
        return frame
    repeated = frame.index.duplicated(keep=False)
    groups = frame[repeated].groupby(level=0, sort=False)
    conflicts = groups.nunique() > 1
    if not conflicts.any(axis=None):
        return pd.concat([frame[~repeated], groups.first()])
    stamp = conflicts.any(axis=1).idxmax()
    name = conflicts.loc[stamp].idxmax()
    rows = np.flatnonzero((frame.index == stamp) & frame[name].notna().to_numpy())
    rows = rows[~frame[name].iloc[rows].duplicated().to_numpy()]
    places = rows + 1 if lines is None else lines[rows]
    remedy = "Correct or remove one, or average them (resample=, --resample)."
    if subject := stacked_by(frame):
        remedy = (
            f"If {subject!r} names subjects or runs, pass group={subject!r} (--group); "
            f"if it names series, pivot={subject!r} to read_table (--pivot)."
        )
    elif frame.index.name is None and frame.index.dtype.kind in "iu":
        remedy = "Give the table an index of times, or number its rows afresh with reset_index(drop=True)."
    elif _may_be_clock_change(stamp):
        remedy = "If the clocks went back then, pass the zone to read_table (timezone=, --timezone)."
    raise InputError(
        f"{where}The time {stamp} is on {'rows' if lines is None else 'lines'} {places[0]} and {places[1]} "
        f"with different values of {name!r}. {remedy}"
    )


def _may_be_clock_change(stamp: object) -> bool:
    return (
        isinstance(stamp, pd.Timestamp)
        and stamp.tz is None
        and stamp.day_of_week == 6
        and 1 <= stamp.hour <= 3
    )
