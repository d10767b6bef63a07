"""Same-time orders that respect pairs of the form (first, second)."""

from collections.abc import Iterable
from dataclasses import replace
from graphlib import CycleError

from causalgp.discovery.rules import Rules
from causalgp.graph.walks import sorted_like
from causalgp.scm.terms import Order, Term

Edge = tuple[str, str]


def nearest_order(edges: Iterable[Edge], like: Order) -> Order:
    """The order nearest to `like` that respects the edges; empty if they make a loop."""
    try:
        return sorted_like(edges, like)
    except CycleError:
        return ()


def with_precedence(rules: Rules, wishes: Iterable[Edge]) -> Rules:
    """The rules with these pairs in their order too, each as far as the rules and the earlier ones allow."""
    precedes = set(rules.precedes)
    for first, second in wishes:
        if rules.allows(Term(first, 0), second) and not {(first, second), (second, first)} & precedes:
            before = {first, *(a for a, b in precedes if b == first)}
            after = {second, *(b for a, b in precedes if a == second)}
            precedes |= {(a, b) for a in before for b in after}
    return replace(rules, precedes=frozenset(precedes))
