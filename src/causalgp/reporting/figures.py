"""What a figure holds, apart from how it is drawn. `web` draws it on a page, and `paper` with matplotlib."""

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

# Hues from Okabe and Ito's palette for colour-blind readers. No meaning rests on colour alone.
BLUE, VERMILION, GREEN = "#0072b2", "#d55e00", "#009e73"
INK, GREY, FAINT, PALE, WHITE = "#1f2933", "#616e7c", "#d5dae0", "#f3f5f7", "#ffffff"
FONTS = ("Arial", "Helvetica", "Liberation Sans", "DejaVu Sans")
DASHES = {"solid": (), "dashed": (7.0, 5.0), "dotted": (2.0, 3.5)}
BAND_OPACITY = 0.18

Point = tuple[float, float]


@dataclass(frozen=True)
class Line:
    x: np.ndarray
    y: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None
    name: str = ""  # for the legend
    colour: str = BLUE
    dashed: bool = False


@dataclass(frozen=True)
class Dots:
    x: np.ndarray
    y: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None
    name: str = ""
    colour: str = INK
    symbol: Literal["dot", "speck", "ring", "diamond"] = "dot"


@dataclass(frozen=True)
class Chart:
    """Marks on one pair of axes. `x` holds numbers or dates; with `categories`, their positions."""

    title: str
    note: str
    marks: Sequence[Line | Dots]
    x_label: str = ""
    y_label: str = ""
    zero: bool = False  # whether zero matters, and so stays in view
    categories: Sequence[str] = ()
    log_x: bool = False


@dataclass(frozen=True)
class Curve:
    """A quadratic Bézier curve: start, control point and end."""

    points: tuple[Point, ...]
    colour: str
    width: float
    dash: str = "solid"


@dataclass(frozen=True)
class Polygon:
    points: tuple[Point, ...]
    fill: str
    outline: str


@dataclass(frozen=True)
class Box:
    x: float  # of its centre
    y: float
    width: float
    height: float
    fill: str
    outline: str = "none"
    radius: float = 0


@dataclass(frozen=True)
class Text:
    x: float
    y: float  # of its middle
    text: str
    size: float = 12
    colour: str = INK
    anchor: Literal["start", "middle", "end"] = "middle"
    bold: bool = False
    upright: bool = False  # reads from bottom to top


Shape = Curve | Polygon | Box | Text


@dataclass(frozen=True)
class Part:
    """Shapes that stand for one thing, and what to say when the reader points at them."""

    shapes: tuple[Shape, ...]
    tip: str = ""
    opens: str = ""  # the id of what a click on it opens, if the page has that


@dataclass(frozen=True)
class Drawing:
    """Shapes placed in pixels, y running down. The first frame is shown; a slider brings up any others."""

    title: str
    width: float
    height: float
    frames: Sequence[Sequence[Part]]  # the same number of parts in each, back to front
    captions: Sequence[str] = ()  # one for each frame, if there are several
    note: str = ""  # the title is shown only if it has one


Panel = Chart | Drawing


def tint(colour: str, share: float) -> str:
    """A colour mixed with white."""
    channels = bytes.fromhex(colour[1:])
    return "#" + bytes(round(255 - share * (255 - channel)) for channel in channels).hex()


def one_line(text: str) -> str:
    """Without line breaks and control characters, which an SVG file can't hold."""
    return " ".join("".join(" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in text).split())


def shortened(text: str, most: int) -> str:
    """Cut in the middle, as long names tend to differ at their ends."""
    text = one_line(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def wrapped(text: str, columns: int, most: int) -> list[str]:
    """At most `most` lines. What doesn't fit is cut from the start of the last one."""
    lines = textwrap.wrap(one_line(text), columns) or [""]
    if len(lines) <= most:
        return lines
    return [*lines[: most - 1], "…" + one_line(text)[1 - columns :]]


def text_width(text: str, size: float) -> float:
    """An estimate: the reader's font isn't known."""

    def ems(character: str) -> float:
        if unicodedata.east_asian_width(character) in "WF" or character in "mwMW%@…":
            return 0.98
        return 0.32 if character in " .,:;'ijlft[]()" else 0.72 if character.isupper() else 0.58

    return size * sum(map(ems, text))
