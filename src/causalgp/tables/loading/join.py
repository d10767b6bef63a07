"""Several files as one table."""

from functools import reduce
from itertools import pairwise

import pandas as pd

from causalgp.errors import InputError, unknown_name
from causalgp.tables.limits import check_size
from causalgp.tables.options import Options
from causalgp.tables.time.align import on_one_grid
from causalgp.tables.time.repeats import merge_repeats
from causalgp.tables.time.steps import find_step, is_dated

Frames = dict[str, pd.DataFrame]  # by the file's short name


def stacked(frames: Frames, group: str) -> pd.DataFrame:
    """One subject under another, with columns matched by name."""
    _check_stamps(frames)
    (first_name, first), *others = frames.items()
    for name, frame in others:
        for one, other, owner in ((first, frame, name), (frame, first, first_name)):
            if absent := [column for column in one if column not in other]:
                raise InputError(
                    f"{unknown_name(absent[0], other.columns, owner)} "
                    "Every subject needs the same columns; choose them with columns= (--columns)."
                )
    check_size(sum(map(len, frames.values())), first.shape[1])
    table = pd.concat(
        [each if group in each else each.assign(**{group: name}) for name, each in frames.items()]
    )
    return table[[group, *first.columns.drop(group, errors="ignore")]].rename_axis(first.index.name)


def joined(frames: Frames, options: Options) -> tuple[pd.DataFrame, list[str]]:
    """The files side by side on one grid, or end to end if they continue each other; and notes on how."""
    _check_stamps(frames)
    first = next(iter(frames.values()))
    if _continue(list(frames.values())):
        table = merge_repeats(pd.concat(frames.values())).sort_index()
        return table, ["The files have the same columns at different times, so they are put end to end."]
    parts = [frame.dropna(how="all") for frame in _renamed(frames)]
    for name, part in zip(frames, parts):
        if part.empty:
            raise InputError(f"{name} has no values. Leave it out.")
    parts, notes = on_one_grid(parts, options, "files")
    union = reduce(pd.Index.union, (part.index for part in parts))
    shared = reduce(pd.Index.intersection, (part.index for part in parts))
    if shared.empty:
        spans = "; ".join(f"{name} {part.index[0]} to {part.index[-1]}" for name, part in zip(frames, parts))
        raise InputError(
            f"The files have no time in common ({spans}). If each is a subject, pass group= (--group)."
        )
    if any(find_step(part.index)[0].unit == "trading day" for part in parts):
        notes.append(
            f"Joined on the {len(shared):,} days on which every file has a value, of {len(union):,}."
        )
        union = shared
    check_size(len(union), sum(part.shape[1] for part in parts), "The joined table")
    return pd.concat([part.reindex(union) for part in parts], axis=1).rename_axis(first.index.name), notes


def _check_stamps(frames: Frames) -> None:
    def kind(index: pd.Index) -> str:
        if is_dated(index):
            return "local dates" if index.tz is None else "dates with a time zone"
        return "times of day" if index.dtype.kind == "m" else "plain numbers"

    kinds = {kind(frame.index): name for name, frame in frames.items()}
    if len(kinds) > 1:
        found = ", but ".join(f"{each} in {name}" for each, name in kinds.items())
        raise InputError(
            f"The times are {found}. Name the time column (time=, --time) or zone (timezone=, --timezone)."
        )


def _continue(frames: list[pd.DataFrame]) -> bool:
    frames = sorted(frames, key=lambda frame: frame.index[0])
    return all(
        set(early) == set(late) and early.index[-1] <= late.index[0] for early, late in pairwise(frames)
    )


def _renamed(frames: Frames) -> list[pd.DataFrame]:
    """Columns whose names clash or say nothing take their file's name."""
    counts = pd.Index([column for frame in frames.values() for column in frame]).value_counts()

    def name(file: str, column: str) -> str:
        if counts[column] == 1 and not column.startswith("column "):
            return column
        return file if frames[file].shape[1] == 1 else f"{file}.{column}"

    return [
        frame.set_axis([name(file, column) for column in frame], axis=1) for file, frame in frames.items()
    ]
