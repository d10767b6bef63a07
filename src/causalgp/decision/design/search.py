"""Searching sets and ranges for the best setting, and for the best next trial."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from causalgp.decision.design.acquisition import Outlook, chance_of_assurance, chance_within, improvement
from causalgp.decision.design.sets import Sets
from causalgp.decision.design.space import Setting, Space
from causalgp.decision.levers import Limit
from causalgp.decision.prior import Do
from causalgp.decision.surrogate.residual import Belief, Posterior
from causalgp.decision.trial import Trial

Array = np.ndarray

_PATIENCE = 80  # trials over which sets that aren't possibly optimal gain their full weight
_WATCHED = 40  # settings that a trial's result is allowed to promote
_TOO_NEAR = 0.02  # share of a lever's range within which two runs count as one


@dataclass(frozen=True)
class Aim:
    """`sign` is 1 to maximise the target, -1 to minimise it and 0 to learn every intervention function."""

    target: str
    sign: int
    limits: Mapping[str, Limit]


class Search:
    """A growing pool of legal settings, with what the posteriors believe of each. The first sets nothing."""

    def __init__(
        self,
        aim: Aim,
        space: Space,
        sets: Sets,
        posteriors: Mapping[str, Posterior],
        trials: Sequence[Trial],
        unmeasured: Collection[str],
        rng: np.random.Generator,
    ) -> None:
        """Nothing is known of the `unmeasured` outcomes, not even their scale."""
        self.unmeasured = unmeasured
        self.aim, self._space, self._sets, self.posteriors, self._rng = aim, space, sets, posteriors, rng
        self._done, self._pending, failed = (
            [trial.do for trial in trials if trial.status == status and not trial.observe]
            for status in ("done", "pending", "failed")
        )
        # A later success shows that a failure was an accident.
        self._failed = [do for do in failed if not (space.distance(do, self._done) < _TOO_NEAR).any()]
        self._outlooks: dict[str, Outlook] = {}
        self.dos: list[Setting] = []
        self.costs: list[float] = []
        self._promising: list[bool] = []
        self.beliefs: dict[str, Belief] = {}
        self._rows: dict[frozenset, int] = {}
        starts = sets.starting(rng)
        share = min(1.0, 8 / len(starts))
        self.extend(
            do for s in starts for do in space.sample(s, round(share * (20 + 10 * min(len(s), 4))) + 4, rng)
        )
        self._spread_out = len(self.dos)
        self.extend(dict(do) for do in self._done if sets.allows(frozenset(do)) and space.allows(do))

    @property
    def target(self) -> Belief:
        return self.beliefs[self.aim.target]

    def extend(self, dos: Iterable[Setting]) -> None:
        start = len(self.dos)
        for do in dos:
            if self._rows.setdefault(frozenset(do.items()), len(self.dos)) == len(self.dos):
                self.dos.append(do)
                self.costs.append(self._space.cost(do))
                self._promising.append(self._sets.possibly_optimal(frozenset(do)))
        for name, posterior in self.posteriors.items() if len(self.dos) > start else ():
            belief = posterior.at(self.dos[start:])
            self.beliefs[name] = Belief.join([self.beliefs[name], belief]) if start else belief

    def row(self, do: Setting) -> int:
        self.extend([do])
        return self._rows[frozenset(do.items())]

    def refine(self, scores: Sequence[Callable[[], Array]], radii: Sequence[float]) -> None:
        """Vary the leaders by each score, in ever smaller steps. Where sets aren't listed, vary those too."""
        sets, space, rng = self._sets, self._space, self._rng
        if not sets.complete:
            self._combine()
        for turn, radius in enumerate(radii if sets.complete else [0.3, 0.3, *radii]):
            fresh: list[Setting] = []
            for score in scores:
                leaders = self._leaders(score(), 2 if turn < len(radii) - 1 and score is scores[-1] else 1)
                for do in leaders:
                    fresh += space.near(do, frozenset(do), 4 + 10 * min(len(do), 6), radius, rng)
                if not sets.complete and turn < len(radii):
                    others = sets.neighbours(frozenset(leaders[0]))
                    for pick in rng.permutation(len(others))[: 10 // len(scores)]:
                        fresh += space.near(leaders[0], others[pick], 6, radius, rng)
            self.extend(fresh)

    def chances(self) -> dict[str, Array]:
        """The probability that each setting meets each limit. Without a measurement, none is claimed."""
        return {
            name: np.zeros(len(self.dos))
            if name in self.unmeasured
            else chance_within(limit, self.beliefs[name].mean, self.beliefs[name].sd)
            for name, limit in self.aim.limits.items()
        }

    def shortfall(self) -> Array:
        """How far each setting is from meeting every limit with its stated probability."""
        total = np.zeros(len(self.dos))
        for name, chance in self.chances().items():
            limit, mean = self.aim.limits[name], self.beliefs[name].mean
            # Far outside, the chance is 0 everywhere, and only the distance can guide.
            beyond = np.abs(mean - np.clip(mean, limit.low, limit.high)) / self.posteriors[name].prior.spread
            total += np.maximum(limit.probability - chance, 0) * (1 + 1e-3 * beyond)
        return total

    def merit(self) -> Array:
        """The order of recommendation: by the mean less a caution, among settings within the limits."""
        value = self.aim.sign * self.target.mean - self._caution(self.target.variance)
        shortfall = self.shortfall()
        unit = np.ptp(value) + self.posteriors[self.aim.target].prior.spread
        value = value - 1e-9 * unit * np.array([len(do) for do in self.dos])
        ranked = np.where(shortfall > 0, value.min() - unit * (1 + shortfall), value)
        return ranked - 2 * unit * (self._nearest(self._failed) < _TOO_NEAR)

    def gains(self, daring: float = 1.0) -> Array:
        """What a trial of each setting is expected to gain, in the target's units.

        Looking one trial ahead undervalues long shots. `daring` above 1 makes up for that.
        """
        if not self.aim.sign or self.unmeasured:
            return self._learning()
        value, assured = self.aim.sign * self.target.mean, self.shortfall() == 0
        best, variance = int(self.merit().argmax()), self.target.variance
        hope = np.where(assured, value + 2 * self.target.sd, -np.inf)
        watched = np.array([best, *(row for row in self._spaced(hope) if assured[row])])
        gains = np.zeros(len(value))
        if assured[best]:
            moves, own = self._outlook(self.aim.target).moves(self.target, self.target.take(watched))
            # A setting that would still be in doubt after the trial is that much harder to promote.
            others = value[watched] - self._caution(variance[watched] - moves**2)
            itself = value - self._caution(variance - own**2)
            merits = np.column_stack([others, np.where(assured, itself, -1e100)])
            gains = improvement(np.abs(merits[:, :1] - merits), daring * np.column_stack([moves, own]))
        return gains if assured.all() else gains + self._assuring(value, best, assured)

    def priority(self, gains: Array, most_cost: float, patient: bool = True) -> Array:
        """Gain per cost, for the settings that may be tried now; -inf for those that cost too much.

        If `patient`, possibly-optimal sets go first, and so does the setting that would be recommended.
        """
        costs = np.maximum(self.costs, self._space.least_cost)
        # Where nothing is left to gain, learn most.
        worth = (gains + 1e-9 * self.target.sd) / costs
        if self.aim.sign and patient:
            patience = min(1.0, ((3 + len(self._done) + len(self._pending)) / _PATIENCE) ** 2)
            favoured = np.array(self._promising)
            favoured[self.merit().argmax()] = True
            worth *= np.where(favoured, 1.0, patience)
        worth *= 1 - 0.98 * np.exp(-0.5 * (self._nearest(self._failed) / 0.15) ** 2)
        open_ = costs <= most_cost
        if (distinct := open_ & (self._nearest(self._pending, exact=True) > _TOO_NEAR)).any():
            open_ = distinct
        if (safe := open_ & (self.shortfall() == 0))[1:].any():
            open_ = safe
        else:
            worth *= np.prod([np.ones(len(worth)), *self.chances().values()], axis=0) + 1e-9
        return np.where(open_, worth, -np.inf)

    def _caution(self, variance: Array) -> Array:
        """What doubt takes off a setting's merit: little while it is small, and up to one sd.

        Of many wild guesses some look good by luck, and there the model is least to be trusted.
        """
        variance = np.maximum(variance, 0)
        return variance / (np.sqrt(variance) + self.posteriors[self.aim.target].prior.spread)

    def _combine(self) -> None:
        """Try the levers that do best alone together: the best two, the best three, and so on."""
        sets, merged, fresh = self._sets, Setting(), []
        for do in self._leaders(self.merit(), len(self.dos)):
            if do and sets.closed(list(do)[:1]) == do.keys():
                merged = {**do, **merged}
                if sets.allows(names := sets.reduced(frozenset(merged))):
                    fresh += self._space.near(merged, names, 4, 0.1, self._rng)
        self.extend(fresh)

    def _learning(self) -> Array:
        """The fall in the root mean variance of all intervention functions."""
        watched = self.target.take(np.unique(np.linspace(0, self._spread_out - 1, 3 * _WATCHED).astype(int)))
        moves, _ = self._outlook(self.aim.target).moves(self.target, watched)
        before = watched.variance.mean()
        return np.sqrt(before) - np.sqrt(np.maximum(before - (moves**2).mean(1), 0))

    def _assuring(self, value: Array, best: int, assured: Array) -> Array:
        """The gain from showing that a better setting, which is still in doubt, meets the limits."""
        spread = self.posteriors[self.aim.target].prior.spread
        prize = np.maximum(value - value[best] + 0.4 * self.target.sd, 0) if assured[best] else spread
        prize = prize * ~assured
        watched = self._spaced(prize * np.prod(list(self.chances().values()), axis=0))
        prizes = np.column_stack([np.tile(prize[watched], (len(value), 1)), prize])
        for name, limit in self.aim.limits.items():
            belief = self.beliefs[name]
            moves, own = self._outlook(name).moves(belief, belief.take(watched))
            prizes[:, :-1] *= chance_of_assurance(
                limit, belief.mean[watched], belief.variance[watched], moves
            )
            prizes[:, -1] *= chance_of_assurance(limit, belief.mean, belief.variance, own)
        return prizes.max(1)

    def _outlook(self, name: str) -> Outlook:
        if name not in self._outlooks:
            self._outlooks[name] = Outlook(self.posteriors[name], self._pending)
        return self._outlooks[name]

    def _nearest(self, dos: Sequence[Do], exact: bool = False) -> Array:
        """Each setting's distance to the nearest of `dos` that it contains or, if `exact`, matches."""
        nearest, sizes = np.full(len(self.dos), np.inf), np.array([len(do) for do in self.dos])
        for do in dos:
            distance = self._space.distance(do, self.dos)
            nearest = np.minimum(nearest, np.where(exact & (sizes != len(do)), np.inf, distance))
        return nearest

    def _spaced(self, score: Array) -> Array:
        """Rows of high score, thinning out down the ranking so that they aren't all neighbours."""
        ranks = np.arange(_WATCHED) + np.linspace(0, 1, _WATCHED) ** 2 * 0.5 * max(len(score) - _WATCHED, 0)
        return np.argsort(-score, kind="stable")[ranks[ranks < len(score)].astype(int)]

    def _leaders(self, score: Array, number: int) -> list[Setting]:
        """The best setting of each of the best sets."""
        leaders: dict[frozenset[str], Setting] = {}
        for row in np.argsort(-score, kind="stable"):
            leaders.setdefault(frozenset(self.dos[row]), self.dos[row])
            if len(leaders) == number:
                break
        return list(leaders.values())
