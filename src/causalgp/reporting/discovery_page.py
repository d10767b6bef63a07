"""The sections of a discovery's report."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from causalgp.discovery.diagnostics import LEVEL
from causalgp.discovery.result import Discovery
from causalgp.discovery.settings import Settings
from causalgp.discovery.summary import findings, headline, strongest_first
from causalgp.reporting import curves, network
from causalgp.reporting.markup import bullets, folded, section, table, tag, tiles
from causalgp.reporting.web import MOST_CHARTS, figure, gallery

_OPEN_SENTENCES = 8
_CHECKS = {
    "rows": "rows used",
    "hsic_p": "independent noise (p)",
    "nonlinearity_p": "no bend left (p)",
    "autocorrelation_p": "no memory left (p)",
    "autocorrelation": "autocorrelation",
}


def opening(found: Discovery) -> list[Element]:
    cross = strongest_first(found, found.edges)
    counts = {
        "series": len(found.names),
        "edges between them": len(cross),
        "changing over time": cross.varying.sum(),
        "with a guessed direction": (~cross.settled).sum(),
    }
    facts = [(f"{count:,}", what) for what, count in counts.items()]
    return [tag("p", headline(found, found.edges), class_="note"), tiles(facts)]


def sections(found: Discovery) -> Iterator[Element]:
    said = findings(found, found.edges)
    causes, checks, reading = (
        said.pop(key, []) for key in ("Causes", "Model checks", "How the data were read")
    )
    others = [part for heading, texts in said.items() for part in (tag("h3", heading), sentences(texts))]
    yield section("Findings", "", sentences(causes), *others)
    yield _graph(found)
    if len(found.edges):
        yield _strengths(found)
    yield _background(found)
    yield _checks(found, checks)
    yield rerun(found.settings, reading)


def sentences(texts: list[str]) -> Element:
    rest = texts[_OPEN_SENTENCES:]
    return tag("div", bullets(texts[:_OPEN_SENTENCES]), folded("More", bullets(rest)) if rest else None)


def _graph(found: Discovery) -> Element:
    note = (
        "Numbers are the change in the effect for a rise of 1 in the cause. Heavier marks are stronger, measured "
        "in standard deviations. Point at one for details. A series' own past is not drawn."
    )
    if len(found.names) > network.MOST_BOXES:
        note += " Series without an edge are left out"
        note += (
            f"; at most {network.MOST_IN_HEATMAP} are shown."
            if len(found.names) > network.MOST_IN_HEATMAP
            else "."
        )
    return section("Graph", note, figure(network.graph(found)))


def _strengths(found: Discovery) -> Element:
    edges = found.edges
    cross = strongest_first(found, edges).sort_values("varying", ascending=False, kind="stable")
    own = edges[edges.cause == edges.effect].sort_values("varying", ascending=False, kind="stable")
    ranked = pd.concat([cross, own])
    top = ranked.head(MOST_CHARTS)
    charts = [curves.coefficient(found, *edge) for edge in zip(top.cause, top.effect, top.lag)]
    what = "coefficient" if found.settings.model == "linear" else "average slope"
    note = f"Each edge's {what} with its 95% band, those that vary first. Drag to zoom, and double-click to go back."
    if len(ranked) > len(top):
        note += f" The first {len(top)} of {len(ranked)} are drawn."
    listed = table(ranked.drop(columns="settled"), "edges", pd.DataFrame({"direction": ~ranked.settled}))
    return section(
        "Strengths", note, gallery(charts, min(len(cross), 9) or 3), tag("h3", "Edge table"), listed
    )


def _background(found: Discovery) -> Element:
    names = [name for name in found.names if name not in found.panel.drivers]
    drifts = {
        n: np.isfinite(e.mechanism.timescale(None)) or bool(e.mechanism.periods)
        for n, e in found.equations.items()
    }
    by_drift = sorted(names, key=lambda name: not drifts[name])[:MOST_CHARTS]
    by_noise = sorted(names, key=lambda name: np.isinf(found.equations[name].memory))[:MOST_CHARTS]
    levels, shown = found.noise_levels, len(names) if len(names) <= 4 else 3
    return section(
        "Hidden influences and noise",
        "",
        tag("h3", "Confounder terms"),
        tag(
            "p",
            "The level of each series with its causes held at their medians, and a 95% band. If it moves, "
            "something that wasn't measured is acting.",
            class_="note",
        ),
        gallery([curves.confounder(found, name) for name in by_drift], shown),
        tag("h3", "Noise levels"),
        tag("p", "The size of what each equation leaves unexplained.", class_="note"),
        gallery([curves.noise(levels[name]) for name in by_noise], shown),
    )


def _checks(found: Discovery, verdicts: list[str]) -> Element:
    level = LEVEL / len(found.names)
    checks = found.checks.drop(index=list(found.panel.drivers))[list(_CHECKS)].reset_index()
    failed = checks.filter(like="_p") < level
    note = f"A p-value below {level:.2g} fails, and is marked: the model misses something in that series."
    listed = table(checks.rename(columns=_CHECKS), "series", failed.rename(columns=_CHECKS))
    return section("Model checks", note, bullets(verdicts), listed)


def rerun(settings: Settings, reading: list[str], **more: object) -> Element:
    arguments = ", ".join(["data", *(f"{k}={v!r}" for k, v in (settings.changed() | more).items())])
    code = tag("pre", f"import causalgp as cg\n\nfound = cg.discover({arguments})")
    notes = [tag("h3", "How the data were read"), sentences(reading)] if reading else []
    return section(
        "Run it again", "With the same table as data. All other settings were the defaults.", code, *notes
    )
