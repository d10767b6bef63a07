"""A study's trials, checked as they come in."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from numbers import Integral
from typing import Any, get_args

import pandas as pd

from causalgp.decision.design.space import Space
from causalgp.decision.effects.columns import check_numeric, check_value
from causalgp.decision.levers import Value, count, non_negative
from causalgp.decision.trial import Status, Trial
from causalgp.errors import InputError, unknown_name
from causalgp.graph.causal_graph import CausalGraph

MOST_TRIALS = 2000
_COLUMNS = ("status", "cost", "reason", "time", "set")


class Ledger:
    """`levels` has the names that a variable takes, or None if it is a number; others are open."""

    def __init__(
        self,
        graph: CausalGraph,
        outcomes: Iterable[str],
        space: Space,
        levels: Mapping[str, list[str] | None],
        context: Sequence[str],
        bounds: Mapping[str, tuple[float, float]],
    ) -> None:
        self._context, self._bounds = context, bounds
        self._graph, self._outcomes, self._space, self._levels = graph, set(outcomes), space, levels
        self._trials: dict[int, Trial] = {}

    @property
    def records(self) -> tuple[Trial, ...]:
        """Copies, in order, so that nothing done to them reaches the study."""
        return tuple(_copy(trial) for _, trial in sorted(self._trials.items()))

    @property
    def next_id(self) -> int:
        return max(self._trials, default=0) + 1

    def load(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            if not isinstance(trial, Trial):
                raise InputError("Give trials as another study's records. Enter a table's rows with add.")
            if count(trial.id, "A trial's number") in self._trials:
                raise InputError(f"Two trials have the number {trial.id}. Give one of them another.")
            # Old trials may use choices that were withdrawn, so only a change of case is taken for a typo.
            self.put(trial, likeness=1.0)

    def get(self, trial: Trial | int) -> Trial:
        number = trial.id if isinstance(trial, Trial) else trial
        if not isinstance(number, Integral) or number not in self._trials:
            raise InputError(f"This study has no trial {number!r}. Use add for a run that it didn't ask for.")
        return _copy(self._trials[number])

    def put(self, trial: Trial, likeness: float = 0.8) -> Trial:
        """Store a trial, new or changed. If anything is wrong with it, nothing changes."""
        if len(self._trials) >= MOST_TRIALS and trial.id not in self._trials:
            raise InputError(f"A study holds at most {MOST_TRIALS:,} trials. Enter replicates as their mean.")
        try:
            self._trials[trial.id] = self._checked(trial, likeness)
        except InputError as error:
            raise InputError(f"Trial {trial.id}: {error}") from None
        return self.get(trial.id)

    def setting(self, do: Any, likeness: float = 0.8) -> dict[str, Value]:
        values = self._values(do, "what is set", likeness)
        for name in self._outcomes.intersection(values):
            raise InputError(f"{name!r} is an outcome of the study, so it can't be set.")
        for name in filter(values.__contains__, self._context):
            raise InputError(f"{name!r} is context, so it can't be set. Give it in context=.")
        return values

    def conditions(self, context: Any, likeness: float = 0.8) -> dict[str, Value]:
        if isinstance(context, Mapping | pd.Series):
            for name in (name for name, _ in context.items() if name not in self._context):
                if not self._context:
                    raise InputError(f"The study has no context. Make it with context=[{name!r}].")
                raise unknown_name(name, self._context, "the context")
        return self._values(context, "the context", likeness, blanks=True)

    def check_outcome(self, name: str, dos: Iterable[Mapping[str, Value]]) -> None:
        """Refuse to predict a variable that is set, that holds names, or that has never been measured."""
        for do in dos:
            self._graph.effective(name, do)
        measured = list(self._earlier(name))
        if name not in self._levels and not measured:
            raise InputError(f"{name!r} has never been measured, so it can't be predicted.")
        check_numeric(name, self._levels.get(name) or [v for v in measured if isinstance(v, str)] or None)

    def check_observations(self, table: pd.DataFrame) -> None:
        for name in filter(table.__contains__, self._bounds):
            self._check_bounds(name, table[name].min(), "In the observations, ")
            self._check_bounds(name, table[name].max(), "In the observations, ")

    def table(self) -> pd.DataFrame:
        """One row a trial. `set` names the levers that were set; the other values were measured."""
        records = self.records
        facts = [(t.status, t.cost, t.reason, t.time, ", ".join(t.do)) for t in records]
        index = pd.Index([trial.id for trial in records], name="trial", dtype=int)
        about = pd.DataFrame(facts, index, _COLUMNS)
        rows = [{**trial.outcomes, **trial.context, **trial.do} for trial in records]
        names = self._graph.ordered(
            {*self._space.levers, *self._outcomes, *self._context, *(name for row in rows for name in row)}
        )
        about = about.rename(columns={name: f"trial {name}" for name in names})
        parts = [about.iloc[:, [0, 4]], pd.DataFrame(rows, index, names), about.iloc[:, [1, 3, 2]]]
        return pd.concat(parts, axis=1)

    def _checked(self, trial: Trial, likeness: float) -> Trial:
        if trial.status not in get_args(Status):
            raise unknown_name(trial.status, get_args(Status), "the status")
        do = self.setting(trial.do, likeness)
        outcomes = self._values(trial.outcomes, "what was measured", likeness, blanks=True)
        for name in [name for name in outcomes if name in do]:
            if (measured := outcomes.pop(name)) != do[name]:
                raise InputError(
                    f"{name!r} was set to {do[name]!r} but is reported as {measured!r}. "
                    "If that is what was really set, give it in do; else leave it out."
                )
        # Conditions may be reported with the results, as a row of a table has them.
        reported = {name: outcomes.pop(name) for name in self._context if name in outcomes}
        context = self.conditions(trial.context, likeness) | reported
        for name in filter(outcomes.__contains__, self._bounds):
            self._check_bounds(name, float(outcomes[name]))
        if trial.status == "done" and not outcomes and not trial.observe:
            raise InputError("It has no measurement. Give one, or mark the trial as failed.")
        cost = self._space.cost(do) if trial.cost is None else non_negative(trial.cost, "Its cost")
        return replace(trial, do=do, outcomes=outcomes, cost=cost, context=context)

    def _check_bounds(self, name: str, value: float, where: str = "") -> None:
        low, high = self._bounds[name]
        if value < low or value > high:
            raise InputError(
                f"{where}{name} = {value:g} is outside its bounds, {low:g} to {high:g}. "
                "Correct it, or widen the bounds."
            )

    def _values(self, given: Any, what: str, likeness: float, blanks: bool = False) -> dict[str, Value]:
        if not isinstance(given, Mapping | pd.Series):
            raise InputError(f"Give {what} as {{name: value}}, not {given!r}.")
        values = {}
        for name in self._graph.ordered(given.keys()):
            value = given[name]
            if not (blanks and pd.api.types.is_scalar(value) and pd.isna(value)):
                values[name] = check_value(name, value, self._known(name, value, likeness))
        return values

    def _known(self, name: str, value: Any, likeness: float) -> list[str] | None:
        """The names that the variable may take, among them `value` unless it looks like a typo."""
        if name in self._levels:
            levels = self._levels[name]
        else:
            levels = [] if isinstance(next(self._earlier(name), value), str) else None
        if levels is None or not isinstance(value, str) or value in levels:
            return levels
        levels = [*levels, *map(str, self._earlier(name))]
        alike = get_close_matches(
            value.strip().casefold(), [level.casefold() for level in levels], 1, likeness
        )
        return levels if alike else [*levels, value]

    def _earlier(self, name: str) -> Iterator[Value]:
        return (
            part[name]
            for t in self._trials.values()
            for part in (t.do, t.outcomes, t.context)
            if name in part
        )


def _copy(trial: Trial) -> Trial:
    return replace(trial, do=dict(trial.do), outcomes=dict(trial.outcomes), context=dict(trial.context))
