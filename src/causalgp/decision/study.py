"""Causal Bayesian optimization: ask for a trial, run it, tell the result."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from html import escape
from statistics import median_low, mode
from typing import Any, overload

import numpy as np
import pandas as pd

from causalgp.decision import advice, arguments
from causalgp.decision.advice import Recommendation
from causalgp.decision.arguments import SIGNS as SIGNS
from causalgp.decision.design.candidates import read_candidates
from causalgp.decision.design.forbidden import Forbidden
from causalgp.decision.design.observing import batch_wanted
from causalgp.decision.design.pool import Aim
from causalgp.decision.design.sets import Sets
from causalgp.decision.design.space import Space
from causalgp.decision.effects.api import Effect, as_graph
from causalgp.decision.effects.columns import known_levels, read_observations
from causalgp.decision.ledger import Ledger
from causalgp.decision.levers import (
    Constraint,
    Lever,
    Limit,
    Observing,
    Value,
    check_levers,
    check_rules,
    check_seed,
    count,
    non_negative,
)
from causalgp.decision.optimizer import Optimizer
from causalgp.decision.prior import Do
from causalgp.decision.surrogate.belief import Posterior
from causalgp.decision.surrogate.models import Models
from causalgp.decision.surrogate.sources import GraphSurrogate, Surrogate
from causalgp.decision.trial import Trial
from causalgp.errors import InputError, unknown_name
from causalgp.gp.threads import one_thread
from causalgp.graph.causal_graph import CausalGraph
lazy from causalgp.decision.dynamic.horizon import Horizon
lazy from causalgp.discovery.result import Discovery

MOST_AT_ONCE = 200


class Study:
    """A search for the best intervention. What it suggests depends only on its arguments and its trials.

    Args:
        graph: The causal graph, or its text. Without one, every lever is set and acts on every outcome.
        target: The outcome to improve, or several as {name: goal}.
        levers: The variables that can be set. A trial sets some of them and leaves the rest alone.
        goal: "minimize" (the default) or "maximize" the target's mean, or "learn" it at every setting.
        observations: A table of the undisturbed system, with a column for each variable.
        constraints: Linear rules on the levers.
        forbid: Combinations that must not be run, such as "Solvent=DCM and Temp>40".
        candidates: A table of the combinations that may be run. `levers` can be read from it.
        limits: Bounds on the means of other variables, which the recommendation must meet.
        bounds: What an outcome can be at all, as {name: (low, high)}.
        context: Conditions that are known before a run, and not ours to set.
        surrogate: "dag-gp" shares what trials show among all sets of levers, and "causal-gp" doesn't.
            "plain-dag-gp" and "plain-gp" are the same without the observations' prior on the target.
        sets: The sets of levers to try: "minimal", "possibly-optimal", or a list of them.
        max_levers: The most levers that one trial may set.
        run_cost: The cost of any run, on top of its levers'.
        noise: The sd of the target between repeats of one trial, or {name: sd}. By default it is learned.
        worth: What a unit of the target is worth in units of cost. It decides if another run pays.
        observing: Says that more observations can be had, so that the study may ask for them.
        trials: Earlier trials, such as another study's `records`.
    """

    def __init__(
        self,
        graph: CausalGraph | str | None = None,
        target: str | Mapping[str, str] | None = None,
        levers: Mapping[str, Lever] | None = None,
        goal: str | None = None,
        *,
        observations: Any = None,
        constraints: Iterable[Constraint] = (),
        forbid: Iterable[str] = (),
        candidates: Any = None,
        limits: Mapping[str, Limit] | None = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        context: Iterable[str] = (),
        surrogate: str | Surrogate = "dag-gp",
        sets: str | Iterable[Iterable[str]] = "minimal",
        max_levers: int | None = None,
        run_cost: float = 0.0,
        noise: float | Mapping[str, float] | None = None,
        worth: float | None = None,
        observing: Observing | None = None,
        trials: Iterable[Trial] = (),
        seed: int = 0,
    ) -> None:
        self.targets, self.seed = arguments.read_targets(target, goal), check_seed(seed)
        self.target, self.goal = next(iter(self.targets.items()))
        self.constraints, self.forbid, self.context = map(arguments.as_tuple, (constraints, forbid, context))
        self.bounds, self.candidates = arguments.read_bounds(bounds), None
        if candidates is not None:
            if levers is not None:
                check_levers(levers)
            others = [*self.targets, *(limits or ()), *self.bounds, *self.context]
            self.candidates, levers = read_candidates(candidates, levers, others)
        check_rules(levers, self.constraints, limits or {}, observing)
        assert levers is not None
        self.limits, self._observing = dict(limits or {}), observing
        self._outcomes = list({**self.targets, **self.limits})
        if graph is None:
            self.graph = arguments.implied_graph([*levers, *self.context], [*self._outcomes, *self.bounds])
        else:
            self.graph = as_graph(graph)
        for name in [*self._outcomes, *self.bounds]:
            self.graph.effective(name, levers)
        self.levers = {name: levers[name] for name in self.graph.ordered(levers)}
        self._modelled = arguments.given_context(
            self.graph, self.context, levers, [*self._outcomes, *self.bounds]
        )
        self._noise = arguments.read_noise(noise, self._outcomes)
        self._worth = None if worth is None else non_negative(worth, "worth")
        rules = [Forbidden.parse(text, self.levers, self.context) for text in self.forbid]
        self._space = Space(self.levers, self.constraints, run_cost, rules, self.candidates)
        self._sets = sets if isinstance(sets, str) else arguments.as_tuple(sets)
        self._max_levers = len(levers) if max_levers is None else count(max_levers, "max_levers")
        self._graphless = graph is None
        if not isinstance(surrogate, Surrogate):
            surrogate = GraphSurrogate(surrogate, self._modelled, self.levers, self.seed)
        self._surrogate = surrogate
        self._adopt(read_observations(observations, self.graph, [self.target, *levers]), trials)
        if rules or candidates is not None:
            self._optimizer.check_room()

    @staticmethod
    def from_discovery(
        found: Discovery,
        target: str | Mapping[str, str],
        levers: Mapping[str, Lever],
        goal: str | None = None,
        *,
        horizon: int = 1,
        at: Any = None,
        **options: Any,
    ) -> DynamicStudy:
        """A study whose prior is a discovered model. `options` are those of `Study`.

        The levers are held in the `horizon` steps after `at`, by default the last row, and the target is
        read in the last of them.
        """
        for name in sorted(options.keys() & {"graph", "observations", "observing", "surrogate", "context"}):
            if options.pop(name) != () if name == "context" else True:
                raise InputError(f"A study from a discovery takes no {name}: the model stands in for it.")
        targets = arguments.read_targets(target, goal)
        outcomes = [*targets, *(options.get("limits") or ())]
        window = Horizon(found, outcomes, levers, horizon, at, check_seed(options.get("seed", 0)))
        return DynamicStudy(window, targets, **options)

    # Trials

    @overload
    def ask(self, *, context: Do | None = None) -> Trial: ...
    @overload
    def ask(self, number: int, *, context: Do | None = None) -> list[Trial]: ...
    def ask(self, number: int | None = None, *, context: Do | None = None) -> Trial | list[Trial]:
        """The next trial, or a batch of them. Each allows for all that are still pending."""
        if count(1 if number is None else number, "The number of trials") > MOST_AT_ONCE:
            raise InputError(f"Ask for at most {MOST_AT_ONCE} trials at a time, not {number}.")
        conditions, trials, shared = self._conditions(context, typical=False), [], dict[str, Value]()
        for _ in range(int(number or 1)):
            if trial := self._suggest(math.inf, conditions, shared):
                trials.append(self._ledger.put(trial))
                shared |= {name: value for name, value in trial.do.items() if self.levers[name].shared}
        return trials[0] if number is None else trials

    def tell(
        self,
        trial: Trial | int,
        outcomes: Any,
        *,
        do: Do | None = None,
        cost: float | None = None,
        time: Any = None,
        context: Do | None = None,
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
        return self.correct(
            known, do=do, outcomes=self._measured(outcomes), cost=cost, time=time, context=context
        )

    def add(
        self, do: Do, outcomes: Any, *, cost: float | None = None, time: Any = None, context: Do | None = None
    ) -> Trial:
        """Record a trial that the study didn't ask for. It may lie outside the levers' ranges."""
        trial = Trial(self._ledger.next_id, do, cost, "", "done", self._measured(outcomes), time)  # type: ignore[arg-type]
        return self._ledger.put(trial if context is None else replace(trial, context=context))  # type: ignore[arg-type]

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
        context: Do | None = None,
    ) -> Trial:
        """Change a trial. `do` replaces its setting. The rest update it, and None erases a result."""
        known = self._ledger.get(trial)
        if do is not None:
            usual = known.cost == self._space.cost(known.do)
            known = replace(known, do=self._ledger.setting(do), cost=None if usual else known.cost)
        if context is not None:
            known = replace(known, context=known.context | self._ledger.conditions(context))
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
        context: Callable[[], Do] | None = None,
    ) -> Recommendation | None:
        """Spend up to `budget` more on trials, and return `best()`, unless the goal is to learn.

        `experiment(do)` returns what `tell` takes, or None or NaN for a failure. If it raises, the trial
        is marked failed and the error goes on. `observe(rows)` returns a table of new observations.
        `context()` returns the conditions of the next run, and `experiment` gets them along with `do`.
        """
        if not callable(context) and (self.context or context is not None):
            raise InputError("Give run a context: a function that returns the conditions of the next run.")
        left = non_negative(budget, "The budget") * (1 + 1e-12)
        while trial := self._suggest(
            left, self._conditions(context and context(), typical=False), {}, observe is not None
        ):
            trial = self._ledger.put(trial)
            left -= max(trial.cost or 0, self._space.least_cost)
            try:
                result = (
                    observe(trial.observe)
                    if observe and trial.observe
                    else experiment(trial.do | trial.context)
                )
                if trial.observe or not pd.Series(self._measured(result), dtype=object).isna().all():
                    self.tell(trial, result)
            finally:
                if self._ledger.get(trial).status == "pending":
                    self.fail(trial)
        return self.best() if SIGNS[self.goal] else None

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
    def predict(self, do: Do, outcome: str | None = None, *, context: Do | None = None) -> Effect:
        """The mean of the target, or of another variable, under an intervention."""
        setting, conditions, trials = self._ledger.setting(do), self._conditions(context), self.records
        posterior = self._posterior(outcome or self.target, [setting | conditions])
        outside = self._optimizer.outside(posterior, trials, setting, conditions)
        return advice.effect_at(posterior.at([setting | conditions]), 0, outside)

    @one_thread()
    def curve(
        self, lever: str, others: Do | None = None, outcome: str | None = None, *, context: Do | None = None
    ) -> pd.DataFrame:
        """Predictions along one lever, with `others` set too: `mean`, `sd`, `lower` and `upper`."""
        if lever not in self.levers:
            raise unknown_name(lever, self.levers, "the levers")
        values, rest = (
            self.levers[lever].grid(101),
            self._ledger.setting(others or {}) | self._conditions(context),
        )
        dos = [{**rest, lever: value} for value in values]
        belief = self._posterior(outcome or self.target, dos[:1]).at(dos)
        lower, upper = belief.interval()
        columns = {"mean": belief.mean, "sd": belief.sd, "lower": lower, "upper": upper}
        return pd.DataFrame(columns, pd.Index(values, name=lever))

    @one_thread()
    def best(self, *, context: Do | None = None) -> Recommendation:
        """The setting to use if no more trials were run, and whether another is worth its cost."""
        optimizer, trials = self._optimizer, self.records
        pool, row = optimizer.recommend(trials, self._conditions(context))
        outside = optimizer.outside(pool.posteriors[self.target], trials, pool.dos[row], pool.context)
        return advice.recommendation(pool, row, outside, self._worth, optimizer.baseline)

    @one_thread()
    def front(self, *, context: Do | None = None) -> pd.DataFrame:
        """Up to 30 of the best trade-offs that meet the limits, from the best in the first target on.

        It has a column for each lever, each target's mean and 95% interval, and the `trial` that ran it.
        """
        return self._optimizer.front(self.records, self._conditions(context))

    @one_thread()
    def progress(self, most: int = 40, *, context: Do | None = None) -> pd.DataFrame:
        """The recommendation before any trial and after each, or after `most` of them evenly spaced.

        Each stage goes on from the one before, so it can differ a little from what `best` gave then.
        """
        ran, rows = [trial for trial in self.records if trial.status != "pending"], []
        sizes = np.unique(np.linspace(0, len(ran), count(most, "most") + 1).round().astype(int)).tolist()
        for size, (pool, row) in zip(sizes, self._optimizer.replay(ran, sizes, self._conditions(context))):
            number, cost = ran[size - 1].id if size else 0, sum(trial.cost or 0.0 for trial in ran[:size])
            then = advice.effect_at(pool.target, row)
            rows.append((number, cost, pool.dos[row], then.mean, then.sd, then.lower, then.upper))
        return pd.DataFrame(rows, columns=["trial", "cost", "do", "mean", "sd", "lower", "upper"]).set_index(
            "trial"
        )

    @property
    def sets(self) -> pd.DataFrame:
        """The sets of levers in play; with more than five levers to choose among, a sample of them."""
        sets = self._optimizer.sets
        rows = [
            (
                self.graph.ordered(names),
                sets.possibly_optimal(names),
                self.graph.identifiable(self.target, names),
            )
            for names in sets.starting(np.random.default_rng(self.seed))
        ]
        return pd.DataFrame(rows, columns=["levers", "possibly_optimal", "identifiable"])

    @property
    def always_set(self) -> tuple[str, ...]:
        """The levers that every suggestion sets."""
        return self.graph.ordered(self._optimizer.sets.required)

    def __repr__(self) -> str:
        aims = " and ".join(f"{goal} {name}" for name, goal in self.targets.items())
        return f"<Study to {aims} by {', '.join(self.levers)}: {len(self.records)} trials>"

    def _repr_html_(self) -> str:
        lines = [repr(self)[1:-1], *(str(self.best()).splitlines() if SIGNS[self.goal] else ())]
        table = self.trials.to_html(max_rows=20, na_rep="", float_format="{:.4g}".format, border=0)
        text = "".join(f"<p>{escape(line)}</p>" for line in lines)
        return f'<div class="tex2jax_ignore mathjax_ignore">{text}{table if self.records else ""}</div>'

    # Inside

    def _adopt(self, observations: pd.DataFrame, trials: Iterable[Trial]) -> None:
        bounds = {name: arguments.closed(ends, name) for name, ends in self.bounds.items()}
        levels = known_levels(observations, self.levers, [*self._outcomes, *bounds])
        ledger = Ledger(self.graph, self._outcomes, self._space, levels, self.context, bounds)
        ledger.check_observations(observations)
        ledger.load(trials)
        # A lever with no observations and no causes takes no value when it is left alone.
        valueless = [
            name
            for name in self.levers
            if isinstance(self._surrogate, GraphSurrogate)
            and not (self.graph.parents(name) or (name in observations and observations[name].notna().any()))
        ]
        required = self.levers if self._graphless else valueless
        # A cap on the levers of a trial says that they can be left alone after all.
        required = list(required) if len(required) <= self._max_levers else []
        sets = Sets(self.graph, self._outcomes, self._space, required, self._sets, self._max_levers)
        signs = {name: SIGNS[goal] for name, goal in self.targets.items()}
        models = Models(
            self._modelled, self.levers, self._surrogate, observations, signs, self._noise, bounds
        )
        baseline = not valueless or sets.allows(frozenset())
        self._optimizer = Optimizer(Aim(signs, self.limits), self._space, sets, models, baseline, self.seed)
        self.observations, self._ledger = observations, ledger

    def _measured(self, outcomes: Any) -> Any:
        return outcomes if isinstance(outcomes, Mapping | pd.Series) else {self.target: outcomes}

    def _conditions(self, context: Do | None, typical: bool = True) -> dict[str, Value]:
        """The context. If `typical`, what isn't given takes the middle or commonest value so far."""
        given = self._ledger.conditions({} if context is None else context)
        for name in (name for name in self.context if name not in given):
            if not typical:
                raise InputError(f"The run depends on {name!r}. Give its value in context.")
            seen = [trial.context[name] for trial in self.records if name in trial.context]
            if seen := seen or list(self.observations.get(name, pd.Series()).dropna()):
                given[name] = mode(seen) if isinstance(seen[0], str) else median_low(seen)
        return given

    def _posterior(self, outcome: str, asked: Sequence[Do] = ()) -> Posterior:
        if outcome not in self._outcomes and isinstance(self._surrogate, GraphSurrogate):
            self._ledger.check_outcome(outcome, asked)
        return self._optimizer.models.posterior(outcome, self.records, asked)

    @one_thread()
    def _suggest(self, most_cost: float, context: Do, held: Do, may_observe: bool = True) -> Trial | None:
        trials, number = self.records, self._ledger.next_id
        offer, waiting = self._observing, any(t.observe and t.status == "pending" for t in trials)
        if offer and may_observe and not waiting and max(offer.cost, self._space.least_cost) <= most_cost:
            uniform = np.random.default_rng([self.seed, len(trials), 1]).random()
            if batch := batch_wanted(offer, self.observations, self.levers, number, uniform):
                return batch
        return self._optimizer.suggest(trials, number, context, held, most_cost)


