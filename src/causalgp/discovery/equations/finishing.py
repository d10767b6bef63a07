"""From chosen terms to finished equations: their posteriors, and what is believed of each link."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from causalgp.discovery.design import Design
from causalgp.discovery.equations.columns import Filter, columns_of, taps_of, terms_of
from causalgp.discovery.terms import Fit, on_rows
from causalgp.gp.blocks.cycle import Wave
from causalgp.gp.blocks.length_scales import SLOW
from causalgp.gp.blocks.locality import CELLS, cells_of, nearness
from causalgp.gp.likelihoods.discrete import Discrete
from causalgp.gp.refinement import Refined, Refinement, finish_together
from causalgp.gp.regression import Regression
from causalgp.gp.selection.evidence import Belief
from causalgp.scm.equation import Equation, Link
from causalgp.scm.linear import LinearMechanism
from causalgp.scm.nonlinear import Basis, NonlinearMechanism
from causalgp.scm.terms import Term

MOST_AVERAGED = 20_000  # rows over which slopes are averaged
SHOWN = 2.0  # log odds from which a further term of a link is listed
POSSIBLE = -3.0  # log odds from which an absent link's likeliest term is carried, beside its lag 1


def finish(
    design: Design, fits: Mapping[str, Fit], smoothness: str, bends: bool, doubt: str
) -> dict[str, Equation]:
    rungs = [
        b.rung for fit in fits.values() for key, b in fit.state.blocks.items() if not isinstance(key, Wave)
    ]
    # A faint curve can only borrow from the others at length scales at which it was weighed.
    reach = min(int(np.median([rung for rung in rungs if rung >= 0] or [0])) + 1, SLOW)
    drafts = []
    for name, fit in fits.items():
        keys = [*fit.state.averages, *(_doubtful(design, fit.state) if doubt else ())]
        terms = [term for key in keys if not isinstance(key, Wave) for term in terms_of(key)]
        columns = columns_of(design, name, dict.fromkeys(terms, 0.0), keys, bends)
        keys.sort(key=lambda key: (isinstance(key, Wave), isinstance(key, Filter), key))
        drafts.append(Refinement(design.target(name), {key: columns[key] for key in keys}, fit.state, reach))
    refined = finish_together(drafts, smoothness, doubt)
    return {
        name: _equation(design, name, fit.state, each, bends)
        for (name, fit), each in zip(fits.items(), refined)
    }


def _by_cause(keys: Any) -> dict[str, list[Any]]:
    links: dict[str, list[Any]] = {}
    for key in keys:
        if isinstance(key, Term | Filter):
            links.setdefault(key.cause, []).append(key)
    return links


def _doubtful(design: Design, fit: Regression) -> Iterator[Term | Filter]:
    """The terms that stand for the absent links, and for the shapes that a present one may have instead."""
    present = _by_cause(fit.blocks)
    for cause, keys in _by_cause(fit.beliefs).items():
        # Beside an edge that turns round, one more same-time term could close a loop.
        keys = [
            k for k in keys if k not in fit.blocks and not (design.windows and Term(cause, 0) in terms_of(k))
        ]
        if not keys:
            continue
        best = max(keys, key=lambda key: fit.beliefs[key].log_odds)
        if cause not in present:
            first = Term(cause, 1) if Term(cause, 1) in keys else best
            yield from dict.fromkeys([first, best if fit.beliefs[best].log_odds > POSSIBLE else first])
        elif spread := [key for key in present[cause] if _is_spread(key)]:
            # Its nearest quicker and slower shapes.
            shapes = sorted(
                (key for key in {*keys, spread[0]} if _is_spread(key) and decays(key) == decays(spread[0])),
                key=lambda key: np.average(range(len(key.taps)), weights=key.taps),
            )
            place = shapes.index(spread[0])
            yield from shapes[max(place - 1, 0) : place] + shapes[place + 1 : place + 2]


def _is_spread(key: Term | Filter) -> bool:
    return isinstance(key, Filter) and min(key.taps) >= 0


def decays(key: Filter) -> bool:
    return key.taps[1] == max(key.taps)


def _equation(design: Design, effect: str, fit: Regression, refined: Refined, bends: bool) -> Equation:
    keys = [key for key in refined.keys if not isinstance(key, Wave)]
    taps = [taps_of(design, key) for key in keys]
    terms = tuple(sorted({term for each in taps for term in each}))
    matrix = np.reshape([[each.get(term, 0.0) for each in taps] for term in terms], (len(terms), len(keys)))
    waves, (_, rows, residual, noise) = tuple(refined.keys[len(keys) :]), refined.scatter
    lines = LinearMechanism(terms, matrix, waves, refined.curves, tuple(refined.timescales))
    beliefs, links = _links(design, fit, refined)
    return Equation(
        _with_components(design, effect, lines, refined) if bends else lines,
        beliefs,
        on_rows(residual, rows),
        on_rows(noise.scale, rows),
        noise.memory,
        noise.inflation,
        links,
        design.series[effect].likelihood,
        noise.dispersion if isinstance(noise, Discrete) else 0.0,
    )


def landmarks(taps: Mapping[Term, float]) -> set[Term]:
    """The lags at which a response reaches half of its peak, peaks, and is last above half."""
    peak = max(taps, key=lambda term: abs(taps[term]))
    large = [term for term, tap in taps.items() if abs(tap) >= abs(taps[peak]) / 2]
    return {large[0], peak, large[-1]}


def _links(design: Design, fit: Regression, refined: Refined) -> tuple[dict[Term, Belief], dict[str, Link]]:
    """Each term's belief and each cause's link. A link counts as listed for now if the fit has it."""
    beliefs, links, carried = (
        {key: b for key, b in fit.beliefs.items() if isinstance(key, Term)},
        {},
        _by_cause(refined.keys),
    )
    drifting = {term for component in refined.components if component.drifts for term in component.inputs}
    for cause, keys in _by_cause(fit.beliefs).items():
        odds, kept = fit.links[keys[0]].overall, [key for key in keys if key in fit.blocks]
        shown: dict[Term, Belief] = {}
        ranked = sorted(kept or carried.get(cause, []), key=lambda key: fit.beliefs[key].log_odds)
        for key in [key for key in ranked[:-1] if fit.beliefs[key].log_odds > SHOWN or not kept] + ranked[
            -1:
        ]:
            belief = fit.beliefs[key]
            if kept:
                varying = np.inf if key in drifting else refined.varying_odds[refined.keys.index(key)]
                own = odds if key == ranked[-1] else min(belief.log_odds, odds)
                belief = replace(belief, log_odds=own, varying_odds=varying)
            for term in landmarks(taps_of(design, key)):
                varying = max(belief.varying_odds, shown.get(term, belief).varying_odds)
                shown[term] = replace(belief, varying_odds=varying)
        beliefs |= shown if kept else {}
        varying = max((belief.varying_odds for belief in shown.values()), default=-np.inf)
        lags = tuple(sorted(term.lag for term in shown))
        links[cause] = Link(float(expit(odds)), float(expit(varying)), bool(kept), lags)
    return beliefs, links


def _with_components(
    design: Design, effect: str, lines: LinearMechanism, refined: Refined
) -> NonlinearMechanism:
    inputs = {term for component in refined.components for term in component.inputs}
    modes = {term: design.series[term.cause].modes for term in lines.terms if term in inputs}
    basis, (mean, factor) = (
        Basis(lines.terms, refined.components, modes, int(design.steps[-1])),
        refined.weights,
    )
    rows = np.flatnonzero(refined.scatter.rows)
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_AVERAGED)).astype(int)]
    causes, cells = np.zeros((len(rows), len(lines.terms))), cells_of(design.steps[rows], basis.last)
    for term in modes:
        causes[:, lines.terms.index(term)] = design.regressor(term, effect)[0][rows]
    # For each term and cell of the record, the features' mean slopes at causes typical of that time.
    gradients = np.zeros((len(lines.terms), CELLS, len(mean)))
    for term in modes:
        together = {each for c in basis.components if term in c.inputs for each in c.inputs}
        shares = nearness(cells, [causes[:, lines.terms.index(each)] for each in together])[:, cells]
        gradients[lines.terms.index(term)] = shares @ basis.static(causes, term)
    sizes = np.array([np.linalg.norm(mean[basis.holding(term)]) for term in lines.terms])
    return NonlinearMechanism(lines, basis, mean, factor, gradients, sizes)
