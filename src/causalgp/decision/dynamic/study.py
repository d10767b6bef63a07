"""From a discovered model to the action that works now, and on to the next one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalgp.analysis.forecasting import check_steps
from causalgp.analysis.words import stamp
from causalgp.decision.advice import Recommendation
from causalgp.decision.dynamic.directions import direction_notes
from causalgp.decision.dynamic.prior import DynamicPrior, DynamicSurrogate
from causalgp.decision.dynamic.reach import delays, links, study_graph
from causalgp.decision.dynamic.rollout import Rollout
from causalgp.decision.levers import Lever, check_seed
from causalgp.decision.prior import Do
from causalgp.decision.study import Study
from causalgp.decision.trial import Trial
from causalgp.discovery.fitting import LEAST_ROWS
from causalgp.discovery.result import Discovery
from causalgp.discovery.updating import updated
from causalgp.errors import InputError
from causalgp.gp.threads import one_thread
from causalgp.scm.drivers import as_columns
from causalgp.scm.simulation import Action

LONGEST_HORIZON = 200
_FADED = 0.5  # a trial's age from which it is worth saying that it counts for less


class DynamicStudy(Study):
    """A study of what to do at `time`. `Study.from_discovery` makes one.

    A trial's `time` is the last step before its levers were set. Without one, it is the study's.
    """

    def __init__(
        self,
        found: Discovery,
        target: str,
        levers: Mapping[str, Lever],
        goal: str = "minimize",
        *,
        horizon: int = 1,
        at: Any = None,
        earlier: Iterable[Action] = (),
        trials: Iterable[Trial] = (),
        **options: Any,
    ) -> None:
        if not isinstance(found, Discovery):
            raise InputError(
                f"Give the result of discover for one record, not a {type(found).__name__}. "
                "Of a group's, give one of its .subjects."
            )
        for name in sorted(options.keys() & {"graph", "observations", "observing", "surrogate"}):
            raise InputError(f"A study from a discovery takes no {name}: the model stands in for it.")
        self.found, self.horizon = found, check_steps(horizon, "horizon", LONGEST_HORIZON)
        self._at, self.earlier, self._options = at, tuple(earlier), options
        timeline, target = found.model.panel.timeline, found.model.name(target, "the target")
        row = -1 if at is None else timeline.row_at(at)
        self.time = timeline.after(row, len(self.earlier))[-1] if self.earlier else timeline.index[row]
        first, seed = int(found.model.steps[row]), check_seed(options.get("seed", 0))
        start, chosen = first + len(self.earlier), dict(enumerate(self.earlier, first + 1))
        self._rollout = Rollout(found.model, target, start, self.horizon, seed, chosen)
        outcomes = [target, *(found.model.name(name, "the limits") for name in options.get("limits") or ())]
        _check_levers(self._rollout, levers, outcomes)
        graph = study_graph(found.model, start, self.horizon, levers, outcomes)
        surrogate = DynamicSurrogate(self._rollout, levers)
        super().__init__(graph, target, levers, goal, surrogate=surrogate, trials=trials, **options)
        for trial in self.records:
            self._rollout.step_of(trial)

    def add(self, do: Do, outcomes: Any, *, time: Any = None, **details: Any) -> Trial:
        self._rollout.step_of(Trial(self._ledger.next_id, {}, time=time))
        self._rollout.columns(self._ledger.setting(do))
        return super().add(do, outcomes, time=time, **details)

    def correct(self, trial: Trial | int, *, do: Do | None = None, time: Any = None, **details: Any) -> Trial:
        self._rollout.step_of(replace(self._ledger.get(trial), time=time))
        self._rollout.columns(self._ledger.setting(do or {}))
        return super().correct(trial, do=do, time=time, **details)

    def observe(self, table: Any) -> None:
        raise InputError("This study learns from the record. Use study = study.update(new_rows).")

    def update(self, new_rows: Any) -> "DynamicStudy":
        """The study at the end of a longer record. Its trials stay, and age."""
        return self._following(
            Discovery(*updated(self.found.model, self.found.settings, new_rows, self._held())), None, ()
        )

    def _held(self) -> dict[str, set[int]]:
        """The steps at which each lever was set, which say nothing of what it does when left alone."""
        found, rollout, held = self.found, self._rollout, defaultdict[str, set[int]](set)
        for step, action in rollout.earlier.items():
            for column in action.held:
                held[column].add(step)
        for trial in self.records:
            first = rollout.step_of(trial) + 1
            for column in rollout.columns(trial.do) if trial.status != "pending" else ():
                held[column].update(range(first, first + self.horizon))
        for name in self.levers:  # and the rows that earlier updates left out
            for column in found.model.panel.columns_of(name, "the levers"):
                held[column].update(
                    found.model.steps[np.isnan(found.model.equations[column].residual)].tolist()
                )
        return {
            c: steps
            for c, steps in held.items()
            if np.isin(found.model.steps, list(steps), invert=True).sum() >= 2 * LEAST_ROWS
        }

    def advance(self, do: Do | None = None, outcomes: Any = None) -> "DynamicStudy":
        """The study of the next horizon, once `do` (by default the best setting) has been held in this one.

        `outcomes` are what was measured at its end, if it has been run. Otherwise the study's own
        expectations stand in, so that what the trials have shown carries over.
        """
        do = self._ledger.setting(self.best().do if do is None else do)
        held = self._rollout.columns(do)
        given = {} if outcomes is None else self._measured(outcomes)
        measured = self._rollout.columns({name: value for name, value in given.items() if not pd.isna(value)})
        tried = {name for trial in self.records for name in trial.outcomes if name in self.found.names}
        unknown = sorted(tried - {*held, *measured, *self.found.model.panel.drivers})
        last = Action(
            held,
            seen={name: value for name, value in measured.items() if name not in held},
            expected={name: self.predict(do, name).mean for name in unknown},
        )
        return self._following(
            self.found, self._at, (*self.earlier, *[Action(held)] * (self.horizon - 1), last)
        )

    def _following(self, found: Discovery, at: Any, earlier: Iterable[Action]) -> "DynamicStudy":
        trials = [
            replace(trial, time=self.time) if trial.time is None and trial.status != "pending" else trial
            for trial in self.records
        ]
        place = {"horizon": self.horizon, "at": at, "earlier": earlier, "trials": trials}
        return DynamicStudy(found, self.target, self.levers, self.goal, **place, **self._options)

    @one_thread()
    def best(self) -> Recommendation:
        """The setting to use at the study's time, with notes on what it hangs on."""
        best, posterior = super().best(), self._posterior(self.target, self.records)
        prior, rng = posterior.prior, np.random.default_rng(self.seed)
        assert isinstance(prior, DynamicPrior)
        others = [do for names in self._sets.starting(rng)[1:9] for do in self._space.sample(names, 16, rng)]
        dos = [best.do, {}, *filter(self._within_limits, others)]
        notes = list(direction_notes(prior.rollout, posterior, self.levers, dos, self._aim.sign))
        if (prior.drift([trial for trial in self.records if trial.status == "done"]).ages > _FADED).any():
            notes.append(
                f"This advice is for {stamp(self.time)}, so trials long after it count for less. "
                "Update the model with the rows since then."
            )
        return replace(best, notes=[*best.notes, *notes])

    def _within_limits(self, do: Do) -> bool:
        means = {name: self.predict(do, name).mean for name in self.limits}
        return all(
            np.clip(means[name], limit.low, limit.high) == means[name] for name, limit in self.limits.items()
        )

    def __repr__(self) -> str:
        ahead = self.found.model.panel.timeline.phrase(self.horizon)
        return f"{super().__repr__()[:-1]}, for the {ahead} after {stamp(self.time)}>"


