"""Series that were worked out from another: a running total, a change, a moving average.

Such a pair has one noise between them. Either is then a function of the other and the past, so their
likelihoods can't say which came first, and their cross-spectrum is singular.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from causalgp.discovery.hidden.reduced import is_foreseen
from causalgp.discovery.search.equations import Equations
from causalgp.discovery.terms import Fit, on_rows
from causalgp.scm.terms import Term

ALIKE = 0.9  # the correlation of two residuals from which a pair is looked into
LEFT = 0.1  # of a derived series' residual, given its source. Rounding leaves some, as does a percentage


def sources_of(equations: Equations) -> dict[str, str]:
    """The source of each such series."""
    sources = {}
    for name, fit in equations.reduced.items():
        causes = {term.cause for term in fit.terms} - {name}
        if len(causes) == 1 and is_foreseen(equations.sample.series[name], fit):  # from its past alone
            sources[name] = causes.pop()
    return sources | _with_one_noise(equations)


def _with_one_noise(equations: Equations) -> dict[str, str]:
    """Of two such series the source has the simpler past, since a filter adds its own."""
    reduced, rules = equations.reduced, equations.candidates.rules

    def intricacy(name: str, other: str) -> tuple[float, int]:
        """How far it leans on the other's past, and on how many lags of its own."""
        strengths, noise = reduced[name].strengths, reduced[name].noise.scale.mean()
        leaning = sum(abs(each) for term, each in strengths.items() if term.cause == other)
        return leaning / noise, sum(term.cause == name for term in strengths)

    left = np.array([on_rows(fit.residual, fit.rows, 0.0) for fit in reduced.values()])
    products, names = left @ left.T, list(reduced)
    alike = np.argwhere(products**2 > ALIKE**2 * np.outer(products.diagonal(), products.diagonal()))
    pairs = [(names[i], names[j]) for i, j in alike.tolist() if rules.allows(Term(names[i], 0), names[j])]
    sources: dict[str, str] = {}
    for source, name in sorted(pairs, key=lambda pair: intricacy(*pair)):
        first = (name, source) not in pairs or intricacy(source, name) < intricacy(name, source)
        if first and sources.keys().isdisjoint((source, name)):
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


def unrivalled(fit: Fit, sources: Mapping[str, str]) -> Fit:
    """The thorough fit, in which a link doesn't share its probability with another form of its cause.

    Each would get half, and neither be listed.
    """
    links, present = dict(fit.state.links), {term.cause for term in fit.terms}
    causes = {key: key.cause for key in links if hasattr(key, "cause")}
    absent = {cause: expit(links[key].overall) for key, cause in causes.items() if cause not in present}
    for key, cause in causes.items():
        source, odds = sources.get(cause, cause), links[key]
        if cause in present and (shared := sum(p for c, p in absent.items() if sources.get(c, c) == source)):
            whole = float(logit(min(expit(odds.overall) + shared, 1)))
            links[key] = odds._replace(overall=min(whole, odds.given_others))
    return replace(fit, state=replace(fit.state, links=links))
