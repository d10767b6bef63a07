"""A discovery's graph, over the whole record and at each time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from causalgp.analysis.links import LinkEffect
from causalgp.analysis.words import figures, name_and_unit, stamp
from causalgp.discovery.result import Discovery, findings_of
from causalgp.reporting.diagram import GUESS, HIDDEN, Arrow, Node, diagram
from causalgp.reporting.figures import BLUE, FAINT, GREEN, GREY, INK, VERMILION, WHITE, Drawing
from causalgp.reporting.heatmap import Cell, heatmap
from causalgp.scm.model import SCM

MOST_BOXES, MOST_ARROWS, MOST_LABELS = 16, 48, 18
MOST_IN_HEATMAP = 60
FRAMES = 48
_IDLE = Arrow(FAINT, 1)
_UNMEASURED = Node("", "not measured", WHITE, GREY, GREY)
_SENSES = {
    "+": ("raises", BLUE),
    "\N{MINUS SIGN}": ("lowers", VERMILION),
    "±": ("does both", INK),
    "~": ("along a curve", GREEN),
}


@dataclass(frozen=True)
class Link:
    """A link as it is drawn."""

    cause: str
    effect: str
    low: float  # its effect runs from low to high, in the user's units
    high: float
    size: float  # in standard units
    when: str
    settled: bool
    confounded: bool = False
    curved: bool = False  # its effect is then only that of an average slope
    ratio: bool = False  # whether it multiplies a rate
    opens: str = ""

    @property
    def sign(self) -> str:
        """A brief dip past zero is within the error, and doesn't count as a change of sign."""
        plus, minus, both, curve = _SENSES
        low, high = self.low - self.ratio, self.high - self.ratio
        if self.curved:
            return curve
        return both if min(high, -low) > 0.2 * max(high, -low) else plus if high > -low else minus

    @property
    def amount(self) -> str:
        mark = "\N{MULTIPLICATION SIGN}" if self.ratio else "+"
        ends = (mark * (float(end.replace(",", "")) > 0) + end for end in figures(self.low, self.high))
        span = " to ".join(dict.fromkeys(ends)).replace("-", "\N{MINUS SIGN}")
        return f"on average {span}" if self.curved else span

    @property
    def tip(self) -> str:
        doubt = " (a guess; a hidden common cause is possible)" if self.confounded else " (a guess)"
        return f"{self.cause} → {self.effect}, {self.when}: {self.amount}{'' if self.settled else doubt}"


def graph(found: Discovery, at: object = None) -> Drawing:
    """The graph at one time, or over the whole record with frames through it if anything varies."""
    effects, timeline = findings_of(found).ranked, found.model.panel.timeline
    whole = list(map(_link, effects))
    if at is not None:
        return _drawn(found, whole, [_during(effects, whole, np.array([timeline.row_at(at)]))])
    count = FRAMES if any(each.drifts for each in effects) else 0
    rows = np.unique(np.linspace(0, len(timeline.index) - 1, count).round().astype(int))
    frames = [whole, *(_during(effects, whole, row) for row in rows[:, None])]
    return _drawn(found, whole, frames, ["Whole record", *map(stamp, timeline.index[rows])])


def period_links(found: Discovery, periods: Sequence[slice]) -> list[list[Link]]:
    """The links that act in most of each stretch of rows, with their average effect in it."""
    effects = findings_of(found).ranked
    whole = list(map(_link, effects))
    return [
        _during(effects, whole, np.linspace(rows.start, rows.stop - 1, 100).astype(int)) for rows in periods
    ]


def period_graphs(found: Discovery, periods: Sequence[slice]) -> list[Drawing]:
    every = _drawn(found, list(map(_link, findings_of(found).ranked)), period_links(found, periods))
    return [
        replace(every, title=f"Period {i}", note=dates(found, rows), frames=[frame])
        for i, (rows, frame) in enumerate(zip(periods, every.frames), 1)
    ]


def dates(found: Discovery, rows: slice) -> str:
    return " to ".join(map(stamp, found.model.panel.timeline.index[rows][[0, -1]]))


def anchor(link: LinkEffect) -> str:
    """The id of its part of a report."""
    return f"link-{link.model.names.index(link.cause)}-{link.model.names.index(link.effect)}"


def delay(model: SCM, lag: int) -> str:
    return f"{model.panel.timeline.phrase(lag)} later" if lag else "same step"


def _link(each: LinkEffect) -> Link:
    model, size = each.model, each.size
    low, high = each.span if each.drifts else [each.headline[0]] * 2
    for term in each.terms if each.nonlinear else ():
        bend = model.equations[each.effect].mechanism.bend(term, model.knots(each.effect, 64))
        size = float(np.hypot(size, np.abs(bend.mean).max()))
    kinds = each.settled, each.direction == "hidden cause", each.nonlinear, each.measure == "rate ratio"
    when = delay(model, each.delay) + ", fades" * (each.course == "fades")
    return Link(each.cause, each.effect, low, high, size, when, *kinds, anchor(each))


def _during(effects: Sequence[LinkEffect], whole: Sequence[Link], rows: np.ndarray) -> list[Link]:
    found = []
    for each, link in zip(effects, whole):
        if not each.drifts:
            found.append(link)
        elif np.interp(rows, each.rows, each.acts).mean() >= 0.5:
            value = np.interp(rows, each.rows, each.history[:, 0]).mean()
            share = abs(value - each.none) / np.abs(each.history[:, 0] - each.none).max()
            found.append(replace(link, low=value, high=value, size=link.size * (1 if link.curved else share)))
    return found


