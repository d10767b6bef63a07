"""Dates from their parts: year, month, day and so on."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

# Column names in English, German, French, Spanish, Portuguese, Italian, Dutch, Chinese and Japanese.
PARTS = {
    "year": "year|yr|yy|yyyy|jahr|ann[ée]e|a[ñn]o|anno|jaar|年",
    "quarter": "quarter|qtr|quartal|trimestre|kwartaal",
    "month": "month|mon?|mm|monat|mois|m[eê]s|mese|maand|月",
    "week": "(iso|epi)?[ _]?week|wk|woche|kw|kalenderwoche|semaine|semana|settimana",
    "day": "day|dy|dd|tag|jour|d[ií]a|giorno|dag|日",
    "day of year": "doy|yday|jday|day[ _]?of[ _]?year|julian[ _]?day",
    "hour": "hour|hr|hh|stunde|heure|hora|ora|uur|時|时",
    "minute": "minute|mn|minuto|minuut|分",
    "second": "second|sekunde|seconde|segundo|secondo|秒",
}
_RANGES = {"year": (0, 2999), "quarter": (1, 4), "month": (1, 12), "week": (0, 53), "day": (1, 31)}
_RANGES |= {"day of year": (1, 366), "hour": (0, 24), "minute": (0, 59), "second": (0, 60)}
_DAY, _MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")


def part_named(name: str) -> str | None:
    """The part of a date that a column of this name holds."""
    return next((part for part, names in PARTS.items() if re.fullmatch(names, name.casefold())), None)


def in_range(part: str, values: np.ndarray) -> np.ndarray:
    """Which values this part of a date can have."""
    low, high = _RANGES[part]
    return (values >= low) & (values < high + 1)


def clock_of(parts: Mapping[str, np.ndarray]) -> pd.TimedeltaIndex:
    """Times of day; NaT where a part is out of range."""
    seconds: Any = np.zeros(len(next(iter(parts.values()))))
    for part, length in (("hour", 3600), ("minute", 60), ("second", 1)):
        if part in parts:
            seconds += np.where(in_range(part, parts[part]), parts[part] * length, np.nan)
    return pd.TimedeltaIndex(np.rint(seconds * 1e6).astype("timedelta64[us]"))


def assembled(parts: Mapping[str, np.ndarray]) -> pd.DatetimeIndex:
    """Stamps for a year and any finer parts; NaT where they name no time."""
    dated = {part: values for part, values in parts.items() if part not in ("hour", "minute", "second")}
    valid = np.all([in_range(part, values) & (values % 1 == 0) for part, values in dated.items()], axis=0)
    whole: dict[str, Any] = {
        part: np.where(valid, each, each[valid.argmax()] if valid.any() else 1).astype(int)
        for part, each in dated.items()
    }
    years = (with_century(whole["year"]) - 1970).astype("datetime64[Y]")
    if "week" in whole:
        days, fits = _weeks(years, whole["week"])
    elif "day of year" in whole:
        days = years + (whole["day of year"] - 1) * _DAY
        fits = days.astype("datetime64[Y]") == years
    else:
        months = years + (whole.get("month", 3 * whole.get("quarter", 1) - 2) - 1) * _MONTH
        days = months + (whole.get("day", 1) - 1) * _DAY
        fits = days.astype("datetime64[M]") == months
    return pd.DatetimeIndex(days.astype("datetime64[us]")).where(valid & fits) + clock_of(parts)


def with_century(years: np.ndarray) -> np.ndarray:
    """Two-digit years lie in 1969 to 2068, unless the record runs through 1969."""
    if years.max() > 99:
        return years
    years = years + np.where(years < 69, 2000, 1900)
    if np.ptp(distinct := np.unique(years)) > 97:
        years = np.where(years > distinct[np.diff(distinct).argmax()], years - 100, years)
    return years


def _weeks(years: np.ndarray, weeks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each week's first day, and whether its year has it.

    Week 1 holds 4 January. Weeks start on Monday (ISO 8601) or, if only that gives the years their 53rd
    weeks, on Sunday, as in American health statistics. Where there is a week 0, week 1 starts on the
    first Monday, as in `strftime` and SQL.
    """
    if weeks.min() == 0:
        starts = np.busday_offset(years.astype("datetime64[D]"), weeks - 1, "forward", weekmask="Mon")
        return starts, starts.astype("datetime64[Y]") <= years
    options = []
    for day in ("Mon", "Sun"):
        starts = np.busday_offset(years + 3 * _DAY, weeks - 1, "backward", weekmask=day)
        options.append((starts, (starts + 3 * _DAY).astype("datetime64[Y]") == years))
    return max(options, key=lambda option: option[1].sum())
