"""A table as numbers on a time grid."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from causalgp.errors import InputError, unknown_name
from causalgp.tables.coding import Coding, code_columns
from causalgp.tables.frames import split_groups, timed_frame
from causalgp.tables.kinds import declared, is_count, labelled, two_valued
from causalgp.tables.limits import check_size
from causalgp.tables.loading.origin import origin_of
from causalgp.tables.loading.transform import transforms
from causalgp.tables.read.codes import check_values
from causalgp.tables.read.columns import is_text, with_numbers
from causalgp.tables.read.frames import as_frame
from causalgp.tables.redundancy import clocks, curved_twins, unusable
from causalgp.tables.time.grid import grid_notes, gridded, shortened, without_strays
from causalgp.tables.time.repeats import merge_repeats
from causalgp.tables.time.resample import resampled
from causalgp.tables.time.timeline import Timeline

_OVERLAP = 12  # rows that a sensor may share with the one that replaces it; too few to tell them apart


@dataclass(frozen=True)
class Panel:
    """Usable columns of a table, in the user's units and column order."""

    names: tuple[str, ...]
    values: np.ndarray  # (rows, columns); NaN is a blank
    timeline: Timeline
    drivers: frozenset[str] = frozenset()  # the two-valued columns, indicators of categories included
    notes: tuple[str, ...] = ()  # sentences on what was left out or recoded
    left_out: Mapping[str, str] = field(default_factory=dict)  # name: "it is always 1"
    codings: Mapping[str, Coding] = field(default_factory=dict)  # of the columns made from text
    resampled: bool = False
    origin: str = ""  # the call that read the table, if it came straight from files
    # Each column's kind, one of `kinds.KINDS`. The indicators of one "category" share `codings[name].source`.
    kinds: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # What is not stated follows from the coding, as in files of version 1, whose fits knew no counts.
        def kind(name: str) -> str:
            if name in self.codings and self.codings[name].source != name:
                return "category"
            return "binary" if name in self.drivers else "continuous"

        object.__setattr__(self, "kinds", {name: self.kinds.get(name) or kind(name) for name in self.names})

    def lagged(self, column: int, lag: int) -> np.ndarray:
        """Each row's value `lag` steps earlier; NaN where there is none."""
        steps = self.timeline.steps
        source = np.searchsorted(steps, steps - lag)
        return np.where(steps[source] == steps - lag, self.values[source, column], np.nan)

    @cached_property
    def idle(self) -> np.ndarray:
        """(rows, columns): the blanks of a sensor while another that replaces it is running."""
        present, idle = ~np.isnan(self.values), np.zeros(self.values.shape, dtype=bool)
        gappy = np.flatnonzero(present.mean(axis=0) < 0.95)
        seen = present[:, gappy].astype(np.float32)
        apart = (seen.T @ seen <= _OVERLAP) & (seen.sum(axis=0) > _OVERLAP)
        for place in np.flatnonzero(apart.any(axis=1)):
            runs = np.array([seen[:, place], seen[:, apart[place]].max(axis=1)])
            own, others = np.maximum.accumulate(runs * np.arange(1, len(seen) + 1), axis=1)
            idle[:, gappy[place]] = others > own  # by the latest row on which each ran
        return idle

    def idle_at(self, steps: np.ndarray | int) -> np.ndarray:
        """`idle` at any grid steps, by the last row at or before each."""
        return self.idle[np.searchsorted(self.timeline.steps, steps, side="right").clip(1) - 1]

    def columns_of(self, name: object, where: str) -> tuple[str, ...]:
        """The columns that a user's name stands for: itself, or a categorical column's indicators."""
        name = str(name)
        if name in self.names:
            return (name,)
        if found := tuple(each for each, coding in self.codings.items() if coding.source == name):
            return found
        if name in self.left_out:
            raise InputError(f"{name!r} in {where} was left out, because {self.left_out[name]}.")
        raise unknown_name(name, [*self.names, *(coding.source for coding in self.codings.values())], where)

    def extended(self, data: Any) -> Panel:
        """This panel followed by later rows of the same table. Rows that it has already may be repeated."""
        if origin_of(data) and (lacking := transforms(self.notes) - transforms(data.attrs.get("notes", ()))):
            raise InputError(
                f"The record was taken as {min(lacking)}, but the new rows were not. Read them with the "
                "same options (--log, --diff or --log-returns)."
            )
        labels = {coding.source for coding in self.codings.values()}
        frame, old = _sorted(timed_frame(data, labels)[0]), self.timeline
        frame.index = _like(frame.index, old.index)
        if self.resampled:
            frame = resampled(frame, old.step, counts=[n for n in self.names if self.kinds[n] == "count"])
        values = np.column_stack([self._coded(name, frame) for name in self.names])
        index, filled = frame.index, ~np.isnan(values).all(axis=1)
        rows = old.index.get_indexer(index)
        agree = np.isclose(self.values[rows], values, rtol=1e-9, atol=0, equal_nan=True).all(axis=1) & (
            rows >= 0
        )
        if self.resampled:
            agree |= rows == len(old.index) - 1  # the last step may have gained readings; it stays as fitted
        if (changed := (index <= old.index[-1]) & filled & ~agree).any():
            if old.step.unit != "row" or index[0] != 0 or agree.mean() > 0.5:
                raise InputError(
                    f"The row at {index[changed][0]} differs from the record, which runs to {old.index[-1]}. "
                    "Give only later rows, or fit the whole table again."
                )
            index = index + old.index[-1] + 1  # new rows, numbered from 0 again
        new = np.asarray(index > old.index[-1]) & filled
        timeline = shortened(old.appended(index[new]), fixed=len(old.index))
        check_size(len(timeline.index), len(self.names))
        return replace(self, values=np.vstack([self.values, values[new]]), timeline=timeline, origin="")

    def _coded(self, name: str, frame: pd.DataFrame) -> np.ndarray:
        coding = self.codings.get(name, Coding(name))
        if coding.source not in frame:
            raise InputError(f"The new rows have no column {coding.source!r}. Add it, even if it is blank.")
        column = frame[coding.source]
        if is_text(column) and not coding.ones:
            raise InputError(f"{name!r} held numbers, but the new rows have text there. Correct them.")
        values = coding.apply(column)
        if (unknown := np.isnan(values) & column.notna().to_numpy()).any():
            raise InputError(
                f"{coding.source!r} has the new category {column[unknown].iloc[0]!r}. "
                "Fit the whole table again."
            )
        return values

    def stored(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Plain numeric arrays (`values`, `stamps`, `steps`) and attributes that JSON can hold."""
        arrays, timeline = self.timeline.stored()
        return arrays | {"values": self.values}, {
            "names": list(self.names),
            "timeline": timeline,
            "drivers": sorted(self.drivers),
            "notes": list(self.notes),
            "left_out": dict(self.left_out),
            "codings": {name: asdict(coding) for name, coding in self.codings.items()},
            "resampled": self.resampled,
            "origin": self.origin,
            "kinds": dict(self.kinds),
        }

    @classmethod
    def restored(cls, arrays: dict[str, np.ndarray], attributes: dict[str, Any]) -> Panel:
        """The panel that `stored` took apart."""
        codings = {
            name: Coding(coding["source"], tuple(coding["ones"]), tuple(coding["zeros"]))
            for name, coding in attributes["codings"].items()
        }
        return cls(
            tuple(attributes["names"]),
            np.asarray(arrays["values"], float),
            Timeline.restored(arrays, attributes["timeline"]),
            frozenset(attributes["drivers"]),
            tuple(attributes["notes"]),
            attributes["left_out"],
            codings,
            attributes["resampled"],
            attributes.get("origin", ""),
            attributes.get("kinds", {}),
        )


def to_panel(data: Any, kinds: Mapping[str, str] | None = None, periods: Iterable[object] = ()) -> Panel:
    """Put a table on its time grid.

    `kinds` overrules what is inferred. `periods` are the user's cycles, whose phases must survive long gaps.
    """
    frame = given = as_frame(data)
    origin = origin_of(data)
    labels, notes = labelled(frame, kinds), list(frame.attrs.get("notes", ()))
    if labels or not origin:  # a table straight from `read_table` is not read a second time
        frame, notes = timed_frame(frame, labels)
    kinds = declared(frame, kinds, given)
    return replace(_panel(frame, notes, code_columns(frame, kinds), kinds, periods), origin=origin)


def to_panels(
    data: Any, group: str, kinds: Mapping[str, str] | None = None, periods: Collection[object] = ()
) -> dict[str, Panel]:
    """A panel for each subject, with the same step, the same kinds and the same coding of categories."""
    frames = {}
    panels: dict[str, Panel] = {}
    parts, origin, whole = split_groups(data, group), origin_of(data), as_frame(data)
    labels = labelled(whole, kinds)
    try:
        for subject, part in parts.items():
            frames[subject] = timed_frame(part, labels)
    except InputError as error:
        raise InputError(f"In {group} {subject}: {error}") from None
    together = pd.concat([frame for frame, _ in frames.values()], ignore_index=True)
    kinds = declared(together, kinds, whole)
    coded = code_columns(with_numbers(together, labels), kinds)
    try:
        for subject, (frame, notes) in frames.items():
            panels[subject] = replace(_panel(frame, notes, coded, kinds, periods), origin=origin)
    except InputError as error:
        raise InputError(f"In {group} {subject}: {error}") from None
    steps = sorted((panel.timeline.step.length, subject) for subject, panel in panels.items())
    if steps[-1][0] > 1.1 * steps[0][0]:
        first, last = steps[0][1], steps[-1][1]
        raise InputError(
            f"A step is {panels[first].timeline.phrase()} for {group} {first} but "
            f"{panels[last].timeline.phrase()} for {last}, so their lags differ. "
            "Pass a common step to read_table (resample=, --resample)."
        )
    return _alike(panels)


def _alike(panels: dict[str, Panel]) -> dict[str, Panel]:
    """Where the subjects' own rows suggest different kinds for a column, all rows together decide."""
    kinds = {}
    for name in {name for panel in panels.values() for name in panel.names}:
        owners = [panel for panel in panels.values() if name in panel.names]
        if len({panel.kinds[name] for panel in owners}) > 1:
            values = np.concatenate([panel.values[:, panel.names.index(name)] for panel in owners])
            kinds[name] = "count" if is_count(name, values) else "continuous"
    return {subject: replace(panel, kinds={**panel.kinds, **kinds}) for subject, panel in panels.items()}


def _sorted(frame: pd.DataFrame) -> pd.DataFrame:
    check_values(frame, frame.attrs.get("keep", ()))
    frame = merge_repeats(frame)
    return frame if frame.index.is_monotonic_increasing else frame.sort_index()


def _like(index: pd.Index, old: pd.Index) -> pd.Index:
    """New stamps in the zone of the old ones, or as periods if those are."""
    if isinstance(old, pd.PeriodIndex) and isinstance(index, pd.DatetimeIndex):
        return index.tz_localize(None).to_period(old.freq)
    if getattr(old, "tz", None) is not None and getattr(index, "tz", None) is not None:
        return index.tz_convert(old.tz)
    kinds = {
        ("f" if each.dtype.kind in "iu" else each.dtype.kind, getattr(each, "tz", None))
        for each in (index, old)
    }
    if len(kinds) > 1:
        raise InputError(f"The new rows have times like {index[0]}, but the record has times like {old[-1]}.")
    return index


def _panel(
    frame: pd.DataFrame,
    notes: list[str],
    coded: tuple[dict[str, Coding], dict[str, str], list[str]],
    kinds: dict[str, str],
    periods: Iterable[object],
) -> Panel:
    codings, left_out, coding_notes = coded
    check_size(len(frame), len(codings))
    frame, strays = without_strays(_sorted(frame))
    columns, drivers, reasons = _usable(frame, codings, kinds)
    left_out = dict(sorted((left_out | reasons).items()))
    if not columns:
        why = "".join(f" {name!r} is left out, because {why}." for name, why in list(left_out.items())[:5])
        raise InputError(f"The table has no column of numbers that vary.{why}")
    counts = [name for name in columns if kinds.get(name) == "count"]
    values, timeline, regular = gridded(columns, frame.index, counts, periods)
    inferred = {
        name: "count"
        for name, column in columns.items()
        if regular and name not in drivers and name not in kinds and is_count(name, column)
    }
    kinds = inferred | {name: kind for name, kind in kinds.items() if kind != "category"}
    notes = [*notes, *strays, *grid_notes(timeline.step, regular), *coding_notes]
    notes += [f"{name!r} is left out, because {why}." for name, why in left_out.items()]
    notes += [
        f"{name!r} has two values, so it is a switch." for name in sorted(drivers) if not codings[name].ones
    ]
    notes += [
        f"{one!r} is an exact function of {other!r}; keep only one." for one, other in curved_twins(columns)
    ]
    words = {name: codings[name] for name in columns if codings[name].ones}
    notes += [f"{name!r} is taken as a count of events (kinds=, --kind)." for name in inferred]
    return Panel(
        tuple(columns), values, timeline, drivers, tuple(notes), left_out, words, not regular, kinds=kinds
    )


def _usable(
    frame: pd.DataFrame, codings: dict[str, Coding], kinds: dict[str, str]
) -> tuple[dict[str, np.ndarray], frozenset[str], dict[str, str]]:
    """The usable columns, those of them that are drivers, and the reasons against the rest."""
    columns = {name: coding.apply(frame[coding.source]) for name, coding in codings.items()}
    drivers = {
        name
        for name, column in columns.items()
        if kinds.get(name) not in ("count", "continuous") and two_valued(column)
    }
    reasons = clocks(columns, frame.index)
    reasons |= unusable({name: columns[name] for name in columns if name not in reasons}, drivers)
    kept = {name: column for name, column in columns.items() if name not in reasons}
    return kept, frozenset(drivers & set(kept)), reasons
