"""The Hilbert-Schmidt independence criterion (Gretton et al., 2007), linear in the rows."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import chdtrc, ndtri


class Features(NamedTuple):
    """Nyström features, which are `whitener @ kernel`."""

    kernel: np.ndarray  # by landmark and row, centred
    whitener: np.ndarray
    moments: np.ndarray  # the sums of the first three powers of their covariance's eigenvalues


@lru_cache(maxsize=8)
def _quantiles(rows: int) -> np.ndarray:
    """Of a standard normal, at every half rank."""
    return ndtri(np.arange(2 * rows) / (2 * rows))


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Ranks on the scale of a standard normal, which no unit, offset or outlier can move."""
    order, scores = values.argsort(), np.empty(len(values))
    ranked, changes = values[order], np.ones(len(values) + 1, dtype=bool)
    changes[1:-1] = ranked[1:] != ranked[:-1]
    bounds = changes.nonzero()[0]
    scores[order] = _quantiles(len(values))[bounds[:-1] + bounds[1:]].repeat(bounds[1:] - bounds[:-1])
    return scores


def _lifted(points: np.ndarray) -> np.ndarray:
    """|x|² / 2, 1 and x for each column x, in kernel widths. The kernel's exponent is bilinear in these."""
    lifted = np.ones((len(points) + 2, points.shape[1]))
    lifted[2:] = points * len(points) ** -0.5
    lifted[0] = np.einsum("ij,ij->j", lifted[2:], lifted[2:]) / 2
    return lifted


def _nystroem(landmarks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For lifted landmarks: the map from a lifted point to the kernel's exponents, and the whitener."""
    exponents = np.concatenate([-landmarks[1::-1], landmarks[2:]]).T
    kernel = np.exp(exponents @ landmarks)
    kernel.ravel()[:: len(kernel) + 1] += 1e-7  # landmarks may coincide
    return exponents, dtrtri(dpotrf(kernel, lower=1)[0], lower=1)[0]


_on_a_line = cache(lambda: _nystroem(_lifted(np.linspace(-3, 3, 9)[None])))


def kernel_features(points: np.ndarray) -> Features:
    """Of the Gaussian kernel exp(-|x - y|² / 2d), for (rows, d) normal scores."""
    (n, d), lifted = points.shape, _lifted(points.T)
    exponents, whitener = _on_a_line() if d == 1 else _nystroem(lifted[:, np.arange(48) * (n - 1) // 47])
    kernel = exponents @ lifted
    np.exp(kernel, out=kernel)
    kernel -= kernel.dot(lifted[1])[:, None] / n
    covariance = whitener.dot(kernel.dot(kernel.T)).dot(whitener.T) / n
    flat = covariance.ravel()
    moments = covariance.trace(), flat.dot(flat), flat.dot(covariance.dot(covariance).ravel())
    return Features(kernel, whitener, np.array(moments))


def hsic(first: Features, second: Features) -> tuple[float, float]:
    """The biased statistic and its p-value.

    Under independence n times the statistic is a weighted sum of chi-squares, whose first three
    cumulants are matched here (Buckley and Eagleson, 1988).
    """
    n = first.kernel.shape[1]
    across = first.whitener.dot(first.kernel.dot(second.kernel.T)).dot(second.whitener.T).ravel()
    statistic = float(across.dot(across)) / n**2
    mean, squares, cubes = (first.moments * second.moments).tolist()
    if cubes < 1e-30:
        return statistic, 1.0
    freedom = squares**3 / cubes**2
    return statistic, float(chdtrc(freedom, max(0.0, (n * statistic - mean) * squares / cubes + freedom)))
