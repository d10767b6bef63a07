"""The series in standard units, as targets and as lagged regressors."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from causalgp.discovery.rules import earlier_categories
from causalgp.discovery.terms import Fit, on_rows, outages_cut
from causalgp.gp.blocks.cycle import find_cycles, harmonics
from causalgp.gp.blocks.jumps import level_shifts
from causalgp.gp.blocks.modes import Modes
from causalgp.gp.likelihoods.target import Target
from causalgp.scm.terms import Term, Windows, in_force
from causalgp.tables.panel import Panel

MOST_SHARED_CYCLES = 16
SMALL_COUNT = 10  # counts with a larger mean are nearly normal, and their causes are more simply added up
RUN = 128  # rows; long enough to hold the longest delay that is looked for


def _fields_only(self: Any) -> dict[str, Any]:
    """What goes to another process. It works out the rest for itself, which is quicker than sending it."""
    return {each.name: getattr(self, each.name) for each in fields(self)}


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

    __getstate__ = _fields_only

    @cached_property
    def usable(self) -> np.ndarray:
        """The rows on which it can be a cause."""
        return self.present if self.idle is None else self.present | self.idle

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


class Filtered(NamedTuple):
    """A weighted sum of a series' lags."""

    values: np.ndarray
    present: np.ndarray
    scale: float  # by which the weights were multiplied
    usable: bool  # whether it was measured on most rows on which its series was


def _resting(series: Series, idle: np.ndarray) -> Series:
    """As a cause, a sensor rests at its centre while another stands in for it."""
    return replace(series, filled=series.filled * ~idle, idle=idle) if idle.any() else series


def _likelihood(panel: Panel, column: int) -> str:
    name = panel.names[column]
    if name in panel.drivers and panel.kinds[name] in ("binary", "category"):
        return "bernoulli"
    small = panel.kinds[name] == "count" and np.nanmean(panel.values[:, column]) < SMALL_COUNT
    return "poisson" if small else "gaussian"


def standardise(panel: Panel, column: int, cyclic: bool = True) -> Series:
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
    shifts = tuple(steps[present][level_shifts(values[present].clip(-5, 5))].tolist())
    cycles, likelihood = find_cycles(steps[pairs], news) if cyclic else [], _likelihood(panel, column)
    shifts = () if sticky or likelihood != "gaussian" else shifts
    return Series(
        float(centre), unit, filled, present, innovation, bool(sticky), cycles, shifts, likelihood, resolution
    )


