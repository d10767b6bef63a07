"""The step of a time grid, and how to find it from time stamps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

DAY = 86_400.0
MONTH = 365.25 * DAY / 12
LONGEST_HOLIDAY = 6  # trading days; a longer absence is a gap

_SPANS = {"week": 7 * DAY, "day": DAY, "hour": 3600, "minute": 60, "second": 1, "millisecond": 1e-3}
_ROUND_SECONDS = [
    *(1, 2, 5, 10, 15, 20, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 20, 30)),
    *(3600 * hours for hours in (1, 2, 3, 4, 6, 12)),
    *(DAY * days for days in (1, 2, 3, 7, 14)),
]


@dataclass(frozen=True)
class Step:
    """The distance between neighbours on a grid."""

    # "row", "number", "second" (elapsed), "wall second" (on the local clock), "month" or "trading day"
    unit: str = "row"
    size: float = 1
    weekmask: str = "1111111"  # the days of the week that count, Monday first

    def phrase(self, count: int = 1) -> str:
        """So many steps in words: "3 hours", "1 trading day"."""
        amount, unit = count * self.size, self.unit
        if unit == "number":
            unit, amount = ("step", count) if self.size == 1 else ("time unit", amount)
        elif unit == "month":
            unit, months = next(
                (u, n) for u, n in (("year", 12), ("quarter", 3), (unit, 1)) if not self.size % n
            )
            amount /= months
        elif unit.endswith("second"):
            whole = (name for name, span in _SPANS.items() if (round(self.size / span, 9) or 0.5) % 1 == 0)
            unit = next(whole, "second")
            amount /= _SPANS[unit]
        return f"{amount:g} {unit}{'' if amount == 1 else 's'}"

    @property
    def length(self) -> float:
        """The typical length: in seconds, unless the stamps are plain numbers."""
        return self.size * {"month": MONTH, "trading day": DAY}.get(self.unit, 1)

    def between(self, index: pd.Index) -> np.ndarray:
        """How many steps lie between each stamp and the next; fractions where they are off the grid."""
        if self.unit == "month":
            dates = local(index)
            return np.diff(dates.year * 12 + dates.month) / self.size
        if self.unit == "trading day":
            days = local(index).to_numpy().astype("datetime64[D]")
            count = np.busday_count(days[:-1], days[1:], weekmask=self.weekmask)
            return np.where(count <= LONGEST_HOLIDAY + 1, days[1:] > days[:-1], count)
        return spacings(local(index) if self.unit == "wall second" else index) / self.size


def local(index: pd.Index) -> pd.DatetimeIndex:
    """Dates and times as the local clock shows them."""
    return index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index.tz_localize(None)


def universal(index: pd.Index) -> pd.Index:
    """Stamps without a zone: in UTC if they had one."""
    return index if getattr(index, "tz", None) is None else index.tz_convert(None)


def is_dated(index: pd.Index) -> bool:
    """Whether the stamps are on the calendar."""
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)


def spacings(index: pd.Index) -> np.ndarray:
    """The distances between neighbouring stamps, in seconds unless they are plain numbers."""
    gaps = np.diff(universal(local(index) if isinstance(index, pd.PeriodIndex) else index).to_numpy())
    return gaps / np.timedelta64(1, "s") if gaps.dtype.kind == "m" else gaps.astype(float)


def find_step(index: pd.Index) -> tuple[Step, bool]:
    """The step of rising stamps, and whether they keep to it. If not, it is a step to resample to."""
    timed = is_dated(index) or index.dtype.kind == "m"
    unit = (
        "second" if timed else "row" if index.name in (None, "row") and index.dtype.kind in "iu" else "number"
    )
    if len(index) < 2:
        return Step(unit), True
    gaps = spacings(index)
    if is_dated(index) and np.median(gaps) > 27 * DAY and (step := _monthly(index)):
        return step, True
    size = _usual(gaps)
    if is_dated(index) and 0.8 * DAY < size < 1.2 * DAY and (step := _trading(index)):
        return step, True
    if is_dated(index) and size > 5 * DAY:
        size = round(size / DAY) * DAY
    step = Step(unit, size)
    if is_dated(index) and size > 3600:
        wall = Step("wall second", size)
        step = min((wall, step) if size >= DAY else (step, wall), key=lambda each: _misfit(each, index, 1e-6))
    # A logger that was slower for a good part of the record: at the fast step those rows would have no lags.
    slow = gaps[1:][(gaps[1:] > 2.5 * size) & (np.abs(gaps[1:] / gaps[:-1] - 1) < 0.05)]
    if len(slow) > max(10, 0.25 * len(gaps)):
        return round_step(float(np.median(slow)) / 1.05, index), False
    if _misfit(step, index, 0.3) <= 0.1:
        return step, True
    if unit == "row":
        return Step(), True
    keeps_mostly = np.mean(gaps == size) > 0.75
    return (step if keeps_mostly else round_step(float(np.quantile(gaps, 0.75)) / 1.1, index)), False


def most_even(readings: Sequence[pd.Index]) -> list[int]:
    """Which of several readings of the same stamps are not clearly less regular than another."""
    distinct = [stamps.dropna().unique().sort_values() for stamps in readings]
    uneven, back = np.array(list(map(uneven_steps, distinct))), np.array(list(map(reversals, readings)))
    left = uneven <= 2 * uneven.min() + 1
    if back[left].min() < len(distinct[0]) / 4:  # rows in no order say nothing
        left &= back <= 2 * back[left].min()
    spreads = np.array([gaps.max() / np.median(gaps) if len(gaps) else 1 for gaps in map(spacings, distinct)])
    return np.flatnonzero(left & (spreads < 5 * spreads[left].min())).tolist()


def uneven_steps(index: pd.Index) -> int:
    """How many neighbours among distinct, rising stamps are not one step apart."""
    step, regular = find_step(index.rename("time"))
    counts = np.rint(step.between(index))
    if step.unit == "trading day":  # with holidays forgiven, any scatter of days would pass for even
        days = local(index).to_numpy().astype("datetime64[D]")
        counts = np.busday_count(days[:-1], days[1:], weekmask=step.weekmask)
    return int(np.count_nonzero(counts != 1)) if regular else len(counts)


def reversals(index: pd.Index) -> int:
    """How often stamps move against their usual direction."""
    moves = spacings(index.dropna())
    return int(min(np.count_nonzero(moves > 0), np.count_nonzero(moves < 0)))


def round_step(least: float, index: pd.Index) -> Step:
    """The shortest round step of at least this length."""
    timed = is_dated(index) or index.dtype.kind == "m"
    if is_dated(index) and least > _ROUND_SECONDS[-1]:
        return Step(
            "month", next((n for n in (1, 3, 6) if n * MONTH >= least), 12 * np.ceil(least / MONTH / 12))
        )
    if timed and 1 < least <= _ROUND_SECONDS[-1]:
        size = next(size for size in _ROUND_SECONDS if size >= least)
        return Step("wall second" if is_dated(index) and size > 3600 else "second", size)
    power = int(np.floor(np.log10(least)))
    sizes = (float(f"{digit}e{power}") for digit in (1, 2, 5, 10))
    return Step("second" if timed else "number", next(size for size in sizes if size >= least))


def _usual(gaps: np.ndarray) -> float:
    """The commonest spacing, allowing for jitter and for rounded stamps."""
    sample = np.sort(gaps if len(gaps) < 20_000 else np.random.default_rng(0).choice(gaps, 20_000))
    near = np.searchsorted(sample, sample * 1.2, "right") - np.searchsorted(sample, sample / 1.2)
    centre = sample[np.argmax(near >= 0.8 * near.max())]
    for _ in range(2):
        cluster = sample[np.abs(sample / centre - 1) < 0.45]
        centre = cluster.mean()
    median = cluster[len(cluster) // 2]
    if np.mean(np.isclose(cluster, median, rtol=1e-6, atol=0)) > 0.8:
        return float(f"{median:.10g}")
    error = max(3 * cluster.std() / np.sqrt(len(cluster)), 1e-9 * centre)
    roundings = [size for size in _ROUND_SECONDS if abs(size / centre - 1) < 0.03]
    roundings += [float(f"{centre:.{digits}g}") for digits in range(1, 11)]
    return float(next(size for size in roundings if abs(size - centre) <= error))


def _misfit(step: Step, index: pd.Index, tolerance: float) -> float:
    """The share of spacings that are no whole number of steps; 1 if two stamps fall on the same step."""
    counts = step.between(index)
    whole = np.rint(counts)
    return 1.0 if whole.min() < 1 else float(np.mean(np.abs(counts - whole) > tolerance))


def _monthly(index: pd.Index) -> Step | None:
    dates, months = local(index), Step("month").between(index)
    if months.min() < 1 or min(np.ptp(dates.day), np.ptp(dates.days_in_month - dates.day)) > 7:
        return None
    step = Step("month", _usual(months))
    return step if _misfit(step, index, 1e-6) == 0 else Step("month")


def _trading(index: pd.Index) -> Step | None:
    """A calendar with a weekend, if one or two days of the week are all but absent."""
    days = local(index).normalize()
    counts = np.bincount(days.day_of_week, minlength=7)
    is_open = counts > 0.05 * np.median(counts)
    step = Step("trading day", 1, "".join(str(int(flag)) for flag in is_open))
    enough = len(days) >= (6 if step.weekmask == "1111100" else 20)
    return step if enough and 5 <= is_open.sum() < 7 and days.is_unique else None
