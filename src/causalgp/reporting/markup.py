"""Building a page as a tree of elements, in which users' text can only ever be text."""

from collections.abc import Iterable, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import pandas as pd
from pandas.api.types import is_bool, is_float, is_integer, is_numeric_dtype

from causalgp.analysis.words import number, stamp

MOST_ROWS = 500
_OPEN_ROWS = 16


def tag(name: str, /, *children: Element | str | None, **attributes: Any) -> Element:
    """An element. In attribute names, a last underscore is dropped and the others become hyphens."""
    values = {key.rstrip("_").replace("_", "-"): value for key, value in attributes.items()}
    element = Element(name, {key: str(value) for key, value in values.items() if value is not None})
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + child
        elif child:
            element.text = (element.text or "") + child
    return element


def section(heading: str, note: str, *children: Element | None) -> Element:
    return tag("section", tag("h2", heading), aside(note) if note else None, *children)


def aside(note: str) -> Element:
    return tag("p", note, class_="note")


def bullets(sentences: Iterable[str]) -> Element:
    return tag("ul", *(tag("li", sentence) for sentence in sentences))


def folded(summary: str, *children: Element | None) -> Element:
    return tag("details", tag("summary", summary), *children)


def tiles(facts: Sequence[tuple[str, str]]) -> Element:
    """A few figures in large type, each with what it counts."""
    return tag(
        "div", *(tag("div", tag("b", value), tag("span", what)) for value, what in facts), class_="tiles"
    )


def table(frame: pd.DataFrame, what: str, flagged: pd.DataFrame | None = None, fold: bool = False) -> Element:
    """A table without its index, folded away if it is long. `flagged` marks cells to stand out."""
    shown = frame.head(MOST_ROWS)
    sides = ["number" if is_numeric_dtype(kind) and kind != "bool" else None for kind in frame.dtypes]
    marks = (pd.DataFrame() if flagged is None else flagged).reindex_like(shown).eq(True).to_numpy()
    head = tag("tr", *(tag("th", str(name), class_=side) for name, side in zip(frame.columns, sides)))
    rows = [
        tag("tr", *(tag("td", _cell(*cell), class_=side) for *cell, side in zip(row, marked, sides)))
        for row, marked in zip(shown.itertuples(index=False), marks)
    ]
    whole = tag("div", tag("table", tag("thead", head), tag("tbody", *rows)), class_="scroll")
    if len(frame) <= _OPEN_ROWS and not fold:
        return whole
    cut = f"the first {MOST_ROWS} of " if len(frame) > MOST_ROWS else ""
    return folded(f"Table of {what} ({cut}{len(frame):,})", whole)


def _cell(value: Any, marked: bool) -> Element | str:
    if is_bool(value):
        text = "yes" if value else "no"
    elif is_integer(value):
        text = f"{value:,}"
    elif pd.isna(value) is True:
        text = ""
    else:
        text = number(value) if is_float(value) else stamp(value)
    return tag("mark", text) if marked else text
