"""One series in standard units, and what it shows by itself."""

import pickle
from collections.abc import Hashable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from causalgp.gp.blocks.cycle import find_cycles
from causalgp.gp.blocks.jumps import level_shifts
from causalgp.gp.blocks.modes import Modes
from causalgp.tables.panel import Panel

SMALL_COUNT = 10  # counts with a larger mean are nearly normal, and their causes are more simply added up


@dataclass(frozen=True)
class Series:
    """One column in standard units: (value - centre) / unit."""

    centre: float
    unit: float
    filled: np.ndarray  # blanks hold the last value, faded; no equation is ever fitted to those
    present: np.ndarray
    innovation: float  # the spread of what its last value doesn't predict
    sticky: bool  # it often repeats itself, like a set-point: its steps are its own, and no hidden cause's
    cycles: list[tuple[float, float]]  # frequency and height of each spectral line
    shifts: tuple[int, ...] = ()  # steps at which its level seems to jump
    likelihood: str = "gaussian"  # or "bernoulli" or "poisson"

    resolution: float = 0.0
    idle: np.ndarray | None = None  # blank rows on which another series stands in for it

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process works out the rest for itself, which is quicker than sending it."""
        return _received, (self._pickled,)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps([getattr(self, each.name) for each in fields(self)], pickle.HIGHEST_PROTOCOL)

    @cached_property
    def regressors(self) -> dict[Hashable, Any]:
        """Those that have been made of it. All designs that have it share them."""
        return {}

    @cached_property
    def usable(self) -> np.ndarray:
        """The rows on which it can be a cause."""
        return self.present if self.idle is None else self.present | self.idle

    @cached_property
    def pattern(self) -> bytes:
        """`usable` as a key, since most series have the same."""
        return self.usable.tobytes()

    @cached_property
    def spread(self) -> float:
        return float(self.filled.std())

    @cached_property
    def spacing(self) -> tuple[float, float]:
        """How many of its rows, and of its changes, are worth one row of a normal series."""
        squares = np.array([self.filled[1:], np.diff(self.filled)]) ** 2
        squares = np.minimum(
            squares, np.partition(squares, -4)[:, -4:-3]
        )  # a few spikes say nothing of the rest
        level, change = (squares**2).mean(1) / (3 * squares.mean(1) ** 2).clip(1e-300)
        return level, change

    @cached_property
    def modes(self) -> Modes:
        return Modes.of(self.filled[self.present])


_living: WeakValueDictionary[bytes, Series] = WeakValueDictionary()


def _received(pickled: bytes) -> Series:
    """A series that comes again with the next stage's jobs still has its regressors."""
    return _living.get(pickled) or _living.setdefault(pickled, Series(*pickle.loads(pickled)))


def _resting(series: Series, idle: np.ndarray) -> Series:
    """As a cause, a sensor rests at its centre while another stands in for it."""
    return replace(series, filled=series.filled * ~idle, idle=idle) if idle.any() else series


def _likelihood(panel: Panel, column: int) -> str:
    name = panel.names[column]
    if name in panel.drivers and panel.kinds[name] in ("binary", "category"):
        return "bernoulli"
    small = panel.kinds[name] == "count" and np.nanmean(panel.values[:, column]) < SMALL_COUNT
    return "poisson" if small else "gaussian"


def standardise(panel: Panel, column: int, cyclic: bool = True, earlier: Series | None = None) -> Series:
    """Given the series over its `earlier` rows, it keeps the cycles, shifts and likelihood of that."""
    raw, steps = panel.values[:, column], panel.timeline.steps
    present = ~np.isnan(raw)
    # The median leaves a valve that is mostly shut at exactly zero, where it can teach nothing.
    low, centre, high = np.quantile(raw[present], [0.01, 0.5, 0.99])
    unit = float(np.clip(raw[present], low, high).std()) if high > low else float(raw[present].std())
    values, before = (raw - centre) / unit, (panel.lagged(column, 1) - centre) / unit
    pairs = present & ~np.isnan(before)
    now, last = np.clip(values[pairs], -5, 5), np.clip(before[pairs], -5, 5)
    memory = float(np.clip(now @ last / (last @ last + 1e-9), -1, 1))
    news = now - memory * last
    source = np.maximum.accumulate(np.where(present, np.arange(len(raw)), 0))
    filled = np.nan_to_num(values[source] * max(memory, 0) ** (steps - steps[source]))
    innovation = float(np.clip(news.std(), 1e-3, 1)) if len(news) > 1 else 1.0
    sticky = panel.names[column] in panel.drivers or (values == before).sum() > pairs.sum() / 3
    moves = np.abs(values - before)[pairs]
    # Two readings rounded to a step s differ by an error of sd s / sqrt(6). Repeats show that this matters.
    resolution = float(np.median(moves[moves > 0]) * np.sqrt((moves == 0).mean() / 6)) if moves.any() else 0.0
    if earlier:
        cycles, shifts, likelihood = earlier.cycles, earlier.shifts, earlier.likelihood
    else:
        cycles, likelihood = find_cycles(steps[pairs], news) if cyclic else [], _likelihood(panel, column)
        rows = [] if sticky or likelihood != "gaussian" else level_shifts(values[present].clip(-5, 5))
        shifts = tuple(steps[present][rows].tolist())
    series = Series(
        float(centre), unit, filled, present, innovation, bool(sticky), cycles, shifts, likelihood, resolution
    )
    return _resting(series, panel.idle[:, column])
