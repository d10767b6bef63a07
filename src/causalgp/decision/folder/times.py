"""When trials were run: all numbers, or all dates, which are kept as ISO text."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import pandas as pd

from causalgp.decision.folder.values import tidy
from causalgp.errors import InputError
from causalgp.tables.read.numbers import read_number
from causalgp.tables.read.numbers import readings as number_readings
from causalgp.tables.time.dates import parse_times
from causalgp.tables.time.digits import serial_dates

Time = float | str

# A spreadsheet's counts of days: those from 1927 to 2173, and those from 2015 to 2044.
_POSSIBLE_DAYS, _RECENT_DAYS = (10_000, 100_000), (42_005, 52_963)


def read_times(
    texts: Mapping[str, str], before: Mapping[str, Any], decimal: str | None = None, dated: bool | None = None
) -> dict[str, Time]:
    """Times for texts, both keyed by where they stand. `dated` says if they must be dates, or must not.

    Spreadsheet programs respell dates as 03/04/2027 or 46480. What cells held `before` tells how.
    """
    options = {where: _readings(text, where, decimal) for where, text in texts.items()}
    numbers: dict[str, Any] = {
        where: time for where, each in options.items() if isinstance(time := each.get(True), Real)
    }
    earlier = [time for time in before.values() if time is not None]
    among_dates = dated or len(numbers) < len(options) or any(isinstance(time, str) for time in earlier)
    low, high = _POSSIBLE_DAYS if among_dates else _RECENT_DAYS
    days = {where: time for where, time in numbers.items() if low <= time < high}
    if days and dated is not False and (among_dates or (days == numbers and not earlier)):
        dates = map(_iso, serial_dates(pd.Index(list(days.values()))))
        options |= {where: dict.fromkeys((True, False), date) for where, date in zip(days, dates)}
    orders = {
        next(iter(fits))
        for where, readings in options.items()
        for fits in (readings, [order for order in readings if readings[order] == before.get(where)])
        if len(fits) == 1
    }
    times = {}
    for where, readings in options.items():
        candidates = set(readings.values())
        if len(candidates) > 1 and len(orders) != 1:
            raise InputError(
                f"{where}: the time {texts[where]!r} can be {readings[True]} or {readings[False]}. "
                "Write it in one of these ways."
            )
        times[where] = candidates.pop() if len(candidates) == 1 else readings[next(iter(orders))]
    return times


def speaks_for_itself(text: str, time: Time) -> bool:
    """Whether a text can only be this time, whatever the other cells hold."""
    return set(_readings(text, "", ".").values()) == {time}


def _readings(text: str, where: str, decimal: str | None) -> dict[bool, Time]:
    """The time if the day comes first (True), and if the month does."""
    values, unit = number_readings(text)
    if values and not unit:
        return dict.fromkeys(
            (True, False), tidy(values[decimal] if decimal in values else read_number(text) or 0.0)
        )
    orders = [True] if re.match(r"\d\d?\.\d\d?\.", text) else [True, False]
    stamps = {order: parse_times(pd.Series([text], dtype=object), order)[0] for order in orders}
    dates = {order: _iso(stamp) for order, stamp in stamps.items() if isinstance(stamp, pd.Timestamp)}
    if not dates:
        raise InputError(f"{where}: the time {text!r} is neither a number nor a date like 2027-03-31.")
    return dict(dates)


def _iso(stamp: pd.Timestamp) -> str:
    return str(stamp).removesuffix(" 00:00:00")


def stored(time: Any) -> Time:
    """A time from Python or the command line, as the sheet holds it."""
    if isinstance(time, pd.Period | pd.Timedelta):
        time = time.start_time if isinstance(time, pd.Period) else time.total_seconds()
    text = repr(float(time)) if isinstance(time, Real) else str(time).strip()
    return read_times({"In the result": text}, {}, dated=False)["In the result"]
