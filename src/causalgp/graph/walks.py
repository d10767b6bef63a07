"""The two graph searches that everything else is made of."""

from collections.abc import Callable, Container, Iterable, Sequence
from graphlib import TopologicalSorter
from heapq import heappop, heappush


def reach(
    start: Iterable[str], step: Callable[[str], Iterable[str]], within: Container[str] | None = None
) -> frozenset[str]:
    """`start` and all that repeated steps lead to, never entering a variable outside `within`."""
    seen = set(start)
    frontier = list(seen)
    while frontier:
        for name in step(frontier.pop()):
            if name not in seen and (within is None or name in within):
                seen.add(name)
                frontier.append(name)
    return frozenset(seen)


def sorted_like(edges: Iterable[tuple[str, str]], like: Sequence[str]) -> tuple[str, ...]:
    """The order nearest to `like` in which each edge points forwards. A loop raises `graphlib.CycleError`."""
    edges, place = list(edges), {name: i for i, name in enumerate(like)}
    if all(place[first] < place[second] for first, second in edges):
        return tuple(like)
    sorter = TopologicalSorter[str](dict.fromkeys(like, ()))
    for first, second in edges:
        sorter.add(second, first)
    sorter.prepare()
    order, ready = [], list[int]()
    while sorter.is_active():
        for name in sorter.get_ready():
            heappush(ready, place[name])
        order.append(like[heappop(ready)])
        sorter.done(order[-1])
    return tuple(order)
