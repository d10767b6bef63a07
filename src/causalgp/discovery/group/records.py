"""What the subjects' own fits suggest trying for the group."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import mode

import numpy as np

from causalgp.discovery.design import Design
from causalgp.discovery.equations.fitter import Fitter
from causalgp.discovery.families import family_of
from causalgp.discovery.fitting import Fitted, design_of
from causalgp.discovery.lags import FARTHEST, Candidates
from causalgp.discovery.rules import Rules, rules_for
from causalgp.discovery.settings import Settings
from causalgp.discovery.terms import outages_cut
from causalgp.scm.equation import Equation
from causalgp.scm.model import SCM
from causalgp.scm.terms import Term

SEEN = 0.2  # the share of subjects whose own fits make a term worth a try


@dataclass(frozen=True)
class Record:
    """One subject, ready to be fitted with the group's terms."""

    design: Design
    settings: Settings
    prior: Candidates
    terms: dict[str, frozenset[Term]]  # of its own fit, by effect
    confounded: bool  # whether that has a hidden cause

    @classmethod
    def of(cls, fitted: Fitted, likelihoods: Mapping[str, str]) -> Record:
        """Its design has single lags only, by which orders are compared."""
        model, settings, _ = fitted
        design = design_of(model.panel, settings)
        series = {name: replace(one, likelihood=likelihoods[name]) for name, one in design.series.items()}
        prior = Candidates.sparse(design.names, rules_for(settings, model.panel))
        terms = {name: frozenset(likely(equation)) for name, equation in model.equations.items()}
        return cls(replace(design, series=series, longest=0), settings, prior, terms, bool(model.hidden))

    def fitter(self) -> Fitter:
        return family_of(self.settings.model, self.settings.smoothness)(self.design)

    def candidates(self, effect: str, terms: Iterable[Term]) -> dict[Term, float]:
        """Those of the terms that this subject has and may use, with their prior log odds."""
        return self.prior.of(effect, (term for term in terms if term.cause in self.terms))


def common_likelihoods(models: Sequence[SCM], names: Iterable[str]) -> dict[str, str]:
    """Each series' commonest one. Counts may be small in one subject and large in another, yet must pool."""
    return {
        name: mode(model.equations[name].likelihood for model in models if name in model.names)
        for name in names
    }


def likely(equation: Equation) -> list[Term]:
    """Its listed terms. Without selection, it lists improbable links too."""
    return [term for term in equation.listed if equation.links[term.cause].probability >= 0.5]


def own_lags(records: Sequence[Record]) -> set[tuple[Term, str]]:
    """The subjects' own lagged terms, with their effects, of the links that several of them have."""
    own = [{(t, name) for name, terms in each.terms.items() for t in terms if t.lag} for each in records]
    seen = Counter(pair for each in own for pair in {(term.cause, effect) for term, effect in each})
    return {(t, name) for t, name in set().union(*own) if seen[t.cause, name] >= SEEN * len(records)}


def hints(models: Sequence[SCM], names: list[str], rules: Rules) -> Iterator[tuple[Term, str]]:
    """Terms, with their effects, that several subjects' fits have or that their noise shows when pooled."""
    shortest = int(np.median([len(model.steps) for model in models]))
    longest = min(FARTHEST, shortest // 8) if rules.lags is None else rules.lags
    scores = np.zeros((longest + 1, len(names), len(names)))
    seen: Counter[tuple[Term, str]] = Counter()
    for model in models:
        own = {(term, name) for name, each in model.equations.items() for term in likely(each)}
        own |= {(Term(effect, 0), term.cause) for term, effect in own if term.lag == 0}
        seen.update(own)
        scores += _echoes(model, names, longest, own) / np.sqrt(len(models))
    threshold = np.full((longest + 1, 1, 1), 2 * np.log(len(names) ** 2 * max(longest, 10)))
    threshold[0] = 2 * np.log(len(names)) + 3  # liberal: an untested direction stays a guess
    yield from (key for key, count in seen.items() if count >= max(SEEN * len(models), 1))
    for lag, effect, cause in np.argwhere(scores**2 > threshold).tolist():
        yield Term(names[cause], lag), names[effect]


def links(hinted: set[tuple[Term, str]], names: list[str], rules: Rules) -> list[tuple[str, str]]:
    """The pairs that may share a same-time edge."""
    wanted = hinted | {(term, name) for name in names for term in rules.requires(name, 0)}
    ways = (((Term(a, 0), b), (Term(b, 0), a)) for a, b in combinations(names, 2))
    return [
        (a, b) for (_, b), (_, a) in (w for w in ways if any(k in wanted and rules.allows(*k) for k in w))
    ]


def _echoes(model: SCM, names: list[str], longest: int, own: set[tuple[Term, str]]) -> np.ndarray:
    """By lag, effect and cause: the z score of the correlation between two series' noise."""
    steps = outages_cut(model.steps, longest + 1)
    shocks = np.zeros((steps[-1] + 1 + longest, len(names)))
    for name, equation in model.equations.items():
        shocks[steps, names.index(name)] = np.nan_to_num(equation.shocks).clip(-4, 4)
    pairs = ((shocks[lag:], shocks[: len(shocks) - lag]) for lag in range(longest + 1))
    scores = np.array([now.T @ then / np.sqrt(now.T**2 @ then**2 + 1e-9) for now, then in pairs])
    for term, effect in own:  # the fit took these out of the noise; it does so from about this score
        if term.lag <= longest:
            source, target = (term, effect)
            if term not in likely(model.equations[effect]):
                source, target = Term(effect, 0), term.cause
            slope = model.equations[target].mechanism.slope(source, model.knots(target, 64)).mean.mean()
            scores[term.lag, names.index(effect), names.index(term.cause)] = 3 * np.sign(slope)
    return scores
