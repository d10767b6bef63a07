"""A discovery in sentences."""

import textwrap
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from causalgp.analysis.changes import change_table
from causalgp.analysis.periods import periods
from causalgp.analysis.words import listing, name_and_unit, number, stamp
from causalgp.discovery.diagnostics import LEVEL
from causalgp.discovery.fitting import Fitted
from causalgp.scm.model import SCM
from causalgp.scm.terms import Term, in_force
from causalgp.stats.intervals import Z95

MOST_SENTENCES = 25
MOST_CHANGES = 4  # of one edge that are told one by one
CONFOUNDED = (
    "Most same-time links fail their check, as when something quick and unmeasured moves many series at "
    "once, so only the links that stand out are kept, and their directions are guessed from timing."
)
ALL_LINKED = (
    "Several series all move together within a step, and few directions are settled. One unmeasured cause "
    "of them all would look the same, with none of these same-time links."
)
GUESSES = {
    "undecided": "The direction is a guess: the data fit either one.",
    "misfit": "The direction is a guess: the model doesn't fit well enough to tell.",
    "hidden cause": "The direction is a guess: neither explains the link, so a hidden cause may drive both.",
}


def edge_sentence(model: SCM, edge: Any) -> str:
    """One row of the edge table in words."""
    (cause, per), (effect, unit) = name_and_unit(edge.cause), name_and_unit(edge.effect)
    term, end = Term(edge.cause, edge.lag), model.steps[-1:]
    subject = f"Switching {cause} on" if edge.cause in model.panel.codings else f"A rise of 1{per} in {cause}"
    when = f"after {model.panel.timeline.phrase(edge.lag)}" if edge.lag else "in the same step"
    last = model.strength(term, edge.effect, end)
    mean, reach = last.mean[0] if edge.varying else abs(edge.mean), Z95 * last.sd[0]
    interval = f"(95% interval {number(mean - reach)} to {number(mean + reach)})"
    if edge.nonlinear:
        subject, what = f"The effect of {_link(model, edge)}", _bent(model, edge)
    elif not edge.varying:
        what = (
            f"{'raises' if edge.mean > 0 else 'lowers'} {effect} by {number(mean)}{unit} {when} {interval}."
        )
    else:
        digits = 2 - int(np.floor(np.log10(max(-edge.min, edge.max) or 1)))
        low, high = (number(round(value, digits) + 0.0) for value in (edge.min, edge.max))
        acts = in_force(model.structure.windows, term, edge.effect, end)[0]
        what = (
            f"moves {effect} {when}, by an amount that varies over time between {low} and "
            f"{high}{unit}. At the end of the record "
            + (f"it is {number(mean)} {interval}." if acts else "the link points the other way.")
        )
    doubt = f" This link has probability {edge.probability:.0%}." if edge.probability < 0.99 else ""
    return f"{subject} {what}{doubt} {GUESSES.get(edge.direction, '')}".strip()


def _bent(model: SCM, edge: Any) -> str:
    """What to say of an edge that no one slope describes."""
    term = Term(edge.cause, edge.lag)
    mechanism = model.equations[edge.effect].mechanism
    partners = mechanism.partners(term)
    levels = listing(list(dict.fromkeys(name_and_unit(partner.cause)[0] for partner in partners)))
    what = f"is nonlinear: it depends on the level of {levels}{', and varies over time' * edge.varying}."
    probes = model.knots(edge.effect, 256)
    if np.abs(mechanism.slope(term, probes).mean).max() < np.abs(mechanism.bend(term, probes).mean).max():
        return f"{what} A straight line misses most of it; see its response curve."
    return f"{what} Its average slope is {number(edge.mean)}."


def change_sentence(model: SCM, change: Any) -> str:
    """One row of the table of changes in words."""
    cause, effect = name_and_unit(change.cause)[0], name_and_unit(change.effect)[0]
    before, after, link = number(change.before), number(change.after), _link(model, change)
    bends = model.equations[change.effect].mechanism.partners(Term(change.cause, change.lag))
    what = {
        "appears": f"the effect of {link} appears, and reaches {after}",
        "vanishes": f"the effect of {link}, {before} until then, vanishes",
        "jumps": f"the effect of {link} jumps from {before} to {after}",
        "changes sign": f"the effect of {link} changes sign, from {before} to {after}",
        "turns round": f"a link turns round: {effect} drove {cause} ({before}), and from then on {cause} "
        f"drives {effect} ({after})",
    }[change.change]
    if bends and change.change != "turns round":  # its average slope would not tell its size
        what = f"the effect of {link} {change.change}"
    if change.earliest == change.latest:
        return f"At {stamp(change.time)}, {what}."
    return (
        f"Around {stamp(change.time)} (between {stamp(change.earliest)} and {stamp(change.latest)}), {what}."
    )


