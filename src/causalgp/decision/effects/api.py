"""The effect of an intervention, from observations alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from causalgp.decision.causal_prior import CausalPrior, Layout
from causalgp.decision.effects.columns import (
    check_numeric,
    check_value,
    is_probability,
    levels_of,
    read_observations,
)
from causalgp.decision.effects.estimates import interval, with_interval
from causalgp.decision.levers import Value, check_seed
from causalgp.errors import InputError
from causalgp.gp.threads import one_thread
from causalgp.graph.causal_graph import CausalGraph

_PARTICLES = (4096, 200_000)
_LEAST_ROWS = 5


@dataclass(frozen=True)
class Effect:
    """The mean of an outcome under an intervention, with a 95% interval for that mean.

    `outside` has a sentence for each way in which the intervention goes beyond the observations.
    """

    mean: float
    sd: float
    lower: float
    upper: float
    outside: tuple[str, ...] = ()

    @classmethod
    def of(cls, mean: float, sd: float, outside: Iterable[str], probability: bool) -> "Effect":
        centre, lower, upper = map(float, interval(mean, sd, probability))
        return cls(centre, float(sd), lower, upper, tuple(outside))

    def __str__(self) -> str:
        return " ".join([f"{with_interval(self.mean, self.sd, self.lower, self.upper)}.", *self.outside])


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
    graph: CausalGraph | str, observations: Any, target: str, do: Mapping[str, Value], *, seed: int = 0
) -> Effect:
    """Estimate E[target | do] from observations, for any query that the graph identifies.

    Variables may be numbers, true/false, or names. Blanks are allowed, and a variable of the graph that
    has no column counts as hidden.

    Raises:
        InputError: If the effect isn't identifiable. The message says what blocks it.
    """
    graph = as_graph(graph)
    if not isinstance(do, Mapping):
        raise InputError(f"Give the intervention as {{name: value}}, not {do!r}.")
    graph.effective(check_target(target), do)
    table = read_observations(observations, graph, [target, *do])
    if not len(table) or len(table[[target, *do]].dropna()) < _LEAST_ROWS:
        raise InputError(
            f"An effect needs at least {_LEAST_ROWS} rows that record {', '.join([target, *do])}."
        )
    check_numeric(target, levels_of(table[target]))
    setting = {name: check_value(name, value, levels_of(table[name])) for name, value in do.items()}
    layout = Layout.of(graph, target, table, {name: [value] for name, value in setting.items()})
    try:
        layout.graph.identify(target, setting)
    except InputError as blocked:
        if not graph.identifiable(target, setting):
            raise
        lacking = ", ".join(
            name for name in graph.ordered(graph.ancestors([target])) if name not in layout.graph
        )
        raise InputError(f"The observations don't record {lacking}. {blocked}") from None
    prior = CausalPrior(layout.simulator(table, _PARTICLES, check_seed(seed)))
    found = prior.embed([setting])
    # Beyond the data, the form of the mechanisms is itself a guess.
    guess = 0.5 * max(prior.strain(setting).values())
    variance = sum(float((factor**2).sum()) for factor in found.factors.values())
    variance += float(np.sum(found.trend**2)) + guess**2
    mean = prior.centre + prior.spread * float(found.mean[0])
    sd, probability = prior.spread * np.sqrt(variance), is_probability(table[target])
    if probability:
        # An event that never happened in n rows may still have a chance of a few in n.
        sd = np.hypot(sd, 2 / table[target].count())
    return Effect.of(mean, sd, prior.doubts(setting), probability)
