"""The sections of a study's report."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations, product
from typing import Any
from xml.etree.ElementTree import Element

import pandas as pd

from causalgp.analysis.words import counted, listing, stamp
from causalgp.decision.advice import Recommendation
from causalgp.decision.levers import Constraint
from causalgp.decision.study import DynamicStudy, Study
from causalgp.decision.trial import Trial
from causalgp.reporting import curves, study_figures
from causalgp.reporting.markup import aside, bullets, section, table, tiles
from causalgp.reporting.web import figure, gallery

MOST_CURVES = 30


def title(study: Study) -> str:
    if study.goal == "learn":
        return f"What moves {study.target}"
    return f"How to {listing([f'{goal} {name}' for name, goal in study.targets.items()])}"


def opening(study: Study) -> list[Element]:
    statuses = Counter(trial.status for trial in study.records)
    trials = listing([f"{count} {status}" for status, count in statuses.items()] or ["none yet"])
    if isinstance(study, DynamicStudy):
        ahead = study.found.model.panel.timeline.phrase(study.horizon)
        source = f"They are held for the {ahead} after {stamp(study.time)}, in a discovered model. "
    else:
        source = (
            f"{counted(len(study.observations), 'row')} of observations. " if len(study.observations) else ""
        )
    text = (
        f"Levers: {listing(list(study.levers))}. {source}Trials: {trials}. Cost so far: {study.spent:,.6g}."
    )
    rules = [
        *(f"Always {_rule(rule)}." for rule in study.constraints),
        *(f"Never {rule}." for rule in study.forbid),
    ]
    if study.candidates is not None:
        rules.append(f"Suggestions come from {counted(len(study.candidates), 'candidate')}.")
    return [aside(" ".join([text, *rules]))]


def _rule(rule: Constraint) -> str:
    terms = (name if weight == 1 else f"{weight:g} {name}" for name, weight in rule.weights.items())
    ends = {"=": rule.low} if rule.low == rule.high else {"≥": rule.low, "≤": rule.high}
    return f"{' + '.join(terms)} " + " and ".join(
        f"{sign} {end:g}" for sign, end in ends.items() if end is not None
    )


def sections(study: Study) -> Iterator[Element]:
    best = None if study.goal == "learn" else study.best()
    sets, known = _ranked_sets(study, best), not (best and study.target in best.unmeasured)
    if best:
        yield _recommendation(best)
    if best and best.others and not best.unmeasured:
        yield _trade_offs(study, best)
    if isinstance(study, DynamicStudy) and best and best.do and not study.earlier:
        note = "By the discovered model alone, without the trials. Bands hold 95% of what would be measured."
        chart = curves.what_if(study.found, best.do, study.target, study.horizon, study.time)
        yield section("What would follow", note, figure(chart))
    if _says_something(study):
        yield section("Graph", "", figure(study_figures.graph(study)))
    if len(sets) > 1:
        yield _sets(sets)
    if known:
        yield _functions(study, sets, best)
    if best and known and not best.others and any(trial.status != "pending" for trial in study.records):
        yield section("Progress", "", figure(study_figures.progress(study)))
    if study.records:
        yield section("Trials", "", table(_trials(study), "trials"))


def _says_something(study: Study) -> bool:
    """Whether the graph is more than every lever acting on every outcome."""
    causes = {*study.levers, *study.context}
    plain = set(product(causes, {*study.targets, *study.limits, *study.bounds}))
    return (
        isinstance(study, DynamicStudy) or bool(study.graph.bidirected) or set(study.graph.directed) != plain
    )


def _recommendation(best: Recommendation) -> Element:
    if best.target in best.unmeasured:
        return section("Recommendation", "", bullets([str(best)]))
    setting = [(value if isinstance(value, str) else f"{value:.6g}", name) for name, value in best.do.items()]
    means = {best.target: best.mean} | {name: other.mean for name, other in best.others.items()}
    expected = [
        (f"{mean:.4g}", f"expected {name}") for name, mean in means.items() if name not in best.unmeasured
    ]
    facts = [*(setting or [("Nothing", "to set")]), *expected]
    return section("Recommendation", "", tiles(facts), bullets(str(best).splitlines()))


def _trade_offs(study: Study, best: Recommendation) -> Element:
    front = study.front()
    if front.empty:
        return section("Trade-offs", "No setting is yet known to meet the limits.")
    charts = [study_figures.front(study, front, best, *pair) for pair in combinations(study.targets, 2)]
    note = "At each of these settings, one target is expected to improve only at the cost of another."
    shown = table(front.dropna(axis="columns", how="all"), "trade-offs")
    return section("Trade-offs", note, gallery(charts), shown)


def _ranked_sets(study: Study, best: Recommendation | None) -> pd.DataFrame:
    """The sets that are recommended, were tried or could be the best, the most telling first."""
    tried = Counter(study.graph.ordered(t.do) for t in study.records if t.status == "done" and not t.observe)
    chosen = study.graph.ordered(best.do) if best else None
    listed = study.sets.set_index("levers").to_dict("index")
    promising = [key for key, row in listed.items() if row["possibly_optimal"] or best is None] or listed
    names = dict.fromkeys([*promising, *tried, *([] if chosen is None else [chosen])])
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
    # Curves for the sets that nothing speaks for would be the prior's, and would bury the others.
    used = sets.levers[sets.recommended | (sets.trials > 0)] if best and study.spent else sets.levers
    outcomes = [name for name in {**study.targets, **study.limits} if not best or name not in best.unmeasured]
    slices = [
        (names, lever, outcome)
        for names in used
        if set(names) <= study.levers.keys()
        for outcome, lever in product(outcomes, names)
        if outcome == study.target or lever in study.graph.ancestors([outcome])
    ]
    charts = [
        study_figures.intervention(study, lever, study_figures.anchor(study, names, best), best, outcome)
        for names, lever, outcome in slices[:MOST_CURVES]
    ]
    note = f"The mean of {listing(outcomes)} as one lever moves, with its 95% band."
    if len(study.observations):
        note += " Observations need not lie on the curve: in them, other causes moved with the lever."
    if study.context or any(len(names) > 1 for names, *_ in slices):
        note += " Trials elsewhere had other values of what is held."
    if any(rule.low != rule.high for rule in study.constraints) or study.limits or study.forbid:
        note += " Curves cover each lever's whole range, even where that breaks a rule or a limit."
    if len(slices) > MOST_CURVES:
        note += f" The first {MOST_CURVES} of {len(slices)} are drawn."
    return section("Intervention functions", note, gallery(charts))


def _trials(study: Study) -> pd.DataFrame:
    """A column for each variable that has a value. A lever's reading stands apart from its setting."""
    records = study.records

    def columns(values: Callable[[Trial], Mapping[str, Any]], label: str = "{}") -> list[pd.Series]:
        names = study.graph.ordered({name for trial in records for name in values(trial)})
        return [pd.Series([values(t).get(name) for t in records], name=label.format(name)) for name in names]

    def facts(**readers: Callable[[Trial], Any]) -> list[pd.Series]:
        return [pd.Series(list(map(read, records)), name=name) for name, read in readers.items()]

    parts = [
        *facts(trial=lambda t: t.id, status=lambda t: t.status),
        *columns(lambda t: t.context),
        *columns(lambda t: t.do, "set: {}"),
        *columns(lambda t: t.outcomes),
        *facts(observed=lambda t: counted(t.observe, "row") if t.observe else None),
        *facts(cost=lambda t: t.cost if len({each.cost for each in records}) > 1 else None),
        *facts(time=lambda t: t.time, why=lambda t: t.reason or None),
    ]
    table = pd.concat([part for part in parts if part.notna().any()], axis=1)
    repeated = table.columns.duplicated()  # a variable may be called time or cost
    return table.set_axis([f"{name} " if again else name for name, again in zip(table, repeated)], axis=1)
