"""The prior that observations and do-calculus give: the DAG-GP of Aglietti and others (2020).

The base function is the outcome's mechanism, and a set's integrating measure is where its particles land.
Every intervention function is then the same weights times the mean features under that measure, so the
covariance between any two is one product. The other mechanisms' uncertainty is added to first order.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from causalgp.decision.effects import overlap
from causalgp.decision.effects.layout import FEW
from causalgp.decision.effects.plan import SET
from causalgp.decision.effects.propagation import loadings
from causalgp.decision.effects.simulator import Simulator
from causalgp.decision.prior import Do, Embedding
from causalgp.decision.trial import Trial

Array = np.ndarray

_VAGUE = 0.2  # variance at which a setting counts as half pinned down
_KEPT = 32  # batches of settings whose embeddings are remembered
_PROBES = 8  # particles of each candidate setting that are checked for overlap with the data


class CausalPrior:
    """A `Prior` from a simulator."""

    shared = True

    def __init__(self, simulator: Simulator) -> None:
        self.simulator, self._planner = simulator, simulator.planner
        coding = simulator.codings[self._planner.outcome]
        self.centre, self.spread = coding.centre, coding.spread
        self._observed = {name for name in simulator.data if len(simulator.seen(name)) >= FEW}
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
        factors = loadings(self.simulator, plan, steps)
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
        apart = overlap.novelty(self.simulator, plan.steps[-1], steps[-1], _PROBES)
        levers = {name: self._lever_novelty(name, dos) for name in sorted(names)}
        novelty = np.sqrt(np.max(np.broadcast_arrays(apart, *levers.values()), axis=0) ** 2 + blind**2)
        trend = np.abs(mean) * overlap.doubted_share(apart)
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

    def doubts(self, do: Do) -> list[str]:
        simulator, outcome, names = self.simulator, self._planner.outcome, self.effective(frozenset(do))
        if outcome not in self._observed:
            return [f"There are no observations of {outcome}."]
        plan = simulator.plan(names)
        strains = overlap.strains(simulator, plan, simulator.run(plan, [do]))
        found = overlap.sentences(simulator, {name: do[name] for name in names}, strains)
        if not plan.identified:
            found.append("A hidden common cause keeps observations from identifying this effect.")
        return found

    def _lever_novelty(self, name: str, dos: Sequence[Do]) -> Array:
        points = self.simulator.codings[name].encode([do[name] for do in dos]).T
        return np.minimum(self.simulator.support(name).novelty(points), overlap.MOST_NOVELTY)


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
