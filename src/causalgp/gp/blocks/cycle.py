"""Cycles: their regressors, and finding their frequencies in a series."""

from typing import NamedTuple

import numpy as np
from scipy import fft

MOST_CYCLES = 12  # per series, harmonics included
LEAST_TURNS = 8  # a slower line can't be told from a trend, unless its period is known
BLOCK = 48  # the fewest frequencies, on the doubled grid, that share one background level


class Wave(NamedTuple):
    """A regressor of the confounder term: a cosine or a sine of time. At frequency 0, the level."""

    frequency: float
    shift: float = 0.0  # in turns

    def at(self, steps: np.ndarray) -> np.ndarray:
        return (
            np.cos(2 * np.pi * (self.frequency * steps - self.shift))
            if self.frequency
            else np.ones(len(steps))
        )


LEVEL = Wave(0.0)


def harmonics(period: float) -> list[float]:
    """The frequencies that a known period is tried at. Sharper shapes show as spectral lines."""
    return [k / period for k in (1, 2, 3) if 2 * k <= period]


def find_cycles(steps: np.ndarray, values: np.ndarray) -> list[tuple[float, float]]:
    """(frequency per step, height over the background) of each sharp line, strongest first.

    `values` should be roughly white apart from the lines. The test is liberal: a line becomes a
    candidate regressor, which the evidence keeps or drops.
    """
    if len(values) < 4 * LEAST_TURNS:
        return []
    steps, span = steps - steps[0], int(steps[-1] - steps[0]) + 1
    low, high = np.interp([0.002, 0.998], np.arange(len(values)) / (len(values) - 1), np.sort(values))
    left = np.minimum(np.maximum(values, low), high)
    left -= left.sum() / len(left)
    size = 2 * fft.next_fast_len(span, real=True)
    frequencies = np.arange(size // 2 + 1) * (1 / size)
    allowed = frequencies >= LEAST_TURNS / span
    lines: list[tuple[float, float]] = []
    while len(lines) < MOST_CYCLES:
        power = np.abs(fft.rfft(np.bincount(steps, left, size))) ** 2
        height = allowed * power / _background(power)
        peak = int(height.argmax())
        if height[peak] < np.log(span) + 5:
            break
        frequency = _refine(steps, left, frequencies[peak], 1 / size)
        left = left - _sinusoid(steps, left, frequency)
        lines.append((frequency, float(height[peak])))
        allowed &= np.abs(frequencies - frequency) > 4 / span  # side bands are the line's own drift
    return lines


def _background(power: np.ndarray) -> np.ndarray:
    """The median power round each frequency. Blocks are narrow at the low end, where trends pile it up."""
    edges = [0]
    while edges[-1] < len(power):
        width = min(max(BLOCK, edges[-1] // 3), max(2 * BLOCK, len(power) // 200))
        edges.append(edges[-1] + width if edges[-1] + 2 * width <= len(power) else len(power))
    starts, widths = np.array(edges[:-1]), np.subtract(edges[1:], edges[:-1])
    inside = np.arange(widths.max()) < widths[:, None]
    blocks, each = np.full(inside.shape, np.inf), np.arange(len(widths))
    blocks[inside] = power
    blocks.sort()
    medians = (blocks[each, (widths - 1) // 2] + blocks[each, widths // 2]) / 2
    level = np.interp(np.arange(len(power)), starts + widths / 2, medians / np.log(2))
    return np.maximum(level, 1e-9 * power.sum() / len(power) + 1e-300)


def _sinusoid(steps: np.ndarray, values: np.ndarray, frequency: float) -> np.ndarray:
    phase = 2 * np.pi * frequency * steps
    pair = np.array([np.cos(phase), np.sin(phase)])
    return np.linalg.solve(pair @ pair.T + 1e-6 * np.eye(2), pair @ values) @ pair


def _refine(steps: np.ndarray, values: np.ndarray, frequency: float, reach: float) -> float:
    """The frequency within `reach` whose sinusoid explains most, by parabolas through ever closer points."""
    if frequency + 2 * reach >= 0.5:
        return 0.5
    shift = 0.0
    for width in (0.5, 0.1, 0.02):
        below, here, above = (
            values @ _sinusoid(steps, values, frequency + (shift + side) * reach)
            for side in (-width, 0, width)
        )
        # The step goes uphill by two widths at most, also where the curve doesn't bend down.
        bend = max(2 * here - below - above, abs(above - below) / 4, 1e-300)
        shift = min(max(shift + width * (above - below) / (2 * bend), -1), 1)
    return float(frequency + shift * reach)
