"""What kind of values a column holds, which decides the likelihood of its equation."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from causalgp.errors import InputError, unknown_name
from causalgp.tables.read.columns import MAX_CATEGORIES

KINDS = ("continuous", "binary", "count", "category")
_LARGE = 20  # from here on Poisson noise is nearly Gaussian, and a count can't be told from a reading
_FEWEST = 20  # values that can show how counts scatter
_UNIT = re.compile(r"[(\[](?!(?i:n|no\.?|#|counts?)[)\]]).*[)\]]|[°%]")


def declared(frame: pd.DataFrame, kinds: Mapping[str, str] | None, given: pd.DataFrame) -> dict[str, str]:
    """The kinds that the user gave, once they are checked against the series and the table as `given`."""
    for name, kind in (kinds or {}).items():
        if str(name) not in (*frame, *given):
            raise unknown_name(name, frame.columns, "kinds")
        if kind not in KINDS:
            raise InputError(f"{kind!r} is no kind for {name!r}. Use one of {', '.join(map(repr, KINDS))}.")
    return {str(name): kind for name, kind in (kinds or {}).items()}


def labelled(frame: pd.DataFrame, kinds: Mapping[str, str] | None) -> list[str]:
    """The columns whose values are labels even if they are numbers: by the user's word, or by their type."""
    if kinds is not None and not isinstance(kinds, Mapping):
        raise InputError(f"kinds is {kinds!r}. Give a kind for each name, such as {{'cases': 'count'}}.")
    coded = (
        name
        for name, kind in frame.dtypes.items()
        if kind == "category" and frame[name].nunique() <= MAX_CATEGORIES
    )
    stated = dict.fromkeys(coded, "category") | {str(name): kind for name, kind in (kinds or {}).items()}
    return [name for name, kind in stated.items() if kind == "category"]


def check_kind(column: pd.Series, kind: str) -> None:
    """Refuse numbers that a column of this kind can't hold."""
    values = column.dropna().astype(float)
    if kind == "count" and (odd := (values < 0) | (values % 1 != 0)).any():
        raise InputError(
            f"{column.name!r} is {values[odd].iloc[0]:g} at {odd.idxmax()}, which is no count. "
            "Correct it, or give the kind 'continuous'."
        )
    if kind == "binary" and values.nunique() > 2:
        raise InputError(
            f"{column.name!r} has {values.nunique():,} different values, so it is not binary. "
            "Correct them, or give the kind 'category', 'count' or 'continuous'."
        )


def two_valued(column: np.ndarray) -> bool:
    """Whether there are at most two different numbers, and more than two rows."""
    values = column[~np.isnan(column)]
    return len(values) > 2 and bool(((values == values.min()) | (values == values.max())).all())


def is_count(name: str, column: np.ndarray) -> bool:
    """Whether numbers in time order are counts of events, as opposed to rounded readings or settings."""
    values = column[~np.isnan(column)]
    if len(values) < _FEWEST or _UNIT.search(name) or values.min() < 0 or (values != np.rint(values)).any():
        return False
    if np.median(values[values > 0]) > _LARGE:
        return False
    levels, seen = np.unique(values, return_counts=True)
    # Settings come in steps such as 5, and scales have a top that is in use; counts thin out.
    if np.diff(levels).min(initial=2) > 1 or seen[-1] > max(2, seen.max() / 4):
        return False
    # Two Poisson counts of one rate have E[(a - b)² / (a + b)] = 1, and overdispersed ones more. Readings
    # and settings move less. The cap keeps a setting's few large moves from making up for that.
    moves, sums = np.diff(values), values[1:] + values[:-1]
    return bool(np.minimum(moves[sums > 0] ** 2 / sums[sums > 0], 4).mean() > 0.5)
