"""Gathering rows into the steps of a grid."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from causalgp.errors import InputError
from causalgp.tables.time.steps import DAY, Step, is_dated, local

_SECONDS = {
    "ms|milliseconds?": 1e-3,
    "s|secs?|seconds?": 1,
    "mins?|minutes?": 60,
    "h|hours?|hourly": 3600,
    "d|days?|daily": DAY,
    "w|weeks?|weekly": 7 * DAY,
}
_MONTHS = {"mo|months?|monthly": 1, "q|quarters?|quarterly": 3, "y|years?|yearly": 12}
_MONDAY = np.datetime64("1970-01-05", "us")


def parse_step(text: str | float, index: pd.Index) -> Step:
    """The step that "10min", "1 month" or, for stamps that are plain numbers, "5" names."""
    parts = re.fullmatch(r"(\d*\.?\d*) ?([a-z]*)", str(text).strip().lower())
    size = float(parts[1] or 1) if parts and parts[1] != "." else 0
    timed = is_dated(index) or index.dtype.kind == "m"
    if parts and size > 0 and str(text) != "MS":  # pandas' month start must not pass for a millisecond
        if not timed and not parts[2]:
            return Step("number", size)
        for pattern, seconds in _SECONDS.items():
            if timed and re.fullmatch(pattern, parts[2]) and size * seconds >= 1e-6:
                return Step(
                    "wall second" if is_dated(index) and size * seconds > 3600 else "second", size * seconds
                )
        for pattern, months in _MONTHS.items():
            if is_dated(index) and re.fullmatch(pattern, parts[2]) and size * months % 1 == 0:
                return Step("month", size * months)
    examples = (
        "'30s', '10min', '1h', '1day', '1week' or '1month'" if timed else "5, as the times are plain numbers"
    )
    raise InputError(f"Can't resample to {text!r}. Give a step such as {examples}.")


def resampled(
    frame: pd.DataFrame, step: Step, how: str = "mean", counts: Collection[str] = ()
) -> pd.DataFrame:
    """One row for each step that has any, stamped with its start. Nothing is filled in.

    Text and two-valued columns are states, so they keep their last value unless summed, as `counts` are.
    """
    groups = frame.groupby(starts(frame.index, step).rename(frame.index.name))
    columns = {}
    for name, column in frame.items():
        if name in counts:
            columns[name] = groups[name].sum(min_count=1)
        elif column.dtype.kind not in "iuf" or how == "last" or (how == "mean" and column.nunique() <= 2):
            columns[name] = groups[name].last()
        else:
            columns[name] = groups[name].sum(min_count=1) if how == "sum" else groups[name].mean()
    return pd.DataFrame(columns)


def starts(index: pd.Index, step: Step) -> pd.Index:
    """The start of the step that each stamp falls in."""
    if index.dtype.kind in "iuf":
        first = np.floor(index.to_numpy() / step.size + 1e-9) * step.size
        return pd.Index(first.astype(np.int64) if step.size % 1 == 0 else first.round(12))
    span = pd.Timedelta(microseconds=round(step.length * 1e6))
    if index.dtype.kind == "m":
        return index.floor(span)
    dates, zone = local(index), getattr(index, "tz", None)
    if step.unit == "month":
        months = dates.to_numpy().astype("datetime64[M]")
        into = (months.astype(int) % int(step.size)).astype("timedelta64[M]")
        first = pd.DatetimeIndex((months - into).astype("datetime64[us]"))
    else:
        first = dates - (dates - _MONDAY) % span
    if zone and step.unit == "second":
        return index - (dates - first)  # keeps apart the two hours that the clock shows alike
    return first.tz_localize(zone, ambiguous=np.ones(len(first), bool), nonexistent="shift_forward")
