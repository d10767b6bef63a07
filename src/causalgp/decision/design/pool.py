"""A growing pool of legal settings, with what the surrogates believe of each and which is best."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from causalgp.decision.design.pareto import Hypervolume, undominated
from causalgp.decision.design.sets import Sets
from causalgp.decision.design.space import Setting, Space, distances
from causalgp.decision.levers import Limit
from causalgp.decision.prior import Do
from causalgp.decision.surrogate.belief import Belief, Posterior
from causalgp.decision.surrogate.residual import ResidualGP
from causalgp.decision.trial import Trial, describe
from causalgp.errors import InputError

Array = np.ndarray

TOO_NEAR = 0.02  # share of a lever's range within which two runs count as one
_NOTABLE = 60
_ELITE = 12  # settings whose differences are tried as steps


@dataclass(frozen=True)
class Aim:
    """A sign is 1 to maximise that target, -1 to minimise it and 0 to learn every intervention function."""

    signs: Mapping[str, int]
    limits: Mapping[str, Limit]

    @property
    def target(self) -> str:
        return next(iter(self.signs))

    @property
    def sign(self) -> int:
        return self.signs[self.target]


def no_room(context: Do) -> InputError:
    where = f" with {describe(context)}" if context else ""
    return InputError(f"No setting{where} meets the constraints, candidates and forbid together. Relax one.")


class Pool:
    """Nothing is known of the `unmeasured` outcomes, not even their scale. All settings share `context`."""

    def __init__(
        self,
        aim: Aim,
        space: Space,
        sets: Sets,
        posteriors: Mapping[str, Posterior],
        trials: Sequence[Trial],
        unmeasured: Collection[str],
        context: Do,
        rng: np.random.Generator,
        effort: float = 1.0,
    ) -> None:
        self.aim, self.space, self.sets, self.posteriors, self.rng = aim, space, sets, posteriors, rng
        self.unmeasured, self.context = unmeasured, context
        self.done, self.pending, failed = (
            [trial for trial in trials if trial.status == status and not trial.observe]
            for status in ("done", "pending", "failed")
        )
        # A later success shows that a failure was an accident.
        failures, successes = (space.places([trial.do for trial in some]) for some in (failed, self.done))
        self._failures = failures[~(distances(successes, failures, exact=False) < TOO_NEAR).any(0)]
        self.dos: list[Setting] = []
        self.beliefs: dict[str, Belief] = {}
        self.places = np.empty((0, len(space.levers)))
        self.costs, self.sizes, self.from_failure = np.empty((3, 0))
        self._rows: dict[frozenset, int] = {}
        self._seed = int(rng.integers(2**32))
        self.simulated = any(isinstance(posterior, ResidualGP) for posterior in posteriors.values())
        self._effort = effort * (1 if self.simulated else min(each.effort for each in posteriors.values()))
        self._fill()
        self.spread_out = len(self.dos)
        again = space.allowed(
            t.do for t in self._notable(effort) + self.pending if sets.allows(frozenset(t.do))
        )
        self.extend(again)
        self.tried = np.array([self._rows[frozenset(do.items())] for do in again], int)

    @property
    def target(self) -> Belief:
        return self.beliefs[self.aim.target]

    def believe(self, name: str, dos: Iterable[Do], pending: bool = False) -> Belief:
        """In the pool's context, and if `pending`, as if those trials had come out as predicted."""
        waiting = [{**trial.do, **trial.context} for trial in self.pending if pending]
        return self.posteriors[name].at([{**do, **self.context} for do in dos], waiting)

    def extend(self, dos: Iterable[Setting]) -> None:
        start = len(self.dos)
        for do in dos:
            if self._rows.setdefault(frozenset(do.items()), len(self.dos)) == len(self.dos):
                self.dos.append(do)
        if not (fresh := self.dos[start:]):
            return
        places = self.space.places(fresh)
        self.places = np.vstack([self.places, places])
        self.costs = np.append(self.costs, self.space.costs(fresh))
        self.sizes = np.append(self.sizes, list(map(len, fresh)))
        nearest = distances(places, self._failures, exact=False).min(1, initial=np.inf)
        self.from_failure = np.append(self.from_failure, nearest)
        for name in self.posteriors:
            belief = self.believe(name, fresh)
            self.beliefs[name] = self.beliefs[name].extended(belief) if start else belief

    def row(self, do: Setting) -> int:
        self.extend([do])
        return self._rows[frozenset(do.items())]

    # Ranking

    def chances(self) -> dict[str, Array]:
        """The probability that each setting meets each limit. Without a measurement, none is claimed."""
        return {
            name: self.beliefs[name].chance_within(limit.low, limit.high) * (name not in self.unmeasured)
            for name, limit in self.aim.limits.items()
        }

    def shortfall(self) -> Array:
        """How far each setting is from meeting every limit with its stated probability."""
        total = np.zeros(len(self.dos))
        for name, chance in self.chances().items():
            limit, mean = self.aim.limits[name], self.beliefs[name].mean
            # Far outside, the chance is 0 everywhere, and only the distance can guide.
            beyond = np.abs(mean - np.clip(mean, limit.low, limit.high)) / self.posteriors[name].spread
            total += np.maximum(limit.probability - chance, 0) * (1 + 1e-3 * beyond)
        return total

    def caution(self, variance: Array, name: str | None = None) -> Array:
        """What doubt takes off a setting's value: little while it is small, and up to one sd.

        Of many wild guesses some look good by luck, and there the model is least to be trusted.
        """
        variance = np.maximum(variance, 0)
        return variance / (np.sqrt(variance) + self.posteriors[name or self.aim.target].spread)

    def values(self) -> Array:
        """(settings, targets): the means less a caution, signed so that more is better."""
        beliefs = [(name, sign, self.beliefs[name]) for name, sign in self.aim.signs.items()]
        return np.column_stack([sign * b.mean - self.caution(b.sd**2, name) for name, sign, b in beliefs])

    def front(self) -> tuple[Array, Hypervolume]:
        """The rows of the best trade-offs, among the settings that come closest to the limits."""
        penalty, values = self.shortfall() + 1e9 * (self.from_failure < TOO_NEAR), self.values()
        rows = np.flatnonzero(penalty == penalty.min())
        rows = rows[undominated(values[rows])]
        least = np.array([0.1 * self.posteriors[name].spread for name in self.aim.signs])
        return rows, Hypervolume(values[rows], least, np.random.default_rng(self._seed))

    def merit(self) -> Array:
        """The order of recommendation, limits first. Of several targets, the one that fares worst counts."""
        value, spread = self.values()[:, 0], self.posteriors[self.aim.target].spread
        if len(self.aim.signs) > 1:
            shares = self.front()[1].standard(self.values())
            value, spread = shares.min(1) + 0.01 * shares.sum(1), 1.0
        value = value - 1e-9 * spread * self.sizes
        shortfall, unit = self.shortfall(), np.ptp(value) + spread
        ranked = np.where(shortfall > 0, value.min() - unit * (1 + shortfall), value)
        return ranked - 2 * unit * (self.from_failure < TOO_NEAR)

    # Searching

    def refine(self, scores: Sequence[Callable[[], Array]], radii: Sequence[float]) -> None:
        """Vary the leaders by each score, in ever smaller steps. Where sets aren't listed, vary those too."""
        sets, space, rng = self.sets, self.space, self.rng
        if sets.complete:
            self._carry_over()
        else:
            self._combine()
        for turn, radius in enumerate(radii if sets.complete else [0.3, 0.3, *radii]):
            fresh: list[Setting] = []
            for score in scores:
                order = np.argsort(-score(), kind="stable")
                wide = turn < len(radii) - 1 and score is scores[-1]
                leaders = self._leaders(order, 1 + wide, np.inf if self.simulated else 3 * radius)
                for do in leaders:
                    fresh += space.near(do, frozenset(do), self._steps(do), radius, rng)
                if not self.simulated and len(leaders[0]) > 1:
                    elite = [
                        self.dos[row] for row in order[:_ELITE] if self.dos[row].keys() == leaders[0].keys()
                    ]
                    fresh += space.crossed(elite, self._steps(leaders[0]), rng)
                if not sets.complete and turn < len(radii):
                    others = sets.neighbours(frozenset(leaders[0]))
                    for pick in rng.permutation(len(others))[: 10 // len(scores)]:
                        fresh += space.near(leaders[0], others[pick], 6, radius, rng)
            self.extend(fresh)

    def refine_front(self, most: int, radii: Sequence[float]) -> Array:
        """Vary settings all along the front, and give up to `most` rows of it."""
        for radius in [*radii, 0]:
            rows, volume = self.front()
            rows = rows[volume.subset(self.values()[rows], most)]
            dos = [self.dos[row] for row in rows if radius]
            self.extend(new for do in dos for new in self.space.near(do, frozenset(do), 8, radius, self.rng))
        return rows

    def _steps(self, do: Do) -> int:
        return 4 + round((10 if self.simulated else 5) * self._effort * min(len(do), 6))

    def _notable(self, effort: float) -> list[Trial]:
        """The done trials or, of many, the latest and the best in each target."""
        most = round(effort**2 * _NOTABLE)
        kept = set(range(len(self.done))[-most:])
        for name, sign in self.aim.signs.items():
            results = np.array([trial.outcomes.get(name, np.nan) for trial in self.done], float)
            kept.update(np.argsort(-sign * results)[:most].tolist())
        return [self.done[row] for row in sorted(kept)]

    def _fill(self) -> None:
        starts, space, dos = self.sets.starting(self.rng), self.space, []
        share = self._effort * (min(1.0, 8 / len(starts)) if self.simulated else 6 / len(starts))
        for names in starts:
            dos += space.sample_legal(names, round(share * (20 + 10 * min(len(names), 4))) + 4, self.rng)
        if not dos:
            raise no_room(self.context)
        self.extend(dos)

    def _carry_over(self) -> None:
        """Try the best setting's values in the other sets that share a lever with it."""
        best = self.dos[self.merit().argmax()]
        others = [s for s in self.sets.starting(self.rng) if s & best.keys() and s - best.keys()][:8]
        fresh = [do for names in others for do in self.space.sample(names, 10, self.rng)]
        self.extend(
            self.space.allowed(do | {name: best[name] for name in do if name in best} for do in fresh)
        )

    def _combine(self) -> None:
        """Try the levers that do best alone together: the best two, the best three, and so on."""
        sets, merged, fresh = self.sets, Setting(), []
        for do in self._leaders(np.argsort(-self.merit(), kind="stable"), len(self.dos), np.inf):
            if (own := do.keys() - sets.required) and sets.tied_to([min(own)]) == own:
                merged = {**do, **merged}
                if sets.allows(names := sets.reduced(frozenset(merged))):
                    fresh += self.space.near(merged, names, 4, 0.1, self.rng)
        self.extend(fresh)

    def _leaders(self, order: Array, number: int, apart: float) -> list[Setting]:
        """The first settings in this order that differ in their sets, or lie at least `apart`."""
        leaders: list[Setting] = []
        while len(order) and len(leaders) < number:
            leaders.append(self.dos[order[0]])
            order = order[distances(self.places[order], self.places[order[:1]])[:, 0] >= apart]
        return leaders
