"""The search's step for quick hidden causes and noisy sensors, and what it asks of the later steps."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from causalgp.discovery.design import Design
from causalgp.discovery.hidden.comparison import Comparison, links_of, score
from causalgp.discovery.hidden.correction import Correction
from causalgp.discovery.hidden.empirical_null import StandingOut, standing_out
from causalgp.discovery.hidden.parts import HiddenParts, allowed_by, has_triangle
from causalgp.discovery.hidden.priors import MOST_MISFIT, OVERRULING, PLAUSIBLE, SPREAD_ALLOWANCE
from causalgp.discovery.hidden.reduced import Reduced
from causalgp.discovery.rules import Rules
from causalgp.discovery.search.equations import Equations, same_time
from causalgp.discovery.search.lead_lag import leads
from causalgp.discovery.search.order import edges_of
from causalgp.discovery.search.precedence import Edge, with_precedence
from causalgp.discovery.terms import Fit, compare
from causalgp.gp.selection.search import LinkOdds
from causalgp.scm.model import SCM
from causalgp.scm.terms import Order, Term

LEAST_ROWS = 100  # fewer give too rough a spectrum
HOPELESS = 1.6  # a misfit of the lags alone, of which hidden parts could not explain enough
DENSE = 3  # links a series


class HiddenSearch:
    def __init__(self, equations: Equations, rules: Rules) -> None:
        self.equations, self.rules = equations, rules
        self.parts: HiddenParts | None = None
        self.confounded: set[Edge] = set()  # the pairs that share a hidden cause, both ways round
        self.screened: set[Edge] = set()  # the pairs whose links must stand out, where no sparse system fits
        self.correction: Correction | None = None
        self.hopeful = False  # whether a linear system of few lags could describe the spectrum

    def run[K](self, meanwhile: Mapping[K, Callable[[], Any]], derived: Collection[str]) -> dict[K, Any]:
        """Look for hidden parts, once the lags are found. Afterwards `rules` has what they rule out.

        If that takes a search, the calls in `meanwhile` are made beside it, and their results returned.
        """
        equations, names = self.equations, self.equations.design.names
        if len(names) < 2 or min(len(fit.residual) for fit in equations.reduced.values()) < LEAST_ROWS:
            return {}
        self.reduced = self._reduced(equations.sample, derived)
        spectrum, allowed = (
            self.reduced.spectrum(),
            allowed_by(names, self.reduced.lagged, self.reduced.restless, self.rules),
        )
        # Exogenous series may depend on each other in ways that no equation is allowed to show.
        explained = self.reduced.restless & [name not in self.rules.exogenous for name in names]
        # If lags that were free to choose have not whitened the residuals, no system will.
        self.hopeful = self.rules.lags is not None or spectrum.misfit(explained) < HOPELESS
        comparison = Comparison(spectrum, allowed)
        if not comparison.hints_at_hidden and not comparison.hints_at_sensors:
            return {}
        clear = standing_out(spectrum, allowed.loadings)
        most_links = DENSE * len(names) if clear else np.inf
        search, beside = partial(comparison.rivals, most_links), equations.workers.beside
        rivals, done = beside(search, meanwhile, "Looking for hidden causes") if self.hopeful else ([], {})
        if rivals and spectrum.misfit(explained, rivals[0].likelihood.ratio) < MOST_MISFIT:
            self.parts = parts = self._confirmed(HiddenParts(names, allowed, rivals))
            self.confounded = parts.confounded
            self.rules = with_precedence(self.rules, parts.pinned)
        elif clear:
            self.confounded = self.screened = set(
                permutations(np.array(names, dtype=object)[allowed.loadings], 2)
            )
            self.rules = _screened(equations, self.rules, clear, allowed.loadings)
        return done

    def _reduced(self, design: Design, derived: Collection[str]) -> Reduced:
        return Reduced(design, self.equations.sharp(design, derived), derived)

    def _confirmed(self, parts: HiddenParts) -> HiddenParts:
        """Without the parts that only stand in for what the equations have and a spectral system lacks."""
        if parts.confounded and not _stays_linked(self.equations, parts.confounded):
            parts = parts.without_hidden_causes()
        if parts and not parts.confounded:
            # Sensor noise and a spread response both smear a link over lags.
            spread = compare(self.equations.reduced.values(), self.reduced.fits.values()).log_odds
            exact = parts.exact().best
            fewer = links_of(parts.best.system) < links_of(exact.system)
            if score(parts.best) - score(exact) - spread < (-SPREAD_ALLOWANCE if fewer else PLAUSIBLE):
                return parts.exact()
        return parts

    def terms(self, effect: str) -> set[Term]:
        return self.parts.terms(effect) if self.parts else set()

    def corrected(self, design: Design, order: Order, fits: Mapping[str, Fit]) -> Design:
        """The design with the offsets under which equations in this order are unbiased.

        `fits` are uncorrected ones. If they leave much less noise than the system does, they have same-time
        edges that bend or change, which the correction would filter like noise.
        """
        equations, before = self.equations, self.parts
        self.parts = before and before.in_order(order)
        if self.parts and (self.parts is not before or not self.correction):
            if self.reduced.design is not equations.design:
                self.reduced = self._reduced(equations.design, self.reduced.derived)
            self.correction = Correction.of(self.parts, self.reduced)
            left = self.correction.left
            if any(fits[name].residual.var() < 0.6 * left[name] for name in fits.keys() & left):
                self.parts = self.parts.exact()
        self.correction = self.correction if self.parts else None
        offsets = self.correction.offsets if self.correction else {}
        return replace(design, offsets=offsets) if offsets or design.offsets else design

    def _explained_away(self, effect: str) -> set[str]:
        sharing = {cause for cause, other in self.confounded if other == effect and self.parts}
        return sharing - {term.cause for term in self.terms(effect)}

    def weighed(self, effect: str, offered: Mapping[Term, float]) -> dict[Term, float]:
        """The offer with lower odds for the links that a hidden cause explains away.

        The system's own terms get better ones: it judges them more sharply than a regression can.
        """
        absent, own = self._explained_away(effect), self.terms(effect)
        return {
            term: max(odds, 2.0) if term in own else odds - OVERRULING * (term.cause in absent)
            for term, odds in offered.items()
        }

    def calibrated(self, effect: str, fit: Fit) -> Fit:
        """The thorough fit with the doubt that is due to each link.

        One that stayed out gets its prior odds back, so that it is not surely zero. A corrected target holds
        the system's own constant links, so it can't make them surer than the system is.
        """
        if not self.parts or not self.correction or effect not in self.correction.offsets:
            return fit
        absent, present = self._explained_away(effect), {term.cause for term in fit.terms}
        varying = {
            term.cause for term in fit.terms & fit.beliefs.keys() if fit.beliefs[term].varying_odds > 0
        }
        most, links = self.parts.link_odds(effect), dict(fit.state.links)
        for key, odds in links.items():
            if (cause := getattr(key, "cause", None)) in absent - present:
                links[key] = LinkOdds(*(min(each + OVERRULING, 0) for each in odds))
            elif cause in present - varying and cause in most:
                links[key] = LinkOdds(*(min(each, most[cause]) for each in odds))
        return replace(fit, state=replace(fit.state, links=links))

    def doubts(self) -> dict[Edge, str]:
        return dict.fromkeys(self.screened, "hidden cause") if self.parts is None else self.parts.doubts()

    def applied(self, model: SCM) -> SCM:
        return self.correction.applied(model) if self.correction else model


def _stays_linked(equations: Equations, confounded: set[Edge]) -> bool:
    """Do three series that share a hidden cause still need each other, given all others at the same time?

    The spectrum is blind to a measured common cause that acts along a curve, or with a changing sign.
    """
    names, odds = equations.sample.names, -np.log(len(equations.reduced)) / 2
    offered = {
        name: dict.fromkeys(
            [*sorted(same_time(names) - {Term(name, 0)}), *sorted(equations.reduced[name].terms)], odds
        )
        for name in names
        if any(name == effect for _, effect in confounded)
    }
    fits = equations.fit(equations.sample, offered, equations.reduced)
    return has_triangle(set(edges_of(fits)) & confounded)


def _screened(equations: Equations, rules: Rules, clear: StandingOut, among: np.ndarray) -> Rules:
    """Rules that allow only the links that stand out, and point the same-time ones by their timing."""
    names, timing = equations.sample.names, leads(equations.sample)
    pairs = {(names[c], names[e]): (e, c) for e, c in permutations(np.flatnonzero(among), 2)}
    same = [pair for pair in timing if pair in pairs and clear.same_time[pairs[pair]]]
    rules = with_precedence(rules, sorted(same, key=timing.__getitem__, reverse=True))
    required = {(term.cause, name) for name in names for term in rules.requires(name, 1)}
    forbidden = set(rules.forbidden)
    for pair, place in pairs.items():
        if clear.same_time[place]:
            if pair[::-1] in rules.precedes and pair not in required:
                forbidden.add((*pair, None))
        elif pair not in required:
            forbidden.add((*pair, 0 if clear.lagged[place] else None))
    return replace(rules, forbidden=frozenset(forbidden))
