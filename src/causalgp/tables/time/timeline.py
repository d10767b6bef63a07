"""Where each row lies in time."""

import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import timedelta, timezone
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from causalgp.errors import InputError
from causalgp.tables.time.resample import parse_step
from causalgp.tables.time.steps import DAY, MONTH, Step, is_dated, local, universal

# A column of plain numbers that names their unit.
_UNIT = re.compile(r"(?:(?:time|elapsed)[\W_]+)?(second|minute|hour|day|week|month|quarter|year)s?\W?")


@dataclass(frozen=True)
class Timeline:
    """The user's time stamps, oldest first, and their places on a regular grid."""

    index: pd.Index
    steps: np.ndarray  # int64, strictly rising from 0; a missing number is a gap (see `grid.shortened`)
    step: Step = field(default_factory=Step)

    @classmethod
    def on_grid(cls, index: pd.Index, step: Step) -> Timeline:
        """Place rising stamps on a grid with this step."""
        counts = np.rint(step.between(index)).astype(np.int64)
        if (counts < 1).any():
            at = int(np.argmax(counts < 1))
            raise InputError(
                f"The times {index[at]} and {index[at + 1]} are less than a step ({step.phrase()}) apart. "
                "Resample the rows to that step."
            )
        return cls(index, np.concatenate([[0], np.cumsum(counts)]), step)

    def phrase(self, count: int = 1) -> str:
        """So many steps in words: "1 hour", "3 trading days", "2 rows"."""
        if self.step.unit == "number" and (named := _UNIT.fullmatch(str(self.index.name).casefold())):
            amount = count * self.step.size
            return f"{amount:g} {named[1]}{'s' * (amount != 1)}"
        return self.step.phrase(count)

    def calendar_cycles(self) -> dict[str, float]:
        """Periods in steps, by "day", "week" and "year", of the cycles with rows for two turns."""
        if self.index.dtype.kind in "iuf":
            return {}
        spans = {"day": DAY} | ({"week": 7 * DAY, "year": 12 * MONTH} if is_dated(self.index) else {})
        periods = {name: self._steps_in(seconds) for name, seconds in spans.items()}
        if self.step.unit == "trading day" and self._holidays():
            del periods["week"]  # each holiday moves the days of the week by a step
        return {name: period for name, period in periods.items() if 2 <= period <= len(self.steps) / 2}

    def period_in_steps(self, period: object) -> float:
        """A cycle's period, given in steps or as a duration such as "7D", "1 year" or a `timedelta`."""
        steps = np.nan
        with suppress(ValueError):
            if isinstance(period, timedelta | np.timedelta64):
                period = f"{pd.Timedelta(period).total_seconds():.6f}s"
            if re.search("[a-z]", str(period), re.IGNORECASE) and not isinstance(period, Real):
                steps = self._steps_in(parse_step(str(period), self.index).length)
            elif not isinstance(period, bool):
                steps = float(str(period))
        if not np.isfinite(steps):
            timed = self.index.dtype.kind not in "iuf"
            remedy = ", or a duration such as '24h' or '7D'" if timed else ", as the times are plain numbers"
            raise InputError(f"{period!r} is not the period of a cycle. Give a number of steps{remedy}.")
        if steps < 2:
            raise InputError(
                f"A cycle of {period!r} can't show at a step of {self.phrase()}. Give at least two steps."
            )
        return steps

    def _steps_in(self, seconds: float) -> float:
        if self.step.unit != "trading day":
            return round(seconds / self.step.length, 9)
        days = seconds / DAY * self.step.weekmask.count("1") / 7
        # Over a month or more, holidays take their usual share.
        return days if seconds < MONTH else days / (1 + self._holidays() / len(self.steps))

    def _holidays(self) -> int:
        days = local(self.index).to_numpy().astype("datetime64[D]")
        absent = np.busday_count(days[:-1], days[1:], weekmask=self.step.weekmask) - 1
        return int(absent[np.diff(self.steps) == 1].clip(0).sum())

    def appended(self, index: pd.Index) -> Timeline:
        """This timeline, followed by later stamps."""
        later = Timeline.on_grid(self.index[-1:].append(index), self.step).steps[1:] + self.steps[-1]
        return Timeline(self.index.append(index).rename(self.index.name), np.r_[self.steps, later], self.step)

    def row_at(self, time: object) -> int:
        """The last row at or before `time`, which must lie within the record."""
        index = local(self.index) if isinstance(self.index, pd.PeriodIndex) else self.index
        stamp = self._stamp(time, index)
        if index.dtype.kind == "f":
            stamp += 1e-6 * self.step.size  # 151 * 0.1 is a little more than 15.1
        if is_dated(index) and stamp == stamp.normalize() and stamp.date() == index[0].date():
            return 0  # the first day is in the record, even if it starts after midnight
        end = self.after(len(index) - 1, 1)
        if not index[0] <= stamp < (local(end) if isinstance(end, pd.PeriodIndex) else end)[0]:
            raise InputError(
                f"{time} is outside the record. Use a time from {self.index[0]} to {self.index[-1]}."
            )
        return int((index <= stamp).sum()) - 1

    def step_of(self, time: object) -> int:
        """The grid step at or before `time`: also in a gap, before the record (negative) and after it."""
        index = local(self.index) if isinstance(self.index, pd.PeriodIndex) else self.index
        stamp = self._stamp(time, index)
        row = max(int((index <= stamp).sum()) - 1, 0)
        count = self._steps_from(pd.Index([index[row], stamp])) if stamp != index[row] else 0
        if stamp < index[0]:
            return min(count, -1)
        last = self.steps[row + 1] - 1 if row + 1 < len(index) else np.inf
        return int(min(self.steps[row] + max(count, 0), last))

    def _steps_from(self, pair: pd.Index) -> int:
        """Whole steps from a row's stamp to another time."""
        step = self.step
        if step.unit == "trading day":
            start, end = local(pair)
            day = (end - (start - start.normalize())).date()
            day = np.busday_offset(day, 0, roll="backward", weekmask=step.weekmask)
            return int(np.busday_count(start.date(), day, weekmask=step.weekmask))
        count = step.between(pair)[0]
        if step.unit == "month" and pair[1].day < min(self._usual_day(), pair[1].days_in_month):
            count -= 1 / step.size
        return int(np.floor(count + 1e-6))

    def _usual_day(self) -> int:
        """The day of the month on which monthly stamps fall; 31 for its end."""
        dates = local(self.index)
        return 31 if dates.is_month_end.mean() > 0.5 else int(np.bincount(dates.day).argmax())

    def _stamp(self, time: Any, index: pd.Index) -> Any:
        with suppress(ValueError, TypeError):
            if index.dtype.kind in "iuf":
                return float(time)
            if index.dtype.kind == "m":
                bare = isinstance(time, int | float)
                return pd.Timedelta(seconds=time) if bare else pd.Timedelta(time)
            if isinstance(time, pd.Period) or "Q" in str(time).upper():
                time = pd.Period(time, getattr(self.index.dtype, "freq", None)).start_time
            stamp = pd.Timestamp(str(time))
            if stamp is not pd.NaT:
                if stamp.tz and index.tz:
                    return stamp.tz_convert(index.tz)
                return stamp.tz_localize(index.tz, ambiguous=True, nonexistent="shift_forward")
        raise InputError(f"{time!r} is not a time in this record. Write it like {self.index[-1]}.")

    def after(self, row: int, count: int) -> pd.Index:
        """Stamps of the `count` grid steps that follow a row. Future holidays are not known."""
        row %= len(self.index)
        # The record's own stamps hold as far as it runs without a gap: they know the holidays.
        following = self.steps[row + 1 : row + 1 + count] - self.steps[row]
        known = int(np.sum(following == np.arange(1, len(following) + 1)))
        stamps = self.index[row + 1 : row + 1 + known]
        if known == count:
            return stamps
        later = self._projected(row + known, count - known)
        return stamps.append(later) if known else later

    def _projected(self, row: int, count: int) -> pd.Index:
        offsets = np.arange(1, count + 1) * self.step.size
        if is_dated(self.index):
            stamps = self._dates_after(row, count)
        elif self.index.dtype.kind == "m":
            stamps = self.index[row] + pd.to_timedelta(offsets, unit="s")
        elif self.index.dtype.kind in "iu" and self.step.size % 1 == 0:
            stamps = pd.Index(self.index[row] + offsets.astype(np.int64))
        else:
            stamps = pd.Index([float(f"{time:.15g}") for time in self.index[row] + offsets], dtype=float)
        return stamps.rename(self.index.name)

    def _dates_after(self, row: int, count: int) -> pd.Index:
        step, zone = self.step, getattr(self.index, "tz", None)
        start, counts = local(self.index[row : row + 1])[0], np.arange(1, count + 1)
        if step.unit == "trading day":
            days = np.busday_offset(start.date(), counts, roll="backward", weekmask=step.weekmask)
            stamps = pd.DatetimeIndex(days) + (start - start.normalize())
        elif step.unit == "month":
            day = self._usual_day()
            stamps = pd.DatetimeIndex(
                [start + pd.DateOffset(months=int(n * step.size), day=day) for n in counts]
            )
        else:
            offsets = pd.to_timedelta(np.rint(counts * step.size * 1e6), unit="us")
            if zone and step.unit == "second":
                return self.index[row] + offsets
            stamps = start + offsets
        if isinstance(self.index, pd.PeriodIndex):
            return stamps.to_period(self.index.freq)
        return stamps.tz_localize(zone, ambiguous=np.ones(count, bool), nonexistent="shift_forward")

    def stored(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Plain numeric arrays, one entry a row, and attributes that JSON can hold. Times are in UTC."""
        index, zone = self.index, getattr(self.index, "tz", None)
        if zone is not None:
            offset = zone.utcoffset(None)
            name = getattr(zone, "key", None) or getattr(zone, "zone", None)
            zone = name or (offset.total_seconds() if offset is not None else _dateutil_name(zone))
        plain = index.dtype.kind in "iuf"
        dtype = universal(index).dtype
        name = None if index.name is None else str(index.name)
        attributes = {"name": name, "dtype": str(dtype), "zone": zone, "step": asdict(self.step)}
        return {"stamps": index.to_numpy() if plain else index.asi8, "steps": self.steps}, attributes

    @classmethod
    def restored(cls, arrays: dict[str, np.ndarray], attributes: dict[str, Any]) -> Timeline:
        """The timeline that `stored` took apart."""
        dtype, zone = pd.api.types.pandas_dtype(attributes["dtype"]), attributes["zone"]
        if isinstance(dtype, pd.PeriodDtype):
            index = pd.PeriodIndex.from_ordinals(arrays["stamps"], freq=dtype.freq)
        else:
            index = pd.Index(np.asarray(arrays["stamps"]).astype(dtype))
        if zone is not None:
            zone = zone if isinstance(zone, str) else timezone(timedelta(seconds=zone))
            index = index.tz_localize("UTC").tz_convert(zone)
        steps = np.asarray(arrays["steps"], np.int64)
        return cls(index.rename(attributes["name"]), steps, Step(**attributes["step"]))


def _dateutil_name(zone: Any) -> str | float:
    """The name under which pandas finds a dateutil zone again; UTC for a zone that has none."""
    return f"dateutil/{zone._filename}" if hasattr(zone, "_filename") else 0.0
