"""Curves over time as a constant, a few jumps or ramps, and a cosine series.

The cosines are the Laplacian's eigenfunctions on a padded interval, so a stationary GP is a diagonal
prior on their weights (Solin and Särkkä, 2020). Sums over rows are taken once per time bin; every
Gram block then follows from one cosine transform, at a cost that does not depend on the number of rows.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, zip_longest
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy import fft

PADDING = 1.5  # the interval's length over the record's, which keeps its ends from bending the curves


def cosine_multiples(phases: np.ndarray, most: int) -> np.ndarray:
    """(phases, most + 1): cos(k x) for each phase x."""
    if len(phases) < 128:
        return np.cos(phases[:, None] * np.arange(most + 1))
    return chebvander(np.cos(phases), most)  # they are Chebyshev polynomials of cos(x), which is quicker


class Layout(NamedTuple):
    """A curve's features, in this order: the constant, a rise of one from each break, `waves` cosines."""

    waves: int = 0
    breaks: tuple[int, ...] = ()
    widths: tuple[int, ...] = ()  # the steps that each rise takes; none if all are jumps

    @property
    def jumps(self) -> tuple[int, ...]:
        return tuple(step for step, width in zip_longest(self.breaks, self.widths) if not width)

    def rises(self, steps: np.ndarray) -> np.ndarray:
        """(steps, fixed): the features that are not cosines."""
        starts, widths = np.array([-np.inf, *self.breaks]), np.array([0, *self.widths] if self.widths else 0)
        return ((steps[:, None] - starts + 1) / (widths + 1)).clip(0, 1)

    @property
    def fixed(self) -> int:
        return 1 + len(self.breaks)

    @property
    def size(self) -> int:
        return 1 + len(self.breaks) + self.waves


@dataclass(frozen=True)
class Interval:
    """The padded stretch of time on which the cosines live."""

    origin: float
    length: float

    def features(self, layout: Layout, steps: np.ndarray) -> np.ndarray:
        # A cosine series mirrors itself past the end; holding its last value is the safer forecast.
        phase = np.pi * np.clip((steps - self.origin) / self.length, 0, 1)
        cosines = cosine_multiples(phase, layout.waves)
        return np.hstack([layout.rises(steps), cosines[:, 1:]]) if layout.breaks else cosines

    def spectrum(self, kernel: int, scale: float, waves: int) -> np.ndarray:
        """Prior variance of each cosine's weight, for a GP of unit variance and length scale `scale`."""
        x = np.pi * np.arange(1, waves + 1) / self.length * scale
        if kernel == 0:
            density = np.sqrt(2 * np.pi) * np.exp(-(x**2) / 2)
        elif kernel == 1:
            density = 12 * np.sqrt(3) / (3 + x**2) ** 2
        else:  # a cosine that loses its phase after about a turn, as with seasons and business cycles
            density = np.sqrt(np.pi / 2) / 0.35 * np.exp(-(((x - 1.6) / 0.35) ** 2) / 2)
        return 2 * scale / self.length * density


