"""Values and rows that must not be fitted as they stand."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from causalgp.errors import InputError
from causalgp.tables.steps import spacings

_NINES = re.compile(r"-(9{2,}|8{3,}|7{3,})(\.9+|\.25)?|9{3,}(\.9+)?|99\.9+|-?3276[78]|65535|-?214748364[78]")
_ROUND = re.compile(r"-[1-9]0{2,}|-1|-9")
# Surveys' codes, and those of loggers and thermometers. They are common as measurements too.
_HUMBLE = re.compile(r"-?(7{2,}|8{2,}|9+[789]|[1-8]9{3,})|-[1-9]0{2,}|-[789]|-12[78]|255|-273(\.15?|\.2)?")


def check_values(
    frame: pd.DataFrame, keep: Collection[float] = (), where: str = "", label: str = "at"
) -> None:
    """Refuse infinities, and codes such as -999 that stand for "missing", unless told to `keep` them."""
    codes: dict[float, list[str]] = {}
    for name, column in frame.items():
        if column.dtype.kind not in "iuf":
            continue
        values = column.to_numpy(float, na_value=np.nan)
        if np.isinf(values).any():
            at = np.isinf(values).argmax()
            raise InputError(
                f"{where}{name!r} is infinite {label} {frame.index[at]}. Correct or clear it, "
                f"or pass missing=['{values[at]}'] to read_table (--missing={values[at]})."
            )
        for code in _codes(values[~np.isnan(values)]):
            if code not in keep:
                codes.setdefault(code, []).append(name)
    if codes:
        code, names = max(codes.items(), key=lambda item: len(item[1]))
        hits = (frame[names] == code).fillna(False)
        listed = ", ".join(map(repr, names[:3])) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
        raise InputError(
            f"{where}{code:.12g} lies far from the other values of {listed} ({hits.sum().sum():,} in all, "
            f"the first {label} {hits.any(axis=1).idxmax()}). If it means 'missing', pass "
            f"missing=[{code:.12g}] to read_table (--missing={code:.12g}); "
            f"if it was measured, keep=[{code:.12g}] (--keep={code:.12g})."
        )


def _codes(values: np.ndarray) -> list[float]:
    """The extremes of a column that are written like a code and stand apart from its other values."""
    if len(values) <= 5:  # too few to tell what is far, as in a study's first trials
        return [float(value) for value in set(values) if re.fullmatch(r"-9{3,}\.(0|9+)", str(value))]
    found = []
    for extreme in {values.min(), values.max()}:
        text = f"{extreme:.7g}" if extreme % 1 else f"{extreme:.0f}"  # float32 blurs -999.9
        nines = bool(_NINES.fullmatch(text)) or abs(extreme) >= 1e30
        coded = nines or bool(_ROUND.fullmatch(text))
        if not (coded or _HUMBLE.fullmatch(text)):
            continue
        rest = values[values != extreme]
        distinct, count = len(np.unique(rest[:: max(1, len(rest) // 5000)])), len(values) - len(rest)
        if not distinct:
            continue
        gap, spread = np.abs(rest - extreme).min(), np.ptp(rest)
        if distinct == 1:
            suspect = nines and extreme < 0
        elif not nines and (distinct < 20 or not coded):
            suspect = count >= 2 and len(values) >= 30 and gap > 2 * spread
        elif abs(extreme) >= 1e30:
            suspect = gap > 1e6 * spread
        elif extreme > -99 and extreme < 0:
            suspect = count >= 3 and rest.min() > 0 and gap > spread / 2
        else:
            only_negative = extreme < 0 <= rest.min() and (count > 1 or nines)
            suspect = only_negative or gap > spread * (0.5 if count >= 3 else 2 if nines else np.inf)
        if suspect:
            found.append(float(extreme))
    return found


def without_strays(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """A sorted table without the few rows that lie far from all others in time, and a note on them.

    A reset clock or a mistyped year would squeeze the whole record into one instant of the time axis.
    """
    index = frame.index[frame.notna().any(axis=1).to_numpy()]
    if len(index) < 30:
        return frame, []
    few, gaps = max(2, len(index) // 200), spacings(index)
    far = np.flatnonzero(gaps > 3 * gaps[few:-few].sum())
    if not len(far):
        return frame, []
    first, last = far[far < few].max(initial=-1) + 1, far[far >= few].min(initial=len(gaps))
    strays = index[:first].append(index[last + 1 :])
    listed = ", ".join(map(str, strays[:3])) + (f" and {len(strays) - 3} more" if len(strays) > 3 else "")
    note = f"Left out, because they lie far from all other times: the rows at {listed}. Check their stamps."
    return frame[(frame.index >= index[first]) & (frame.index <= index[last])], [note]


def stacked_by(frame: pd.DataFrame) -> str | None:
    """The column, if any, that tells apart several subjects whose stamps repeat."""
    if frame.index.duplicated().mean() < 0.2:
        return None
    for name, column in frame.items():
        if 1 < column.nunique() <= len(frame) / 3 and column.notna().all():
            pairs = pd.MultiIndex.from_arrays([column, frame.index])
            if pairs.duplicated().mean() < 0.002:
                return str(name)
    return None


def merge_repeats(frame: pd.DataFrame, lines: pd.Index | None = None, where: str = "") -> pd.DataFrame:
    """One row for each stamp. Rows that share a stamp must agree wherever both have a value."""
    if frame.index.is_unique:
        return frame
    repeated = frame.index.duplicated(keep=False)
    groups = frame[repeated].groupby(level=0, sort=False)
    conflicts = groups.nunique() > 1
    if not conflicts.any(axis=None):
        return pd.concat([frame[~repeated], groups.first()])
    stamp = conflicts.any(axis=1).idxmax()
    name = conflicts.loc[stamp].idxmax()
    rows = np.flatnonzero((frame.index == stamp) & frame[name].notna().to_numpy())
    rows = rows[~frame[name].iloc[rows].duplicated().to_numpy()]
    places = rows + 1 if lines is None else lines[rows]
    remedy = "Correct or remove one, or average them (resample=, --resample)."
    if subject := stacked_by(frame):
        remedy = (
            f"If {subject!r} names subjects or runs, pass group={subject!r} (--group); "
            "if it names series, give each a column of its own."
        )
    elif frame.index.name is None and frame.index.dtype.kind in "iu":
        remedy = "Give the table an index of times, or number its rows afresh with reset_index(drop=True)."
    elif _may_be_clock_change(stamp):
        remedy = "If the clocks went back then, pass the zone to read_table (timezone=, --timezone)."
    raise InputError(
        f"{where}The time {stamp} is on {'rows' if lines is None else 'lines'} {places[0]} and {places[1]} "
        f"with different values of {name!r}. {remedy}"
    )


def _may_be_clock_change(stamp: object) -> bool:
    return (
        isinstance(stamp, pd.Timestamp)
        and stamp.tz is None
        and stamp.day_of_week == 6
        and 1 <= stamp.hour <= 3
    )
