"""From a study's trials to its next trial, its recommendation and its trade-offs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from causalgp.decision import advice
from causalgp.decision.design.choice import Choice
from causalgp.decision.design.pool import Aim, Pool, no_room
from causalgp.decision.design.sets import Sets
from causalgp.decision.design.space import Setting, Space, distances
from causalgp.decision.prior import Do
from causalgp.decision.surrogate.belief import Posterior
from causalgp.decision.surrogate.models import Models
from causalgp.decision.trial import Trial
from causalgp.errors import InputError

_TESTED = 0.1  # a trial within this share of the levers' ranges has tested a setting
_MOST_ON_FRONT = 30
# The sizes of the steps by which a search goes on, as shares of the ranges.
_COARSE = (0.1, 0.02)
_FINE = (0.2, 0.1, 0.05, 0.02, 0.005)
_FINEST = (0.2, 0.1, 0.05, 0.03, 0.015, 0.007, 0.003)


@dataclass(frozen=True)
class Optimizer:
    """`baseline` says whether doing nothing is an option."""

    aim: Aim
    space: Space
    sets: Sets
    models: Models
    baseline: bool
    seed: int

    def check_room(self) -> None:
        """Refuse rules that leave nothing to try."""
        rng = np.random.default_rng(self.seed)
        if not any(self.space.sample_legal(names, 50, rng) for names in self.sets.starting(rng) if names):
            raise no_room({})

    def pool(self, trials: Sequence[Trial], context: Do, held: Do | None = None, effort: float = 1.0) -> Pool:
        outcomes = list({**self.aim.signs, **self.aim.limits})
        posteriors = {name: self.models.posterior(name, trials, [context]) for name in outcomes}
        space, rng = (
            self.space.holding({**context, **(held or {})}),
            np.random.default_rng([self.seed, len(trials)]),
        )
        unmeasured = self.models.unmeasured(outcomes, trials)
        return Pool(self.aim, space, self.sets, posteriors, trials, unmeasured, context, rng, effort)

    def suggest(
        self, trials: Sequence[Trial], number: int, context: Do, held: Do, most_cost: float
    ) -> Trial | None:
        pool = self.pool(trials, context, held)
        choice = Choice(pool)
        scores = [lambda: choice.priority(most_cost)]
        if pool.simulated:
            pool.refine([pool.merit, *scores] if self.aim.sign else scores, _COARSE)
        elif self.aim.sign and not choice.filling:
            # Improvement peaks narrowly beside the best settings, where a sample of the space misses it.
            pool.refine([pool.merit], (0.03,))
            pool.refine(scores, _FINEST if len(self.aim.signs) == 1 else _COARSE)
        priority = scores[0]()
        row = int(priority.argmax())
        if priority[row] == -np.inf:
            return None
        return Trial(
            number, pool.dos[row], reason=advice.reason(pool, choice, row, trials), context=dict(context)
        )

    def recommend(
        self, trials: Sequence[Trial], context: Do, before: Sequence[Setting] = ()
    ) -> tuple[Pool, int]:
        """The search is rough if it can go on from the settings that were recommended just `before`."""
        if not self.aim.sign:
            raise InputError("A study whose goal is to learn has no best setting. Use predict or curve.")
        pool = self.pool(
            [trial for trial in trials if trial.status != "pending"], context, None, 0.3 if before else 1
        )
        pool.extend(before)
        if len(self.aim.signs) > 1:
            pool.refine_front(_MOST_ON_FRONT // 3, _COARSE)
        pool.refine([pool.merit], _COARSE if before else _FINE if pool.simulated else _FINEST)
        return pool, advice.recommended(pool)

    def replay(
        self, trials: Sequence[Trial], sizes: Sequence[int], context: Do
    ) -> Iterator[tuple[Pool, int]]:
        """The recommendation after each of these growing numbers of the first trials."""
        past, before = replace(self, models=self.models.replaying()), list[Setting]()
        for size in sizes:
            whole = size == len(trials)
            pool, row = (
                self.recommend(trials, context) if whole else past.recommend(trials[:size], context, before)
            )
            before = [pool.dos[row]]
            yield pool, row

    def front(self, trials: Sequence[Trial], context: Do) -> pd.DataFrame:
        pool, _ = self.recommend(trials, context)
        rows = pool.refine_front(_MOST_ON_FRONT, _FINE)
        rows = rows[np.argsort(-pool.values()[rows, 0])][
            : 0 if pool.unmeasured or pool.shortfall()[rows].any() else None
        ]
        dos = [pool.dos[row] for row in rows]
        table = pd.DataFrame(dos, columns=list(self.space.levers))
        for name in self.aim.signs:
            belief = pool.beliefs[name].take(rows)
            table[name], table[f"{name} lower"], table[f"{name} upper"] = belief.mean, *belief.interval()
        run = {frozenset(trial.do.items()): trial.id for trial in pool.done}
        table["trial" if "trial" not in table else "trial id"] = pd.array(
            [run.get(frozenset(do.items())) for do in dos], "Int64"
        )
        return table

    def outside(self, posterior: Posterior, trials: Sequence[Trial], do: Do, context: Do) -> list[str]:
        """How a setting goes beyond the data, unless a trial has been near it."""
        alike = [trial.do for trial in trials if trial.status == "done" and trial.do.keys() == do.keys()]
        others = do.keys() - self.space.levers.keys()
        alike = [other for other in alike if all(other[name] == do[name] for name in others)]
        gaps = distances(self.space.places([do]), self.space.places(alike))
        return [] if (gaps < _TESTED * math.sqrt(len(do) or 1)).any() else posterior.doubts({**do, **context})
