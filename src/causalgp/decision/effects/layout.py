"""Which of a graph's variables the model of one outcome uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from causalgp.decision.effects.columns import Coding, values_by_name
from causalgp.decision.effects.plan import Planner
from causalgp.decision.effects.simulator import Simulator
from causalgp.decision.levers import Value
from causalgp.decision.trial import Trial
from causalgp.graph.causal_graph import CausalGraph

FEW = 3  # a column with fewer values counts as not observed


@dataclass(frozen=True)
class Layout:
    """The variables that the model of one outcome uses, and how they are coded."""

    graph: CausalGraph
    outcome: str
    codings: dict[str, Coding]

    @classmethod
    def of(
        cls,
        graph: CausalGraph,
        outcome: str,
        observations: pd.DataFrame,
        settable: Mapping[str, Sequence[Value]],
        trials: Sequence[Trial] = (),
    ) -> Layout:
        """Variables without data are hidden. Those that only trials measured count if nothing else does."""
        measured = values_by_name(trial.outcomes for trial in trials)
        tried = values_by_name(trial.do for trial in trials)
        columns = {name: observations[name].to_numpy() for name in graph.nodes if name in observations}
        counts = {name: np.count_nonzero(pd.notna(column)) for name, column in columns.items()}
        known = {name for name, number in counts.items() if number >= FEW}
        observed = outcome in known
        if observed:
            measured.pop(outcome, None)
        else:
            known |= set(measured)
        graph = graph.project({outcome, *known, *settable, *tried})
        for name in graph.ordered(known - {outcome, *settable, *tried}) if observed else ():
            if counts[name] < counts[outcome] / 2:
                graph = _without(graph, name, outcome, list(settable))
        codings = {
            name: Coding.of(
                columns.get(name),
                settable.get(name, ()),
                [*tried.get(name, ()), *measured.get(name, ())],
                name == outcome,
            )
            for name in graph.ordered(graph.ancestors([outcome]))
        }
        return cls(graph, outcome, codings)

    def simulator(
        self, observations: pd.DataFrame, particles: tuple[int, int], seed: int, **options: Any
    ) -> Simulator:
        planner = Planner(self.graph, self.outcome)
        return Simulator(planner, self.codings, observations, particles, seed, **options)


def _without(graph: CausalGraph, name: str, outcome: str, levers: list[str]) -> CausalGraph:
    """Hide a variable that is mostly blank, and so would cost most rows, unless identification needs it."""
    smaller = graph.project(set(graph.nodes) - {name})
    levers = [lever for lever in levers if lever != outcome]
    sets = [levers, *([lever] for lever in levers)]
    needed = any(graph.identifiable(outcome, s) and not smaller.identifiable(outcome, s) for s in sets)
    return graph if needed else smaller
