"""A fit's terms as links: what is believed of each, which lags show it, and which terms carry its doubt."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from causalgp.discovery.design import Design
from causalgp.discovery.equations.columns import Filter, taps_of, terms_of
from causalgp.gp.blocks.lag_response import neighbours
from causalgp.gp.refinement import Refined
from causalgp.gp.regression import Regression
from causalgp.gp.selection.evidence import Belief
from causalgp.scm.equation import Link
from causalgp.scm.terms import Term

SHOWN = 2.0  # log odds from which a further term of a link between two series is listed
POSSIBLE = -3.0  # log odds from which an absent link's likeliest term is carried, beside its lag 1


def _by_cause(keys: Iterable[Any]) -> dict[str, list[Any]]:
    links: dict[str, list[Any]] = {}
    for key in keys:
        if isinstance(key, Term | Filter):
            links.setdefault(key.cause, []).append(key)
    return links


def without_idle_responses(fit: Regression) -> Regression:
    """An absent link needs at most its likeliest spread response. They are many, and slow to send."""
    present, needed = _by_cause(fit.blocks), set()
    for cause, keys in _by_cause(fit.beliefs).items():
        needed.update(keys if cause in present else [max(keys, key=lambda key: fit.beliefs[key].log_odds)])
    keys = [key for key in fit.beliefs if key in needed or not isinstance(key, Filter)]
    return replace(fit, beliefs={k: fit.beliefs[k] for k in keys}, links={k: fit.links[k] for k in keys})


def doubtful_terms(design: Design, fit: Regression) -> Iterator[Term | Filter]:
    """The terms that stand for the absent links, and for the shapes that a present one may have instead."""
    present = _by_cause(fit.blocks)
    for cause, keys in _by_cause(fit.beliefs).items():
        absent = [key for key in keys if key not in fit.blocks]
        if design.windows:  # beside an edge that turns round, one more same-time term could close a loop
            absent = [key for key in absent if Term(cause, 0) not in terms_of(key)]
        if cause in present:
            filters = [key for key in present[cause] if isinstance(key, Filter)]
            near = [taps for key in filters for taps in neighbours(key.taps, design.longest)][:2]
            yield from dict.fromkeys(key for taps in near if (key := Filter(cause, taps)) in absent)
        elif absent:
            best = max(absent, key=lambda key: fit.beliefs[key].log_odds)
            first = Term(cause, 1) if Term(cause, 1) in absent else best
            yield from dict.fromkeys([first, best if fit.beliefs[best].log_odds > POSSIBLE else first])


def landmarks(taps: Mapping[Term, float]) -> set[Term]:
    """The lags at which a response reaches half of its peak, peaks, and is last above half."""
    peak = max(taps, key=lambda term: abs(taps[term]))
    large = [term for term, tap in taps.items() if abs(tap) >= abs(taps[peak]) / 2]
    return {large[0], peak, large[-1]}


def _shown(
    design: Design, fit: Regression, refined: Refined, kept: list[Any], least: float
) -> dict[Term, Belief]:
    """The lags that show a present link. Its surest term has its odds, and any other needs `least`."""
    *further, surest = sorted(kept, key=lambda key: fit.beliefs[key].log_odds)
    drifting = {term for component in refined.components if component.drifts for term in component.inputs}
    link, shown = fit.links[surest].overall, dict[Term, Belief]()
    for key in [*(key for key in further if fit.beliefs[key].log_odds >= least), surest]:
        odds = link if key == surest else min(fit.beliefs[key].log_odds, link)
        varying = np.inf if key in drifting else refined.varying_odds[refined.keys.index(key)]
        for term in landmarks(taps_of(design, key)):
            most = max(varying, shown[term].varying_odds) if term in shown else varying
            shown[term] = fit.beliefs[key]._replace(log_odds=odds, varying_odds=most)
    return shown


def links_of(
    design: Design, effect: str, fit: Regression, refined: Refined
) -> tuple[dict[Term, Belief], dict[str, Link]]:
    """Each term's belief and each cause's link. A link counts as listed for now if the fit has it."""
    beliefs = {key: belief for key, belief in fit.beliefs.items() if isinstance(key, Term)}
    present, carried, links = _by_cause(fit.blocks), _by_cause(refined.keys), {}
    for cause, keys in _by_cause(fit.beliefs).items():
        if cause in present:
            shown = _shown(design, fit, refined, present[cause], 0 if cause == effect else SHOWN)
            beliefs |= shown
        else:
            shown = {
                t: fit.beliefs[key] for key in carried.get(cause, ()) for t in landmarks(taps_of(design, key))
            }
        varying = max((belief.varying_odds for belief in shown.values()), default=-np.inf)
        chances = float(expit(fit.links[keys[0]].overall)), float(expit(varying))
        links[cause] = Link(*chances, cause in present, tuple(sorted(term.lag for term in shown)))
    return beliefs, links
