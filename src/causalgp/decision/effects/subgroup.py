"""Effects among the units that meet a condition before any intervention, such as the old or the treated."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from causalgp.decision.effects.columns import MOST_LEVELS, check_value, levels_of
from causalgp.decision.effects.plan import Plan
from causalgp.decision.effects.simulator import Simulator
from causalgp.decision.levers import Value
from causalgp.errors import InputError
from causalgp.graph.causal_graph import CausalGraph

Array = np.ndarray

LEAST_ROWS = 5
_ENOUGH = 30  # rows at one value of a measurement, from which their neighbours aren't needed
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Condition:
    """One variable has one of `values`, or else lies from `low` to `high`. If `near`, close values count."""

    name: str
    values: tuple[Value, ...] = ()
    low: float = -np.inf
    high: float = np.inf
    near: bool = False

    @classmethod
    def of(cls, name: str, wanted: Any, column: pd.Series) -> Condition:
        """From a value, a list or set of values, or a pair (low, high) in which None is an open end."""
        levels = levels_of(column)
        if isinstance(wanted, tuple) and levels is None:
            if len(wanted) != 2:
                raise InputError(f"Give a range of {name!r} as (low, high), and several values as a list.")
            low, high = (None if end is None else float(check_value(name, end, None)) for end in wanted)
            return cls(name, (), -np.inf if low is None else low, np.inf if high is None else high)
        if isinstance(wanted, list | set | frozenset | tuple):
            if not wanted:
                raise InputError(f"The subgroup has no value of {name!r}. Give at least one.")
            return cls(name, tuple(check_value(name, value, levels) for value in wanted))
        value = check_value(name, wanted, levels)
        sparse = levels is None and column.nunique() > MOST_LEVELS and (column == value).sum() < _ENOUGH
        if sparse and not column.min() <= value <= column.max():
            raise InputError(
                f"No row has {name} near {value:g}: it runs from {column.min():g} to {column.max():g}."
            )
        return cls(name, (value,), near=bool(sparse))

    def met(self, column: pd.Series) -> Array:
        """Which rows meet it, not counting nearness."""
        if self.near:
            return column.notna().to_numpy()
        return (column.isin(self.values) if self.values else column.between(self.low, self.high)).to_numpy()


class Subgroup:
    """The units that meet all of some conditions."""

    def __init__(self, given: Mapping[str, Any], table: pd.DataFrame) -> None:
        self.conditions = [Condition.of(name, wanted, table[name]) for name, wanted in given.items()]
        self.names = tuple(given)
        if (count := self.rows(table).sum()) < LEAST_ROWS:
            raise InputError(
                f"The subgroup has {count} rows, and an effect needs {LEAST_ROWS}. Widen its conditions on "
                f"{', '.join(given)}."
            )

    def rows(self, table: pd.DataFrame, but: Collection[str] = ()) -> Array:
        """Which rows belong to it, or are near enough to count. Conditions on `but` are passed over."""
        conditions = [each for each in self.conditions if each.name not in but]
        met = np.all(
            [np.ones(len(table), bool), *(each.met(table[each.name]) for each in conditions)], axis=0
        )
        near = [(table[each.name].to_numpy() - each.values[0]) for each in conditions if each.near]
        return _local_weights(near, met, int(met.sum())) != 0

    def weights(self, simulator: Simulator) -> Array:
        """The particles' weights, with a mean of 1. Particles that are only near are moved to the value."""
        met, near = np.ones(simulator.particles, bool), []
        for each in self.conditions:
            coding, columns = simulator.codings[each.name], np.vstack(simulator.natural(each.name)[0])
            if each.near:
                near.append(columns[0] - coding.encode(each.values)[0, 0])
            elif each.values:
                gaps = np.abs(columns[:, :, None] - coding.encode(each.values)[:, None])
                met &= (gaps < _ROUNDING).all(0).any(1)
            else:
                low, high = coding.encode([each.low, each.high])[0]
                met &= (low - _ROUNDING <= columns[0]) & (columns[0] <= high + _ROUNDING)
        if not met.any():
            raise InputError("The subgroup's rows all have blanks among its causes. Fill them, or widen it.")
        for each in self.conditions:
            if each.near:
                simulator.hold(each.name, each.values[0])
        weights = _local_weights(near, met, met.mean() * simulator.rows)
        return weights / weights.mean()


def _local_weights(offsets: list[Array], met: Array, rows: float) -> Array:
    """Those of a local linear regression at an offset of 0, with a tricube kernel (Cleveland, 1979)."""
    weights = met.astype(float)
    if not offsets or rows < LEAST_ROWS:
        return weights
    x = np.array([offset[met] / (offset[met].std() or 1) for offset in offsets])
    distances = np.linalg.norm(x, axis=0)
    # The share of neighbours falls at the rate that balances their bias against their noise.
    share = min(max(rows ** (-len(x) / (len(x) + 4)), _ENOUGH / rows), 1)
    kernel = np.maximum(1 - (distances / (1.001 * np.quantile(distances, share) + _ROUNDING)) ** 3, 0) ** 3
    design = np.vstack([np.ones(len(kernel)), x])
    weights[met] = kernel * (np.linalg.pinv((design * kernel) @ design.T)[0] @ design)
    return weights


def with_subgroup(
    graph: CausalGraph, target: str, names: Collection[str], set_: Collection[str]
) -> CausalGraph:
    """The graph in which each variable of a subgroup may change the outcome. An edge assumes nothing."""
    for name in names:
        if causes := graph.ordered(graph.ancestors([name]) & {target, *set_} - {name} | {name} & {target}):
            raise InputError(
                f"A subgroup can't be chosen by {name!r}, which depends on {causes[0]!r}: who belongs to it "
                "would change with the intervention. Choose by what is settled before it."
            )
    acting = graph.do(set_).ancestors([target])
    added = [(name, target) for name in names if name not in acting and name not in set_]
    return CausalGraph([*graph.directed, *added], graph.bidirected, graph.nodes)


def check_identified(
    graph: CausalGraph, target: str, names: Collection[str], do: Collection[str], plan: Plan
) -> None:
    """Refuse a subgroup unless each particle keeps its own row's value of it, and can be told by that.

    For the treated, no path of hidden causes may join the treatment to a child (Shpitser and Pearl, 2009).
    """
    relevant = graph.subgraph(graph.ancestors([target]))
    moved, refitted = graph.descendants(do), any(step.conditional.source for step in plan.steps)
    for name in names:
        if name not in relevant:
            raise InputError(f"In the graph, {name!r} doesn't act on {target!r}, so its effect is 0 for all.")
        if name in do:
            order, district = relevant.nodes, relevant.district(name)
            tied = district & {*relevant.children(name), *moved.intersection(order[: order.index(name)])}
        else:
            tied = frozenset(step.slot[0] for step in plan.steps) & {name}
        if tied or refitted:
            raise InputError(
                f"Hidden common causes keep observations from telling the effect for a given {name!r}. "
                "Ask for it over all units."
            )
