"""Which rows are typical of a time: all of them, unless the values drift."""

from collections.abc import Iterable

import numpy as np

CELLS = 32  # equal stretches of the record


def cells_of(steps: np.ndarray, last: float) -> np.ndarray:
    return (steps * CELLS / (last + 1)).astype(int).clip(0, CELLS - 1)


def _kernel(width: float) -> np.ndarray:
    return np.exp(-np.abs(np.arange(CELLS)[:, None] - np.arange(CELLS)) / width)


def _width(cells: np.ndarray, values: np.ndarray) -> float:
    """Over how many cells to average, judged by predicting each cell's mean from the other cells."""
    counts, totals = np.bincount(cells, minlength=CELLS), np.bincount(cells, values, CELLS)

    def loss(width: float) -> float:
        others = _kernel(width) - np.eye(CELLS)
        guesses = others @ totals / np.maximum(others @ counts, 1e-300)
        return float(counts @ (totals / counts.clip(1) - guesses) ** 2)

    best = min((4.0, 2.0, 1.0, 0.5), key=loss)
    return best if loss(best) < loss(np.inf) / 2 else np.inf


def nearness(cells: np.ndarray, columns: Iterable[np.ndarray]) -> np.ndarray:
    """(cells, cells): the weight at each time of a row in each cell. Over the rows they sum to one."""
    kernel = _kernel(min(_width(cells, values) for values in columns))
    return kernel / (kernel @ np.bincount(cells, minlength=CELLS))[:, None]


def typical(steps: np.ndarray, values: np.ndarray, at: int) -> float:
    """The median of the values that are typical of step `at`. NaN marks a blank."""
    rows = np.flatnonzero(~np.isnan(values))
    rows = rows[np.argsort(values[rows], kind="stable")]
    cells, now = cells_of(steps[rows], steps[-1]), cells_of(np.array(at), steps[-1])
    shares = np.cumsum(nearness(cells, [values[rows]])[now][cells])
    return float(values[rows[np.searchsorted(shares, 0.5)]])