@dataclass(frozen=True)
class Design:
    """What the equations are fitted to."""

    steps: np.ndarray
    series: dict[str, Series]  # in an order that the data fix, so that the columns' order can't matter
    robust: bool = True
    windows: Windows = field(default_factory=dict)
    hidden: np.ndarray | None = None  # rows that no equation may use, for cross-validation
    held: Mapping[str, Collection[int]] = field(default_factory=dict)  # steps at which each was set by hand
    offsets: Mapping[str, np.ndarray] = field(default_factory=dict)  # taken off a series as a target only
    earlier: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # categories of the same column
    periods: tuple[float, ...] = ()  # of the cycles that the calendar or the user suggests, in steps
    smooth: Mapping[str, Series] = field(default_factory=dict)  # the trend and cycles of those that have any
    longest: int = 0  # the last lag that a spread response may reach
    sharp: frozenset[tuple[str, str]] = frozenset()  # the (cause, effect) that may have none

    __getstate__ = _fields_only

    @classmethod
    def of(cls, panel: Panel, robust: bool = True, cycles: bool = True) -> "Design":
        series = {
            name: _resting(standardise(panel, i, cycles), panel.idle[:, i])
            for i, name in enumerate(panel.names)
        }
        names = sorted(series, key=lambda name: (round(float(np.abs(series[name].filled).mean()), 7), name))
        return cls(
            panel.timeline.steps,
            {name: series[name] for name in names},
            robust,
            earlier=earlier_categories(panel),
        )

    def thinned(self, most: int) -> "Design":
        """About `most` rows, in short runs from all over the record; itself if it is not much longer."""
        if len(self.steps) < 1.5 * most:
            return self
        keep = np.arange(len(self.steps)) % (RUN * len(self.steps) // most) < RUN
        series = {
            n: replace(s, filled=s.filled[keep], present=s.present[keep], idle=s.usable[keep])
            for n, s in self.series.items()
        }
        offsets = {name: offset[keep] for name, offset in self.offsets.items()}
        hidden = None if self.hidden is None else self.hidden[keep]
        return replace(self, steps=self.steps[keep], series=series, offsets=offsets, hidden=hidden, smooth={})

    def left_by(self, fits: Mapping[str, Fit]) -> "Design":
        """The design whose series are these equations' residuals."""
        series = {}
        for name, fit in fits.items():
            unit = max(1.25 * float(np.abs(fit.residual).mean()), 1e-12)  # the sd, were they Gaussian
            values = np.nan_to_num(on_rows(fit.residual / unit, fit.rows))
            own = self.series[name]
            series[name] = Series(
                0.0, unit, values, fit.rows, 1.0, own.sticky, [], resolution=own.resolution / unit
            )
        return Design(self.steps, series, self.robust)

    @property
    def names(self) -> list[str]:
        return list(self.series)

    @cached_property
    def frequencies(self) -> dict[float, set[str]]:
        """Every cycle in the data, and the series in which it shows. It may be hidden in the others."""
        lines = [(height, f, name) for name, one in self.series.items() for f, height in one.cycles]
        merged: dict[float, set[str]] = {1 / period: set(self.series) for period in self.periods}
        lines += [(np.inf, f, "") for period in self.periods for f in harmonics(period)]
        for _, frequency, name in sorted(lines, reverse=True):
            same = next((f for f in merged if abs(f - frequency) * self.steps[-1] < 1), frequency)
            merged.setdefault(same, set()).add(name)
        return merged

    @cached_property
    def common_shifts(self) -> tuple[int, ...]:
        """The steps at which the series' first principal component jumps: a hidden switch, perhaps."""
        values = np.array([one.filled.clip(-5, 5) for one in self.series.values() if not one.sticky])
        if len(values) < 2:
            return ()
        values -= values.mean(1, keepdims=True)
        loadings = np.linalg.eigh(values @ values.T)[1][:, -1]
        return tuple(self.steps[level_shifts(loadings @ values)].tolist())

    def cycles_for(self, name: str) -> list[float]:
        """The frequencies to try in one equation: its own, and the strongest of the others'."""
        return [
            f
            for i, (f, seen) in enumerate(self.frequencies.items())
            if name in seen or i < MOST_SHARED_CYCLES
        ]

    def target(self, name: str) -> Target:
        one = self.series[name]
        present = one.present if self.hidden is None else one.present & ~self.hidden
        if name in self.held:  # its own equation did not act then
            present = present & ~np.isin(self.steps, list(self.held[name]))
        values = one.filled - self.offsets[name] if name in self.offsets else one.filled
        if one.likelihood == "gaussian":
            return Target(
                values, present, self.steps, self.robust, innovation=one.innovation, resolution=one.resolution
            )
        if one.likelihood == "poisson":
            return Target(
                np.rint(one.centre + one.unit * one.filled), present, self.steps, False, "poisson", one.unit
            )
        low, high = one.filled[one.present].min(), one.filled[one.present].max()
        return Target(
            1.0 * (one.filled > (low + high) / 2), present, self.steps, False, "bernoulli", 1 / (high - low)
        )

    def excluded(self, name: str) -> np.ndarray | None:
        """The rows on which an earlier category of the same column holds."""
        return (
            np.any([self.target(n).values > 0 for n in self.earlier[name]], axis=0)
            if self.earlier.get(name)
            else None
        )

    @cached_property
    def smoothed(self) -> "Design":
        return replace(self, series=dict(self.smooth), smooth={})

    @cached_property
    def _filtered(self) -> dict[tuple[str, tuple[float, ...]], Filtered]:
        return {}

    def filtered(self, cause: str, taps: tuple[float, ...]) -> Filtered:
        """A smoothed series gets the cause's variance, and counts as measured where most lags are."""
        if (cause, taps) not in self._filtered:
            one, reach = self.series[cause], len(taps)
            places = reach + outages_cut(self.steps, reach)
            source = np.searchsorted(places, np.arange(places[-1] + 1), side="right").clip(1) - 1
            known = np.bincount(places, one.usable)
            values = np.convolve(one.filled[source], taps)[places]
            present = np.convolve(known, np.abs(taps))[places] > 0.6 * np.abs(taps).sum()
            scale = 1.0 if min(taps) < 0 else float(one.filled.std() / max(values.std(), 0.05))
            usable = bool(np.count_nonzero(present) > 0.7 * np.count_nonzero(one.present))
            self._filtered[cause, taps] = Filtered(scale * values, present, scale, usable)
        return self._filtered[cause, taps]

    @cached_property
    def _sources(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        return {}

    @cached_property
    def _lagged(self) -> dict[Term, tuple[np.ndarray, np.ndarray]]:
        return {}

    def regressor(self, term: Term, effect: str) -> tuple[np.ndarray, np.ndarray]:
        """The term's value on each row, and whether that was measured."""
        one = self.series[term.cause]
        if term.lag:
            if term.lag not in self._sources:
                source = np.searchsorted(self.steps, self.steps - term.lag, side="right").clip(1) - 1
                self._sources[term.lag] = source, self.steps[source] == self.steps - term.lag
            if term not in self._lagged:
                source, exact = self._sources[term.lag]
                self._lagged[term] = one.filled[source], one.usable[source] & exact
            return self._lagged[term]
        if (term.cause, effect) not in self.windows:
            return one.filled, one.usable
        acts = in_force(self.windows, term, effect, self.steps)
        return one.filled * acts, one.usable | ~acts
