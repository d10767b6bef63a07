"""Dates and times that are written as one number."""

import re

import numpy as np
import pandas as pd

from causalgp.errors import InputError
from causalgp.tables.time.calendar import assembled, clock_of
from causalgp.tables.time.dates import past_midnight
from causalgp.tables.time.steps import most_even, reversals, spacings, uneven_steps

_FIELDS = {"Y": ("year", 4), "y": ("year", 2), "m": ("month", 2), "d": ("day", 2), "V": ("week", 2)}
_FIELDS |= {"j": ("day of year", 3), "H": ("hour", 2), "M": ("minute", 2), "S": ("second", 2)}
# Formats in `strptime`'s letters. A count can fit many of them, so all but those that start with a full
# year need a name that says "date", or more order than the plain numbers have. The last ones need the order.
_SURE = ("Ym", "mY", *(day + clock for day in ("Ymd", "dmY", "mdY") for clock in ("", "H", "HM", "HMS")))
_SHORT = tuple(day + clock for day in ("ymd", "dmy", "mdy") for clock in ("", "H", "HM", "HMS"))
_LOOSE = ("YV", "Yj", "ym")
_DATE_NAME = re.compile(r"(?<![a-z])dat[eu]|fecha|week|woche", re.IGNORECASE)


def from_numbers(numbers: pd.Index, dayfirst: bool | None = None) -> pd.Index:
    """Times for numbers that can only be times (20200131, 0810, Unix times, a spreadsheet's serial days)."""
    low, high = numbers.min(), numbers.max()
    if options := date_readings(numbers, dayfirst):
        (form, first), *others = options.items()
        for other, second in others:
            if len(differ := np.flatnonzero(first != second)):
                at = differ[0]
                raise InputError(
                    f"The date {numbers[at]:0{width(form)}.0f} can be {first[at]:%d %B %Y} or "
                    f"{second[at]:%d %B %Y}, and the other dates don't settle it. Pass "
                    f"time_format={form!r} or {other!r} to read_table (--time-format)."
                )
        return first.rename(numbers.name)
    for unit, scale in (("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)):
        if 3e8 * scale < low <= high < 4.2e9 * scale:
            return pd.to_datetime(numbers, unit=unit).round("us")
    if 10_000 < low <= high < 80_000 and _counts_days(numbers):
        return serial_dates(numbers)
    clock = clock_reading(numbers.to_numpy(float))
    if not clock.hasnans and _is_clock(numbers, clock := past_midnight(clock)):
        return clock.rename(numbers.name)
    return numbers


def serial_dates(numbers: pd.Index) -> pd.DatetimeIndex:
    """Dates for a spreadsheet's counts of days."""
    return pd.to_datetime(numbers, unit="D", origin="1899-12-30").round("s")


def width(pattern: str) -> int:
    """How many digits a `strptime` format of numbers has."""
    return sum(
        _FIELDS.get(letter, ("", 4 if letter == "G" else 2))[1] for letter in re.findall("%(.)", pattern)
    )


def date_readings(numbers: pd.Index, dayfirst: bool | None = None) -> dict[str, pd.DatetimeIndex]:
    """The dates under each format that fits all the numbers, and that their spacing doesn't rule out."""
    values = _without_point(numbers.to_numpy(float))
    if not 100 < values.min() <= values.max() < 1e14 or (values % 1).any():
        return {}
    barred = {True: ("md", "ymd"), False: ("dm", "ymd"), None: ()}[dayfirst]
    options = _fitting(values, tuple(form for form in _SURE + _SHORT + _LOOSE if not form.startswith(barred)))
    if not options:
        return {}
    plain = pd.Index(np.unique(values))
    uneven, named = uneven_steps(plain), bool(_DATE_NAME.search(str(numbers.name)))

    def likely(form: str) -> bool:
        left = uneven_steps(options[form].dropna().unique().sort_values())
        back, plain_back = reversals(options[form]), reversals(numbers)
        better = (left < uneven and (back <= plain_back or not left)) or back < plain_back / 2
        if options[form].hasnans:  # the reader then names the slip
            return (named or (better and form in _SURE)) and left <= 1 + len(plain) / 4 and form not in _LOOSE
        if form in _LOOSE:
            weeks = form == "YV" and named and "Ym" not in options
            return (left < uneven or weeks) and left <= len(plain) / 4
        if form[0] == "Y":
            return True
        if plain[0] > 3e8 and plain[-1] < 4.2e9:  # Unix seconds fit only within a minute, by chance
            return better or np.ptp(values) > 1e4 or (named and form.endswith("HM") and np.ptp(values) > 99)
        months = form[0] == "y" and plain[0] > 1e4 and np.ptp(values // 100) > 0
        return named or (len(plain) >= (4 if form in _SURE else 12) and (better or months))

    forms = list(filter(likely, options))
    forms = [forms[at] for at in most_even([options[form] for form in forms])] if len(forms) > 1 else forms
    forms = [form for form in forms if not options[form].hasnans] or forms[:1]
    # Where the spacing allows both, 201001 is January 2010 and not 1 October 2020.
    # But 150101, 150201, ... are months of 2015, and not the Januaries of 1501 and 1502.
    sure = [form for form in forms if form in _SURE and (form != "Ym" or np.ptp(values % 100))]
    forms = [form for form in sure if form[0] == "Y"] or sure or forms
    return {"%" + "%".join(form): options[form] for form in forms}


def _fitting(values: np.ndarray, forms: tuple[str, ...]) -> dict[str, pd.DatetimeIndex]:
    """The dates under each format that fits, but for a few slips of the finger, which are NaT."""

    def dates(numbers: np.ndarray, form: str) -> pd.DatetimeIndex | None:
        digits = sum(_FIELDS[letter][1] for letter in form)
        if "H" in form and np.median(numbers) < 10.0 ** (digits - 2):
            return None  # a shorter format with zeros in front
        parts, valid = _fields(numbers, form), numbers < 10.0**digits
        if "Y" in form:  # below 1900, ten digits are Unix seconds
            valid &= (parts["year"] > (1900 if form == "YmdH" else 1500)) & (parts["year"] < 2200)
        if "V" in form:
            valid &= parts["week"] > 0
        slips = (len(numbers) >= 8) + len(numbers) // 100
        if np.count_nonzero(~valid) > slips:
            return None
        stamps = assembled(parts).where(valid)
        return stamps if stamps.isna().sum() <= slips else None

    sample = values[:: max(1, len(values) // 200)]
    fits = ((form, dates(values, form)) for form in forms if dates(sample, form) is not None)
    return {form: stamps for form, stamps in fits if stamps is not None}


def _fields(values: np.ndarray, form: str) -> dict[str, np.ndarray]:
    """The parts of numbers, which may have lost their leading zeros."""
    parts = {}
    for part, digits in (_FIELDS[letter] for letter in reversed(form)):
        values, parts[part] = np.divmod(values, 10**digits)
    return parts


def _without_point(values: np.ndarray) -> np.ndarray:
    """202001 for the month 2020.01 or 01.2020, and 202010 for the quarter 2020.4."""
    if 1500 < values.min() <= values.max() < 2200 and np.ptp(values // 1):
        for scale, last, months in ((10, 4, 3), (100, 12, 1)):
            if np.array_equal(np.unique((values % 1 * scale).round(6)), np.arange(1, last + 1)):
                return values // 1 * 100 + (np.rint(values % 1 * scale) - 1) * months + 1
    if 1 < values.min() <= values.max() < 13:
        years = (values % 1 * 10_000).round(6)
        if ((years % 1 == 0) & (years > 1800) & (years < 2200)).all():
            return years * 100 + values // 1
    return values


def clock_reading(values: np.ndarray) -> pd.TimedeltaIndex:
    """Times of day for numbers such as 0810 or 081030; NaT for one that is none."""
    parts = _fields(values, "HM" if values.max() <= 2400 else "HMS")
    if values.max() > 240_000 or values.min() < 0 or (values % 1).any():
        return pd.TimedeltaIndex(np.full(len(values), "NaT", "timedelta64[us]"))
    return clock_of(parts)


def _is_clock(numbers: pd.Index, clock: pd.TimedeltaIndex) -> bool:
    """Whether numbers that could be times of day jump from 59 to 100, as no count or measurement does."""
    if len(numbers) < 4 or reversals(clock) > reversals(numbers):
        return False
    ends = np.unique(numbers.to_numpy() % 100)
    if len(ends) >= 30 and ends[-1] >= 55 and (numbers // 100).nunique() >= 5:
        return True
    plain, timed = (int(np.unique(spacings(each), return_counts=True)[1].max()) for each in (numbers, clock))
    return bool(
        timed > max(plain, len(numbers) / 2)
        or (
            len(ends) > 1
            and uneven_steps(clock.unique().sort_values()) == 0 < uneven_steps(numbers.unique().sort_values())
        )
    )


def _counts_days(numbers: pd.Index) -> bool:
    """Whether the name says "date", or the step is whole minutes of a day but no round decimal, like 1/24."""
    if re.search("dat[eu]|fecha", str(numbers.name), re.IGNORECASE):
        return True
    step = np.median(np.diff(np.unique(numbers))) if numbers.nunique() > 2 else 1
    return any(abs(step * 1440 / minutes - 1) < 0.003 for minutes in (1, 5, 10, 15, 30, 60))
