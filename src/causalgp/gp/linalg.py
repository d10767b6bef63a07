"""The algebra of Bayesian linear regression in weight space, which every GP here reduces to.

With features Φ, weights W on the rows and prior standard deviations R, the *information* is Φ'WΦ and the
*score* is Φ'Wy (Rasmussen and Williams, 2006, section 2.1).
"""

from itertools import accumulate
from math import log, log1p
from typing import Any

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotrf, dpttrf, dsterf, dsytrd, dtrtri, dtrtrs


def factorise(precision: np.ndarray) -> np.ndarray:
    """The upper Cholesky factor of a matrix that is the identity plus a positive semidefinite one."""
    if not len(precision):
        return precision
    factor, failed = dpotrf(precision)
    if failed:  # by rounding, where the data are nearly exact
        values, vectors = np.linalg.eigh(precision)
        factor = np.linalg.cholesky((vectors * np.maximum(values, max(1, 1e-12 * values[-1]))) @ vectors.T).T
    return factor


def precision(information: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """I + R Φ'WΦ R. Scaling by the prior's roots keeps vanishing variances harmless."""
    matrix = information * roots * roots[:, None]
    diagonal = matrix.ravel("K")[:: len(matrix) + 1]
    diagonal *= 1 + 1e-12  # covers the rounding in the information
    diagonal += 1
    return matrix


def whiten(factor: np.ndarray, right: np.ndarray) -> np.ndarray:
    """X, with U'X = `right`, a matrix."""
    return dtrsm(1.0, factor, right.T, side=1).T if right.size else right


def solve_upper(factor: np.ndarray, right: np.ndarray) -> np.ndarray:
    return dtrtrs(factor, right)[0] if right.size else right


def cov_factor(factor: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """F, with F F' the posterior covariance of the weights. Their mean is F F' score."""
    return roots[:, None] * dtrtri(factor)[0]


def log_sum(values: np.ndarray) -> float:
    """log Σ exp. Negligible terms are raised a little, because exp is slow where it underflows."""
    top = values.max()
    return float(top) + log(np.exp(np.maximum(values - top, -60)).sum())


def log_bayes_factor(information: Any, square: Any, variance: Any) -> Any:
    """Of one weight with this prior variance against none, from its information and squared score."""
    ratio = variance * information
    return (variance * square / (1 + ratio) - np.log1p(ratio)) / 2


def grid_evidence(
    information: np.ndarray, score: np.ndarray, profiles: list[np.ndarray], amplitudes: np.ndarray
) -> np.ndarray:
    """(profiles, amplitudes): log Bayes factors of a block of weights whose prior is on a grid.

    A profile has the prior standard deviations of the leading weights at an amplitude of one. One rotation
    serves all its amplitudes: it makes the information tridiagonal, and turns the score into the last axis.
    The pivots of a tridiagonal precision then give its determinant, and the last one gives the fit.
    """
    sizes, most = [len(roots) for roots in profiles], len(score)
    bordered = np.zeros((most + 1, most + 1))
    bordered[1:, 1:], bordered[0, 1:] = information, score
    diagonals, besides, one = [], [], np.ones(1)
    for n, roots in zip(sizes, profiles):
        roots = np.concatenate((one, roots))
        matrix = bordered[: n + 1, : n + 1] * roots
        matrix *= roots[:, None]
        _, diagonal, beside, _, _ = dsytrd(matrix.T, 1, 8 * n, 1)  # lower, lwork, overwrite
        diagonals.append(diagonal[:0:-1])
        besides.append(beside[::-1])
    diagonal, beside, starts = (
        np.concatenate(diagonals),
        np.concatenate(besides),
        np.array([0, *accumulate(sizes)]),
    )
    variances, lasts = amplitudes[:, None] ** 2, starts[1:] - 1
    squares, beside[lasts] = beside[lasts] ** 2, 0  # so that all profiles and amplitudes make one chain
    chain = (variances * beside).ravel()[:-1]
    pivots, _, failed = dpttrf((1 + variances * diagonal).ravel(), chain)
    if failed or pivots.min() < 0.999:  # by rounding, where the data are nearly exact
        diagonal += 1e-14 * diagonal.max() - 2 * min(dsterf(diagonal, beside[:-1])[0][0], 0)
        pivots = dpttrf((1 + variances * diagonal).ravel(), chain)[0]
    pivots = pivots.reshape(len(amplitudes), -1)
    volumes = np.add.reduceat(np.log(pivots), starts[:-1], axis=1)
    return (variances * squares / pivots.take(lasts, 1) - volumes).T / 2


def integrate_out(
    information: np.ndarray, score: np.ndarray, variances: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log Bayes factor of the leading weights, and the information and score left for the others."""
    if (n := len(variances)) == 1:  # as nearly always, and then scalars are many times quicker
        ratio, pull = float(variances[0] * information[0, 0]), float(score[0])
        variance = float(variances[0]) / (1 + ratio)
        slopes = variance * information[1:, 0]
        left = information[1:, 1:] - slopes[:, None] * information[0, 1:]
        return (variance * pull**2 - log1p(ratio)) / 2, left, score[1:] - pull * slopes
    roots = np.sqrt(variances)
    factor = factorise(precision(information[:n, :n], roots))
    whitened = whiten(factor, roots[:, None] * np.concatenate([information[:n, n:], score[:n, None]], axis=1))
    shared, own = whitened[:, :-1], whitened[:, -1]
    evidence = own @ own / 2 - np.log(factor.diagonal()).sum()
    return float(evidence), information[n:, n:] - shared.T @ shared, score[n:] - own @ shared
