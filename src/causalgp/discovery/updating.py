"""Taking in new rows without searching again."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from causalgp.discovery.families import family_of
from causalgp.discovery.fitting import Fitted, design_of, finish
from causalgp.discovery.rules import rules_for
from causalgp.discovery.search.stages import Search
from causalgp.discovery.settings import Settings
from causalgp.discovery.workers import ALONE
from causalgp.gp.threads import one_thread
from causalgp.scm.model import SCM
from causalgp.tables.panel import Panel


def updated(
    model: SCM, settings: Settings, new_rows: Any, held: Mapping[str, Collection[int]] | None = None
) -> Fitted:
    """The model on the longer record. The lags to try and the same-time order stay; the rest is refitted.

    `held` has the grid steps at which each lever was set, which its own equation must not learn from.
    """
    return refitted(model, settings, model.panel.extended(new_rows), held)


def refitted(
    model: SCM, settings: Settings, panel: Panel, held: Mapping[str, Collection[int]] | None = None
) -> Fitted:
    """The same, given the whole of the longer record."""
    rules, family = rules_for(settings, panel), family_of(settings.model, settings.smoothness)
    with one_thread():
        design = replace(design_of(panel, settings), held=held or {})
        search = Search(family, design, rules, ALONE)
        fits, structure = search.refit(model)
        fitted = finish(panel, settings, search.design, fits, structure)
    return fitted._replace(model=search.annotated(fitted.model))
