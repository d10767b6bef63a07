"""Finding the column that holds the time."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from causalgp.errors import InputError, unknown_name
from causalgp.tables.read.columns import as_text, is_text
from causalgp.tables.read.numbers import is_missing
from causalgp.tables.time.dates import PARTS, from_numbers, looks_like_times, parse_times
from causalgp.tables.time.steps import find_step

_TIME_NAME = re.compile(
    r"((unix|epoch|elapsed)[ _]?)?(date|datum|datetime|time|timestamp|zeit|t|ts|epoch|seconds?|secs?|ms)"
    r"([ _]?(\(.*\)|\[.*\])|[ _](s|ms|sec|min|h|utc|stamp|step))?"
)
# These may as well be measurements or repeat in cycles, so they count only if every row has its own.
_COUNTER_NAME = re.compile(r"(year|quarter|month|week|day|hour|minute|period|step|sample|frame)s?|column 1")


def time_columns(frame: pd.DataFrame, named: str | Sequence[str] | None = None) -> list[str]:
    """The column with the time, or the several that hold it together; none if there is no time."""
    if named is not None:
        names = [named] if isinstance(named, str) else list(named)
        for name in names:
            if name not in frame:
                raise unknown_name(name, frame.columns, "the time columns")
        return names
    sample = frame.iloc[:: max(1, len(frame) // 50)]
    kinds = {name: _kind(sample[name]) for name in frame}
    dates, clocks = ([name for name in frame if kinds[name] == kind] for kind in ("date", "clock"))
    if dates:
        name = max(dates, key=lambda name: round(sample[name].nunique() / len(sample), 1))
        hours = [other for other in frame if other.casefold() == "hour" and not is_text(frame[other])]
        return [name, (clocks or hours)[0]] if (clocks or hours) and not frame[name].is_unique else [name]
    found = _calendar_parts(frame, clocks) or clocks[:1] or _counter(frame)
    # Times that can't be read must lead to a message, not to lags between neighbouring rows.
    return found or [name for name in frame if _meant_as_time(sample[name])][:1]


def _meant_as_time(sample: pd.Series) -> bool:
    if not is_text(sample) or sample.nunique() <= len(sample) / 2:
        return False
    named = _TIME_NAME.fullmatch(str(sample.name).casefold())
    pattern = r"\d" if named else r"^(?:19|20)\d\d\W|\W(?:19|20)\d\d$|^\S*\s?\d:\d\d"
    return bool(as_text(sample).str.contains(pattern).mean() > 0.9)


def stamps_of(frame: pd.DataFrame, names: Sequence[str], dayfirst: bool | None = None) -> pd.Index:
    """The stamps that these columns hold, missing where a row has none."""
    first, last = frame[names[0]], frame[names[-1]]
    if len(names) == 1:
        return _stamps(first, dayfirst).rename(names[0])
    if names[0].casefold() == "year":
        return _assembled(frame[list(names)]).rename("time")
    if names[-1].casefold() == "hour" and not is_text(last):
        return (_stamps(first, dayfirst) + pd.to_timedelta(last.to_numpy(float), unit="h")).rename("time")
    days = as_text(first).str.removesuffix(" 00:00:00")
    clocks = as_text(last).str.removeprefix("0 days ")
    return parse_times((days + " " + clocks).where(clocks != "", ""), dayfirst).rename("time")


def _stamps(column: pd.Series, dayfirst: bool | None) -> pd.Index:
    if is_text(column):
        if pd.api.types.infer_dtype(column) == "datetime" and column.dropna().iloc[0].tzinfo:
            return pd.DatetimeIndex(pd.to_datetime(column, utc=True))
        return parse_times(as_text(column), dayfirst)
    if column.dtype.kind not in "iuf":
        return pd.Index(column)
    values = column.to_numpy(float, na_value=np.nan)
    if not np.isfinite(values).all():
        return pd.Index(np.where(np.isfinite(values), values, np.nan))
    whole = (values % 1 == 0).all() and np.abs(values).max() < 2**63
    return from_numbers(pd.Index(column.to_numpy(np.int64) if whole else values, name=column.name))


def _kind(sample: pd.Series) -> str | None:
    if sample.dtype.kind == "M" or isinstance(sample.dtype, pd.PeriodDtype):
        return "date" if sample.notna().mean() > 0.5 else None
    if not is_text(sample):
        return "clock" if sample.dtype.kind == "m" else None
    texts = as_text(sample)
    filled = texts[~texts.map(is_missing).astype(bool)]
    if 2 * len(filled) <= len(texts) or filled.str.contains(r"\d").mean() < 0.5:
        return None
    if filled.str.fullmatch(r"(?i)\d{1,3}(:\d\d(:\d\d([.,]\d+)?)?|\.\d\d\.\d\d)( ?[ap]m)?").mean() > 0.5:
        return "clock"
    return "date" if looks_like_times(filled) else None


def _calendar_parts(frame: pd.DataFrame, clocks: list[str]) -> list[str]:
    """Columns named year, month and so on, if together they give nearly every row a time of its own."""
    names = {name.casefold(): name for name in frame if not is_text(frame[name])}
    parts = [names[part] for part in PARTS if part in names]
    if "year" in names and "month" not in names and "quarter" in names:
        parts = [names["year"], names["quarter"]]
    elif "year" not in names or "month" not in names:
        return []
    parts += clocks[:1]
    stamps = _assembled(frame[parts])
    return parts if max(stamps.nunique() / len(frame), np.mean(stamps[1:] > stamps[:-1])) > 0.9 else []


def _assembled(frame: pd.DataFrame) -> pd.DatetimeIndex:
    parts: dict[str, Any] = {"month": 1, "day": 1}
    clock = pd.Timedelta(0)
    for name, column in frame.items():
        if name.casefold() == "quarter":
            parts["month"] = 3 * column.to_numpy() - 2
        elif is_text(column):
            clock = parse_times(as_text(column)) % pd.Timedelta(days=1)
        elif name.casefold() in PARTS:
            parts[name.casefold()] = column.to_numpy()
        else:
            raise InputError(f"{name!r} is no part of a date. Name the columns {', '.join(PARTS)}.")
    return pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(parts), errors="coerce")) + clock


def _counter(frame: pd.DataFrame) -> list[str]:
    """A column of numbers that, by its name and by the way it runs, is the time."""
    found = []
    for position, (name, column) in enumerate(frame.items()):
        timely, counts = (bool(each.fullmatch(name.casefold())) for each in (_TIME_NAME, _COUNTER_NAME))
        if column.dtype.kind not in "iuf" or not (timely or counts or position == 0):
            continue
        values = column.dropna().to_numpy(float)
        if len(values) < max(3, 0.9 * len(frame)) or not np.isfinite(values).all():
            continue
        moves = np.diff(values)
        rising, falling = np.mean(moves > 0), np.mean(moves < 0)
        in_order = max(rising, falling) > 0.9 or (timely and min(rising, falling) == 0 < rising + falling)
        if name == "T" and not _runs_like_time(values):
            continue  # a capital T is more often a temperature, which may rise all along
        if timely and (in_order or _on_grid(values)):
            found.append((0, position, name))
        elif (
            counts
            and (max(rising, falling) == 1 or _on_grid(values))
            and (name != "column 1" or len(moves) > 9)
        ):
            found.append((1, position, name))
        elif position == 0 and not name.isdigit() and in_order and _runs_like_time(values):
            found.append((2, position, name))
    return [min(found)[2]] if found else []


def _on_grid(values: np.ndarray) -> bool:
    """Whether numbers in any order are nearly all distinct and evenly spaced."""
    distinct = pd.Index(np.unique(values))
    if len(distinct) < max(3, 0.98 * len(values)):
        return False
    step, regular = find_step(distinct)
    return regular and np.mean(np.rint(step.between(distinct)) == 1) > 0.5


def _runs_like_time(values: np.ndarray) -> bool:
    moves = np.abs(np.diff(values))
    even = len(moves) > 9 and np.mean(np.isclose(moves, np.median(moves))) > 0.9
    unix = len(moves) > 9 and 1e9 < values.min() < values.max() < 1.2 * values.min()
    return bool(even or (unix and isinstance(from_numbers(pd.Index(values)), pd.DatetimeIndex)))
