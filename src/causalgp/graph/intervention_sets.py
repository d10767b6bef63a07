"""Which sets of levers are worth an experiment.

Lee and Bareinboim, "Structural causal bandits: where to intervene?" (2018). Their 2019 paper on
non-manipulable variables shows that it is enough to project the graph onto the levers and the target,
so here every variable but the target is a lever and an ancestor of the target.
"""

from collections.abc import Iterator
from itertools import islice

from causalgp.errors import InputError
from causalgp.graph.mixed_graph import MixedGraph
from causalgp.graph.walks import reach

MOST_SETS = 2**16


def minimal(graph: MixedGraph, target: str) -> Iterator[frozenset[str]]:
    """Sets in which each lever has a path to the target that passes none of the others."""
    # A lever can't block the paths of later ones, so sets grow backwards and no branch is a dead end.
    growing: list[tuple[frozenset[str], int]] = [(frozenset(), len(graph.nodes))]
    while growing:
        chosen, end = growing.pop()
        yield chosen
        free = {*graph.nodes} - chosen
        useful = reach([target], graph.parents, free) - {target}
        growing.extend(
            (chosen | {name}, place) for place, name in enumerate(graph.nodes[:end]) if name in useful
        )


def possibly_optimal(graph: MixedGraph, target: str) -> Iterator[frozenset[str]]:
    """Sets that beat all others in some model with this graph: the borders of the target's territories."""
    # Each lever of a territory in turn is either set or left alone for good, so no border comes up twice.
    growing: list[tuple[frozenset[str], frozenset[str]]] = [(frozenset(graph.nodes), frozenset([target]))]
    while growing:
        free, spared = growing.pop()
        territory = _territory(graph, target, free)
        border = frozenset(parent for name in territory for parent in graph.parents(name)) - territory
        if border & spared:
            continue
        yield border
        for name in reversed(graph.ordered(territory - spared)):
            growing.append((territory - {name}, spared))
            spared |= {name}


def _territory(graph: MixedGraph, target: str, free: frozenset[str]) -> frozenset[str]:
    """The target and all that confounding and descent tie to it, when only `free` is left unset."""
    ancestors = reach([target], graph.parents, free)
    return reach([target], lambda name: graph.siblings(name) + graph.children(name), ancestors)


def listed(graph: MixedGraph, sets: Iterator[frozenset[str]]) -> list[frozenset[str]]:
    """Smallest first, then in the graph's order."""
    found = list(islice(sets, MOST_SETS + 1))
    if len(found) > MOST_SETS:
        raise InputError(f"There are more than {MOST_SETS:,} such sets of levers. Name fewer levers.")
    place = {name: index for index, name in enumerate(graph.nodes)}
    return sorted(found, key=lambda names: (len(names), sorted(place[name] for name in names)))
