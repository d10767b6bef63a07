"""Which lags to try in each equation, and how likely each is beforehand."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import log

import numpy as np

from causalgp.discovery.design import Design
from causalgp.discovery.equations.fitter import Fitter
from causalgp.discovery.rules import Rules
from causalgp.discovery.terms import Fit, on_rows, outages_cut
from causalgp.gp.priors import LAG_DECAY
from causalgp.scm.terms import Term

NEAR = 2  # lags that are always tried
FARTHEST = 60  # the longest delay that is looked for unasked


def longest_lag(rows: int) -> int:
    return min(FARTHEST, rows // 8)


@dataclass(frozen=True)
class Candidates:
    """Turns terms into the candidates of an equation: in a fixed order, by the rules, with prior odds."""

    names: list[str]
    rules: Rules
    density: tuple[float, float]  # the prior chance of an edge between two series, at lag 0 and at lag 1
    lags: int = 1  # up to which "every lag" in a required edge reaches

    @classmethod
    def sparse(cls, names: list[str], rules: Rules) -> Candidates:
        chance = 1 / max(len(names), 2)
        return cls(names, rules, (chance, chance), 1 if rules.lags is None else rules.lags)

    def learned(self, chosen: Mapping[str, Iterable[Term]]) -> Candidates:
        """With the share of edges among these equations' terms, the first guess counting as two edges."""
        pairs = len(self.names) * (len(self.names) - 1)
        terms = [(term, effect) for effect, own in chosen.items() for term in own]
        found = [sum(term.lag == lag and term.cause != effect for term, effect in terms) for lag in (0, 1)]
        same, lagged = ((k + 2) / (n + 2 / p) for k, n, p in zip(found, (pairs / 2, pairs), self.density))
        lags = max([self.lags, *(term.lag for term, _ in terms)])
        return Candidates(self.names, self.rules, (min(same, 0.5), min(lagged, 0.5)), lags)

    def near(self) -> set[Term]:
        lags = NEAR if self.rules.lags is None else self.rules.lags
        return {Term(name, lag) for name in self.names for lag in range(1, lags + 1)}

    def of(self, effect: str, terms: Iterable[Term]) -> dict[Term, float]:
        required, place = self.rules.requires(effect, self.lags), {n: i for i, n in enumerate(self.names)}
        allowed = {term for term in terms if self.rules.allows(term, effect)} | required
        return {
            term: np.inf if term in required else self._log_odds(term, effect)
            for term in sorted(allowed, key=lambda term: (term.lag, place[term.cause]))
        }

    def _log_odds(self, term: Term, effect: str) -> float:
        chance = (0.5 if term.cause == effect else self.density[term.lag > 0]) / max(term.lag, 1) ** LAG_DECAY
        return log(chance / (1 - chance))


def farther_lags(design: Design, fitter: Fitter, fits: Mapping[str, Fit]) -> dict[str, set[Term]]:
    """For each equation, terms worth a try: those next to the ones it has, and delays in its residuals."""
    names, longest = design.names, longest_lag(len(design.steps))
    steps = outages_cut(design.steps, longest + 1)
    shocks = np.zeros((steps[-1] + 1, len(names)), dtype=np.float32)
    # Not `Fit.shocks`: the random part of a discrete series' quantile residuals would drown its rare events.
    pearson = [on_rows(fits[name].residual / fits[name].noise.scale, fits[name].rows, 0.0) for name in names]
    shocks[steps] = np.clip(pearson, -4, 4).T
    squares = shocks**2
    unseen = fitter.delays(fits, range(NEAR + 1, longest + 1))
    found = {name: unseen[name] | fits[name].terms for name in names}
    lags = np.arange(NEAR + 1, longest + 1)
    pairs = [(shocks[k:].T @ shocks[:-k], squares[k:].T @ squares[:-k]) for k in lags]
    sums = np.reshape(pairs, (len(lags), 2, len(names), len(names)))
    # A little less than the term would need to overcome its prior and its Occam factor.
    thresholds = 2 * np.log(max(len(names), 5) * lags**LAG_DECAY) + np.log(len(design.steps)) - 5
    strong = sums[:, 0] ** 2 / (sums[:, 1] + 1e-9) > thresholds[:, None, None]
    for place, effect, cause in np.argwhere(strong).tolist():
        # A cause with memory echoes over many lags; the first few tell where to look.
        own = found[names[effect]]
        if sum(term.cause == names[cause] for term in own - fits[names[effect]].terms) < 3:
            own.add(Term(names[cause], NEAR + 1 + place))
    return {
        name: {
            Term(cause, lag + d) for cause, lag in terms if lag > 1 for d in (-1, 0, 1) if lag + d <= longest
        }
        for name, terms in found.items()
    }
