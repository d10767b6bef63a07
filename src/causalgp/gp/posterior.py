"""The Gaussian posterior of a set of blocks, and what it leaves for one more to explain.

This is eq. 9 of Huang, Zhang and Schölkopf (2015) in weight space. Adding or removing a block updates the
Cholesky factor.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from causalgp.gp import linalg
from causalgp.gp.basis import Layout
from causalgp.gp.linalg import factorise, precision, solve_lower
from causalgp.gp.sums import Key, Sums


@dataclass(frozen=True)
class BlockPrior:
    """One block's features, and the prior variance of each weight."""

    layout: Layout  # of a column's curve
    variances: np.ndarray
    rung: int = -1  # which length scale of the grid; -1 for none
    log_prior: float = 0.0  # what the block and its hyperparameters cost, against leaving it out

    @property
    def constant(self) -> bool:
        return len(self.variances) == 1


class Posterior:
    """Bayesian linear regression on the features of `blocks`."""

    def __init__(self, sums: Sums, blocks: dict[Key, BlockPrior], factor: np.ndarray | None = None) -> None:
        self.sums, self.blocks = sums, blocks
        self._sizes = [len(prior.variances) for prior in blocks.values()]
        ends = [0, *accumulate(self._sizes)]
        self.slices = dict(zip(blocks, map(slice, ends, ends[1:])))
        self.roots = np.sqrt(np.concatenate([np.empty(0), *(prior.variances for prior in blocks.values())]))
        if factor is None:
            rows = [self._against(key, prior.layout) for key, prior in blocks.items()]
            factor = factorise(precision(np.concatenate([np.empty((0, ends[-1])), *rows]), self.roots))
        self.factor = factor  # L, with L L' = I + R Φ'WΦ R
        self._without: dict[tuple[Key, ...], Posterior] = {}
        self._last: tuple[tuple[Key, Layout], np.ndarray] | None = None

    @cached_property
    def columns(self) -> list[int]:
        """The columns that it has a coefficient for."""
        return [key for key in self.blocks if isinstance(key, int)]

    def with_dependants(self, columns: list[int]) -> list[Key]:
        """These columns, and the blocks here that are functions of them."""
        others = (key for key in self.blocks if not isinstance(key, int))
        return [*columns, *(key for key in others if not set(columns).isdisjoint(key.inputs))]

    @cached_property
    def _projection(self) -> np.ndarray:
        empty = np.empty((0, len(self.sums.regressors.columns) + 1))
        return np.concatenate([empty, *(self.sums.projection(k, b.layout) for k, b in self.blocks.items())])

    @cached_property
    def _owners(self) -> np.ndarray:
        return np.repeat(np.array([k if isinstance(k, int) else 0 for k in self.blocks], int), self._sizes)

    def _against(self, key: Key, layout: Layout) -> np.ndarray:
        """The Gram block of `key` against all features here."""
        if isinstance(key, int) and layout.size == 1:
            return self._projection[None, :, key]
        block = self.sums.projection(key, layout)[:, self._owners]
        for (other, prior), size in zip(self.blocks.items(), self._sizes):
            if size > 1 or not isinstance(other, int):
                block[:, self.slices[other]] = self.sums.block(key, layout, other, prior.layout)
        return block

    def _whiten(self, right: np.ndarray) -> np.ndarray:
        return solve_lower(self.factor, self.roots[:, None] * right)

    def _overlap(self, key: Key, layout: Layout) -> np.ndarray:
        """A block that has just been weighed is usually added next, so the last of these is kept."""
        if self._last is None or self._last[0] != (key, layout):
            self._last = (key, layout), self._whiten(self._against(key, layout).T)
        return self._last[1]

    def without(self, *keys: Key) -> "Posterior":
        """Only the part of the factor after the first of these blocks changes."""
        gone = [self.slices[key] for key in keys if key in self.blocks]
        if not gone:
            return self
        if keys in self._without:
            return self._without[keys]
        keep, first = np.ones(len(self.roots), dtype=bool), min(part.start for part in gone)
        for part in gone:
            keep[part] = False
        rows = self.factor[keep]
        factor, tail = rows[:, : len(rows)].copy(order="F"), rows[first:, first:]
        factor[first:, first:] = factorise(tail @ tail.T)
        rest = Posterior(self.sums, {k: b for k, b in self.blocks.items() if k not in keys}, factor)
        if factor.size < 100_000:  # several steps of a search ask for the same one
            self._without[keys] = rest
        return rest

    def including(self, blocks: Mapping[Key, BlockPrior]) -> "Posterior":
        """With these blocks added, or in the place of those of the same key. The factor gains rows."""
        result = self.without(*blocks)
        for key, prior in blocks.items():
            n, roots = len(result.roots), np.sqrt(prior.variances)
            side = (result._overlap(key, prior.layout) * roots).T
            own = precision(self.sums.block(key, prior.layout, key, prior.layout), roots)
            factor = np.zeros((n + len(roots),) * 2, order="F")
            factor[:n, :n], factor[n:, :n], factor[n:, n:] = (
                result.factor,
                side,
                factorise(own - side @ side.T),
            )
            result = Posterior(self.sums, {**result.blocks, key: prior}, factor)
        return result

    @cached_property
    def _target(self) -> np.ndarray:
        return solve_lower(self.factor, self.roots * self._projection[:, -1])

    @cached_property
    def mean(self) -> np.ndarray:
        return self.roots * solve_lower(self.factor, self._target, transposed=True)

    @cached_property
    def cov_factor(self) -> np.ndarray:
        """F, with F F' the covariance of the weights. It is upper triangular."""
        return linalg.cov_factor(self.factor, self.roots)

    @property
    def freedom(self) -> float:
        """The effective number of fitted parameters."""
        return len(self.roots) - float(((self.cov_factor / self.roots[:, None]) ** 2).sum())

    @cached_property
    def entry_odds(self) -> np.ndarray:
        """By column, the log prior odds of its link, or zero if the link is here already."""
        regressors, here = self.sums.regressors, np.zeros(len(self.sums.regressors.columns), dtype=bool)
        here[regressors.links[self.columns]] = True
        return np.where(here[regressors.links], 0.0, regressors.link_odds)

    @cached_property
    def _log_volume(self) -> float:
        regressors = self.sums.regressors
        links = {regressors.links[j]: regressors.link_odds[j] for j in self.columns}
        prior = sum(block.log_prior for block in self.blocks.values()) + sum(links.values())
        return prior - np.log(self.factor.diagonal()).sum()

    @cached_property
    def log_evidence(self) -> float:
        """Log marginal likelihood and log prior of the blocks, against no blocks at all."""
        return float(self._target @ self._target / 2 + self._log_volume)

    @property
    def complexity(self) -> float:
        """The log likelihood at the mean less `log_evidence`: the Occam penalty."""
        return float(((self.mean / self.roots) ** 2).sum() / 2 - self._log_volume)

    @cached_property
    def curves(self) -> dict[int, np.ndarray]:
        """Each column's coefficient in each bin (a single value if it is constant)."""
        bins = self.sums.bins
        return {j: bins.curves(self.mean[self.slices[j]], self.blocks[j].layout) for j in self.columns}

    @cached_property
    def _nonlinear(self) -> np.ndarray | None:
        """The mean on each row of the blocks that are not columns."""
        features = self.sums.regressors.features
        parts = [features(k) @ self.mean[part] for k, part in self.slices.items() if not isinstance(k, int)]
        return np.sum(parts, axis=0) if parts else None

    @cached_property
    def fitted(self) -> np.ndarray:
        regressors = self.sums.regressors
        total = np.zeros(len(regressors.matrix)) if self._nonlinear is None else self._nonlinear.copy()
        for j, curve in self.curves.items():
            total += regressors.columns[j] * (curve if len(curve) == 1 else curve[regressors.bin_of_row])
        return total

    def scores(self) -> np.ndarray:
        """(bins, columns): each regressor times the weighted residual."""
        sums = self.sums
        return sums.regressors.binned(sums.weights * (sums.target - self.fitted), sums.regressors.matrix)

    def conditional(self, key: Key, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
        """Information and score of a new block's weights, with the blocks here integrated out."""
        shared, own = self._overlap(key, layout), self.sums.block(key, layout, key, layout)
        information = own - shared.T @ shared
        np.einsum("ii->i", information)[:] += 1e-11 * own.diagonal()
        return information, self.sums.projection(key, layout)[:, -1] - shared.T @ self._target

    @cached_property
    def _shared(self) -> np.ndarray:
        return self._whiten(self._projection[:, :-1])

    @cached_property
    def constants(self) -> tuple[np.ndarray, np.ndarray]:
        """`conditional` for every regressor in turn as a constant term."""
        information = np.maximum(self.sums.squares - (self._shared**2).sum(0), 1e-11 * self.sums.squares)
        return information, self.sums.scores - self._target @ self._shared

    def joint_information(self, columns: list[int]) -> np.ndarray:
        """The information of these regressors together as constant terms."""
        shared, roots = self._shared[:, columns], np.sqrt(self.sums.weights)[:, None]
        information = -shared.T @ shared
        for start in range(0, len(roots), 8192):
            piece = self.sums.regressors.matrix[start : start + 8192, columns] * roots[start : start + 8192]
            information += piece.T @ piece
        return information

    @cached_property
    def overlaps(self) -> np.ndarray:
        """(weights, columns): each regressor's regression on the features here."""
        return self.roots[:, None] * solve_lower(self.factor, self._shared, transposed=True)

    def partialled(self, scores: np.ndarray) -> np.ndarray:
        """`scores` of what is left of each regressor once the columns here have explained it."""
        plain = [j for j in self.columns if self.blocks[j].constant]
        left = scores - scores[:, plain] @ self.overlaps[[self.slices[j].start for j in plain]]
        for j in self.columns:
            if not self.blocks[j].constant:
                curves = self.sums.bins.curves(self.overlaps[self.slices[j]], self.blocks[j].layout)
                left -= curves * scores[:, j : j + 1]
        return left
