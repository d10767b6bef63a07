"""Equations during the search, and how they compare."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from causalgp.gp.likelihoods.discrete import Discrete
from causalgp.gp.likelihoods.student import Noise
from causalgp.gp.selection.evidence import Belief
from causalgp.scm.terms import Term

DECISIVE = 5.0  # log odds that decide a direction


@dataclass(frozen=True)
class Fit:
    """One variable's equation during the search, in standard units."""

    terms: frozenset[Term]  # a spread response counts as lag 1
    rows: np.ndarray  # which rows it used
    residual: np.ndarray  # on those rows
    noise: Noise | Discrete
    complexity: float  # log likelihood less log evidence, the prior odds of its terms included
    beliefs: dict[Term, Belief] = field(default_factory=dict)  # of every candidate, after a thorough fit
    state: Any = None  # its regression, for warm starts
    strengths: dict[Term, float] = field(default_factory=dict)  # averages over time, spread lags included

    @cached_property
    def scored(self) -> tuple[np.ndarray, float]:
        """Each row's log density (NaN if unused) and the whole penalty, by which orders are compared."""
        density, penalty = self.noise.log_density(self.residual)
        return on_rows(density, self.rows), self.complexity + penalty

    @property
    def shocks(self) -> np.ndarray:
        """The residuals over their scale, or a discrete series' quantile residuals. NaN on unused rows."""
        if isinstance(self.noise, Discrete):
            return on_rows(self.noise.quantile_residuals(self.residual), self.rows)
        return on_rows(self.residual / self.noise.scale, self.rows)


def on_rows(values: np.ndarray, rows: np.ndarray, blank: float = np.nan) -> np.ndarray:
    full = np.full(len(rows), blank)
    full[rows] = values
    return full


def outages_cut(steps: np.ndarray, longest: int) -> np.ndarray:
    """Each row's place on a grid whose gaps are at most `longest` steps, so that outages cost no memory."""
    return np.concatenate([[0], np.cumsum(np.diff(steps).clip(max=longest))])


@dataclass(frozen=True)
class Comparison:
    """How much better one set of equations is than another."""

    log_odds: float
    by_row: np.ndarray  # the likelihood's part of it; zero on rows that some equation lacks

    @property
    def decisive(self) -> bool:
        # Vuong's (1989) test guards against odds that a few rows make up.
        return self.log_odds > max(DECISIVE, 1.65 * self.by_row.std() * np.sqrt(len(self.by_row)))


def compare(these: Iterable[Fit], those: Iterable[Fit]) -> Comparison:
    """Compare on the rows that all the equations share, so that blanks favour neither side."""
    signed = [(1, fit.scored) for fit in these] + [(-1, fit.scored) for fit in those]
    by_row = sum((sign * density for sign, (density, _) in signed), np.zeros(1))
    by_row[np.isnan(by_row)] = 0
    return Comparison(float(by_row.sum() - sum(sign * penalty for sign, (_, penalty) in signed)), by_row)
