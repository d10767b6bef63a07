"""The series in standard units, as targets and as lagged regressors."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from causalgp.discovery.rules import earlier_categories
from causalgp.discovery.series import Series, standardise
from causalgp.discovery.terms import Fit, on_rows, outages_cut
from causalgp.discovery.workers import ALONE, Workers
from causalgp.gp.blocks.cycle import Wave, harmonics
from causalgp.gp.blocks.jumps import level_shifts
from causalgp.gp.blocks.lag_response import lag_responses
from causalgp.gp.likelihoods.target import Target
from causalgp.gp.selection.shortlist import Ranking
from causalgp.scm.terms import Term, Windows, in_force
from causalgp.tables.panel import Panel

MOST_SHARED_CYCLES = 16
RUN = 128  # rows; long enough to hold the longest delay that is looked for


class Filtered(NamedTuple):
    """A weighted sum of a series' lags."""

    values: np.ndarray
    present: np.ndarray
    scale: float  # by which the weights were multiplied
    usable: bool  # whether it was measured on most rows on which its series was


def _once[T](method: Callable[[Design, Any], T]) -> Callable[[Design, Any], T]:
    """Keep a method's result for each argument, for as long as the design lives."""

    def remembering(self: Design, argument: Any) -> T:
        made = vars(self).setdefault(method.__name__ + "_made", {})
        if argument not in made:
            made[argument] = method(self, argument)
        return made[argument]

    return remembering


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
    common_shifts: tuple[int, ...] = ()  # steps at which many series jump: a hidden switch, perhaps

    def __getstate__(self) -> dict[str, Any]:
        """Another process works out the rest for itself."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def of(cls, panel: Panel, robust: bool = True, cycles: bool = True, workers: Workers = ALONE) -> Design:
        jobs = [(column, cycles) for column in range(len(panel.names))]
        series = dict(zip(panel.names, workers.map(partial(standardise, panel), jobs)))
        names = sorted(series, key=lambda name: (round(float(np.abs(series[name].filled).mean()), 7), name))
        return cls(
            panel.timeline.steps,
            {name: series[name] for name in names},
            robust,
            earlier=earlier_categories(panel),
        )

    def thinned(self, most: int) -> Design:
        """About `most` rows, in short runs from all over the record; itself if it is not much longer."""
        return self if len(self.steps) < 1.5 * most else self._sample(most)

    @_once
    def _sample(self, most: int) -> Design:
        keep = np.arange(len(self.steps)) % (RUN * len(self.steps) // most) < RUN
        series = {
            n: replace(s, filled=s.filled[keep], present=s.present[keep], idle=s.usable[keep])
            for n, s in self.series.items()
        }
        offsets = {name: offset[keep] for name, offset in self.offsets.items()}
        hidden = None if self.hidden is None else self.hidden[keep]
        return replace(self, steps=self.steps[keep], series=series, offsets=offsets, hidden=hidden, smooth={})

    def left_by(self, fits: Mapping[str, Fit]) -> Design:
        """The design whose series are these equations' residuals."""
        series = {}
        for name, fit in fits.items():
            unit = max(1.25 * float(np.abs(fit.residual).mean()), 1e-12)  # the sd, were they Gaussian
            values = on_rows(fit.residual / unit, fit.rows, 0.0)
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

    def principal_shifts(self) -> tuple[int, ...]:
        """The steps at which the series' first principal component jumps."""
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

    @_once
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

    def excluded(self, name: str) -> np.ndarray:
        """The rows on which an earlier category of the same column holds."""
        return np.logical_or.reduce([self.target(other).values > 0 for other in self.earlier[name]])

    @cached_property
    def smoothed(self) -> Design:
        return replace(self, series=dict(self.smooth), smooth={})

    @_once
    def wave(self, wave: Wave) -> np.ndarray:
        return wave.at(self.steps)

    @_once
    def _grid(self, reach: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On a grid with short gaps: the rows' places, each place's last row, and whether it is that row."""
        places = reach + outages_cut(self.steps, reach)
        every = np.arange(places[-1] + 1)
        source = np.searchsorted(places, every, side="right").clip(1) - 1
        return places, source, places[source] == every

    @_once
    def _covered(self, key: tuple[bytes, tuple[float, ...]]) -> np.ndarray:
        """Where most of these taps fall on usable rows. Most series have the same ones."""
        usable, sizes = np.frombuffer(key[0], bool), np.abs(key[1])
        places, source, own = self._grid(max(len(sizes), RUN))
        return np.convolve(usable[source] & own, sizes)[places] > 0.6 * sizes.sum()

    @cached_property
    def _calendar(self) -> int:
        """Tells the regressors of equal series apart, where they come from records with different gaps."""
        return hash(self.steps.tobytes())

    def filtered(self, cause: str, taps: tuple[float, ...]) -> Filtered:
        """A smoothed series gets the cause's variance, and counts as measured where most lags are."""
        one, key = self.series[cause], (self._calendar, taps)
        if key not in one.regressors:
            places, source, _ = self._grid(max(len(taps), RUN))
            values, rows = np.convolve(one.filled.take(source), taps).take(places), len(places)
            sd = sqrt(max(values.dot(values) / rows - (values.sum() / rows) ** 2, 0.05**2))
            scale, present = 1.0 if min(taps) < 0 else one.spread / sd, self._covered((one.pattern, taps))
            usable = bool(np.count_nonzero(present) > 0.7 * np.count_nonzero(one.present))
            one.regressors[key] = Filtered(scale * values, present, scale, usable)
        return one.regressors[key]

    @cached_property
    def responses(self) -> tuple[list[tuple[str, tuple[float, ...]]], Ranking]:
        """The cause and taps of every usable spread response, and their values."""
        every = ((name, each.taps) for name in self.series for each in lag_responses(self.longest))
        keys = [key for key in every if self.filtered(*key).usable]
        return keys, Ranking([self.filtered(*key).values for key in keys], len(self.steps))

    @_once
    def _sources(self, lag: int) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the last that is at least `lag` steps earlier, and whether it is just that."""
        source = np.searchsorted(self.steps, self.steps - lag, side="right").clip(1) - 1
        return source, self.steps[source] == self.steps - lag

    def regressor(self, term: Term, effect: str) -> tuple[np.ndarray, np.ndarray]:
        """The term's value on each row, and whether that was measured."""
        one, lag = self.series[term.cause], term.lag
        if lag:
            if (key := (self._calendar, lag)) not in one.regressors:
                source, exact = self._sources(lag)
                one.regressors[key] = one.filled[source], one.usable[source] & exact
            return one.regressors[key]
        if (term.cause, effect) not in self.windows:
            return one.filled, one.usable
        acts = in_force(self.windows, term, effect, self.steps)
        return one.filled * acts, one.usable | ~acts
