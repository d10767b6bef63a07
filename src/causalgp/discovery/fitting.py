"""Fitting one record."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from causalgp.discovery.design import Design
from causalgp.discovery.diagnostics import check
from causalgp.discovery.families import family_of
from causalgp.discovery.linear import LinearFitter
from causalgp.discovery.listing import with_links
from causalgp.discovery.rules import Rules, rules_for
from causalgp.discovery.search.stages import Search
from causalgp.discovery.settings import Settings
from causalgp.discovery.terms import Fit
from causalgp.discovery.two_step import two_step
from causalgp.discovery.workers import Workers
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


def design_of(panel: Panel, settings: Settings) -> Design:
    return Design.of(panel, settings.noise == "robust", settings.cycles)


def fit_panel(panel: Panel, settings: Settings, workers: Workers) -> Fitted:
    rules, family = rules_for(settings, panel), family_of(settings.model, settings.smoothness)
    _refuse_short(panel, rules)
    with one_thread():
        search = Search(family, design_of(panel, settings), rules, workers)
        _refuse_unfittable(search)
        fits, structure = search.run()
        return finish(panel, settings, search.design, fits, structure)


def finish(
    panel: Panel, settings: Settings, design: Design, fits: dict[str, Fit], structure: Structure
) -> Fitted:
    """The model whose equations have the terms of these thorough fits."""
    equations = family_of(settings.model, settings.smoothness)(design).finish(fits)
    if settings.estimator == "two-step":
        equations = two_step(LinearFitter(design, settings.smoothness), equations, settings.seed)
    scales = {name: (design.series[name].centre, design.series[name].unit) for name in panel.names}
    checks = check(design, equations).loc[list(panel.names)]
    equations = with_links({name: equations[name] for name in panel.names}, settings.fdr)
    return Fitted(SCM(panel, scales, equations, structure, seed=settings.seed), settings, checks)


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
