"""Series that were worked out from another: a running total, a change, a moving average, a delayed copy.

Such a pair has one noise between them. Either is then a function of the other and the past, so their
likelihoods can't say which came first, and their cross-spectrum is singular.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import permutations

import numpy as np
from scipy.special import expit, logit

from causalgp.discovery.hidden.reduced import is_foreseen
from causalgp.discovery.rules import Rules
from causalgp.discovery.search.equations import Equations
from causalgp.discovery.search.precedence import Edge
from causalgp.discovery.terms import Fit, on_rows
from causalgp.scm.terms import Term

GROUNDS = "derived series"
ALIKE = 0.9  # the correlation of two residuals from which a pair is looked into
LEFT = 0.1  # of a derived series' residual, given its source. Rounding leaves some, as does a percentage
SURE = 0.95  # a link's own probability, from which it is no guess between the forms of its cause


@dataclass(frozen=True)
class Derived:
    sources: dict[str, str] = field(default_factory=dict)  # by derived series; no source is derived itself
    same_time: tuple[Edge, ...] = ()  # from a source to each series that follows it within the step

    @classmethod
    def among(cls, equations: Equations) -> Derived:
        """Once the lags are found."""
        at_once = _at_once(equations)
        found = dict(_later(equations)) | at_once
        sources = {name: source for name, source in found.items() if source not in found}
        return cls(sources, tuple((sources[name], name) for name in at_once if name in sources))

    def narrowed(self, rules: Rules) -> Rules:
        """The rules, with no link between two series of one source unless it is required."""
        siblings = {(a, b) for a, b in permutations(self.sources, 2) if self.sources[a] == self.sources[b]}
        barred = {(*pair, None) for pair in siblings - {rule[:2] for rule in rules.required}}
        return replace(rules, forbidden=rules.forbidden | barred)

    def _shares(self, fit: Fit) -> Iterator[tuple[str, float, float]]:
        """Each present cause that has absent forms, its link's probability, and theirs together."""
        links = fit.state.links if self.sources else {}
        chances = {key.cause: expit(odds.overall) for key, odds in links.items() if hasattr(key, "cause")}
        present = chances.keys() & {term.cause for term in fit.terms}
        for cause in present:
            source = self.sources.get(cause, cause)
            if forms := [c for c in chances if c not in present and self.sources.get(c, c) == source]:
                yield cause, chances[cause], sum(chances[c] for c in forms)

    def unrivalled(self, fit: Fit) -> Fit:
        """The thorough fit, in which a link doesn't share its probability with other forms of its cause.

        Each would get a part, and none be listed.
        """
        whole = {cause: float(logit(min(own + others, 1))) for cause, own, others in self._shares(fit)}
        links = {
            key: odds._replace(overall=min(whole[key.cause], odds.given_others))
            for key, odds in fit.state.links.items()
            if getattr(key, "cause", None) in whole
        }
        return replace(fit, state=replace(fit.state, links=fit.state.links | links)) if links else fit

    def doubts(self, fits: Mapping[str, Fit], guessed: set[Edge]) -> dict[Edge, str]:
        """The links that another form of their cause could have, or that rest on these `guessed` edges."""
        links = {(c, name) for name, fit in fits.items() for c, own, _ in self._shares(fit) if own < SURE}
        links |= guessed | {(term.cause, source) for source, _ in guessed for term in fits[source].terms}
        return {(cause, effect): GROUNDS for cause, effect in links if cause != effect}


def _later(equations: Equations) -> Iterator[tuple[str, str]]:
    """Each series that follows from the past of one other, and that one."""
    for name, fit in equations.reduced.items():
        causes = {term.cause for term in fit.terms} - {name}
        if len(causes) == 1 and is_foreseen(equations.sample.series[name], fit):
            yield name, causes.pop()


def _at_once(equations: Equations) -> dict[str, str]:
    """Of series with one noise, the source has the simplest past, since a filter adds its own."""
    reduced, allows = equations.reduced, equations.candidates.rules.allows
    alike, sources = _alike(reduced), {}

    def intricacy(name: str) -> tuple[float, int]:
        """How far it leans on the others' past, and on how many lags of its own."""
        strengths = reduced[name].strengths
        leaning = sum(abs(each) for term, each in strengths.items() if term.cause in alike[name])
        return leaning / reduced[name].noise.scale.mean(), sum(term.cause == name for term in strengths)

    for name, others in alike.items():
        source = min((other for other in others if allows(Term(other, 0), name)), key=intricacy, default=None)
        if source is not None and (intricacy(source) < intricacy(name) or not allows(Term(name, 0), source)):
            sources[name] = source
    terms = {
        name: {Term(source, 0), *(term for term in equations.lagged[name] if term.cause in (name, source))}
        for name, source in sources.items()
    }
    return {
        name: sources[name]
        for name, fit in equations.fit(equations.sample, equations.offer(terms), reduced).items()
        if abs(fit.residual).mean() < LEFT * abs(reduced[name].residual).mean()
    }


def _alike(fits: Mapping[str, Fit]) -> dict[str, list[str]]:
    """For each series, the others whose residuals are nearly its own on the rows that they share."""
    left = np.array([on_rows(fit.residual, fit.rows, 0.0) for fit in fits.values()])
    squares = left**2 @ np.array([fit.rows for fit in fits.values()], float).T
    alike = (left @ left.T) ** 2 > ALIKE**2 * squares * squares.T
    return {name: [n for n, yes in zip(fits, row) if yes and n != name] for name, row in zip(fits, alike)}
