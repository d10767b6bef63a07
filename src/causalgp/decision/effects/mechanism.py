"""One variable's GP given its inputs, and draws from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from causalgp.gp.additive.knots import Cells
from causalgp.gp.additive.regression import Regression
from causalgp.gp.additive.scale import NoiseScale
from causalgp.gp.additive.support import Support

Array = np.ndarray

DRAWS = 128  # functions drawn from each posterior; the particles take turns among them


@dataclass(frozen=True, eq=False)
class Mechanism:
    """A regression for each column of a variable, with the rows that they were fitted to.

    The columns of a `discrete` variable are -1 or 1, so a mean m is a probability of (m + 1) / 2.
    """

    models: tuple[Regression, ...]
    discrete: bool
    x: Array
    y: Array
    seed: tuple[int, ...]
    scale: NoiseScale | None = None  # where the size of the noise depends on the inputs

    def support(self, moved: tuple[bool, ...]) -> Support:
        """Where its rows lie, for points at which only the `moved` inputs differ from a row's."""
        if moved not in self._supports:
            self._supports[moved] = Support(self.x.T, np.array(moved, bool))
        return self._supports[moved]

    @cached_property
    def _supports(self) -> dict[tuple[bool, ...], Support]:
        return {}

    @cached_property
    def tables(self) -> list[Array]:
        """Posterior draws of each column's function, end to end, in pairs that mirror each other."""
        rng, tables = np.random.default_rng(self.seed), []
        for model in self.models:
            half = model.departures(DRAWS // 2, rng)
            tables.append((model.mean + np.stack([half, -half], axis=1)).ravel())
        return tables

    @cached_property
    def _residuals(self) -> Array:
        model = self.models[0]
        if self.scale:
            return self.scale.residuals
        if len(model.residuals) < 8:
            return np.sqrt(model.noise) * ndtri((np.arange(DRAWS) + 0.5) / DRAWS)
        return np.sort(model.residuals - model.residuals.mean())

    def add_noise(self, means: list[Array], uniform: Array, x: Sequence[Array]) -> list[Array]:
        """The variable's columns, given their means at inputs x and a uniform number for each particle."""
        if not self.discrete:
            noise = self._residuals[(uniform * len(self._residuals)).astype(int)]
            return [means[0] + (noise * self.scale.at(x) if self.scale else noise)]
        if len(means) == 1:
            return [np.where(uniform < (means[0] + 1) / 2, 1.0, -1.0)]
        chosen = (np.cumsum(chances(means), axis=0)[:-1] < uniform).sum(0)
        return [np.where(chosen == level, 1.0, -1.0) for level in range(len(means))]


def chances(means: list[Array]) -> Array:
    """The probabilities of a variable's levels."""
    raw = np.maximum(np.array(np.broadcast_arrays(*means)) + 1, 1e-9)
    return raw / raw.sum(0)


class Evaluation:
    """A mechanism at some inputs. Particle p uses posterior draw `picks[p]`; without picks, the mean."""

    def __init__(self, mechanism: Mechanism, x: Sequence[Array], picks: Array | None = None) -> None:
        self.mechanism, self.x = mechanism, x
        self._cells = [model.cells(x) for model in mechanism.models]
        self._picks = picks
        self.noise = np.zeros((1, 1))  # of the last draw
        self.means = [
            sum((self._read(column, cells, k) for k, cells in enumerate(terms)), np.zeros((1, 1)))
            for column, terms in enumerate(self._cells)
        ]

    def draw(self, uniform: Array) -> list[Array]:
        """The variable's columns, with noise."""
        drawn = self.mechanism.add_noise(self.means, uniform, self.x)
        self.noise = drawn[0] - self.means[0]
        return drawn

    def slope(self, weights: list[Array], of: int) -> Array:
        """The derivative, along input column `of`, of the weighted sum of the columns' means."""
        total = np.zeros((1, 1))
        for column, terms in enumerate(self._cells):
            for k, cells in enumerate(terms):
                if of in cells.term.uses:
                    total = total + weights[column] * self._read(column, cells, k, cells.term.uses.index(of))
        return total

    def loadings(self, weights: list[Array]) -> list[Array]:
        """How the particles' mean of that weighted sum depends on each regression's uncertainty."""
        return [m.loadings(c, w) for m, c, w in zip(self.mechanism.models, self._cells, weights)]

    def _read(self, column: int, cells: Cells, term: int, along: int | None = None) -> Array:
        model = self.mechanism.models[column]
        if self._picks is None:
            return cells.read(model.mean, model.offsets[term], along)
        offset = model.offsets[term] + len(model.mean) * self._picks
        return cells.read(self.mechanism.tables[column], offset, along)