def _link(model: SCM, edge: Any) -> str:
    cause, effect = name_and_unit(edge.cause)[0], name_and_unit(edge.effect)[0]
    later = f" {model.panel.timeline.phrase(edge.lag)} later" if edge.lag else ""
    return f"{cause} on {'itself' if edge.cause == edge.effect else effect}{later}"


def strongest_first(model: SCM, edges: pd.DataFrame) -> pd.DataFrame:
    """The edges between different series, by their greatest strength in standard units."""
    cross = edges[edges.cause != edges.effect]
    ratios = np.array([model.ratio(cause, effect) for cause, effect in zip(cross.cause, cross.effect)])
    return cross.iloc[np.argsort(-cross[["min", "max"]].abs().max(axis=1).to_numpy() / ratios, kind="stable")]


def findings(fitted: Fitted, edges: pd.DataFrame) -> dict[str, list[str]]:
    """Sentences, under their headings."""
    model = fitted.model
    cross = strongest_first(model, edges)
    causes = [edge_sentence(model, edge) for edge in cross.head(MOST_SENTENCES).itertuples()]
    if len(cross) > MOST_SENTENCES:
        causes.append(f"{len(cross) - MOST_SENTENCES} weaker edges are in the edge table.")
    alone = "There is only one series, so only its own past was tried as a cause."
    causes = causes or [alone if len(model.names) == 1 else "No series was found to cause another."]
    if model.structure.confounded:
        causes.insert(0, CONFOUNDED)
    elif _all_linked(cross[cross.lag == 0]):
        causes.insert(0, ALL_LINKED)
    changes = change_table(model, edges)
    sections = {
        "Causes": causes,
        "Changes": _changes(model, changes),
        "Periods": _periods(model, edges, changes),
        "Same-time order": _orders(model, cross),
        "Own past and hidden influences": _background(model, edges),
        "Model checks": _checks(fitted),
        "How the data were read": list(model.panel.notes),
    }
    return {heading: sentences for heading, sentences in sections.items() if sentences}


def _all_linked(same: pd.DataFrame) -> bool:
    """Whether guessed same-time edges join two thirds of all pairs among four or more series."""
    series = len({*same.cause, *same.effect})
    return series >= 4 and 3 * len(same) >= series * (series - 1) and same.settled.mean() < 0.5


def headline(fitted: Fitted, edges: pd.DataFrame) -> str:
    model, settings = fitted.model, fitted.settings
    timeline, chosen = model.panel.timeline, settings.lags == "auto"
    lags = f"{max(edges.lag, default=0)}, chosen from the data" if chosen else f"{settings.lags}, as given"
    return (
        f"A {settings.model} model of {len(model.names)} series over {len(timeline.index):,} rows, "
        f"{stamp(timeline.index[0])} to {stamp(timeline.index[-1])}, in steps of {timeline.phrase()}. "
        f"Lag order {lags}. False discovery rate {settings.fdr:.3g}. "
        "Each effect is the direct one, with the other causes held fixed."
    )


def laid_out(opening: str, sections: dict[str, list[str]]) -> str:
    lines = [textwrap.fill(opening, 100)]
    for heading, sentences in sections.items():
        lines += ["", heading]
        lines += [
            textwrap.fill(s, 100, initial_indent="  - ", subsequent_indent="    ", break_on_hyphens=False)
            for s in sentences
        ]
    return "\n".join(lines)


def as_html(opening: str, sections: dict[str, list[str]], edges: pd.DataFrame) -> str:
    """For a notebook."""
    parts = [f"<p>{escape(opening)}</p>"]
    for heading, sentences in sections.items():
        parts.append(f"<b>{heading}</b><ul>{''.join(f'<li>{escape(s)}</li>' for s in sentences)}</ul>")
    parts.append(edges.to_html(index=False, max_rows=30, float_format=number, border=0))
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'  # so that $ stays text


