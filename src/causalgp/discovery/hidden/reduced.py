"""The reduced form, which is the equations without same-time causes, as arrays."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import dct, idct

from causalgp.discovery.design import Design
from causalgp.discovery.hidden.spectrum import Spectrum
from causalgp.discovery.lags import FARTHEST
from causalgp.discovery.series import Series
from causalgp.discovery.terms import Fit, on_rows, outages_cut
from causalgp.scm.terms import Term

WILD = 50  # times the noise's scale
RULED = 0.02  # a series whose typical residual is under this share of its typical move follows a rule


def is_foreseen(series: Series, fit: Fit) -> bool:
    return bool(np.median(abs(fit.residual)) < RULED * np.median(abs(np.diff(series.filled[series.present]))))


@dataclass(frozen=True)
class Reduced:
    design: Design
    fits: Mapping[str, Fit]  # with single lags only
    derived: Collection[str] = ()  # the series that were worked out from another

    @cached_property
    def steps(self) -> np.ndarray:
        """Each row's place in the tables, in which outages are cut short."""
        return outages_cut(self.design.steps, FARTHEST)

    def _table(self, columns: Iterable[np.ndarray]) -> np.ndarray:
        table = np.full((self.steps[-1] + 1, len(self.fits)), np.nan)
        table[self.steps] = np.transpose(list(columns))
        return table

    @cached_property
    def _ruled(self) -> list[str]:
        """The series that follow a rule, such as a clock, a delayed copy or a running total.

        They have no spectrum that a system could fit, so unlinked white noise takes their place.
        """
        series = self.design.series
        return [n for n in series if n in self.derived or is_foreseen(series[n], self.fits[n])]

    @cached_property
    def restless(self) -> np.ndarray:
        """What follows a rule, or moves in rare steps, is read exactly and has no quick hidden cause."""
        exact = {*self._ruled, *(name for name, one in self.design.series.items() if one.sticky)}
        return np.array(
            [n not in exact and s.likelihood == "gaussian" for n, s in self.design.series.items()]
        )

    @cached_property
    def _raw(self) -> np.ndarray:
        left, rng = {n: self.fits[n].residual for n in self.design.names}, np.random.default_rng(0)
        left |= {name: rng.standard_normal(len(left[name])) for name in self._ruled}
        return self._table(on_rows(values, self.fits[name].rows) for name, values in left.items())

    @cached_property
    def _wild(self) -> np.ndarray:
        """Where a restless series has a value that no filter should spread."""
        return self.restless & (abs(self._raw) > WILD * self.scales)

    @cached_property
    def residuals(self) -> np.ndarray:
        """NaN where blank or wild."""
        return np.where(self._wild, np.nan, self._raw) if self._wild.any() else self._raw

    @cached_property
    def scales(self) -> np.ndarray:
        """Of the restless series' noise. The others' count as constant."""
        fits = (self.fits[name] for name in self.design.names)
        return self._table(on_rows(fit.noise.scale, fit.rows) for fit in fits) ** self.restless

    @cached_property
    def lagged(self) -> np.ndarray:
        """The average coefficients by lag, effect and cause."""
        places = {name: i for i, name in enumerate(self.design.names) if name not in self._ruled}
        strengths = {
            (lag, effect, places[cause]): strength
            for name, effect in places.items()
            for (cause, lag), strength in self.fits[name].strengths.items()
            if cause in places
        }
        table = np.zeros((max([2, *(lag for lag, *_ in strengths)]) + 1, len(self.fits), len(self.fits)))
        for place, strength in strengths.items():
            table[place] = strength
        return table

    @cached_property
    def slowest(self) -> int:
        """How many of the lowest frequencies the curves of a flexible equation may have taken up."""
        spent = [len(f.residual) * (1 - f.noise.inflation**-2) - len(f.terms) - 1 for f in self.fits.values()]
        return int(np.clip(np.quantile(spent, 0.75) / 2, 0, len(self.residuals) / 16))

    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.lagged, self.residuals, self.scales, self.slowest)

    def left_by(self, edges: np.ndarray) -> np.ndarray:
        """What these edges leave of each series in place of the fits' own, zero where blank.

        The fits' trends, cycles and drift stay out of it.
        """
        design, known = self.design, ~np.isnan(self.residuals[self.steps])
        change, lags = np.zeros(known.shape), max(len(edges), len(self.lagged))
        old, new = (np.pad(table, [(0, lags - len(table)), (0, 0), (0, 0)]) for table in (self.lagged, edges))
        for lag, effect, cause in np.argwhere(old != new).tolist():
            values, present = design.regressor(Term(design.names[cause], lag), "")
            change[:, effect] += (old[lag, effect, cause] - new[lag, effect, cause]) * values
            known[:, effect] &= present & ~self._wild[(self.steps - lag).clip(0), cause]
        for column, rows in zip(change.T, known.T):
            if rows.any():
                column[~rows] = np.interp(design.steps[~rows], design.steps[rows], column[rows])
        cosines = dct(change, axis=0)
        cosines[: 2 * self.slowest + 1] = 0
        change = idct(cosines, axis=0)
        if design.frequencies:
            angles = 2 * np.pi * np.outer(design.steps, list(design.frequencies))
            waves = np.hstack([np.cos(angles), np.sin(angles)])
            change -= waves @ np.linalg.lstsq(waves, change)[0]
        return np.nan_to_num(self.residuals + self._table(np.where(known, change, np.nan).T))
