"""From the user's table to standardised numbers."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from causalgp.decision.levers import Lever, Value
from causalgp.errors import InputError, unknown_name
from causalgp.graph.causal_graph import CausalGraph
from causalgp.tables.read.columns import as_text
from causalgp.tables.read.frames import as_frame
from causalgp.tables.read.numbers import decimal_marks, read_numbers, readings

Array = np.ndarray

MOST_LEVELS = 30
_FURTHEST = 1e4
_FEWEST_UNITS = 6  # fewer values may well be just two by chance


def read_observations(table: Any, graph: CausalGraph, needed: Collection[str]) -> pd.DataFrame:
    """The graph's columns, each of floats or of names, with NaN for a blank.

    Rows with time stamps as their index are put in that order, and marked as `timed` in `attrs`.
    """
    try:
        frame = as_frame(table) if hasattr(table, "to_pandas") and len(table) else pd.DataFrame(table)
    except TypeError, ValueError:
        raise InputError("The observations must be a table with a column for each variable.") from None
    if not len(frame):
        return pd.DataFrame()
    columns = [name for name in graph.nodes if name in frame.columns]
    others = {str(name).strip().casefold(): name for name in frame.columns if name not in columns}
    for name in graph.nodes:
        if name in columns:
            continue
        if near := get_close_matches(name.casefold(), others, n=1, cutoff=0.6 if name in needed else 0.85):
            raise InputError(
                f"The observations have no column {name!r} but have {others[near[0]]!r}. "
                "Rename it, or drop it if it is something else."
            )
        if name in needed:
            raise InputError(f"The observations have no column {name!r}. Add it, blank where it is unknown.")
    read = pd.DataFrame({name: _read_column(name, frame[name]) for name in columns})
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) and frame.index.is_unique and columns:
        read = read.iloc[frame.index.argsort()].reset_index(drop=True)
        read.attrs["timed"] = True
    return read


def sorted_by(observations: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """The columns by which rows without time stamps seem to be sorted, wholly or within groups."""
    found = []
    for name in () if observations.attrs.get("timed") else observations.columns.intersection(list(names)):
        column = observations[name].dropna()
        numbers = column.dtype.kind == "f"
        steps = np.diff(column if numbers else pd.factorize(column)[0])
        if abs(np.sign(steps).sum()) > 0.8 * np.count_nonzero(steps):
            found.append(name)
    return found


def _read_column(name: str, column: pd.Series | pd.DataFrame) -> pd.Series:
    if isinstance(column, pd.DataFrame):
        raise InputError(f"The observations have two columns called {name!r}. Drop or rename one.")
    column = column.reset_index(drop=True)
    if column.dtype.kind in "mM":
        raise InputError(f"Column {name!r} holds dates or times. Turn them into numbers, such as days.")
    if column.dtype.kind not in "biuf":
        column = column.astype(object).map(lambda v: (v.strip() or None) if isinstance(v, str) else v)
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    words = column[numbers.isna() & column.notna()]
    # A few texts such as "5 mg" and "10 mg" are names; many are measurements with their unit.
    if len(words) and (column.nunique() > MOST_LEVELS or not any(readings(str(w))[1] for w in set(words))):
        texts = as_text(column).rename(name).set_axis(column.index + 1)
        comma = "," in decimal_marks(texts.unique()[:200])
        values, unread = read_numbers(texts, "," if comma else ".", "The observations")
        named = column.isin(["none", "None"]).any() and column.nunique() <= MOST_LEVELS
        if np.isfinite(values).any() and not named:
            numbers, words = pd.Series(values), column[unread]
    if words.empty:
        if np.isinf(numbers).any():
            raise InputError(f"Column {name!r} holds an infinite value. Correct it or leave it blank.")
        return numbers
    if numbers.notna().sum() > len(words) and numbers.nunique() > 2:
        raise InputError(
            f"Column {name!r} holds numbers, but row {words.index[0] + 1} has {words.iloc[0]!r}. "
            "Correct it or leave it blank."
        )
    if column.nunique() > MOST_LEVELS:
        raise InputError(
            f"Column {name!r} holds {column.nunique()} different texts, such as {words.iloc[0]!r}; the limit "
            f"is {MOST_LEVELS}. Merge the rare ones."
        )
    return column.map(str, na_action="ignore").astype(object)


def levels_of(column: pd.Series | None) -> list[str] | None:
    """The names in a column of names; None for numbers or no column."""
    return None if column is None or column.dtype.kind == "f" else sorted(column.dropna().unique())


def is_probability(column: pd.Series) -> bool:
    """Whether a column records yes or no, as 1 or 0."""
    counts = [int(np.sum(column.to_numpy() == value)) for value in (0, 1)]
    return min(counts) > 0 and sum(counts) == int(column.count()) >= _FEWEST_UNITS


def known_levels(
    observations: pd.DataFrame, levers: Mapping[str, Lever], outcomes: Iterable[str]
) -> dict[str, list[str] | None]:
    """For each variable whose kind is known, its names, or None if it is a number."""
    levels = {name: levels_of(column) for name, column in observations.items() if column.notna().any()}
    for name in outcomes:
        check_numeric(name, levels.setdefault(name, None))
    for name, lever in levers.items():
        if name in levels and (levels[name] is not None) != lever.categorical:
            kinds = ("numbers", "names") if lever.categorical else ("names", "numbers")
            raise InputError(
                f"The observations of {name!r} are {kinds[0]}, but its lever takes {kinds[1]}. Change one."
            )
        levels[name] = (
            sorted({*(levels.get(name) or ()), *map(str, lever.landmarks)}) if lever.categorical else None
        )
    return levels


def check_numeric(outcome: str, levels: Sequence[str] | None) -> None:
    if levels is not None:
        raise InputError(
            f"{outcome!r} holds names, which have no mean. Use a column of 1 for {levels[-1]!r}, else 0."
        )


def check_value(name: str, value: Any, levels: Sequence[str] | None) -> Value:
    """A value that was set or measured, as a plain number or name."""
    if isinstance(value, np.generic):
        value = value.item()
    if levels is not None:
        if value not in levels:
            raise unknown_name(value, levels, f"the values of {name!r}")
        return value
    if not isinstance(value, int | float) or not abs(value) < 1e100:
        raise InputError(f"The value of {name!r} must be a finite number, not {value!r}.")
    return int(value) if isinstance(value, bool) else value


@dataclass(frozen=True)
class Coding:
    """How one variable becomes columns: a number is standardised, names get an indicator each.

    In standard units, `span` covers all its values and `reach` those that can be set. `levels` holds the
    names, or the two values of a number that has only two.
    """

    centre: float = 0.0
    spread: float = 1.0
    span: tuple[float, float] = (-1.0, 1.0)
    reach: tuple[float, float] | None = None
    levels: tuple[Value, ...] = ()

    @property
    def named(self) -> bool:
        return bool(self.levels) and isinstance(self.levels[0], str)

    @property
    def width(self) -> int:
        return len(self.levels) if self.named and len(self.levels) > 2 else 1

    def encode(self, values: Sequence[Any] | pd.Series) -> Array:
        """(width, values), NaN for a blank. Levels are coded -1 and 1."""
        if not self.named:
            return (np.asarray(values, float)[None] - self.centre) / self.spread
        codes = pd.Index(self.levels).get_indexer(pd.Index(values, dtype=object))
        marks = codes == np.arange(len(self.levels))[-self.width :, None]
        return np.where(codes < 0, np.nan, 2.0 * marks - 1)

    @classmethod
    def of(
        cls, observed: Array | None, settable: Sequence[Value], measured: Sequence[Value], outcome: bool
    ) -> Coding:
        """Scales come from the observations where there are some, and else from the trials."""
        seen = np.array([]) if observed is None else observed[pd.notna(observed)]
        others = [*settable, *measured]
        if any(isinstance(value, str) for value in [*seen[:1], *others]):
            return cls(levels=tuple(sorted({*seen, *others})))
        everything = np.unique(np.concatenate([seen.astype(float), others]))
        if not len(everything):
            return cls()
        low, high = float(everything[0]), float(everything[-1])
        if len(everything) == 2 and len(seen) >= _FEWEST_UNITS:
            return cls((low + high) / 2, (high - low) / 2, levels=(low, high))
        ends = np.array([min(settable), max(settable)] if len(settable) else [], float)
        width = float(np.ptp(ends)) if len(ends) else 0.0
        if len(seen) < 3 or np.ptp(seen) == 0:
            centre = float(np.mean(ends if len(ends) else everything))
            # A few values say little about the scale, so it starts wide.
            size = len(everything)
            guess = max(float(np.std(everything)) * (1 + 3 / size), 2 * abs(centre) * 8.0 ** (1 - size))
            spread = width / 4 or guess or 1.0
        else:
            centre, spread = float(seen.mean()), float(seen.std())
            if not outcome:
                # Length scales should suit the bulk of a long-tailed cause.
                lower, centre, upper = map(float, np.quantile(seen, [0.25, 0.5, 0.75]))
                spread = max(min(spread, upper - lower), spread / 10 if upper > lower else spread)
            # A new span means a new fit, so trials stretch it by whole spreads. Knots go on beyond it.
            least, most = np.sort(np.r_[seen.min(), seen.max(), ends])[[0, -1]].tolist()
            low = least - spread * float(np.rint((least - low) / spread))
            high = most + spread * float(np.rint((high - most) / spread))

        def standard(*values: float) -> tuple[float, float]:
            # Further out, knots would drown the data in rounding error; functions are held level there.
            first, last = np.clip((np.array(values) - centre) / spread, -_FURTHEST, _FURTHEST).tolist()
            return first, last

        return cls(centre, spread, standard(low, high), standard(*ends) if width else None)


def values_by_name(records: Iterable[Mapping[str, Value]]) -> dict[str, list[Value]]:
    found: dict[str, list[Value]] = {}
    for record in records:
        for name, value in record.items():
            found.setdefault(name, []).append(value)
    return found
