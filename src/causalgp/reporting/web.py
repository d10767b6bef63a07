"""Figures on a page that needs no network: charts by plotly, and drawings as SVG."""

import html
import json
from collections.abc import Sequence
from importlib.resources import files
from math import isfinite
from typing import Any
from xml.etree.ElementTree import Element, tostring

import numpy as np
from plotly.offline import get_plotlyjs

from causalgp.reporting import figures
from causalgp.reporting.figures import Box, Chart, Curve, Dots, Drawing, Line, Panel, Part, Polygon, Shape
from causalgp.reporting.markup import folded, tag

MOST_CHARTS = 60  # in one gallery
_ZOOM = 1.2  # of a drawing that has the page's width to itself
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
_FONT = ", ".join([*figures.FONTS, "sans-serif"])
_MARKERS: dict[str, dict[str, Any]] = {
    "dot": {"size": 7},
    "speck": {"size": 4, "opacity": 0.35},
    "ring": {"size": 7, "symbol": "circle-open"},
    "diamond": {"size": 11, "symbol": "diamond", "line": {"color": figures.WHITE, "width": 1}},
}


def document(title: str, *body: Element) -> str:
    """A whole page. It carries plotly only if it has a chart."""
    assets = files(__package__)
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("link", rel="icon", href="data:,"),
        tag("style", (assets / "page.css").read_text("utf-8")),
    )
    charts = any(element.find(".//*[@data-chart]") is not None for element in body)
    scripts = [*([get_plotlyjs()] if charts else []), (assets / "page.js").read_text("utf-8")]
    page = tag("html", head, tag("body", *body, *(tag("script", text) for text in scripts)), lang="en")
    return "<!doctype html>\n" + tostring(page, "unicode", method="html")


def figure(panel: Panel, zoom: float = _ZOOM) -> Element:
    caption = tag("figcaption", tag("b", panel.title), tag("span", panel.note)) if panel.note else None
    save = tag("button", "Save SVG", type="button", class_="save")
    if isinstance(panel, Drawing):
        picture = tag("div", svg(panel, zoom), class_="scroll")
        return tag("figure", caption, _slider(panel), picture, save, class_="drawing", data_name=panel.title)
    plot = tag("div", data_chart=json.dumps(plotly_figure(panel), separators=(",", ":"), allow_nan=False))
    kind = "chart keyed" if any(mark.name for mark in panel.marks) else "chart"
    return tag("figure", caption, plot, save, class_=kind, data_name=panel.title)


def grid(panels: Sequence[Panel]) -> Element:
    """As many across as leave each of them readable."""
    least = max(map(_least_width, panels), default=0)
    least = max(least, 420) if len(panels) in (2, 4) else least  # two by two, not three and one
    zoom = _ZOOM if len(panels) == 1 else 1
    return tag(
        "div", *(figure(panel, zoom) for panel in panels), class_="grid", style=f"--least:{least:.0f}px"
    )


def _least_width(panel: Panel) -> float:
    if isinstance(panel, Drawing):
        return 0.7 * panel.width + 26
    return 420 if any(mark.name for mark in panel.marks) else 320


def height(row: Sequence[Panel]) -> float:
    """About what a row of panels takes on a page."""
    return max(_ZOOM * panel.height + 100 if isinstance(panel, Drawing) else 380 for panel in row)


def gallery(charts: Sequence[Chart], shown: int = 6, what: str = "more") -> Element:
    """The first charts in view, and the others a click away."""
    first, rest = charts[:shown], charts[shown:]
    return tag(
        "div", grid(first) if first else None, folded(f"{len(rest)} {what}", grid(rest)) if rest else None
    )


# Charts


def plotly_figure(chart: Chart) -> dict[str, Any]:
    axis = {"gridcolor": figures.PALE, "automargin": True, "zeroline": False, "exponentformat": "e"}
    x = axis | {"title": _axis_title(chart.x_label), "linecolor": figures.FAINT, "showline": True}
    y = axis | {"title": _axis_title(chart.y_label), "ticklabelstandoff": 5, "nticks": 7}
    if chart.zero:
        y |= {"rangemode": "tozero", "zeroline": True, "zerolinecolor": figures.GREY}
    if chart.log_x:
        x |= {"type": "log"}
    if count := len(chart.categories):
        names = [_literal(figures.shortened(name, 16)) for name in chart.categories]
        x |= {"tickvals": list(range(count)), "ticktext": names, "range": [-0.5, count - 0.5]}
    layout = {
        "xaxis": x | {"nticks": 6, "showgrid": False, "ticks": "outside", "tickcolor": figures.FAINT},
        "yaxis": y,
        "font": {"family": _FONT, "size": 11, "color": figures.GREY},
        "margin": {"l": 44, "r": 16, "t": 8, "b": 30},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemwidth": 30},
        "showlegend": any(mark.name for mark in chart.marks),
        "hovermode": "closest",
    }
    return {"data": [trace for mark in chart.marks for trace in _traces(mark, chart.log_x)], "layout": layout}


def _axis_title(text: str) -> dict[str, Any]:
    return {"text": _literal(figures.shortened(text, 34)), "font": {"size": 11}, "standoff": 8}


