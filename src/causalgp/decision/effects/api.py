"""The effect of an intervention, from observations alone."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalgp.decision.effects import subgroup
from causalgp.decision.effects.arm import Arm, combined
from causalgp.decision.effects.columns import (
    check_numeric,
    check_value,
    is_probability,
    levels_of,
    read_observations,
    values_by_name,
)
from causalgp.decision.effects.instrument import Instruments
from causalgp.decision.effects.layout import Layout
from causalgp.decision.effects.result import Effect
from causalgp.decision.effects.sensitivity import weakest_link
from causalgp.decision.effects.simulator import Simulator
from causalgp.decision.effects.subgroup import LEAST_ROWS, Subgroup
from causalgp.decision.levers import Value, check_seed
from causalgp.errors import InputError
from causalgp.gp.threads import one_thread
from causalgp.graph.causal_graph import CausalGraph

Do = Mapping[str, Value]

_PARTICLES = (4096, 200_000)
_MEMORY = "Neighbouring rows are alike, so they are taken to be in time order. The interval allows for it."


def check_target(target: Any) -> str:
    if not isinstance(target, str):
        raise InputError(f"The target must be the name of one variable, not {target!r}.")
    return target


def as_graph(graph: CausalGraph | str) -> CausalGraph:
    if not isinstance(graph, CausalGraph | str):
        raise InputError(
            f"The graph must be a CausalGraph or text like 'X -> Y', not {type(graph).__name__}."
        )
    return CausalGraph.parse(graph) if isinstance(graph, str) else graph


@one_thread()
def effect(
    graph: CausalGraph | str,
    observations: Any,
    target: str,
    do: Do,
    *,
    versus: Do | None = None,
    given: Mapping[str, Any] | None = None,
    memory: bool = True,
    seed: int = 0,
) -> Effect:
    """Estimate E[target | do] from observations, for any query that the graph identifies.

    Variables may be numbers, true/false, or names. Blanks are allowed, and a variable of the graph that
    has no column counts as hidden.

    Args:
        graph: What causes what.
        observations: A table with a column for each measured variable.
        target: The outcome.
        do: The intervention, as {name: value}.
        versus: Another intervention, whose mean is subtracted; {} for things as they are. If the graph
            doesn't identify the difference but has an instrument, the result rests on that, and says so.
        given: The subgroup: for each name a value, a list of values or a range (low, high). A variable of
            `do` stands for the value that it had by itself, which gives the effect on the treated.
        memory: Whether neighbouring rows may be alike, as in a log. False if their order means nothing.
        seed: Of the simulation.

    Raises:
        InputError: If the effect isn't identifiable. The message says what blocks it.
    """
    graph, given = as_graph(graph), {} if given is None else given
    asked = [do] if versus is None else [do, versus]
    for what, value in (*zip(("intervention", "versus= setting"), asked), ("subgroup", given)):
        if not isinstance(value, Mapping):
            raise InputError(f"Give the {what} as {{name: value}}, not {value!r}.")
    treatments = list(values_by_name(asked))
    graph.effective(check_target(target), treatments)
    graph = subgroup.with_subgroup(graph, target, graph.ordered(given), treatments)
    table = _read(observations, graph, target, [*treatments, *given])
    settings = [{n: check_value(n, v, levels_of(table[n])) for n, v in each.items()} for each in asked]
    units = Subgroup(given, table)
    values = values_by_name(settings)
    layout = Layout.of(graph, target, table, {name: [] for name in given} | values)
    for setting in settings:
        if not layout.graph.identifiable(target, setting):
            return _by_instrument(graph, layout, table, settings, units, memory)
    simulator = layout.simulator(
        table, _PARTICLES, check_seed(seed), treatments=values, subgroups=given, memory=memory
    )
    return _simulated(simulator, table[target], settings, units)


def _read(observations: Any, graph: CausalGraph, target: str, others: Collection[str]) -> pd.DataFrame:
    needed = list(dict.fromkeys([target, *others]))
    table = read_observations(observations, graph, needed)
    if not len(table) or len(table[needed].dropna()) < LEAST_ROWS:
        raise InputError(f"An effect needs at least {LEAST_ROWS} rows that record {', '.join(needed)}.")
    check_numeric(target, levels_of(table[target]))
    return table


def _simulated(
    simulator: Simulator, outcomes: pd.Series, settings: list[dict[str, Value]], units: Subgroup
) -> Effect:
    graph, target = simulator.planner.graph, simulator.planner.outcome
    for setting in settings:
        plan = simulator.plan(graph.effective(target, setting))
        subgroup.check_identified(graph, target, units.names, setting, plan)
    weights = units.weights(simulator)
    arms = [Arm(simulator, setting, weights) for setting in settings]
    mean, sd, memory = combined(simulator, arms)
    coding, probability = simulator.codings[target], is_probability(outcomes)
    if probability and (len(arms) == 1 or arms[0].do != arms[1].do):
        # An event that never happened in n rows may still have a chance of a few in n.
        sd = np.hypot(sd, 2 / (outcomes.count() * np.mean(weights != 0)) / coding.spread)
    outside = dict.fromkeys(sentence for arm in arms for sentence in arm.outside)
    if len(arms) == 1:
        found = Effect.of(coding.centre + coding.spread * mean, coding.spread * sd, outside, probability)
    else:
        found = Effect.of(coding.spread * mean, coding.spread * sd, outside, False)
        found = replace(found, sensitivity=weakest_link(simulator, arms, mean, sd))
        if probability:
            middle, lower, upper = np.clip([found.mean, found.lower, found.upper], -1, 1).tolist()
            found = replace(found, mean=middle, lower=lower, upper=upper)
    return replace(found, assumptions=(_MEMORY,) if memory else ())


def _by_instrument(
    graph: CausalGraph,
    layout: Layout,
    table: pd.DataFrame,
    settings: list[dict[str, Value]],
    units: Subgroup,
    memory: bool,
) -> Effect:
    """The way round an effect that isn't identified, or else the error that says what blocks it."""
    target, values = layout.outcome, values_by_name(settings)
    offer = ""
    if len(values) == 1 and len(levels_of(table[name := next(iter(values))]) or ()) <= 2:
        recorded = graph.project(table.columns[table.count() >= LEAST_ROWS])
        if (found := Instruments.find(recorded, name, target)) and len(values[name]) == 2:
            return found.contrast(
                table[units.rows(table, but=[name])], (values[name][0], values[name][1]), memory
            )
        if found:
            offer = (
                f" Or compare two values of {name} (versus=, --versus): the instrument {found} gives their "
                "difference, if the effect is the same for everyone."
            )
    blocked = next(setting for setting in settings if not layout.graph.identifiable(target, setting))
    lacking = [name for name in graph.ordered(graph.ancestors([target])) if name not in layout.graph]
    cause = f"The observations don't record {', '.join(lacking)}. " * graph.identifiable(target, blocked)
    try:
        layout.graph.identify(target, blocked)
    except InputError as error:
        cause += str(error)
    raise InputError(cause + offer)
