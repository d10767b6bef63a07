"""Numbers that are no measurements: infinities, and codes for "missing"."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from causalgp.errors import InputError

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