class DynamicStudy(Study):
    """A study of what to do at `time`. `Study.from_discovery` makes one.

    A trial's `time` is the last step before its levers were set. Without one, it is the study's.
    """

    def __init__(
        self, window: Horizon, targets: Mapping[str, str], trials: Iterable[Trial] = (), **options: Any
    ):
        self._window, self._options = window, options
        self.found, self.horizon, self.time, self.earlier = (
            window.found,
            window.steps,
            window.time,
            window.earlier,
        )
        options = options | {"bounds": window.bounds | arguments.read_bounds(options.get("bounds"))}
        super().__init__(
            window.graph, targets, window.levers, surrogate=window.surrogate, trials=trials, **options
        )
        for trial in self.records:
            window.rollout.step_of(trial)

    def add(self, do: Do, outcomes: Any, *, time: Any = None, **details: Any) -> Trial:
        self._window.check(Trial(self._ledger.next_id, self._ledger.setting(do), time=time))
        return super().add(do, outcomes, time=time, **details)

    def correct(self, trial: Trial | int, *, do: Do | None = None, time: Any = None, **details: Any) -> Trial:
        self._window.check(Trial(self._ledger.get(trial).id, self._ledger.setting(do or {}), time=time))
        return super().correct(trial, do=do, time=time, **details)

    def observe(self, table: Any) -> None:
        raise InputError("This study learns from the record. Use study = study.update(new_rows).")

    def update(self, new_rows: Any) -> DynamicStudy:
        """The study at the end of a longer record. Its trials stay, and age."""
        return self._following(self._window.updated(new_rows, self.records))

    def advance(self, do: Do | None = None, outcomes: Any = None) -> DynamicStudy:
        """The study of the next horizon, once `do` (by default the best setting) has been held in this one.

        `outcomes` are what was measured at its end, if it has been run. Otherwise the study's own
        expectations stand in, so that what the trials have shown carries over.
        """
        held = self._ledger.setting(self.best().do if do is None else do)
        measured = {} if outcomes is None else self._measured(outcomes)
        window = self._window.advanced(
            held, measured, self.records, lambda name: self.predict(held, name).mean
        )
        return self._following(window)

    @one_thread()
    def best(self, *, context: Do | None = None) -> Recommendation:
        """The setting to use at the study's time, with notes on what it hangs on."""
        return self._window.annotated(super().best(context=context), self._optimizer, self.records)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, for {self._window}>"

    def _suggest(self, most_cost: float, context: Do, held: Do, may_observe: bool = True) -> Trial | None:
        """A hidden cause can fake any edge in a log, so the first trial tests the advice itself."""
        do = {} if self.records or self.goal == "learn" else self.best().do
        if do and self._space.cost(do) <= most_cost:
            return Trial(1, do, reason="Tests the best setting, whose gain so far rests on the log alone.")
        return super()._suggest(most_cost, context, held, may_observe)

    def _following(self, window: Horizon) -> DynamicStudy:
        trials = [
            replace(trial, time=self.time) if trial.time is None and trial.status != "pending" else trial
            for trial in self.records
        ]
        return DynamicStudy(window, self.targets, trials, **self._options)
