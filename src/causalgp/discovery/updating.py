"""Taking in new rows without searching again."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from causalgp.discovery.families import family_of
from causalgp.discovery.fitting import Chosen, Fitted, checked, design_of, finish
from causalgp.discovery.rules import rules_for
from causalgp.discovery.search.stages import Search
from causalgp.discovery.series import standardise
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


@one_thread()
def refitted(
    model: SCM, settings: Settings, panel: Panel, held: Mapping[str, Collection[int]] | None = None
) -> Fitted:
    """The same, given the whole of the longer record."""
    rules, family = rules_for(settings, panel), family_of(settings.model, settings.smoothness)
    search = Search(family, replace(design_of(panel, settings), held=held or {}), rules, ALONE)
    chosen = checked(panel, search, *search.refit(model))
    return Fitted(search.annotated(finish(panel, settings, chosen)), settings, chosen.checks)


def carried_on(chosen: Chosen, settings: Settings, panel: Panel) -> SCM:
    """The model on a longer record with the same terms and odds. Its curves and noise are fitted anew."""
    series = {n: standardise(panel, panel.names.index(n), earlier=s) for n, s in chosen.design.series.items()}
    design = replace(chosen.design, steps=panel.timeline.steps, series=series, smooth={})
    fitter = family_of(settings.model, settings.smoothness)(design)
    fits = {name: fitter.rescored(name, fit) for name, fit in chosen.fits.items()}
    return finish(panel, settings, chosen._replace(design=design, fits=fits))
