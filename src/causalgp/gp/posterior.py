"""The Gaussian posterior of a set of blocks, and what it leaves for one more to explain.

This is eq. 9 of Huang, Zhang and Schölkopf (2015) in weight space. Adding or removing a block updates the
Cholesky factor.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import daxpy
from scipy.linalg.lapack import dtpmqrt, dtpqrt

from causalgp.gp import linalg
from causalgp.gp.basis import Layout
from causalgp.gp.linalg import factorise, precision, solve_upper, whiten
from causalgp.gp.sums import Key, Sums, is_plain

_TARGET = np.array([-1])
_MOST_KEPT = 500_000  # numbers in the factors of the simpler regressions that one keeps at hand


@dataclass(slots=True)
class BlockPrior:
    """One block's features, and the prior variance of each weight."""

    layout: Layout  # of a column's curve
    variances: np.ndarray
    rung: int = -1  # which length scale of the grid; -1 for none
    log_prior: float = 0.0  # what the block and its hyperparameters cost, against leaving it out

    @property
    def constant(self) -> bool:
        return len(self.variances) == 1


class Factor(NamedTuple):
    """The triangular system of a regression with features Φ, on columns X and a target y."""

    roots: np.ndarray  # R, the prior standard deviations
    upper: np.ndarray  # U, with U'U = I + R Φ'WΦ R
    whitened: np.ndarray  # Z, with U'Z = R Φ'W [X y]

    def without(self, part: slice) -> Factor:
        """The rows that go are folded into the later ones by Householder reflections, in quadratic time."""
        a, b, old = part.start, part.stop, self.upper
        if b == len(old):
            return Factor(self.roots[:a], old[:a, :a].copy("F"), self.whitened[:a])
        roots = np.concatenate([self.roots[:a], self.roots[b:]])
        upper, later = np.zeros((len(roots),) * 2, order="F"), self.whitened[b:]
        upper[:a, :a], upper[:a, a:] = old[:a, :a], old[:a, b:]
        upper[a:, a:], reflectors, sizes, _ = dtpqrt(0, min(len(later), 12), old[b:, b:], old[a:b, b:])
        later = dtpmqrt(0, reflectors, sizes, later.T, self.whitened[a:b].T, side="R")[0].T
        return Factor(roots, upper, np.concatenate([self.whitened[:a], later]))

    def extended(self, roots: np.ndarray, overlap: np.ndarray, own: np.ndarray, plain: np.ndarray) -> Factor:
        """With features whose products are `own` with each other, and `plain` with X and y."""
        n, side = len(self.roots), overlap * roots
        corner = factorise(precision(own, roots) - side.T.dot(side))
        upper = np.zeros((n + len(roots),) * 2, order="F")
        upper[:n, :n], upper[:n, n:], upper[n:, n:] = self.upper, side, corner
        rows = whiten(corner, roots[:, None] * plain - side.T.dot(self.whitened))
        return Factor(np.concatenate([self.roots, roots]), upper, np.concatenate([self.whitened, rows]))


