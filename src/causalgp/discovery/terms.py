"""One equation during the search."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from causalgp.gp.likelihoods.discrete import Discrete
from causalgp.gp.likelihoods.student import Noise
from causalgp.gp.selection.evidence import Belief
from causalgp.scm.terms import Term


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


def on_rows(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    full = np.full(len(rows), np.nan)
    full[rows] = values
    return full
