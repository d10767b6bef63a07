"""Choosing one equation's terms for the whole group.

With many subjects the slightest flaw in a model is significant. The commonest is noise in the measured
causes: a cause's neighbours then take over a share of its coefficient. That share, the leak, is
learned from all equations, and a term has to stand out from what would leak into it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causalgp.discovery.group.evidence import common_odds, mean_evidence
from causalgp.discovery.group.linearised import Linearised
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
    log_odds: np.ndarray  # of each term
    estimates: Estimates


def conditional(grams: np.ndarray, noise: np.ndarray, chosen: np.ndarray) -> Estimates:
    """Least squares in all subjects at once. A term that is not chosen is tried as one more."""
    inside = np.flatnonzero(chosen)
    across = grams[:, inside]
    inverse = np.linalg.inv(across[:, :, inside] + RIDGE * np.eye(len(inside)))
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
    grams: np.ndarray
    noise: np.ndarray
    rows: np.ndarray
    slack: np.ndarray  # by term, as a partial correlation: the bias that fitting short records may leave
    prior: np.ndarray  # log odds
    common: np.ndarray  # log odds that many subjects have the term

    def weigh(self, estimates: Estimates, leak: float) -> tuple[np.ndarray, np.ndarray]:
        unit = np.sqrt(self.rows.sum() / (1 / estimates.variances).sum(0))
        bias = np.hypot(self.slack * unit, leak * estimates.shadow)
        return mean_evidence(estimates.values, estimates.variances, unit, bias)

    def choose(self, leak: float) -> Choice:
        """Drop the least likely term or add the likeliest, until nothing changes."""
        chosen, tried = self.common > 0, set()
        while True:
            estimates = conditional(self.grams, self.noise, chosen)
            absent, present = self.weigh(estimates, leak)
            odds = np.maximum(self.prior + present - absent, self.common)
            wrong = np.where(chosen, -odds, 0) if (odds[chosen] < 0).any() else np.where(chosen, 0, odds)
            if wrong.max(initial=0) <= 0 or chosen.tobytes() in tried:
                return Choice(np.where(chosen, odds, odds.clip(max=0)), estimates)
            tried.add(chosen.tobytes())
            chosen[wrong.argmax()] ^= True

    def support(self, estimates: Estimates) -> np.ndarray:
        """The log evidence of each of the leaks, from the terms that only pooling could show."""
        faint, present = self.common < 0, self.prior + self.weigh(estimates, 0)[1]
        return np.array(
            [np.logaddexp(self.weigh(estimates, leak)[0], present)[faint].sum() for leak in LEAKS]
        )


def select(subjects: Sequence[Linearised], prior: Mapping[Term, float]) -> tuple[list[Choice], np.ndarray]:
    """One equation's choice under each of the leaks, and the log evidence that it gives each."""
    terms, odds = list(prior), np.array(list(prior.values()))
    rows = np.array([len(subject.target) for subject in subjects])
    share = sum(subject.spent for subject in subjects) / rows.sum()
    factors = np.array([[subject.evidence.get(term, 0.0) for term in terms] for subject in subjects])
    selection = Selection(
        np.array([subject.gram(terms) for subject in subjects]),
        np.array([subject.noise for subject in subjects]),
        rows,
        share * np.array([0.8 if term.cause == subjects[0].effect else 0.3 for term in terms]),
        odds,
        np.where(odds == np.inf, np.inf, common_odds(factors, odds)),
    )
    choices = [selection.choose(leak) for leak in LEAKS]
    return choices, selection.support(choices[0].estimates)
