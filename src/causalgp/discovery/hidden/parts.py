"""The spectral systems in terms of named series: what they may have, and what they leave in doubt."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from causalgp.discovery.hidden.comparison import score
from causalgp.discovery.hidden.priors import HIDDEN_COST, PLAUSIBLE, SURE_BESIDE_HIDDEN
from causalgp.discovery.hidden.selection import Allowed, Choice, Selection
from causalgp.discovery.rules import Rules
from causalgp.scm.terms import Order, Term

Pair = tuple[str, str]  # cause, effect


def allowed_by(names: list[str], lagged: np.ndarray, restless: np.ndarray, rules: Rules) -> Allowed:
    """Edges up to lag 2, and farther ones beside those of the reduced form, as far as the rules allow."""
    found = lagged != 0
    edges, required = found.copy(), np.zeros_like(found)
    edges[:3] = True
    edges[1:] |= found[:-1]
    edges[:-1] |= found[1:]
    for lag, effect, cause in np.argwhere(edges).tolist():
        edges[lag, effect, cause] = rules.allows(Term(names[cause], lag), names[effect])
    for effect, name in enumerate(names):
        for source, lag in rules.requires(name, 1 if rules.lags is None else rules.lags):
            if lag < len(required):
                required[lag, effect, names.index(source)] = True
    # A reading's error is known by not lasting, so in a series without a past it is like any other noise.
    return Allowed(edges, required, restless, restless & found.any((0, 2)))


def has_triangle(pairs: set[Pair]) -> bool:
    """Are some three series all linked to each other, either way round?"""
    around: dict[str, set[str]] = defaultdict(set)
    for a, b in pairs:
        around[a].add(b)
        around[b].add(a)
    return any(around[a] & around[b] for a, b in pairs)


@dataclass(frozen=True)
class HiddenParts:
    """Systems with and without hidden parts, best first. It is true if the best has any."""

    names: list[str]
    allowed: Allowed
    rivals: list[Choice]

    def __bool__(self) -> bool:
        return bool(self.best.system.hidden or self.best.system.sensors.any())

    @property
    def best(self) -> Choice:
        return self.rivals[0]

    @cached_property
    def selection(self) -> Selection:
        return Selection(self.best.likelihood.spectrum, self.allowed, self.best.system.hidden)

    def pairs(self, table: np.ndarray) -> set[Pair]:
        """Those that are true in a table by effect and cause."""
        return {
            (self.names[cause], self.names[effect]) for effect, cause in np.argwhere(table) if cause != effect
        }

    @property
    def confounded(self) -> set[Pair]:
        """The pairs that share a hidden cause, both ways round."""
        return self.pairs(self.best.system.confounded)

    @property
    def same_time(self) -> set[Pair]:
        return self.pairs(self.best.has.edges[0])

    @property
    def pinned(self) -> list[Pair]:
        """The same-time edges under a hidden cause, where the noise's shape is a false guide to direction."""
        return sorted(self.confounded & self.same_time)

    def terms(self, effect: str) -> set[Term]:
        has = self.best.has.edges[:, self.names.index(effect)]
        return {Term(self.names[cause], lag) for lag, cause in np.argwhere(has).tolist()}

    @cached_property
    def _link_odds(self) -> np.ndarray:
        return self.selection.link_odds(self.best)

    def link_odds(self, effect: str) -> dict[str, float]:
        """The log odds of the best system's links from other series, by cause."""
        row = self._link_odds[self.names.index(effect)].tolist()
        return {cause: odds for cause, odds in zip(self.names, row) if odds > -np.inf}

    def without_hidden_causes(self) -> HiddenParts:
        return replace(self, rivals=[rival for rival in self.rivals if not rival.system.hidden])

    def exact(self) -> HiddenParts:
        """With only the systems that have no hidden part."""
        return replace(
            self, rivals=[r for r in self.rivals if not (r.system.hidden or r.system.sensors.any())]
        )

    def in_order(self, order: Order) -> HiddenParts:
        """With the best system refitted in this same-time order. It may then lose to an exact one."""
        rank, has = np.array([order.index(name) for name in self.names]), self.best.has
        allowed = replace(self.allowed, edges=self.allowed.edges.copy())
        allowed.edges[0] &= rank < rank[:, None]
        if not (turned := has.edges[0] & ~allowed.edges[0]).any():
            return self
        has.edges[0] |= turned.T
        selection = Selection(self.selection.spectrum, allowed, has.hidden)
        best = selection.improve(selection.fit(self.best.system, has.values))
        if score(best) < score(self.exact().best) - PLAUSIBLE:
            return self.exact()
        return replace(self, rivals=[best, *self.rivals])

    def doubts(self) -> dict[Pair, str]:
        """The links that a plausible system with hidden parts does without, and which part stands in."""
        doubts: dict[Pair, str] = {}
        sure = SURE_BESIDE_HIDDEN if self.best.system.hidden else PLAUSIBLE
        for rival in self.rivals[::-1]:
            # A hidden cause is made dear so as not to be claimed lightly. To raise a doubt, less will do.
            allowance = HIDDEN_COST / 2 * (rival.system.hidden > 0 == self.best.system.hidden)
            has = rival.has
            if (has.hidden or has.sensors.any()) and score(rival) >= score(self.best) - PLAUSIBLE - allowance:
                needed = self._link_odds > sure if rival is self.best else has.edges.any(0)
                doubts |= dict.fromkeys(self.pairs(~needed & has.misread[:, None]), "sensor noise")
                # A same-time edge that the next lag takes back is shared noise: more of the hidden cause.
                needed &= rival.system.edges[0] * rival.system.edges[1] >= 0
                doubts |= dict.fromkeys(self.pairs(~needed & has.confounded), "hidden cause")
        return doubts
