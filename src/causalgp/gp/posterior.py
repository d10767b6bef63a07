"""The Gaussian posterior of a set of curves, and what it leaves for one more term to explain."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri, dtrtrs

from causalgp.gp.basis import Layout
from causalgp.gp.sums import Sums


@dataclass(frozen=True)
class Shape:
    """One term's prior: its features and the variance of each weight."""

    layout: Layout
    variances: np.ndarray
    rung: int = -1  # which length scale of the ladder; -1 for none
    log_prior: float = 0.0  # what the term and its hyperparameters cost, against leaving it out


def cholesky(gram: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """The factor of I + R G R. Scaling by the prior's roots keeps vanishing variances harmless."""
    matrix = gram * roots * roots[:, None]
    diagonal = np.einsum("ii->i", matrix)
    diagonal *= 1 + 1e-12  # covers the rounding in G where the data are nearly exact
    diagonal += 1
    factor, failed = dpotrf(matrix, lower=1)
    if failed:
        values, vectors = np.linalg.eigh(matrix)
        factor = np.linalg.cholesky((vectors * np.maximum(values, max(1, 1e-12 * values[-1]))) @ vectors.T)
    return factor


def solve_lower(factor: np.ndarray, right: np.ndarray, transposed: bool = False) -> np.ndarray:
    return dtrtrs(factor, right, lower=1, trans=transposed)[0] if len(factor) else right


class Posterior:
    """Bayesian linear regression on the features of the terms in `shapes`."""

    def __init__(self, sums: Sums, shapes: dict[int, Shape], gram: np.ndarray | None = None) -> None:
        self.sums, self.shapes = sums, shapes
        self._sizes = [len(shape.variances) for shape in shapes.values()]
        ends = [0, *accumulate(self._sizes)]
        self.slices = dict(zip(shapes, map(slice, ends, ends[1:])))
        self.roots = np.sqrt(np.concatenate([np.empty(0), *(shape.variances for shape in shapes.values())]))
        empty = np.empty((0, len(sums.regressors.columns) + 1))
        self.projection = np.concatenate([empty, *(sums.projection(j, s.layout) for j, s in shapes.items())])
        if gram is None:
            rows = [self._against(j, shape.layout) for j, shape in shapes.items()]
            gram = np.concatenate([np.empty((0, ends[-1])), *rows])
        self.gram = gram

    @cached_property
    def factor(self) -> np.ndarray:
        return cholesky(self.gram, self.roots) if self.shapes else self.gram

    @cached_property
    def _owners(self) -> np.ndarray:
        return np.repeat(np.array(list(self.shapes), dtype=int), self._sizes)

    def _against(self, j: int, layout: Layout) -> np.ndarray:
        """Gram block of term `j` against all features here."""
        if layout.size == 1:
            return self.projection[None, :, j]
        block = self.sums.projection(j, layout)[:, self._owners]
        for (k, shape), size in zip(self.shapes.items(), self._sizes):
            if size > 1:
                block[:, self.slices[k]] = self.sums.block(j, layout, k, shape.layout)
        return block

    def without(self, j: int) -> "Posterior":
        if j not in self.shapes:
            return self
        keep = self._owners != j
        return Posterior(
            self.sums, {k: s for k, s in self.shapes.items() if k != j}, self.gram[keep][:, keep]
        )

    def including(self, j: int, shape: Shape) -> "Posterior":
        """With one more term."""
        n, side = len(self.roots), self._against(j, shape.layout)
        gram = np.empty((n + len(side),) * 2)
        gram[:n, :n], gram[n:, :n], gram[:n, n:] = self.gram, side, side.T
        gram[n:, n:] = self.sums.block(j, shape.layout, j, shape.layout)
        return Posterior(self.sums, {**self.shapes, j: shape}, gram)

    def _whiten(self, right: np.ndarray) -> np.ndarray:
        return solve_lower(self.factor, self.roots[:, None] * right)

    @cached_property
    def _target(self) -> np.ndarray:
        return self._whiten(self.projection[:, -1:])[:, 0]

    @cached_property
    def mean(self) -> np.ndarray:
        return self.roots * solve_lower(self.factor, self._target, transposed=True)

    @cached_property
    def spread(self) -> np.ndarray:
        """F, with F F' the covariance of the weights."""
        return self.roots[:, None] * dtrtri(self.factor, lower=1)[0].T

    @property
    def freedom(self) -> float:
        """The effective number of fitted parameters."""
        return len(self.roots) - float(((self.spread / self.roots[:, None]) ** 2).sum())

    @property
    def _log_volume(self) -> float:
        return sum(shape.log_prior for shape in self.shapes.values()) - np.log(self.factor.diagonal()).sum()

    @property
    def log_evidence(self) -> float:
        """Log marginal likelihood and log prior of the terms, against no terms at all."""
        return float(self._target @ self._target / 2 + self._log_volume)

    @property
    def complexity(self) -> float:
        """The log likelihood at the mean less `log_evidence`: the Occam penalty."""
        return float(((self.mean / self.roots) ** 2).sum() / 2 - self._log_volume)

    @cached_property
    def curves(self) -> dict[int, np.ndarray]:
        """Each term's mean in each bin (a single value if it is constant)."""
        return {
            j: self.sums.bins.curves(self.mean[part], self.shapes[j].layout)
            for j, part in self.slices.items()
        }

    def fitted(self) -> np.ndarray:
        regressors = self.sums.regressors
        total = np.zeros(len(regressors.matrix))
        for j, curve in self.curves.items():
            total += regressors.columns[j] * (curve if len(curve) == 1 else curve[regressors.bin_of_row])
        return total

    def scores(self) -> np.ndarray:
        """(bins, columns): each regressor times the weighted residual."""
        scores = self.sums.with_target.copy()
        for j, curve in self.curves.items():
            scores -= curve[:, None] * self.sums.products(j)[:, :-1]
        return scores

    def conditional(self, j: int, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
        """Information and score of a new term's weights, with the terms here integrated out."""
        shared = self._whiten(self._against(j, layout).T)
        information = self.sums.block(j, layout, j, layout) - shared.T @ shared
        return information, self.sums.projection(j, layout)[:, -1] - shared.T @ self._target

    @cached_property
    def _shared(self) -> np.ndarray:
        return self._whiten(self.projection[:, :-1])

    def constants(self) -> tuple[np.ndarray, np.ndarray]:
        """`conditional` for every regressor in turn as a constant term."""
        information = np.maximum(self.sums.squares - (self._shared**2).sum(0), 1e-11 * self.sums.squares)
        return information, self.sums.with_target.sum(0) - self._target @ self._shared

    def joint_information(self) -> np.ndarray:
        """The information of all regressors together as constant terms."""
        information, roots = -self._shared.T @ self._shared, np.sqrt(self.sums.weights)[:, None]
        for start in range(0, len(roots), 8192):
            piece = self.sums.regressors.matrix[start : start + 8192] * roots[start : start + 8192]
            information += piece.T @ piece
        return information

    def partialled(self, scores: np.ndarray) -> np.ndarray:
        """`scores` of what is left of each regressor once the terms here have explained it."""
        weights = self.roots[:, None] * solve_lower(self.factor, self._shared, transposed=True)
        plain = [j for j, shape in self.shapes.items() if shape.layout.size == 1]
        left = scores - scores[:, plain] @ weights[[self.slices[j].start for j in plain]]
        for j, shape in self.shapes.items():
            if shape.layout.size > 1:
                left -= self.sums.bins.curves(weights[self.slices[j]], shape.layout) * scores[:, j : j + 1]
        return left
