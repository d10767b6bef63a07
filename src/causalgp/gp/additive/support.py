"""How far points lie from the data."""

import numpy as np
lazy from scipy.spatial import KDTree

Array = np.ndarray

_MOST_ROWS = 20_000
_NO_DATA = 2.0
_MOST_FIXED = 3
STRAYS = 2  # rows that don't make a region observed


class Support:
    """Distance to the nearest row, in the rows' own metric, beyond the gaps that are usual among them.

    Whitening makes a point far if it breaks a close tie between columns, even within each column's range.

    In many dimensions every row is far from every other. So where only some columns are `moved` from a
    row's values, many others are reduced to what they predict of those, as a propensity score does.
    """

    def __init__(self, rows: Array, moved: Array | None = None) -> None:
        self._tree, self._moved = None, moved
        self._scores: Array | None = None
        if len(rows) < 3 or not rows.shape[1]:
            self._constant = _NO_DATA if len(rows) < 3 else 0.0
            return
        rows = rows[:: -(-len(rows) // _MOST_ROWS)]
        if moved is not None and moved.any() and (~moved).sum() > _MOST_FIXED:
            self._scores = _weights(rows[:, ~moved], rows[:, moved])
        rows = self._reduced(rows)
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
        distances = self._tree.query(self._reduced(points) @ self._whiten)[0]
        return np.arcsinh(np.maximum(distances - self._usual, 0))

    def _reduced(self, points: Array) -> Array:
        if self._scores is None or self._moved is None:
            return points
        scores = _quadratic(points[..., ~self._moved]) @ self._scores
        return np.concatenate([points[..., self._moved], scores], axis=-1)


def beyond_common_support(rows: Array, marked: Array, points: Array) -> Array:
    """Which points are less like the `marked` rows, by a linear score, than nearly all of those rows."""
    weights = _weights(rows, marked.astype(float))
    scores = np.sort(_quadratic(rows[marked]) @ weights)
    return _quadratic(points) @ weights < scores[min(STRAYS, len(scores) - 1)] - 1e-9


def _weights(rows: Array, values: Array) -> Array:
    features = _quadratic(rows)
    return np.linalg.solve(features.T @ features + np.eye(features.shape[1]), features.T @ values)


def _quadratic(points: Array) -> Array:
    tame = points.clip(-4, 4)
    return np.concatenate([np.ones_like(tame[..., :1]), tame, tame**2], axis=-1)
