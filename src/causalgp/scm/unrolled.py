"""A stretch of the record as one sparse linear system: (I - A) x = drift + shocks.

x holds each series' departure from its centre at each step, in standard units. A holds each term's slope at
each step. Where an equation is not linear, that is the slope of a chord, chosen so that the system is exact
along the measured path.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from causalgp.scm.draws import stream
from causalgp.scm.likelihoods import expectation
from causalgp.scm.model import SCM
from causalgp.scm.terms import Gaussian, Term
from causalgp.tables.panel import Panel

_CHUNK = 4096  # steps that a mechanism is asked for at once
_NEGLIGIBLE = 0.005  # of the noise; a term that moves its effect less than this stays out of the matrix


@dataclass(frozen=True, eq=False)
class Unrolled:
    """The model's posterior mean on the grid `steps`. `panel` may run on past the model's own record."""

    model: SCM
    panel: Panel
    steps: np.ndarray

    @classmethod
    def between(cls, model: SCM, panel: Panel, first: int, last: int) -> Unrolled:
        """From one grid step to another. Of a long gap, only the steps that the next rows need are kept."""
        rows = panel.timeline.steps
        steps = np.append(rows[(first <= rows) & (rows < last)], last)
        after_gaps = steps[np.diff(steps, prepend=first - 1) > 1]
        needed = (after_gaps[:, None] - np.arange(1, model.longest_listed_lag + 1)).ravel()
        return cls(model, panel, np.union1d(steps, needed[needed >= max(first, 0)]))

    @cached_property
    def readings(self) -> np.ndarray:
        """(steps, series); NaN is a blank."""
        return self.model.standard(on_steps(self.panel, self.steps))

    @cached_property
    def idle(self) -> np.ndarray:
        """(steps, series): where a replaced sensor rests at its centre, as it did in the fit."""
        return self.panel.idle_at(self.steps)

    @cached_property
    def blank(self) -> np.ndarray:
        """(steps, series): the values that are needed and were not measured."""
        return np.isnan(self.readings) & ~self.idle

    @cached_property
    def _carried(self) -> np.ndarray:
        return pd.DataFrame(self.readings).ffill().bfill().fillna(0).to_numpy() * ~self.idle

    @cached_property
    def values(self) -> np.ndarray:
        """The readings, with each blank filled by its equation."""
        blank = self.blank.copy()
        blank[: self.model.longest_listed_lag] = False
        if not blank.any():
            return self._carried
        kept = sparse.diags_array(blank.ravel() * 1.0)
        system = kept @ self.matrix + sparse.diags_array(~blank.ravel() * 1.0)
        filled = factorised(system).solve(np.where(blank, self.drift, self._carried).ravel())
        return np.where(blank, filled.reshape(blank.shape).clip(-1e3, 1e3), self._carried)

    def sources(self, name: str) -> np.ndarray:
        """(steps, terms): the flat place in x of each term's value, or -1 before the first step.

        Where its step is in a gap, the last earlier one stands in.
        """
        columns, lags = self.model.places(name)
        rows = np.searchsorted(self.steps, self.steps[:, None] - lags, side="right") - 1
        return np.where(rows < 0, -1, rows * len(self.model.names) + columns)

    def causes(self, name: str, values: np.ndarray | None = None) -> np.ndarray:
        """(steps, terms, ...) from `values` of shape (steps, series, ...): by default, the readings."""
        values = self._carried if values is None else values
        flat = values.reshape(-1, *values.shape[2:])
        return np.concatenate([flat, np.zeros_like(flat[:1])])[self.sources(name)]

    def parts(self, name: str, count: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """An equation's slopes (steps, terms, draws) and drift (steps, draws); without `count`, the mean."""
        model, acting = self.model, self.model.acting(name, self.steps)
        causes, rng = self.causes(name) * acting, stream(model, model.seed, name, 1) if count else None
        slopes, level = (_chords if model.equations[name].bends else _lines)(
            model, name, self.steps, causes, rng, count or 1
        )
        if model.equations[name].likelihood != "gaussian":
            rise = np.einsum("tjd,tj->td", slopes, causes)
            rise[np.abs(rise) < 1e-6] = 1e-6
            base, top = expectation(model, name, np.array([level, level + rise]))
            slopes, level = slopes * ((top - base) / rise)[:, None], base
        runs = ~self.idle[:, model.names.index(name), None]
        return slopes * (acting & runs)[..., None], level * runs

    @cached_property
    def _system(self) -> tuple[sparse.csr_array, np.ndarray]:
        size, entries, drifts = len(self.model.names), [], []
        for column, name in enumerate(self.model.names):
            slopes, drift = self.parts(name)
            sources, least = self.sources(name), _NEGLIGIBLE * np.nanmedian(self.model.equations[name].scale)
            rows, terms = np.nonzero((sources >= 0) & (np.abs(slopes[..., 0]) > least))
            entries.append((slopes[rows, terms, 0], rows * size + column, sources[rows, terms]))
            drifts.append(drift[:, 0])
        weights, rows, columns = map(np.concatenate, zip(*entries))
        total = len(self.steps) * size
        matrix = sparse.eye_array(total) - sparse.csr_array((weights, (rows, columns)), (total, total))
        return sparse.csr_array(matrix), np.column_stack(drifts)

    @property
    def matrix(self) -> sparse.csr_array:
        """I - A."""
        return self._system[0]

    @property
    def drift(self) -> np.ndarray:
        """(steps, series): where each series would be with its causes at their centres."""
        return self._system[1]

    @cached_property
    def residuals(self) -> np.ndarray:
        """(steps, series): all that the equations leave, hidden causes and sensor noise included."""
        return (self.matrix @ self.values.ravel()).reshape(self.values.shape) - self.drift

    @cached_property
    def noise_sd(self) -> np.ndarray:
        levels = np.column_stack([self.model.noise_sd(name, self.steps) for name in self.model.names])
        return np.where(self.idle, 1e-3, levels)


