"""Fitting one record."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from causalgp.analysis.edges import SETTLED
from causalgp.discovery.design import Design
from causalgp.discovery.diagnostics import check
from causalgp.discovery.equations.smooth import with_smooth_parts
from causalgp.discovery.equations.two_step import two_step
from causalgp.discovery.families import family_of
from causalgp.discovery.lags import longest_lag
from causalgp.discovery.listing import with_listing
from causalgp.discovery.misfit import with_misfit
from causalgp.discovery.rules import Rules, rules_for
from causalgp.discovery.search.stages import Search
from causalgp.discovery.settings import Settings
from causalgp.discovery.terms import Fit
from causalgp.discovery.workers import ALONE, Workers
from causalgp.errors import InputError
from causalgp.gp.threads import one_thread
from causalgp.scm.model import SCM
from causalgp.scm.terms import Structure, Term
from causalgp.tables.panel import Panel

LEAST_ROWS = 20


class Fitted(NamedTuple):
    """A model, how it was asked for, and how well it fits."""

    model: SCM
    settings: Settings
    checks: pd.DataFrame


class Chosen(NamedTuple):
    """What a search leaves to be finished."""

    design: Design
    fits: dict[str, Fit]  # thorough ones, whose odds allow for the checks
    structure: Structure
    checks: pd.DataFrame


def design_of(panel: Panel, settings: Settings, workers: Workers = ALONE) -> Design:
    design = Design.of(panel, settings.noise == "robust", bool(settings.cycles), workers)
    timeline = panel.timeline
    periods = [*timeline.calendar_cycles().values()] if settings.cycles else []
    periods += [] if isinstance(settings.cycles, bool) else map(timeline.period_in_steps, settings.cycles)
    longest = settings.lags if isinstance(settings.lags, int) else longest_lag(len(design.steps))
    design = replace(
        design,
        periods=tuple(dict.fromkeys(periods)),
        longest=longest if settings.estimator == "one-step" else 0,
        sharp=frozenset(rule[:2] for rule in rules_for(settings, panel).forbidden),
        common_shifts=design.principal_shifts(),
    )
    return with_smooth_parts(design, workers)


def search_panel(panel: Panel, settings: Settings, workers: Workers) -> tuple[Search, Chosen]:
    rules, family = rules_for(settings, panel), family_of(settings.model, settings.smoothness)
    _refuse_short(panel, rules)
    search = Search(family, design_of(panel, settings, workers), rules, workers)
    _refuse_unfittable(search)
    return search, checked(panel, search, *search.run())


@one_thread()
def fit_panel(panel: Panel, settings: Settings, workers: Workers) -> Fitted:
    search, chosen = search_panel(panel, settings, workers)
    return Fitted(search.annotated(finish(panel, settings, chosen, workers)), settings, chosen.checks)


def checked(panel: Panel, search: Search, fits: dict[str, Fit], structure: Structure) -> Chosen:
    checks = check(search.design, fits, search.equations.workers).loc[list(panel.names)]
    guesses = [edge for edge, grounds in structure.directions.items() if grounds not in SETTLED]
    return Chosen(search.design, with_misfit(search.design, fits, checks, guesses), structure, checks)


def finish(panel: Panel, settings: Settings, chosen: Chosen, workers: Workers = ALONE) -> SCM:
    """The model whose equations have the chosen terms."""
    design, fits, structure, _ = chosen
    doubt = "" if settings.estimator == "two-step" else "select" if settings.select else "shrink"
    equations = family_of(settings.model, settings.smoothness)(design).finish(fits, doubt, workers)
    if settings.estimator == "two-step":
        equations = two_step(design, settings.smoothness, equations, settings.seed)
    scales = {name: (design.series[name].centre, design.series[name].unit) for name in panel.names}
    equations = with_listing({name: equations[name] for name in panel.names}, settings.fdr, settings.select)
    return SCM(panel, scales, equations, structure, seed=settings.seed)


def _refuse_short(panel: Panel, rules: Rules) -> None:
    lags = 1 if rules.lags is None else rules.lags
    terms = len(panel.names) * max(lags, 1) + 1
    for column, name in enumerate(panel.names):
        usable = max(int((~np.isnan(panel.values[:, column])).sum()) - lags, 0)
        if usable < max(LEAST_ROWS, terms + 1):
            raise InputError(
                f"{name!r} has {usable} usable row{'s' * (usable != 1)} for {terms} terms "
                f"({len(panel.names)} series at {lags} lag{'s' * (lags != 1)}, and the level), and needs "
                f"{max(LEAST_ROWS, terms + 1)}. Give more rows, fewer lags or fewer columns."
            )


def _refuse_unfittable(search: Search) -> None:
    for name in search.design.names:
        required: set[Term] = search.rules.requires(name, search.candidates.lags)
        masks = [search.design.regressor(term, name)[1] for term in required]
        usable = int(np.all([search.design.series[name].present, *masks], axis=0).sum())
        if usable < LEAST_ROWS + len(required) and required:
            raise InputError(
                f"Only {usable} rows hold {name!r} together with its {len(required)} required causes. "
                "Require fewer, or give more rows."
            )
