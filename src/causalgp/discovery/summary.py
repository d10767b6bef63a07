"""A discovery in sentences."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd

from causalgp.analysis.anomalies import FALSE_ALARMS, anomalies
from causalgp.analysis.changes import change_table
from causalgp.analysis.edges import edge_table
from causalgp.analysis.history import History
from causalgp.analysis.links import LinkEffect, hidden_table, link_effects
from causalgp.analysis.periods import period_rows
from causalgp.analysis.sentences import change_sentences, hidden_sentences, link_sentence, upset_sentence
from causalgp.analysis.words import bare, listing, number, stamp
from causalgp.discovery.diagnostics import LEVEL
from causalgp.discovery.fitting import Fitted
from causalgp.scm.model import SCM

MOST_SENTENCES = 25
SURE = 0.95  # the probability from which a link comes first
_TOLD = 0.8  # and from which an upset is told; its tail is learned with caution, so few false ones pass
_MOST_UPSETS = 3
CONFOUNDED = (
    "Something quick and unmeasured moves nearly all series at once, in too many ways to be modelled. Only "
    "the links that stand out are kept, and their directions are guessed from timing."
)
ALL_LINKED = (
    "Several series all move together within a step, and few directions are settled. One unmeasured cause "
    "of them all would look the same, with none of these same-time links."
)
# So that the range over time doesn't pass for an interval.
PLAIN_COLUMNS = {"mean": "average over time", "min": "lowest over time", "max": "highest over time"}


@dataclass(frozen=True, eq=False)
class Findings:
    """What the summary, the tables and the report share, each part worked out once."""

    fitted: Fitted

    @cached_property
    def edges(self) -> pd.DataFrame:
        return edge_table(self.fitted.model)

    @cached_property
    def changes(self) -> pd.DataFrame:
        return change_table(self.fitted.model, self.edges)

    @cached_property
    def links(self) -> list[LinkEffect]:
        return link_effects(self.fitted.model)

    @property
    def ranked(self) -> list[LinkEffect]:
        """Sure and settled links first, and among equals the strong ones."""
        return sorted(self.links, key=lambda each: (each.probability < SURE, not each.settled, -each.size))

    def periods(self, most: int = 4) -> list[slice]:
        """Stretches of rows, cut where the links change. A series' own lags make no period."""
        edges, changes = (each[each.cause != each.effect] for each in (self.edges, self.changes))
        return period_rows(self.fitted.model, edges, changes, most)

    @cached_property
    def history(self) -> History:
        return History(self.fitted.model)

    @cached_property
    def anomalies(self) -> pd.DataFrame:
        return anomalies(self.history, None, FALSE_ALARMS)

    @cached_property
    def upsets(self) -> pd.DataFrame:
        """The sure anomalies, the largest for its series first."""
        model, sure = self.fitted.model, self.anomalies[self.anomalies.probability >= _TOLD]
        units = [model.scales.get(name, (0, 1))[1] for name in sure.series]
        return sure.iloc[np.argsort(-np.abs(sure["size"].to_numpy()) / units, kind="stable")]

    @property
    def headline(self) -> str:
        model, settings, _ = self.fitted
        timeline, lags = model.panel.timeline, f"{settings.lags}, as given"
        if settings.lags == "auto":
            lags = f"{model.longest_listed_lag}, chosen from the data"
        kept = f"False discovery rate {settings.fdr:.3g}" if settings.select else "Every allowed link is kept"
        return (
            f"A {settings.model} model of {len(model.names)} series over {len(timeline.index):,} rows, "
            f"{stamp(timeline.index[0])} to {stamp(timeline.index[-1])}, in steps of {timeline.phrase()}. "
            f"Lag order {lags}. {kept}. "
            "Each effect is the direct one, with the other causes held fixed, and has its 95% interval."
        )

    @property
    def caveats(self) -> list[str]:
        """What must be read before the links, or in their place."""
        model, same = self.fitted.model, self.edges[self.edges.lag == 0]
        alone = "There is only one series, so only its own past was tried as a cause."
        none = (
            []
            if self.links
            else [alone if len(model.names) == 1 else "No series was found to cause another."]
        )
        return (
            [CONFOUNDED, *none] if model.structure.confounded else [ALL_LINKED] if _all_linked(same) else none
        )

    @cached_property
    def sections(self) -> dict[str, list[str]]:
        """Sentences, under their headings."""
        model, ranked = self.fitted.model, self.ranked
        causes = [*self.caveats, *map(link_sentence, ranked[:MOST_SENTENCES])]
        changes = [sentence for link in ranked for sentence in change_sentences(link, self.changes)]
        upsets = list(map(upset_sentence, self.upsets.head(_MOST_UPSETS).itertuples()))
        sections = {
            "Causes": causes + _more(len(ranked) - MOST_SENTENCES, "links"),
            "Hidden causes and sensors": hidden_sentences(model, hidden_table(model)),
            "Changes": changes[: MOST_SENTENCES // 2] + _more(len(changes) - MOST_SENTENCES // 2, "changes"),
            "Upsets": upsets + _more(len(self.upsets) - _MOST_UPSETS, "anomalies"),
            "Same-time order": _orders(model, self.edges[self.edges.lag == 0]),
            "Own past and hidden influences": _background(model, self.edges),
            "Model checks": _checks(self.fitted),
            "How the data were read": list(model.panel.notes),
        }
        return {heading: sentences for heading, sentences in sections.items() if sentences}


def _more(count: int, table: str) -> list[str]:
    return [f"The table of {table} has {count} more."] if count > 0 else []


def _all_linked(same: pd.DataFrame) -> bool:
    """Whether guessed same-time edges join two thirds of all pairs among four or more series."""
    series = len({*same.cause, *same.effect})
    return series >= 4 and 3 * len(same) >= series * (series - 1) and same.settled.mean() < 0.5


def laid_out(opening: str, sections: dict[str, list[str]]) -> str:
    lines = [textwrap.fill(opening, 100)]
    for heading, sentences in sections.items():
        lines += ["", heading]
        lines += [
            textwrap.fill(s, 100, initial_indent="  - ", subsequent_indent="    ", break_on_hyphens=False)
            for s in sentences
        ]
    return "\n".join(lines)


def as_html(opening: str, sections: dict[str, list[str]], table: pd.DataFrame) -> str:
    """For a notebook."""
    parts = [f"<p>{escape(opening)}</p>"]
    for heading, sentences in sections.items():
        parts.append(f"<b>{heading}</b><ul>{''.join(f'<li>{escape(s)}</li>' for s in sentences)}</ul>")
    if len(table):
        parts.append(table.to_html(index=False, max_rows=30, float_format=number, border=0))
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'  # so that $ stays text


def _orders(model: SCM, same: pd.DataFrame) -> list[str]:
    linked = set(same[["cause", "effect"]].to_numpy().ravel())
    if not linked or len(linked) > 10:
        return []
    others = sorted(model.structure.plausible, key=lambda order: -model.structure.plausible[order])
    best, *rest = dict.fromkeys(
        ", ".join(n for n in order if n in linked) for order in (model.structure.order, *others)
    )
    return [
        f"{'Causes first' if same.settled.all() else 'Best guess'}: {best}.",
        *(f"Not ruled out: {order}." for order in rest[:4]),
    ]


def _background(model: SCM, edges: pd.DataFrame) -> list[str]:
    equations = {name: each for name, each in model.equations.items() if not model.switched(name)}
    own = edges[(edges.cause == edges.effect) & (edges.probability > 0.5)]
    groups = {
        "Their own past matters for {}.": list(own.cause.unique()),
        "How it matters changes over time for {}.": list(own.cause[own.varying].unique()),
        "A hidden influence that changes over time acts on {}.": [
            name for name, equation in equations.items() if np.isfinite(equation.mechanism.timescale(None))
        ],
        "The noise level changes over time for {}.": [
            n for n, e in equations.items() if np.isfinite(e.memory)
        ],
    }
    sentences = [text.format(listing(list(map(bare, names)))) for text, names in groups.items() if names]
    cycles: dict[float, list[str]] = {}
    for name, equation in equations.items():
        if lengths := equation.mechanism.periods:
            cycles.setdefault(float(f"{lengths[0]:.3g}"), []).append(bare(name))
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
    checks = fitted.checks.drop(index=list(filter(model.switched, model.names)))
    failed = {text: list(checks.index[checks[column] < level]) for column, text in problems.items()}
    return [text.format(listing(names)) for text, names in failed.items() if names] or ["All checks hold."]
