"""Charts of a discovery over time."""

import numpy as np
import pandas as pd

from causalgp.discovery.result import Discovery
from causalgp.discovery.summary import name_and_unit
from causalgp.reporting.figures import BLUE, GREY, Chart, Line
from causalgp.reporting.network import delay
from causalgp.tables.steps import is_dated, local

POINTS = 360  # a curve's most, however long the record
_CYCLES = 12  # more than this many would be a blur


def coefficient(found: Discovery, cause: str, effect: str, lag: int) -> Chart:
    band, edges = found.coefficient(cause, effect, lag), found.edges
    cause, effect = found.name(cause, "the cause"), found.name(effect, "the effect")
    edge = edges[(edges.cause == cause) & (edges.effect == effect) & (edges.lag == lag)]
    notes = [delay(found, lag), "not found" if edge.empty else "varies" if edge.varying.all() else "constant"]
    notes += ["direction is a guess"] * (not edge.settled.all())
    title = f"{name_and_unit(cause)[0]} → {name_and_unit(effect)[0]}"
    line = banded(band, dashed=not edge.settled.all())
    return Chart(
        title, " · ".join(notes), [line], time_label(band.index), slope_unit(found, cause, effect), zero=True
    )


def slope_unit(found: Discovery, cause: str, effect: str) -> str:
    per, unit = (name_and_unit(name)[1].strip() for name in (cause, effect))
    return f"{unit or 'change'} {'when on' if cause in found.panel.codings else 'per ' + (per or 'unit')}"


def confounder(found: Discovery, name: str) -> Chart:
    band, name = found.confounder(name, centred=True), found.name(name, "confounder")
    period = max((p for p in found.equations[name].mechanism.periods if p * _CYCLES < len(band)), default=1)
    note = "Hidden influence" + (f" · the band spans its cycle of {period:.3g} steps" if period > 1 else "")
    title, unit = name_and_unit(name)
    return Chart(title, note, [banded(band, period)], time_label(band.index), unit.strip())


def noise(levels: pd.Series) -> Chart:
    """One column of `Discovery.noise_levels`."""
    title, unit = name_and_unit(str(levels.name))
    line = banded(pd.DataFrame(dict.fromkeys(["mean", "lower", "upper"], levels)), colour=GREY)
    return Chart(title, "Noise level (sd)", [line], time_label(levels.index), unit.strip(), zero=True)


def banded(
    band: pd.DataFrame, period: float = 1, colour: str = BLUE, dashed: bool = False, name: str = ""
) -> Line:
    """A table of `mean`, `lower` and `upper` as a line of few points.

    Rows are merged in whole periods. The band covers all of theirs, so that no brief peak is lost.
    """
    band = band.dropna()
    x, (mean, lower, upper) = positions(band.index), band[["mean", "lower", "upper"]].to_numpy().T
    width = period * np.ceil(len(x) / POINTS / period)
    if width > 1:
        starts = (np.arange(len(x) // width) * width).round().astype(int)
        counts = np.diff(starts, append=len(x))
        # The first and last values are held out to the ends of the record.
        held = np.r_[0, : len(starts), -1]
        x = x[np.r_[0, starts + counts // 2, -1]]
        mean = (np.add.reduceat(mean, starts) / counts)[held]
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
