"""The one graph search that everything else is made of."""

from collections.abc import Callable, Container, Iterable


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
