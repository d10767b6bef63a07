"""The causal graph as users meet it: its formats, and what it says about interventions."""

import re
from collections.abc import Iterable

lazy import networkx as nx

from causalgp.errors import InputError
from causalgp.graph import identification, intervention_sets
from causalgp.graph.formats import arrows, dot
from causalgp.graph.formats.outline import Outline
from causalgp.graph.formula import Formula
from causalgp.graph.mixed_graph import MixedGraph
from causalgp.graph.walks import reach
lazy from causalgp.graph.formats import digraphs


class CausalGraph(MixedGraph):
    """An immutable acyclic graph. Equal graphs list everything in the same order, however they were written.

    Wherever several names are expected, one name alone will do.
    """

    # Reading and writing

    @classmethod
    def parse(cls, text: str) -> CausalGraph:
        """Read arrow text such as `"X -> Z -> Y; X <-> Y"`, dagitty text or DOT.

        Variables that are marked as latent are projected out.
        """
        text = re.sub("\r\n?", "\n", text.lstrip("\ufeff"))
        return cls._drawn(dot.read(text) if dot.recognises(text) else arrows.read(text))

    @classmethod
    def from_networkx(cls, digraph: nx.DiGraph) -> CausalGraph:
        """Nodes with `observed="no"` or `latent=True` are hidden; edges with `bidirected=True` are `<->`."""
        return cls._drawn(digraphs.read(digraph))

    @classmethod
    def _drawn(cls, outline: Outline) -> CausalGraph:
        graph = cls(outline.directed, outline.bidirected, outline.nodes)
        if outline.hidden:
            graph = graph.project({*graph.nodes}.difference(outline.hidden))
        if not graph.nodes:
            raise InputError("The graph has no variables. Write it like 'X -> Z -> Y; X <-> Y'.")
        return graph

    def to_text(self, separator: str = "; ") -> str:
        """Arrow text."""
        return arrows.write(self._outline(), separator)

    def to_dagitty(self) -> str:
        """Text for dagitty."""
        return dot.write_dagitty(self._outline())

    def to_dot(self) -> str:
        """Text for Graphviz."""
        return dot.write_dot(self._outline())

    def to_networkx(self) -> nx.DiGraph:
        """An acyclic DiGraph with one more node, marked `observed="no"`, for each bidirected edge."""
        return digraphs.write(self._outline())

    def _outline(self) -> Outline:
        return Outline([*self.nodes], [*self.directed], [*self.bidirected])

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

    def _among_levers(self, target: str, levers: Iterable[str] | None) -> CausalGraph:
        kept = self.ancestors([target])
        if levers is not None:
            kept &= self._settable(target, levers) | {target}
        return self.project(kept)

    def _settable(self, target: str, names: Iterable[str]) -> frozenset[str]:
        known = self._known(names)
        if self._check(target) in known:
            raise InputError(f"{target!r} is the target, so it can't be set. Set its causes instead.")
        return known

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return f"CausalGraph.parse({self.to_text()!r})"
