"""Conditioning a GP on results whose noise level is itself in doubt."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack

Array = np.ndarray

MANY = 300  # results that pin the noise down, so that one level and a Cholesky factor will do


@dataclass(frozen=True, eq=False)
class Conditioned:
    """The first two moments of the mixture of posteriors over the noise levels.

    With k the prior covariances of a point with the results, and p = k @ basis, its mean is p @ weights and
    its variance is scale * prior - p**2 @ shrink + |p @ scatter|**2. `precision` is `shrink` at the one
    typical level, `noise`, before `scale`.
    """

    basis: Array
    weights: Array
    shrink: Array
    scatter: Array
    precision: Array
    noise: float
    scale: float

    def moments(self, projected: Array, prior: Array) -> tuple[Array, Array]:
        between = projected @ self.scatter
        variance = self.scale * prior - projected**2 @ self.shrink + np.einsum("...j,...j", between, between)
        return projected @ self.weights, np.maximum(variance, 1e-14 * self.scale)

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each result's error when the others predict it, and the variance of that error."""
        diagonal = self.basis**2 @ self.precision
        return self.basis @ self.weights / diagonal, self.scale / diagonal


def condition(kernel: Array, y: Array, levels: Array, log_prior: Array, freedom: int = 0) -> Conditioned:
    """With degrees of `freedom`, the kernel and the noise levels are shares of an unknown scale."""
    if len(levels) == 1 and len(y) > MANY:
        root = cholesky(kernel + (levels[0] + 1e-13 * kernel.trace()) * np.eye(len(y)), lower=True)
        basis, totals = lapack.dtrtri(root, lower=True)[0].T, np.ones((1, len(y)))
    else:
        values, basis = np.linalg.eigh(kernel)
        totals = np.maximum(values, 0) + levels[:, None]
    each = (basis.T @ y) / totals
    squares = (each**2 * totals).sum(1)
    scales = squares / freedom if freedom else np.ones(len(levels))
    misfit = (freedom * np.log(squares) if freedom else squares) + np.log(totals).sum(1) - 2 * log_prior
    shares = np.exp((misfit.min() - misfit) / 2)
    shares /= shares.sum()
    weights = shares @ each
    scatter = ((each - weights).T * np.sqrt(shares))[:, shares > 1e-4]
    typical = float(np.exp(shares @ np.log(levels)))
    precision = 1 / (totals[0] - levels[0] + typical)
    return Conditioned(
        basis, weights, (shares * scales) @ (1 / totals), scatter, precision, typical, shares @ scales
    )
