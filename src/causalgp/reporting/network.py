"""A discovery's graph, over the whole record and at each time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from causalgp.analysis.periods import Period
from causalgp.analysis.words import name_and_unit, number, stamp
from causalgp.discovery.result import Discovery
from causalgp.discovery.summary import strongest_first
from causalgp.reporting.diagram import GUESS, HIDDEN, Arrow, Node, diagram
from causalgp.reporting.figures import BLUE, FAINT, GREEN, INK, VERMILION, WHITE, Drawing
from causalgp.reporting.heatmap import Cell, heatmap
from causalgp.reporting.markup import counted
from causalgp.scm.terms import Term

MOST_BOXES, MOST_ARROWS = 12, 20
MOST_IN_HEATMAP = 60
FRAMES = 48
_IDLE = Arrow(FAINT, 1)
_SENSES = {
    "+": ("raises", BLUE),
    "\N{MINUS SIGN}": ("lowers", VERMILION),
    "±": ("does both", INK),
    "~": ("along a curve", GREEN),
}


@dataclass(frozen=True)
class Link:
    """An edge as it is drawn."""

    cause: str
    effect: str
    lag: int
    low: float  # its strength runs from low to high, in the user's units
    high: float
    size: float  # in standard units
    when: str
    settled: bool
    confounded: bool = False
    curved: bool = False  # its strength is then only an average slope

    @property
    def sign(self) -> str:
        """A brief dip past zero is within the error, and doesn't count as a change of sign."""
        plus, minus, both, curve = _SENSES
        if self.curved:
            return curve
        if min(self.high, -self.low) > 0.2 * max(self.high, -self.low):
            return both
        return plus if self.high > -self.low else minus

    @property
    def amount(self) -> str:
        ends = (f"+{number(value)}" if value > 0 else number(value) for value in (self.low, self.high))
        span = " to ".join(dict.fromkeys(ends)).replace("-", "\N{MINUS SIGN}")
        return f"mean slope {span}" if self.curved else span

    @property
    def tip(self) -> str:
        doubt = " (a guess; a hidden common cause is possible)" if self.confounded else " (a guess)"
        return f"{self.cause} → {self.effect}, {self.when}: {self.amount}{'' if self.settled else doubt}"


def graph(found: Discovery, at: object = None) -> Drawing:
    """The graph at one time, or over the whole record with frames through it if anything varies."""
    edges = strongest_first(found.model, found.edges)
    whole = links_of(found, edges)
    if at is not None:
        frames, captions = [_acting(found, whole, found.edges_at(at))], []
    else:
        index = found.model.panel.timeline.index
        rows = np.unique(np.linspace(0, len(index) - 1, FRAMES if edges.varying.any() else 0).round())
        times = index[rows.astype(int)]
        frames = [whole, *(_acting(found, whole, found.edges_at(time)) for time in times)]
        captions = ["Whole record", *map(stamp, times)]
    return drawn(found.names, whole, frames, captions)


def period_graphs(found: Discovery, periods: Sequence[Period]) -> list[Drawing]:
    whole = links_of(found, strongest_first(found.model, found.edges))
    every = drawn(found.names, whole, [_acting(found, whole, period.edges) for period in periods])
    return [
        replace(
            every, title=f"Period {i}", note=f"{stamp(period.start)} to {stamp(period.end)}", frames=[frame]
        )
        for i, (period, frame) in enumerate(zip(periods, every.frames), 1)
    ]


def links_of(found: Discovery, edges: pd.DataFrame) -> list[Link]:
    def link(edge: Any) -> Link:
        low, high = (edge.min, edge.max) if edge.varying else (edge.mean, edge.mean)
        if (
            abs(low) < 0.05 * high or abs(high) < -0.05 * low
        ):  # "0 to 0.03" reads better than "-2e-05 to 0.03"
            low, high = (0, high) if high > -low else (low, 0)
        size = max(-low, high) / found.model.ratio(edge.cause, edge.effect)
        if edge.nonlinear:
            bend = found.model.equations[edge.effect].mechanism.bend(
                Term(edge.cause, edge.lag), found.model.knots(edge.effect, 64)
            )
            size = float(np.hypot(size, np.abs(bend.mean).max()))
        when, confounded = delay(found, edge.lag), edge.direction == "hidden cause"
        return Link(
            edge.cause,
            edge.effect,
            edge.lag,
            low,
            high,
            size,
            when,
            edge.settled,
            confounded,
            edge.nonlinear,
        )

    return [link(edge) for edge in edges.itertuples()]


def delay(found: Discovery, lag: int) -> str:
    return f"{found.model.panel.timeline.phrase(lag)} later" if lag else "same step"


def _acting(found: Discovery, whole: Sequence[Link], now: pd.DataFrame) -> list[Link]:
    strengths = dict(zip(zip(now.cause, now.effect, now.lag), now.strength))
    return [
        replace(
            link,
            low=value,
            high=value,
            size=link.size if link.curved else abs(value) / found.model.ratio(link.cause, link.effect),
        )
        for link in whole
        if (value := strengths.get((link.cause, link.effect, link.lag))) is not None
    ]


