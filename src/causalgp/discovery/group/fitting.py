"""From the subjects' records to what they say of every term together."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from causalgp.discovery.fitting import Fitted
from causalgp.discovery.group.alone import fit_subjects
from causalgp.discovery.group.cohort import Cohort
from causalgp.discovery.group.directions import pooled_structure, resting_on_guesses
from causalgp.discovery.group.hidden import shared_parts
from causalgp.discovery.group.linearised import Linearised, linearise
from causalgp.discovery.group.records import Record, hints, links
from causalgp.discovery.group.selection import LEAK_PRIOR, LEAKS, Choice, select
from causalgp.discovery.lags import Candidates
from causalgp.discovery.search.precedence import with_precedence
from causalgp.discovery.settings import Settings
from causalgp.discovery.workers import Workers
from causalgp.gp.threads import one_thread
from causalgp.scm.terms import Order, Term

# What is known of each term in each subject, in the user's units; NaN where the subject lacks it.
MEASURES = ("mean", "error", "min", "max", "shown", "varying", "nonlinear")
KEYS = ["cause", "effect", "lag"]
TRIED = {"cause": str, "effect": str, "lag": int, "log_odds": float, "direction": str}


@dataclass(frozen=True, repr=False, eq=False)
class Pooled:
    group: str
    names: tuple[str, ...]
    settings: Settings
    models: dict[str, Fitted]  # of each subject alone
    traits: pd.DataFrame
    order: Order
    leak: float  # the share of a coefficient that noise in the measurements passes to its neighbours
    tried: pd.DataFrame  # one row a term
    measures: np.ndarray  # by term, measure and subject

    def measure(self, name: str) -> np.ndarray:
        return self.measures[:, MEASURES.index(name)]


def fit_group(cohort: Cohort, workers: Workers, resume: Path | None) -> Pooled:
    with one_thread():
        models = fit_subjects(cohort, workers, resume)
        records = [Record.of(model) for model in models.values()]
        # Sorted, so that the columns' order can't matter.
        names, rules = sorted(cohort.names), cohort.rules
        hinted = set(hints([each.model for each in models.values()], names, rules))
        shared = shared_parts(records, names, rules, hinted, workers)
        confounded, doubts = (shared.parts.confounded, shared.parts.doubts()) if shared else (set(), {})
        open_links = [link for link in links(hinted, names, rules) if link not in confounded]
        pinned = with_precedence(rules, shared.parts.pinned if shared else ())
        structure = pooled_structure(records, names, pinned, open_links, workers)
        directions = structure.directions | dict.fromkeys(confounded, "hidden cause")
        records = shared.corrected(records, structure.order) if shared else records
        priors = _priors(Candidates.sparse(names, rules), structure.order, hinted)
        terms = {name: list(prior) for name, prior in priors.items()}
        subjects = workers.map(
            linearise, [(record, terms) for record in records], "Fitting the group's order"
        )
        effects = [name for name in cohort.names if priors[name]]
        jobs = [([each[name] for each in subjects if name in each], priors[name]) for name in effects]
        selections = workers.map(select, jobs, "Pooling the equations")
    best = int(np.argmax(LEAK_PRIOR + sum(support for _, support in selections)))
    rows, measures = [], []
    for effect, (choices, _) in zip(effects, selections):
        measured = _measures([each.get(effect) for each in subjects], terms[effect], choices[best])
        for term, odds, each in zip(terms[effect], choices[best].log_odds, measured):
            pair, open_ = (term.cause, effect), rules.allows(Term(effect, 0), term.cause)
            direction = directions.get(pair, "undecided") if open_ else "given"
            rows.append((*pair, term.lag, odds, doubts.get(pair, "time order") if term.lag else direction))
            measures.append(each)
    tried = pd.DataFrame(rows, columns=list(TRIED)).astype(TRIED)
    table = np.reshape(measures, (len(tried), len(MEASURES), len(models)))
    resting = resting_on_guesses(tried, table[:, MEASURES.index("mean")])
    tried.loc[resting, "direction"] = "guessed same-time edge"
    return Pooled(
        cohort.group,
        cohort.names,
        cohort.settings,
        models,
        cohort.traits,
        structure.order,
        float(LEAKS[best]),
        tried,
        table,
    )


def _priors(prior: Candidates, order: Order, hinted: set[tuple[Term, str]]) -> dict[str, dict[Term, float]]:
    """Each equation's candidates: the near lags, far ones that were hinted at, and the causes before it."""
    lagged = [(term, effect) for term, effect in hinted if term.lag]
    return {
        name: prior.of(
            name,
            prior.near()
            | {Term(cause, 0) for cause in order[:place]}
            | {term for term, effect in lagged if effect == name},
        )
        for place, name in enumerate(order)
    }


def _measures(subjects: list[Linearised | None], terms: list[Term], choice: Choice) -> Iterator[np.ndarray]:
    present = {i: subject for i, subject in enumerate(subjects) if subject}
    for j, term in enumerate(terms):
        table = np.full((len(MEASURES), len(subjects)), np.nan)
        for row, (i, subject) in enumerate(present.items()):
            if term in subject.evidence:
                mean, variance = choice.estimates.values[row, j], choice.estimates.variances[row, j]
                below, above = subject.swings.get(term, (0.0, 0.0))
                table[:4, i] = subject.ratio(term) * np.array(
                    [mean, variance**0.5, mean + below, mean + above]
                )
                table[4:, i] = term in subject.swings, term in subject.varying, term in subject.bent
        yield table
