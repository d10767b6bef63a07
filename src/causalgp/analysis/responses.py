"""Responses of all series to one shock, or to a cause that is raised and held, at any dates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from causalgp.analysis.bands import bands, check_steps, draws_for
from causalgp.errors import InputError
from causalgp.scm.drivers import as_columns, siblings
from causalgp.scm.model import SCM
from causalgp.scm.simulation import Action, Simulation
from causalgp.scm.unoriented import rival_sentence, rivalled_links, unoriented_edges

MOST_DATES = 100
_BY_STATE = (
    "This response is not linear, so it depends on where the series stood at each time, and can differ "
    "between times though no link has changed."
)


@dataclass(frozen=True)
class Experiment:
    """A change of one cause: for one step or, if `held`, for all."""

    model: SCM
    cause: str
    steps: int
    size: float | None
    held: bool

    @classmethod
    def of(cls, model: SCM, cause: object, steps: int, size: float | None, held: bool) -> Experiment:
        name = model.name(cause, "the step" if held else "the impulse")
        if size is not None and not (isinstance(size, Real) and np.isfinite(size)):
            raise InputError(f"size is {size!r}. Give a finite number, in the units of {name!r}.")
        return cls(model, name, check_steps(steps), size, held)

    def response(self, at: Any, level: float) -> pd.DataFrame:
        """At one time or, under an outer index of times, at each in a list."""
        if not pd.api.types.is_list_like(at):
            step = self.model.step_at(at)
            return self._table(self._changes(step), level, [step])
        if not 0 < len(times := list(at)) <= MOST_DATES:
            raise InputError(f"at has {len(times)} times. Give from 1 to {MOST_DATES}.")
        steps = list(dict.fromkeys(map(self.model.step_at, times)))
        stamps = self.model.panel.timeline.index[np.searchsorted(self.model.steps, steps)]
        tables = [self._table(self._changes(step), level, steps) for step in steps]
        return pd.concat(tables, keys=stamps, names=["time"])  # their notes are the same, so they are kept

    def difference(self, first: object, second: object, level: float) -> pd.DataFrame:
        """The response at the second time less that at the first, within each draw of the posterior."""
        steps = [self.model.step_at(first), self.model.step_at(second)]
        return self._table((now - then for then, now in zip(*map(self._changes, steps))), level, steps)

    def _table(self, changes: Iterator[np.ndarray], level: float, steps: list[int]) -> pd.DataFrame:
        table = bands(self.model, changes, pd.RangeIndex(self.steps, name="step"), level)
        if self.size is None:
            table /= self._usual_size
        notes = (note for step in steps for note in direction_notes(self.model, step, [self.cause]))
        table.attrs["notes"] = list(dict.fromkeys(notes)) + [_BY_STATE] * (len(steps) > 1 and self._by_state)
        return table

    @property
    def _by_state(self) -> bool:
        reached = self.model.reached_from(self.cause) - {self.cause}
        return any(
            e.bends or e.likelihood != "gaussian" for e in map(self.model.equations.__getitem__, reached)
        )

    @property
    def _usual_size(self) -> float:
        model, unit = self.model, self.model.scales[self.cause][1]
        if model.two_valued(self.cause):
            return float(np.ptp(model.ranges[self.cause]))
        if model.counts(self.cause):
            return 1.0
        if self.held:  # a rise of 1 may lie far outside the record, where a curve is not known
            return unit if model.linear else min(1.0, 2 * unit)
        return unit * float(np.nanstd(model.equations[self.cause].residual))

    def _changes(self, step: int) -> Iterator[np.ndarray]:
        model, cause = self.model, self.cause
        size = self._usual_size if self.size is None else self.size
        if model.two_valued(cause) or self.held:
            base = model.ranges[cause][0] if model.two_valued(cause) else _latest(model, cause, step)
            raised = Action(held=as_columns(model, cause, base + size, "the cause"))
            without = Action(held=dict.fromkeys(siblings(model, cause), base))  # of categories, the reference
        else:
            raised, without = Action(pushed={cause: size}), Action()
        runs = (
            [first, *[first if self.held else Action()] * (self.steps - 1)] for first in (raised, without)
        )
        return differences(model, step - 1, next(runs), next(runs), frozen=True)


def _latest(model: SCM, name: str, step: int) -> float:
    values = model.panel.values[model.steps <= step, model.names.index(name)]
    return float(values[~np.isnan(values)][-1]) if (~np.isnan(values)).any() else model.scales[name][0]


def differences(
    model: SCM, start: int, actions: Sequence[Action], others: Sequence[Action], *, frozen: bool = False
) -> Iterator[np.ndarray]:
    """(series, draws): in each posterior draw, the expected path under `actions` less that under `others`."""
    count = draws_for(model, len(actions))
    discrete = any(equation.likelihood != "gaussian" for equation in model.equations.values())
    count, layers = (count, 1) if model.linear else (count // 10, 48) if discrete else (count // 5, 12)
    simulation = Simulation(model, start, count, model.seed, layers=layers, frozen=frozen)
    return (these - those for these, those in zip(simulation.expected(actions), simulation.expected(others)))


def direction_notes(
    model: SCM, step: int, moved: Sequence[str], remark: str = "The band covers each case."
) -> list[str]:
    """A sentence for each unsettled link that bears on the answer when these series are moved."""
    notes = [
        str(edge) for edge in unoriented_edges(model, step) if edge.cause in moved or edge.effect in moved
    ]
    notes += [
        rival_sentence(*link, grounds) for link, grounds in rivalled_links(model).items() if link[0] in moved
    ]
    return [f"{note} {remark}" for note in notes]