def drawn(
    names: Sequence[str],
    whole: Sequence[Link],
    frames: Sequence[Sequence[Link]],
    captions: Sequence[str] = (),
) -> Drawing:
    """Arrows if they can be read, or else a heat map. `whole` has every frame's links, strongest first."""
    ranked = list(dict.fromkeys(name for link in whole for name in (link.cause, link.effect)))
    if len(ranked) > MOST_BOXES or len(_bundles(whole, by_timing=True)) > MOST_ARROWS:
        kept = set(ranked[:MOST_IN_HEATMAP])
        inside = [link for link in whole if {link.cause, link.effect} <= kept]
        return _heatmap([name for name in names if name in kept], inside, frames, captions)
    shown = names if len(names) <= MOST_BOXES else [n for n in names if n in ranked] or names[:MOST_BOXES]
    return _arrows(shown, whole, frames, captions)


def _bundles(links: Iterable[Link], by_timing: bool) -> dict[tuple[str, str, bool], list[Link]]:
    """The links that share an arrow or a cell, strongest first."""
    bundles: dict[tuple[str, str, bool], list[Link]] = {}
    for link in sorted(links, key=lambda link: -link.size):
        bundles.setdefault((link.cause, link.effect, by_timing and link.lag > 0), []).append(link)
    return bundles


def _share(link: Link, strongest: float) -> float:
    """On a root scale, so that weak links still show."""
    return round(float(np.sqrt(min(link.size / (strongest or 1), 1))), 2)


def _arrows(
    names: Sequence[str], whole: Sequence[Link], frames: Sequence[Sequence[Link]], captions: Sequence[str]
) -> Drawing:
    def arrow(links: list[Link] | None) -> Arrow:
        if not links:
            return _IDLE
        top, *others = links
        more = [f"and {counted(len(others), 'more lag')}"] if others else []
        label = (top.amount if top.settled else f"{top.amount} ?", top.when, *more)
        dash, tip = "solid" if top.settled else "dashed", "\n".join(link.tip for link in links)
        return Arrow(_SENSES[top.sign][1], round(1 + 3.5 * _share(top, strongest), 1), dash, label, tip)

    strongest = max((link.size for link in whole), default=0)
    slots = list(_bundles(whole, by_timing=True))
    hidden = list(
        {frozenset(pair): pair for pair in [(k.cause, k.effect) for k in whole if k.confounded]}.values()
    )
    doubts = [replace(HIDDEN, tip=f"{a} and {b} may share a hidden cause") for a, b in hidden]
    looks = [[*map(arrow, map(_bundles(links, by_timing=True).get, slots)), *doubts] for links in frames]
    # The key stays still while the slider moves.
    keys = [_key(looks[:1]), *[_key(looks[1:])] * len(looks[1:])]
    nodes = {name: Node(*map(str.strip, name_and_unit(name))) for name in names}
    return diagram("Causal graph", nodes, [slot[:2] for slot in slots] + hidden, looks, keys, captions)


def _key(frames: Sequence[Sequence[Arrow]]) -> dict[str, Arrow]:
    """Only the kinds of arrow that occur."""
    colours = {arrow.colour for frame in frames for arrow in frame}
    dashes = {arrow.dash for frame in frames for arrow in frame}
    kinds = {word: (Arrow(colour, 2), colour in colours) for word, colour in _SENSES.values()} | {
        "direction is a guess": (GUESS, "dashed" in dashes),
        "possible hidden common cause": (HIDDEN, HIDDEN.dash in dashes),
        "not seen then": (_IDLE, _IDLE.colour in colours),
    }
    return {text: sample for text, (sample, used) in kinds.items() if used}


def _heatmap(
    names: Sequence[str], whole: Sequence[Link], frames: Sequence[Sequence[Link]], captions: Sequence[str]
) -> Drawing:
    def cell(links: list[Link] | None) -> Cell | None:
        if not links:
            return None
        top, tip = links[0], "\n".join(link.tip for link in links)
        sign = top.sign if all(link.settled for link in links) else "?"
        return Cell(_SENSES[top.sign][1], _share(top, strongest), sign, tip)

    strongest = max((link.size for link in whole), default=0)
    slots = list(_bundles(whole, by_timing=False))
    cells = [list(map(cell, map(_bundles(links, by_timing=False).get, slots))) for links in frames]
    key = {
        f"{sign} {word}": Node("", fill=colour, outline=colour)
        for sign, (word, colour) in _SENSES.items()
        if any(cell and cell.colour == colour for frame in cells for cell in frame)
    }
    if not all(link.settled for link in whole):
        key["? direction is a guess"] = Node("", fill=WHITE)
    return heatmap("Causal heat map", names, [slot[:2] for slot in slots], cells, key, captions)
