"""Causal Bayesian optimization: ask for a trial, run it, tell the result."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd

from causalgp.decision import advice
from causalgp.decision.advice import Recommendation
from causalgp.decision.design.observing import batch_wanted
from causalgp.decision.design.search import Aim, Search
from causalgp.decision.design.sets import Sets
from causalgp.decision.design.space import Space
from causalgp.decision.effects.api import Effect, as_graph, check_target
from causalgp.decision.effects.columns import known_levels, read_observations
from causalgp.decision.effects.estimates import interval
from causalgp.decision.ledger import Ledger
from causalgp.decision.levers import (
    Constraint,
    Lever,
    Limit,
    Observing,
    Value,
    check_rules,
    check_seed,
    count,
    non_negative,
)
from causalgp.decision.prior import Do
from causalgp.decision.surrogate.models import Models
from causalgp.decision.surrogate.residual import Posterior
from causalgp.decision.surrogate.sources import GraphSurrogate, Surrogate
from causalgp.decision.trial import Trial
from causalgp.errors import InputError, unknown_name
from causalgp.gp.threads import one_thread
from causalgp.graph.causal_graph import CausalGraph

if TYPE_CHECKING:
    from causalgp.decision.dynamic.study import DynamicStudy
    from causalgp.discovery.result import Discovery

SIGNS = {"minimize": -1, "maximize": 1, "learn": 0}
MOST_AT_ONCE = 200
_DARING = 1.6  # how much surprises are overstated when a trial is chosen
_TESTED = 0.1  # a trial within this share of the levers' ranges has tested a setting


class Study:
    """A search for the best intervention. What it suggests depends only on its arguments and its trials.

    Args:
        graph: The causal graph, or its text.
        levers: The variables that can be set. A trial sets some of them and leaves the rest alone.
        goal: "minimize" or "maximize" the target's mean, or "learn" it under every intervention.
        observations: A table of the undisturbed system, with a column for each variable.
        constraints: Linear rules on the levers.
        limits: Bounds on the means of other variables.
        surrogate: "dag-gp" shares what trials show among all sets of levers, and "causal-gp" doesn't.
            "plain-dag-gp" and "plain-gp" are the same without the observations' prior on the target.
        sets: The sets of levers to try: "minimal", "possibly-optimal", or a list of them.
        max_levers: The most levers that one trial may set.
        run_cost: The cost of any run, on top of its levers'.
        noise: The sd of the target between repeats of one trial. By default it is learned.
        worth: What a unit of the target is worth in units of cost. It decides if another run pays.
        observing: Says that more observations can be had, so that the study may ask for them.
        trials: Earlier trials, such as another study's `records`.
    """

    def __init__(
        self,
        graph: CausalGraph | str,
        target: str,
        levers: Mapping[str, Lever],
        goal: str = "minimize",
        *,
        observations: Any = None,
        constraints: Iterable[Constraint] = (),
        limits: Mapping[str, Limit] | None = None,
        surrogate: str | Surrogate = "dag-gp",
        sets: str | Iterable[Iterable[str]] = "minimal",
        max_levers: int | None = None,
        run_cost: float = 0.0,
        noise: float | None = None,
        worth: float | None = None,
        observing: Observing | None = None,
        trials: Iterable[Trial] = (),
        seed: int = 0,
    ) -> None:
        self.graph, self.target, self.seed = as_graph(graph), check_target(target), check_seed(seed)
        if not isinstance(goal, str) or goal not in SIGNS:
            raise unknown_name(goal, SIGNS, "the goals")
        self.constraints = tuple(constraints) if isinstance(constraints, Iterable) else (constraints,)
        check_rules(levers, self.constraints, limits or {}, observing)
        self.goal, self.limits = goal, dict(limits or {})
        self._outcomes = list(dict.fromkeys([target, *self.limits]))
        for name in self._outcomes:
            self.graph.effective(name, levers)
        self.levers = {name: levers[name] for name in self.graph.ordered(levers)}
        self._aim, self._observing = Aim(target, SIGNS[goal], self.limits), observing
        self._noise = {} if noise is None else {target: non_negative(noise, "noise")}
        self._worth = None if worth is None else non_negative(worth, "worth")
        self._space = Space(self.levers, self.constraints, run_cost)
        self._sets = Sets(self.graph, self._outcomes, self.levers, self.constraints, sets, max_levers)
        if not isinstance(surrogate, Surrogate):
            surrogate = GraphSurrogate(surrogate, self.graph, self.levers, self.seed)
        self._surrogate = surrogate
        self._adopt(read_observations(observations, self.graph, [target, *levers]), trials)

    @staticmethod
    def from_discovery(
        found: "Discovery",
        target: str,
        levers: Mapping[str, Lever],
        goal: str = "minimize",
        *,
        horizon: int = 1,
        at: Any = None,
        **options: Any,
    ) -> "DynamicStudy":
        """A study whose prior is a discovered model. `options` are those of `Study`.

        The levers are held in the `horizon` steps after `at`, by default the last row, and the target is
        read in the last of them.
        """
        from causalgp.decision.dynamic.study import DynamicStudy

        return DynamicStudy(found, target, levers, goal, horizon=horizon, at=at, **options)

    # Trials

    @overload
    def ask(self) -> Trial: ...
    @overload
    def ask(self, number: int) -> list[Trial]: ...
    def ask(self, number: int | None = None) -> Trial | list[Trial]:
        """The next trial, or a list of them. Each allows for all that are still pending."""
        if count(1 if number is None else number, "The number of trials") > MOST_AT_ONCE:
            raise InputError(f"Ask for at most {MOST_AT_ONCE} trials at a time, not {number}.")
        trials = [
            self._ledger.put(trial) for _ in range(int(number or 1)) if (trial := self._suggest(math.inf))
        ]
        return trials[0] if number is None else trials

    def tell(
        self,
        trial: Trial | int,
        outcomes: Any,
        *,
        do: Do | None = None,
        cost: float | None = None,
        time: Any = None,
    ) -> Trial:
        """Record what a trial measured: {name: value}, or the target's value alone.

        Give `do` if what was really set differs from what was asked. A trial that asks for observations
        takes their table.
        """
        known = self._ledger.get(trial)
        if known.status == "done":
            raise InputError(
                f"Trial {known.id} has a result. Use correct to change it, or add for a replicate."
            )
        if known.observe:
            self.observe(outcomes)
            return self._ledger.put(replace(known, status="done", cost=known.cost if cost is None else cost))
        return self.correct(known, do=do, outcomes=self._measured(outcomes), cost=cost, time=time)

    def add(self, do: Do, outcomes: Any, *, cost: float | None = None, time: Any = None) -> Trial:
        """Record a trial that the study didn't ask for. It may lie outside the levers' ranges."""
        trial = Trial(self._ledger.next_id, do, cost, "", "done", self._measured(outcomes), time)  # type: ignore[arg-type]
        return self._ledger.put(trial)

    def fail(self, trial: Trial | int) -> Trial:
        """Record that a trial gave no usable result. It still costs, and its neighbourhood is avoided."""
        return self._ledger.put(replace(self._ledger.get(trial), status="failed"))

    def correct(
        self,
        trial: Trial | int,
        *,
        do: Do | None = None,
        outcomes: Any = None,
        cost: float | None = None,
        time: Any = None,
    ) -> Trial:
        """Change a trial. `do` replaces its setting. `outcomes` updates its measurements; None erases one."""
        known = self._ledger.get(trial)
        if do is not None:
            usual = known.cost == self._space.cost(known.do)
            known = replace(known, do=self._ledger.setting(do), cost=None if usual else known.cost)
        if outcomes is not None:
            known = replace(known, status="done", outcomes={**known.outcomes, **self._measured(outcomes)})
        changes: dict[str, Any] = {
            name: value for name, value in (("cost", cost), ("time", time)) if value is not None
        }
        return self._ledger.put(replace(known, **changes))

    def observe(self, table: Any) -> None:
        """Add observations of the undisturbed system."""
        needed = [self.target, *self.levers]
        fresh = read_observations(table, self.graph, needed)
        if fresh.empty:
            raise InputError("The table of observations has no rows.")
        both = pd.concat([part for part in (self.observations, fresh) if len(part)], ignore_index=True)
        self._adopt(read_observations(both, self.graph, needed), self.records)

    def run(
        self,
        experiment: Callable[[dict[str, Value]], Any],
        budget: float,
        observe: Callable[[int], Any] | None = None,
    ) -> Recommendation | None:
        """Spend up to `budget` more on trials, and return `best()`, unless the goal is to learn.

        `experiment(do)` returns what `tell` takes, or None or NaN for a failure. If it raises, the trial
        is marked failed and the error goes on. `observe(rows)` returns a table of new observations.
        """
        left = non_negative(budget, "The budget") * (1 + 1e-12)
        while trial := self._suggest(left, may_observe=observe is not None):
            trial = self._ledger.put(trial)
            left -= max(trial.cost or 0, self._space.least_cost)
            try:
                result = observe(trial.observe) if observe and trial.observe else experiment(dict(trial.do))
                if trial.observe or not pd.Series(self._measured(result), dtype=object).isna().all():
                    self.tell(trial, result)
            finally:
                if self._ledger.get(trial).status == "pending":
                    self.fail(trial)
        return self.best() if self._aim.sign else None

    @property
    def records(self) -> tuple[Trial, ...]:
        """Every trial. A study made with `trials=records` goes on exactly as this one would."""
        return self._ledger.records

    @property
    def trials(self) -> pd.DataFrame:
        """One row a trial. `set` names the levers that were set; the other values were measured."""
        return self._ledger.table()

    @property
    def spent(self) -> float:
        """The cost of the trials that were run, failures included."""
        return sum(trial.cost or 0.0 for trial in self.records if trial.status != "pending")

    # Answers

    @one_thread()
    def predict(self, do: Do, outcome: str | None = None) -> Effect:
        """The mean of the target, or of another variable, under an intervention."""
        setting = self._ledger.setting(do)
        posterior = self._posterior(outcome or self.target, self.records, [setting])
        belief, outside = posterior.at([setting]), self._outside(posterior, setting)
        return Effect.of(belief.mean[0], belief.sd[0], outside, self._is_probability(outcome))

    @one_thread()
    def curve(self, lever: str, others: Do | None = None, outcome: str | None = None) -> pd.DataFrame:
        """Predictions along one lever, with `others` set too: `mean`, `sd`, `lower` and `upper`."""
        if lever not in self.levers:
            raise unknown_name(lever, self.levers, "the levers")
        values, rest = self.levers[lever].grid(101), self._ledger.setting(others or {})
        dos = [{**rest, lever: value} for value in values]
        belief = self._posterior(outcome or self.target, self.records, dos).at(dos)
        mean, lower, upper = interval(belief.mean, belief.sd, self._is_probability(outcome))
        columns = {"mean": mean, "sd": belief.sd, "lower": lower, "upper": upper}
        return pd.DataFrame(columns, pd.Index(values, name=lever))

    @one_thread()
    def best(self) -> Recommendation:
        """The setting to use if no more trials were run, and whether another is worth its cost."""
        search, row = self._recommend([trial for trial in self.records if trial.status != "pending"])
        outside = self._outside(search.posteriors[self.target], search.dos[row])
        return advice.recommendation(search, row, outside, self._worth, self._is_probability())

    @one_thread()
    def progress(self, most: int = 40) -> pd.DataFrame:
        """The recommendation before any trial and after each, or after `most` of them evenly spaced."""
        ran, rows = [trial for trial in self.records if trial.status != "pending"], []
        for size in np.unique(np.linspace(0, len(ran), count(most, "most") + 1).round().astype(int)):
            search, row = self._recommend(ran[:size])
            number, cost = ran[size - 1].id if size else 0, sum(trial.cost or 0.0 for trial in ran[:size])
            mean, sd = search.target.mean[row], search.target.sd[row]
            rows.append((number, cost, search.dos[row], interval(mean, sd, self._is_probability())[0], sd))
        return pd.DataFrame(rows, columns=["trial", "cost", "do", "mean", "sd"]).set_index("trial")

    @property
    def sets(self) -> pd.DataFrame:
        """The sets of levers in play; with more than five levers, a sample of them."""
        rows = [
            (
                self.graph.ordered(names),
                self._sets.possibly_optimal(names),
                self.graph.identifiable(self.target, names),
            )
            for names in self._sets.starting(np.random.default_rng(self.seed))
        ]
        return pd.DataFrame(rows, columns=["levers", "possibly_optimal", "identifiable"])

    def __repr__(self) -> str:
        return f"<Study to {self.goal} {self.target} by {', '.join(self.levers)}: {len(self.records)} trials>"

    def _repr_html_(self) -> str:
        lines = [repr(self)[1:-1], *(str(self.best()).splitlines() if self._aim.sign else ())]
        table = self.trials.to_html(max_rows=20, na_rep="", float_format="{:.4g}".format, border=0)
        text = "".join(f"<p>{escape(line)}</p>" for line in lines)
        return f'<div class="tex2jax_ignore mathjax_ignore">{text}{table if self.records else ""}</div>'

    # Inside

    def _adopt(self, observations: pd.DataFrame, trials: Iterable[Trial]) -> None:
        levels = known_levels(observations, self.levers, self._outcomes)
        ledger = Ledger(self.graph, self._outcomes, self._space, levels)
        ledger.load(trials)
        self.observations, self._ledger = observations, ledger
        self._models = Models(self.graph, self.levers, self._surrogate, observations, self._noise)

    def _measured(self, outcomes: Any) -> Any:
        return outcomes if isinstance(outcomes, Mapping | pd.Series) else {self.target: outcomes}

    def _posterior(self, outcome: str, trials: Sequence[Trial], asked: Sequence[Do] = ()) -> Posterior:
        if outcome not in self._outcomes and isinstance(self._surrogate, GraphSurrogate):
            self._ledger.check_outcome(outcome, asked)
        return self._models.posterior(outcome, trials, asked)

    def _is_probability(self, outcome: str | None = None) -> bool:
        return self._models.is_probability(outcome or self.target, self.records)

    def _search(self, trials: Sequence[Trial]) -> Search:
        posteriors = {name: self._posterior(name, trials) for name in self._outcomes}
        rng = np.random.default_rng([self.seed, len(trials)])
        unmeasured = self._models.unmeasured(self._outcomes, trials)
        return Search(self._aim, self._space, self._sets, posteriors, trials, unmeasured, rng)

    def _recommend(self, trials: Sequence[Trial]) -> tuple[Search, int]:
        if not self._aim.sign:
            raise InputError("A study whose goal is to learn has no best setting. Use predict or curve.")
        search = self._search(trials)
        search.refine([search.merit], (0.2, 0.1, 0.05, 0.02, 0.005))
        return search, advice.recommended(search, self._sets)

    @one_thread()
    def _suggest(self, most_cost: float, may_observe: bool = True) -> Trial | None:
        trials, number = self.records, self._ledger.next_id
        offer, waiting = self._observing, any(t.observe and t.status == "pending" for t in trials)
        if offer and may_observe and not waiting and max(offer.cost, self._space.least_cost) <= most_cost:
            luck = np.random.default_rng([self.seed, len(trials), 1]).random()
            if batch := batch_wanted(offer, self.observations, self.levers, number, luck):
                return batch
        search = self._search(trials)
        scores = [lambda: search.priority(search.gains(_DARING), most_cost)]
        search.refine([search.merit, *scores] if self._aim.sign else scores, (0.1, 0.02))
        priority = scores[0]()
        row = int(priority.argmax())
        if priority[row] == -np.inf:
            return None
        reason = advice.reason(search, row, search.gains()[row], trials, self._is_probability())
        return Trial(number, search.dos[row], reason=reason)

    def _outside(self, posterior: Posterior, do: Do) -> list[str]:
        near = [trial.do for trial in self.records if trial.status == "done" and trial.do.keys() == do.keys()]
        tested = (self._space.distance(do, near) < _TESTED * math.sqrt(len(do) or 1)).any()
        return [] if tested else posterior.prior.doubts(do)
