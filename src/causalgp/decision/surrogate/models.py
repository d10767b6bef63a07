"""The posterior of each of a study's outcomes, kept until its trials change."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from causalgp.decision.effects.columns import is_probability, values_by_name
from causalgp.decision.levers import Lever
from causalgp.decision.prior import Do
from causalgp.decision.surrogate.residual import Posterior
from causalgp.decision.surrogate.sources import GraphSurrogate, Surrogate
from causalgp.decision.trial import Trial
from causalgp.graph.causal_graph import CausalGraph


class Models:
    """`noise` has the sd between repeats of a trial, for the outcomes where it is known."""

    def __init__(
        self,
        graph: CausalGraph,
        levers: Mapping[str, Lever],
        surrogate: Surrogate,
        observations: pd.DataFrame,
        noise: Mapping[str, float],
    ) -> None:
        self._graph, self._levers, self._surrogate, self._noise = graph, dict(levers), surrogate, noise
        self._observations = observations
        self._observed = set(observations.columns[observations.notna().any()])
        self._kept: dict[str, tuple[list[Trial], Posterior]] = {}

    def posterior(self, outcome: str, trials: Sequence[Trial], asked: Sequence[Do] = ()) -> Posterior:
        """The posterior given the done trials, with room for `asked` settings that are out of range."""
        done = [trial for trial in trials if trial.status == "done" and not trial.observe]
        odd = [Trial(0, dict(do)) for do in asked if not self._covers(do)]
        if self._kept.get(outcome, (None,))[0] != done + odd:
            shown = [trial for trial in done if outcome not in trial.do]
            self._kept[outcome] = done + odd, self._fit(outcome, shown + odd)
        return self._kept[outcome][1]

    def unmeasured(self, outcomes: Iterable[str], trials: Sequence[Trial]) -> list[str]:
        """The outcomes of which there is no value at all."""
        if not isinstance(self._surrogate, GraphSurrogate):
            return []
        seen = self._observed.union(*(trial.outcomes for trial in trials if trial.status == "done"))
        return [name for name in outcomes if name not in seen]

    def is_probability(self, outcome: str, trials: Sequence[Trial]) -> bool:
        """Whether its mean is a share of 1s. A trial may report the share among many units."""
        results = [trial.outcomes[outcome] for trial in trials if outcome in trial.outcomes]
        units = self._observations[outcome] if outcome in self._observed else pd.Series(results)
        return is_probability(units) and all(0 <= float(result) <= 1 for result in results)

    def _covers(self, do: Do) -> bool:
        return all(name in self._levers and self._levers[name].covers(value) for name, value in do.items())

    def _fit(self, outcome: str, trials: Sequence[Trial]) -> Posterior:
        prior = self._surrogate.prior(outcome, self._observations, trials)
        tried = values_by_name(trial.do for trial in trials)
        others = {name: Lever(choices=tried[name]) for name in self._graph.ordered(tried)}
        results = [trial for trial in trials if outcome in trial.outcomes]
        dos, y = [trial.do for trial in results], [float(trial.outcomes[outcome]) for trial in results]
        return Posterior(prior, others | self._levers, dos, y, self._noise.get(outcome), prior.drift(results))
