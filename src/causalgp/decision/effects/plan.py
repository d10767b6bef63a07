"""How to simulate an intervention from conditionals that observations can teach.

This is the ID algorithm (Shpitser and Pearl, 2006) in Tian's form, run as sampling. Each district's
distribution is a chain of conditionals. A member that isn't needed as a cause is still drawn, with its
natural value, because it stands in for the hidden causes. Where a member has to be summed out before the
rest can be split, the chain is simulated and new conditionals are fitted to the simulation.
"""

from dataclasses import dataclass
from functools import cache

from causalgp.graph.causal_graph import CausalGraph
from causalgp.graph.walks import reach

SET, NATURAL = "set", "natural"
Slot = tuple[str, str]  # a variable, and which of its values: SET, NATURAL, or that drawn in a named chain


@dataclass(frozen=True, order=True)
class Conditional:
    """`name` given `inputs`: in the observations or, if there is a `source`, in draws from that chain."""

    name: str
    inputs: tuple[str, ...]
    source: tuple[Conditional, ...] = ()


Chain = tuple[Conditional, ...]


@dataclass(frozen=True)
class Step:
    slot: Slot
    conditional: Conditional
    reads: tuple[Slot, ...]


@dataclass(frozen=True)
class Plan:
    """Steps in order, the goal's last. If not `identified`, they ignore some confounding."""

    steps: tuple[Step, ...]
    identified: bool


class Planner:
    """Plans for the interventions on one outcome."""

    def __init__(self, graph: CausalGraph, outcome: str) -> None:
        self.graph, self.outcome = graph, outcome
        self._relevant = graph.ancestors([outcome])
        self.natural = {
            name: Conditional(name, self._blanket(name, self._relevant))
            for name in graph.ordered(self._relevant)
        }

    def plan(self, do: frozenset[str], goal: str) -> Plan:
        """The plan for `goal`, which is the outcome or one of its causes."""
        graph = self.graph
        free = reach([goal], graph.parents, self._relevant - do)
        routes = {name: self._route(reach([name], graph.siblings, free)) for name in graph.ordered(free)}
        steps: dict[Slot, Step] = {}

        def value(name: str) -> Slot:
            return (name, SET) if name in do else drawn(name, routes[name][0])

        @cache
        def drawn(name: str, chain: Chain) -> Slot:
            links = {link.name: link for link in chain}
            members = {other for other in links if other in free and routes[other][0] == chain}
            original = set(links) == reach([name], graph.siblings, self._relevant)
            slot = (name, "district" if original else repr(chain))
            causes = {parent for member in members for parent in graph.parents(member)}

            def read(other: str) -> Slot:
                if other in causes and (name in members or other not in links):
                    return value(other)
                return drawn(other, chain) if other in links else (other, NATURAL)

            reads = tuple(map(read, links[name].inputs))
            if original and name != goal and all(kind == NATURAL for _, kind in reads):
                return name, NATURAL
            steps[slot] = Step(slot, links[name], reads)
            return slot

        value(goal)
        return Plan(tuple(steps.values()), all(identified for _, identified in routes.values()))

    def _route(self, members: frozenset[str]) -> tuple[Chain, bool]:
        """A chain in which these variables have their distribution under intervention, if there is one."""
        district = reach(members, self.graph.siblings, self._relevant)
        chain = tuple(self.natural[name] for name in self.graph.ordered(district))
        while (needed := reach(members, self.graph.parents, district)) not in (members, district):
            dropped, district = district - needed, reach(members, self.graph.siblings, needed)
            chain = tuple(
                link
                if dropped.isdisjoint(link.inputs)
                else Conditional(link.name, self._blanket(link.name, needed), chain)
                for link in chain
                if link.name in district
            )
        return chain, needed == members

    def _blanket(self, name: str, among: frozenset[str]) -> tuple[str, ...]:
        """Its district among the variables up to it, and that district's parents."""
        order = self.graph.ordered(among)
        district = reach([name], self.graph.siblings, frozenset(order[: order.index(name) + 1]))
        parents = {parent for member in district for parent in self.graph.parents(member)}
        return self.graph.ordered((district | parents) - {name})
