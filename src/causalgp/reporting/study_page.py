"""The sections of a study's report."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import pandas as pd

from causalgp.analysis.words import listing, stamp
from causalgp.decision.advice import Recommendation
from causalgp.decision.study import DynamicStudy, Study
from causalgp.decision.trial import describe
from causalgp.reporting import curves, study_figures
from causalgp.reporting.markup import aside, bullets, counted, section, table, tiles
from causalgp.reporting.web import figure, gallery

MOST_CURVES = 30


def title(study: Study) -> str:
    return f"What moves {study.target}" if study.goal == "learn" else f"How to {study.goal} {study.target}"


def opening(study: Study) -> list[Element]:
    statuses = Counter(trial.status for trial in study.records)
    trials = listing([f"{count} {status}" for status, count in statuses.items()] or ["none yet"])
    if isinstance(study, DynamicStudy):
        ahead = study.found.model.panel.timeline.phrase(study.horizon)
        source = f"They are held for the {ahead} after {stamp(study.time)}, in a discovered model."
    else:
        source = f"{counted(len(study.observations), 'row')} of observations."
    text = (
        f"Levers: {listing(list(study.levers))}. {source} Trials: {trials}. Cost so far: {study.spent:,.6g}."
    )
    return [aside(text)]


def sections(study: Study) -> Iterator[Element]:
    best = None if study.goal == "learn" else study.best()
    sets = _ranked_sets(study, best)
    if best:
        yield _recommendation(best)
    if isinstance(study, DynamicStudy) and best and best.do and not study.earlier:
        note = "By the discovered model alone, without the trials. Bands hold 95% of what would be measured."
        chart = curves.what_if(study.found, best.do, study.target, study.horizon, study.time)
        yield section("What would follow", note, figure(chart))
    yield section("Graph", "", figure(study_figures.graph(study)))
    yield _sets(sets)
    yield _functions(study, sets, best)
    if best and any(trial.status != "pending" for trial in study.records):
        yield section("Progress", "", figure(study_figures.progress(study)))
    if study.records:
        yield section("Trials", "", table(_trials(study), "trials"))


def _recommendation(best: Recommendation) -> Element:
    setting = [(value if isinstance(value, str) else f"{value:.6g}", name) for name, value in best.do.items()]
    facts = [*(setting or [("Nothing", "to set")]), (f"{best.mean:.4g}", f"expected {best.target}")]
    return section("Recommendation", "", tiles(facts), bullets(str(best).splitlines()))


def _ranked_sets(study: Study, best: Recommendation | None) -> pd.DataFrame:
    """The sets in play, with the recommended one and any that a trial used, the most telling first."""
    tried = Counter(study.graph.ordered(t.do) for t in study.records if t.status == "done" and not t.observe)
    chosen = study.graph.ordered(best.do) if best else None
    listed = study.sets.set_index("levers").to_dict("index")
    names = dict.fromkeys([*listed, *tried, *([] if chosen is None else [chosen])])
    rows = [
        {"levers": key, "recommended": key == chosen, "trials": tried[key], **listed.get(key, {})}
        for key in names
    ]
    order = ["recommended", "trials", "possibly_optimal"]
    return pd.DataFrame(rows).sort_values(order, ascending=False, kind="stable")


def _sets(sets: pd.DataFrame) -> Element:
    shown = pd.DataFrame(
        {
            "levers set together": [", ".join(names) or "none" for names in sets.levers],
            "could be the best, by the graph": sets.possibly_optimal,
            "observations can tell its effect": sets.identifiable,
            "trials": sets.trials,
        },
        sets.index,
    )
    note = "A trial sets some levers and leaves the rest alone."
    if sets.recommended.any():
        note += " The recommended set is marked."
    flagged = pd.DataFrame({"levers set together": sets.recommended})
    return section("Sets worth trying", note, table(shown, "sets", flagged))


def _functions(study: Study, sets: pd.DataFrame, best: Recommendation | None) -> Element:
    slices = [(names, lever) for names in sets.levers if set(names) <= study.levers.keys() for lever in names]
    charts = [
        study_figures.intervention(study, lever, study_figures.anchor(study, names, best), best)
        for names, lever in slices[:MOST_CURVES]
    ]
    note = f"The mean of {study.target} as one lever moves, with its 95% band."
    if len(study.observations):
        note += " Observations need not lie on the curve: in them, other causes moved with the lever."
    if any(len(names) > 1 for names, _ in slices):
        note += " Trials elsewhere had other values of the levers that are held."
    if study.constraints or study.limits:
        note += " Curves cover each lever's whole range, even where that breaks a constraint or a limit."
    if len(slices) > MOST_CURVES:
        note += f" The first {MOST_CURVES} of {len(slices)} are drawn."
    return section("Intervention functions", note, gallery(charts))


def _trials(study: Study) -> pd.DataFrame:
    rows = [
        {
            "trial": trial.id,
            "status": trial.status,
            "set": f"observe {counted(trial.observe, 'row')}" if trial.observe else describe(trial.do),
            "measured": describe(trial.outcomes) if trial.outcomes else None,
            "cost": trial.cost,
            "time": trial.time,
            "why": trial.reason or None,
        }
        for trial in study.records
    ]
    return pd.DataFrame(rows).dropna(axis="columns", how="all")
