"""Which of a pool's settings to try next."""

from functools import cached_property

import numpy as np

from causalgp.decision.design.acquisition import expected_improvement, variance_reduction
from causalgp.decision.design.knowledge import KnowledgeGradient
from causalgp.decision.design.pool import TOO_NEAR, Pool
from causalgp.decision.design.space import distances
from causalgp.decision.surrogate.belief import Belief, joint_scores
from causalgp.decision.surrogate.network import Network
from causalgp.decision.surrogate.residual import ResidualGP

Array = np.ndarray

_PATIENCE = 80  # trials over which sets that aren't possibly optimal gain their full weight
_MOST_FILLING = 12
_RECENT = 10  # the fewest trials that must have gained little before a study is said to be done
_WATCHED = 120  # settings that stand for the whole space
_MOST_RUN = 300  # trials that a space-filling design keeps away from


class Choice:
    """The acquisition function that suits the aim and the surrogates."""

    def __init__(self, pool: Pool) -> None:
        self._pool, aim = pool, pool.aim
        gaussian = len(aim.signs) == 1 and all(isinstance(p, ResidualGP) for p in pool.posteriors.values())
        self._knowledge = KnowledgeGradient(pool) if gaussian else None
        self._believed: dict[str, Belief] = {}

    @cached_property
    def filling(self) -> bool:
        """Whether results are still too few to steer by, so that trials should spread out."""
        pool = self._pool
        # A plane through all levers with two results to spare, and one look at each name.
        levers = pool.space.levers.values()
        names = [len(lever.landmarks) for lever in levers if lever.categorical]
        enough = min(max([len(levers) + 3, *names]), _MOST_FILLING)
        for name in (name for name in pool.aim.signs if isinstance(pool.posteriors[name], Network)):
            results = [trial.outcomes[name] for trial in pool.done if name in trial.outcomes]
            if len(results) < enough or len(set(results)) < 2:
                return True
        return bool(pool.unmeasured)

    def gains(self) -> Array:
        """What a trial of each setting is expected to gain, in the first target's units."""
        pool, aim = self._pool, self._pool.aim
        if self._knowledge:
            return self._knowledge.learning() if self.filling or not aim.sign else self._knowledge.gains()
        if self.filling or not aim.sign:
            return self._learning()
        assured = pool.shortfall() == 0
        known = pool.tried
        # Until a trial is known to meet the limits, any setting that does would be an improvement.
        if not len(known := known[assured[known]]) and not assured.any():
            return pool.posteriors[aim.target].spread * np.prod(list(pool.chances().values()), axis=0)
        known = known if len(known) else np.flatnonzero(assured)[[pool.values()[assured, 0].argmin()]]
        if len(aim.signs) > 1:
            gains = self._trade_offs(known)
        else:
            leader = known[(aim.sign * pool.target.mean[known]).argmax()]
            noise = pool.posteriors[aim.target].noise_variance
            gains = expected_improvement(self._belief(aim.target), pool.target.mean[leader], aim.sign, noise)
            gains[leader] = 0  # it can't improve on itself
        return gains * np.prod([np.ones(len(gains)), *pool.chances().values()], axis=0)

    def recent_gain(self) -> float:
        """The mean gain of the latest trials. Where the model misses detail, it tells more than the model."""
        pool, sign = self._pool, self._pool.aim.sign
        if (
            self._knowledge
            or len(pool.aim.signs) > 1
            or len(pool.done) < 2
            or len(set(pool.tried)) == len(pool.dos)
        ):
            return 0.0
        recent = min(max(_RECENT, len(pool.done) // 3), len(pool.done) - 1)
        earlier = {frozenset(trial.do.items()) for trial in pool.done[:-recent]}
        rows = pool.tried[pool.shortfall()[pool.tried] == 0]
        values, old = (
            sign * pool.target.mean[rows],
            [frozenset(pool.dos[row].items()) in earlier for row in rows],
        )
        return float(values.max() - values[old].max()) / recent if any(old) else 0.0

    def priority(self, most_cost: float = np.inf, patient: bool = True) -> Array:
        """Gain per cost, for the settings that may be tried now; -inf for those that cost too much.

        If `patient`, possibly-optimal sets go first, and so does the setting that would be recommended.
        """
        pool = self._pool
        gains, costs = self.gains(), np.maximum(pool.costs, pool.space.least_cost)
        # Where nothing is left to gain, learn most.
        worth = (
            gains
            + 1e-9 * pool.posteriors[pool.aim.target].spread * pool.target.width / pool.target.width.max()
        ) / costs
        if self._knowledge and pool.aim.sign and patient:
            patience = min(1.0, ((3 + len(pool.done) + len(pool.pending)) / _PATIENCE) ** 2)
            favoured = np.array([pool.sets.possibly_optimal(frozenset(do)) for do in pool.dos])
            favoured[pool.merit().argmax()] = True
            worth *= np.where(favoured, 1.0, patience)
        worth *= 1 - 0.98 * np.exp(-0.5 * (pool.from_failure / 0.15) ** 2)
        worth *= self._new_batch()
        open_ = costs <= most_cost
        if (
            distinct := open_ & (distances(pool.places, self._pending).min(1, initial=np.inf) > TOO_NEAR)
        ).any():
            open_ = distinct
        if (untried := open_ & (pool.from_failure > TOO_NEAR)).any():
            open_ = untried
        if not self.filling and ((safe := open_ & (pool.shortfall() == 0)) & (pool.sizes > 0)).any():
            open_ = safe
        else:
            worth *= np.prod([np.ones(len(worth)), *pool.chances().values()], axis=0) + 1e-9
        return np.where(open_, worth, -np.inf)

    @cached_property
    def _pending(self) -> Array:
        pool = self._pool
        return pool.space.places([trial.do for trial in pool.pending if trial.context == pool.context])

    def _new_batch(self) -> Array | float:
        """A whole batch shows one value of a shared lever, so the first batches take values far apart."""
        pool = self._pool
        shared = [lever.shared for lever in pool.space.levers.values()]
        if not any(shared):
            return 1.0
        run = np.unique(
            pool.space.places([trial.do for trial in pool.done + pool.pending])[:, shared], axis=0
        )
        if len(run) > 1 and not self.filling:
            return 1.0
        return distances(pool.places[:, shared], run).min(1, initial=1) + 1e-6

    def _belief(self, name: str) -> Belief:
        """The pool's, once the pending trials are in."""
        pool, known = self._pool, self._believed.get(name)
        if not pool.pending:
            return pool.beliefs[name]
        if fresh := pool.dos[len(known.mean) if known else 0 :]:
            more = pool.believe(name, fresh, pending=True)
            self._believed[name] = known.extended(more) if known else more
        return self._believed[name]

    def _learning(self) -> Array:
        """The fall in the typical sd, by the prior's correlations."""
        pool = self._pool
        watched = np.unique(np.linspace(0, pool.spread_out - 1, _WATCHED).astype(int))
        run = pool.space.places([trial.do for trial in (pool.done + pool.pending)[-_MOST_RUN:]])
        variances = pool.target.sd[watched] ** 2
        weights = np.ones(len(watched)) if self.filling else variances / variances.mean()
        share = variance_reduction(pool.places, pool.places[watched], run, weights)
        return np.sqrt(variances.mean()) * (1 - np.sqrt(np.maximum(1 - share, 0)))

    def _trade_offs(self, known: Array) -> Array:
        """The expected gain in hypervolume, times the first target's extent on the front."""
        pool, signs = self._pool, self._pool.aim.signs
        draws = [
            sign * belief.scale.outcome(belief.centre[:, None] + belief.width[:, None] * scores)
            for belief, sign, scores in zip(
                map(self._belief, signs), signs.values(), joint_scores(len(signs))
            )
        ]
        means = np.column_stack([sign * pool.beliefs[name].mean[known] for name, sign in signs.items()])
        volume = pool.front()[1]
        return volume.extent[0] * volume.improvement(np.stack(draws, axis=2), means)
