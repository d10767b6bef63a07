"""The posterior of each of a study's outcomes: which model gives it, kept until its trials change."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from causalgp.decision.effects.columns import is_probability, values_by_name
from causalgp.decision.levers import Lever
from causalgp.decision.prior import Do
from causalgp.decision.surrogate.belief import UNBOUNDED, Bounds, Posterior
from causalgp.decision.surrogate.network import Network, Outcome, intermediates
from causalgp.decision.surrogate.residual import ResidualGP
from causalgp.decision.surrogate.sources import GraphSurrogate, Surrogate
from causalgp.decision.trial import Trial
from causalgp.graph.causal_graph import CausalGraph

_FEWEST_COMPARED = 10  # results from which models are compared
_MOST_COMPARED = 100
_PRIOR_ODDS = np.log(20)  # in favour of the graph and the observations that the user gave
_LEAD = 2.0  # standard errors by which a model that assumes less must predict better
# From so many results on, a replay fits its model afresh only when they have grown by this factor.
_SETTLED, _GROWTH = 15, 1.7


class Models:
    """`noise` has the sd between repeats of a trial, for the outcomes where it is known.

    The models treat context as if it were set, so `graph` must be one in which that changes nothing.
    """

    def __init__(
        self,
        graph: CausalGraph,
        levers: Mapping[str, Lever],
        surrogate: Surrogate,
        observations: pd.DataFrame,
        signs: Mapping[str, int],
        noise: Mapping[str, float],
        bounds: Mapping[str, Bounds],
    ) -> None:
        self._graph, self._levers, self._surrogate = graph, dict(levers), surrogate
        self._observations, self._signs, self._noise, self._bounds = observations, signs, noise, bounds
        self._observed = set(observations.columns[observations.notna().any()])
        self._kept: dict[str, tuple[tuple[list[Trial], list[Trial]], Posterior]] = {}
        self._tuned: dict[str, int] | None = None

    def replaying(self) -> Models:
        """A copy for ever more of the first trials.

        Each posterior rests on all its trials, but may take its kind and hyperparameters over from the last.
        """
        other = copy.copy(self)
        other._kept, other._tuned = {}, {}
        return other

    def posterior(self, outcome: str, trials: Sequence[Trial], asked: Sequence[Do] = ()) -> Posterior:
        """The posterior given the done trials, with room for pending and `asked` settings that are new."""
        ran = [replace(t, do={**t.do, **t.context}) if t.context else t for t in trials if not t.observe]
        done = [trial for trial in ran if trial.status == "done" and outcome not in trial.do]
        tried = {name: Lever(choices=values) for name, values in values_by_name(t.do for t in done).items()}
        ranges, odd = tried | self._levers, []
        for do in [*asked, *(trial.do for trial in ran if trial.status == "pending")]:
            if new := {
                k: v for k, v in do.items() if k not in ranges or (self._observed and not ranges[k].covers(v))
            }:
                odd.append(Trial(0, new))
        if self._kept.get(outcome, (None,))[0] != (done, odd):
            tried = {
                name: Lever(choices=values) for name, values in values_by_name(t.do for t in odd).items()
            } | tried
            levers = {name: tried[name] for name in self._graph.ordered(tried)} | self._levers
            results = sum(outcome in trial.outcomes for trial in done)
            recent = results < _GROWTH * (self._tuned or {}).get(outcome, 0)
            like = self._kept[outcome][1] if recent else None
            found = self._fit(self._outcome(outcome, done), levers, done, odd, like)
            self._kept[outcome] = (done, odd), found
            if self._tuned is not None and like is None and results >= _SETTLED:
                self._tuned[outcome] = results
        return self._kept[outcome][1]

    def unmeasured(self, outcomes: Iterable[str], trials: Sequence[Trial]) -> list[str]:
        """The outcomes of which there is no value at all."""
        if not isinstance(self._surrogate, GraphSurrogate):
            return []
        seen = self._observed.union(*(trial.outcomes for trial in trials if trial.status == "done"))
        return [name for name in outcomes if name not in seen]

    def _outcome(self, name: str, trials: Sequence[Trial]) -> Outcome:
        """The mean of 0s and 1s is a probability. A trial may report the share among many units."""
        results = [trial.outcomes[name] for trial in trials if name in trial.outcomes]
        units = self._observations[name] if name in self._observed else pd.Series(results)
        chance = is_probability(units) and all(0 <= float(result) <= 1 for result in results)
        bounds = self._bounds.get(name, (0, 1) if chance else UNBOUNDED)
        return Outcome(name, self._signs.get(name, 0), self._noise.get(name), bounds)

    def _fit(
        self,
        outcome: Outcome,
        levers: Mapping[str, Lever],
        done: list[Trial],
        odd: list[Trial],
        like: Posterior | None,
    ) -> Posterior:
        """The model that assumes most, unless one that assumes less predicts the trials clearly better."""
        if isinstance(like, Network):
            measured = frozenset(like.intermediates)
            return Network(self._graph, outcome, levers, measured, done, self._observations, like)
        results = [trial for trial in done if outcome.name in trial.outcomes]
        kind = self._surrogate.kind if isinstance(self._surrogate, GraphSurrogate) else None
        fitted: list[Posterior] = []
        if kind is None or not self._observed.isdisjoint(self._graph.ancestors([outcome.name])):
            prior = self._surrogate.prior(outcome.name, self._observations, done + odd)
            dos, y = [trial.do for trial in results], [float(t.outcomes[outcome.name]) for t in results]
            assert like is None or isinstance(like, ResidualGP)
            fitted.append(
                ResidualGP(prior, levers, dos, y, outcome.noise, prior.drift(results), outcome.bounds, like)
            )
            # Trials can't speak for a lever that they seldom set, and there the observations still do.
            seldom = any(sum(name in do for do in dos) < _FEWEST_COMPARED / 2 for name in self._levers)
            if like or kind != "dag-gp" or len(results) < _FEWEST_COMPARED or seldom:
                return fitted[0]
        if kind in ("dag-gp", "plain-dag-gp") and (
            measured := intermediates(self._graph, outcome.name, levers, done)
        ):
            fitted.append(Network(self._graph, outcome, levers, measured, done, self._observations))
        if not fitted or len(results) >= _FEWEST_COMPARED:
            fitted.append(Network(self._graph, outcome, levers, frozenset(), done, self._observations))
        return _best_predictor(fitted, len(results))


def _best_predictor(posteriors: Sequence[Posterior], results: int) -> Posterior:
    best, *rivals = posteriors
    some = np.arange(results)[:: 1 + results // _MOST_COMPARED]
    scores = best.leave_one_out(some) if rivals else np.empty(0)
    for rival in rivals:
        lead = rival.leave_one_out(some) - scores
        if lead.sum() > _PRIOR_ODDS + _LEAD * lead.std() * np.sqrt(len(lead)):
            best, scores = rival, scores + lead
    return best
