"""A table as numbers on a time grid."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from causalgp.tables.timeline import Timeline


@dataclass(frozen=True)
class Panel:
    """Usable columns of a table, in the user's units and column order."""

    names: tuple[str, ...]
    values: np.ndarray  # (rows, columns); NaN is a blank
    timeline: Timeline
    drivers: frozenset[str] = frozenset()  # 0/1 columns: they can be causes, never effects
    notes: tuple[str, ...] = ()  # sentences on what was left out or recoded

    def lagged(self, column: int, lag: int) -> np.ndarray:
        """Each row's value `lag` steps earlier; NaN where there is none."""
        steps = self.timeline.steps
        source = np.searchsorted(steps, steps - lag)
        return np.where(steps[source] == steps - lag, self.values[source, column], np.nan)


def to_panel(data: Any) -> Panel:
    """Put a table on its time grid."""
    frame = pd.DataFrame(data).sort_index()
    timeline = Timeline(frame.index, np.arange(len(frame)))
    return Panel(tuple(map(str, frame.columns)), frame.to_numpy(float), timeline)
