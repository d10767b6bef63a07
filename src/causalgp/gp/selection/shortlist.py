"""Ranking very many regressors by what they could explain of a residual, in one pass over each."""

from functools import lru_cache

import numpy as np

from causalgp.gp.basis import cosine_multiples

REACHES = np.array([1, 4, 10, 24])  # cosines of a coefficient: constant, or ever quicker


@lru_cache(maxsize=1)
def _cosines(rows: int) -> np.ndarray:
    """(rows, cosines), each with a mean square of one."""
    cosines = cosine_multiples(np.linspace(0, np.pi, rows), int(REACHES[-1]) - 1).astype(np.float32, "C")
    cosines[:, 1:] *= np.sqrt(2)
    return cosines


def promise(regressors: np.ndarray, weights: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Of each row of `regressors`, a rough log Bayes factor at its best reach.

    The weights of its cosines are taken as independent. Single precision will do.
    """
    scores = regressors @ (_cosines(len(weights)) * (weights * residual).astype(np.float32)[:, None])
    weights, together = weights.astype(np.float32), max(1, 100_000 // len(weights))  # that stay in the cache
    squares = [
        regressors[first : first + together] ** 2 @ weights for first in range(0, len(scores), together)
    ]
    ratios = scores**2 / (np.concatenate(squares) + 1e-30)[:, None]
    # The signal-to-noise ratio that fits best is the mean square less one.
    means = np.maximum(np.cumsum(ratios, axis=1)[:, REACHES - 1] / REACHES, 1)
    return (REACHES * (means - 1 - np.log(means))).max(1) / 2
