"""A table in memory with its time as the index."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from causalgp.errors import InputError, unknown_name
from causalgp.tables.options import Options
from causalgp.tables.read.codes import check_values
from causalgp.tables.read.columns import is_text, with_numbers
from causalgp.tables.read.frames import as_frame
from causalgp.tables.time.digits import from_numbers
from causalgp.tables.time.long import long_layout, widened
from causalgp.tables.time.stamps import stamps_of, time_columns


def timed_frame(data: Any, labels: Collection[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """A table indexed by time, in its own row order, and notes on where the time was found."""
    frame = as_frame(data)
    index, notes = frame.index, list(frame.attrs.get("notes", ()))
    if is_text(index):
        column = with_numbers(pd.DataFrame({"label": index.astype(object)}))
        if not is_text(column["label"]) or time_columns(column):
            frame.index = stamps_of(column, ["label"]).rename(index.name)
        else:
            frame.index = pd.RangeIndex(len(frame))
            notes.append("The index holds labels, not times, and is not used.")
    elif index.dtype.kind in "iuf":
        numbers = pd.Index(index.to_numpy(), name=index.name)
        frame.index = numbers if index.name is None else from_numbers(numbers)
    frame = with_numbers(frame, labels)
    if frame.index.dtype.kind in "iu" and frame.index.name is None and (names := time_columns(frame)):
        frame = frame.drop(columns=names).set_axis(stamps_of(frame, names))
        notes.append(f"The time is taken from {' and '.join(map(repr, names))}.")
    if frame.index.hasnans:
        undated = frame.index.isna()
        if (lost := undated & frame.notna().any(axis=1).to_numpy()).any():
            raise InputError(
                f"Row {lost.argmax() + 1} has no readable time in {frame.index.name or 'the index'!r}. "
                "Correct it (2024-03-31 14:00 always works) or remove it."
            )
        frame = frame[~undated]
    if layout := long_layout(frame, Options()):
        check_values(frame[layout[1]], frame.attrs.get("keep", ()))  # before any are averaged
        frame, more = widened(frame, layout, Options())
        return with_numbers(frame, labels), notes + more
    return frame, notes


def split_groups(data: Any, group: str) -> dict[str, pd.DataFrame]:
    """Each subject's rows by its name, in order of appearance, without the column that names them."""
    frame, group = as_frame(data), str(group)
    if group not in frame and frame.index.name == group:
        frame = frame.reset_index()
    if group not in frame:
        raise unknown_name(group, frame.columns, "group")
    if frame[group].hasnans:
        row = int(np.argmax(frame[group].isna())) + 1
        raise InputError(f"Row {row} has no value in {group!r}. Fill it in or remove the row.")
    numbered = frame.index.name is None and frame.index.dtype.kind in "iu" and frame.index.is_unique
    parts = {}
    for subject, part in frame.groupby(group, sort=False, observed=True):
        name = str(int(subject) if isinstance(subject, float) and subject % 1 == 0 else subject)
        part = part.drop(columns=group)
        parts[name] = part.sort_index().reset_index(drop=True) if numbered else part
    return parts
