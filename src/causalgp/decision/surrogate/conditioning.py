"""Conditioning a GP on results whose noise level is itself in doubt."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack

Array = np.ndarray

MANY = 300  # results that pin the noise down, so that one level will do
CELLS = 30_000  # kernel entries at a time, which then stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Conditioned:
    """The first two moments of the mixture of posteriors over the noise levels.

    With k the prior covariances of a point with the results, and p = k @ basis, its mean is p @ weights and
    its variance is mean_scale * prior - p**2 @ shrink + |p @ scatter|**2.

    Attributes:
        noise, scale: The one typical level, and its scale. `precision` times `scale` is `shrink` there.
        influence: A result moves the mean at a point by its row times p.
        errors, variances: Of each result, when the others predict it.
    """

    basis: Array
    weights: Array
    shrink: Array
    scatter: Array
    mean_scale: float
    precision: Array
    noise: float
    scale: float
    influence: Array
    errors: Array
    variances: Array

    def moments(self, projected: Array, prior: Array) -> tuple[Array, Array]:
        between = projected @ self.scatter
        variance = (
            self.mean_scale * prior - projected**2 @ self.shrink + np.einsum("...j,...j", between, between)
        )
        return projected @ self.weights, np.maximum(variance, 1e-14 * self.scale)


def condition(kernel: Array, y: Array, levels: Array, log_prior: Array, freedom: int = 0) -> Conditioned:
    """Only the kernel's lower triangle is read.

    With degrees of `freedom`, it and the noise levels are shares of an unknown scale.
    """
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
    weights, mean_scale, shrink = shares @ each, float(shares @ scales), (shares * scales) @ (1 / totals)
    scatter = ((each - weights).T * np.sqrt(shares))[:, shares > 1e-4]
    typical, scale = np.exp(np.log([levels, scales]) @ shares).tolist()
    precision = 1 / (totals[0] - levels[0] + typical)
    diagonal = basis**2 @ precision
    left_out = basis * precision, basis @ (precision * (basis.T @ y)) / diagonal, scale / diagonal
    return Conditioned(basis, weights, shrink, scatter, mean_scale, precision, typical, scale, *left_out)


def condition_through(inducing: Array, links: Array, own: Array, y: Array, noise: float) -> Conditioned:
    """Through some inducing points, at a cost that is linear in the results (the FITC approximation).

    `inducing` is their kernel matrix, `links` the results' covariances with them and `own` the results'
    variances, all as shares of an unknown scale. What the points can't carry counts as noise.
    """
    values, vectors = np.linalg.eigh(inducing)
    kept = values > 1e-14 * values[-1]
    basis = vectors[:, kept] / np.sqrt(values[kept])
    features = links @ basis
    noises = noise + np.maximum(own - (features**2).sum(1), 1e-13 * values[-1])
    values, vectors = np.linalg.eigh(features.T @ (features / noises[:, None]))
    features, values = features @ vectors, np.maximum(values, 0)
    influence = features / noises[:, None] / (1 + values)
    weights, free = y @ influence, np.maximum(1 - (influence * features).sum(1), 1e-12)
    residuals = y - features @ weights
    scale, precision = (
        float(residuals**2 @ (1 / noises) + weights @ weights) / len(y) or 1.0,
        values / (1 + values),
    )
    left_out = influence, residuals / free, scale * noises / free
    return Conditioned(
        basis @ vectors,
        weights,
        scale * precision,
        np.zeros((len(weights), 0)),
        scale,
        precision,
        noise,
        scale,
        *left_out,
    )