class Posterior:
    """Bayesian linear regression on the features of `blocks`."""

    def __init__(self, sums: Sums, blocks: dict[Key, BlockPrior], factor: Factor | None = None) -> None:
        self.sums, self.blocks = sums, blocks
        self.columns: list[int] = []  # that it has a coefficient for
        self.slices: dict[Key, slice] = {}
        end = 0
        for key, prior in blocks.items():
            self.slices[key] = slice(end, end := end + len(prior.variances))
            if isinstance(key, int):
                self.columns.append(key)
        self._factor = factor or self._factorised()
        self.roots, self._upper, whitened = self._factor
        self._shared, self._target = whitened[:, :-1], whitened[:, -1]
        # A block is usually left out and weighed several times.
        self._last_overlap: tuple[tuple[Key, Layout], np.ndarray] | None = None
        self._without: dict[tuple[Key, ...], Posterior] = {}

    def _factorised(self) -> Factor:
        roots = np.sqrt(np.concatenate([np.empty(0), *(prior.variances for prior in self.blocks.values())]))
        gram, plain = self._products(len(roots))
        upper = factorise(precision(gram, roots).T)
        return Factor(roots, upper, whiten(upper, roots[:, None] * plain))

    def _products(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Of all `size` features with each other, and with X and y."""
        sums, (columns, places, others) = self.sums, self._kinds
        constants = sums.constants(columns.tolist())
        if not others:
            return constants.take(columns, 1), constants
        gram, plain = np.empty((size, size)), np.empty((size, constants.shape[1]))
        plain[places] = constants
        for key, layout, part in others:
            plain[part] = sums.projection(key, layout)
        gram[places] = (crossed := plain.take(columns, 1)).T
        gram[:, places] = crossed
        for (j, rows, first), (k, layout, second) in combinations_with_replacement(others, 2):
            gram[first, second] = block = sums.block(j, rows, k, layout)
            gram[second, first] = block.T
        return gram, plain

    @cached_property
    def _kinds(self) -> tuple[np.ndarray, np.ndarray, list[tuple[Key, Layout, slice]]]:
        """The columns with constant coefficients, the places of those, and all other blocks."""
        columns, places, others = [], [], []
        for (key, prior), part in zip(self.blocks.items(), self.slices.values()):
            if is_plain(key, prior.layout):
                columns.append(key)
                places.append(part.start)
            else:
                others.append((key, prior.layout, part))
        return np.array(columns, int), np.array(places, int), others

    @cached_property
    def structure(self) -> dict[Key, bool]:
        """Which blocks there are, and which of them are constants."""
        return {key: prior.constant for key, prior in self.blocks.items()}

    def with_dependants(self, columns: list[int]) -> list[Key]:
        """These columns, and the blocks here that are functions of them."""
        others = [key for key in self.blocks if not isinstance(key, int)]
        return [*columns, *(key for key in others if not set(columns).isdisjoint(key.inputs))]

    def _overlap(self, key: Key, layout: Layout) -> np.ndarray:
        """The whitened Gram block of all features here against those of `key`."""
        if is_plain(key, layout):
            return self._shared[:, key : key + 1]
        if self._last_overlap is None or self._last_overlap[0] != (key, layout):
            columns, places, others = self._kinds
            plain = self.sums.projection(key, layout, columns)
            gram = np.empty((len(self.roots), len(plain)))
            gram[places] = plain.T
            for other, own, part in others:
                gram[part] = self.sums.block(other, own, key, layout)
            self._last_overlap = (key, layout), whiten(self._upper, self.roots[:, None] * gram)
        return self._last_overlap[1]

    def without(self, *keys: Key) -> Posterior:
        gone = tuple([key for key in self.blocks if key in keys])
        if not gone:
            return self
        if gone not in self._without:
            factor, blocks = self._factor, self.blocks.copy()
            for key in reversed(gone):
                factor = factor.without(self.slices[key])
                del blocks[key]
            if len(self._without) * (factor.upper.size + factor.whitened.size) > _MOST_KEPT:
                self._without.clear()
            self._without[gone] = Posterior(self.sums, blocks, factor)
        return self._without[gone]

    def including(self, blocks: Mapping[Key, BlockPrior]) -> Posterior:
        """With these blocks added, or in the place of those of the same key."""
        result, sums = self.without(*blocks), self.sums
        for key, prior in blocks.items():
            block = key, prior.layout
            plain = sums.projection(*block)
            products = result._overlap(*block), sums.block(*block, *block), plain
            factor = result._factor.extended(np.sqrt(prior.variances), *products)
            result = Posterior(sums, {**result.blocks, key: prior}, factor)
        return result

    @cached_property
    def mean(self) -> np.ndarray:
        return self.roots * solve_upper(self._upper, self._target)

    @cached_property
    def cov_factor(self) -> np.ndarray:
        """F, with F F' the covariance of the weights. It is upper triangular."""
        return linalg.cov_factor(self._upper, self.roots)

    @cached_property
    def freedom(self) -> float:
        """The effective number of fitted parameters."""
        inverse = self.cov_factor / self.roots[:, None]
        return len(self.roots) - float(np.vdot(inverse, inverse))

    @cached_property
    def entry_odds(self) -> np.ndarray:
        """By column, the log prior odds of its link, or zero if the link is here already."""
        regressors, absent = self.sums.regressors, np.ones(len(self.sums.regressors.columns))
        absent.put(list(self._links), 0)
        return regressors.link_odds * absent.take(regressors.links)

    @cached_property
    def _links(self) -> dict[int, float]:
        """The log prior odds of each link that is here."""
        return dict(map(self.sums.regressors.link_priors.__getitem__, self.columns))

    @cached_property
    def _log_volume(self) -> float:
        prior = sum([block.log_prior for block in self.blocks.values()]) + sum(self._links.values())
        return prior - np.log(np.abs(self._upper.diagonal())).sum()

    @cached_property
    def log_evidence(self) -> float:
        """Log marginal likelihood and log prior of the blocks, against no blocks at all."""
        return float(self._target.dot(self._target) / 2 + self._log_volume)

    @property
    def complexity(self) -> float:
        """The log likelihood at the mean less `log_evidence`: the Occam penalty."""
        return float(((self.mean / self.roots) ** 2).sum() / 2 - self._log_volume)

    @cached_property
    def curves(self) -> dict[int, np.ndarray]:
        """Each column's coefficient in each bin (a single value if it is constant)."""
        bins = self.sums.bins
        weights = {j: self.mean[self.slices[j]] for j in self.columns}
        return {j: w if len(w) == 1 else bins.curves(w, self.blocks[j].layout) for j, w in weights.items()}

    def on_rows(self, j: int) -> np.ndarray:
        """Column `j`'s coefficient on each row (a single value if it is constant)."""
        curve = self.curves[j]
        return curve if len(curve) == 1 else curve.take(self.sums.regressors.bin_of_row)

    @cached_property
    def _nonlinear(self) -> np.ndarray | None:
        """The mean on each row of the blocks that are not columns."""
        features = self.sums.regressors.features
        parts = [features(k) @ self.mean[part] for k, part in self.slices.items() if not isinstance(k, int)]
        return np.sum(parts, axis=0) if parts else None

    @cached_property
    def fitted(self) -> np.ndarray:
        regressors = self.sums.regressors
        total = np.zeros(len(regressors.steps)) if self._nonlinear is None else self._nonlinear.copy()
        for j, curve in self.curves.items():
            if len(curve) == 1:
                total = daxpy(regressors.columns[j], total, len(total), curve[0])
            else:
                total += regressors.columns[j] * self.on_rows(j)
        return total

    def scores(self, j: int | None = None) -> np.ndarray:
        """By bin: regressor `j`, or each, times the weighted residual."""
        sums, regressors = self.sums, self.sums.regressors
        values = regressors.matrix if j is None else regressors.columns[j]
        return regressors.binned(sums.weights * (sums.target - self.fitted), values)

    def explained(self, pulls: np.ndarray, prior: np.ndarray | float = 0.0) -> float:
        """The chi-square that the features explain of these weighted values, less the `prior`'s pull."""
        regressors, score = self.sums.regressors, np.empty(len(self.roots))
        for (key, block), part in zip(self.blocks.items(), self.slices.values()):
            score[part] = regressors.against(pulls, key, block.layout)
        whitened = whiten(self._upper, ((score - prior) * self.roots)[:, None]).ravel()
        return float(whitened.dot(whitened))

    def decrement(self, pulls: np.ndarray) -> float:
        """Twice what a Newton step would gain, if the log likelihood had these slopes on the rows."""
        return self.explained(pulls, self.mean / self.roots**2)

    def conditional(self, key: Key, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
        """Information and score of a new block's weights, with the blocks here integrated out."""
        shared, own = self._overlap(key, layout), self.sums.block(key, layout, key, layout)
        information = own - shared.T.dot(shared)
        information.ravel("K")[:: len(own) + 1] += 1e-11 * own.diagonal()
        return information, self.sums.projection(key, layout, _TARGET)[:, 0] - self._target.dot(shared)

    @cached_property
    def constants(self) -> tuple[np.ndarray, np.ndarray]:
        """`conditional` for every regressor in turn as a constant term."""
        information = np.maximum(self.sums.squares - (self._shared**2).sum(0), 1e-11 * self.sums.squares)
        return information, self.sums.scores - self._target @ self._shared

    def joint_information(self, columns: list[int], roots: np.ndarray) -> np.ndarray:
        """The information of these regressors together as constant terms, good to 1% of their priors'."""
        sums, shared = self.sums, self._shared[:, columns]
        kind = np.float32 if (sums.squares[columns] * roots**2).max() < 1e4 else float  # twice as quick
        information, weights = -shared.T @ shared, np.sqrt(sums.weights).astype(kind)
        for rows in (slice(start, start + 8192) for start in range(0, len(weights), 8192)):
            piece = np.array([sums.regressors.columns[j][rows] for j in columns], kind)
            piece *= weights[rows]
            information += piece @ piece.T
        return information

    @cached_property
    def overlaps(self) -> np.ndarray:
        """(weights, columns): each regressor's regression on the features here."""
        return self.roots[:, None] * solve_upper(self._upper, self._shared)

    def partialled(self, scores: np.ndarray) -> np.ndarray:
        """`scores` of what is left of each regressor once the columns here have explained it."""
        return scores - self._combined(scores, self.overlaps)

    def apart(self, scores: np.ndarray, j: int) -> tuple[np.ndarray, float]:
        """`partialled` for a constant that is here, against the other columns; and its information."""
        first = self.slices[j].start
        covariance = self.cov_factor.dot(self.cov_factor[first])
        information = max(1 / covariance[first] - self.roots[first] ** -2, 1e-11 * self.sums.squares[j])
        return self._combined(scores, covariance[:, None] / covariance[first])[:, 0], information

    def _combined(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The scores of the sums of features here that each column of `weights` makes."""
        total = scores.take(self._kinds[0], 1) @ weights.take(self._kinds[1], 0)
        for j, layout, part in self._kinds[2]:
            if isinstance(j, int):
                curves = self.sums.bins.curves(weights[part], layout)
                curves *= scores[:, j : j + 1]
                total += curves
        return total
