"""The sections of a discovery's report on its upsets, and on what drives what overall."""

from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from causalgp.analysis.sentences import explanation, upset_sentence
from causalgp.analysis.variance import connectedness, memory, variance_decomposition
from causalgp.analysis.words import bare
from causalgp.discovery.result import Discovery, findings_of
from causalgp.reporting import curves
from causalgp.reporting.markup import aside, bullets, section, table, tag
from causalgp.reporting.web import gallery

_EXPLAINED = 4  # upsets
_HORIZONS = 5, 24  # the least and most steps of the forecast errors that are divided
_MOST_SERIES = 40  # for connectedness, whose cost grows with the cube of their number
_MOST_HISTORIES, _MOST_VALUES = 12, 200_000
_NOTABLE = 0.03  # share of a variance


def upsets(found: Discovery) -> Element:
    findings = findings_of(found)
    items = [
        tag("li", upset_sentence(upset), *(_aftermath(found, upset) if upset.kind == "shock" else ()))
        for upset in findings.upsets.head(_EXPLAINED).itertuples()
    ]
    note = "The largest surprises, each at the series where it arose, and what followed from it."
    if not items:
        note = "No shock stands out for sure. These are the rarest, and ordinary noise may have made them."
    listed = table(findings.anomalies.drop(columns="cause"), "anomalies", fold=True)
    return section("Upsets", note, tag("ul", *items), listed)


def _aftermath(found: Discovery, upset: Any) -> list[Element]:
    """The explanation of the value that it moved most, in another series if it reached any."""
    model, index = found.model, found.model.panel.timeline.index
    if upset.series not in model.names:
        return []
    row, others = index.get_loc(upset.time), sorted(model.reached_from(upset.series) - {upset.series})
    name, rows = upset.series, np.array([row])
    if others:
        response = found.impulse_response(name, upset.time, _HORIZONS[1]).xs("mean", axis=1, level=1)
        moved = (response[others].abs() / [model.scales[each][1] for each in others]).stack()
        ahead, name = moved.idxmax()
        rows = np.flatnonzero(model.steps == model.steps[row] + ahead)
    if not len(rows) or np.isnan(model.panel.values[rows[0], model.names.index(name)]):
        return []
    opening, lines = explanation(found.explain(name, index[rows[0]]), most=3)
    return [tag("div", aside(opening), bullets(lines), class_="note")]


def decompositions(found: Discovery) -> Element:
    model, parts = found.model, []
    steps = max(memory(model, int(model.steps[-1]), _HORIZONS[1]), _HORIZONS[0])
    shares = variance_decomposition(model, steps, None, 0.95, rough=True)
    rows = pd.DataFrame(
        [_sources(shares, name) for name in model.names], columns=["series", "own shocks", "other sources"]
    )
    own = pd.Series(np.diagonal(shares["mean"]), model.names).sort_values()
    driven = own.index[own < 1 - _NOTABLE]
    if len(model.names) <= _MOST_SERIES and not any(each.bends for each in model.equations.values()):
        parts.append(curves.connectedness(connectedness(model, steps, 0.95, rough=True), steps))
    if model.panel.values.size <= _MOST_VALUES:
        parts += [curves.history(found, name) for name in driven[:_MOST_HISTORIES]]
    note = (
        f"Whose shocks make each series hard to predict {model.panel.timeline.phrase(steps)} ahead, "
        "through all paths, at the end of the record: shares of the variance, with 95% intervals."
    )
    return section("What drives what", note, table(rows, "variance shares"), gallery(parts, 4))


def _sources(shares: pd.DataFrame, name: str) -> tuple[str, str, str]:
    def share(source: str) -> str:
        return "{:.0%} ({:.0%} to {:.0%})".format(*shares.loc[name].xs(source, level="source"))

    others = shares["mean"].loc[name].drop(name).nlargest(4)
    return (
        name,
        share(name),
        "; ".join(f"{bare(each)} {share(each)}" for each in others.index[others > _NOTABLE]),
    )
