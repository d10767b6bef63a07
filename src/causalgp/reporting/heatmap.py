"""A graph that is too large for arrows, as a grid of causes by effects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from causalgp.reporting.diagram import Node, draw_key, key_width
from causalgp.reporting.figures import (
    FAINT,
    GREY,
    INK,
    PALE,
    WHITE,
    Box,
    Drawing,
    Part,
    Shape,
    Text,
    shortened,
    text_width,
    tint,
)
from causalgp.reporting.layout import Pair


@dataclass(frozen=True)
class Cell:
    colour: str
    depth: float  # from 0 to 1
    sign: str  # one character, so that colour isn't needed
    tip: str = ""
    opens: str = ""


def heatmap(
    title: str,
    names: Sequence[str],
    pairs: Sequence[Pair],
    frames: Sequence[Sequence[Cell | None]],
    key: Mapping[str, Node],
    captions: Sequence[str] = (),
) -> Drawing:
    """A row for each cause and a column for each effect. A frame has a cell, or None, for each pair."""
    side = min(max(760 // len(names), 13), 30)
    size, labels = min(side - 3, 12), [shortened(name, 26) for name in names]
    start = max(text_width(label, size) for label in labels) + 38
    length = side * len(names)
    middle, place = start + length / 2, {name: start + side * (i + 0.5) for i, name in enumerate(names)}
    backdrop: list[Shape] = [
        Text(middle, 10, "Effect", 12, GREY, bold=True),
        Text(10, middle, "Cause", 12, GREY, bold=True, upright=True),
    ]
    for i, at in enumerate(place.values()):
        rule, edge = FAINT if i % 5 == 0 else PALE, at - side / 2
        backdrop += [Box(middle, edge, length, 1, rule), Box(edge, middle, 1, length, rule)]
        backdrop.append(Box(at, at, side - 1, side - 1, PALE))
    backdrop.append(Box(middle, middle, length, length, "none", FAINT))
    axes = [
        Part(
            (
                Text(start - 6, at, label, size, INK, "end"),
                Text(at, start - 6, label, size, INK, "start", upright=True),
            ),
            name,
        )
        for (name, at), label in zip(place.items(), labels)
    ]
    width = max(start + length + 14, min(key_width(key), 640))
    legend, height = draw_key(key, width, start + length + 8)
    parts = [
        [Part(tuple(backdrop)), *axes, legend]
        + [_cell(cell, place[effect], place[cause], side) for (cause, effect), cell in zip(pairs, cells)]
        for cells in frames
    ]
    return Drawing(title, width, height, parts, captions)


def _cell(cell: Cell | None, x: float, y: float, side: float) -> Part:
    if cell is None:
        return Part(())
    box = Box(x, y, side - 1, side - 1, tint(cell.colour, 0.25 + 0.75 * cell.depth), radius=2)
    return Part(
        (box, Text(x, y, cell.sign, min(side - 2, 14), WHITE if cell.depth > 0.6 else INK)),
        cell.tip,
        cell.opens,
    )
