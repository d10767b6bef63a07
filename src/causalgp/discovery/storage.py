"""What a model file holds: arrays, and everything else as JSON."""

import os
from dataclasses import asdict, astuple
from typing import Any

import pandas as pd

from causalgp import container
from causalgp.discovery.families import MECHANISMS
from causalgp.discovery.fitting import Fitted
from causalgp.discovery.listing import with_links
from causalgp.discovery.settings import Settings
from causalgp.gp.selection.evidence import Belief
from causalgp.scm.equation import Equation, HiddenCause, Link
from causalgp.scm.model import SCM
from causalgp.scm.terms import Structure, Term
from causalgp.tables.panel import Panel

_PLAIN = ("memory", "inflation", "likelihood", "dispersion", "sensor")  # version 1 has the first two


def write(fitted: Fitted, path: str | os.PathLike[str]) -> None:
    container.write({"": group_of(fitted)}, path)


def read(path: str | os.PathLike[str]) -> Fitted:
    return model_of(container.read(path)[""])


def group_of(fitted: Fitted) -> container.Group:
    model = fitted.model
    series, panel = model.panel.stored()
    arrays, equations = {f"panel.{key}": array for key, array in series.items()}, []
    for i, equation in enumerate(model.equations.values()):
        values, own = equation.mechanism.stored()
        arrays |= {f"mechanism{i}.{key}": array for key, array in own.items()}
        arrays |= {f"equation{i}.residual": equation.residual, f"equation{i}.scale": equation.scale}
        beliefs = [[*term, *belief] for term, belief in equation.beliefs.items()]
        equations.append(
            {
                "mechanism": values,
                "beliefs": beliefs,
                "links": {cause: astuple(link) for cause, link in equation.links.items()},
                **{key: getattr(equation, key) for key in _PLAIN},
            }
        )
    structure = model.structure
    description = {
        "panel": panel,
        "settings": asdict(fitted.settings),
        "scales": model.scales,
        "equations": equations,
        "order": structure.order,
        "directions": list(structure.directions.items()),
        "plausible": list(structure.plausible.items()),
        "windows": list(structure.windows.items()),
        "confounded": structure.confounded,
        "checks": fitted.checks.to_dict("list"),
        "hidden": [astuple(cause) for cause in model.hidden],
    }
    return container.Group(description, arrays)


def model_of(contents: container.Group) -> Fitted:
    def arrays(group: str) -> dict[str, Any]:
        named = ((key.partition("."), array) for key, array in contents.arrays.items())
        return {key: array for (first, _, key), array in named if first == group}

    stored = contents.attributes
    panel, settings = Panel.restored(arrays("panel"), stored["panel"]), Settings(**stored["settings"])
    equations = {
        name: Equation(
            MECHANISMS[settings.model].restore(each["mechanism"], arrays(f"mechanism{i}")),
            {Term(cause, lag): Belief(*belief) for cause, lag, *belief in each["beliefs"]},
            links={cause: _link(*link) for cause, link in each.get("links", {}).items()},
            **arrays(f"equation{i}") | {key: each[key] for key in _PLAIN if key in each},
        )
        for i, (name, each) in enumerate(zip(panel.names, stored["equations"]))
    }
    if contents.version == 1:
        equations = with_links(equations, settings.fdr)
    hidden = tuple(
        HiddenCause(persistence, {name: tuple(pair) for name, pair in loadings.items()})
        for persistence, loadings in stored.get("hidden", ())
    )
    structure = Structure(
        tuple(stored["order"]),
        {tuple(edge): grounds for edge, grounds in stored["directions"]},
        {tuple(order): odds for order, odds in stored["plausible"]},
        {tuple(edge): tuple(map(tuple, spans)) for edge, spans in stored["windows"]},
        stored["confounded"],
    )
    checks = pd.DataFrame(stored["checks"], pd.Index(panel.names, name="variable"))
    scales = {name: tuple(scale) for name, scale in stored["scales"].items()}
    return Fitted(SCM(panel, scales, equations, structure, hidden, settings.seed), settings, checks)


def _link(probability: float, varying: float, listed: bool, lags: list[int], grounds: str) -> Link:
    return Link(probability, varying, listed, tuple(lags), grounds)
