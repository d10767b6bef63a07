"""The prior that observations and do-calculus give: the DAG-GP of Aglietti and others (2020).

The base function is the outcome's mechanism, and a set's integrating measure is where its particles land.
Every intervention function is then the same weights times the mean features under that measure, so the
covariance between any two is one product. The other mechanisms' uncertainty is added to first order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from causalgp.decision.effects.columns import Coding, values_by_name
from causalgp.decision.effects.mechanism import Evaluation, chances
from causalgp.decision.effects.plan import NATURAL, SET, Plan, Planner, Slot
from causalgp.decision.effects.simulator import Simulator
from causalgp.decision.levers import Value
from causalgp.decision.prior import Do, Embedding
from causalgp.decision.trial import Trial
from causalgp.graph.causal_graph import CausalGraph

Array = np.ndarray

_FEW = 3  # a column with fewer values counts as not observed
_NOTABLE = 0.25  # novelty from which a setting is said to lie outside the data
_MOST_NOVELTY = 2.5
_VAGUE = 0.2  # variance at which a setting counts as half pinned down
_KEPT = 32  # batches of settings whose embeddings are remembered
_PROBES = 8  # particles of each candidate setting that are checked for overlap with the data


@dataclass(frozen=True)
class Layout:
    """The variables that the model of one outcome uses, and how they are coded."""

    graph: CausalGraph
    outcome: str
    codings: dict[str, Coding]

    @classmethod
    def of(
        cls,
        graph: CausalGraph,
        outcome: str,
        observations: pd.DataFrame,
        settable: Mapping[str, Sequence[Value]],
        trials: Sequence[Trial] = (),
    ) -> "Layout":
        """Variables without data are hidden. Those that only trials measured count if nothing else does."""
        measured = values_by_name(trial.outcomes for trial in trials)
        tried = values_by_name(trial.do for trial in trials)
        columns = {name: observations[name].to_numpy() for name in graph.nodes if name in observations}
        counts = {name: np.count_nonzero(pd.notna(column)) for name, column in columns.items()}
        known = {name for name, number in counts.items() if number >= _FEW}
        observed = outcome in known
        if observed:
            measured.pop(outcome, None)
        else:
            known |= set(measured)
        graph = graph.project({outcome, *known, *settable, *tried})
        for name in graph.ordered(known - {outcome, *settable, *tried}) if observed else ():
            if counts[name] < counts[outcome] / 2:
                graph = _without(graph, name, outcome, list(settable))
        codings = {
            name: Coding.of(
                columns.get(name),
                settable.get(name, ()),
                [*tried.get(name, ()), *measured.get(name, ())],
                name == outcome,
            )
            for name in graph.ordered(graph.ancestors([outcome]))
        }
        return cls(graph, outcome, codings)

    def simulator(self, observations: pd.DataFrame, particles: tuple[int, int], seed: int) -> Simulator:
        return Simulator(Planner(self.graph, self.outcome), self.codings, observations, particles, seed)


def _without(graph: CausalGraph, name: str, outcome: str, levers: list[str]) -> CausalGraph:
    """Hide a variable that is mostly blank, and so would cost most rows, unless identification needs it."""
    smaller = graph.project(set(graph.nodes) - {name})
    levers = [lever for lever in levers if lever != outcome]
    sets = [levers, *([lever] for lever in levers)]
    needed = any(graph.identifiable(outcome, s) and not smaller.identifiable(outcome, s) for s in sets)
    return graph if needed else smaller


class CausalPrior:
    """A `Prior` from a simulator."""

    shared = True

    def __init__(self, simulator: Simulator) -> None:
        self.simulator, self._planner = simulator, simulator.planner
        coding = simulator.codings[self._planner.outcome]
        self.centre, self.spread = coding.centre, coding.spread
        self._observed = {name for name in simulator.data if len(simulator.seen(name)) >= _FEW}
        self._recent: dict[tuple[frozenset, ...], Embedding] = {}

    @property
    def run_variance(self) -> float:
        return self.simulator.mechanism(self._planner.natural[self._planner.outcome]).models[0].noise

    def effective(self, names: frozenset[str]) -> frozenset[str]:
        return self._planner.graph.effective(self._planner.outcome, names)

    def drift(self, trials: Sequence[Trial]) -> None:
        return None

    def embed(self, dos: Sequence[Do]) -> Embedding:
        """Most of what one suggestion asks about, the next asks again, so recent answers are kept."""
        key = tuple(frozenset(do.items()) for do in dos)
        self._recent[key] = found = self._recent.pop(key, None) or self._embed(dos)
        if len(self._recent) > _KEPT:
            del self._recent[next(iter(self._recent))]
        return found

    def _embed(self, dos: Sequence[Do]) -> Embedding:
        names = self.effective(frozenset(dos[0]))
        plan = self.simulator.plan(names)
        steps = self.simulator.run(plan, dos)
        outcomes = steps[-1].means[0]
        mean = outcomes.mean(1)
        factors = self._loadings(plan, steps)
        # The particles are themselves a sample: this is the covariance of a bootstrap over them.
        particles = self.simulator.particles
        sample = min(self.simulator.rows or particles, particles)
        if outcomes.shape[1] > 1:
            factors["sample"] = (outcomes - mean[:, None]) / np.sqrt(particles * sample)
        for name, kind in plan.steps[-1].reads:
            # Nobody knows where a cause that was never observed rests when it is left alone.
            if kind != SET and name not in self._observed:
                factors[f"resting {name}"] = np.ones((1, 1))
        blind = 0.0 if plan.identified else 1.5
        overlap = self._overlap(steps[-1], _PROBES)
        levers = {name: self._lever_novelty(name, dos) for name in sorted(names)}
        novelty = np.sqrt(np.max(np.broadcast_arrays(overlap, *levers.values()), axis=0) ** 2 + blind**2)
        # Far from the data a trend may well have ended, so much of what it promises is in doubt.
        trend = 0.75 * np.abs(mean) * overlap**2 / (1 + overlap**2)
        doubt = trend**2 + sum(np.einsum("ij,ij->i", factor, factor) for factor in factors.values())
        return Embedding(
            np.broadcast_to(mean, len(dos)),
            {key: np.broadcast_to(factor, (len(dos), factor.shape[1])) for key, factor in factors.items()},
            novelty,
            levers,
            steps[-1].mechanism.models[0].roughness,
            doubt**2 / (doubt**2 + _VAGUE**2) if names and self._planner.outcome in self._observed else 0.0,
            trend,
        )

    def strain(self, do: Do) -> dict[str, float]:
        """For each mechanism that this setting goes through, how far its inputs are from the data."""
        plan = self.simulator.plan(self.effective(frozenset(do)))
        strains: dict[str, float] = {}
        for step, evaluation in zip(plan.steps, self.simulator.run(plan, [do])):
            strains[step.slot[0]] = max(
                strains.get(step.slot[0], 0), float(self._overlap(evaluation, 400)[0])
            )
        return strains

    def doubts(self, do: Do) -> list[str]:
        simulator, outcome, names = self.simulator, self._planner.outcome, self.effective(frozenset(do))
        if outcome not in self._observed:
            return [f"There are no observations of {outcome}."]
        found = []
        for name in sorted(names):
            coding, seen = simulator.codings[name], simulator.seen(name)
            if not len(seen):
                found.append(f"{name} was never observed.")
            elif coding.named:
                if not (seen == coding.encode([do[name]]).T).all(1).any():
                    found.append(f"{name} was never observed at {do[name]!r}.")
            elif not seen.min() - 1e-9 <= coding.encode([do[name]])[0, 0] <= seen.max() + 1e-9:
                low, high = coding.centre + coding.spread * np.array([seen.min(), seen.max()])
                found.append(
                    f"{name} = {do[name]:.4g} is outside its observed range, {low:.4g} to {high:.4g}."
                )
        if strained := [name for name, strain in self.strain(do).items() if strain > _NOTABLE]:
            found.append(f"Under it, the causes of {', '.join(strained)} are unlike any observed row.")
        if not simulator.plan(names).identified:
            found.append("A hidden common cause keeps observations from identifying this effect.")
        return found

    def _loadings(self, plan: Plan, steps: list[Evaluation]) -> dict[str, Array]:
        """Go back from the outcome, carrying its derivative along each drawn value."""
        codings = self.simulator.codings
        pulls: dict[Slot, list[Array]] = {plan.steps[-1].slot: [np.ones((1, 1))]}
        factors: dict[str, Array] = {}
        for step, evaluation in zip(reversed(plan.steps), reversed(steps)):
            weights = pulls[step.slot]
            if len(weights) > 1:
                # One level can only gain what the others lose.
                usual = sum(chance * weight for chance, weight in zip(chances(evaluation.means), weights))
                weights = [weight - usual for weight in weights]
            for column, loading in enumerate(evaluation.loadings(weights)):
                key = f"{step.conditional} {column}"
                factors[key] = factors.get(key, 0) + loading
            start = 0
            for name, kind in step.reads:
                width = codings[name].width
                if kind not in (SET, NATURAL):
                    pull = pulls.setdefault((name, kind), [np.zeros((1, 1))] * width)
                    for k in range(width):
                        pull[k] = pull[k] + evaluation.slope(weights, start + k)
                start += width
        return factors

    def _overlap(self, evaluation: Evaluation, probes: int) -> Array:
        if not evaluation.x:
            return np.zeros(1)
        total = self.simulator.particles
        some = ((np.arange(min(probes, total)) + 0.5) * total / min(probes, total)).astype(int)
        columns = [column[:, some] if column.shape[1] > 1 else column for column in evaluation.x]
        novelty = evaluation.mechanism.support.novelty(np.stack(np.broadcast_arrays(*columns), axis=-1))
        return np.minimum(novelty.mean(1), _MOST_NOVELTY)

    def _lever_novelty(self, name: str, dos: Sequence[Do]) -> Array:
        points = self.simulator.codings[name].encode([do[name] for do in dos]).T
        return np.minimum(self.simulator.support(name).novelty(points), _MOST_NOVELTY)


class SeparatePrior(CausalPrior):
    """The causal GP of each set on its own: the same means and variances, but no ties between sets."""

    shared = False

    def embed(self, dos: Sequence[Do]) -> Embedding:
        whole, names = super().embed(dos), sorted(self.effective(frozenset(dos[0])))
        return replace(whole, factors={f"{names} {key}": factor for key, factor in whole.factors.items()})


class BlankPrior(CausalPrior):
    """A zero-mean GP for each set. Observations give only the outcome's scale."""

    shared = False

    def embed(self, dos: Sequence[Do]) -> Embedding:
        level = {f"{sorted(self.effective(frozenset(dos[0])))}": np.ones((len(dos), 1))}
        return Embedding(np.zeros(len(dos)), level, 1.5 * bool(dos[0]))
