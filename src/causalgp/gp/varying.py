"""Regression with coefficients that vary over time: choosing its terms under robust noise."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from causalgp.gp.assessment import Column
from causalgp.gp.basis import Bins
from causalgp.gp.evidence import ladder_for
from causalgp.gp.noise import Noise, fit_noise
from causalgp.gp.posterior import Posterior, Shape
from causalgp.gp.selection import Belief, Selection
from causalgp.gp.sums import Regressors, Sums

MOST_BINS = 8192
LEAST_ROWS = 12


def search_bins(span: int, thorough: bool = True) -> Bins:
    """Bins that are fine enough to choose terms by."""
    width, most = (4, MOST_BINS) if thorough else (8, MOST_BINS // 2)
    return Bins(span, max(min(width, span // 200), -(-span // most), 1))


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
    keys, priors = list(columns), list(columns.values())
    regressors = Regressors(
        [c.values for c in priors], target.steps, search_bins(int(target.steps[-1]) + 1, thorough)
    )
    top, first = ladder_for(regressors.bins).top, set(first)
    known = {key: shape for key, shape in start.shapes.items() if shape.rung <= top} if start else {}
    shapes = {
        j: replace(known[key], log_prior=column.cost)
        if key in known
        else column.first_guess(regressors.bins.width)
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
    tuned: set[int] = set()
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
