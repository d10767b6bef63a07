"""Charts of a discovery over time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from causalgp.analysis.bands import BAND
from causalgp.analysis.links import LinkEffect
from causalgp.analysis.sentences import when
from causalgp.analysis.words import bare, listing, name_and_unit, number, stamp
from causalgp.discovery.result import Discovery
from causalgp.errors import InputError
from causalgp.reporting.figures import BLUE, GREEN, GREY, INK, VERMILION, Chart, Dots, Line
from causalgp.reporting.network import delay
from causalgp.tables.time.steps import is_dated, local

POINTS = 360  # a curve's most, however long the record
_COLOURS = (BLUE, VERMILION, GREEN, INK, GREY)
_CYCLES = 12  # more than this many would be a blur


def coefficient(found: Discovery, cause: str, effect: str, lag: int) -> Chart:
    band, edges = found.coefficient(cause, effect, lag), found.edges
    cause, effect = found.model.name(cause, "the cause"), found.model.name(effect, "the effect")
    edge = edges[(edges.cause == cause) & (edges.effect == effect) & (edges.lag == lag)]
    notes = [
        delay(found.model, lag),
        "not found" if edge.empty else "varies" if edge.varying.all() else "no clear change",
    ]
    if not edge.settled.all():
        notes.append("direction is a guess")
    title = arrow(cause, effect)
    line = banded(band, dashed=not edge.settled.all())
    measure = {"bernoulli": "log odds", "poisson": "log rate"}.get(
        found.model.equations[effect].likelihood, ""
    )
    return Chart(
        title,
        " · ".join(notes),
        [line],
        time_label(band.index),
        slope_unit(found, cause, effect, measure),
        zero=True,
    )


def slope_unit(found: Discovery, cause: str, effect: str, measure: str = "") -> str:
    per, unit = (name_and_unit(name)[1].strip() for name in (cause, effect))
    per = "when on" if cause in found.model.panel.codings else f"per {per or 'unit'}"
    return f"{measure or unit or 'change'} {per}"


def confounder(found: Discovery, name: str) -> Chart:
    band, name = found.confounder(name, centred=True), found.model.name(name, "confounder")
    period = max(
        (p for p in found.model.equations[name].mechanism.periods if p * _CYCLES < len(band)), default=1
    )
    note = (
        f"Confounder term · band spans a cycle of {number(period)} steps" if period > 1 else "Confounder term"
    )
    return _over_time(name, note, [banded(band, period)], band.index)


def noise(levels: pd.Series) -> Chart:
    """One column of `Discovery.noise_levels`."""
    line = banded(pd.DataFrame(dict.fromkeys(["mean", "lower", "upper"], levels)), colour=GREY)
    return _over_time(str(levels.name), "Noise level (sd)", [line], levels.index, zero=True)


def response(found: Discovery, cause: str, effect: str, lag: int, times: Sequence[object]) -> Chart:
    """The effect against the cause, with a line for each of up to two times."""
    lines = [
        banded(
            found.response(cause, effect, lag, at),
            colour=colour,
            dashed=dashed,
            name=f"at {stamp(at)}" if len(times) > 1 else "",
        )
        for at, colour, dashed in zip(times[::-1], (BLUE, VERMILION), (False, True))
    ]
    cause, effect = found.model.name(cause, "the cause"), found.model.name(effect, "the effect")
    return Chart(
        arrow(cause, effect), f"{delay(found.model, lag)} · other causes held", lines[::-1], cause, effect
    )


def forecast(found: Discovery, name: str, steps: int) -> Chart:
    name = found.model.name(name, "the forecast")
    ahead = found.forecast(steps)[name]
    marks = [_recent(found, name, None, steps), _ahead(ahead, "forecast")]
    return _over_time(name, "Forecast, with its 95% band", marks, ahead.index)


def what_if(found: Discovery, do: Mapping[str, Any], name: str, steps: int, at: object) -> Chart:
    name, answer = found.model.name(name, "the figure"), found.what_if(do, steps, at)
    alone, held = (
        _ahead(answer.left_alone[name], "left alone", VERMILION, True),
        _ahead(answer.held[name], "held"),
    )
    note = "With " + listing(
        [f"{key} at {value:{'.6g' if isinstance(value, Real) else ''}}" for key, value in do.items()]
    )
    return _over_time(name, note, [_recent(found, name, at, steps), alone, held], answer.held.index)


def responses(
    found: Discovery, cause: str, effect: str, at: Any, steps: int, held: bool, level: float = 0.95
) -> Chart:
    """The impulse or step response through all paths, with a line for each time in `at`."""
    cause, effect = found.model.name(cause, "the cause"), found.model.name(effect, "the effect")
    times = list(at) if pd.api.types.is_list_like(at) else [at]
    if len(times) > len(_COLOURS):
        raise InputError(f"One figure holds the responses of up to {len(_COLOURS)} times, not {len(times)}.")
    ask = found.step_response if held else found.impulse_response
    tables = ask(cause, times, steps, level=level)[effect].groupby("time", sort=False)
    marks = [
        _ahead(table.droplevel("time"), stamp(time) * (len(tables) > 1), colour, bool(i % 2))
        for i, ((time, table), colour) in enumerate(zip(tables, _COLOURS))
    ]
    note = f"{'Step' if held else 'Impulse'} response"
    if len(tables) == 1:
        note += " at the end of the record" if times[0] is None else f" at {stamp(times[0])}"
    return _by_step(found, cause, effect, note, marks)


def response_difference(
    found: Discovery, cause: str, effect: str, times: Sequence[Any], steps: int, held: bool, level: float
) -> Chart:
    cause, effect = found.model.name(cause, "the cause"), found.model.name(effect, "the effect")
    table = found.compare_responses(cause, times[0], times[1], steps, held=held, level=level)[effect]
    first, second = ("the end" if time is None else stamp(time) for time in times)
    return _by_step(found, cause, effect, f"Response at {second} less that at {first}", [_ahead(table, "")])


def link_charts(found: Discovery, link: LinkEffect) -> list[Chart]:
    """Its direct step response, and its effect over time."""
    index, (other, then, now) = found.model.panel.timeline.index, link.contrast
    length, measure = max(2 * link.horizon, link.horizon + 6), link.measure * (link.measure != "change")

    def line(path: np.ndarray, *looks: Any) -> Line | Dots:
        return _ahead(pd.DataFrame(path[:length], columns=BAND), *looks)

    marks = [line(link.path, "")]
    if link.drifts:
        marks = [line(then, stamp(index[link.rows[other]]), VERMILION, True), line(now, stamp(index[-1]))]
    response = _by_step(
        found, link.cause, link.effect, "Step response, with the other causes held", marks, measure
    )
    history = banded(pd.DataFrame(link.history, index[link.rows], BAND), dashed=not link.settled)
    what = "Gain" if link.course == "settles" else f"Effect {when(found.model, link.horizon)}"
    note = f"{what}, over time" + " · no clear change" * (not link.varying)
    return [response, replace(response, note=note, marks=[history], x_label=time_label(index))]


def _by_step(
    found: Discovery, cause: str, effect: str, note: str, marks: Sequence[Line | Dots], measure: str = ""
) -> Chart:
    across, unit = (
        f"steps of {found.model.panel.timeline.phrase()}",
        slope_unit(found, cause, effect, measure),
    )
    return Chart(arrow(cause, effect), note, marks, across, unit, zero=measure != "rate ratio")


def connectedness(table: pd.DataFrame, steps: int) -> Chart:
    """The total of `Discovery.connectedness`."""
    note = f"Share of {steps}-step forecast errors that comes from other series"
    return Chart(
        "Connectedness", note, [banded(100 * table["total"])], time_label(table.index), "%", zero=True
    )


def history(found: Discovery, name: str) -> Chart:
    """The sources that have moved a series most. Any others share a line."""
    name, parts = (
        found.model.name(name, "the decomposition"),
        found.historical_decomposition(name).iloc[:, :-1],
    )
    spread = parts.std().sort_values(ascending=False)
    largest = list(spread.index[spread > 0.05 * spread.max()][: len(_COLOURS) - 2])
    lines = {"own shocks" if source == name else bare(source): parts[source] for source in largest}
    if (rest := parts.drop(columns=largest).sum(axis=1, min_count=1)).std() > 0.05 * spread.max():
        lines["others"] = rest
    marks = [
        replace(banded(pd.DataFrame(dict.fromkeys(BAND, part)), colour=colour, name=label), band=None)
        for (label, part), colour in zip(lines.items(), (*_COLOURS[: len(largest)], GREY))
    ]
    averaged = f" · means of {len(parts) / POINTS:.0f} rows" if len(parts) >= 1.5 * POINTS else ""
    return _over_time(name, f"What each source's shocks have added{averaged}", marks, parts.index, zero=True)


def _recent(found: Discovery, name: str, at: object, steps: int) -> Line:
    timeline = found.model.panel.timeline
    stop = len(timeline.index) if at is None else timeline.row_at(at) + 1
    rows = slice(max(stop - max(3 * steps, 12), 0), stop)
    values = found.model.panel.values[rows, found.names.index(name)]
    return Line(positions(timeline.index[rows]), values, None, "measured", GREY)


def _ahead(band: pd.DataFrame, name: str, colour: str = BLUE, dashed: bool = False) -> Line | Dots:
    line = banded(band, colour=colour, dashed=dashed, name=name)
    return (
        line if len(band) > 1 else Dots(line.x, line.y, line.band, name, colour, "ring" if dashed else "dot")
    )


def _over_time(
    name: str, note: str, marks: Sequence[Line | Dots], index: pd.Index, zero: bool = False
) -> Chart:
    title, unit = name_and_unit(name)
    return Chart(title, note, marks, time_label(index), unit.strip(), zero)


def arrow(cause: str, effect: str) -> str:
    return f"{name_and_unit(cause)[0]} → {name_and_unit(effect)[0]}"


def banded(
    band: pd.DataFrame, period: float = 1, colour: str = BLUE, dashed: bool = False, name: str = ""
) -> Line:
    """A table of `mean`, `lower` and `upper` as a line of few points.

    Rows are merged in whole periods. The band covers all of theirs, so that no brief peak is lost.
    """
    values = np.array([band[column] for column in BAND])
    known = ~np.isnan(values).any(axis=0)
    x, (mean, lower, upper) = positions(band.index)[known], values[:, known]
    whole = int(len(x) / period)
    if min(whole, POINTS) < len(x):
        cuts = (np.linspace(0, whole, min(whole, POINTS) + 1).round() * period).round().astype(int)
        starts, counts = cuts[:-1], np.diff(cuts)
        # The first and last values are held out to the ends of the record.
        held = np.r_[0, : len(starts), -1]
        x = x[np.r_[0, starts + counts // 2, -1]]
        mean = (np.add.reduceat(mean[: cuts[-1]], starts) / counts)[held]
        lower, upper = np.minimum.reduceat(lower, starts)[held], np.maximum.reduceat(upper, starts)[held]
    keep = np.ones(len(x), dtype=bool)
    values = np.array([mean, lower, upper])
    flat = np.isclose(values[:, 1:], values[:, :-1], rtol=1e-12, atol=0).all(axis=0)
    keep[1:-1] = ~(flat[1:] & flat[:-1])
    return Line(x[keep], mean[keep], (lower[keep], upper[keep]), name, colour, dashed)


def positions(index: pd.Index) -> np.ndarray:
    """Time stamps for an axis: dates by the local clock, and durations in seconds."""
    if is_dated(index):
        return local(index).to_numpy()
    return (index.total_seconds() if index.dtype.kind == "m" else index).to_numpy(float)


def time_label(index: pd.Index) -> str:
    return "" if is_dated(index) else "seconds" if index.dtype.kind == "m" else str(index.name or "row")
