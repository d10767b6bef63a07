"""The series that a regression explains."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import NamedTuple

import numpy as np

from causalgp.gp.blocks.curve import Column
from causalgp.gp.likelihoods.discrete import Discrete
from causalgp.gp.likelihoods.student import Noise, fit_noise
from causalgp.gp.posterior import BlockPrior, Posterior
from causalgp.gp.sums import Key, Regressors, Sums

SAME_NOISE = 0.002  # a change in its variance that isn't worth a new fit of the noise
SETTLED = 0.5  # log odds


class Scatter(NamedTuple):
    """A target round a regression's values."""

    fitted: np.ndarray  # on every row
    rows: np.ndarray  # which rows count
    residual: np.ndarray  # on those rows, in standard units
    noise: Noise | Discrete

    @property
    def working(self) -> tuple[np.ndarray, np.ndarray]:
        """On every row, the weights and residuals of the Gaussian regression that stands in here."""
        weights, residual = np.zeros(len(self.rows)), np.zeros(len(self.rows))
        weights[self.rows], residual[self.rows] = self.noise.working(self.residual)
        return weights, residual

    def sums(self, regressors: Regressors) -> Sums:
        weights, residual = self.working
        return Sums(regressors, weights, self.fitted + residual)


@dataclass(frozen=True)
class Target:
    values: np.ndarray  # in standard units; 0 and 1, or the counts, if it is discrete
    present: np.ndarray
    steps: np.ndarray
    robust: bool = True  # may the noise have heavy tails and a drifting level?
    likelihood: str = "gaussian"  # or "bernoulli" or "poisson"
    unit: float = 1.0  # of discrete values
    innovation: float = 1.0  # the spread of what its last value doesn't predict

    resolution: float = 0.0  # the least noise that its rounding allows
    excluded: np.ndarray | None = None  # rows on which a discrete value can only be 0

    @cached_property
    def widest_bin(self) -> int:
        """How many rows a bin may have before a trend's rise within it shows above the noise.

        Series with a common trend would share that sawtooth. A trend's squared change grows with the square
        of the distance, a random walk's only in proportion.
        """
        if len(values := self.values) < 400:
            return 1
        changes = [values[k:] - values[:-k] for k in (1, 8, 16)]
        (one, near, far), bends = (each @ each / len(each) for each in changes), np.diff(changes[0])
        # White noise round a trend makes these correlate at -2/3. Without it, the series' own lags do better.
        if far - one <= 2.8 * max(near - one, 0) or bends[1:] @ bends[:-1] > -0.55 * bends @ bends:
            return len(values)
        slope, noise = np.sqrt((far - one) / 255), np.sqrt(np.mean(bends**2) / 6)
        return max(1, int(0.35 * noise / slope))

    def rows(self, columns: Iterable[Column]) -> np.ndarray:
        """The rows on which it and these regressors were measured."""
        rows = self.present.copy()
        for column in columns:
            if column.present is not None:
                rows &= column.present
        return rows

    def count(self, column: Column) -> int:
        """How many rows it shares with this regressor."""
        return int(
            np.count_nonzero(self.present if column.present is None else self.present & column.present)
        )

    def scatter(self, fitted: np.ndarray, rows: np.ndarray, freedom: float) -> Scatter:
        if self.likelihood == "gaussian":
            residual = (self.values - fitted)[rows]
            return Scatter(fitted, rows, residual, fit_noise(residual, freedom, self.robust, self.resolution))
        predictor = fitted if self.excluded is None else np.where(self.excluded, -np.inf, fitted)
        noise = Discrete.fit(self.likelihood, self.values[rows], predictor[rows], self.unit)
        return Scatter(fitted, rows, (self.values[rows] - noise.mean) / self.unit, noise)

    def rescored(self, posterior: Posterior, rows: np.ndarray, last: np.ndarray) -> Scatter:
        """The scatter round a posterior that was fitted near the values `last`.

        Additive noise needs no more. A discrete target takes further Fisher-scoring steps, each short
        enough for the linearisation to hold.
        """
        if self.likelihood == "gaussian":
            return self.scatter(posterior.fitted, rows, posterior.freedom)
        for _ in range(25):
            step = posterior.fitted - last
            scatter = self.scatter(last := last + step.clip(-2, 2), rows, 0)
            if np.abs(step[rows]).max() < 0.05:
                break
            posterior = Posterior(scatter.sums(posterior.sums.regressors), posterior.blocks)
        return scatter

    def followed(self, posterior: Posterior, rows: np.ndarray, last: Scatter) -> tuple[Scatter, float]:
        """`rescored` from the scatter that gave it its weights, and the chi-square by which the fit moved."""
        weights = posterior.sums.weights
        if self.likelihood != "gaussian":
            scatter = self.rescored(posterior, rows, last.fitted)
            return scatter, weights.dot((scatter.fitted - last.fitted) ** 2)
        moved = weights.dot((posterior.fitted - last.fitted) ** 2)
        if moved < SAME_NOISE * len(last.residual) and np.array_equal(rows, last.rows):
            return Scatter(posterior.fitted, rows, (self.values - posterior.fitted)[rows], last.noise), moved
        return self.rescored(posterior, rows, last.fitted), moved

    def settled(self, posterior: Posterior, scatter: Scatter) -> bool:
        """Would a refit under this scatter round it change nothing that matters? It is far cheaper to ask."""
        if self.likelihood != "gaussian":
            return False
        weights, residual = scatter.working
        occam = posterior.freedom / 2 * log(weights.sum() / posterior.sums.weights.sum())
        return abs(occam) + posterior.decrement(weights * residual) / 2 < SETTLED

    def first_scatter(
        self, regressors: Regressors, blocks: dict[Key, BlockPrior], rows: np.ndarray, start: Scatter | None
    ) -> Scatter:
        """The scatter round a first fit of these blocks, near an earlier one if there is one."""
        if self.likelihood != "gaussian":
            mean = self.values[rows].mean().clip(1e-3, 1 - 1e-3 if self.likelihood == "bernoulli" else None)
            level = np.log(mean / (1 - mean) if self.likelihood == "bernoulli" else mean)
            last = start.fitted if start else np.full(len(rows), level)
            return self.rescored(Posterior(self.scatter(last, rows, 0).sums(regressors), blocks), rows, last)
        if not start or np.count_nonzero(weights := start.working[0] * rows) < np.count_nonzero(rows) / 2:
            # Wild values start out doubted, or a spike shared by two series would explain itself.
            weights = rows * 9 / np.maximum(9, self.robust * self.values**2)
        return self.rescored(Posterior(Sums(regressors, weights, self.values), blocks), rows, self.values)
