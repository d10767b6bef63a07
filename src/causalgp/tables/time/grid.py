"""Putting sorted rows on their time grid."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from causalgp.tables.limits import MAX_LAGS
from causalgp.tables.time.resample import resampled
from causalgp.tables.time.steps import LONGEST_HOLIDAY, Step, find_step, spacings
from causalgp.tables.time.timeline import Timeline

SPARSE = 10  # steps a row, from which gaps are shortened; nights and weekends stay below it


def gridded(
    columns: Mapping[str, np.ndarray], index: pd.Index, counts: Collection[str], periods: Iterable[object]
) -> tuple[np.ndarray, Timeline, bool]:
    """The rows, their timeline, and whether the times were regular. If not, the rows are resampled."""
    values = np.column_stack(list(columns.values()))
    filled = ~np.isnan(values).all(axis=1)
    step, regular = find_step(index[filled])
    if not regular:
        gathered = resampled(pd.DataFrame(values[filled], index[filled], list(columns)), step, counts=counts)
        return gathered.to_numpy(float), shortened(Timeline.on_grid(gathered.index, step), periods), False
    timeline = Timeline.on_grid(index[filled], step)
    if (short := shortened(timeline, periods)) is not timeline:
        return values[filled], short, True
    rows, timeline = _rows_on_grid(index, filled, timeline)
    return values if rows.all() else values[rows], timeline, True


def shortened(timeline: Timeline, periods: Iterable[object] = (), fixed: int = 1) -> Timeline:
    """The timeline with its long gaps cut short, if they dwarf the rows. The first `fixed` rows stay put.

    A fit's cost and the resolution of its curves then follow the rows. Each gap stays longer than any lag,
    and is cut by as nearly whole turns as can be of the calendar's cycles and of `periods`.
    """
    gaps, rows = np.diff(timeline.steps), len(timeline.steps)
    if timeline.steps[-1] <= SPARSE * rows:
        return timeline
    # The longest gap for which all gaps together are twice the rows.
    ordered = np.sort(gaps - 1)
    totals = np.cumsum(ordered) + ordered * np.arange(len(ordered))[::-1]
    kept = int(np.searchsorted(totals, 2 * rows))
    least = max(int(2 * rows - ordered[:kept].sum()) // (len(ordered) - kept), MAX_LAGS + 1)
    cycles = [*timeline.calendar_cycles().values(), *map(timeline.period_in_steps, periods)]
    lengths = least + np.arange(int(max([least, *(min(2 * period, 2 * rows) for period in cycles)])))
    long = np.flatnonzero((gaps > lengths[-1]) & (np.arange(1, rows) >= fixed))
    removed = 0
    for at in long:
        cuts = removed + gaps[at] - lengths
        # Machines run in round periods, most of which divide 60; that only breaks ties.
        slips = 1e-6 * (cuts % 60 != 0) + sum(np.sin(np.pi * (cuts % each) / each) ** 2 for each in cycles)
        best = int(np.argmin(np.round(slips, 9)))
        removed, gaps[at] = cuts[best], lengths[best]
    return replace(timeline, steps=np.concatenate([[0], np.cumsum(gaps)])) if len(long) else timeline


def _rows_on_grid(index: pd.Index, filled: np.ndarray, timeline: Timeline) -> tuple[np.ndarray, Timeline]:
    """Blank rows have no say in the grid. They stay only where they fall into its gaps."""
    step = timeline.step
    inner = np.maximum.accumulate(filled) & np.maximum.accumulate(filled[::-1])[::-1]
    if (inner != filled).any():
        counts = np.rint(step.between(index[inner])).astype(np.int64)
        steps = np.concatenate([[0], np.cumsum(counts)])
        if counts.min() > 0 and np.array_equal(steps[filled[inner]], timeline.steps):
            return inner, Timeline(index[inner], steps, step)
    return filled, timeline


def grid_notes(step: Step, regular: bool) -> list[str]:
    if not regular:
        return [
            f"The times are irregular, so rows are averaged in steps of {step.phrase()}. "
            "To choose the step, pass resample= to read_table (--resample)."
        ]
    if step.unit == "trading day":
        return [
            f"A step is a trading day: weekends, and holidays of up to {LONGEST_HOLIDAY} days, are skipped."
        ]
    return []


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
