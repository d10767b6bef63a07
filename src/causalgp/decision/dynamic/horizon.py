"""The steps of a discovered model over which a study holds its levers, and the move to the next."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalgp.analysis.bands import check_steps
from causalgp.analysis.words import stamp
from causalgp.decision.advice import Recommendation
from causalgp.decision.dynamic.directions import direction_notes
from causalgp.decision.dynamic.prior import DynamicPrior, DynamicSurrogate
from causalgp.decision.dynamic.reach import delays, links, study_graph
from causalgp.decision.dynamic.rollout import Rollout
from causalgp.decision.levers import Lever, check_levers
from causalgp.decision.optimizer import Optimizer
from causalgp.decision.prior import Do
from causalgp.decision.surrogate.residual import ResidualGP
from causalgp.decision.trial import Trial, describe
from causalgp.discovery.fitting import LEAST_ROWS
from causalgp.discovery.result import Discovery
from causalgp.discovery.updating import updated
from causalgp.errors import InputError
from causalgp.graph.causal_graph import CausalGraph
from causalgp.scm.drivers import as_columns
from causalgp.scm.simulation import Action

LONGEST_HORIZON = 200
_MOST_RUNS = 1000
_FADED = 0.5  # a trial's age from which it is worth saying that it counts for less


class Horizon:
    """The `steps` after `at`, and after the `earlier` choices. The first of `outcomes` is the target."""

    def __init__(
        self,
        found: Discovery,
        outcomes: Sequence[str],
        levers: Mapping[str, Lever],
        steps: int,
        at: Any,
        seed: int,
        earlier: Iterable[Action] = (),
    ) -> None:
        if not isinstance(found, Discovery):
            raise InputError(
                f"Give the result of discover for one record, not a {type(found).__name__}. "
                "Of a group's, give one of its .subjects."
            )
        model, timeline = found.model, found.model.panel.timeline
        self.found, self.steps = found, check_steps(steps, "horizon", LONGEST_HORIZON)
        self.levers, self.earlier, self._at = levers, tuple(earlier), at
        self._outcomes = [model.name(name, "the targets and limits") for name in outcomes]
        row = -1 if at is None else timeline.row_at(at)
        self.time = timeline.after(row, len(self.earlier))[-1] if self.earlier else timeline.index[row]
        first, target = int(model.steps[row]), self._outcomes[0]
        start, chosen = first + len(self.earlier), dict(enumerate(self.earlier, first + 1))
        self.rollout = Rollout(model, target, start, self.steps, seed, chosen)
        self._moves = _check_levers(self.rollout, levers, self._outcomes)
        graph = study_graph(model, start, self.steps, levers, self._outcomes)
        # Where the log shows no effect, trials may still look for one.
        doubtful = [] if self._moves else [(name, target) for name in levers]
        directed = [edge for edge in graph.directed if self._moves or edge[1] not in levers]
        self.graph = CausalGraph([*directed, *doubtful], graph.bidirected, [*graph.nodes, *levers])
        self.surrogate = DynamicSurrogate(self.rollout, levers)

    @property
    def bounds(self) -> dict[str, tuple[float, float | None]]:
        """Of the outcomes that are counts, or 0s and 1s."""
        panel = self.found.model.panel
        columns = {name: panel.values[:, panel.names.index(name)] for name in self._outcomes}
        flags = [name for name, column in columns.items() if set(column[~np.isnan(column)]) <= {0, 1}]
        return {name: (0, None) for name in columns if panel.kinds[name] == "count"} | {
            name: (0, 1) for name in flags if panel.kinds[name] == "binary"
        }

    def __str__(self) -> str:
        return f"the {self.found.model.panel.timeline.phrase(self.steps)} after {stamp(self.time)}"

    def check(self, trial: Trial) -> None:
        """Refuse a time or a setting that the model can't take."""
        self.rollout.step_of(trial)
        self.rollout.columns(trial.do)

    def updated(self, new_rows: Any, trials: Sequence[Trial]) -> Horizon:
        found = Discovery(*updated(self.found.model, self.found.settings, new_rows, self._held(trials)))
        return Horizon(found, self._outcomes, self.levers, self.steps, None, self.rollout.seed)

    def advanced(
        self, do: Do, outcomes: Do, trials: Sequence[Trial], expected: Callable[[str], float]
    ) -> Horizon:
        held = self.rollout.columns(do)
        measured = self.rollout.columns(
            {name: value for name, value in outcomes.items() if not pd.isna(value)}
        )
        tried = {name for trial in trials for name in trial.outcomes if name in self.found.names}
        unknown = sorted(tried - {*held, *measured, *self.found.model.panel.drivers})
        last = Action(
            held,
            seen={name: value for name, value in measured.items() if name not in held},
            expected={name: expected(name) for name in unknown},
        )
        earlier = (*self.earlier, *[Action(held)] * (self.steps - 1), last)
        return Horizon(
            self.found, self._outcomes, self.levers, self.steps, self._at, self.rollout.seed, earlier
        )

    def annotated(
        self, best: Recommendation, optimizer: Optimizer, trials: Sequence[Trial]
    ) -> Recommendation:
        """With what the recommendation hangs on."""
        posterior, rng = (
            optimizer.models.posterior(best.target, trials),
            np.random.default_rng(optimizer.seed),
        )
        assert isinstance(posterior, ResidualGP) and isinstance(posterior.prior, DynamicPrior)
        prior = posterior.prior
        sets = [names for names in optimizer.sets.starting(rng) if names][:8]
        others = [do for names in sets for do in optimizer.space.sample(names, 16, rng)]
        for name, limit in optimizer.aim.limits.items():
            means = optimizer.models.posterior(name, trials).at([{}, *others]).mean[1:]
            others = [do for do, mean in zip(others, means) if np.clip(mean, limit.low, limit.high) == mean]
        notes = list(
            direction_notes(prior.rollout, posterior, self.levers, [best.do, {}, *others], optimizer.aim.sign)
        )
        done = [trial for trial in trials if trial.status == "done"]
        if not self._moves:
            notes.append(
                f"The log shows no lever moving {best.target} at this time. Only trials can show one."
            )
        if (prior.drift(done).ages > _FADED).any():
            notes.append(
                f"This advice is for {stamp(self.time)}, so trials long after it count for less. "
                "Update the model with the rows since then."
            )
        if done or not best.do:
            return replace(best, notes=[*best.notes, *notes])
        return replace(
            best, notes=[*best.notes, *notes], confirmation=self._confirmation(best), worth_another_run=True
        )

    def _confirmation(self, best: Recommendation) -> str:
        # Enough runs for the gain to be three standard errors of the difference between two equal groups.
        noise = sum(self.rollout.noisy(do).var() for do in (best.do, {}))
        runs = math.ceil(max(3, 9 * noise / max(best.gain**2, 1e-300)))
        hold = f"hold {describe(best.do)} for {self.found.model.panel.timeline.phrase(self.steps)}"
        enough = f"About {runs:,} such runs and as many with nothing set, in random order, would show it."
        if runs > _MOST_RUNS:
            enough = f"It is so small beside the noise that over {_MOST_RUNS:,} runs would be needed."
        return (
            "No trial has been run, so the gain rests on the log alone. "
            f"To confirm it, {hold} and record {best.target}. {enough}"
        )

    def _held(self, trials: Sequence[Trial]) -> dict[str, set[int]]:
        """The steps at which each lever was set, which say nothing of what it does when left alone."""
        found, rollout, held = self.found, self.rollout, defaultdict[str, set[int]](set)
        for step, action in rollout.earlier.items():
            for column in action.held:
                held[column].add(step)
        for trial in trials:
            first = rollout.step_of(trial) + 1
            for column in rollout.columns(trial.do) if trial.status != "pending" else ():
                held[column].update(range(first, first + self.steps))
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


def _check_levers(rollout: Rollout, levers: Mapping[str, Lever], outcomes: list[str]) -> bool:
    """Whether any of them moves the target."""
    model, target = rollout.model, outcomes[0]
    check_levers(levers)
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
    if delay is not None and delay >= rollout.horizon:
        raise InputError(
            f"The levers take {model.panel.timeline.phrase(delay)} to move {target!r}, so nothing shows "
            f"within a horizon of {rollout.horizon}. Give a horizon of {delay + 1} or more."
        )
    return delay is not None
