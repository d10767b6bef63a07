"""The sections of a discovery's report."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from causalgp.analysis.words import listing, name_and_unit, number
from causalgp.discovery.diagnostics import LEVEL
from causalgp.discovery.result import Discovery
from causalgp.discovery.settings import Settings
from causalgp.discovery.summary import strongest_first
from causalgp.reporting import curves, network
from causalgp.reporting.figures import Chart
from causalgp.reporting.markup import aside, bullets, folded, section, table, tag, tiles
from causalgp.reporting.web import MOST_CHARTS, figure, gallery, grid

_OPEN_SENTENCES = 6
_TALL = 600  # pixels; several such graphs would bury the rest of the page
# The summary's headings that stand beside their figures, not among the findings.
_PLACED = (
    "Same-time order",
    "Changes",
    "Periods",
    "Own past and hidden influences",
    "Model checks",
    "How the data were read",
)
_CHECKS = {
    "rows": "rows used",
    "hsic_p": "independent noise (p)",
    "nonlinearity_p": "no bend left (p)",
    "autocorrelation_p": "no memory left (p)",
    "autocorrelation": "autocorrelation",
}


def opening(found: Discovery) -> list[Element]:
    return [aside(found._said[0]), counts(found.names, found.edges)]


def counts(names: Sequence[str], edges: pd.DataFrame) -> Element:
    cross = edges[edges.cause != edges.effect]
    facts = {
        "series": len(names),
        "edge between them" if len(cross) == 1 else "edges between them": len(cross),
        "changing over time": cross.varying.sum(),
        "with a guessed direction": (~cross.settled).sum(),
    }
    return tiles([(f"{count:,}", what) for what, count in facts.items()])


def sections(found: Discovery) -> Iterator[Element]:
    said = dict(found._said[1])
    yield section(
        "Findings",
        "",
        sentences(said.pop("Causes")),
        *under({k: v for k, v in said.items() if k not in _PLACED}),
    )
    yield section(
        "Graph", graph_note(len(found.names)), figure(network.graph(found)), *under(said, "Same-time order")
    )
    if charts := _responses(found):
        note = "Each curved edge with its 95% band, at the last time and, if it varies, at the first."
        yield section("Response curves", note, gallery(charts))
    if len(found.edges):
        yield _strengths(found)
    if len(found.changes):
        yield _periods(found, said.get("Changes", []))
    yield _background(found, said.get("Own past and hidden influences", []))
    yield _checks(found, said["Model checks"])
    yield rerun(found.settings, found.model.panel.origin, said.get("How the data were read", []))


def under(said: dict[str, list[str]], *headings: str) -> list[Element]:
    """Sentences under these headings, or under all."""
    chosen = [heading for heading in headings or said if heading in said]
    return [part for heading in chosen for part in (tag("h3", heading), sentences(said[heading]))]


def sentences(texts: list[str]) -> Element:
    if len(texts) <= _OPEN_SENTENCES + 2:
        return bullets(texts)
    return tag("div", bullets(texts[:_OPEN_SENTENCES]), folded("More", bullets(texts[_OPEN_SENTENCES:])))


def graph_note(series: int) -> str:
    note = (
        "Heavier marks are stronger, measured in standard deviations. Point at one for its numbers: the "
        "change in the effect for a rise of 1 in the cause. A series' own past is not drawn."
    )
    if series > network.MOST_IN_HEATMAP:
        return f"{note} At most the {network.MOST_IN_HEATMAP} series with the strongest edges are shown."
    return f"{note} Nor is a series without edges." if series > network.MOST_BOXES else note


def _responses(found: Discovery) -> list[Chart]:
    ends, edges = list(found.model.panel.timeline.index[[0, -1]]), found.edges
    ranked = pd.concat([strongest_first(found.model, edges), edges[edges.cause == edges.effect]])
    curved = ranked[ranked.nonlinear].head(MOST_CHARTS).itertuples()
    return [curves.response(found, e.cause, e.effect, e.lag, ends if e.varying else ends[1:]) for e in curved]


def _periods(found: Discovery, changes: list[str]) -> Element:
    periods = found.periods()
    listed = table(found.changes, "changes", fold=True)
    if len(periods) == 1:
        return section("Changes", "", sentences(changes), listed)
    drawings = network.period_graphs(found, periods)
    graphs = grid(drawings)
    if drawings[0].height > _TALL:
        graphs = folded(f"Graphs of {len(periods)} periods", graphs)
    note = "The record, cut where the graph changes most. Numbers are each period's average strengths."
    return section("Changes", "", sentences(changes), listed, tag("h3", "Periods"), aside(note), graphs)


def _strengths(found: Discovery) -> Element:
    edges = found.edges
    cross = strongest_first(found.model, edges).sort_values("varying", ascending=False, kind="stable")
    own = edges[edges.cause == edges.effect].sort_values("varying", ascending=False, kind="stable")
    ranked = pd.concat([cross, own])
    top = ranked.head(MOST_CHARTS)
    charts = [curves.coefficient(found, *edge) for edge in zip(top.cause, top.effect, top.lag)]
    what = "coefficient" if found.settings.model == "linear" else "average slope"
    note = f"Each edge's {what} with its 95% band, varying ones first. Drag to zoom; double-click to undo."
    if len(ranked) > len(top):
        note += f" The first {len(top)} of {len(ranked)} are drawn."
    idle = ["settled"] if ranked.nonlinear.any() else ["settled", "nonlinear"]
    listed = table(ranked.drop(columns=idle), "edges", pd.DataFrame({"direction": ~ranked.settled}))
    return section(
        "Strengths",
        note,
        gallery(charts, (len(cross) if len(cross) < 7 else 9) or 3),
        tag("h3", "Edge table"),
        listed,
    )


def _background(found: Discovery, said: list[str]) -> Element:
    equations = {
        name: found.model.equations[name] for name in found.names if name not in found.model.panel.drivers
    }
    moving = [
        n for n, e in equations.items() if np.isfinite(e.mechanism.timescale(None)) or e.mechanism.periods
    ]
    restless = [name for name, equation in equations.items() if np.isfinite(equation.memory)]
    ranked, levels = list(dict.fromkeys([*moving, *equations]))[:MOST_CHARTS], found.noise_levels
    steady = [
        f"{name_and_unit(n)[0]} ({number(levels[n].median())}{name_and_unit(n)[1]})"
        for n in equations
        if n not in restless
    ]
    shown = min(len(moving), 6)
    return section(
        "Hidden influences and noise",
        "",
        sentences(said),
        tag("h3", "Confounder terms"),
        aside(
            "The level of each series with its causes held at their medians, and a 95% band. It moves when "
            "something unmeasured acts, and can move with a cause's strength."
        ),
        gallery(
            [curves.confounder(found, name) for name in ranked], shown, "more" if shown else "steady terms"
        ),
        tag("h3", "Noise levels"),
        aside("The standard deviation of what each equation leaves unexplained."),
        gallery([curves.noise(levels[name]) for name in restless[:MOST_CHARTS]]),
        tag("p", f"Constant for {listing(steady, MOST_CHARTS)}.") if steady else None,
    )


def _checks(found: Discovery, verdicts: list[str]) -> Element:
    level = LEVEL / len(found.names)
    checks = found.checks.drop(index=list(found.model.panel.drivers))[list(_CHECKS)].reset_index()
    failed = checks.filter(like="_p") < level
    note = f"A p-value below {level:.2g} fails, and is marked: the model misses something in that series."
    listed = table(checks.rename(columns=_CHECKS), "series", failed.rename(columns=_CHECKS))
    return section("Model checks", note, bullets(verdicts), listed)


def rerun(settings: Settings, origin: str, reading: list[str], **more: object) -> Element:
    arguments = ", ".join(["data", *(f"{k}={v!r}" for k, v in (settings.changed() | more).items())])
    read = f"data = cg.{origin}\n" if origin else ""
    code = tag("pre", f"import causalgp as cg\n\n{read}found = cg.discover({arguments})")
    notes = [tag("h3", "How the data were read"), sentences(reading)] if reading else []
    same = "the same files" if origin else "the same table as data"
    return section("Run it again", f"With {same}. All other settings were the defaults.", code, *notes)
