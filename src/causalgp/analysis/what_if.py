"""What would follow if some series were held at chosen values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from causalgp.analysis.bands import bands, check_level, check_steps, draws_for
from causalgp.analysis.responses import differences, direction_notes
from causalgp.analysis.words import number, stamp
from causalgp.errors import InputError
from causalgp.graph.walks import reach
from causalgp.scm.drivers import as_columns
from causalgp.scm.model import SCM
from causalgp.scm.simulation import Action, Simulation
from causalgp.scm.unoriented import unoriented_edges


@dataclass(frozen=True, eq=False)
class WhatIf:
    """Three tables shaped like a forecast.

    Attributes:
        held: The series with the levers held. The band is for the values that would be measured.
        left_alone: The same if nothing is done.
        difference: What holding the levers is expected to change. The band is for that expectation.
        notes: Sentences on unsettled directions, and on values that the record never had.
        level: The share that each band holds.
        reached: The levers, and the series that a link or a guessed direction leads to from them.
    """

    held: pd.DataFrame
    left_alone: pd.DataFrame
    difference: pd.DataFrame
    notes: tuple[str, ...]
    level: float
    reached: frozenset[str]

    def __repr__(self) -> str:
        lines = [f"At {stamp(self.held.index[-1])}, with {100 * self.level:g}% bands:"]
        for name in self.held.columns.unique(0):
            held, alone, change = (
                "{} ({} to {})".format(*map(number, table[name].iloc[-1]))
                for table in (self.held, self.left_alone, self.difference)
            )
            if not self.difference[name].iloc[-1].any():
                lines.append(f"  - {name}: {alone} either way.")
            elif name in self.reached:
                lines.append(f"  - {name}: {held}, against {alone} if left alone. Change: {change}.")
            else:
                allowed = "the data allow a change of {} to {}".format(
                    *map(number, self.difference[name].iloc[-1, 1:])
                )
                lines.append(f"  - {name}: {alone}. No link leads to it, but {allowed}.")
        return "\n".join([*lines, *self.notes])


def what_if(model: SCM, do: Mapping[str, Any], steps: int, at: object, level: float = 0.95) -> WhatIf:
    if not isinstance(do, Mapping) or not do:
        raise InputError(f"Give what is held as {{name: value}}, with at least one name, not {do!r}.")
    row, steps = -1 if at is None else model.panel.timeline.row_at(at), check_steps(steps)
    start, index = int(model.steps[row]), model.panel.timeline.after(row, steps)
    schedules = [_schedule(model, name, values, steps) for name, values in do.items()]
    actions = [Action(held={c: v for each in step for c, v in each.items()}) for step in zip(*schedules)]
    nothing, simulation = [Action()] * steps, Simulation(model, start, draws_for(model, steps), model.seed)
    held = pd.DataFrame([action.held for action in actions])
    notes = [note for name in held for note in beyond_the_record(model, name, held[name].dropna().to_list())]
    return WhatIf(
        bands(model, simulation.readings(actions), index, level),
        bands(model, simulation.readings(nothing), index, level),
        bands(model, differences(model, start, actions, nothing), index, level),
        (*direction_notes(model, start + 1, list(held)), *notes),
        check_level(level),
        _reached(model, start + 1, list(held)),
    )


def _reached(model: SCM, step: int, levers: list[str]) -> frozenset[str]:
    guesses = unoriented_edges(model, step)
    return reach(levers, lambda name: model.effects_of(name) + [e.cause for e in guesses if e.effect == name])


def _schedule(model: SCM, name: str, values: Any, steps: int) -> list[dict[str, float]]:
    """The columns that one lever holds in each step. It is let go at a None, and after its last value."""
    if not isinstance(values, list | tuple | np.ndarray | pd.Series | range):
        return [as_columns(model, name, values, "what is held")] * steps
    if not 0 < len(values) <= steps:
        raise InputError(
            f"{name!r} has {len(values)} values for {steps} steps. Give one a step, or just one."
        )
    held = [{} if value is None else as_columns(model, name, value, "what is held") for value in values]
    return held + [{}] * (steps - len(held))


def beyond_the_record(model: SCM, name: str, values: Sequence[float]) -> list[str]:
    """A sentence if any of these values lies outside the series' range."""
    low, high = model.ranges[name]
    farthest = max(values, key=lambda value: max(low - value, value - high))
    if low <= farthest <= high:
        return []
    return [
        f"The record has {name} from {number(low)} to {number(high)}, so {farthest:g} is an extrapolation."
    ]
