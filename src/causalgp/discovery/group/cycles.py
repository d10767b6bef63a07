"""Cycles that the subjects share, each at a phase of its own, though too faint or too slow for one record."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import fft
from scipy.special import fdtri

from causalgp.discovery.design import Design
from causalgp.discovery.group.records import Record
from causalgp.discovery.series import Series
from causalgp.gp.blocks.cycle import MOST_CYCLES

FINE = 8  # frequencies tried for each that a record resolves
LEAST_TURNS = 3  # the slow curves of every equation take up slower ones
SIDES = np.array([2, 3])  # the distances, in resolved frequencies, at which a line must have died away
FALSE_LINES = 0.02  # in a series; a false line costs little


def with_shared_cycles(records: Sequence[Record]) -> list[Record]:
    """The records with the lines of their mean spectrum among the cycles to try."""
    designs = [record.design for record in records]
    span = int(np.median([design.steps[-1] + 1 for design in designs]))
    names = {name for design in designs for name in design.names}
    lines = {name: _lines([each for each in designs if name in each.series], name, span) for name in names}

    def extended(design: Design) -> Design:
        series = {name: replace(one, cycles=one.cycles + lines[name]) for name, one in design.series.items()}
        return replace(design, series=series)

    return [replace(record, design=extended(record.design)) for record in records]


def _lines(designs: list[Design], name: str, span: int) -> list[tuple[float, float]]:
    """The frequency and height of each peak that stands above both its sides, by an F test."""
    size = FINE * span
    power = np.sum([_periodogram(each.steps, each.series[name], size) for each in designs], axis=0)
    places = np.arange(LEAST_TURNS * FINE, len(power))
    mirrored = np.concatenate([power, power[-2::-1]])
    sides = np.maximum(*(mirrored[places + way * FINE * SIDES[:, None]].mean(0) for way in (-1, 1)))
    heights, freedom = power[places] / (sides + 1e-12), 2 * len(designs)
    clear = heights > fdtri(freedom, freedom * len(SIDES), 1 - FALSE_LINES / (span / 2))
    lines: list[tuple[float, float]] = []
    while clear.any() and len(lines) < MOST_CYCLES:
        near = abs(places - places[np.argmax(power[places] * clear)]) <= FINE
        peak = places[np.argmax(power[places] * near)]
        lines.append((peak / size, float(heights[near].max() * len(designs))))
        clear &= abs(places - peak) > SIDES[0] * FINE
    return lines


def _periodogram(steps: np.ndarray, series: Series, size: int) -> np.ndarray:
    """Of what its last value doesn't predict, with a mean of 1."""
    values = (series.filled - series.filled.mean()).clip(-5, 5)
    news = values[1:] - values[:-1] * (values[1:] @ values[:-1]) / (values @ values + 1e-12)
    news *= series.present[1:]
    return np.abs(fft.rfft(np.bincount(steps[1:] % size, news, size))) ** 2 / (news @ news + 1e-12)
