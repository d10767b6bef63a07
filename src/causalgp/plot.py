"""The report's figures one at a time, for a notebook or a paper."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import tostring

from causalgp.decision.levers import Value
from causalgp.decision.study import Study
from causalgp.discovery.group.result import GroupDiscovery
from causalgp.discovery.result import Discovery, findings_of
from causalgp.errors import InputError
from causalgp.reporting import curves, group_page, network, study_figures, web
from causalgp.reporting.figures import Drawing, Panel
from causalgp.reporting.markup import tag
from causalgp.reporting.page import write

if TYPE_CHECKING:
    import matplotlib.figure

__all__ = [
    "Figure",
    "arrange",
    "by_subject",
    "coefficient",
    "compare_responses",
    "confounder",
    "connectedness",
    "forecast",
    "front",
    "graph",
    "historical_decomposition",
    "impulse_response",
    "intervention",
    "link",
    "noise",
    "periods",
    "progress",
    "response",
    "step_response",
    "what_if",
]


@dataclass(frozen=True, eq=False, repr=False)
class Figure:
    """Rows of panels. It shows itself in a notebook."""

    rows: Sequence[Sequence[Panel]]

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write it as .svg, .pdf or .png, which need the `print` extra, or as .html."""
        kind = Path(path).suffix.lower()[1:]
        if kind == "html":
            return write(path, lambda scratch: scratch.write_text(self._page(), "utf-8"))
        if kind not in ("svg", "pdf", "png"):
            raise InputError(
                f"Can't tell the format of {os.fspath(path)!r}. End it in .svg, .pdf, .png or .html."
            )
        paper = _paper()
        return write(path, lambda scratch: paper.save(self.rows, scratch, kind))

    def titled(self, title: str, note: str = "") -> Figure:
        """The same figure of one panel, under your own words."""
        if len(self._panels) > 1:
            raise InputError("A title belongs to one panel. Give each its title before arranging them.")
        return _alone(replace(self._panels[0], title=title, note=note or " "))

    def to_matplotlib(self) -> "matplotlib.figure.Figure":  # noqa: UP037  (inspect would evaluate it)
        """A matplotlib figure to change as you like, with one axes for each panel."""
        return _paper().draw(self.rows)

    @property
    def _panels(self) -> list[Panel]:
        return [panel for row in self.rows for panel in row]

    def _page(self) -> str:
        return web.document(self._panels[0].title, *map(web.grid, self.rows))

    def _repr_svg_(self) -> str | None:
        """For viewers that run no scripts, such as GitHub's."""
        if not find_spec("matplotlib"):
            return None
        text = io.StringIO()
        _paper().save(self.rows, text, "svg")
        return text.getvalue()

    def _repr_html_(self) -> str | None:
        """A frame of its own keeps the notebook's styles and MathJax out."""
        if find_spec("matplotlib") and not all(isinstance(panel, Drawing) for panel in self._panels):
            return None  # the SVG will do, and saves the notebook a copy of plotly
        height = sum(map(web.height, self.rows))
        style = f"width:100%;height:{height:.0f}px;border:0"
        frame = tag("iframe", srcdoc=self._page(), sandbox="allow-scripts allow-downloads", style=style)
        return tostring(frame, "unicode", method="html")

    def __repr__(self) -> str:
        return f"<Figure: {'; '.join(panel.title for panel in self._panels)}>"


def graph(result: Discovery | GroupDiscovery | Study, at: object = None) -> Figure:
    """The causal graph. A discovery's covers the whole record, unless `at` names a time."""
    if isinstance(result, Study) and at is None:
        return _alone(study_figures.graph(result))
    if isinstance(result, GroupDiscovery) and at is None:
        return _alone(group_page.graph(result))
    return _alone(network.graph(_checked(result, Discovery), at))


def periods(found: Discovery, most: int = 4) -> Figure:
    """The graph of each period, on one layout."""
    drawings = network.period_graphs(found, findings_of(_checked(found, Discovery)).periods(most))
    return Figure([drawings[start : start + 2] for start in range(0, len(drawings), 2)])


def coefficient(found: Discovery, cause: str, effect: str, lag: int) -> Figure:
    """An edge's strength over time, with its 95% band."""
    return _alone(curves.coefficient(_checked(found, Discovery), cause, effect, lag))


def by_subject(group: GroupDiscovery, cause: str, effect: str, lag: int) -> Figure:
    """An edge's mean strength in each subject, against the group's."""
    return _alone(group_page.by_subject(_checked(group, GroupDiscovery), cause, effect, lag))


def response(found: Discovery, cause: str, effect: str, lag: int, at: object = None) -> Figure:
    """The effect against the cause at one time, by default the last."""
    return _alone(curves.response(_checked(found, Discovery), cause, effect, lag, [at]))


