"""An acyclic directed mixed graph: directed edges for causes, bidirected ones for hidden common causes."""

from collections.abc import Iterable
from graphlib import CycleError
from itertools import combinations
from typing import Self

from causalgp.errors import InputError, unknown_name
from causalgp.graph.formats import arrows
from causalgp.graph.formats.outline import Edge
from causalgp.graph.walks import reach, sorted_like


class MixedGraph:
    """The structure of a `CausalGraph`, which is all that the algorithms need."""

    def __init__(
        self, directed: Iterable[Edge] = (), bidirected: Iterable[Edge] = (), nodes: Iterable[str] = ()
    ) -> None:
        causes, ties = [(a, b) for a, b in directed], [(a, b) for a, b in bidirected]
        self._nodes = _topological({*nodes, *(name for edge in causes + ties for name in edge)}, causes)
        self._place = {name: place for place, name in enumerate(self._nodes)}
        for a, b in ties:
            if a == b:
                raise InputError(f"The graph joins {a!r} to itself with <->. Remove that edge.")
        self._directed = self._sorted(causes)
        self._bidirected = self._sorted((a, b) for a, b in map(self.ordered, ties))
        self._children = self._neighbours(self._directed)
        self._parents = self._neighbours((b, a) for a, b in self._directed)
        self._siblings = self._neighbours(self._sorted(ties + [(b, a) for a, b in ties]))

    @property
    def nodes(self) -> tuple[str, ...]:
        """The variables, causes before their effects and otherwise by name."""
        return self._nodes

    @property
    def directed(self) -> tuple[Edge, ...]:
        """Pairs of cause and effect."""
        return self._directed

    @property
    def bidirected(self) -> tuple[Edge, ...]:
        """Pairs that share a hidden cause, each once."""
        return self._bidirected

    def ordered(self, names: Iterable[str]) -> tuple[str, ...]:
        """The names in the order of `nodes`."""
        return tuple(sorted(self._known(names), key=self._place.__getitem__))

    def parents(self, name: str) -> tuple[str, ...]:
        """Its direct causes."""
        return self._parents[self._check(name)]

    def children(self, name: str) -> tuple[str, ...]:
        """Its direct effects."""
        return self._children[self._check(name)]

    def siblings(self, name: str) -> tuple[str, ...]:
        """The variables with which it shares a hidden cause."""
        return self._siblings[self._check(name)]

    def ancestors(self, names: Iterable[str]) -> frozenset[str]:
        """The names and all their causes, direct or not."""
        return reach(self._known(names), self.parents)

    def descendants(self, names: Iterable[str]) -> frozenset[str]:
        """The names and all their effects, direct or not."""
        return reach(self._known(names), self.children)

    def district(self, name: str) -> frozenset[str]:
        """The variable and all that bidirected paths join it to."""
        return reach([name], self.siblings)

    def districts(self) -> list[frozenset[str]]:
        """Every district, in the order of their first members."""
        found: dict[str, frozenset[str]] = {}
        for name in self.nodes:
            if name not in found:
                district = self.district(name)
                found.update(dict.fromkeys(district, district))
        return list(dict.fromkeys(found.values()))

    # Derived graphs

    def subgraph(self, names: Iterable[str]) -> Self:
        """These variables and the edges among them."""
        kept = self._known(names)
        return type(self)(
            filter(kept.issuperset, self.directed), filter(kept.issuperset, self.bidirected), kept
        )

    def do(self, names: Iterable[str]) -> Self:
        """The graph when these variables are set: nothing points at them any more."""
        cut = self._known(names)
        directed = [(a, b) for a, b in self.directed if b not in cut]
        return type(self)(directed, filter(cut.isdisjoint, self.bidirected), self.nodes)

    def project(self, keep: Iterable[str]) -> Self:
        """The graph of these variables when all others are hidden (the latent projection)."""
        kept = self._known(keep)
        # The kept variables in which a change of each variable first shows.
        shows: dict[str, set[str]] = {}
        for name in reversed(self.nodes):
            shows[name] = (
                {name} if name in kept else set().union(*map(shows.__getitem__, self.children(name)))
            )
        directed = {(a, b) for a, child in self.directed if a in kept for b in shows[child]}
        ties = {(a, b) for u, v in self.bidirected for a in shows[u] for b in shows[v] if a != b}
        ties.update(pair for name in self.nodes for pair in combinations(shows[name], 2))
        return type(self)(directed, ties, kept)

    def _known(self, names: Iterable[str]) -> frozenset[str]:
        return frozenset(map(self._check, [names] if isinstance(names, str) else names))

    def _check(self, name: str) -> str:
        if name not in self._place:
            raise unknown_name(name, self.nodes, "the graph")
        return name

    def _sorted(self, edges: Iterable[Edge]) -> tuple[Edge, ...]:
        return tuple(sorted(set(edges), key=lambda edge: (self._place[edge[0]], self._place[edge[1]])))

    def _neighbours(self, edges: Iterable[Edge]) -> dict[str, tuple[str, ...]]:
        found: dict[str, list[str]] = {name: [] for name in self.nodes}
        for a, b in edges:
            found[a].append(b)
        return {name: tuple(others) for name, others in found.items()}

    def __contains__(self, name: object) -> bool:
        return name in self._place

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MixedGraph) and self._parts() == other._parts()

    def __hash__(self) -> int:
        return hash(self._parts())

    def _parts(self) -> tuple[object, ...]:
        return self.nodes, self.directed, self.bidirected


def _topological(names: set[str], edges: list[Edge]) -> tuple[str, ...]:
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"The graph has a variable called {name!r}. Name every variable with text.")
    try:
        return sorted_like(sorted(edges), sorted(names))
    except CycleError as error:
        raise InputError(
            f"The graph has a cycle: {' -> '.join(map(arrows.quote, error.args[1]))}. Remove one of these "
            "edges, or give the earlier and the later value of a variable different names."
        ) from None
