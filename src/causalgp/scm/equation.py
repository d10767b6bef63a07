"""One series' equation: its mechanism, its links and its noise."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from causalgp.gp.selection.evidence import Belief
from causalgp.scm.terms import Gaussian, Term


class Coefficients(NamedTuple):
    """Joint draws of a linear mechanism, f = level + slopes @ causes, as functions of an array of steps."""

    slopes: Callable[[np.ndarray], np.ndarray]  # gives (steps, terms, draws)
    level: Callable[[np.ndarray], np.ndarray]  # gives (steps, draws); the cycles are part of it


class Mechanism(Protocol):
    """The posterior of f in x(t) = f(t, causes) + noise, in standard units and grid steps.

    `causes` always has one column for each of `terms`, zero where the term is not in force.
    """

    @property
    def terms(self) -> tuple[Term, ...]: ...

    @property
    def periods(self) -> tuple[float, ...]:
        """Of the cycles in the confounder term."""

    def evaluate(self, steps: np.ndarray, causes: np.ndarray) -> Gaussian:
        """f at each pair of a step and a row of causes."""

    def slope(self, term: Term, steps: np.ndarray) -> Gaussian:
        """The term's coefficient, or its average slope, at each step."""

    def partners(self, term: Term) -> tuple[Term, ...]:
        """The terms on whose values this term's slope depends: itself too, if it acts along a curve."""

    def bend(self, term: Term, steps: np.ndarray) -> Gaussian:
        """The signed size, at each step, of what the average slope misses."""

    def jumps(self, term: Term | None) -> tuple[int, ...]:
        """The first step after each jump of the term (None: of the confounder term)."""

    def ramps(self, term: Term | None) -> tuple[tuple[int, int], ...]:
        """The first and last step of each change that is steep but gradual, and so not among the jumps."""

    def timescale(self, term: Term | None) -> float:
        """The steps over which it changes; infinite if it is constant."""

    def sampler(self, rng: np.random.Generator, count: int) -> Callable[[int, np.ndarray], np.ndarray]:
        """`count` draws of f. The result takes a step and causes of shape (..., count, terms)."""

    def coefficients(self, rng: np.random.Generator | None, count: int) -> Coefficients:
        """`count` draws of an f in which no term has partners. Without `rng`, each is the posterior mean."""

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON values and arrays from which its class's `restore` rebuilds it."""


@dataclass(frozen=True)
class Link:
    """What is believed of one cause of an equation, with all its lags. The cause may be the series itself."""

    probability: float
    varying: float  # the probability that its strength changes over time, if it is there
    listed: bool  # whether it is reported; the mechanism also carries links that are not
    lags: tuple[int, ...]  # those that the edge table lists, in rising order
    # Why its lagged part is a guess: "hidden cause", "sensor noise", "guessed same-time edge" or
    # "derived series".
    grounds: str = ""


@dataclass(frozen=True)
class Equation:
    """One variable's finished equation, in standard units.

    Attributes:
        beliefs: Of single terms, absent ones too. A term without one shares its link's probabilities.
        residual: The series' own noise on every row, without hidden causes and sensor noise; NaN where the
            equation lacked a value. Of a yes/no series or a count, the value less its expectation.
        scale: The noise's scale on those rows.
        memory: Rows over which that scale persists; infinite if it is constant.
        inflation: How much larger new errors are than the residuals.
        links: By cause.
        likelihood: What the mechanism gives: the mean in standard units ("gaussian", whatever the noise's
            shape), the log odds of the higher state ("bernoulli"), or the log of the mean count ("poisson").
        dispersion: A count of mean m has the variance m + dispersion * m**2.
        sensor: The variance of white noise in the readings. Mechanisms act on the true values.
    """

    mechanism: Mechanism
    beliefs: dict[Term, Belief]
    residual: np.ndarray
    scale: np.ndarray
    memory: float
    inflation: float
    links: dict[str, Link] = field(default_factory=dict)
    likelihood: str = "gaussian"
    dispersion: float = 0.0
    sensor: float = 0.0

    @property
    def shocks(self) -> np.ndarray:
        return self.residual / self.scale

    @cached_property
    def bends(self) -> bool:
        return any(map(self.mechanism.partners, self.mechanism.terms))

    @property
    def listed(self) -> list[Term]:
        """The terms that the edge table shows."""
        return [Term(cause, lag) for cause, link in self.links.items() if link.listed for lag in link.lags]


@dataclass(frozen=True)
class HiddenCause:
    """An unmeasured series h(t) = persistence * h(t - 1) + white noise of variance 1."""

    persistence: float
    loadings: dict[str, tuple[float, float]]  # what h(t) and h(t - 1) add to each mechanism that it reaches
