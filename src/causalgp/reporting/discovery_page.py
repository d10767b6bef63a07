"""The sections of a discovery's report."""

from collections.abc import Iterator, Sequence
from itertools import chain
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from causalgp.analysis.edges import leading
from causalgp.analysis.links import LinkEffect
from causalgp.analysis.sentences import link_sentence
from causalgp.analysis.words import listing, name_and_unit, number
from causalgp.discovery.diagnostics import LEVEL
from causalgp.discovery.result import Discovery, findings_of
from causalgp.discovery.settings import Settings
from causalgp.discovery.summary import PLAIN_COLUMNS
from causalgp.reporting import answers_page, curves, network
from causalgp.reporting.curves import arrow
from causalgp.reporting.markup import aside, bullets, folded, section, table, tag, tiles
from causalgp.reporting.web import MOST_CHARTS, figure, gallery, grid

_OPEN_SENTENCES = 6
_OPEN_LINKS = 12
_TALL = 600  # pixels; several such graphs would bury the rest of the page
_CHECKS = {
    "rows": "rows used",
    "hsic_p": "independent noise (p)",
    "nonlinearity_p": "no bend left (p)",
    "autocorrelation_p": "no memory left (p)",
    "autocorrelation": "autocorrelation",
}


def opening(found: Discovery) -> list[Element]:
    return [aside(findings_of(found).headline), counts(found.names, found.edges)]


def counts(names: Sequence[str], edges: pd.DataFrame) -> Element:
    links = edges[edges.cause != edges.effect].groupby(["cause", "effect"])
    facts = {
        "series": len(names),
        "link between them" if len(links) == 1 else "links between them": len(links),
        "changing over time": links.varying.any().sum(),
        "only a guess": (~links.settled.all()).sum(),
    }
    return tiles([(f"{count:,}", what) for what, count in facts.items()])


def sections(found: Discovery) -> Iterator[Element]:
    findings = findings_of(found)
    said = findings.sections
    note = f"The effect of a lasting rise of 1 in each cause. {graph_note(found.edges)}"
    click = " Click one for its step response and its strength over time." * bool(findings.links)
    yield section(
        "Graph", note + click, figure(network.graph(found)), *under(said, "Hidden causes and sensors")
    )
    yield _links(found, said)
    if "Changes" in said:
        yield _changes(found, said["Changes"])
    if len(findings.anomalies):
        yield answers_page.upsets(found)
    if findings.links or found.model.hidden:
        yield answers_page.decompositions(found)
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


def graph_note(edges: pd.DataFrame) -> str:
    pairs = edges[edges.cause != edges.effect][["cause", "effect"]].drop_duplicates()
    linked = len({*pairs.cause, *pairs.effect})
    note = "Heavier marks are stronger, in standard deviations. Point at one for its numbers."
    if linked > network.MOST_IN_HEATMAP:
        return f"{note} The {network.MOST_IN_HEATMAP} series with the surest and strongest links are shown."
    if linked <= network.MOST_BOXES and len(pairs) > network.MOST_ARROWS:
        return f"{note} The {network.MOST_ARROWS} surest and strongest of {len(pairs)} links are drawn."
    return note


def _links(found: Discovery, said: dict[str, list[str]]) -> Element:
    findings = findings_of(found)
    folds = [_link(found, link, first=not i) for i, link in enumerate(findings.ranked[:MOST_CHARTS])]
    if len(folds) > _OPEN_LINKS + 2:
        folds = [*folds[:_OPEN_LINKS], folded(f"{len(folds) - _OPEN_LINKS} more", *folds[_OPEN_LINKS:])]
    links, edges = found.links, found.edges.rename(columns=PLAIN_COLUMNS)
    tables = [
        table(each.drop(columns="settled"), what, pd.DataFrame({"direction": ~each.settled}), fold=True)
        for what, each in {"links": links, "single lags": edges}.items()
        if len(each)
    ]
    note = "Sure and strong ones first. Open one for its charts; drag to zoom, and double-click to undo."
    caveats = [tag("p", caveat) for caveat in findings.caveats]
    return section("Links", note * bool(folds), *caveats, *folds, *tables, *under(said, "Same-time order"))


def _link(found: Discovery, link: LinkEffect, first: bool) -> Element:
    charts, mechanism = curves.link_charts(found, link), found.model.equations[link.effect].mechanism
    times = list(found.model.panel.timeline.index[[0, -1] if link.varying else [-1]])
    for term in list(filter(mechanism.partners, link.terms))[:2]:
        charts.append(curves.response(found, link.cause, link.effect, term.lag, times))
    summary = tag("summary", tag("b", arrow(link.cause, link.effect)), " " + link_sentence(link))
    return tag(
        "details", summary, grid(charts), id=network.anchor(link), class_="link", open="" if first else None
    )


def _changes(found: Discovery, said: list[str]) -> Element:
    spans, changes = findings_of(found).periods(), found.changes.query("cause != effect")
    listed = table(changes, "changes of single lags", fold=True)
    during = [{arrow(k.cause, k.effect): k for k in links} for links in network.period_links(found, spans)]
    differing = [
        key for key in dict.fromkeys(chain(*during)) if _differs([links.get(key) for links in during])
    ]
    if not differing:
        return section("Changes", "", sentences(said), listed)
    columns = {
        network.dates(found, span): [links[key].amount if key in links else "not seen" for key in differing]
        for span, links in zip(spans, during)
    }
    drawings = network.period_graphs(found, spans)
    graphs = grid(drawings) if drawings[0].height <= _TALL else folded("Their graphs", grid(drawings))
    note = "The record, cut where the links change most, with the average effect of each link that differs."
    numbers = table(pd.DataFrame({"link": differing} | columns), "links by period")
    return section("Changes", "", sentences(said), listed, tag("h3", "Periods"), aside(note), numbers, graphs)


def _differs(link: list[network.Link | None]) -> bool:
    """Whether it is absent in some period, or changes by a third of its greatest effect."""
    effects = np.array([each.low - each.ratio for each in link if each])
    return None in link or bool(np.ptp(effects) > np.abs(effects).max() / 3)


def _background(found: Discovery, said: list[str]) -> Element:
    equations = {name: found.model.equations[name] for name in found.names if not found.model.switched(name)}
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
    shown, own = min(len(moving), 6), leading(found.edges).query("cause == effect").head(MOST_CHARTS)
    return section(
        "Hidden influences and noise",
        "",
        sentences(said),
        gallery(
            [curves.coefficient(found, e.cause, e.effect, e.lag) for e in own.itertuples()],
            0,
            "own lags that vary",
        ),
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
    checks = found.checks.drop(index=list(filter(found.model.switched, found.names)))[
        list(_CHECKS)
    ].reset_index()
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
