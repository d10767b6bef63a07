"""Where each row lies in time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Timeline:
    """The user's time stamps, oldest first, and their places on a regular grid."""

    index: pd.Index
    steps: np.ndarray  # int64, strictly rising from 0; a missing number is a gap

    def row_at(self, time: object) -> int:
        """The last row at or before `time`."""
        return int(self.index.searchsorted(time, side="right")) - 1

    def after(self, row: int, count: int) -> pd.Index:
        """Stamps of the `count` grid steps that follow a row."""
        return pd.Index(self.index[row] + np.arange(1, count + 1))
