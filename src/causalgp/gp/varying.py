"""Regression with coefficients that vary over time: choosing its terms under robust noise."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from causalgp.gp.assessment import Assessment, Column
from causalgp.gp.basis import Bins
from causalgp.gp.evidence import ladder_for
from causalgp.gp.noise import Noise, fit_noise
from causalgp.gp.posterior import Posterior, Shape
from causalgp.gp.selection import Belief, Selection
from causalgp.gp.sums import Regressors, Sums

MOST_BINS = 8192
LEAST_ROWS = 12


def search_bins(span: int, widest: int = 4) -> Bins:
    """Bins that are fine enough to choose terms by."""
    return Bins(span, max(min(widest, span // 200), -(-span // MOST_BINS), 1))


def widest_bin(values: np.ndarray) -> int:
    """How many rows a bin may have before a trend's rise within it shows above the noise.

    Series with a common trend would share that sawtooth. A trend's squared change grows with the square
    of the distance, a random walk's only in proportion.
    """
    if len(values) < 400:
        return 1
    one, near, far = (np.mean((values[k:] - values[:-k]) ** 2) for k in (1, 8, 16))
    if far - one <= 2.8 * max(near - one, 0):
        return MOST_BINS
    slope, noise = np.sqrt((far - one) / 255), np.sqrt(np.mean(np.diff(values, 2) ** 2) / 6)
    return max(1, int(0.35 * noise / slope))


@dataclass(frozen=True)
class Target:
    """The series to explain."""

    values: np.ndarray
    present: np.ndarray
    steps: np.ndarray
    robust: bool = True  # may the noise have heavy tails and a drifting level?
    sparse: bool = False  # does it move in rare steps?

    def rows(self, columns: Iterable[Column]) -> np.ndarray:
        """The rows on which it and these regressors were measured."""
        rows = self.present.copy()
        for column in columns:
            if column.present is not None:
                rows &= column.present
        return rows


@dataclass(frozen=True)
class Regression:
    """A fit: the terms that it kept, by the keys of their columns, and what they leave."""

    shapes: dict[Hashable, Shape]
    rows: np.ndarray  # which rows were used
    residual: np.ndarray  # on those rows
    noise: Noise
    complexity: float
    beliefs: dict[Hashable, Belief]

    @cached_property
    def weights(self) -> np.ndarray:
        weights = np.zeros(len(self.rows))
        weights[self.rows] = self.noise.working(self.residual)[0]
        return weights


def reweighted(
    regressors: Regressors, target: Target, rows: np.ndarray, residual: np.ndarray, noise: Noise
) -> Sums:
    """The Gaussian regression that stands in for the robust one near the present fit."""
    weights, values = np.zeros(len(rows)), target.values.copy()
    weights[rows], working = noise.working(residual)
    values[rows] += working - residual
    return Sums(regressors, weights, values)


def regress(
    target: Target,
    columns: Mapping[Hashable, Column],
    first: Iterable[Hashable] = (),
    start: Regression | None = None,
    thorough: bool = False,
) -> Regression:
    """Choose among `columns`, beginning with the terms of `start` and those named in `first`.

    A blank costs only the rows of terms that are in the model: an absent term is tried on its
    filled-in values, and once it is in it has to hold on the rows where it was measured.
    """
    # A series that is measured every third row has no lag 1 of its own to try.
    columns = {
        key: c for key, c in columns.items() if c.log_odds == np.inf or target.rows([c]).sum() > LEAST_ROWS
    }
    keys, priors = list(columns), list(columns.values())
    span = int(target.steps[-1]) + 1
    widest = 1 if any(c.shared for c in priors) else 4 if thorough else max(8, 2 * span // MOST_BINS)
    bins = search_bins(span, min(widest, widest_bin(target.values)))
    regressors = Regressors([column.values for column in priors], target.steps, bins)
    top, first = ladder_for(bins).top, set(first)
    known = {key: shape for key, shape in start.shapes.items() if shape.rung <= top} if start else {}
    shapes = {
        j: replace(known[key], log_prior=column.cost) if key in known else column.first_guess(bins)
        for j, (key, column) in enumerate(columns.items())
        if key in known or key in first or column.log_odds == np.inf
    }
    rows = target.rows(priors[j] for j in shapes)
    # Wild values start out doubted, or a spike shared by two series would explain itself.
    weights = start.weights * rows if start else 0 * target.values
    if np.count_nonzero(weights) < rows.sum() / 2:
        weights = rows * 9 / np.maximum(9, target.robust * target.values**2)
    posterior = Posterior(Sums(regressors, weights, target.values), shapes)
    fitted, searching = posterior.fitted(), True
    tuned: dict[int, Assessment] = {}
    for turn in range(10):
        residual = (target.values - fitted)[rows]
        sums = reweighted(
            regressors, target, rows, residual, fit_noise(residual, posterior.freedom, target.robust)
        )
        posterior, changed = Posterior(sums, posterior.shapes), False
        if searching:
            selection = Selection(posterior, priors, len(residual), tuned, target.sparse)
            changed = selection.run(thorough, start is None)
            posterior = _affordable(selection.posterior, target, priors)
        previous, fitted, rows = fitted, posterior.fitted(), target.rows(priors[j] for j in posterior.shapes)
        moved = sums.weights @ (fitted - previous) ** 2
        if not changed and moved < max(2, 1e-4 * len(residual)):
            break
        if moved > 0.3 * len(residual):  # the noise is about to shrink, and finer detail to show
            tuned.clear()
        searching = (changed or moved > 0.03 * len(residual)) and turn < 6
    residual = (target.values - fitted)[rows]
    return Regression(
        {keys[j]: shape for j, shape in posterior.shapes.items()},
        rows,
        residual,
        fit_noise(residual, posterior.freedom, target.robust),
        posterior.complexity,
        dict(zip(keys, selection.beliefs())) if thorough else {},
    )


def _affordable(posterior: Posterior, target: Target, columns: list[Column]) -> Posterior:
    """Drop the emptiest optional terms until enough rows hold all the others."""
    while target.rows(columns[j] for j in posterior.shapes).sum() < LEAST_ROWS + len(posterior.shapes):
        optional = [j for j in posterior.shapes if columns[j].log_odds < np.inf]
        if not optional:
            break
        posterior = posterior.without(min(optional, key=lambda j: target.rows([columns[j]]).sum()))
    return posterior
