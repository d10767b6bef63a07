"""Boxes and arrows, with a key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from causalgp.reporting import layout
from causalgp.reporting.figures import (
    FAINT,
    GREY,
    INK,
    PALE,
    WHITE,
    Box,
    Curve,
    Drawing,
    Part,
    Point,
    Polygon,
    Shape,
    Text,
    shortened,
    text_width,
    wrapped,
)

_MARGIN = 14
_NAME, _LABEL, _LEADING = 14, 12, 1.2  # type sizes, and line spacing


@dataclass(frozen=True)
class Node:
    name: str
    note: str = ""
    fill: str = PALE
    outline: str = FAINT
    ink: str = INK


@dataclass(frozen=True)
class Arrow:
    colour: str = GREY
    width: float = 1.6
    dash: str = "solid"  # a dashed arrow has an open head; a dotted one has a head at each end
    label: tuple[str, ...] = ()
    tip: str = ""
    opens: str = ""


GUESS, HIDDEN = Arrow(dash="dashed"), Arrow(GREY, 1.4, "dotted")


def diagram(
    title: str,
    nodes: Mapping[str, Node],
    pairs: Sequence[layout.Pair],
    frames: Sequence[Sequence[Arrow]],
    keys: Sequence[Mapping[str, Arrow | Node]],
    captions: Sequence[str] = (),
) -> Drawing:
    """Frames on one layout, each with its key and an arrow for each pair. The strongest pairs come first."""
    lines = {name: _lines(node) for name, node in nodes.items()}
    sizes = np.array([_size(texts) for texts in lines.values()])
    box = (max(sizes[:, 0].max() + 28, 72), sizes[:, 1].max() + 18)
    labels = [tuple(np.max([_size(_label(arrow)) for arrow in looks], axis=0)) for looks in zip(*frames)]
    causal = [pair for pair, arrow in zip(pairs, frames[0]) if arrow.dash != "dotted"]
    centres, curves, spots, _ = layout.lay_out(list(nodes), box, pairs, labels, causal)

    rectangles = [*((centre, box) for centre in centres.values()), *zip(spots, labels)]
    corners = [centre + side * np.array(size) / 2 for centre, size in rectangles for side in (-1, 1)]
    reached = np.vstack([*corners, *map(layout.points_on, curves)])
    span = np.ptp(reached, axis=0)
    width = max(span[0], min(max(map(key_width, keys)), 760)) + 2 * _MARGIN
    shift = np.array([(width - span[0]) / 2, _MARGIN]) - reached.min(axis=0)
    legends, bottoms = zip(*(draw_key(key, width, span[1] + 2 * _MARGIN) for key in keys))

    boxes = [
        Part((_box(node, centres[name] + shift, box), *_stacked(lines[name], centres[name] + shift)), name)
        for name, node in nodes.items()
    ]
    parts = [
        [
            *(
                Part(_arrow(arrow, curve + shift), arrow.tip, arrow.opens)
                for arrow, curve in zip(arrows, curves)
            ),
            *(
                Part(_plaque(arrow, spot + shift), arrow.tip, arrow.opens)
                for arrow, spot in zip(arrows, spots)
            ),
            *boxes,
            legend,
        ]
        for arrows, legend in zip(frames, legends)
    ]
    return Drawing(title, width, max(bottoms), parts, captions)


def key_width(key: Mapping[str, Arrow | Node]) -> float:
    return sum(text_width(text, _LABEL) + (58 if isinstance(key[text], Arrow) else 42) for text in key)


def draw_key(key: Mapping[str, Arrow | Node], width: float, top: float) -> tuple[Part, float]:
    """The key in centred rows, and the height at which it ends."""
    rows: list[dict[str, Arrow | Node]] = []
    for text, sample in key.items():
        if not rows or key_width(rows[-1] | {text: sample}) > width:
            rows.append({})
        rows[-1][text] = sample
    shapes: list[Shape] = []
    for i, row in enumerate(rows):
        x, y = (width - key_width(row)) / 2 + 8, top + 14 + 20 * i
        for text, sample in row.items():
            if isinstance(sample, Arrow):
                shapes += _arrow(sample, np.array([[x, y], [x + 16, y], [x + 32, y]]))
            else:
                shapes.append(Box(x + 8, y, 16, 13, sample.fill, sample.outline, 3))
            shapes.append(Text(x + (38 if isinstance(sample, Arrow) else 22), y, text, _LABEL, GREY, "start"))
            x += key_width({text: sample})
    return Part(tuple(shapes)), top + (8 + 20 * len(rows) if rows else 0)


def _lines(node: Node) -> list[Text]:
    name = [Text(0, 0, line, _NAME, node.ink, bold=True) for line in wrapped(node.name, 18, 3)]
    note = [shortened(node.note, 26)] if node.note else []
    return name + [Text(0, 0, line, _LABEL - 1, GREY if node.ink == INK else node.ink) for line in note]


def _label(arrow: Arrow) -> list[Text]:
    first = [Text(0, 0, line, _LABEL, arrow.colour, bold=True) for line in arrow.label[:1]]
    return first + [Text(0, 0, line, _LABEL - 1, GREY) for line in arrow.label[1:]]


def _size(lines: Sequence[Text]) -> layout.Size:
    width = max((text_width(line.text, line.size) for line in lines), default=0)
    return width, _LEADING * sum(line.size for line in lines)


def _stacked(lines: Sequence[Text], centre: np.ndarray) -> list[Text]:
    heights = _LEADING * np.array([line.size for line in lines])
    middles = centre[1] - heights.sum() / 2 + heights.cumsum() - heights / 2
    return [replace(line, x=centre[0], y=y) for line, y in zip(lines, middles)]


def _box(node: Node, centre: np.ndarray, size: layout.Size) -> Box:
    return Box(centre[0], centre[1], *size, node.fill, node.outline, 9)


def _plaque(arrow: Arrow, centre: np.ndarray) -> tuple[Shape, ...]:
    if not (lines := _label(arrow)):
        return ()
    width, height = _size(lines)
    return Box(centre[0], centre[1], width + 6, height + 2, WHITE, radius=5), *_stacked(lines, centre)


def _arrow(arrow: Arrow, curve: np.ndarray) -> tuple[Shape, ...]:
    length, heads = 6 + 1.6 * arrow.width, []
    for _ in range(2 if arrow.dash == "dotted" else 1):
        # The shaft stops where the head begins, or a thick one would blunt its point.
        point, tangent = curve[2], 2 * np.hypot(*(curve[2] - curve[1]))
        shaft = layout.stretch(curve, 0, max(1 - length / tangent, 0.3))
        wing = 0.42 * (point - shaft[2])[::-1] * [-1, 1]
        fill = WHITE if arrow.dash == "dashed" else arrow.colour
        heads.append(Polygon(_points([point, shaft[2] + wing, shaft[2] - wing]), fill, arrow.colour))
        curve = shaft[::-1]
    return Curve(_points(list(curve)), arrow.colour, arrow.width, arrow.dash), *heads


def _points(points: Sequence[np.ndarray]) -> tuple[Point, ...]:
    return tuple((float(x), float(y)) for x, y in points)