def _check_levers(rollout: Rollout, levers: Mapping[str, Lever], outcomes: list[str]) -> None:
    model, target = rollout.model, outcomes[0]
    if (
        not isinstance(levers, Mapping)
        or not levers
        or not all(isinstance(each, Lever) for each in levers.values())
    ):
        raise InputError("Give the levers as {name: Lever(low, high)}, with at least one.")
    columns: list[str] = []
    for name, lever in levers.items():
        columns += (own := model.panel.columns_of(name, "the levers"))
        if set(own) & set(outcomes):
            raise InputError(f"{name!r} is an outcome of the study, so it can't be a lever too.")
        if own[0] in model.panel.codings and not all(
            isinstance(value, str) or value in (0, 1) for value in lever.grid(3)
        ):
            raise InputError(
                f"{name!r} has named states, not a range. Give Lever(choices=[...]) with their names."
            )
        for value in lever.landmarks:
            as_columns(model, name, value, "the levers")
    delay = delays(links(model, rollout.start, rollout.horizon, columns), columns).get(target)
    if delay is None:
        raise InputError(
            f"In the model, no lever moves {target!r} at this time. If you know of such an edge, name it in "
            "discover's require=, and trials will measure it."
        )
    if delay >= rollout.horizon:
        raise InputError(
            f"The levers take {model.panel.timeline.phrase(delay)} to move {target!r}, so nothing shows "
            f"within a horizon of {rollout.horizon}. Give a horizon of {delay + 1} or more."
        )
