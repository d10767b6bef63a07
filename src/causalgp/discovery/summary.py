"""A discovery in sentences."""

import re
import textwrap
from typing import Any

import numpy as np
import pandas as pd

from causalgp.discovery.diagnostics import LEVEL
from causalgp.discovery.model import Model

MOST_SENTENCES = 25
GUESSES = {
    "undecided": "The direction is a guess: the data fit either one.",
    "misfit": "The direction is a guess: the model doesn't fit well enough to tell.",
    "hidden cause": "The direction is a guess: neither one explains the link, so a hidden common cause is possible.",
}


def number(value: float) -> str:
    """Two or three digits, without an exponent where a reader would not expect one."""
    return (
        f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}" if abs(value) >= 1 else f"{value:.2g}"
    )


def stamp(time: Any) -> str:
    if isinstance(time, pd.Timestamp):
        return time.strftime(
            "%Y-%m-%d"
            if time == time.normalize()
            else "%Y-%m-%d %H:%M:%S"
            if time.second
            else "%Y-%m-%d %H:%M"
        )
    return str(time)


def name_and_unit(name: str) -> tuple[str, str]:
    """Split a header such as "Level [cm]"; the unit comes with a leading space, or is empty."""
    match = re.fullmatch(r"(.+?)\s*\[([^\[\]]+)\]", name)
    return (match[1], f" {match[2]}") if match else (name, "")


def listing(items: list[str], most: int = 8) -> str:
    shown = items if len(items) <= most else [*items[: most - 1], f"{len(items) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def edge_sentence(model: Model, edge: Any) -> str:
    """One row of the edge table in words."""
    (cause, per), (effect, unit) = name_and_unit(edge.cause), name_and_unit(edge.effect)
    subject = f"Switching {cause} on" if edge.cause in model.panel.codings else f"A rise of 1{per} in {cause}"
    when = f"{model.panel.timeline.phrase(edge.lag)} later" if edge.lag else "in the same step"
    if edge.varying:
        what = f"changes {effect} by {number(edge.min)} to {number(edge.max)}{unit} {when}, depending on the time."
    else:
        what = f"{'raises' if edge.mean > 0 else 'lowers'} {effect} by {number(abs(edge.mean))}{unit} {when}."
    doubt = f" Probability {edge.probability:.0%}." if edge.probability < 0.99 else ""
    return f"{subject} {what}{doubt} {GUESSES.get(edge.direction, '')}".strip()


def strongest_first(model: Model, edges: pd.DataFrame) -> pd.DataFrame:
    """The edges between different series, by their greatest strength in standard units."""
    cross = edges[edges.cause != edges.effect]
    ratios = np.array([model.ratio(cause, effect) for cause, effect in zip(cross.cause, cross.effect)])
    return cross.iloc[np.argsort(-cross[["min", "max"]].abs().max(axis=1).to_numpy() / ratios, kind="stable")]


def findings(model: Model, edges: pd.DataFrame) -> dict[str, list[str]]:
    """Sentences, under their headings."""
    cross = strongest_first(model, edges)
    causes = [edge_sentence(model, edge) for edge in cross.head(MOST_SENTENCES).itertuples()]
    if len(cross) > MOST_SENTENCES:
        causes.append(f"{len(cross) - MOST_SENTENCES} weaker edges are in the edge table.")
    sections = {
        "Causes": causes or ["No series was found to cause another."],
        "Same-time order": _orders(model, cross),
        "Own past and hidden influences": _background(model, edges),
        "Model checks": _checks(model),
        "How the data were read": list(model.panel.notes),
    }
    return {heading: sentences for heading, sentences in sections.items() if sentences}


def headline(model: Model, edges: pd.DataFrame) -> str:
    timeline, chosen = model.panel.timeline, model.settings.lags == "auto"
    lags = (
        f"{max(edges.lag, default=0)}, chosen from the data" if chosen else f"{model.settings.lags}, as given"
    )
    return (
        f"A {model.settings.model} model of {len(model.names)} series over {len(timeline.index):,} rows, "
        f"{stamp(timeline.index[0])} to {stamp(timeline.index[-1])}, in steps of {timeline.phrase()}. "
        f"Lag order {lags}. False discovery rate {model.settings.fdr:.3g}."
    )


def summary(model: Model, edges: pd.DataFrame) -> str:
    lines = [textwrap.fill(headline(model, edges), 100)]
    for heading, sentences in findings(model, edges).items():
        lines += ["", heading]
        lines += [
            textwrap.fill(s, 100, initial_indent="  - ", subsequent_indent="    ", break_on_hyphens=False)
            for s in sentences
        ]
    return "\n".join(lines)


def _orders(model: Model, cross: pd.DataFrame) -> list[str]:
    linked = set(cross[cross.lag == 0][["cause", "effect"]].to_numpy().ravel())
    if not linked or len(linked) > 10:
        return []
    others = sorted(model.structure.plausible, key=lambda order: -model.structure.plausible[order])
    best, *rest = dict.fromkeys(
        ", ".join(n for n in order if n in linked) for order in (model.structure.order, *others)
    )
    return [
        f"{'Best guess' if rest else 'Causes first'}: {best}.",
        *(f"Not ruled out: {order}." for order in rest[:4]),
    ]


def _background(model: Model, edges: pd.DataFrame) -> list[str]:
    equations, sentences = model.equations, []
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
    sentences += [text.format(listing(names)) for text, names in groups.items() if names]
    cycles: dict[float, list[str]] = {}
    for name, equation in equations.items():
        if periods := equation.mechanism.periods:
            cycles.setdefault(float(f"{periods[0]:.3g}"), []).append(name)
    for period, names in list(cycles.items())[:5]:
        sentences.append(f"A cycle of {period:g} steps acts on {listing(names)}.")
    return sentences


def _checks(model: Model) -> list[str]:
    level, linear = LEVEL / len(model.names), model.settings.model == "linear"
    problems = {
        "nonlinearity_p": "Nonlinearity is left over in {}" + (': try model="nonlinear".' if linear else "."),
        "hsic_p": "The noise of {} is not independent of the causes (HSIC), so the model misses something there.",
        "autocorrelation_p": "The noise of {} still follows its own past, so the bands there may be too narrow.",
    }
    checks = model.checks.drop(index=list(model.panel.drivers))
    failed = {text: list(checks.index[checks[column] < level]) for column, text in problems.items()}
    return [text.format(listing(names)) for text, names in failed.items() if names] or ["All checks hold."]
