"""The most probable variances of the parts of a Gaussian model, under log-normal priors."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import OptimizeResult, minimize

Array = np.ndarray

_FEW = 60


@dataclass(frozen=True)
class Part:
    """The prior of one variance: its median, the sd of its logarithm, and its least value.

    The logarithms of all parts also move together, each by its `kinship` times one standard normal.
    """

    median: float
    width: float
    least: float = 1e-8
    kinship: float = 0.0


def inverse(matrix: Array) -> tuple[Array, float]:
    """The inverse and log determinant of a positive definite matrix."""
    if not len(matrix):
        return matrix, 0.0
    jittered = matrix + 1e-12 * np.diag(np.diag(matrix))
    factor, failed = lapack.dpotrf(jittered, lower=True)
    if failed:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    lower, _ = lapack.dpotri(factor, lower=True)
    return lower + np.tril(lower, -1).T, 2 * float(np.log(np.diag(factor)).sum())


def square_root(kernel: Array, least: float) -> Array:
    """F with F F' = kernel, without the directions whose variance is under `least`."""
    values, vectors = np.linalg.eigh(kernel)
    kept = values > least
    return vectors[:, kept] * np.sqrt(values[kept])


def fit_variances(
    factors: list[Array], y: Array, parts: list[Part], rest: tuple[float, float] = (0.0, 0.0)
) -> tuple[Array, float]:
    """Fit y ~ N(0, sum_k v_k F_k F_k' + v_noise I). The noise is the last of `parts`.

    `rest` is the sum of squares and the number of further values that are pure noise.
    Returns the variances and the log evidence, less the priors' penalty.
    """
    features = np.hstack(factors)
    owner = np.repeat(np.arange(len(factors)), [factor.shape[1] for factor in factors])
    centre, width, least = np.array([(np.log(p.median), p.width, np.log(p.least)) for p in parts]).T
    kinship = np.array([part.kinship for part in parts])
    penalty = np.linalg.inv(np.diag(width**2) + np.outer(kinship, kinship))
    squares, spare = rest
    # Curvature in the noise grows with the rows; rescaling it keeps the search well conditioned.
    unit = np.append(np.ones(len(factors)), 1 / np.sqrt(1 + (len(y) + spare) / 8))

    def loss(scaled: Array) -> tuple[float, Array]:
        logs = scaled * unit
        variances = np.exp(logs)
        noise = variances[-1]
        precision, log_det = inverse((features * variances[owner]) @ features.T + noise * np.eye(len(y)))
        alpha = precision @ y
        each = np.einsum("ij,ij->j", features, precision @ features) - (alpha @ features) ** 2
        slope = np.append(np.bincount(owner, each, len(factors)), np.trace(precision) - alpha @ alpha)
        slope[-1] += spare / noise - squares / noise**2
        pull = penalty @ (logs - centre)
        value = y @ alpha + log_det + squares / noise + spare * logs[-1] + pull @ (logs - centre)
        return value / 2, (slope * variances / 2 + pull) * unit

    start = centre.copy()
    if spare > 10:
        start[-1] = np.log(max(squares / spare, parts[-1].least))
    most = np.maximum(centre + 6 * np.hypot(width, kinship), least)
    bounds = np.column_stack([least, most]) / unit[:, None]
    options = {"maxiter": 60, "gtol": 0.02, "ftol": 1e-10}

    def descend(logs: Array) -> OptimizeResult:
        return minimize(loss, logs / unit, jac=True, method="L-BFGS-B", bounds=bounds, options=options)

    found = descend(start)
    if not spare and len(y) < _FEW and found.x[-1] * unit[-1] > centre[-1] - 0.5 * width[-1]:
        # With few values, noise may be hiding a part that started too small to feel any pull.
        quiet = np.append(centre[:-1] + 1.5 * width[:-1], centre[-1] - width[-1])
        found = min(found, descend(quiet), key=lambda result: result.fun)
    return np.exp(found.x * unit), -float(found.fun)
