"""The algebra of Bayesian linear regression in weight space, which every GP here reduces to.

With features Φ, weights W on the rows and prior standard deviations R, the *information* is Φ'WΦ and the
*score* is Φ'Wy (Rasmussen and Williams, 2006, section 2.1).
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dsyevd, dtrtri, dtrtrs


def factorise(precision: np.ndarray) -> np.ndarray:
    """The lower Cholesky factor of a matrix that is the identity plus a positive semidefinite one."""
    if not len(precision):
        return precision
    factor, failed = dpotrf(precision, lower=1)
    if failed:  # by rounding, where the data are nearly exact
        values, vectors = np.linalg.eigh(precision)
        factor = np.linalg.cholesky((vectors * np.maximum(values, max(1, 1e-12 * values[-1]))) @ vectors.T)
    return factor


def precision(information: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """I + R Φ'WΦ R. Scaling by the prior's roots keeps vanishing variances harmless."""
    matrix = information * roots * roots[:, None]
    diagonal = np.einsum("ii->i", matrix)
    diagonal *= 1 + 1e-12  # covers the rounding in the information
    diagonal += 1
    return matrix


def solve_lower(factor: np.ndarray, right: np.ndarray, transposed: bool = False) -> np.ndarray:
    return dtrtrs(factor, right, lower=1, trans=transposed)[0] if len(factor) else right


def cov_factor(factor: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """F, with F F' the posterior covariance of the weights. Their mean is F F' score."""
    return roots[:, None] * dtrtri(factor, lower=1)[0].T


def log_sum(values: np.ndarray) -> float:
    top = values.max()
    return float(top + np.log(np.exp(values - top).sum()))


def log_bayes_factor(information: np.ndarray, square: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Of one weight with this prior variance against none, from its information and squared score."""
    ratio = variance * information
    return (variance * square / (1 + ratio) - np.log1p(ratio)) / 2


def grid_evidence(
    information: np.ndarray, score: np.ndarray, profiles: list[np.ndarray], amplitudes: np.ndarray
) -> np.ndarray:
    """(profiles, amplitudes): log Bayes factors of a block of weights whose prior is on a grid.

    A profile has the prior standard deviations of the leading weights at an amplitude of one. One
    eigendecomposition serves all its amplitudes.
    """
    values, squares = np.zeros((2, len(profiles), 1, len(score)))
    for i, roots in enumerate(profiles):
        n = len(roots)
        values[i, 0, :n], vectors, _ = dsyevd(information[:n, :n] * roots * roots[:, None])
        squares[i, 0, :n] = ((roots * score[:n]) @ vectors) ** 2
    return log_bayes_factor(np.maximum(values, 0), squares, amplitudes[:, None] ** 2).sum(-1)


def integrate_out(
    information: np.ndarray, score: np.ndarray, variances: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log Bayes factor of the leading weights, and the information and score left for the others."""
    n, roots = len(variances), np.sqrt(variances)
    factor = factorise(precision(information[:n, :n], roots))
    own = solve_lower(factor, roots * score[:n])
    shared = solve_lower(factor, roots[:, None] * information[:n])[:, n:]
    evidence = own @ own / 2 - np.log(factor.diagonal()).sum()
    return float(evidence), information[n:, n:] - shared.T @ shared, score[n:] - own @ shared