def confounder(found: Discovery, name: str) -> Figure:
    """The level of a series with its causes at their medians."""
    return _alone(curves.confounder(_checked(found, Discovery), name))


def noise(found: Discovery, name: str) -> Figure:
    """The standard deviation of a series' noise over time."""
    return _alone(curves.noise(_checked(found, Discovery).noise_levels[found.model.name(name, "noise")]))


def forecast(found: Discovery, name: str, steps: int) -> Figure:
    """The last values of a series, and its forecast."""
    return _alone(curves.forecast(_checked(found, Discovery), name, steps))


def impulse_response(
    found: Discovery, cause: str, effect: str, at: object = None, steps: int = 10, *, level: float = 0.95
) -> Figure:
    """How a shock of 1 to the cause works through to the effect. A list of times gives a line for each."""
    return _alone(curves.responses(_checked(found, Discovery), cause, effect, at, steps, False, level))


def step_response(
    found: Discovery, cause: str, effect: str, at: object = None, steps: int = 10, *, level: float = 0.95
) -> Figure:
    """The same for a cause that is raised by 1 and held."""
    return _alone(curves.responses(_checked(found, Discovery), cause, effect, at, steps, True, level))


def compare_responses(
    found: Discovery,
    cause: str,
    effect: str,
    first: object,
    second: object = None,
    steps: int = 10,
    *,
    held: bool = False,
    level: float = 0.95,
) -> Figure:
    """The responses of two times, beside their difference."""
    asked = _checked(found, Discovery), cause, effect, [first, second], steps, held, level
    return Figure([[curves.responses(*asked), curves.response_difference(*asked)]])


def link(found: Discovery, cause: str, effect: str) -> Figure:
    """A link's direct step response, beside its gain over time."""
    pair = _checked(found, Discovery).model.name(cause, "the cause"), found.model.name(effect, "the effect")
    for each in findings_of(found).links:
        if (each.cause, each.effect) == pair:
            return Figure([curves.link_charts(found, each)])
    raise InputError(f"No link from {cause!r} to {effect!r} was found. Pick a row of the table of links.")


def connectedness(found: Discovery, steps: int = 10, *, level: float = 0.95) -> Figure:
    """The share of the forecast errors that comes from other series, over time."""
    return _alone(curves.connectedness(_checked(found, Discovery).connectedness(steps, level=level), steps))


def historical_decomposition(found: Discovery, name: str) -> Figure:
    """What the shocks of the largest sources have added to a series."""
    return _alone(curves.history(_checked(found, Discovery), name))


def what_if(found: Discovery, do: Mapping[str, Any], name: str, steps: int, at: object = None) -> Figure:
    """A series while some others are held at chosen values, beside doing nothing."""
    return _alone(curves.what_if(_checked(found, Discovery), do, name, steps, at))


def intervention(
    study: Study, lever: str, others: Mapping[str, Value] | None = None, outcome: str | None = None
) -> Figure:
    """An outcome's mean along one lever, with `others` set too, among the observations and trials."""
    best = None if _checked(study, Study).goal == "learn" else study.best()
    return _alone(study_figures.intervention(study, lever, others or {}, best, outcome))


def front(
    study: Study, x: str | None = None, y: str | None = None, context: Mapping[str, Value] | None = None
) -> Figure:
    """The best trade-offs between two targets, by default the first two, among the trials."""
    table = _checked(study, Study).front(context=context)
    return _alone(study_figures.front(study, table, study.best(context=context), x, y))


def progress(study: Study) -> Figure:
    """The expected target at the recommended setting, against the cost so far."""
    return _alone(study_figures.progress(_checked(study, Study)))


def arrange(*rows: Figure | Sequence[Figure]) -> Figure:
    """Several figures as one. Each argument is a row: a figure, or a list of them."""
    lists: list[Any] = [row if isinstance(row, list | tuple) else [row] for row in rows]
    if not lists or not all(row and all(isinstance(figure, Figure) for figure in row) for row in lists):
        raise InputError("Give arrange one argument for each row: a figure from cg.plot, or a list of them.")
    return Figure([[panel for figure in row for panel in figure._panels] for row in lists])


def _alone(panel: Panel) -> Figure:
    return Figure([[panel]])


def _checked[Result](result: object, kind: type[Result]) -> Result:
    if not isinstance(result, kind):
        hint = (
            " Pick one of its subjects." if isinstance(result, GroupDiscovery) and kind is Discovery else ""
        )
        raise InputError(f"This figure needs a {kind.__name__}, not a {type(result).__name__}.{hint}")
    return result


def _paper() -> ModuleType:
    if not find_spec("matplotlib"):
        raise InputError("Figures for print need matplotlib. Install causalgp[print], or save as .html.")
    from causalgp.reporting import paper

    return paper
