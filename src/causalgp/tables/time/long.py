"""Long tables, with a row for each reading of each series, as historians and databases export them."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from causalgp.errors import InputError, unknown_name
from causalgp.tables.limits import check_size
from causalgp.tables.options import Options
from causalgp.tables.read.cells import as_name
from causalgp.tables.read.columns import MAX_CATEGORIES, as_text, is_text
from causalgp.tables.time.align import on_one_grid
from causalgp.tables.time.repeats import merge_repeats, stacked_by
from causalgp.tables.time.steps import find_step

_LABEL = re.compile(
    r"(?i)_?(sensor|tag|variable|series|parameter|channel|signal|metric|point|indicator|field|entity|ticker|"
    r"symbol|messstelle)([ _]?(name|id|code))?|name"
)
_VALUE = re.compile(r"(?i)(_|obs_)?(value|val|reading|wert|messwert|valeur|valor)")
_SUBJECT = re.compile(
    r"(?i)(subject|participant|patient|person|who|animal|run|trial|session)([ _]?(name|id))?"
)
_ID = re.compile(r"(?i)(.*[ _])?id|column 1|Unnamed: 0")

Reader = Callable[[np.ndarray, str, str], pd.DataFrame]


def long_layout(frame: pd.DataFrame, options: Options) -> tuple[str, list[str]] | None:
    """The column that names the series and those with their values, if a stamped table is long."""
    if options.pivot is False or (frame.index.name in (None, "row") and frame.index.dtype.kind in "iu"):
        if options.pivot:
            raise InputError("A long table needs a time column to be pivoted. Name it (time=, --time).")
        return None
    if isinstance(options.pivot, str) and options.pivot not in frame:
        raise unknown_name(options.pivot, frame.columns, "pivot")
    names = [name for name in frame if name != options.group]
    label = options.pivot if isinstance(options.pivot, str) else next(filter(_LABEL.fullmatch, names), None)
    numeric = [name for name in names if name != label and frame[name].dtype.kind in "iuf"]
    chosen = [name for name in numeric if name in (options.columns or ())]
    values = chosen or list(filter(_VALUE.fullmatch, names))[:1] or numeric
    if isinstance(options.pivot, str):
        return options.pivot, values
    # Beside the values there may be flags of quality, ids and places, but no further measurements.
    most = max(MAX_CATEGORIES, frame[label].nunique() if label else 0)
    others = (name for name in numeric if name not in values and not _ID.fullmatch(name))
    if (
        len(values) != 1
        or len(frame) < 4
        or not (chosen or all(frame[name].nunique() <= most for name in others))
    ):
        return None
    if options.group in frame:
        frame = frame[frame[options.group] == frame[options.group].iloc[0]]
    words = [name for name in names if name not in values and (name == label or is_text(frame[name]))]
    words = [name for name in words if not _SUBJECT.fullmatch(name)]
    ids = [name for name in numeric if _VALUE.fullmatch(values[0]) and name not in (*values, *words)]
    ids = [name for name in ids if not _SUBJECT.fullmatch(name)]
    words.sort(key=lambda name: name != label)
    if stacked := stacked_by(frame[words + ids]):
        return stacked, values
    # With no stamp in common, a name must say so, or each label must keep a beat that the rows lack.
    for name in words:
        if not 1 < frame[name].nunique() <= len(frame) / 3:
            continue
        if name == label and _VALUE.fullmatch(values[0]):
            return name, values
        each = frame.groupby(frame[name].to_numpy()).indices.values()
        if not _steady(frame.index) and all(_steady(frame.index[rows]) for rows in each):
            runs = np.count_nonzero(np.diff(pd.factorize(frame[name].sort_index(kind="stable"))[0]))
            if runs > len(frame) / 5:  # a state lasts; series take turns
                return name, values
    return None


def _steady(index: pd.Index) -> bool:
    index = index.unique().sort_values()
    step, regular = find_step(index)
    return len(index) > 2 and regular and bool(np.mean(np.rint(step.between(index)) == 1) > 0.8)


def widened(
    frame: pd.DataFrame, layout: tuple[str, list[str]], options: Options, read: Reader | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """A column for each series, and notes. `read` gives one series from its rows, column and name."""
    label, values = layout
    codes, spellings = pd.factorize(as_text(frame[label]))
    labels = np.array([as_name(re.sub(r"^(\d+)\.0$", r"\1", text)) for text in spellings], object)[codes]
    if (lost := (labels == "") & frame[values].notna().any(axis=1).to_numpy()).any():
        raise InputError(f"The row at {frame.index[lost][0]} has no {label!r}. Fill it in or remove the row.")
    rows = pd.Series(labels).groupby(labels, sort=False).indices
    series = {
        tag if len(values) == 1 else f"{tag}.{value}": (rows[tag], value)
        for tag in pd.unique(labels[labels != ""])
        for value in values
    }
    names = [name for name in series if name in (options.columns or ())] or list(series)
    check_size(1, len(names), f"With a column for each {label!r}, the table")

    def plain(rows: np.ndarray, value: str, name: str) -> pd.DataFrame:
        return merge_repeats(frame[value].iloc[rows].to_frame(name)).sort_index()

    parts = [(read or plain)(*series[name], name).dropna() for name in names]
    if all(part.empty for part in parts):
        raise InputError(
            f"The series in {label!r} have no values. Check the table, or pass pivot=False (--no-pivot)."
        )
    most = max(map(len, parts))  # a tag that is hardly ever logged must not set the step of all
    parts, notes = on_one_grid(
        [part for part in parts if len(part)], options, "series", max(most / 100, min(most / 2, 20))
    )
    wide = pd.concat(parts, axis=1, sort=True).reindex(columns=names).rename_axis(frame.index.name)
    check_size(*wide.shape)
    note = (
        f"The table is long: each {label!r} is a series, with its values from {', '.join(map(repr, values))}."
    )
    if unused := [name for name in frame if name not in (label, *values, options.group)]:
        note += f" Not used: {', '.join(map(repr, unused))}."
    wide.attrs = frame.attrs
    return wide, [note, *notes]
