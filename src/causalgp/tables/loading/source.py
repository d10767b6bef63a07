"""One file as numbers and words under time stamps."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from causalgp.errors import InputError
from causalgp.tables.options import Options
from causalgp.tables.read.cells import Cells
from causalgp.tables.read.codes import check_values
from causalgp.tables.read.columns import as_text, is_text, typed
from causalgp.tables.read.rows import is_value
from causalgp.tables.time.dates import in_zone
from causalgp.tables.time.long import long_layout, widened
from causalgp.tables.time.repeats import merge_repeats, stacked_by
from causalgp.tables.time.stamps import stamps_of, time_columns

_TOTALS = re.compile(r"(?i)(grand )?(totals?|sum|summe|mean|average|avg|min|max|count):?")


@dataclass(frozen=True)
class Source:
    """A file's series, oldest first, and what was done to get them."""

    frame: pd.DataFrame
    time: tuple[str, ...]  # the columns that held the time
    notes: tuple[str, ...]


def read_source(cells: Cells, wanted: Sequence[str], options: Options) -> Source:
    """Turn a file's cells into the `wanted` series, checking the times and the values."""
    texts, notes = (cells.frame, []) if cells.typed else _data_rows(cells)
    notes += [note for note in cells.notes if "encoding=" in note]
    where, lines = f"{cells.name}: ", texts.index
    frame, faults = _typed(texts, cells, options)
    time = time_columns(frame.drop(columns=options.group or [], errors="ignore"), options.time)
    if options.time_format and options.time is None:
        time = time or [name for name in frame if name != options.group][:1]
    for name in faults.keys() & time if not options.time_format else ():
        raise faults[name]
    # A format of the user's is for the cells as they are written.
    stamps = _stamps(texts if options.time_format else frame, time, cells, options)
    frame = frame.drop(columns=time)
    if layout := long_layout(frame.set_axis(stamps), options):
        frame, more = _widened(frame.set_axis(stamps), texts, layout, cells, options)
        return Source(frame, tuple(time), (*notes, *more))
    for name in (name for name in faults if name in wanted and name in frame):
        raise faults[name]  # harmless in a column that isn't used
    frame = _masked(frame[[name for name in frame if name in wanted]], options)
    check_values(frame, options.keep, where, "on line")
    frame = frame.set_axis(stamps)
    group = options.group if options.group in frame else stacked_by(frame)
    parts = [_in_order(frame.iloc[rows], lines[rows], options, where) for rows in _subjects(frame, group)]
    if merged := len(frame) - sum(map(len, parts)):
        notes.append(f"Merged {merged:,} repeated rows.")
    return Source(pd.concat(parts), tuple(time), tuple(notes))


def _subjects(frame: pd.DataFrame, group: str | None) -> list[np.ndarray]:
    """The rows of each subject."""
    if group not in frame:
        return [np.arange(len(frame))]
    subjects = pd.factorize(frame[group])[0]
    return list(pd.Series(subjects).groupby(subjects).indices.values())


def _typed(texts: pd.DataFrame, cells: Cells, options: Options) -> tuple[pd.DataFrame, dict[str, InputError]]:
    """Each column as numbers or text, and what is wrong with those that are neither."""
    words = [mark for mark in options.missing if isinstance(mark, str)]
    columns, faults = {}, {}
    for name, column in texts.items():
        if column.dtype != object:
            columns[name] = column
            continue
        try:
            if name not in (options.group, options.pivot):
                columns[name] = typed(column, cells.decimal, cells.name, words)
                continue
        except InputError as error:
            faults[name] = error
        columns[name] = column.where(column != "", None)
    return pd.DataFrame(columns), faults


def _widened(
    frame: pd.DataFrame, texts: pd.DataFrame, layout: tuple[str, list[str]], cells: Cells, options: Options
) -> tuple[pd.DataFrame, list[str]]:
    """A long table's series. Each is typed and checked by itself, as it has its own unit, range or words."""
    parts, notes, where = [], [], f"{cells.name}: "
    for own in _subjects(frame, options.group):

        def read(rows: np.ndarray, value: str, name: str, own: np.ndarray = own) -> pd.DataFrame:
            series, faults = _typed(texts[value].iloc[own[rows]].to_frame(name), cells, options)
            for fault in faults.values():
                raise fault
            check_values(series := _masked(series, options), options.keep, where, "on line")
            return _in_order(series.set_axis(frame.index[own[rows]]), series.index, options, where)

        part, more = widened(frame.iloc[own], layout, options, read)
        if options.group in frame:
            part.insert(0, options.group, frame[options.group].iloc[own[0]])
        parts.append(part)
        notes += more
    return pd.concat(parts), list(dict.fromkeys(notes))


