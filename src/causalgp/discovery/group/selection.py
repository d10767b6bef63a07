"""Choosing one equation's links and their terms for the whole group.

With many subjects the slightest flaw in a model is significant. The commonest is noise in the measured
causes: a cause's neighbours then take over a share of its coefficient. That share, the leak, is
learned from all equations, and a term has to stand out from what would leak into it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causalgp.discovery.group.evidence import common_odds, mean_evidence
from causalgp.discovery.group.linearised import Key, Linearised, Weighed
from causalgp.scm.terms import Term

LEAKS = np.array([0, 0.05, 0.12, 0.25, 0.5])
LEAK_PRIOR = np.log([0.4, 0.15, 0.15, 0.15, 0.15])
RIDGE = 1e-2  # a prior on the coefficients so wide that it only keeps blank terms from dividing by zero


class Estimates(NamedTuple):
    """Each term given the chosen others, by subject and term, in standard units."""

    values: np.ndarray
    variances: np.ndarray
    shadow: np.ndarray  # by term: what it would take over from the others at a leak of 1


class Choice(NamedTuple):
    keys: list[Key]
    chosen: set[Key]
    log_odds: np.ndarray  # of each
    estimates: Estimates
    links: dict[str, float]  # by cause, the log odds of having any term


def ridged_inverse(grams: np.ndarray) -> np.ndarray:
    """Of each subject's. Where a fit is nearly exact, `RIDGE` alone would be lost in the rounding."""
    return np.linalg.inv(grams + np.eye(grams.shape[-1]) * (RIDGE + 1e-12 * grams))


def conditional(grams: np.ndarray, noise: np.ndarray, chosen: np.ndarray) -> Estimates:
    """Least squares in all subjects at once. A term that is not chosen is tried as one more."""
    inside = np.flatnonzero(chosen)
    across = grams[:, inside]
    inverse = ridged_inverse(across[:, :, inside])
    solved, own = inverse @ across, np.einsum("skk->sk", inverse)
    left = np.einsum("sjj->sj", grams) - (across * solved).sum(1)
    slopes, through, information = solved[:, :, -1:], solved[:, :, :-1], left[:, :-1].clip(0) + RIDGE
    values = (grams[:, -1, :-1] - (across[:, :, :-1] * slopes).sum(1)) / information
    # Noise in cause k leaks into term j as j's coefficient in the regression of k on the rest.
    shares = through / (information[:, None] * own[:, :, None] + through**2)
    leaked = shares * (slopes - through * values[:, None])
    leaked[:, :, inside] = (np.eye(len(inside)) - inverse / own[:, :, None]) * slopes
    values[:, inside], information[:, inside] = slopes[:, :, 0], 1 / own
    unexplained = np.maximum(left[:, -1] / noise, 1)
    # A leak has a sign: it can't explain an estimate of the other one.
    along = leaked.mean(0) * np.sign((values * information).sum(0))
    return Estimates(values, unexplained[:, None] / information, np.linalg.norm(along.clip(0), axis=0))


@dataclass(frozen=True)
class Selection:
    keys: list[Key]
    grams: np.ndarray
    noise: np.ndarray
    rows: np.ndarray
    slack: np.ndarray  # by term, as a partial correlation: the bias that fitting short records may leave
    prior: np.ndarray  # log odds
    common: np.ndarray  # log odds that many subjects have the term
    common_links: Mapping[str, float]  # by cause, that many have the link, each at any lag

    def weigh(self, estimates: Estimates, leak: float) -> tuple[np.ndarray, np.ndarray]:
        unit = np.sqrt(self.rows.sum() / (1 / estimates.variances).sum(0))
        bias = np.hypot(self.slack * unit, leak * estimates.shadow)
        return mean_evidence(estimates.values, estimates.variances, unit, bias)

    def _mean_odds(self, chosen: np.ndarray, leak: float) -> np.ndarray:
        absent, present = self.weigh(conditional(self.grams, self.noise, chosen), leak)
        return self.prior + present - absent

    def choose(self, leak: float) -> Choice:
        """Drop the least likely term or add the likeliest, until nothing changes. Then weigh each link."""
        chosen, tried = self.common > 0, set()
        while True:
            means = self._mean_odds(chosen, leak)
            odds = np.maximum(means, self.common)
            wrong = np.where(chosen, -odds, 0) if (odds[chosen] < 0).any() else np.where(chosen, 0, odds)
            if wrong.max(initial=0) <= 0 or chosen.tobytes() in tried:
                break
            tried.add(chosen.tobytes())
            chosen[wrong.argmax()] ^= True
        links, causes, final = {}, np.array([key.cause for key in self.keys]), chosen.copy()
        for cause, common in self.common_links.items():
            own = causes == cause
            # Any of its terms would make it a link, so their odds add up.
            first = self._mean_odds(chosen & ~own, leak) if chosen[own].any() else means
            links[cause] = float(max(np.logaddexp.reduce(first[own]), odds[own].max(), common))
            final[own] &= links[cause] > 0
            if links[cause] > 0 and not chosen[own].any():
                final[np.flatnonzero(own)[odds[own].argmax()]] = True
        keys, estimates = (
            {k for k, has in zip(self.keys, final) if has},
            conditional(self.grams, self.noise, final),
        )
        return Choice(self.keys, keys, np.where(chosen, odds, odds.clip(max=0)), estimates, links)

    def support(self, estimates: Estimates) -> np.ndarray:
        """The log evidence of each of the leaks, from the terms that only pooling could show."""
        faint, present = self.common < 0, self.prior + self.weigh(estimates, 0)[1]
        return np.array(
            [np.logaddexp(self.weigh(estimates, leak)[0], present)[faint].sum() for leak in LEAKS]
        )


def select(subjects: Sequence[Linearised], prior: Mapping[Term, float]) -> tuple[list[Choice], np.ndarray]:
    """One equation's choice under each of the leaks, and the log evidence that it gives each."""
    offered = {key: each.prior for subject in subjects for key, each in subject.weighed.items()}
    priors: dict[Key, float] = {key: odds for key, odds in prior.items() if key in offered} | {
        key: odds for key, odds in offered.items() if not isinstance(key, Term)
    }
    keys, odds, unseen = list(priors), np.array(list(priors.values())), Weighed(0.0, 0.0, False)
    rows = np.array([len(subject.target) for subject in subjects])
    share = sum(subject.spent for subject in subjects) / rows.sum()
    totals = np.array([[subject.total(key) for key in keys] for subject in subjects]).max(0)
    factors = np.array([[subject.weighed.get(key, unseen).factor for key in keys] for subject in subjects])
    causes = list(dict.fromkeys(key.cause for key in keys))
    link_odds = np.array([np.logaddexp.reduce(odds[[key.cause == c for key in keys]]) for c in causes])
    link_factors = np.array([[subject.link_factors.get(c, 0.0) for c in causes] for subject in subjects])
    selection = Selection(
        keys,
        np.array([subject.gram(keys) for subject in subjects]),
        np.array([subject.noise for subject in subjects]),
        rows,
        share * totals * np.array([0.8 if key.cause == subjects[0].effect else 0.3 for key in keys]),
        odds,
        np.where(odds == np.inf, np.inf, common_odds(factors, odds)),
        dict(zip(causes, common_odds(link_factors, link_odds))),
    )
    choices = [selection.choose(leak) for leak in LEAKS]
    return choices, selection.support(choices[0].estimates)
