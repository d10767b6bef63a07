"""Ranking very many regressors by what they could explain of a residual, in one pass over each."""

from collections.abc import Sequence

import numpy as np

REACHES = np.array([1, 4, 10, 24])  # cosines of a coefficient: constant, or ever quicker


def promise(columns: Sequence[np.ndarray], weights: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Of each column, a rough log Bayes factor at its best reach, with the weights taken as independent."""
    rows = len(weights)
    cosines = np.cos(
        np.outer(np.linspace(0, np.pi, rows, dtype=np.float32), np.arange(REACHES[-1], dtype=np.float32))
    )
    cosines[:, 1:] *= np.sqrt(2)
    pulls, weights = cosines * (weights * residual).astype(np.float32)[:, None], weights.astype(np.float32)
    together, found = max(1, 100_000 // rows), []  # columns at a time, which stay in the cache
    for first in range(0, len(columns), together):
        piece = np.array(columns[first : first + together], np.float32)
        found.append((piece @ pulls) ** 2 / (piece**2 @ weights + 1e-30)[:, None])
    # The signal-to-noise ratio that fits best is the mean square less one.
    means = np.maximum(np.cumsum(np.concatenate(found), axis=1)[:, REACHES - 1] / REACHES, 1)
    return (REACHES * (means - 1 - np.log(means))).max(1) / 2
