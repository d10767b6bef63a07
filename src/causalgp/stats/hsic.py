"""The Hilbert-Schmidt independence criterion (Gretton et al., 2007), linear in the rows."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri


class Features(NamedTuple):
    """Centred features by row, and the sums of the first three powers of their covariance's eigenvalues."""

    values: np.ndarray
    moments: np.ndarray


@lru_cache(maxsize=8)
def _quantiles(rows: int) -> np.ndarray:
    """Of a standard normal, at every half rank."""
    return ndtri(np.arange(2 * rows) / (2 * rows))


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Ranks on the scale of a standard normal, which no unit, offset or outlier can move."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return _quantiles(len(values))[2 * np.cumsum(counts) - counts][inverse]


def _kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    scale = a.shape[1] ** -0.5
    a, b = a.T * scale, b.T * scale
    exponents = a.T @ b if len(a) > 1 else a.T * b
    exponents -= (a * a).sum(0)[:, None] / 2
    exponents -= (b * b).sum(0) / 2
    return np.exp(exponents, out=exponents)


def _nystroem(landmarks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(_kernel(landmarks, landmarks))
    keep = values > 1e-6 * values[-1]
    return landmarks, (vectors[:, keep] / values[keep] ** 0.5).T


_on_a_line = cache(lambda: _nystroem(np.linspace(-3, 3, 9)[:, None]))


def kernel_features(points: np.ndarray) -> Features:
    """Nyström features of the Gaussian kernel exp(-|x - y|² / 2d), for (rows, d) normal scores."""
    n, d = points.shape
    landmarks, whitener = _on_a_line() if d == 1 else _nystroem(points[np.linspace(0, n - 1, 48).astype(int)])
    features = whitener @ _kernel(landmarks, points)
    features -= features.mean(1, keepdims=True)
    covariance = features @ features.T / n
    moments = (
        covariance.trace(),
        np.vdot(covariance, covariance),
        np.vdot(covariance @ covariance, covariance),
    )
    return Features(features.T, np.array(moments))


def hsic(first: Features, second: Features) -> tuple[float, float]:
    """The biased statistic and its p-value.

    Under independence n times the statistic is a weighted sum of chi-squares, whose first three
    cumulants are matched here (Buckley and Eagleson, 1988).
    """
    n = len(first.values)
    statistic = float(((first.values.T @ second.values / n) ** 2).sum())
    mean, squares, cubes = (first.moments * second.moments).tolist()
    if cubes < 1e-30:
        return statistic, 1.0
    freedom = squares**3 / cubes**2
    return statistic, float(chdtrc(freedom, max(0.0, (n * statistic - mean) * squares / cubes + freedom)))
