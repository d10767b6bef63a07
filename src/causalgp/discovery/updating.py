"""Taking in new rows without searching again."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from causalgp.discovery.families import family_of
from causalgp.discovery.fitting import Fitted, design_of, finish
from causalgp.discovery.lags import Candidates
from causalgp.discovery.rules import rules_for
from causalgp.discovery.search.order import edges_of
from causalgp.discovery.settings import Settings
from causalgp.gp.threads import one_thread
from causalgp.scm.model import SCM
from causalgp.scm.terms import Term


def updated(
    model: SCM, settings: Settings, new_rows: Any, held: Mapping[str, Collection[int]] | None = None
) -> Fitted:
    """The model on the longer record. The lags to try and the same-time order stay; the rest is refitted.

    `held` has the grid steps at which each lever was set, which its own equation must not learn from.
    """
    panel, structure = model.panel.extended(new_rows), model.structure
    rules = rules_for(settings, panel)
    with one_thread():
        design = replace(design_of(panel, settings), windows=structure.windows, held=held or {})
        known = {name: equation.listed for name, equation in model.equations.items()}
        candidates = Candidates.sparse(design.names, rules).learned(known)
        fitter = family_of(settings.model, settings.smoothness)(design)
        fits = {
            name: fitter.fit(name, candidates.of(name, model.equations[name].beliefs), None, True)
            for name in design.names
        }
        directions = {
            (cause, effect): "undecided" if rules.allows(Term(effect, 0), cause) else "given"
            for cause, effect in edges_of(fits)
        }
        directions = {edge: structure.directions.get(edge, grounds) for edge, grounds in directions.items()}
        return finish(panel, settings, design, fits, replace(structure, directions=directions))
