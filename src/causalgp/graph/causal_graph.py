"""The causal graph: directed edges for causes, bidirected ones for hidden common causes."""

from collections.abc import Iterable
from itertools import combinations

import networkx as nx

from causalgp.errors import InputError, unknown_name
from causalgp.graph import arrows, digraphs, dot, identification, intervention_sets
from causalgp.graph.formula import Formula
from causalgp.graph.outline import Edge, Outline
from causalgp.graph.walks import reach


class CausalGraph:
    """An immutable acyclic graph. Equal graphs list everything in the same order, however they were written.

    Wherever several names are expected, one name alone will do.
    """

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

    # Reading and writing

    @classmethod
    def parse(cls, text: str) -> "CausalGraph":
        """Read arrow text such as `"X -> Z -> Y; X <-> Y"`, dagitty text or DOT.

        Variables that are marked as latent are projected out.
        """
        return cls._drawn(dot.read(text) if dot.recognises(text) else arrows.read(text.lstrip("\ufeff")))

    @classmethod
    def from_networkx(cls, digraph: nx.DiGraph) -> "CausalGraph":
        """Nodes with `observed="no"` or `latent=True` are hidden; edges with `bidirected=True` are `<->`."""
        return cls._drawn(digraphs.read(digraph))

    @classmethod
    def _drawn(cls, outline: Outline) -> "CausalGraph":
        graph = cls(outline.directed, outline.bidirected, outline.nodes)
        if outline.hidden:
            graph = graph.project({*graph.nodes}.difference(outline.hidden))
        if not graph.nodes:
            raise InputError("The graph has no variables. Write it like 'X -> Z -> Y; X <-> Y'.")
        return graph

    def to_text(self, separator: str = "; ") -> str:
        """Arrow text."""
        return arrows.write(self, separator)

    def to_dagitty(self) -> str:
        """Text for dagitty."""
        return dot.write_dagitty(self)

    def to_dot(self) -> str:
        """Text for Graphviz."""
        return dot.write_dot(self)

    def to_networkx(self) -> nx.DiGraph:
        """An acyclic DiGraph with one more node, marked `observed="no"`, for each bidirected edge."""
        return digraphs.write(self)

    # Structure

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

    def subgraph(self, names: Iterable[str]) -> "CausalGraph":
        """These variables and the edges among them."""
        kept = self._known(names)
        return CausalGraph(
            filter(kept.issuperset, self.directed), filter(kept.issuperset, self.bidirected), kept
        )

    def do(self, names: Iterable[str]) -> "CausalGraph":
        """The graph when these variables are set: nothing points at them any more."""
        cut = self._known(names)
        directed = [(a, b) for a, b in self.directed if b not in cut]
        return CausalGraph(directed, filter(cut.isdisjoint, self.bidirected), self.nodes)

    def project(self, keep: Iterable[str]) -> "CausalGraph":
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
        return CausalGraph(directed, ties, kept)

    # Interventions

    def minimal_sets(self, target: str, levers: Iterable[str] | None = None) -> list[frozenset[str]]:
        """The sets of levers without an idle member, smallest first. By default any variable is a lever."""
        graph = self._among_levers(target, levers)
        return intervention_sets.listed(graph, intervention_sets.minimal(graph, target))

    def possibly_optimal_sets(self, target: str, levers: Iterable[str] | None = None) -> list[frozenset[str]]:
        """The minimal sets that are best in some model with this graph, if levers can take any value."""
        graph = self._among_levers(target, levers)
        return intervention_sets.listed(graph, intervention_sets.possibly_optimal(graph, target))

    def effective(self, target: str, do: Iterable[str]) -> frozenset[str]:
        """The minimal set that has the same effect on the target as setting all of `do`."""
        cut = self._settable(target, do)
        return cut & reach([target], lambda name: () if name in cut else self.parents(name))

    def identifiable(self, target: str, do: Iterable[str]) -> bool:
        """Whether observations alone determine P(target | do)."""
        try:
            identification.routes(self, target, self._settable(target, do))
        except identification.NotIdentifiable:
            return False
        return True

    def identify(self, target: str, do: Iterable[str]) -> Formula:
        """P(target | do) in terms of the observed distribution, or an InputError that says what blocks it."""
        return identification.identify(self, target, self._settable(target, do))

    def _among_levers(self, target: str, levers: Iterable[str] | None) -> "CausalGraph":
        kept = self.ancestors([target])
        if levers is not None:
            kept &= self._settable(target, levers) | {target}
        return self.project(kept)

    def _settable(self, target: str, names: Iterable[str]) -> frozenset[str]:
        known = self._known(names)
        if self._check(target) in known:
            raise InputError(f"{target!r} is the target, so it can't be set. Set its causes instead.")
        return known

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
        return isinstance(other, CausalGraph) and self._parts() == other._parts()

    def __hash__(self) -> int:
        return hash(self._parts())

    def _parts(self) -> tuple[object, ...]:
        return self.nodes, self.directed, self.bidirected

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return f"CausalGraph.parse({self.to_text()!r})"


def _topological(names: set[str], edges: list[Edge]) -> tuple[str, ...]:
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"The graph has a variable called {name!r}. Name every variable with text.")
    graph = nx.DiGraph()
    graph.add_nodes_from(sorted(names))
    graph.add_edges_from(sorted(edges))
    try:
        return tuple(nx.lexicographical_topological_sort(graph))
    except nx.NetworkXUnfeasible:
        cycle = [arrows.quote(cause) for cause, _ in nx.find_cycle(graph)]
        raise InputError(
            f"The graph has a cycle: {' -> '.join(cycle + cycle[:1])}. Remove one of these edges, "
            "or give the earlier and the later value of a variable different names."
        ) from None
