"""When trials were run: all numbers, or all dates, which are kept as ISO text."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import pandas as pd

from causalgp.decision.folder.values import number
from causalgp.errors import InputError
from causalgp.tables.time.dates import parse_times

Time = float | str


def read_times(texts: Mapping[str, str], before: Mapping[str, Any]) -> dict[str, Time]:
    """Times for texts, both keyed by where they stand.

    Spreadsheet programs respell dates as 03/04/2027 or 46480. What cells held `before` tells how.
    """
    options = {where: _readings(text, where) for where, text in texts.items()}
    serials = {where: _serial(readings.get(True)) for where, readings in options.items()}
    if any(date and date == before.get(where) for where, date in serials.items()):
        options |= {where: dict.fromkeys((True, False), date) for where, date in serials.items() if date}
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


def _readings(text: str, where: str) -> dict[bool, Time]:
    """The time if the day comes first (True), and if the month does."""
    if (value := number(text)) is not None:
        return dict.fromkeys((True, False), value)
    orders = [True] if re.match(r"\d\d?\.\d\d?\.", text) else [True, False]
    stamps = {order: parse_times(pd.Series([text], dtype=object), order)[0] for order in orders}
    readings = {order: _iso(stamp) for order, stamp in stamps.items() if isinstance(stamp, pd.Timestamp)}
    if not readings:
        raise InputError(f"{where}: the time {text!r} is neither a number nor a date like 2027-03-31.")
    return dict(readings)


def _serial(days: Time | None) -> str | None:
    """The date that a spreadsheet program means by this number."""
    if days is None or isinstance(days, str) or not 0 < days < 100_000:
        return None
    return _iso((pd.Timestamp("1899-12-30") + pd.Timedelta(days=days)).round("s"))


def _iso(stamp: pd.Timestamp) -> str:
    return str(stamp).removesuffix(" 00:00:00")


def stored(time: Any) -> Time:
    """A time from Python or the command line, as the sheet holds it."""
    if isinstance(time, pd.Period | pd.Timedelta):
        time = time.start_time if isinstance(time, pd.Period) else time.total_seconds()
    text = repr(float(time)) if isinstance(time, Real) else str(time).strip()
    return read_times({"In the result": text}, {})["In the result"]
