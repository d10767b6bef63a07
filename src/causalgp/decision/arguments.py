"""Checking what a study is given about its outcomes and context, and the graph that this implies."""

from collections.abc import Collection, Iterable, Mapping
from itertools import combinations, product
from typing import Any

import numpy as np

from causalgp.decision.levers import finite, non_negative
from causalgp.errors import InputError, unknown_name
from causalgp.graph.causal_graph import CausalGraph

SIGNS = {"minimize": -1, "maximize": 1, "learn": 0}
MOST_TARGETS = 8


def read_targets(target: Any, goal: Any) -> dict[str, str]:
    """Each target's goal."""
    if isinstance(target, str):
        target = {target: "minimize" if goal is None else goal}
    elif not isinstance(target, Mapping) or not target or not all(isinstance(name, str) for name in target):
        raise InputError(f"The target must be the name of one variable, or {{name: goal}}, not {target!r}.")
    elif goal is not None:
        raise InputError("The targets have their goals with them. Leave goal out.")
    for each in target.values():
        if not isinstance(each, str) or each not in SIGNS:
            raise unknown_name(each, SIGNS, "the goals")
    if len(target) > 1 and "learn" in target.values():
        raise InputError("Each of several targets must be to minimize or to maximize.")
    if len(target) > MOST_TARGETS:
        raise InputError(f"A study takes at most {MOST_TARGETS} targets. Turn some into limits.")
    return dict(target)


def read_bounds(bounds: Any) -> dict[str, tuple[float | None, float | None]]:
    if not isinstance(bounds, Mapping | None):
        raise InputError(f"Give the bounds as {{name: (low, high)}}, not {bounds!r}.")
    for name, ends in (bounds or {}).items():
        if not isinstance(ends, tuple | list) or len(ends) != 2:
            raise InputError(f"Give the bounds of {name!r} as (low, high), with None for an open end.")
        low, high = closed(ends, name)
        if low >= high:
            raise InputError(f"The low bound of {name!r} ({low:g}) must be below the high one ({high:g}).")
    return {name: tuple(ends) for name, ends in (bounds or {}).items()}


def closed(ends: Any, name: str) -> tuple[float, float]:
    """Bounds with an infinity for each open end."""
    low, high = (
        far if end is None or end == far else finite(end, f"A bound of {name!r}")
        for end, far in zip(ends, (-np.inf, np.inf))
    )
    return low, high


def read_noise(noise: Any, outcomes: list[str]) -> dict[str, float]:
    """A number is the first outcome's."""
    given = noise if isinstance(noise, Mapping) else {} if noise is None else {outcomes[0]: noise}
    for name in (name for name in given if name not in outcomes):
        raise unknown_name(name, outcomes, "the outcomes of noise")
    return {name: non_negative(sd, "noise") for name, sd in given.items()}


def as_tuple(given: Any) -> tuple[Any, ...]:
    """One thing, or several."""
    return (
        tuple(given)
        if isinstance(given, Iterable) and not isinstance(given, str)
        else (given,) * (given is not None)
    )


def implied_graph(causes: Iterable[str], outcomes: Iterable[str]) -> CausalGraph:
    edges = list(product(causes, outcomes))
    for name in (name for edge in edges for name in edge if not isinstance(name, str)):
        raise InputError(f"The name of a variable must be text, not {name!r}.")
    for name in (cause for cause, outcome in edges if cause == outcome):
        raise InputError(f"{name!r} is an outcome, so it can't be a lever or context too.")
    return CausalGraph(edges)


def given_context(
    graph: CausalGraph, context: Collection[str], levers: Collection[str], outcomes: Collection[str]
) -> CausalGraph:
    """A graph in which setting the context is the same as finding it so.

    Whatever shares a cause with the context depends on it instead, and knowing it ties those to each other.
    """
    for name in graph.ordered(context):
        if name in levers or name in outcomes:
            raise InputError(f"{name!r} is a lever or an outcome, so it can't be context too.")
        if name in graph.descendants(levers):
            raise InputError(
                f"In the graph a lever moves {name!r}, so it isn't known before a run. Drop it from context."
            )
    directed = [edge for edge in graph.directed if edge[1] not in context]
    bidirected = [edge for edge in graph.bidirected if not any(name in context for name in edge)]
    for name in context:
        causes = graph.ancestors([name])
        related = sorted(causes.union(*map(graph.siblings, causes)).difference(context))
        directed += product([name], related)
        bidirected += combinations(related, 2)
    return CausalGraph(directed, bidirected, graph.nodes)
