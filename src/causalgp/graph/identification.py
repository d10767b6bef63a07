"""The ID algorithm, in Tian and Pearl's form (2002), which Shpitser and Pearl (2006) proved complete.

Q[S] is the distribution of the variables S when all others are set.
"""

from causalgp.errors import InputError
from causalgp.graph.formats.arrows import quote
from causalgp.graph.formula import Formula, Probability, product, summed
from causalgp.graph.mixed_graph import MixedGraph
from causalgp.graph.walks import reach

Names = frozenset[str]
# A district of the whole graph, then by turns an ancestral subset and a district of the set before.
Route = list[Names]


class NotIdentifiable(InputError):
    """Observations can't tell the effect. `hedge` holds the variables whose confounding is to blame."""

    hedge: Names = frozenset()


def routes(graph: MixedGraph, target: str, do: Names) -> list[Route]:
    """For each district among the target's unset causes, the nested sets that lead to its Q."""
    ancestors = graph.ancestors([target])
    causes = reach([target], graph.parents, ancestors - do)
    found = []
    for district in graph.subgraph(causes).districts():
        route = [reach(district, graph.siblings, ancestors)]
        while route[-1] != district:
            ancestral = reach(district, graph.parents, route[-1])
            if ancestral == route[-1]:
                raise _blocked(graph, target, do, ancestral, district)
            route += [ancestral, reach(district, graph.siblings, ancestral)]
        found.append(route)
    return found


def identify(graph: MixedGraph, target: str, do: Names) -> Formula:
    """P(target | do), whose only free variables are the target and those that are set."""
    found = routes(graph, target, do)
    causes = frozenset().union(*(route[-1] for route in found))
    formula = summed(graph.ordered(causes - {target}), product(_q(graph, route) for route in found))
    # Any value of a variable that is left over gives the same number (the napkin graph's Z): average.
    spare = graph.ordered(formula.free - do - {target})
    return summed(spare, product([*map(Probability, spare), formula]))


def _q(graph: MixedGraph, route: Route) -> Formula:
    members = graph.ordered(route[0])
    q = product(_conditional(graph, members[: count + 1]) for count in range(len(members)))
    for whole, ancestral, district in zip(route[::2], route[1::2], route[2::2]):
        q = summed(graph.ordered(whole - ancestral), q)
        if district != ancestral:
            order = graph.ordered(ancestral)
            places = [place for place, name in enumerate(order) if name in district]
            q = product(
                (summed(order[place + 1 :], q) for place in places),
                (summed(order[place:], q) for place in places if place),
            )
    return q


def _conditional(graph: MixedGraph, members: tuple[str, ...]) -> Probability:
    """The last member given all that precedes it, of which only its district and their parents matter."""
    district = reach(members[-1:], graph.siblings, set(members))
    given = district.union(*map(graph.parents, district)) - {members[-1]}
    return Probability(members[-1], graph.ordered(given))


def _blocked(graph: MixedGraph, target: str, do: Names, hedge: Names, roots: Names) -> NotIdentifiable:
    def listed(names: Names) -> str:
        return ", ".join(map(quote, graph.ordered(names)))

    ties = ", ".join(f"{quote(a)} <-> {quote(b)}" for a, b in graph.subgraph(hedge).bidirected)
    error = NotIdentifiable(
        f"The effect of {listed(do)} on {quote(target)} is not identifiable from observations: "
        f"{listed(hedge & do)} acts on {listed(roots)} and is tied to it by hidden common causes ({ties}). "
        "Measure a hidden cause or a mediator that it doesn't touch, or run an experiment."
    )
    error.hedge = hedge
    return error
