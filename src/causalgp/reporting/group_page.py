"""The figures and sections of a group's report."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from causalgp.discovery.group.fitting import KEYS
from causalgp.discovery.group.result import GroupDiscovery, sentences_of
from causalgp.errors import InputError
from causalgp.reporting import curves, discovery_page, network
from causalgp.reporting.figures import BLUE, INK, Chart, Dots, Drawing, Line
from causalgp.reporting.markup import aside, bullets, section, table, tag
from causalgp.reporting.web import MOST_CHARTS, figure, gallery

_NAMED = 12  # more subjects than this are ranked, not named


def opening(group: GroupDiscovery) -> list[Element]:
    return [aside(sentences_of(group)[0]), discovery_page.counts(group.names, group.edges)]


def sections(group: GroupDiscovery) -> Iterator[Element]:
    said = sentences_of(group)[1]
    verdicts, reading = said.pop("Model checks"), said.pop("How the data were read", [])
    yield section("Findings", "", *discovery_page.under(said))
    note = discovery_page.graph_note(group.edges)
    yield section(
        "Graph",
        f"The group's mean direct effect of a rise of 1, at the strongest lag. {note}",
        figure(graph(group)),
    )
    if len(found := group.links):
        note = "The gain is where a lasting rise of 1 in the cause takes the effect, in the average subject."
        guesses = pd.DataFrame({"direction": ~found.settled})
        yield section("Links", note, table(found.drop(columns="settled"), "links", guesses))
    if len(edges := _edges(group)):
        links, strengths = _links(group)[:MOST_CHARTS], group.strengths
        charts = [_chart(group, edges, strengths, link.cause, link.effect, lag) for link, lag in links]
        note = (
            "Each subject's mean over time, and the group's, with 95% intervals. A ring is a subject whose "
            "record doesn't show the edge alone."
        )
        columns = [*KEYS, "probability", "mean", "lower", "upper", "shown_by", "subjects", "direction"]
        listed = table(edges[columns], "edges", pd.DataFrame({"direction": ~edges.settled}))
        yield section("Strengths by subject", note, gallery(charts), tag("h3", "Edge table"), listed)
    checks = table(group.checks.reset_index(), "checks", fold=True)
    yield section("Model checks", "", bullets(verdicts), checks)
    origin = next(iter(group.subjects.values())).model.panel.origin
    yield discovery_page.rerun(group.settings, origin, reading, group=group.group)


def graph(group: GroupDiscovery) -> Drawing:
    strongest: dict[tuple[str, str], network.Link] = {}
    for link, _ in _links(group):
        strongest.setdefault((link.cause, link.effect), link)
    links = list(strongest.values())
    return network.drawn(group.names, links, [links])


def by_subject(group: GroupDiscovery, cause: str, effect: str, lag: int) -> Chart:
    edges = _edges(group)
    if _rows(edges, cause, effect, lag).empty:
        raise InputError(
            f"The group has no edge {cause!r} -> {effect!r} at lag {lag!r}. Pick one of its edges."
        )
    return _chart(group, edges, group.strengths, cause, effect, lag)


def _edges(group: GroupDiscovery) -> pd.DataFrame:
    return group.edges.merge(group.terms.drop(columns=["probability", "mean"]), on=KEYS)


def _rows(frame: pd.DataFrame, cause: str, effect: str, lag: int) -> pd.DataFrame:
    return frame[(frame.cause == cause) & (frame.effect == effect) & (frame.lag == lag)]


def _links(group: GroupDiscovery) -> list[tuple[network.Link, int]]:
    """Each edge between series with its lag, the strongest first."""

    def link(edge: Any) -> network.Link:
        models = [model for model in group.subjects.values() if {edge.cause, edge.effect} <= {*model.names}]
        agreed = edge.lower * edge.upper > 0 or edge.same_sign == edge.subjects
        low, high = (edge.mean, edge.mean) if agreed else (edge.min, edge.max)
        size = max(-low, high) / np.median([model.model.ratio(edge.cause, edge.effect) for model in models])
        kinds = edge.settled, edge.direction == "hidden cause", edge.nonlinear
        when = network.delay(models[0].model, edge.lag)
        return network.Link(edge.cause, edge.effect, low, high, size, when, *kinds)

    edges = _edges(group).query("probability >= 0.5")
    return sorted(
        ((link(e), e.lag) for e in edges[edges.cause != edges.effect].itertuples()),
        key=lambda each: -each[0].size,
    )


def _chart(group: GroupDiscovery, edges: pd.DataFrame, strengths: pd.DataFrame, *key: Any) -> Chart:
    (cause, effect, lag), edge = key, _rows(edges, *key).iloc[0]
    rows = _rows(strengths, *key).sort_values("mean")
    named = len(rows) <= _NAMED
    x = np.arange(len(rows)) + (0 if named else 1)
    mean, lower, upper = rows[["mean", "lower", "upper"]].to_numpy().T
    level, low, high = (np.full(2, edge[column]) for column in ("mean", "lower", "upper"))
    marks: list[Line | Dots] = [Line(x[[0, -1]] + [-0.5, 0.5], level, (low, high), colour=BLUE)]
    for shown in rows.shown.unique():
        kept = rows.shown.to_numpy() == shown
        marks.append(
            Dots(x[kept], mean[kept], (lower[kept], upper[kept]), "", INK, "dot" if shown else "ring")
        )
    model = group.subjects[rows.subject.iloc[0]]
    note = network.delay(model.model, lag) + ("" if edge.settled else " · direction is a guess")
    across = str(group.group) if named else f"{group.group}, by rank"
    names = list(map(str, rows.subject)) if named else []
    scale = {"bernoulli": "log odds", "poisson": "log rate"}.get(group.model.likelihoods[effect], "")
    unit = curves.slope_unit(model, cause, effect, scale)
    return Chart(curves.arrow(cause, effect), note, marks, across, unit, True, names)
