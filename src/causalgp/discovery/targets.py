"""Narrowing a discovery down to some series and what leads to them."""

from dataclasses import replace

from causalgp.discovery.families import family_of
from causalgp.discovery.fitting import Fitted, design_of, fit_panel
from causalgp.discovery.lags import Candidates, farther_lags
from causalgp.discovery.rules import rules_for
from causalgp.discovery.settings import Settings
from causalgp.discovery.workers import Workers
from causalgp.gp.threads import one_thread
from causalgp.graph.walks import reach
from causalgp.scm.model import SCM
from causalgp.scm.terms import Term
from causalgp.tables.panel import Panel

WHY = "it doesn't lead to a target"


def fit_targets(panel: Panel, settings: Settings, workers: Workers) -> Fitted:
    """Fit what a quick search finds upstream, and once more if some of that turns out to be downstream."""
    panel = narrowed(panel, upstream(panel, settings))
    fitted = fit_panel(panel, settings.without(set(panel.left_out)), workers)
    fewer = narrowed(panel, _ancestors(fitted.model, _targets(panel, settings)))
    return fitted if fewer is panel else fit_panel(fewer, settings.without(set(fewer.left_out)), workers)


def _targets(panel: Panel, settings: Settings) -> set[str]:
    return {name for target in settings.targets for name in panel.columns_of(target, "targets")}


@one_thread()
def upstream(panel: Panel, settings: Settings) -> set[str]:
    """The targets, the series in their equations, and so on. A same-time link counts both ways."""
    design, rules = design_of(panel, settings), rules_for(settings, panel)
    fitter, candidates = (
        family_of(settings.model, settings.smoothness)(design),
        Candidates.sparse(design.names, rules),
    )
    fits = {
        name: fitter.fit(name, candidates.of(name, [Term(name, 1)]), None, False) for name in design.names
    }
    offered, reached, new = (
        candidates.near() | {Term(name, 0) for name in design.names},
        set(),
        _targets(panel, settings),
    )
    while new:
        fits |= {name: fitter.fit(name, candidates.of(name, offered), None, False) for name in new}
        farther = farther_lags(design, fitter, fits) if rules.lags is None else {name: set() for name in new}
        fits |= {
            name: fitter.fit(name, candidates.of(name, offered | farther[name]), fits[name], True)
            for name in new
        }
        reached |= new
        new = {term.cause for name in reached for term in fits[name].terms} - reached
    return reached


def _ancestors(model: SCM, targets: set[str]) -> set[str]:
    """With the effects of same-time edges whose direction is a guess."""
    links = {(term.cause, effect) for effect, each in model.equations.items() for term in each.listed}
    guesses = {
        edge for edge, grounds in model.structure.directions.items() if grounds not in ("given", "decided")
    }
    links |= {(effect, cause) for cause, effect in links & guesses}
    return set(reach(targets, lambda name: (cause for cause, effect in links if effect == name)))


def narrowed(panel: Panel, names: set[str]) -> Panel:
    """The panel with only these series, and every category of a column that has one among them."""
    source = {name: panel.codings[name].source if name in panel.codings else name for name in panel.names}
    wanted = {source[name] for name in names if name in source}
    kept = [name for name in panel.names if source[name] in wanted]
    if not (gone := sorted(set(source.values()) - wanted)):
        return panel
    return replace(
        panel,
        names=tuple(kept),
        values=panel.values[:, [panel.names.index(name) for name in kept]],
        drivers=panel.drivers & set(kept),
        kinds={name: panel.kinds[name] for name in kept},
        codings={name: coding for name, coding in panel.codings.items() if name in kept},
        left_out={**panel.left_out, **dict.fromkeys(gone, WHY)},
        notes=(*panel.notes, f"Left out, as they don't lead to a target: {', '.join(gone)}."),
    )