@dataclass(frozen=True)
class Curves:
    """The joint Gaussian posterior of a regression's coefficient curves."""

    interval: Interval
    layouts: list[Layout]
    mean: np.ndarray
    cov_factor: np.ndarray  # F, with F F' the covariance of the weights

    @cached_property
    def parts(self) -> list[slice]:
        """Where each curve's weights are."""
        ends = [0, *accumulate(layout.size for layout in self.layouts)]
        return list(map(slice, ends, ends[1:]))

    def features(self, j: int, steps: np.ndarray) -> np.ndarray:
        return self.interval.features(self.layouts[j], steps)

    def at(self, j: int, steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(steps, draws): curve `j` under each column of `weights`."""
        own = weights[self.parts[j]]
        return (
            np.broadcast_to(own, (len(steps), own.shape[1]))
            if len(own) == 1
            else self.features(j, steps) @ own
        )


@dataclass(frozen=True)
class Bins:
    """`span` grid steps cut into bins of `width`, within which a curve counts as constant."""

    span: int
    width: int

    @cached_property
    def count(self) -> int:
        return -(-self.span // self.width)

    @cached_property
    def padded(self) -> int:
        return int(fft.next_fast_len(int(PADDING * self.count) + 1, real=True))

    @cached_property
    def record(self) -> slice:
        """Where the record lies among the padded bins."""
        first = (self.padded - self.count) // 2
        return slice(first, first + self.count)

    @cached_property
    def interval(self) -> Interval:
        return Interval(-self.record.start * self.width - 0.5, self.padded * self.width)

    @cached_property
    def _cosines(self) -> np.ndarray:
        return _cosines(self)

    def rises(self, layout: Layout) -> np.ndarray:
        return _rises(self, layout.breaks, layout.widths)

    def moments(self, sums: np.ndarray, count: int) -> np.ndarray:
        """Inner products of each column of per-bin `sums` with the first `count` of cosine 0, 1, 2, ..."""
        if count <= len(self._cosines):
            return self._cosines[:count].dot(sums)
        padded = np.zeros((self.padded, *sums.shape[1:]))
        np.multiply(sums, 0.5, out=padded[self.record])
        return fft.dct(padded, axis=0, overwrite_x=True)[:count]

    def project(self, sums: np.ndarray, layout: Layout) -> np.ndarray:
        """Inner products of each column with a curve's features."""
        moments = self.moments(sums, layout.waves + 1)
        return np.concatenate([self.rises(layout).T @ sums, moments[1:]]) if layout.breaks else moments

    def curves(self, weights: np.ndarray, layout: Layout) -> np.ndarray:
        """Per-bin values of the curves whose weights are the columns; one row if they are constant."""
        if not layout.breaks and 0 < layout.waves < len(self._cosines):  # cosine 0 is the constant
            return self._cosines[: len(weights)].T.dot(weights)
        values = self.rises(layout) @ weights[: layout.fixed] if layout.breaks else weights[:1]
        if layout.waves >= len(self._cosines):
            series = np.zeros((self.padded, *weights.shape[1:]))
            series[1 : layout.waves + 1] = weights[layout.fixed :] / 2
            return values + fft.dct(series, type=3, axis=0, overwrite_x=True)[self.record]
        if layout.waves:
            return values + self._cosines[1 : layout.waves + 1].T.dot(weights[layout.fixed :])
        return values

    def gram(self, sums: np.ndarray, rows: Layout, columns: Layout) -> np.ndarray:
        """The Gram block of two curves' features under the per-bin weights `sums`."""
        # cos a cos b = (cos(a - b) + cos(a + b)) / 2, so the block is Toeplitz plus Hankel.
        a, b = rows.waves, columns.waves
        moments = self.moments(sums, a + b + 1) / 2
        line = np.concatenate([moments[a:0:-1], moments])
        windows = np.ndarray((2 * a + 1, b + 1), float, line, strides=line.strides * 2)
        if not (rows.breaks or columns.breaks):
            return windows[a::-1] + windows[a:]
        block = np.empty((rows.size, columns.size))
        block[-a - 1 :, -b - 1 :] = windows[a::-1] + windows[a:]
        block[: rows.fixed] = self.project(sums[:, None] * self.rises(rows), columns).T
        block[:, : columns.fixed] = self.project(sums[:, None] * self.rises(columns), rows)
        return block


@lru_cache(maxsize=16)
def _cosines(bins: Bins) -> np.ndarray:
    """(cosines, bins): the first ones, for which a matrix product is quicker than a DCT."""
    phases = np.pi / bins.padded * (np.arange(bins.record.start, bins.record.stop) + 0.5)
    return np.ascontiguousarray(cosine_multiples(phases, min(bins.padded, 256, 2**18 // bins.count) - 1).T)


@lru_cache(maxsize=32)
def _rises(bins: Bins, breaks: tuple[int, ...], widths: tuple[int, ...]) -> np.ndarray:
    return Layout(0, breaks, widths).rises(np.arange(bins.count) * bins.width + (bins.width - 1) / 2)
