"""Putting sorted rows on their time grid."""

import numpy as np
import pandas as pd

from causalgp.tables.time.resample import resampled
from causalgp.tables.time.steps import LONGEST_HOLIDAY, Step, find_step, spacings
from causalgp.tables.time.timeline import Timeline


def gridded(values: np.ndarray, index: pd.Index) -> tuple[np.ndarray, Timeline, bool]:
    """The rows, their timeline, and whether the times were regular. If not, the rows are resampled."""
    filled = ~np.isnan(values).all(axis=1)
    step, regular = find_step(index[filled])
    if regular:
        rows, timeline = _rows_on_grid(index, filled, step)
        return values if rows.all() else values[rows], timeline, True
    gathered = resampled(pd.DataFrame(values[filled], index[filled]), step)
    return gathered.to_numpy(float), Timeline.on_grid(gathered.index, step), False


def _rows_on_grid(index: pd.Index, filled: np.ndarray, step: Step) -> tuple[np.ndarray, Timeline]:
    """Blank rows have no say in the grid. They stay only where they fall into its gaps."""
    timeline = Timeline.on_grid(index[filled], step)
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
