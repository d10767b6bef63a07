"""Dates and times as people write them."""

import re

import numpy as np
import pandas as pd

from causalgp.errors import InputError

PARTS = ("year", "month", "day", "hour", "minute", "second")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?")
_ZEROS = str.maketrans("123456789", "0" * 9)  # a million stamps then have only a few shapes
# Offsets in hours. CST, IST and BST each stand for several, and are not read.
_ZONES = {"CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "WET": 0, "WEST": 1, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_CLOCK = re.compile(
    r"(?:^|[ T_,]+)((?:\d{1,3}:\d\d|(?<=\d )\d{1,2}\.\d\d)(?:[:.]\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?)"
    rf" ?(Z|UTC|GMT|{'|'.join(_ZONES)}|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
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
    if all(map(_is_fiscal, cells)) and len(set(cells)) > 1:
        return pd.DatetimeIndex(pd.to_datetime([cell[:4] for cell in cells], format="%Y"))
    days, clocks, zones = _parts(cells)
    dated = any(days[1])
    clock = pd.to_timedelta([_seconds(text, dated) for text in clocks[1]], unit="s").round("us")[clocks[0]]
    if not dated:
        return _past_midnight(clock.where(cells != ""))
    stamps = _choose(days, clock, dayfirst, texts)
    if not any(zones[1]) or (stamps == stamps.normalize())[stamps.notna()].all():
        return stamps  # midnights are dates, whatever their offsets
    offsets = pd.to_timedelta([_offset(text) for text in zones[1]], unit="min")
    return (stamps - offsets[zones[0]]).tz_localize("UTC")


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


def from_numbers(numbers: pd.Index) -> pd.Index:
    """Dates for numbers that can only be dates (20200131, Unix times, a spreadsheet's serial days)."""
    low, high = numbers.min(), numbers.max()
    if (dates := _packed(numbers)) is not None:
        return dates
    for unit, scale in (("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)):
        if 3e8 * scale < low <= high < 4.2e9 * scale:
            return pd.to_datetime(numbers, unit=unit).round("us")
    if 10_000 < low <= high < 80_000 and _counts_days(numbers):
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").round("s")
    return numbers


def _packed(numbers: pd.Index) -> pd.DatetimeIndex | None:
    """Dates written as one number: 202001 to 20200131235959; 2020.01 for a month, 2020.4 for a quarter."""
    values = numbers.to_numpy(float)
    if 1500 < values.min() <= values.max() < 2200 and np.ptp(values // 1):
        for scale, last, months in ((10, 4, 3), (100, 12, 1)):
            if np.array_equal(np.unique((values % 1 * scale).round(6)), np.arange(1, last + 1)):
                values = values // 1 * 100 + (np.rint(values % 1 * scale) - 1) * months + 1
                break
    years = (values % 1 * 10_000).round(6)
    if 1 < values.min() <= values.max() < 13 and ((years % 1 == 0) & (years > 1800) & (years < 2200)).all():
        values = years * 100 + values // 1  # 01.2020
    elif 100_000 < values.min() <= values.max() < 500_000 and (values % 100 > 12).any() and _is_short(values):
        values = values + 20_000_000
    for count in range(1, 6):
        earliest = 1900 if count > 2 else 1500  # below 1900, ten digits are Unix seconds
        if (
            earliest < values.min() / 100**count <= values.max() / 100**count < 2200
            and not (values % 1).any()
        ):
            parts = {"day": np.ones(len(values))} | {
                name: values // 100 ** (count - at) % (100 if at else 10_000)
                for at, name in enumerate(PARTS[: count + 1])
            }
            if all(
                parts[name].max() <= most for name, most in zip(PARTS[1 : count + 1], (12, 31, 24, 59, 59))
            ):
                dates = pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(parts), errors="coerce"))
                return None if dates.hasnans else dates.rename(numbers.name)
    return None


def _is_short(values: np.ndarray) -> bool:
    """Whether six digits are year, month and day, as in 240131: over several months, no counter is."""
    months, days = values // 100 % 100, values % 100
    valid = (months >= 1) & (months <= 12) & (days >= 1) & (days <= 31) & (values % 1 == 0)
    return bool(valid.all() and len(values) >= 12 and np.ptp(values // 100) > 0)


def _counts_days(numbers: pd.Index) -> bool:
    """Whether the name says "date", or the step is whole minutes of a day but no round decimal, like 1/24."""
    if re.search("dat[eu]|fecha", str(numbers.name), re.IGNORECASE):
        return True
    step = np.median(np.diff(np.unique(numbers))) if numbers.nunique() > 2 else 1
    return any(abs(step * 1440 / minutes - 1) < 0.003 for minutes in (1, 5, 10, 15, 30, 60))


def in_zone(stamps: pd.Index, zone: str) -> pd.DatetimeIndex:
    """Stamps in a time zone. An hour that the clock shows twice is told apart by the order of the rows."""
    if not isinstance(stamps, pd.DatetimeIndex):
        raise InputError(
            "A time zone needs a column of dates. Name it (time=, --time) or leave the zone out."
        )
    try:
        pd.Timestamp("2000", tz=zone)
    except (KeyError, ValueError, OSError):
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


def _past_midnight(clock: pd.TimedeltaIndex) -> pd.TimedeltaIndex:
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
    unevenness = np.array([_unevenness(stamps) for stamps in readings])
    even = [stamps for stamps, score in zip(readings, unevenness) if score < 5 * unevenness.min()]
    example = int(np.argmax(readings[0].notna() & (even[0] != even[-1])))
    if len(even) == 1 or re.match(r"\d+\.\d+\.", texts.iloc[example]):  # with points, the day comes first
        return even[0]
    raise InputError(
        f"The date {texts.iloc[example]!r} can be {even[0][example]:%d %B %Y} or "
        f"{even[-1][example]:%d %B %Y}, and the other dates don't settle it. "
        "Pass dayfirst=True or False to read_table (--dayfirst or --no-dayfirst)."
    )


def _unevenness(stamps: pd.DatetimeIndex) -> float:
    gaps = np.diff(np.unique(stamps.dropna().asi8))
    return float(gaps.max() / np.median(gaps)) if len(gaps) else 1.0
