"""A discovered model, unrolled over a horizon from one point in time."""

from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np

from causalgp.decision.dynamic.reach import delays, links
from causalgp.decision.prior import Do
from causalgp.decision.trial import Trial
from causalgp.errors import InputError
from causalgp.scm.drivers import as_columns
from causalgp.scm.model import SCM
from causalgp.scm.simulation import Action, Simulation
from causalgp.scm.unoriented import Chances

DRAWS = 256


def _averaged(run: Callable[[dict[str, float], bool], np.ndarray], held: dict[str, float]) -> np.ndarray:
    """Noise shifts the mean of a nonlinear path, but would blur the spread between the draws."""
    quiet = run(held, False)
    return quiet - quiet.mean() + run(held, True).mean()


@dataclass(frozen=True, eq=False)
class Rollout:
    """Levers are held in the `horizon` steps after the grid step `start`, and `outcome` is read in the last.

    Attributes:
        earlier: What was chosen for steps up to `start`, where that replaces the record.
        chances: Of the readings of unsettled edges, where they are not the model's own.
    """

    model: SCM
    outcome: str
    start: int
    horizon: int
    seed: int
    earlier: Mapping[int, Action] = field(default_factory=dict)
    chances: Mapping[tuple[str, str], Chances] = field(default_factory=dict)
    _runs: dict[tuple[bool, frozenset], np.ndarray] = field(default_factory=dict, init=False)
    _spared: dict[frozenset[str], list[list[int]]] = field(default_factory=dict, init=False)
    _idle: dict[bool, tuple[Simulation, list[np.ndarray]]] = field(default_factory=dict, init=False)

    def moved_to(self, start: int) -> Rollout:
        earlier = {step: action for step, action in self.earlier.items() if step <= start}
        return self if start == self.start else replace(self, start=max(start, 0), earlier=earlier)

    def step_of(self, trial: Trial) -> int:
        try:
            return self.start if trial.time is None else self.model.panel.timeline.step_of(trial.time)
        except InputError as error:
            raise InputError(f"Trial {trial.id}: {error}") from None

    def columns(self, do: Do) -> dict[str, float]:
        held = [as_columns(self.model, name, value, "what is set") for name, value in do.items()]
        return {column: value for each in held for column, value in each.items()}

    @cached_property
    def links(self) -> nx.DiGraph:
        return links(self.model, self.start, self.horizon, self.model.names)

    def carriers(self, held: Collection[str], blocked: Collection[str] = ()) -> set[str]:
        """The series through which `held` moves the outcome in time, while `blocked` are held as well."""
        free = self.links.copy()
        free.remove_edges_from(self.links.in_edges([*held, *blocked]))
        since, left = delays(free, held), delays(free.reverse(copy=False), [self.outcome])
        return {name for name in since if since[name] + left.get(name, self.horizon) < self.horizon}

    @cached_property
    def linear(self) -> bool:
        return self.model.linear

    def once(self, do: Do) -> np.ndarray:
        """A row of `expected`, without the runs that only pay over many settings."""

        def run(held: dict[str, float], noisy: bool) -> np.ndarray:
            return self._outcome(self._simulation(noisy), [Action(held)] * self.horizon)

        return run(self.columns(do), False) if self.linear else _averaged(run, self.columns(do))

    def noisy(self, do: Do) -> np.ndarray:
        """Draws of the outcome as one run would measure it."""
        return self._run(self.columns(do), noisy=True)

    def expected(self, dos: Sequence[Do]) -> np.ndarray:
        """(settings, draws): the outcome's mean in each draw of the posterior."""
        return np.array([self._expected(self.columns(do)) for do in dos])

    def _expected(self, held: dict[str, float]) -> np.ndarray:
        if not self.linear:
            return _averaged(self._run, held)
        # Each draw is affine in the values held, so one run for each lever gives them all.
        scales = self.model.scales
        centres = {name: scales[name][0] for name in held}
        base = total = self._run(centres, noisy=False)
        for name, value in held.items():
            centre, unit = scales[name]
            total = (
                total
                + (self._run(centres | {name: centre + unit}, noisy=False) - base) * (value - centre) / unit
            )
        return total

    def _run(self, held: dict[str, float], noisy: bool) -> np.ndarray:
        key = noisy, frozenset(held.items())
        if key not in self._runs:
            simulation, idle = self._left_alone(noisy)
            actions = [
                Action(held, seen={self.model.names[column]: draws[column] for column in columns})
                for columns, draws in zip(self._unmoved(frozenset(held)), idle)
            ]
            self._runs[key] = self._outcome(simulation, actions)
        return self._runs[key]

    def _outcome(self, simulation: Simulation, actions: Sequence[Action]) -> np.ndarray:
        column = self.model.names.index(self.outcome)
        if simulation.layers:
            return deque(simulation.expected(actions), maxlen=1)[0][column]
        last = deque(simulation.true_values(actions), maxlen=1)[0][column, 0]
        return simulation.reading(self.outcome, self.start + self.horizon, last)

    def _unmoved(self, held: frozenset[str]) -> list[list[int]]:
        """For each step, the series that need no new simulation: too far from the levers or the outcome."""
        if held not in self._spared:
            graph = links(self.model, self.start, self.horizon, self.model.names, doubtful=True)
            since, left = delays(graph, held), delays(graph.reverse(copy=False), [self.outcome])
            self._spared[held] = [
                [
                    column
                    for column, n in enumerate(self.model.names)
                    if not since.get(n, np.inf) <= step < self.horizon - left.get(n, np.inf)
                    and (n, step) != (self.outcome, self.horizon - 1)
                ]
                for step in range(self.horizon)
            ]
        return self._spared[held]

    def _left_alone(self, noisy: bool) -> tuple[Simulation, list[np.ndarray]]:
        if noisy not in self._idle:
            simulation = self._simulation(noisy)
            self._idle[noisy] = simulation, list(simulation.true_values([Action()] * self.horizon))
        return self._idle[noisy]

    def _simulation(self, noisy: bool) -> Simulation:
        options: dict[str, Any] = {
            "layers": 0 if noisy else 1,
            "earlier": self.earlier,
            "chances": self.chances,
        }
        return Simulation(self.model, self.start, DRAWS, self.seed, **options)
