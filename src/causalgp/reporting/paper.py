"""Figures for print, drawn with matplotlib."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any

import matplotlib as mpl
from matplotlib import dates, font_manager, patches, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.path import Path as Outline

from causalgp.reporting import figures
from causalgp.reporting.figures import Box, Chart, Curve, Dots, Drawing, Line, Panel, Polygon, Shape

_PER_INCH, _POINT = 96, 0.75  # pixels in an inch, and points in a pixel
_CHART = (380, 256)
_CAPTION, _LEGEND = 46, 36  # the heights that they take
_DATES: Any = {  # for ticks that are years, months, days, hours, minutes and seconds apart
    "formats": ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"],
    "zero_formats": ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"],
    "offset_formats": ["", "%Y", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y %H:%M"],
}
_MARKERS: dict[str, dict[str, Any]] = {
    "dot": {"marker": "o", "markersize": 4},
    "speck": {"marker": "o", "markersize": 3, "alpha": 0.35, "markeredgewidth": 0},
    "ring": {"marker": "o", "markersize": 4, "markerfacecolor": "none"},
    "diamond": {"marker": "D", "markersize": 7, "markeredgecolor": figures.WHITE},
}


def save(rows: Sequence[Sequence[Panel]], target: Path | IO[str], kind: str) -> None:
    with _style():
        # Without a date, the same figure gives the same file.
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
        draw(rows).savefig(target, format=kind, dpi=2 * _PER_INCH, metadata=undated)


def draw(rows: Sequence[Sequence[Panel]]) -> Figure:
    """The panels in centred rows."""
    widths = [sum(_size(panel)[0] for panel in row) for row in rows]
    heights = [max(_size(panel)[1] for panel in row) for row in rows]
    width, height = max(widths), sum(heights)
    with _style():
        page = Figure((width / _PER_INCH, height / _PER_INCH), dpi=_PER_INCH)

        def axes(left: float, top: float, wide: float, high: float) -> Axes:
            return page.add_axes((left / width, 1 - (top + high) / height, wide / width, high / height))

        for i, row in enumerate(rows):
            left, top = (width - widths[i]) / 2, sum(heights[:i])
            for panel in row:
                if isinstance(panel, Chart):
                    bottom = 54 if panel.x_label else 44
                    _chart(
                        axes(left + 64, top + _CAPTION, _CHART[0] - 84, _CHART[1] - _CAPTION - bottom), panel
                    )
                else:
                    _drawing(axes(left, top + _CAPTION * bool(panel.note), panel.width, panel.height), panel)
                left += _size(panel)[0]
    return page


def _style() -> AbstractContextManager[None]:
    installed = set(font_manager.get_font_names())
    settings: Any = {
        "font.family": [*(font for font in figures.FONTS if font in installed), "sans-serif"],
        "font.size": 11 * _POINT,
        "text.parse_math": False,  # a $ in a name is a dollar
        "text.usetex": False,
        "axes.formatter.use_mathtext": False,
        "axes.formatter.limits": (-4, 6),
        "figure.facecolor": figures.WHITE,
        "axes.facecolor": figures.WHITE,
        "axes.labelcolor": figures.GREY,
        "svg.fonttype": "none",  # text stays text, to be edited and searched
        "svg.hashsalt": "causalgp",
        "pdf.fonttype": 42,  # journals refuse the default, Type 3
    }
    return mpl.rc_context(settings)


def _size(panel: Panel) -> tuple[float, float]:
    if isinstance(panel, Drawing):
        return panel.width, panel.height + _CAPTION * bool(panel.note)
    return _CHART[0], _CHART[1] + _LEGEND * any(mark.name for mark in panel.marks)


def _caption(axes: Axes, panel: Panel, across: float, side: str) -> None:
    place: Any = {"xy": (across, 1), "xycoords": "axes fraction", "textcoords": "offset points", "ha": side}
    title, note = figures.shortened(panel.title, 42), figures.shortened(panel.note, 56)
    axes.annotate(title, xytext=(0, 20), size=13 * _POINT, weight="bold", color=figures.INK, **place)
    axes.annotate(note, xytext=(0, 9), color=figures.GREY, **place)


def _chart(axes: Axes, chart: Chart) -> None:
    for mark in chart.marks:
        _mark(axes, mark)
    _caption(axes, chart, 0, "left")
    axes.set(xlabel=figures.shortened(chart.x_label, 50), ylabel=figures.shortened(chart.y_label, 30))
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(figures.FAINT)
    axes.tick_params(color=figures.FAINT, labelcolor=figures.GREY, left=False)
    axes.grid(axis="y", color=figures.PALE)
    axes.set_axisbelow(True)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.get_offset_text().set(x=-0.02, horizontalalignment="right")
    if chart.zero:
        axes.axhline(0, color=figures.GREY, linewidth=0.6)
    if chart.log_x:
        axes.set_xscale("log")
    if count := len(chart.categories):
        names = [figures.shortened(name, max(48 // count, 5)) for name in chart.categories]
        axes.set(xticks=range(count), xticklabels=names, xlim=(-0.5, count - 0.5))
    elif chart.marks[0].x.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator, **_DATES))
    if any(mark.name for mark in chart.marks):
        below: dict[str, Any] = {
            "loc": "upper center",
            "bbox_to_anchor": (0.5, -0.24),
            "ncols": 3,
            "columnspacing": 1,
        }
        axes.legend(frameon=False, labelcolor=figures.GREY, **below)


def _mark(axes: Axes, mark: Line | Dots) -> None:
    common: dict[str, Any] = {"color": mark.colour, "label": mark.name}
    if isinstance(mark, Dots):
        if mark.band:
            axes.vlines(mark.x, *mark.band, color=mark.colour, linewidth=1.1)
        axes.plot(mark.x, mark.y, linestyle="none", **common, **_MARKERS[mark.symbol])
        return
    if mark.band:
        axes.fill_between(mark.x, *mark.band, color=mark.colour, alpha=figures.BAND_OPACITY, linewidth=0)
    axes.plot(mark.x, mark.y, "--" if mark.dashed else "-", linewidth=1 if mark.dashed else 1.5, **common)


def _drawing(axes: Axes, drawing: Drawing) -> None:
    axes.set(xlim=(0, drawing.width), ylim=(drawing.height, 0))
    axes.set_axis_off()
    if drawing.note:
        _caption(axes, drawing, 0.5, "center")
    for part in drawing.frames[0]:
        for shape in part.shapes:
            _shape(axes, shape)


def _shape(axes: Axes, shape: Shape) -> None:
    if isinstance(shape, Curve):
        outline = Outline(shape.points, [Outline.MOVETO, Outline.CURVE3, Outline.CURVE3])
        dashes = [length / shape.width for length in figures.DASHES[shape.dash]]
        pen: Any = {"linewidth": shape.width * _POINT, "linestyle": (0, dashes) if dashes else "-"}
        axes.add_artist(patches.PathPatch(outline, fill=False, edgecolor=shape.colour, **pen))
    elif isinstance(shape, Polygon | Box):
        paint: Any = {"facecolor": shape.fill, "edgecolor": shape.outline, "linewidth": _POINT}
        if isinstance(shape, Polygon):
            axes.add_artist(patches.Polygon(shape.points, **paint))
        else:
            corner = shape.x - shape.width / 2, shape.y - shape.height / 2
            rounding = f"round,pad=0,rounding_size={shape.radius}"
            axes.add_artist(patches.FancyBboxPatch(corner, shape.width, shape.height, rounding, **paint))
    else:
        drop = 0.35 * shape.size  # from the middle of the letters to their baseline
        axes.text(
            *((shape.x + drop, shape.y) if shape.upright else (shape.x, shape.y + drop)),
            shape.text,
            size=shape.size * _POINT,
            color=shape.colour,
            weight="bold" if shape.bold else "normal",
            ha={"start": "left", "middle": "center", "end": "right"}[shape.anchor],
            rotation=90 * shape.upright,
            rotation_mode="anchor",
        )
