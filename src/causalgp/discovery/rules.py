"""What the user knows about the structure: order, required and forbidden edges, exogenous series."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError
from itertools import pairwise, product
from typing import Any

from causalgp.discovery.settings import Settings
from causalgp.errors import InputError
from causalgp.graph.walks import reach, sorted_like
from causalgp.scm.terms import Term
from causalgp.tables.panel import Panel

Rule = tuple[str, str, int | None]  # cause, effect, lag; None for every lag


@dataclass(frozen=True)
class Rules:
    lags: int | None  # None if the data choose
    forbidden: frozenset[Rule]
    required: frozenset[Rule]
    exogenous: frozenset[str]
    precedes: frozenset[tuple[str, str]]  # within one step; transitive

    def objection(self, cause: str, effect: str, lag: int | None) -> str | None:
        """Why the edge can't be there, if it can't."""
        if cause != effect and effect in self.exogenous:
            return f"{effect!r} is exogenous"
        if (cause, effect, None) in self.forbidden or (cause, effect, lag) in self.forbidden:
            return "it is forbidden too"
        if lag and self.lags is not None and lag > self.lags:
            return f"lags is {self.lags}"
        if lag == 0 and cause == effect:
            return "nothing causes itself at lag 0"
        if lag == 0 and (effect, cause) in self.precedes:
            return f"{effect!r} comes first in the order"
        return None

    def allows(self, term: Term, effect: str) -> bool:
        return self.objection(term.cause, effect, term.lag) is None

    def requires(self, effect: str, lags: int) -> set[Term]:
        """The terms that an equation must have in a model of this lag order."""
        terms = {
            Term(cause, each)
            for cause, other, lag in self.required
            if other == effect
            for each in (range(1, lags + 1) if lag is None else [lag])
        }
        return {term for term in terms if self.allows(term, effect)}


def earlier_categories(panel: Panel) -> dict[str, tuple[str, ...]]:
    """For the indicator of each category, those of the same column that precede it."""
    names, codings = list(panel.codings), panel.codings
    return {
        n: tuple(m for m in names[:i] if codings[m].source == codings[n].source) for i, n in enumerate(names)
    }


def rules_for(settings: Settings, panel: Panel) -> Rules:
    """Resolve the names in the settings, and refuse rules that contradict each other."""
    lags = settings.lags if isinstance(settings.lags, int) else None
    exogenous = {name for each in settings.exogenous for name in panel.columns_of(each, "exogenous")}
    tiers = [[name for each in tier for name in panel.columns_of(each, "order")] for tier in settings.order]
    if repeated := [name for name, count in Counter(n for tier in tiers for n in tier).items() if count > 1]:
        raise InputError(f"{repeated[0]!r} is in the order more than once. List it once.")
    order = [pair for first, then in pairwise(filter(None, tiers)) for pair in product(first, then)]
    # The categories of one column exclude each other. That is no cause, but it needs a sequence.
    pairs = [(first, name) for name, earlier in earlier_categories(panel).items() for first in earlier]
    order += [pair for pair in pairs if not set(pair) & {n for tier in settings.order for n in tier}]
    siblings = {(*way, None) for pair in pairs for way in (pair, pair[::-1])}
    forbidden = frozenset({*_resolved(settings.forbid, panel, "forbid"), *siblings})
    stated = Rules(lags, forbidden, frozenset(), frozenset(exogenous), _closure(order))
    required = set(_resolved(settings.require, panel, "require"))
    for cause, effect, lag in sorted(required, key=str):
        if why := stated.objection(cause, effect, 0 if lag is None and lags == 0 else lag):
            at = "" if lag is None else f" at lag {lag}"
            raise InputError(
                f"{cause!r} -> {effect!r}{at} is required, but {why}. Drop one of the two rules."
            )
    for cause, effect, lag in list(required):
        # "Every lag" takes in lag 0 unless another rule points the other way there.
        opposed = {(effect, cause, 0), (effect, cause, None)} & required and lags != 0
        if lag is None and not opposed and stated.allows(Term(cause, 0), effect):
            required.add((cause, effect, 0))
    order.extend(sorted((cause, effect) for cause, effect, lag in required if lag == 0))
    try:
        sorted_like(order, panel.names)
    except CycleError as error:
        loop = map(repr, error.args[1])
        raise InputError(
            f"The order and the required same-time edges make a loop: {' -> '.join(loop)}. "
            "Give one of those edges a lag, or drop it."
        ) from None
    return Rules(lags, forbidden, frozenset(required), stated.exogenous, _closure(order))


def _resolved(edges: tuple[tuple[Any, ...], ...], panel: Panel, where: str) -> Iterator[Rule]:
    for cause, effect, *lag in edges:
        if where == "forbid" and {cause, effect} & set(panel.left_out):
            continue  # it holds already
        for pair in product(panel.columns_of(cause, where), panel.columns_of(effect, where)):
            yield *pair, lag[0] if lag else None


def _closure(order: list[tuple[str, str]]) -> frozenset[tuple[str, str]]:
    after = defaultdict(list)
    for first, second in order:
        after[first].append(second)
    return frozenset(
        (first, later) for first in list(after) for later in reach(after[first], after.__getitem__)
    )