def _own_lags_last(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[np.argsort(table.cause.to_numpy() == table.effect.to_numpy(), kind="stable")]


def _changes(model: SCM, changes: pd.DataFrame) -> list[str]:
    keys = ["cause", "effect", "lag"]
    counts = changes.groupby(keys).change.transform("size")
    often = changes.assign(times=counts)[counts > MOST_CHANGES].drop_duplicates(keys)
    sentences = [
        f"The effect of {_link(model, edge)} changes {edge.times} times, first around {stamp(edge.time)}."
        for edge in often.itertuples()
    ]
    sentences += [
        change_sentence(model, change)
        for change in _own_lags_last(changes[counts <= MOST_CHANGES]).itertuples()
    ]
    if len(sentences) > MOST_SENTENCES // 2:
        return [*sentences[: MOST_SENTENCES // 2], f"The table of changes has all {len(changes)}."]
    return sentences


def _periods(model: SCM, edges: pd.DataFrame, changes: pd.DataFrame) -> list[str]:
    """Each period by the links that it doesn't share with all the others."""
    spans = periods(model, edges, changes, most=4) if len(changes) else []
    bent = set(zip(*(edges[key][edges.nonlinear] for key in ("cause", "effect", "lag"))))
    graphs = [
        {
            (edge[1:4], edge[1:4] in bent or edge.strength > 0): f"{_link(model, edge)} "
            f"({'nonlinear' if edge[1:4] in bent else number(edge.strength)})"
            for edge in _own_lags_last(span.edges).itertuples()
        }
        for span in spans
    ]
    sentences, lasting = [], set.intersection(*map(set, graphs)) if graphs else set()
    none = "only the effects that hold throughout" if lasting else "no effects"
    for span, graph in zip(spans, graphs):
        links = [words for key, words in graph.items() if key not in lasting]
        what = (
            f"{'also ' * bool(lasting)}the effect{'s' * (len(links) > 1)} of {listing(links, 6)}"
            if links
            else none
        )
        sentences.append(f"{stamp(span.start)} to {stamp(span.end)}: {what}.")
    return sentences if any(graph.keys() != lasting for graph in graphs) else []


def _orders(model: SCM, cross: pd.DataFrame) -> list[str]:
    linked = set(cross[cross.lag == 0][["cause", "effect"]].to_numpy().ravel())
    if not linked or len(linked) > 10:
        return []
    others = sorted(model.structure.plausible, key=lambda order: -model.structure.plausible[order])
    best, *rest = dict.fromkeys(
        ", ".join(n for n in order if n in linked) for order in (model.structure.order, *others)
    )
    return [
        f"{'Causes first' if cross.settled.all() else 'Best guess'}: {best}.",
        *(f"Not ruled out: {order}." for order in rest[:4]),
    ]


def _background(model: SCM, edges: pd.DataFrame) -> list[str]:
    equations = {name: each for name, each in model.equations.items() if name not in model.panel.drivers}
    groups = {
        "Their own past matters for {}.": [
            n for n in model.names if ((edges.cause == n) & (edges.effect == n)).any()
        ],
        "A hidden influence that changes over time acts on {}.": [
            name for name, equation in equations.items() if np.isfinite(equation.mechanism.timescale(None))
        ],
        "The noise level changes over time for {}.": [
            n for n, e in equations.items() if np.isfinite(e.memory)
        ],
    }
    sentences = [text.format(listing(names)) for text, names in groups.items() if names]
    cycles: dict[float, list[str]] = {}
    for name, equation in equations.items():
        if lengths := equation.mechanism.periods:
            cycles.setdefault(float(f"{lengths[0]:.3g}"), []).append(name)
    for period, names in list(cycles.items())[:5]:
        sentences.append(f"A cycle of {period:g} steps acts on {listing(names)}.")
    return sentences


def _checks(fitted: Fitted) -> list[str]:
    model, settings = fitted.model, fitted.settings
    level, linear = LEVEL / len(model.names), settings.model == "linear"
    problems = {
        "nonlinearity_p": "Nonlinearity is left over in {}" + (': try model="nonlinear".' if linear else "."),
        "hsic_p": "The noise of {} depends on the causes (HSIC test), so the model misses something there.",
        "autocorrelation_p": "The noise of {} is autocorrelated, so the bands there may be too narrow.",
    }
    checks = fitted.checks.drop(index=list(model.panel.drivers))
    failed = {text: list(checks.index[checks[column] < level]) for column, text in problems.items()}
    return [text.format(listing(names)) for text, names in failed.items() if names] or ["All checks hold."]
