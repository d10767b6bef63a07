"""Finding the column that holds the time."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from causalgp.errors import InputError, unknown_name
from causalgp.tables.read.columns import as_text, is_text
from causalgp.tables.read.numbers import is_missing
from causalgp.tables.time.calendar import PARTS, assembled, in_range, part_named
from causalgp.tables.time.dates import SPAN, looks_like_times, parse_format, parse_times
from causalgp.tables.time.digits import clock_reading, date_readings, from_numbers, width
from causalgp.tables.time.repeats import stacked_by
from causalgp.tables.time.steps import find_step, reversals

_TIME_NAME = re.compile(
    r"((unix|epoch|elapsed)[ _]?)?(date|datum|datetime|time|timestamp|zeit|t|ts|epoch|seconds?|secs?|ms)"
    r"([ _]?(\(.*\)|\[.*\])|[ _](s|ms|sec|min|h|utc|stamp|step))?"
)
_DATE_NAME = re.compile(
    r"(.*[ _])?(date|datum|fecha)([ _].*)?|day|tag|(year)?[ _]?(month|week)|period|[ymd]{4,8}"
)
_CLOCK_NAME = re.compile(r"time|zeit|uhrzeit|hhmm(ss)?|hrmn|utc")
_WITHIN_YEAR = re.compile(
    "|".join(["season|half|semester|term|period|date", PARTS["month"], PARTS["quarter"]])
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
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
    parts = [] if dates else _calendar_parts(frame, clocks)
    timely = (
        name
        for name in frame
        if _DATE_NAME.fullmatch(name.casefold()) or _TIME_NAME.fullmatch(name.casefold())
    )
    if dates := dates or ([] if parts else [name for name in timely if _in_digits(frame[name])]):
        name = max(dates, key=lambda name: round(sample[name].nunique() / len(sample), 1))
        return _with_clock(frame, name, clocks)
    found = parts or clocks[:1] or _counter(frame) or _years_of_several(frame)
    if (
        not found
        and len(frame.columns)
        and any(reversals(each) < len(frame) / 100 for each in _in_digits(frame.iloc[:, 0]))
    ):
        return _with_clock(frame, frame.columns[0], [])
    # Times that can't be read must lead to a message, not to lags between neighbouring rows.
    return found or [name for name in frame if _meant_as_time(sample[name])][:1]


def _years_of_several(frame: pd.DataFrame) -> list[str]:
    """A column of years that repeat for each country or firm."""
    years = [name for name in frame if part_named(name) == "year" and frame[name].dtype.kind in "iuf"][:1]
    labels = [name for name in frame if is_text(frame[name]) and not _WITHIN_YEAR.fullmatch(name.casefold())]
    return years if years and stacked_by(frame[labels].set_axis(frame[years[0]])) else []


def _in_digits(column: pd.Series) -> list[pd.DatetimeIndex]:
    """The ways in which a column of numbers can be dates."""
    if column.dtype.kind not in "iuf" or column.count() < max(1, 0.9 * len(column)):
        return []
    return list(date_readings(pd.Index(column.dropna().to_numpy(float), name=column.name)).values())


def _with_clock(frame: pd.DataFrame, date: str, clocks: list[str]) -> list[str]:
    """A column of dates and, if they repeat, the one that has the time of day."""
    clocks = clocks or [name for name in frame if name != date and _is_clock(frame[name])]
    return [date, clocks[0]] if clocks and not frame[date].is_unique else [date]


def _is_clock(column: pd.Series) -> bool:
    """Whether a column has, by its name and its numbers, the hour or a time such as 0810."""
    name = str(column.name).casefold()
    timely = part_named(name) == "hour" or _CLOCK_NAME.fullmatch(name)
    return bool(timely and column.dtype.kind in "iuf" and _clock(column).notna().mean() > 0.99)


def _clock(column: pd.Series) -> pd.TimedeltaIndex:
    if is_text(column) or column.dtype.kind == "m":
        return pd.TimedeltaIndex(parse_times(as_text(column)) % pd.Timedelta(days=1))
    values = column.to_numpy(float, na_value=np.nan)
    if not (values > 24).any():
        return pd.to_timedelta(values, unit="h")
    return clock_reading(np.nan_to_num(values)).where(~np.isnan(values))


def _meant_as_time(sample: pd.Series) -> bool:
    if not is_text(sample) or sample.nunique() <= len(sample) / 2:
        return False
    named = _TIME_NAME.fullmatch(str(sample.name).casefold())
    pattern = r"\d" if named else r"^(?:19|20)\d\d\W|\W(?:19|20)\d\d$|^\S*\s?\d:\d\d"
    return bool(as_text(sample).str.contains(pattern).mean() > 0.9)


def stamps_of(
    frame: pd.DataFrame, names: Sequence[str], dayfirst: bool | None = None, pattern: str | None = None
) -> pd.Index:
    """The stamps that these columns hold, missing where a row has none."""
    first, last = frame[names[0]], frame[names[-1]]
    if pattern:
        return _formatted(frame[list(names)], pattern).rename(names[0] if len(names) == 1 else "time")
    if len(names) == 1:
        return _stamps(first, dayfirst).rename(names[0])
    if "year" in map(part_named, names):
        return _assembled(frame[list(names)]).rename("time")
    if first.dtype.kind in "iuf" or last.dtype.kind in "iuf":
        if not isinstance(dates := _stamps(first, dayfirst), pd.DatetimeIndex):
            raise InputError(
                f"{names[0]!r} has blanks or is not dates. "
                "Correct it, or give its format (time_format=, --time-format)."
            )
        return (dates + _clock(last)).rename("time")
    days = as_text(first).str.removesuffix(" 00:00:00")
    clocks = as_text(last).str.removeprefix("0 days ")
    return parse_times((days + " " + clocks).where(clocks != "", ""), dayfirst).rename("time")


def _formatted(frame: pd.DataFrame, pattern: str) -> pd.Index:
    """Stamps in the user's format. Numbers get back the leading zeros that they lost."""
    pieces = pattern.split() if frame.shape[1] > 1 else [pattern]
    texts = []
    for (_, column), piece in zip(frame.items(), [*pieces, *[""] * frame.shape[1]]):
        text = as_text(column)
        texts.append(text if is_text(column) else text.str.removesuffix(".0").str.zfill(width(piece)))
    return parse_format(texts[0].str.cat(texts[1:], sep=" ") if texts[1:] else texts[0], pattern)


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
    return from_numbers(pd.Index(column.to_numpy(np.int64) if whole else values, name=column.name), dayfirst)


