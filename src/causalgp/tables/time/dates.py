"""Dates and times as people write them."""

import re

import numpy as np
import pandas as pd

from causalgp.errors import InputError
from causalgp.tables.time.steps import most_even

_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?")
_ZEROS = str.maketrans("123456789", "0" * 9)  # a million stamps then have only a few shapes
# Offsets in hours. CST, IST and BST each stand for several, and are not read.
_ZONES = {"CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "WET": 0, "WEST": 1, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_CLOCK = re.compile(
    r"(?:^|[ T_,]+)((?:\d{1,6}:\d\d|(?<=\d )\d{1,2}\.\d\d)(?:[:.]\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?)"
    rf" ?(Z|UTC|GMT|{'|'.join(_ZONES)}|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
SPAN = re.compile(r"\d+ days?,? \d\d?:\d\d:\d\d(\.\d+)?")  # a duration, as Python and pandas write it
_MONTH = re.compile(r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
_FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th|m(?=\d))|[\s./,_年月日-]")
_FORMATS = ("%Y %m %d", "%Y%m%d", "%Y %m", "%m %Y", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %Y", "%Y %b")
_SHORT_FORMATS = ("%d %b %y", "%b %d %y", "%b %y", "%d%b%Y", "%G w%V %u")
_ORDERS = {True: ("%d %m %Y", "%d %m %y"), False: ("%m %d %Y", "%m %d %y"), None: ("%y %m %d",)}


def parse_times(texts: pd.Series, dayfirst: bool | None = None) -> pd.Index:
    """Stamps for text cells, NaT where there is none. Times of day without dates become durations."""
    cells = texts.to_numpy(object)
    if all(map(_ISO.fullmatch, set("\n".join(cells.tolist()).translate(_ZEROS).split("\n")))):
        stamps = pd.DatetimeIndex(pd.to_datetime(cells, format="ISO8601", errors="coerce", cache=False))
        if not stamps.hasnans:
            return stamps
    if SPAN.fullmatch(cells[0]) or SPAN.fullmatch(cells[-1]):
        return pd.to_timedelta(cells, errors="coerce")
    if all(map(_is_fiscal, cells)) and len(set(cells)) > 1:
        return pd.DatetimeIndex(pd.to_datetime([cell[:4] for cell in cells], format="%Y"))
    days, clocks, zones = _parts(cells)
    dated = any(days[1])
    clock = pd.to_timedelta([_seconds(text, dated) for text in clocks[1]], unit="s").round("us")[clocks[0]]
    if not dated:
        return past_midnight(clock.where(cells != ""))
    stamps = _choose(days, clock, dayfirst, texts)
    if not any(zones[1]) or (stamps == stamps.normalize())[stamps.notna()].all():
        return stamps  # midnights are dates, whatever their offsets
    offsets = pd.to_timedelta([_offset(text) for text in zones[1]], unit="min")
    return (stamps - offsets[zones[0]]).tz_localize("UTC")


def parse_format(texts: pd.Series, pattern: str) -> pd.Index:
    """Stamps for text in a `strptime` format. Times of day without dates become durations."""
    if re.search("%[VUW]", pattern) and not re.search("%[uwaA]", pattern):  # a week stands for its Monday
        texts, pattern = texts + " 1", (pattern.replace("%Y", "%G") if "%V" in pattern else pattern) + " %u"
    try:
        stamps = pd.DatetimeIndex(pd.to_datetime(texts, format=pattern, errors="coerce", utc="%z" in pattern))
    except (ValueError, re.error) as error:
        raise InputError(f"{pattern!r} is no time format ({error}). Write one like '%d%m%Y %H:%M'.") from None
    return stamps if re.search("%[YyGmbBdjxc]", pattern) else past_midnight(stamps - stamps.normalize())


def _is_fiscal(text: str) -> bool:
    """Whether this is a year that runs into the next, as in 2019/20."""
    years = re.fullmatch(r"((?:1[89]|20)\d\d)[-/](\d\d|\d{4})", text)
    return years is not None and str(int(years[1]) + 1).endswith(years[2])


def looks_like_times(texts: pd.Series) -> bool:
    """Whether most of these cells are dates or times of day."""
    try:
        return len(texts) > 0 and parse_times(texts).notna().mean() > 0.5
    except InputError:
        return True


def in_zone(stamps: pd.Index, zone: str) -> pd.DatetimeIndex:
    """Stamps in a time zone. An hour that the clock shows twice is told apart by the order of the rows."""
    if not isinstance(stamps, pd.DatetimeIndex):
        raise InputError(
            "A time zone needs a column of dates. Name it (time=, --time) or leave the zone out."
        )
    try:
        pd.Timestamp("2000", tz=zone)
    except KeyError, ValueError, OSError:
        raise InputError(
            f"Unknown time zone {zone!r}. Use a name such as 'Europe/Berlin' or 'UTC'."
        ) from None
    if stamps.tz is not None:
        return stamps.tz_convert(zone)
    if stamps[0] > stamps[-1]:
        return in_zone(stamps[::-1], zone)[::-1]
    summer = np.ones(len(stamps), bool)
    unclear = np.flatnonzero(stamps.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna())
    for _, night in pd.Series(stamps[unclear], unclear).groupby(stamps[unclear].date):
        summer[night.index] = ~(night.diff() <= pd.Timedelta(0)).cummax()
    zoned = stamps.tz_localize(zone, ambiguous=summer, nonexistent="NaT")
    if zoned.hasnans:
        raise InputError(
            f"The clocks in {zone} skipped {stamps[zoned.isna()][0]}. "
            "If this clock ignores summer time, leave the time zone out."
        )
    return zoned


def _parts(cells: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The cells' dates, times of day and offsets, each as codes and distinct texts."""
    day, clock, _ = _split(cells[0])
    if day and clock:
        # Where dates have one width, as in long logs, only the few distinct endings need splitting.
        codes, endings = pd.factorize(np.array([cell[len(day) :] for cell in cells], object))
        days, clocks, zones = np.array([_split(day + ending) for ending in endings], object).T
        if (days == day).all():
            starts = np.array([cell[: len(day)] for cell in cells], object)
            return [pd.factorize(starts), (codes, clocks), (codes, zones)]
    return [pd.factorize(np.array(part, object)) for part in zip(*map(_split, cells))]


def _split(text: str) -> tuple[str, str, str]:
    """The date, the time of day and the offset from UTC."""
    clock = _CLOCK.search(text)
    return (text[: clock.start()], clock[1], clock[2] or "") if clock else (text, "", "")


def _seconds(clock: str, dated: bool) -> float:
    hour, minute, second, fraction = (*re.findall(r"\d+", clock), "0", "0", "0", "0")[:4]
    hours = int(hour) % 12 + 12 * ("p" in clock.lower()) if clock.lower().endswith("m") else int(hour)
    valid = (int(hour) <= 24 or not dated) and int(minute) < 60 and int(second) <= 60
    return hours * 3600 + int(minute) * 60 + float(f"{second}.{fraction}") if valid else np.nan


def _offset(zone: str) -> float:
    if zone.upper() in _ZONES:
        return 60 * _ZONES[zone.upper()]
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (-1 if "-" in zone else 1) * (int(digits[:2]) * 60 + int(digits[2:])) if zone else np.nan


def past_midnight(clock: pd.TimedeltaIndex) -> pd.TimedeltaIndex:
    """Times of day as durations that go on rising after midnight."""
    moves = pd.Series(clock).diff().dt.total_seconds().fillna(0).to_numpy()
    direction = -1 if np.median(moves) < 0 else 1
    days = direction * np.cumsum(direction * moves < -12 * 3600)
    return clock + pd.to_timedelta(days - days.min(), unit="D")


def _words(day: str) -> str:
    """A date in lower case with single spaces; a quarter as its first month, a week as its Monday."""
    text = " ".join(_FILLER.sub(" ", _MONTH.sub(r"\1", day.lower())).split())
    if quarter := re.fullmatch(r"(\d{4})(?:[ :]?q|:)([1-4])|q([1-4]) ?(\d{4})", text):
        return f"{quarter[1] or quarter[4]} {3 * int(quarter[2] or quarter[3]) - 2}"
    return re.sub(r"^(\d{4}) ?(w\d\d)$", r"\1 \2 1", text)


def _dates(words: pd.Series, formats: tuple[str, ...]) -> pd.DatetimeIndex:
    dates = pd.Series(pd.NaT, words.index, "datetime64[us]")
    for pattern in formats:
        left = words[dates.isna() & (words.str.count(" ") == pattern.count(" "))]
        left = left[left.str.fullmatch(r"\d{8}")] if pattern == "%Y%m%d" else left
        if left.empty:
            continue
        read = pd.to_datetime(left, format=pattern, errors="coerce")
        read = read.where(read.dt.year.between(1000, 2999))
        if "%y" in pattern and read.max() - read.min() > pd.Timedelta(days=98 * 365):
            # The record runs through 1969, where two-digit years turn over.
            years = np.unique(read.dt.year.dropna())
            read = read.where(read.dt.year <= years[np.diff(years).argmax()], read - pd.DateOffset(years=100))
        dates[read.index] = read
    return pd.DatetimeIndex(dates)


def _choose(
    days: tuple[np.ndarray, np.ndarray], clock: pd.Index, dayfirst: bool | None, texts: pd.Series
) -> pd.DatetimeIndex:
    """The stamps under the order of day and month that reads most cells, and then spaces them most evenly."""
    codes, words = days[0], pd.Series([_words(day) for day in days[1]], dtype=object)
    plain = _dates(words, _FORMATS + _SHORT_FORMATS)
    orders = list(_ORDERS) if dayfirst is None else [dayfirst]
    options = [plain.where(plain.notna(), _dates(words, _ORDERS[order])) for order in orders]
    fewest = min(dates.isna().sum() for dates in options)
    options = [dates for dates in options if dates.isna().sum() == fewest]
    if all(dates.equals(options[0]) for dates in options):
        return options[0][codes] + clock
    readings = [dates[codes] + clock for dates in options]
    even = [readings[at] for at in most_even(readings)]
    example = int(np.argmax(readings[0].notna() & (even[0] != even[-1])))
    if even[0].equals(even[-1]) or re.match(
        r"\d+\.\d+\.", texts.iloc[example]
    ):  # with points, the day comes first
        return even[0]
    raise InputError(
        f"The date {texts.iloc[example]!r} can be {even[0][example]:%d %B %Y} or "
        f"{even[-1][example]:%d %B %Y}, and the other dates don't settle it. "
        "Pass dayfirst=True or False to read_table (--dayfirst or --no-dayfirst), "
        "or a format such as time_format='%y/%m/%d' (--time-format)."
    )
