"""Which sets of levers a study tries."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from causalgp.decision.design.space import Space
from causalgp.errors import InputError, unknown_name
from causalgp.graph.causal_graph import CausalGraph
from causalgp.graph.walks import reach

Names = frozenset[str]

_LISTED_LEVERS = 5  # with more, sets are searched and not listed
_AT_ONCE = 32


class Sets:
    """The sets in play, for `outcomes` of which the first is the target.

    Args:
        required: Levers that are in every set, unless `chosen` lists the sets.
    """

    def __init__(
        self,
        graph: CausalGraph,
        outcomes: Sequence[str],
        space: Space,
        required: Iterable[str],
        chosen: str | Iterable[Iterable[str]],
        most: int,
    ) -> None:
        self._graph, self._outcomes, self.levers = graph, outcomes, graph.ordered(space.levers)
        self._ties, self.required, self._most = space.ties, space.required.union(required), most
        self._projected = graph.project({outcomes[0], *self.levers})
        self._promising: dict[Names, bool] = {}
        self._fixed: list[Names] | None = None
        if not isinstance(chosen, str):
            self.required = space.required
            self._fixed = self._tidy(map(self._checked, chosen))
            self.required = Names.intersection(*self._fixed or [Names()])
        elif chosen == "possibly-optimal":
            self._fixed = self._tidy(graph.possibly_optimal_sets(outcomes[0], self.levers))
        elif chosen != "minimal":
            raise unknown_name(chosen, ["minimal", "possibly-optimal"], "the choice of sets")
        self.required = self.closed(())
        self._optional = [name for name in self.levers if name not in self.required]
        self.complete = len(self._fixed) <= _AT_ONCE if self._fixed else len(self._optional) <= _LISTED_LEVERS
        if graph.ancestors(outcomes).isdisjoint(self.levers):
            raise InputError(f"No lever has a path to {outcomes[0]!r} in the graph. Check its arrows.")
        if not any(self.starting(np.random.default_rng(0))):
            raise InputError(
                "The choice of sets, max_levers and constraints leave no lever to set. Relax one."
            )

    def starting(self, rng: np.random.Generator) -> list[Names]:
        """All the sets or, where they are too many, a sample from which to search."""
        if self._fixed is not None:
            picks = rng.permutation(len(self._fixed))[:_AT_ONCE]
            return self._tidy(self._fixed[pick] for pick in picks)
        optional = self._optional
        sizes = range(len(optional) + 1) if self.complete else (0, 1, len(optional))
        sets = [frozenset(names) for size in sizes for names in combinations(optional, size)]
        if not self.complete:
            sets.append(self._border(frozenset()))
            for size in rng.integers(1, min(self._most, len(optional)) + 1, size=6):
                sets.append(frozenset(optional[i] for i in rng.permutation(len(optional))[:size]))
        return self._tidy(map(self.reduced, sets))

    def neighbours(self, names: Names) -> list[Names]:
        """The sets in play that have one lever more, or one less."""
        near = [self.reduced(names - self.tied_to([name])) for name in self.levers if name in names]
        near += [self.reduced(names | {name}) for name in self.levers if name not in names]
        return [other for other in self._tidy(near) if other != names and self.allows(other)]

    def allows(self, names: Names) -> bool:
        if self._fixed is not None:
            return names in self._fixed
        return names.issubset(self.levers) and len(names) <= self._most and names == self.closed(names)

    def closed(self, names: Iterable[str]) -> Names:
        """These levers, the required ones, and all that are tied to them."""
        return self.tied_to([*names, *self.required])

    def tied_to(self, names: Iterable[str]) -> Names:
        return reach(names, lambda name: [other for tie in self._ties if name in tie for other in tie])

    def reduced(self, names: Names) -> Names:
        """Without the levers that, by the graph, then affect no outcome."""
        names |= self.required
        return self.closed(name for y in self._outcomes for name in self._graph.effective(y, names))

    def possibly_optimal(self, names: Names) -> bool:
        """Whether the set would be best in some model with this graph, if ranges had no bounds."""
        if names not in self._promising:
            core = self._graph.effective(self._outcomes[0], names)
            self._promising[names] = self._border(core) == core
        return self._promising[names]

    def _border(self, names: Names) -> Names:
        """Lee and Bareinboim's interventional border once `names` are set."""
        graph, target = self._projected, self._outcomes[:1]
        causes = reach(target, graph.parents, frozenset(graph.nodes) - names)
        territory = reach(target, lambda name: graph.siblings(name) + graph.children(name), causes)
        return frozenset(parent for name in territory for parent in graph.parents(name)) - territory

    def _checked(self, names: Iterable[str]) -> Names:
        given = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
        for name in given:
            if name not in self.levers:
                raise unknown_name(name, self.levers, "the levers of a set")
        for name in sorted(self.closed(given).difference(given)):
            raise InputError(
                f"The set {given} lacks {name!r}, which a rule, a batch or the candidates need. Add it."
            )
        return frozenset(given)

    def _tidy(self, sets: Iterable[Names]) -> list[Names]:
        kept = {names for names in map(self.closed, sets) if len(names) <= self._most}
        return sorted(kept, key=lambda names: (len(names), sorted(names)))