def _kind(sample: pd.Series) -> str | None:
    if sample.dtype.kind == "M" or isinstance(sample.dtype, pd.PeriodDtype):
        return "date" if sample.notna().mean() > 0.5 else None
    if not is_text(sample):
        return "clock" if sample.dtype.kind == "m" else None
    texts = as_text(sample)
    filled = texts[~texts.map(is_missing).astype(bool)]
    if 2 * len(filled) <= len(texts) or filled.str.contains(r"\d").mean() < 0.5:
        return None
    if (
        filled.str.fullmatch(SPAN).any()
        or filled.str.fullmatch(r"(?i)\d{1,6}(:\d\d(:\d\d([.,]\d+)?)?|\.\d\d\.\d\d)( ?[ap]m)?").mean() > 0.5
    ):
        return "clock"
    return "date" if looks_like_times(filled) else None


def _calendar_parts(frame: pd.DataFrame, clocks: list[str]) -> list[str]:
    """Columns named year, month and so on, if together they give nearly every row a time of its own."""
    names: dict[str, str] = {}
    for name, column in frame.items():
        if (part := part_named(name)) and in_range(part, _part(column)).mean() > 0.9:
            names.setdefault(part, name)
    dates = (("month", "day"), ("day of year",), ("week",), ("month",), ("quarter",))
    if "year" not in names or not (finer := next((each for each in dates if set(each) <= set(names)), ())):
        return []
    if frame[names["year"]].is_unique:
        return []
    parts = [names[part] for part in ("year", *finer, "hour", "minute", "second") if part in names]
    if "hour" not in names:
        parts += (clocks or [name for name in frame if _is_clock(frame[name])])[:1]
    stamps = _assembled(frame[parts])
    own = max(stamps.nunique() / len(frame), np.mean(stamps[1:] > stamps[:-1])) > 0.9
    return parts if own or stacked_by(frame.drop(columns=parts).set_axis(stamps)) else []


def _part(column: pd.Series) -> np.ndarray:
    """A part of the date as numbers, with months named in English and quarters as Q1 to Q4."""
    if is_text(column):
        words = dict(zip(_MONTHS, range(1, 13))) | {f"q{number}": number for number in range(1, 5)}
        column = as_text(column).str[:3].str.casefold().map(words)
    return (
        column.to_numpy(float, na_value=np.nan)
        if column.dtype.kind in "iuf"
        else np.full(len(column), np.nan)
    )


def _assembled(frame: pd.DataFrame) -> pd.DatetimeIndex:
    parts, clock = {}, np.timedelta64(0, "s")
    for name, column in frame.items():
        part = part_named(name)
        if part and (part != "hour" or (not is_text(column) and column.max() <= 24)):
            parts[part] = _part(column)
        elif is_text(column) or column.dtype.kind == "m" or _is_clock(column):
            clock = _clock(column)
        else:
            raise InputError(f"{name!r} is no part of a date. Name the columns {', '.join(PARTS)}.")
    return assembled(parts) + clock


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
