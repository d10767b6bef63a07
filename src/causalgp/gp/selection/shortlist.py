"""Ranking very many regressors by what they could explain of a residual, in one pass over each."""

from collections.abc import Sequence

import numpy as np

from causalgp.gp.basis import cosine_multiples

REACHES = np.array([1, 4, 10, 24])  # cosines of a coefficient: constant, or ever quicker
BINS = 128  # enough for the quickest of them


class Ranking:
    """The regressors by bin, row in the bin, and number. Single precision will do."""

    def __init__(self, regressors: Sequence[np.ndarray], rows: int) -> None:
        width = -(-rows // BINS)
        self._shape = bins, _ = -(-rows // width), width
        self._values = np.zeros((bins * width, len(regressors)), np.float32)
        for j in range(0, len(regressors), 16):  # transposed in pieces that stay in the cache
            self._values[:rows, j : j + 16] = np.array(regressors[j : j + 16], np.float32).T
        self._squares = self._values**2
        cosines = cosine_multiples((np.arange(bins) + 0.5) * np.pi * width / rows, int(REACHES[-1]) - 1)
        cosines[:, 1:] *= np.sqrt(2)  # for a mean square of one
        self._cosines = cosines.T.astype(np.float32, "C")

    def promise(self, weights: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """Of each regressor, a rough log Bayes factor at its best reach, its cosines taken as independent."""
        padded, (bins, width) = np.zeros((2, len(self._values)), np.float32), self._shape
        padded[:, : len(weights)] = weights, weights * residual
        binned = padded[1].reshape(bins, 1, width) @ self._values.reshape(bins, width, -1)
        ratios = (self._cosines @ binned[:, 0]) ** 2 / (padded[0] @ self._squares + 1e-30)
        # The signal-to-noise ratio that fits best is the mean square less one.
        means = np.maximum(np.cumsum(ratios, axis=0)[REACHES - 1].T / REACHES, 1)
        return (REACHES * (means - 1 - np.log(means))).max(1) / 2