def _data_rows(cells: Cells) -> tuple[pd.DataFrame, list[str]]:
    """The rows without repeats of the header, and without totals and remarks under the table."""
    texts = cells.frame
    names, grid = list(texts), texts.to_numpy()
    keep = (grid[:, :1] != "").any(axis=1)
    keep[~keep] = (grid[~keep] != "").any(axis=1)
    skipped = np.zeros(len(texts), bool)
    for row in np.flatnonzero(grid[:, -1] == names[-1]) if names else ():
        skipped[row] = list(grid[row, 1:]) == names[1:]
    rows = np.flatnonzero(keep)
    stamped = len(rows) > 0 and is_value(grid[rows[0], 0])
    short = texts.index.get_indexer(cells.short)
    for row in short if stamped else ():
        skipped[row] = grid[row, 0].startswith("#")
    for row in rows[:0:-1][:30]:
        first, filled = grid[row, 0], [cell for cell in grid[row] if cell]
        total = _TOTALS.fullmatch(filled[0]) and (stamped or first not in grid[:row, 0])
        remark = len(names) > 1 and len(filled) < max(3, len(names) / 2) and not any(map(is_value, filled))
        if texts.index[row] == cells.cut and is_value(first):
            continue
        if not (total or (remark and stamped and " " in " ".join(filled))):
            break
        skipped[row] = True
    if not (keep & ~skipped).any():
        raise InputError(f"{cells.name} has a header but no rows of data.")
    cut = (texts.index == cells.cut) & ~skipped
    ragged = texts.index.isin(cells.short) & ~skipped & ~cut
    notes = [
        f"{what}: line {', '.join(map(str, texts.index[chosen][:10]))}."
        for what, chosen in (
            ("Skipped as totals, remarks or repeated headers", skipped),
            ("Skipped, because the file stops in the middle of it", cut),
            ("Shorter than the other lines, and filled up with blanks", ragged),
        )
        if chosen.any()
    ]
    return texts[keep & ~skipped & ~cut], notes


def _stamps(frame: pd.DataFrame, time: Sequence[str], cells: Cells, options: Options) -> pd.Index:
    if not time:
        # Without a time column, a row of empty cells is a step at which nothing was recorded.
        gaps = np.searchsorted(cells.empty, frame.index)
        # A named index keeps `to_panel` from looking for the time after the user has said that there is none.
        return pd.Index(np.arange(len(frame)) + gaps - gaps[0], name=None if options.time is None else "row")
    try:
        stamps = stamps_of(frame, time, options.dayfirst, options.time_format)
    except InputError as error:
        raise InputError(f"{cells.name}: {error}") from None
    if stamps.hasnans:
        line = frame.index[stamps.isna().argmax()]
        text = " ".join(as_text(cells.frame.loc[line, list(time)])).strip()
        fault = f"{text!r} in {time[0]!r} is not a time" if text else f"{time[0]!r} is blank"
        raise InputError(
            f"{cells.name}, line {line}: {fault}. Correct it (2024-03-31 14:00 always works) or remove "
            "the row; or check the time column (time=, --time, --no-time) "
            "and its format (dayfirst=, --dayfirst; time_format=, --time-format)."
        )
    return stamps


def _masked(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Blanks in place of the numbers that stand for "missing"."""
    codes = []
    for mark in options.missing:
        with suppress(ValueError):
            codes.append(float(str(mark).replace(",", ".")))
    columns = {name: each if is_text(each) else each.mask(each.isin(codes)) for name, each in frame.items()}
    return pd.DataFrame(columns, frame.index)


def _in_order(frame: pd.DataFrame, lines: pd.Index, options: Options, where: str) -> pd.DataFrame:
    if options.timezone:
        frame = frame.set_axis(in_zone(frame.index, options.timezone))
    if options.resample is None:
        frame = merge_repeats(frame, lines, where)
    elif frame.index[0] > frame.index[-1]:
        frame = frame[::-1]
    return frame.sort_index(kind="stable")
