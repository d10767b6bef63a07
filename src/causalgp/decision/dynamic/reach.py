"""Which series can move which within a horizon, and the acyclic graph that a study sees of it."""

from collections.abc import Collection

import networkx as nx
import numpy as np

from causalgp.graph.causal_graph import CausalGraph
from causalgp.scm.model import SCM
from causalgp.scm.terms import in_force
from causalgp.scm.unoriented import Reading, rivalled_links, unoriented_edges


def links(model: SCM, start: int, horizon: int, held: Collection[str], doubtful: bool = False) -> nx.DiGraph:
    """The edges that act after `start`, each with its least `lag`, and those guesses that may run backwards.

    A reversed guess only matters where its effect is moved by a lever, or by another such guess.
    With `doubtful`, the terms that are not listed count too.
    """
    graph, steps = nx.DiGraph(), np.arange(start + 1, start + horizon + 1)
    graph.add_nodes_from(model.names)
    for effect, equation in model.equations.items():
        for term in sorted(equation.mechanism.terms if doubtful else equation.listed, reverse=True):
            if term.cause != effect and in_force(model.structure.windows, term, effect, steps).any():
                graph.add_edge(term.cause, effect, lag=term.lag)
    backwards = nx.DiGraph([(doubt.effect, doubt.cause) for doubt in unoriented_edges(model, start + 1)])
    graph.add_edges_from(nx.edge_bfs(backwards, [name for name in held if name in backwards]), lag=0)
    return graph


def delays(graph: nx.DiGraph, sources: Collection[str]) -> dict[str, int]:
    """The fewest steps in which the sources move each series."""
    return nx.multi_source_dijkstra_path_length(graph, set(sources), weight="lag") if sources else {}


def study_graph(
    model: SCM, start: int, horizon: int, levers: Collection[str], outcomes: list[str]
) -> CausalGraph:
    """One node a series. Where feedback makes a cycle, the arrows that lead away from the target go.

    That only shortens the picture: the study's prior unrolls every edge over the horizon.
    """
    owner = {column: name for name in levers for column in model.panel.columns_of(name, "the levers")}
    full = nx.relabel_nodes(links(model, start, horizon, owner), owner)
    distances = {name: delays(full, [name]) for name in levers}
    idle = {name for name in levers if all(distances[name].get(y, horizon) >= horizon for y in outcomes)}
    full.remove_edges_from([(a, b) for a, b, lag in full.edges(data="lag") if lag >= horizon or a in idle])
    place = {name: i for i, name in enumerate(_ordered(full, levers, outcomes[0]))}
    edges = nx.DiGraph(full.edge_subgraph((a, b) for a, b in full.edges if place[a] < place[b]))
    edges.add_nodes_from(full)
    for lever, outcome in ((lever, outcome) for lever in levers for outcome in outcomes):
        # A dropped arrow must not make a lever look idle, whichever other levers are held.
        reached = nx.descendants(full, lever) | {lever}
        lost = [b for a, b in full.edges if a in reached and place[b] < place[a] and b != lever]
        direct = nx.restricted_view(edges, set(levers) - {lever}, [])
        needed = any(nx.has_path(full, name, outcome) for name in lost)
        if needed and not nx.has_path(direct, lever, outcome):
            edges.add_edge(lever, outcome)
    hidden = [doubt.edge for doubt in unoriented_edges(model, start + 1) if Reading.HIDDEN in doubt.readings]
    hidden += [link for link, grounds in rivalled_links(model).items() if grounds == "hidden cause"]
    return CausalGraph(edges.edges, [(owner.get(a, a), owner.get(b, b)) for a, b in hidden], full.nodes)


def _ordered(graph: nx.DiGraph, levers: Collection[str], target: str) -> list[str]:
    """Causes first. Within a cycle: the levers, then the others, the nearest to the target last."""
    hops, cycles = nx.shortest_path_length(graph, target=target), nx.condensation(graph)
    return [
        name
        for cycle in nx.topological_sort(cycles)
        for name in sorted(
            cycles.nodes[cycle]["members"], key=lambda n: (n not in levers, -hops.get(n, 0), n)
        )
    ]
