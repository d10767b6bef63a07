"""One equation of the group, once its regressors are chosen: every term and link in every subject."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from causalgp.discovery.equations.columns import Filter
from causalgp.discovery.equations.links import SHOWN, landmarks
from causalgp.discovery.group.gains import Totals, gain
from causalgp.discovery.group.linearised import Key, Linearised
from causalgp.discovery.group.selection import Choice, ridged_inverse
from causalgp.scm.terms import Term

# What is known of each term in each subject, in the user's units; NaN where the subject lacks it.
MEASURES = ("mean", "error", "min", "max", "shown", "varying", "nonlinear")


class Measured(NamedTuple):
    terms: list[tuple[Term, float, bool]]  # with its log odds, and whether it stands for its link
    measures: np.ndarray  # by term, measure and subject
    links: list[dict[str, Any]]


class Solved(NamedTuple):
    """Each subject's coefficients. Those that a subject's regression left out are zero."""

    values: np.ndarray
    covariance: np.ndarray

    def combined(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weighted sums and their covariance, for weights by subject, sum and regressor."""
        return (weights @ self.values[..., None])[..., 0], weights @ self.covariance @ weights.mT


def solved(grams: np.ndarray, noise: np.ndarray, inside: np.ndarray) -> Solved:
    """Least squares in all subjects at once, each on the regressors that its row of `inside` marks."""
    mask = inside[:, :, None] & inside[:, None]
    inverse = ridged_inverse(grams[:, :-1, :-1] * mask) * mask
    values = (inverse @ grams[:, :-1, -1:])[..., 0]
    left = grams[:, -1, -1] - (values * grams[:, -1, :-1]).sum(1)
    return Solved(values, inverse * np.maximum(left / noise, 1)[:, None, None])


def measure(subjects: Sequence[Linearised], choice: Choice, every_link: bool) -> Measured:
    """Of the links that are more likely than not or, with `every_link`, of all."""
    odds, chosen = dict(zip(choice.keys, choice.log_odds.tolist())), choice.chosen
    causes = [cause for cause, each in choice.links.items() if each > 0 or every_link]
    carried = {cause: _carried(choice, cause) for cause in causes}
    # A subject's delay or shape may be its own, and is still part of its total effect.
    own = [
        {k for k, w in each.weighed.items() if w.kept and choice.links.get(k.cause, 0) > 0}
        for each in subjects
    ]
    tails = {cause: _slower(choice.keys, each) for cause, each in carried.items()}
    wanted = set().union(*carried.values(), *tails.values(), *own)
    keys = [key for key in choice.keys if key in wanted]
    grams, noise = (
        np.array([each.gram(keys) for each in subjects]),
        np.array([each.noise for each in subjects]),
    )

    def solve(*more: Sequence[set[Key]]) -> Solved:
        inside = [
            [key in chosen or any(key in each[i] for each in more) for key in keys] for i in range(len(own))
        ]
        return solved(grams, noise, np.array(inside, dtype=bool))

    shown = {term: each for cause in causes for term, each in _shown(subjects, choice, carried[cause])}
    terms = [*(key for key in odds if isinstance(key, Term)), *sorted(shown.keys() - odds.keys())]
    spread = {
        term for key in chosen if not isinstance(key, Term) for each in subjects for term in each.taps(key)
    }
    common, measures = solve(), []
    for term in terms:
        if term in spread:
            weights = np.array([[[each.taps(key).get(term, 0.0) for key in keys]] for each in subjects])
            values, variances = (each.ravel() for each in common.combined(weights))
        else:
            values, variances = (each[:, choice.keys.index(term)] for each in choice.estimates[:2])
        measures.append([_measures(each, term, *both) for each, *both in zip(subjects, values, variances)])
    links, likelihood = [], subjects[0].design.series[subjects[0].effect].likelihood
    for cause in causes:
        totals = _totals(
            subjects, keys, carried[cause], solve(own, [{*carried[cause], *tails[cause]}] * len(own))
        )
        link = {"cause": cause, "effect": subjects[0].effect, "log_odds": choice.links[cause]}
        link["shown_by"] = sum(any(term.cause == cause for term in each.swings) for each in subjects)
        links.append(link | gain(totals, likelihood, expit(choice.links[cause]) if every_link else 1.0))
    rows = [(term, shown[term] if term in shown else odds[term], term in shown) for term in terms]
    return Measured(rows, np.reshape(measures, (len(terms), len(subjects), len(MEASURES))).mT, links)


def _carried(choice: Choice, cause: str) -> list[Key]:
    """A link's chosen regressors, the surest first. An absent link has its lag 1, or else its likeliest."""
    places = [j for j in np.argsort(-choice.log_odds, kind="stable") if choice.keys[j].cause == cause]
    keys = [choice.keys[j] for j in places]
    return [key for key in keys if key in choice.chosen] or [
        Term(cause, 1) if Term(cause, 1) in keys else keys[0]
    ]


def _slower(keys: list[Key], link: list[Key]) -> list[Key]:
    """The next slower shape of a spread response. A faint tail is hard to see, and adds much to the total."""

    def delay(key: Filter) -> float:
        return float(np.average(range(len(key.taps)), weights=key.taps))

    if not (spread := [key for key in link if isinstance(key, Filter)]):
        return []
    last = max(spread, key=delay)
    alike = [k for k in keys if isinstance(k, Filter) and k.cause == last.cause and k.decays == last.decays]
    return [*sorted((key for key in alike if delay(key) > delay(last)), key=delay)[:1]]


def _shown(subjects: Sequence[Linearised], choice: Choice, keys: list[Key]) -> Iterator[tuple[Term, float]]:
    """The lags that stand for a link, with their log odds, the surest last."""
    link = choice.links[keys[0].cause]
    for key in keys[::-1]:
        own = choice.log_odds[choice.keys.index(key)]
        if key == keys[0] or own > SHOWN:
            taps = next(filter(None, (each.taps(key) for each in subjects)))
            yield from ((term, link if key == keys[0] else min(own, link)) for term in landmarks(taps))


def _measures(subject: Linearised, term: Term, mean: float, variance: float) -> list[float]:
    spread = (subject.taps(key) for key in subject.weighed if key.cause == term.cause)
    if not variance or not (term in subject.weighed or any(term in taps for taps in spread)):
        return [np.nan] * len(MEASURES)
    below, above = subject.swings.get(term, (0.0, 0.0))
    sizes = subject.ratio(term.cause) * np.array([mean, variance**0.5, mean + below, mean + above])
    return [*sizes, term in subject.swings, term in subject.varying, term in subject.bent]


def _totals(subjects: Sequence[Linearised], keys: list[Key], link: list[Key], fit: Solved) -> Totals:
    cause, effect = link[0].cause, subjects[0].effect
    totals = np.array([[each.total(key) for key in keys] for each in subjects])
    ratios = [each.gain_ratio(cause) if each.weighed.keys() & link else np.nan for each in subjects]
    factors = np.transpose([ratios, [-each.slope for each in subjects]])
    parts = np.array([[key.cause == name for key in keys] for name in (cause, effect)])
    sums, covariance = fit.combined(factors[:, :, None] * parts * totals[:, None])
    return Totals(sums[:, 0], 1 + sums[:, 1], covariance.transpose(1, 2, 0))
