"""What the search asks of a kind of model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from causalgp.gp.noise import Noise
from causalgp.gp.selection import Belief
from causalgp.scm.equation import Equation
from causalgp.scm.terms import Term


@dataclass(frozen=True)
class Fit:
    """One variable's equation during the search, in standard units."""

    terms: frozenset[Term]
    rows: np.ndarray  # which rows it used
    residual: np.ndarray  # on those rows
    noise: Noise
    complexity: float  # log likelihood less log evidence, the prior odds of its terms included
    beliefs: dict[Term, Belief] = field(default_factory=dict)  # of every candidate, after a thorough fit
    state: Any = None  # the model's own, for warm starts

    @cached_property
    def scored(self) -> tuple[np.ndarray, float]:
        """Each row's log density (NaN if unused) and the whole penalty, by which orders are compared."""
        density, penalty = self.noise.log_density(self.residual)
        return on_rows(density, self.rows), self.complexity + penalty

    @property
    def shocks(self) -> np.ndarray:
        """The residuals over their scale, NaN on unused rows."""
        return on_rows(self.residual / self.noise.scale, self.rows)


def on_rows(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    full = np.full(len(rows), np.nan)
    full[rows] = values
    return full


class Fitter(Protocol):
    """A kind of model, bound to a design."""

    def fit(self, effect: str, candidates: Mapping[Term, float], start: Fit | None, thorough: bool) -> Fit:
        """Choose among candidates, given with their prior log odds (infinite: required)."""

    def neighbours(self, effect: str, others: list[str], lagged: Mapping[str, Fit]) -> set[str]:
        """Which others may share a same-time link with `effect`, given fits without such links."""

    def delays(self, fits: Mapping[str, Fit], lags: range) -> dict[str, set[Term]]:
        """For each equation, terms at these lags that are worth a try though they show no correlation."""

    def finish(self, fits: Mapping[str, Fit]) -> dict[str, Equation]:
        """The posterior of every equation, from thorough fits."""
