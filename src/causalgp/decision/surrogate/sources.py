"""The models of a study's outcomes, as functions of its trials."""

from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from causalgp.decision.effects.causal_prior import BlankPrior, CausalPrior, SeparatePrior
from causalgp.decision.effects.layout import Layout
from causalgp.decision.effects.simulator import Simulator
from causalgp.decision.levers import Lever
from causalgp.decision.prior import Prior
from causalgp.decision.trial import Trial
from causalgp.errors import unknown_name
from causalgp.graph.causal_graph import CausalGraph

# The talk's DAG-GP+, GP+, DAG-GP and GP.
PRIORS = {
    "dag-gp": CausalPrior,
    "causal-gp": SeparatePrior,
    "plain-dag-gp": CausalPrior,
    "plain-gp": BlankPrior,
}
_PARTICLES = (64, 256)


@runtime_checkable
class Surrogate(Protocol):
    """Where a study's priors come from."""

    def prior(self, outcome: str, observations: pd.DataFrame, trials: Sequence[Trial]) -> Prior:
        """The prior of `outcome`. It may learn from whatever the done `trials` measured, except `outcome`.

        Equal arguments must give equal priors, so that a study can be rebuilt from its trials.
        """


class GraphSurrogate:
    """Priors from a causal graph and observations."""

    def __init__(self, kind: str, graph: CausalGraph, levers: Mapping[str, Lever], seed: int) -> None:
        if not isinstance(kind, str) or kind not in PRIORS:
            raise unknown_name(kind, PRIORS, "the surrogates")
        self.kind, self._graph, self._seed = kind, graph, seed
        self._settable = {name: lever.landmarks for name, lever in levers.items()}
        self._fitted: dict[str, tuple[Layout, pd.DataFrame, Simulator]] = {}
        self._priors: dict[str, tuple[tuple[Simulator, list[Trial]], Prior]] = {}

    def prior(self, outcome: str, observations: pd.DataFrame, trials: Sequence[Trial]) -> Prior:
        layout = Layout.of(self._graph, outcome, observations, self._settable, trials)
        known = self._fitted.get(outcome)
        if known is None or known[0] != layout or known[1] is not observations:
            shown = observations
            if self.kind == "plain-dag-gp" and outcome in observations:
                shown = observations.assign(**{outcome: np.nan})
            known = self._fitted[outcome] = (
                layout,
                observations,
                layout.simulator(shown, _PARTICLES, self._seed),
            )
        informing = [trial for trial in trials if trial.outcomes.keys() - {outcome}]
        simulator = known[2]
        if self._priors.get(outcome, (None,))[0] != (simulator, informing):
            self._priors[outcome] = (simulator, informing), PRIORS[self.kind](simulator.informed(informing))
        return self._priors[outcome][1]
