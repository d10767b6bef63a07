"""From the subjects' records to what they say of every link together."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from causalgp.analysis.edges import SETTLED
from causalgp.discovery.fitting import Fitted
from causalgp.discovery.group.alone import fit_subjects
from causalgp.discovery.group.cohort import Cohort
from causalgp.discovery.group.cycles import with_shared_cycles
from causalgp.discovery.group.directions import pooled_structure, resting_on_guesses
from causalgp.discovery.group.hidden import own_doubts, shared_parts
from causalgp.discovery.group.linearised import Linearised, linearise
from causalgp.discovery.group.measuring import MEASURES, Measured, measure
from causalgp.discovery.group.records import Record, common_likelihoods, hints, links, own_lags
from causalgp.discovery.group.selection import LEAK_PRIOR, LEAKS, select
from causalgp.discovery.lags import Candidates, longest_lag
from causalgp.discovery.listing import listed_rows
from causalgp.discovery.search.precedence import with_precedence
from causalgp.discovery.settings import Settings
from causalgp.discovery.workers import Workers
from causalgp.gp.threads import one_thread
from causalgp.graph.walks import reach
from causalgp.scm.model import SCM
from causalgp.scm.terms import Order, Term

PAIR = ["cause", "effect"]
KEYS = [*PAIR, "lag"]
TRIED = {"cause": str, "effect": str, "lag": int, "log_odds": float, "direction": str, "listed": bool}
LINKS: dict[str, type] = {"cause": str, "effect": str, "log_odds": float}
LINKS |= dict.fromkeys(["gain", "lower", "upper"], float)
LINKS |= dict.fromkeys(["subjects", "shown_by", "same_sign"], int)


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
    links: pd.DataFrame  # one row a listed link
    likelihoods: dict[str, str]

    def measure(self, name: str) -> np.ndarray:
        return self.measures[:, MEASURES.index(name)]


def fit_group(cohort: Cohort, workers: Workers, resume: Path | None) -> Pooled:
    with one_thread():
        models = fit_subjects(cohort, workers, resume)
        alone = [each.model for each in models.values()]
        likelihoods = common_likelihoods(alone, cohort.names)
        records = workers.map(Record.of, [(model, likelihoods) for model in models.values()])
        records = with_shared_cycles(records) if cohort.settings.cycles else records
        # Sorted, so that the columns' order can't matter.
        names, rules = sorted(cohort.names), cohort.rules
        hinted = set(hints(alone, names, rules))
        shared = shared_parts(records, names, rules, hinted, workers)
        confounded, doubts = (
            (shared.parts.confounded, shared.parts.doubts()) if shared else (set(), own_doubts(alone))
        )
        open_links = [link for link in links(hinted, names, rules) if link not in confounded]
        pinned = with_precedence(rules, shared.parts.pinned if shared else ())
        structure = pooled_structure(records, names, pinned, open_links, workers)
        suspect = dict.fromkeys(shared.suspect if shared and not confounded else (), "hidden cause")
        directions = structure.directions | suspect | dict.fromkeys(confounded, "hidden cause")
        doubts |= suspect
        records = shared.corrected(records, structure.order) if shared else records
        priors = _priors(Candidates.sparse(names, rules), structure.order, hinted | own_lags(records))
        terms = {name: list(prior) for name, prior in priors.items()}
        longest = _longest(alone, cohort.settings)
        subjects = workers.map(
            linearise, [(record, terms, longest) for record in records], "Fitting the group's order"
        )
        effects = [name for name in cohort.names if priors[name]]
        leak, measured = _pool(subjects, {name: priors[name] for name in effects}, cohort.settings, workers)
    rows = []
    for effect, each in zip(effects, measured):
        for term, odds, shown in each.terms:
            pair, open_ = (term.cause, effect), rules.allows(Term(effect, 0), term.cause)
            direction = directions.get(pair, "undecided") if open_ else "given"
            rows.append(
                (*pair, term.lag, odds, doubts.get(pair, "time order") if term.lag else direction, shown)
            )
    tried = pd.DataFrame(rows, columns=list(TRIED)).astype(TRIED)
    table = np.reshape([row for each in measured for row in each.measures], (-1, len(MEASURES), len(models)))
    resting = resting_on_guesses(tried, table[:, MEASURES.index("mean")])
    tried.loc[resting, "direction"] = "guessed same-time edge"
    found = pd.DataFrame([link for each in measured for link in each.links], columns=list(LINKS)).astype(
        LINKS
    )
    found = _listed_links(tried, found, cohort)
    tried["listed"] &= _among(tried, found)
    described = cohort.group, cohort.names, cohort.settings, models, cohort.traits
    return Pooled(*described, structure.order, leak, tried, table, found, likelihoods)


def _longest(models: list[SCM], settings: Settings) -> int:
    """The last lag that a spread response may reach: the same in every subject, so that they pool."""
    rows = int(np.median([len(model.steps) for model in models]))
    return settings.lags if isinstance(settings.lags, int) else longest_lag(rows)


def _pool(
    subjects: list[dict[str, Linearised]],
    priors: dict[str, dict[Term, float]],
    settings: Settings,
    workers: Workers,
) -> tuple[float, list[Measured]]:
    """The likeliest leak, and each equation under it."""
    having = [[each[name] for each in subjects if name in each] for name in priors]
    selections = workers.map(select, list(zip(having, priors.values())), "Pooling the equations")
    best = int(np.argmax(LEAK_PRIOR + sum(support for _, support in selections)))
    jobs = [(each, choices[best], not settings.select) for each, (choices, _) in zip(having, selections)]
    measured = []
    for name, each in zip(priors, workers.map(measure, jobs)):
        measures = np.full((len(each.terms), len(MEASURES), len(subjects)), np.nan)
        measures[..., [name in subject for subject in subjects]] = each.measures
        measured.append(each._replace(measures=measures))
    return float(LEAKS[best]), measured


def _listed_links(tried: pd.DataFrame, found: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Those that the rate allows, among the targets and what leads to them."""
    found = _upstream(tried, found, cohort.targets)
    if cohort.settings.select:
        found = found[listed_rows(found, cohort.settings.fdr)]
    return _upstream(tried, found, cohort.targets).reset_index(drop=True)


def _upstream(tried: pd.DataFrame, found: pd.DataFrame, targets: tuple[str, ...]) -> pd.DataFrame:
    """A same-time edge whose direction is a guess counts both ways."""
    if not targets:
        return found
    edges = tried[tried.listed & _among(tried, found[found.log_odds > 0])]
    guesses = edges[(edges.lag == 0) & ~edges.direction.isin(SETTLED)]
    wanted = reach(targets, lambda n: [*edges.cause[edges.effect == n], *guesses.effect[guesses.cause == n]])
    return found[found.cause.isin(wanted) & found.effect.isin(wanted)]


def _among(terms: pd.DataFrame, found: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(terms[PAIR]).isin(list(zip(found.cause, found.effect)))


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
