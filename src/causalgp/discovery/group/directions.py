"""One order of same-time causes for all subjects, searched on the sum of their evidence."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
from scipy.special import chdtrc, stdtrit

from causalgp.discovery.diagnostics import LEVEL, independence, measured
from causalgp.discovery.group.records import Record
from causalgp.discovery.rules import Rules
from causalgp.discovery.search.directions import taking_back
from causalgp.discovery.search.order import Choice, OrderSearch, Rival, same_time_causes
from causalgp.discovery.search.precedence import with_precedence
from causalgp.discovery.terms import DECISIVE, Fit, compare
from causalgp.discovery.workers import Workers
from causalgp.scm.terms import Order, Structure, Term

DISSENT = 0.1  # the share of subjects that may decide against a settled direction
Edge = tuple[str, str]


@dataclass(frozen=True)
class Summed:
    """One equation in every subject, which the order search reads as one long record."""

    terms: frozenset[Term]  # the same-time causes on offer; each subject takes those that it needs
    fits: list[Fit | None]  # None where a subject lacks the variable
    lengths: list[int]

    @cached_property
    def scored(self) -> tuple[np.ndarray, float]:
        parts = [fit.scored if fit else (np.zeros(n), 0.0) for fit, n in zip(self.fits, self.lengths)]
        return np.concatenate([density for density, _ in parts]), sum(penalty for _, penalty in parts)


class PooledSearch:
    def __init__(
        self, records: Sequence[Record], names: list[str], rules: Rules, links: list[Edge], workers: Workers
    ) -> None:
        self.records, self.names, self.links, self.workers = records, names, links, workers
        self.made: list[dict[Choice, Fit]] = [{} for _ in records]
        self.starts = self.made  # the fits from which new ones begin
        self.start(rules)

    def start(self, rules: Rules) -> None:
        """Begin again under these rules, keeping the fits made so far."""
        self.orders = OrderSearch(self.names, rules, self._fit_many)
        self.orders.link(self.links)

    def _fit_many(self, wanted: list[tuple[str, frozenset[str], Fit | None]]) -> list[Fit]:
        choices = [(name, causes) for name, causes, _ in wanted]
        missing = [
            (i, left)
            for i, (record, made) in enumerate(zip(self.records, self.made))
            if (left := [c for c in choices if c[0] in record.terms and not _recall(made, *c)])
        ]
        jobs = [
            (self.records[i], {c: _nearest(self.starts[i], *c) for c in left}, self.orders.neighbours)
            for i, left in missing
        ]
        for (i, _), made in zip(missing, self.workers.map(_fit_choices, jobs, "Ordering same-time causes")):
            self.made[i] |= made
        lengths = [len(record.design.steps) for record in self.records]
        summed = (
            Summed(
                frozenset(Term(c, 0) for c in causes), [_recall(m, name, causes) for m in self.made], lengths
            )
            for name, causes in choices
        )
        return cast(list[Fit], list(summed))

    def _by_subject(self, order: Order) -> list[dict[str, Fit]]:
        summed = cast(dict[str, Summed], self.orders.fits(order))
        return [
            {name: fit for name, each in summed.items() if (fit := each.fits[i])}
            for i in range(len(self.records))
        ]

    def verdict(self, rival: Rival) -> str:
        """Whether the evidence rules the rival out, and that is not the doing of a few subjects."""
        pairs = zip(self._by_subject(self.orders.order), self._by_subject(rival.order))
        margins = []
        for ours, theirs in pairs:
            if changed := [name for name in ours if ours[name] is not theirs[name]]:
                margins.append(compare([ours[n] for n in changed], [theirs[n] for n in changed]))
        odds = np.array([margin.log_odds for margin in margins])
        against = sum(replace(margin, log_odds=-margin.log_odds).decisive for margin in margins)
        if against > DISSENT * len(margins) and any(margin.decisive for margin in margins):
            return "subjects differ"
        if len(odds) < 2 or not rival.margin.decisive:
            return "undecided"
        reach = stdtrit(len(odds) - 1, 1 - LEVEL) * odds.std(ddof=1) / np.sqrt(len(odds))
        return "decided" if odds.mean() > reach or odds.min() > DECISIVE else "undecided"

    def hold(self, edges: Mapping[Edge, Order]) -> set[Edge]:
        """The edges whose effect's noise, in that order, is independent of the cause (Fisher's method)."""
        fits = {order: self._by_subject(order) for order in set(edges.values())}
        jobs = [
            (record, {edge: [fits[order][i].get(name) for name in edge] for edge, order in edges.items()})
            for i, record in enumerate(self.records)
            if edges
        ]
        p = np.array(self.workers.map(_independence, jobs, "Checking the directions")).clip(1e-6)
        return {
            edge for edge, each in zip(edges, p.T) if chdtrc(2 * len(p), -2 * np.log(each).sum()) >= LEVEL
        }


def pooled_structure(
    records: Sequence[Record], names: list[str], rules: Rules, links: list[Edge], workers: Workers
) -> Structure:
    """The group's order, and the grounds of each link's direction."""
    search = PooledSearch(records, names, rules, links, workers)
    if all((a, b) in rules.precedes or (b, a) in rules.precedes for a, b in links):
        return Structure(search.orders.order, {})
    rivals = search.orders.run()
    directions = {edge: search.verdict(rival) for edge, rival in rivals.items()}
    holding = search.hold(dict.fromkeys(rivals, search.orders.order))
    misfits = [edge for edge in rivals if edge not in holding]
    reversible = search.hold({edge[::-1]: rivals[edge].order for edge in misfits})
    for edge in misfits:
        if directions[edge] != "subjects differ":
            grounds = "misfit" if edge[::-1] in reversible else "hidden cause"
            directions |= dict.fromkeys((edge, edge[::-1]), grounds)
    if misfits and records[0].design.robust and (second := _second_opinion(search, rules, misfits)):
        directions |= {edge: "misfit" for edge in second if directions.get(edge) != "subjects differ"}
        search.start(with_precedence(rules, second))
        search.orders.run()
    return Structure(search.orders.order, directions)


def resting_on_guesses(tried: pd.DataFrame, strengths: np.ndarray) -> np.ndarray:
    """Which lagged terms take back what a guessed same-time edge passes on of its cause's past.

    Args:
        tried: A row a term, with its cause, effect, lag, log odds and direction.
        strengths: By term and subject; NaN where a subject lacks the term.
    """
    kept, by_effect = tried[tried.log_odds > 0], defaultdict[str, dict[Term, np.ndarray]](dict)
    for term in kept.itertuples():
        by_effect[term.effect][Term(term.cause, term.lag)] = strengths[term.Index]
    guesses = kept[(kept.lag == 0) & ~kept.direction.isin(["given", "decided"])]
    links = {link for guess in zip(guesses.cause, guesses.effect) for link in taking_back(guess, by_effect)}
    resting = np.array([link in links for link in zip(tried.cause, tried.effect)], dtype=bool)
    return resting & (tried.direction == "time order").to_numpy()


def _second_opinion(search: PooledSearch, rules: Rules, misfits: list[Edge]) -> list[Edge]:
    """The directions of these links that sparsity and changing coefficients decide on their own.

    What the noise's shape says of a direction rests on noises that are independent. Where they are
    not, as when a coefficient flickers faster than it can be followed, it often points the wrong way.
    """
    plain = [replace(record, design=replace(record.design, robust=False)) for record in search.records]
    second = PooledSearch(plain, search.names, rules, search.links, search.workers)
    second.starts = search.made
    return [
        edge
        for edge, rival in second.orders.run().items()
        if (edge in misfits or edge[::-1] in misfits) and second.verdict(rival) == "decided"
    ]


def _recall(made: Mapping[Choice, Fit], effect: str, causes: frozenset[str]) -> Fit | None:
    """A fit that was offered more causes serves too, if it took none but these."""
    serving = (
        f for (name, more), f in made.items() if name == effect and same_time_causes(f) <= causes <= more
    )
    return next(serving, None)


def _nearest(made: Mapping[Choice, Fit], effect: str, causes: frozenset[str]) -> Fit | None:
    offers = [offered for name, offered in made if name == effect]
    return made[effect, min(offers, key=lambda each: (len(each ^ causes), len(each)))] if offers else None


def _fit_choices(
    record: Record, choices: Mapping[Choice, Fit | None], neighbours: dict[str, set[str]]
) -> dict[Choice, Fit]:
    """Each begins from the fit that it comes with, if any."""
    fitter, made = record.fitter(), dict[Choice, Fit]()
    # A term that the group shares owes its Occam penalty once, not once a subject; charged in full, it lets
    # a wrong order win by splitting one clear term into two faint ones. These odds leave about 1, as in AIC.
    lenient = float(np.log(len(record.design.steps)) / 2 - 1)
    for effect, causes in sorted(choices, key=lambda choice: -len(choice[1])):
        if _recall(made, effect, causes):
            continue
        # The lags on offer must not depend on the order, or they would decide it.
        around = [name for name in (effect, *neighbours[effect]) if name in record.terms]
        lagged = {term for name in around for term in (*record.terms[name], Term(name, 1)) if term.lag}
        candidates = record.candidates(effect, lagged | {Term(cause, 0) for cause in causes})
        candidates = {term: max(odds, lenient) for term, odds in candidates.items()}
        made[effect, causes] = fit = fitter.fit(effect, candidates, choices[effect, causes], False)
        _ = fit.scored  # worked out here, where it runs in parallel
    return made


def _independence(record: Record, edges: Mapping[Edge, list[Fit | None]]) -> list[float]:
    return [
        independence(second.shocks, [measured(record.design, Term(cause, 0), effect), first.shocks])
        if first and second
        else 1.0
        for (cause, effect), (first, second) in edges.items()
    ]
