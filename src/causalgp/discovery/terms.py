"""The vocabulary that both kinds of model share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from causalgp.gp.noise import Noise
from causalgp.gp.selection import Belief


class Term(NamedTuple):
    """A possible cause in one variable's equation."""

    cause: str
    lag: int


Order = tuple[str, ...]  # of causes within one step
# For a same-time (cause, effect) that turns round: the [start, stop) grid steps in which it points this way.
Windows = Mapping[tuple[str, str], tuple[tuple[float, float], ...]]


@dataclass(frozen=True)
class Structure:
    """How the same-time edges point, and on what grounds."""

    order: Order
    # "given", "decided", or why it is a guess: "undecided", "misfit" or "hidden cause"
    directions: dict[tuple[str, str], str]
    plausible: dict[Order, float] = field(default_factory=dict)  # other orders, and their log odds
    windows: Windows = field(default_factory=dict)
    confounded: bool = False  # a quick hidden cause links most series, so only links that stand out are kept


def in_force(windows: Windows, term: Term, effect: str, steps: np.ndarray) -> np.ndarray:
    """Whether the term acts at each step."""
    if term.lag or (term.cause, effect) not in windows:
        return np.ones(len(steps), dtype=bool)
    return np.any([(start <= steps) & (steps < stop) for start, stop in windows[term.cause, effect]], axis=0)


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


class Gaussian(NamedTuple):
    """Jointly normal values: `mean + spread @ z` for standard normal z."""

    mean: np.ndarray
    spread: np.ndarray

    @property
    def sd(self) -> np.ndarray:
        return np.sqrt(np.einsum("ij,ij->i", self.spread, self.spread))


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

    def timescale(self, term: Term | None) -> float:
        """The steps over which it changes; infinite if it is constant."""

    def sampler(self, rng: np.random.Generator, count: int) -> Callable[[int, np.ndarray], np.ndarray]:
        """`count` draws of f. The result takes a step and one row of causes for each draw."""

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON values and arrays from which its class's `restore` rebuilds it."""


@dataclass(frozen=True)
class Equation:
    """One variable's finished equation, in standard units."""

    mechanism: Mechanism
    beliefs: dict[Term, Belief]  # of every candidate, absent ones too
    residual: np.ndarray  # for every row; NaN where the equation lacked a value
    scale: np.ndarray  # the noise's scale on those rows
    memory: float  # rows over which that scale persists; infinite if it is constant
    inflation: float  # how much larger new errors are than the residuals

    @property
    def shocks(self) -> np.ndarray:
        return self.residual / self.scale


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