def on_steps(panel: Panel, steps: np.ndarray) -> np.ndarray:
    """The panel's rows at these grid steps; blank where it has none."""
    own = panel.timeline.steps
    rows = np.searchsorted(own, steps).clip(max=len(own) - 1)
    return np.where((own[rows] == steps)[:, None], panel.values[rows], np.nan)


def factorised(matrix: sparse.sparray) -> SuperLU:
    """Causes come before their effects, but for the order within a step, so little is filled in."""
    return splu(sparse.csc_matrix(matrix), permc_spec="NATURAL", diag_pivot_thresh=0, panel_size=1, relax=1)


def chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK))


def _lines(
    model: SCM, name: str, steps: np.ndarray, causes: np.ndarray, rng: np.random.Generator | None, count: int
) -> tuple[np.ndarray, np.ndarray]:
    slopes, level = model.equations[name].mechanism.coefficients(rng, count)
    levels = np.concatenate([level(steps[rows]) for rows in chunks(len(steps))])
    if len(steps) <= 2 * _CHUNK:
        return slopes(steps), levels
    knots = np.union1d(model.knots(name, _CHUNK), steps[:: len(steps) // _CHUNK])
    return slopes(knots)[np.searchsorted(knots, steps, side="right") - 1], levels


def _chords(
    model: SCM, name: str, steps: np.ndarray, causes: np.ndarray, rng: np.random.Generator | None, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each cause's Shapley share of the output's departure, over that cause's own.

    The share is the mean of what the cause adds first and what it adds last, which is exact for
    interactions between pairs.
    """
    mechanism = model.equations[name].mechanism
    shape = mechanism.evaluate(steps[:1], causes[:1]).cov_factor.shape[1], count
    normals = rng.standard_normal(shape) if rng else np.zeros(shape)

    def drawn(values: Callable[[slice], Gaussian]) -> np.ndarray:
        each = map(values, chunks(len(steps)))
        return np.concatenate(
            [g.mean[:, None] + g.cov_factor @ normals[: g.cov_factor.shape[1]] for g in each]
        )

    def output(at: np.ndarray) -> np.ndarray:
        return drawn(lambda rows: mechanism.evaluate(steps[rows], at[rows]))

    causes = np.where(np.abs(causes) < 1e-6, 1e-6, causes)
    level, whole = output(np.zeros_like(causes)), output(causes)

    def chord(j: int, term: Term) -> np.ndarray:
        if not mechanism.partners(term):
            return drawn(lambda rows: mechanism.slope(term, steps[rows]))
        alone = causes * (np.arange(causes.shape[1]) == j)
        return (output(alone) - level + whole - output(causes - alone)) / (2 * causes[:, j, None])

    return np.stack([chord(*each) for each in enumerate(mechanism.terms)], axis=1), level
