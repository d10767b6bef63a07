"""The Hilbert-Schmidt independence criterion (Gretton et al., 2007), linear in the rows."""

import numpy as np
from scipy.special import chdtrc, ndtri


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Ranks on the scale of a standard normal, which no unit, offset or outlier can move."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((np.cumsum(counts) - counts / 2) / len(values))[inverse]


def _kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.exp((a @ b.T - (a**2).sum(1)[:, None] / 2 - (b**2).sum(1) / 2) / a.shape[1])


def kernel_features(points: np.ndarray) -> np.ndarray:
    """Centred Nyström features of the Gaussian kernel exp(-|x - y|² / 2d), for (rows, d) normal scores."""
    n, d = points.shape
    landmarks = np.linspace(-3, 3, 9)[:, None] if d == 1 else points[np.linspace(0, n - 1, 48).astype(int)]
    values, vectors = np.linalg.eigh(_kernel(landmarks, landmarks))
    keep = values > 1e-6 * values[-1]
    features = _kernel(points, landmarks) @ (vectors[:, keep] / values[keep] ** 0.5)
    return features - features.mean(0)


def hsic(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """The biased statistic and its p-value, from two sets of centred features.

    Under independence n times the statistic is a weighted sum of chi-squares, whose first three
    cumulants are matched here (Buckley and Eagleson, 1988).
    """
    n = len(first)
    statistic = float(((first.T @ second / n) ** 2).sum())
    weights = np.outer(*(np.linalg.eigvalsh(side.T @ side / n) for side in (first, second)))
    mean, squares, cubes = (float((weights**power).sum()) for power in (1, 2, 3))
    if cubes < 1e-30:
        return statistic, 1.0
    freedom = squares**3 / cubes**2
    return statistic, float(chdtrc(freedom, max(0.0, (n * statistic - mean) * squares / cubes + freedom)))