def _drawn(
    found: Discovery, whole: Sequence[Link], frames: Sequence[Sequence[Link]], captions: Sequence[str] = ()
) -> Drawing:
    model, exogenous = found.model, found.settings.exogenous
    notes = {name: "driver" for name in model.names if model.switched(name) or name in exogenous}
    notes |= {name: "noisy sensor" for name, equation in model.equations.items() if equation.sensor}
    return drawn(found.names, whole, frames, captions, notes, found.hidden)


def drawn(
    names: Sequence[str],
    whole: Sequence[Link],
    frames: Sequence[Sequence[Link]],
    captions: Sequence[str] = (),
    notes: Mapping[str, str] | None = None,
    hidden: pd.DataFrame | None = None,
) -> Drawing:
    """Arrows if they can be read, or else a heat map. `whole` has every frame's links, in order of rank.

    `notes` stand under the series' names, and `hidden` is the table of quick hidden causes.
    """
    ranked = list(dict.fromkeys(name for link in whole for name in (link.cause, link.effect)))
    if len(ranked) > MOST_BOXES:
        kept = set(ranked[:MOST_IN_HEATMAP])
        inside = [link for link in whole if {link.cause, link.effect} <= kept]
        return _heatmap([name for name in names if name in kept], inside, frames, captions)
    shown = names if len(names) <= MOST_BOXES else [n for n in names if n in ranked] or names[:MOST_BOXES]
    nodes = {}
    for name in shown:
        title, unit = map(str.strip, name_and_unit(name))
        nodes[name] = Node(title, " · ".join(filter(None, [unit, (notes or {}).get(name)])))
    reached = [] if hidden is None else list(hidden[hidden.series.isin(shown)].itertuples())
    nodes |= {row.hidden: replace(_UNMEASURED, name=row.hidden) for row in reached}
    fixed = {
        (row.hidden, row.series): Arrow(
            GREY,
            0.6 + 1.6 * row.share,
            tip=f"{row.hidden} makes {row.share:.0%} of the noise of {row.series}",
        )
        for row in reached
    }
    return _arrows(nodes, whole[:MOST_ARROWS], frames, captions, fixed)


def _by_pair(links: Sequence[Link]) -> dict[tuple[str, str], Link]:
    return {(link.cause, link.effect): link for link in links}


def _share(link: Link, strongest: float) -> float:
    """On a root scale, so that weak links still show."""
    return round(float(np.sqrt(min(link.size / (strongest or 1), 1))), 2)


def _strongest(links: Sequence[Link]) -> float:
    """One link that is far stronger than the rest must not make them all look faint."""
    return min(max((link.size for link in links), default=0), 1.5)


def _arrows(
    nodes: Mapping[str, Node],
    whole: Sequence[Link],
    frames: Sequence[Sequence[Link]],
    captions: Sequence[str],
    fixed: Mapping[tuple[str, str], Arrow],
) -> Drawing:
    def arrow(link: Link | None) -> Arrow:
        if not link:
            return _IDLE
        label = (
            (link.amount + " ?" * (not link.settled), link.when)
            if len(whole) <= MOST_LABELS
            else (link.sign,)
        )
        width, dash = round(1 + 3 * _share(link, strongest), 1), "solid" if link.settled else "dashed"
        return Arrow(_SENSES[link.sign][1], width, dash, label, link.tip, link.opens)

    strongest, slots = _strongest(whole), list(_by_pair(whole))
    doubted = {frozenset(pair): pair for pair, link in _by_pair(whole).items() if link.confounded}
    shared = (
        list(doubted.values()) if len(whole) + len(doubted) <= MOST_LABELS else []
    )  # else only in the tips
    others = [
        *fixed.values(),
        *(replace(HIDDEN, tip=f"{a} and {b} may share a hidden cause") for a, b in shared),
    ]
    looks = [[*map(arrow, map(_by_pair(links).get, slots)), *others] for links in frames]
    # The key stays still while the slider moves.
    keys = [_key(looks[:1]), *[_key(looks[1:])] * len(looks[1:])]
    return diagram("Causal graph", nodes, [*slots, *fixed, *shared], looks, keys, captions)


def _key(frames: Sequence[Sequence[Arrow]]) -> dict[str, Arrow]:
    """Only the kinds of arrow that occur."""
    colours = {arrow.colour for frame in frames for arrow in frame}
    dashes = {arrow.dash for frame in frames for arrow in frame}
    kinds = {word: (Arrow(colour, 2), colour in colours) for word, colour in _SENSES.values()} | {
        "a guess": (GUESS, "dashed" in dashes),
        "possible hidden common cause": (HIDDEN, HIDDEN.dash in dashes),
        "not seen then": (_IDLE, _IDLE.colour in colours),
    }
    return {text: sample for text, (sample, used) in kinds.items() if used}


def _heatmap(
    names: Sequence[str], whole: Sequence[Link], frames: Sequence[Sequence[Link]], captions: Sequence[str]
) -> Drawing:
    def cell(link: Link | None) -> Cell | None:
        if not link:
            return None
        sign = link.sign if link.settled else "?"
        return Cell(_SENSES[link.sign][1], _share(link, strongest), sign, link.tip, link.opens)

    strongest, slots = _strongest(whole), list(_by_pair(whole))
    cells = [list(map(cell, map(_by_pair(links).get, slots))) for links in frames]
    key = {
        f"{sign} {word}": Node("", fill=colour, outline=colour)
        for sign, (word, colour) in _SENSES.items()
        if any(cell and cell.colour == colour for frame in cells for cell in frame)
    }
    if not all(link.settled for link in whole):
        key["? a guess"] = Node("", fill=WHITE)
    return heatmap("Causal heat map", names, slots, cells, key, captions)
