"""How far points lie from the data."""

import numpy as np
from scipy.spatial import KDTree

Array = np.ndarray

_MOST_ROWS = 20_000
_NO_DATA = 2.0


class Support:
    """Distance to the nearest row, in the rows' own metric, beyond the gaps that are usual among them.

    Whitening makes a point far if it breaks a close tie between columns, even within each column's range.
    """

    def __init__(self, rows: Array) -> None:
        self._tree = None
        if len(rows) < 3 or not rows.shape[1]:
            self._constant = _NO_DATA if len(rows) < 3 else 0.0
            return
        rows = rows[:: -(-len(rows) // _MOST_ROWS)]
        # A few wild rows mustn't make everything look near.
        tame = np.clip(rows - np.median(rows, axis=0), -3, 3)
        values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(tame.T)))
        self._whiten = vectors / np.sqrt(np.maximum(values, 0) + 0.02)
        self._tree = KDTree(rows @ self._whiten)
        gaps = self._tree.query(rows[:: -(-len(rows) // 500)] @ self._whiten, k=2)[0][:, 1]
        self._usual = np.quantile(gaps, 0.9) + 0.1

    def novelty(self, points: Array) -> Array:
        """0 among the data, 1 at about a standard deviation from them, then growing logarithmically."""
        if self._tree is None:
            return np.full(points.shape[:-1], np.arcsinh(self._constant))
        return np.arcsinh(np.maximum(self._tree.query(points @ self._whiten)[0] - self._usual, 0))
