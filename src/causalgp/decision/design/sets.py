"""Which sets of levers a study tries."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from causalgp.decision.levers import Constraint, count
from causalgp.errors import InputError, unknown_name
from causalgp.graph.causal_graph import CausalGraph
from causalgp.graph.walks import reach

Names = frozenset[str]

_LISTED_LEVERS = 5  # with more, sets are searched and not listed
_AT_ONCE = 32


class Sets:
    """The sets in play, for `outcomes` of which the first is the target. Doing nothing is always one."""

    def __init__(
        self,
        graph: CausalGraph,
        outcomes: Sequence[str],
        levers: Iterable[str],
        constraints: Sequence[Constraint],
        chosen: str | Iterable[Iterable[str]],
        max_levers: int | None,
    ) -> None:
        self._graph, self._outcomes, self.levers = graph, outcomes, graph.ordered(levers)
        self._ties = [frozenset(constraint.weights) for constraint in constraints]
        self._most = len(self.levers) if max_levers is None else count(max_levers, "max_levers")
        self._projected = graph.project({outcomes[0], *self.levers})
        self._promising: dict[Names, bool] = {}
        self._fixed: list[Names] | None = None
        if chosen == "possibly-optimal":
            self._fixed = self._tidy(graph.possibly_optimal_sets(outcomes[0], self.levers))
        elif not isinstance(chosen, str):
            self._fixed = self._tidy(map(self._checked, chosen))
        elif chosen != "minimal":
            raise unknown_name(chosen, ["minimal", "possibly-optimal"], "the choice of sets")
        self.complete = len(self._fixed) <= _AT_ONCE if self._fixed else len(self.levers) <= _LISTED_LEVERS
        if graph.ancestors(outcomes[:1]).isdisjoint(self.levers):
            raise InputError(f"No lever has a path to {outcomes[0]!r} in the graph. Check its arrows.")
        if len(self.starting(np.random.default_rng(0))) == 1:
            raise InputError(
                "The choice of sets, max_levers and constraints leave no lever to set. Relax one."
            )

    def starting(self, rng: np.random.Generator) -> list[Names]:
        """All the sets or, where they are too many, a sample from which to search."""
        if self._fixed is not None:
            picks = rng.permutation(len(self._fixed))[:_AT_ONCE]
            return self._tidy(self._fixed[pick] for pick in picks)
        sizes = range(1, len(self.levers) + 1) if self.complete else (1, len(self.levers))
        sets = [frozenset(names) for size in sizes for names in combinations(self.levers, size)]
        if not self.complete:
            sets.append(self._border(frozenset()))
            for size in rng.integers(1, min(self._most, len(self.levers)) + 1, size=6):
                sets.append(frozenset(self.levers[i] for i in rng.permutation(len(self.levers))[:size]))
        return self._tidy(map(self.reduced, sets))

    def neighbours(self, names: Names) -> list[Names]:
        """The sets in play that have one lever more, or one less."""
        near = [self.reduced(names - self.closed([name])) for name in self.levers if name in names]
        near += [self.reduced(names | {name}) for name in self.levers if name not in names]
        return [other for other in self._tidy(near) if other != names and self.allows(other)]

    def allows(self, names: Names) -> bool:
        if self._fixed is not None:
            return names in self._fixed
        return names.issubset(self.levers) and len(names) <= self._most and names == self.closed(names)

    def closed(self, names: Iterable[str]) -> Names:
        """These levers and all that constraints tie to them."""
        return reach(names, lambda name: [other for tie in self._ties if name in tie for other in tie])

    def reduced(self, names: Names) -> Names:
        """Without the levers that, by the graph, then affect no outcome."""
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
        given = [names] if isinstance(names, str) else list(names)
        for name in given:
            if name not in self.levers:
                raise unknown_name(name, self.levers, "the levers of a set")
        return frozenset(given)

    def _tidy(self, sets: Iterable[Names]) -> list[Names]:
        kept = {names for names in map(self.closed, sets) if len(names) <= self._most}
        return sorted(kept | {frozenset()}, key=lambda names: (len(names), sorted(names)))
