"""The search for the order of causes within one time step.

An order is scored by the evidence of its equations under a flexible noise density, so it draws on
non-Gaussian noise, on changing coefficients and on sparsity at once. Each variable in turn moves to
its best place, as in the best-order score search of Andrews et al. (2023).
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from causalgp.discovery.rules import Rules
from causalgp.discovery.search.precedence import Edge, nearest_order
from causalgp.discovery.terms import Comparison, Fit, compare
from causalgp.graph.walks import reach
from causalgp.scm.terms import Order, Term

WORTHWHILE = 0.2  # log odds below which a move is noise in the fits

Choice = tuple[str, frozenset[str]]  # a variable, and the same-time causes that it may have
Change = list[tuple[Choice, Choice]]  # the equations in which two orders differ, in the one and the other
FitMany = Callable[[list[tuple[str, frozenset[str], Fit | None]]], list[Fit]]


def same_time_causes(fit: Fit) -> frozenset[str]:
    return frozenset(term.cause for term in fit.terms if term.lag == 0)


def _moved(first: Order, second: Order) -> Order:
    """The stretch of the first order in which the second differs."""
    differ = [i for i, (a, b) in enumerate(zip(first, second)) if a != b]
    return first[differ[0] : differ[-1] + 1] if differ else ()


@dataclass(frozen=True)
class Rival:
    """The best order found in which one edge points the other way, and how much worse it is."""

    order: Order
    margin: Comparison


class OrderSearch:
    def __init__(self, names: list[str], rules: Rules, fit_many: FitMany) -> None:
        self.names, self.rules, self.fit_many = names, rules, fit_many
        self.neighbours: dict[str, set[str]] = {name: set() for name in names}
        self._barred = {b: {a for a in names if not rules.allows(Term(a, 0), b)} for b in names}
        self.known: dict[str, dict[frozenset[str], Fit]] = {name: {} for name in names}
        self.order = nearest_order(
            rules.precedes, tuple(sorted(names, key=lambda n: n not in rules.exogenous))
        )

    def begin_with(self, edges: Iterable[Edge]) -> None:
        """Take an order that has these edges, unless the rules forbid that."""
        self.order = nearest_order([*self.rules.precedes, *edges], self.order) or self.order

    def link(self, pairs: Iterable[Edge]) -> bool:
        """Let these pairs share a same-time edge, and say whether that is news."""
        new = [(a, b) for a, b in pairs if b not in self.neighbours[a]]
        for a, b in new:
            self.neighbours[a].add(b)
            self.neighbours[b].add(a)
        return bool(new)

    def fits(self, order: Order) -> dict[str, Fit]:
        return dict(zip(order, self._fetch([self._choice(name, order) for name in order])))

    def _sweep(self) -> bool:
        """Move each variable in turn to its best place, and say whether any moved."""
        self.fits(self.order)  # the others start from these
        moved = False
        for place, name in enumerate(self.names):
            steps = self._placings(name)[2]
            # One batch for all that are left keeps the cores busy, and a move wastes few of its fits.
            if not all(self._recall(*choice) for step in steps for both in step for choice in both):
                self._fits_of([step for later in self.names[place:] for step in self._placings(later)[2]])
            moved |= self._place(name)
        return moved

    def run(self) -> dict[Edge, Rival]:
        """Improve the order as far as it goes. Gives the rival of each edge that the rules leave open."""
        for _ in range(8):
            if self._sweep():
                continue
            # Take up a rival that turns out better: it makes a move that no single variable can.
            rivals = self.rivals()
            best = min(rivals.values(), key=lambda rival: rival.margin.log_odds, default=None)
            if best is None or best.margin.log_odds >= -1:
                return rivals
            self.order = best.order
        return self.rivals()

    def _choice(self, name: str, order: Order) -> Choice:
        before = self.neighbours[name].intersection(order[: order.index(name)])
        return name, frozenset(before - self._barred[name])

    def _recall(self, name: str, causes: frozenset[str]) -> Fit | None:
        """A fit that was offered more causes serves too, if it took none but these."""
        known = self.known[name]
        return known.get(causes) or next(
            (f for c, f in known.items() if same_time_causes(f) <= causes <= c), None
        )

    def _fetch(self, choices: list[Choice]) -> list[Fit]:
        jobs = []
        for name, causes in dict.fromkeys(choices):
            if (fit := self._recall(name, causes)) is not None:
                self.known[name][causes] = fit
                continue
            nearest = min(self.known[name], key=lambda c: (len(c ^ causes), len(c)), default=None)
            jobs.append((name, causes, None if nearest is None else self.known[name][nearest]))
        for (name, causes, _), fit in zip(jobs, self.fit_many(jobs) if jobs else ()):
            self.known[name][causes] = fit
        return [self.known[name][causes] for name, causes in choices]

    def _change(self, first: Order, second: Order, among: Iterable[str]) -> Change:
        pairs = ((self._choice(name, first), self._choice(name, second)) for name in among)
        return [(a, b) for a, b in pairs if a != b]

    def _fits_of(self, changes: list[Change]) -> dict[Choice, Fit]:
        choices = [choice for change in changes for both in change for choice in both]
        return dict(zip(choices, self._fetch(choices)))

    def _compare(self, changes: list[Change]) -> list[Comparison]:
        fits = self._fits_of(changes)
        return [compare(*([fits[both[side]] for both in change] for side in (0, 1))) for change in changes]

    def _placings(self, name: str) -> tuple[list[int], list[Order], list[Change]]:
        """One variable's places among its neighbours, the orders with it there, and each against the last."""
        rest, precedes = [other for other in self.order if other != name], self.rules.precedes
        first = max((i + 1 for i, other in enumerate(rest) if (other, name) in precedes), default=0)
        last = min((i for i, other in enumerate(rest) if (name, other) in precedes), default=len(rest))
        places = [first] + [i + 1 for i in range(first, last) if rest[i] in self.neighbours[name]]
        orders = [(*rest[:i], name, *rest[i:]) for i in places]
        passed = [(rest[i - 1], name) for i in places[1:]]
        return places, orders, list(map(self._change, orders[1:], orders, passed))

    def _place(self, name: str) -> bool:
        """Move one variable to its best place."""
        places, orders, steps = self._placings(name)
        gains = np.cumsum([0, *(step.log_odds for step in self._compare(steps))])
        now = int(np.searchsorted(places, self.order.index(name), side="right")) - 1
        if gains.max() < gains[now] + WORTHWHILE:
            return False
        self.order = orders[int(gains.argmax())]
        return True

    def rivals(self) -> dict[Edge, Rival]:
        fits, rivals = self.fits(self.order), {}
        edges = [(c, e) for e in self.order for c in sorted(same_time_causes(fits[e]), key=self.order.index)]
        undecided: set[Edge] = set()  # both ways round
        for cause, effect in edges:
            if self.rules.allows(Term(effect, 0), cause):
                orders = self._turned(cause, effect, edges, undecided)
                margins = self._compare(
                    [self._change(self.order, order, _moved(self.order, order)) for order in orders]
                )
                rivals[cause, effect] = min(
                    map(Rival, orders, margins), key=lambda rival: rival.margin.log_odds
                )
                if not rivals[cause, effect].margin.decisive:
                    undecided |= {(cause, effect), (effect, cause)}
        return rivals

    def _turned(self, cause: str, effect: str, edges: list[Edge], undecided: set[Edge]) -> list[Order]:
        """Orders that put `effect` before `cause`.

        Either of the two moves; or, as it takes in a Gaussian chain, the undecided edges upstream all
        turn too, by a maximum cardinality search from `effect`, which adds no v-structure.
        """
        start, stop = self.order.index(cause), self.order.index(effect)
        head, between, tail = self.order[:start], self.order[start + 1 : stop], self.order[stop + 1 :]
        forced = [*self.rules.precedes, (effect, cause)]
        orders = [
            nearest_order(forced, (*head, effect, cause, *between, *tail)),
            nearest_order(forced, (*head, *between, effect, cause, *tail)),
        ]
        loose = undecided | {(cause, effect), (effect, cause)}
        joined = reach([effect], lambda name: (b for a, b in loose if a == name))
        visited, left = [effect], [name for name in self.order if name in joined and name != effect]
        while left:
            visited.append(max(left, key=lambda name: sum((name, other) in loose for other in visited)))
            left.remove(visited[-1])
        turned = [
            (b, a) if a in visited and (a, b) in loose and visited.index(b) < visited.index(a) else (a, b)
            for a, b in edges
        ]
        orders.append(nearest_order([*forced, *turned], self.order))
        return list(dict.fromkeys(filter(None, orders)))


def edges_of(fits: Mapping[str, Fit]) -> list[Edge]:
    """The same-time edges of these equations."""
    return [(cause, effect) for effect, fit in fits.items() for cause in sorted(same_time_causes(fit))]
