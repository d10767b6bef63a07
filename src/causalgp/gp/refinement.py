"""The final curves of a regression whose terms are chosen: finer bins, jumps, rougher kernels."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from causalgp.gp.assessment import SLOW, Column, assess, rungs_up_to
from causalgp.gp.basis import KERNELS, Bins, Interval, Layout
from causalgp.gp.evidence import AMPLITUDES, LOG_PRIOR, NEGLIGIBLE, SCALES, ladder_for, log_sum
from causalgp.gp.jumps import with_jumps
from causalgp.gp.noise import Noise, fit_noise
from causalgp.gp.pooling import SMOOTHNESS
from causalgp.gp.posterior import Posterior, Shape
from causalgp.gp.sums import Regressors
from causalgp.gp.varying import MOST_BINS, Regression, Target, reweighted


@dataclass(frozen=True)
class Curves:
    """The joint Gaussian posterior of a regression's coefficient curves."""

    interval: Interval
    layouts: list[Layout]
    mean: np.ndarray
    spread: np.ndarray  # F, with F F' the covariance of the weights
    variances: np.ndarray | None = None  # their prior, while a fit is under way

    def part(self, j: int) -> slice:
        start = sum(layout.size for layout in self.layouts[:j])
        return slice(start, start + self.layouts[j].size)

    def features(self, j: int, steps: np.ndarray) -> np.ndarray:
        return self.interval.features(self.layouts[j], steps)


@dataclass(frozen=True)
class Refined:
    keys: list[Any]  # of the curves' columns
    curves: Curves
    varying_odds: list[float]
    timescales: list[float]  # grid steps over which each curve changes
    residual: np.ndarray
    noise: Noise


class Refinement:
    """Tabulates each term's evidence; `finish` then averages over it, under priors from outside."""

    def __init__(
        self, target: Target, columns: Mapping[Hashable, Column], fit: Regression, reach: int
    ) -> None:
        """`columns` are those that `fit` kept. Pooled terms are weighed at least to the rung `reach`."""
        self.target, self.rows, self.reach = target, fit.rows, reach
        self.pooled = [j for j, column in enumerate(columns.values()) if column.pooled]
        self.keys, self.columns = list(columns), list(columns.values())
        span = int(target.steps[-1]) + 1
        bins = Bins(span, -(-span // MOST_BINS))
        self.ladder = ladder_for(bins)
        regressors = Regressors([column.values for column in self.columns], target.steps, bins)
        sums = reweighted(regressors, target, fit.rows, fit.residual, fit.noise)
        self.posterior = Posterior(sums, {j: fit.shapes[key] for j, key in enumerate(columns)})
        self.fixed = [column.constant() for column in self.columns]
        self.tables = [np.full(LOG_PRIOR.shape, NEGLIGIBLE)] * len(self.columns)
        self.waves = [0] * len(self.columns)
        # Terms that vary go first, so that the others are judged beside their best shapes.
        for j in sorted(self.posterior.shapes, key=lambda j: -self.posterior.shapes[j].rung):
            self._tabulate(j)

    def _tabulate(self, j: int) -> None:
        column, rest, old = self.columns[j], self.posterior.without(j), self.posterior.shapes[j]
        rung, jumps = old.rung, len(old.layout.breaks)
        top = max(self.reach if column.pooled else 0, 7, min(rung + 2, SLOW + 1), rung + 1)
        rungs = rungs_up_to(min(top, self.ladder.top, self.ladder.rung_of(column.shortest)))
        kernels = 1 if rungs.start else len(KERNELS)
        found = assess(rest, j, column, rungs, kernels)
        if jumps or (found.varying_odds > 0 and column.may_jump):
            self.fixed[j] = with_jumps(rest, j, column, found, rungs, jumps)
        if self.fixed[j].layout.breaks:
            rungs = rungs_up_to(min(rungs[-1], SLOW))
            found = assess(rest, j, column, rungs, kernels, self.fixed[j])
        assert found.table is not None
        self.tables[j], self.waves[j] = found.table, len(self.ladder.roots[0][rungs[-1]])
        self.posterior = rest.including(j, found.shape)

    def finish(self, priors: Mapping[int, tuple[np.ndarray, float]]) -> Refined:
        """The posterior. `priors` gives some terms a log prior over the grid and log odds of varying."""
        averaged = [
            self._average(j, *priors.get(j, (LOG_PRIOR, column.varying_odds)))
            for j, column in enumerate(self.columns)
        ]
        shapes, odds, timescales = zip(*averaged)
        posterior, sums = self.posterior, self.posterior.sums
        residual = (self.target.values - posterior.fitted())[self.rows]
        noise = fit_noise(residual, posterior.freedom, self.target.robust)
        sums = reweighted(sums.regressors, self.target, self.rows, residual, noise)
        posterior = Posterior(sums, dict(enumerate(shapes)))
        residual = (self.target.values - posterior.fitted())[self.rows]
        curves = Curves(
            sums.bins.interval,
            [shape.layout for shape in shapes],
            posterior.mean,
            posterior.spread,
            posterior.roots**2,
        )
        noise = fit_noise(residual, posterior.freedom, self.target.robust)
        return Refined(self.keys, curves, list(odds), list(timescales), residual, noise)

    def _average(self, j: int, log_prior: np.ndarray, prior_odds: float) -> tuple[Shape, float, float]:
        """Term `j`'s prior with each variance at its posterior mean, "constant" being one of the cases."""
        fixed, span = self.fixed[j], self.ladder.bins.span
        total = log_sum(self.tables[j] + log_prior)
        mass, odds = np.exp(self.tables[j] + log_prior - total), prior_odds + total
        power = mass @ (self.columns[j].unit * AMPLITUDES) ** 2 * np.exp(-np.logaddexp(0, -odds))
        variances = np.zeros(self.waves[j])
        for kernel, rung in zip(*np.nonzero(power[:, : self.ladder.top + 1])):
            roots = self.ladder.roots[kernel][rung][: len(variances)]
            variances[: len(roots)] += power[kernel, rung] * roots**2
        variances = variances[variances * self.posterior.sums.squares[j] > 0.01]  # the others can't move
        shape = Shape(
            Layout(len(variances), fixed.layout.breaks), np.concatenate([fixed.variances, variances])
        )
        timescale = span * float(np.exp(mass.sum((0, 2)) @ np.log(SCALES))) if odds > 0 else np.inf
        if fixed.layout.breaks:
            return shape, np.inf, min(timescale, span / fixed.layout.fixed)
        return shape, odds, timescale


def finish_together(drafts: list[Refinement], smoothness: str) -> list[Refined]:
    """Finish several regressions, whose curves share hyperparameters in one of the ways of `SMOOTHNESS`."""
    members = [(draft.tables[j], draft.columns[j].varying_odds) for draft in drafts for j in draft.pooled]
    priors = iter(SMOOTHNESS[smoothness]([table for table, _ in members], [odds for _, odds in members]))
    return [draft.finish({j: next(priors) for j in draft.pooled}) for draft in drafts]
