"""What is believed of E[outcome | do] before any trial of that outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from causalgp.decision.levers import Value
from causalgp.decision.trial import Trial
from causalgp.gp.additive.priors import USUAL_ROUGHNESS

Array = np.ndarray
Do = Mapping[str, Value]


@dataclass(frozen=True)
class Embedding:
    """A Gaussian belief about several settings of the same levers, in units of the prior's spread.

    Attributes:
        factors: Two settings, of any levers, covary by the sum over shared keys of their rows' products.
        novelty: How far each setting is from what was observed: 0 inside, about 1 a standard deviation
            out or where the effect isn't identified. Trials overrule the prior more readily there.
        lever_novelty: The same for each lever's own value.
        roughness: The variance of the ripples that observations show. As much is expected beyond them.
        vagueness: From 0 to 1, how loosely observations pin each setting down. Where they are few or noisy,
            the fit smooths ripples away.
        trend: The sd of a further error, from a trend that may have ended. Only nearby settings share it.
    """

    mean: Array
    factors: dict[str, Array] = field(default_factory=dict)
    novelty: Array | float = 0.0
    lever_novelty: dict[str, Array] = field(default_factory=dict)
    roughness: float = USUAL_ROUGHNESS
    vagueness: Array | float = 0.0
    trend: Array | float = 0.0


@dataclass(frozen=True)
class Drift:
    """How the system has changed since each trial.

    Attributes:
        shift: What the trial's setting was expected to give then, less now, in the outcome's units.
        ages: On a clock by which two times' functions correlate by exp(-|difference|). Now is 0.
        factors: The trials' factors at their own times, in place of those that the embedding gives.
    """

    shift: Array
    ages: Array
    factors: dict[str, Array] = field(default_factory=dict)


class Prior(Protocol):
    """A joint prior over all intervention functions of one outcome."""

    @property
    def centre(self) -> float:
        """The outcome's value at 0 in standard units."""

    @property
    def spread(self) -> float:
        """The size of a standard unit."""

    @property
    def run_variance(self) -> float:
        """The likely variance of one run about its mean, in standard units."""

    @property
    def shared(self) -> bool:
        """Whether trials of one set of levers say anything about another."""

    def embed(self, dos: Sequence[Do]) -> Embedding:
        """The belief about these settings, which all set the same variables."""

    def effective(self, names: frozenset[str]) -> frozenset[str]:
        """Those of these variables that are believed to matter when all are set."""

    def drift(self, trials: Sequence[Trial]) -> Drift | None:
        """How the system has changed since these trials; None if it doesn't change."""

    def doubts(self, do: Do) -> list[str]:
        """Sentences on where this setting goes beyond what the observations show."""