def _literal(text: str) -> str:
    """Plotly reads tags, entities and $math$ in every label."""
    return html.escape(text, quote=False).replace("$", "&#36;")


def _traces(mark: Line | Dots, log_x: bool) -> list[dict[str, Any]]:
    x, y = [float(f"{x:.5g}") for x in mark.x] if log_x else _listed(mark.x), _listed(mark.y)
    trace: dict[str, Any] = {
        "x": x,
        "y": y,
        "name": _literal(mark.name),
        "showlegend": bool(mark.name),
        "hoverinfo": "x+y",
    }
    if isinstance(mark, Dots):
        trace |= {"mode": "markers", "marker": {"color": mark.colour, **_MARKERS[mark.symbol]}}
        if mark.band:
            reach = {"array": _listed(mark.band[1] - mark.y), "arrayminus": _listed(mark.y - mark.band[0])}
            trace["error_y"] = reach | {"color": mark.colour, "thickness": 1.5, "width": 0}
        return [trace]
    line = {
        "color": mark.colour,
        "width": 1.3 if mark.dashed else 2,
        "dash": "dash" if mark.dashed else "solid",
    }
    trace |= {"mode": "lines", "line": line | {"simplify": False}}
    if not mark.band:
        return [trace]
    outline = {"x": x + x[::-1], "y": _listed(np.concatenate([mark.band[0], mark.band[1][::-1]]))}
    fill = {"fill": "toself", "fillcolor": mark.colour, "opacity": figures.BAND_OPACITY, "mode": "none"}
    return [outline | fill | {"hoverinfo": "skip", "showlegend": False}, trace]


def _listed(values: np.ndarray) -> list[Any]:
    """For JSON, with no more digits than a chart can show."""
    if values.dtype.kind == "M":
        return np.datetime_as_string(values, unit="auto").tolist()
    values = values.astype(float)
    known = values[np.isfinite(values)]
    span = (np.ptp(known) or abs(known[0])) if len(known) else 0
    digits = 4 - int(np.floor(np.log10(span or 1)))
    return [round(value, digits) if isfinite(value) else None for value in values.tolist()]


# Drawings


def svg(drawing: Drawing, zoom: float) -> Element:
    """Each look that a part takes is written once, with the frames in which it shows."""
    groups = []
    for versions in zip(*drawing.frames):
        frames: dict[Part, list[int]] = {}
        for frame, part in enumerate(versions):
            frames.setdefault(part, []).append(frame)
        for part, shown in frames.items():
            when = " ".join(map(str, shown)) if len(frames) > 1 else None
            tip = tag("title", part.tip) if part.tip else None
            if part.shapes:
                hidden = "none" if shown[0] else None
                shapes = [*map(_shape, part.shapes), *_wider(part)]
                groups.append(
                    tag("g", tip, *shapes, data_frames=when, data_opens=part.opens or None, display=hidden)
                )
    wide, high = round(drawing.width), round(drawing.height)
    size = {"viewBox": f"0 0 {wide} {high}", "width": round(zoom * wide), "height": round(zoom * high)}
    least = f"min-width:{0.62 * wide:.0f}px"  # any smaller and the text can't be read, so it scrolls
    return tag("svg", *groups, **size, style=least, font_family=_FONT, role="img", aria_label=drawing.title)


def _wider(part: Part) -> list[Element]:
    """An unseen margin round a thin arrow, so that a click finds it."""
    curves = [shape for shape in part.shapes if isinstance(shape, Curve) and part.opens]
    return [_shape(Curve(curve.points, "transparent", 12)) for curve in curves]


def _slider(drawing: Drawing) -> Element | None:
    if len(drawing.frames) == 1:
        return None
    last, captions = len(drawing.frames) - 1, json.dumps(list(drawing.captions))
    return tag(
        "div",
        tag("button", drawing.captions[0], type="button", class_="whole", aria_pressed="true"),
        tag("input", type="range", min=1, max=last, value=1, aria_label="Time", data_captions=captions),
        tag("output", "Drag through time"),
        class_="slider",
    )


def _shape(shape: Shape) -> Element:
    if isinstance(shape, Curve | Polygon):
        points = [f"{x:.1f},{y:.1f}" for x, y in shape.points]
        if isinstance(shape, Polygon):
            return tag("polygon", points=" ".join(points), fill=shape.fill, stroke=shape.outline)
        dashes = " ".join(map(str, figures.DASHES[shape.dash])) or None
        pen = {"stroke": shape.colour, "stroke_width": shape.width, "stroke_dasharray": dashes}
        return tag("path", d="M{} Q{} {}".format(*points), fill="none", **pen)
    if isinstance(shape, Box):
        x, y = shape.x - shape.width / 2, shape.y - shape.height / 2
        place = {"x": x, "y": y, "width": shape.width, "height": shape.height, "rx": shape.radius}
        return tag(
            "rect", **{k: round(v, 1) for k, v in place.items()}, fill=shape.fill, stroke=shape.outline
        )
    return tag(
        "text",
        shape.text,
        transform=f"translate({shape.x:.1f} {shape.y:.1f}){' rotate(-90)' * shape.upright}",
        dy="0.35em",
        font_size=shape.size,
        font_weight="bold" if shape.bold else None,
        text_anchor=shape.anchor,
        fill=shape.colour,
    )
