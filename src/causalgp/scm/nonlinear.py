"""The posterior of one nonlinear equation: eq. 3 of Huang, Zhang and Schölkopf (2015)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from causalgp.gp.blocks.component import Component
from causalgp.gp.blocks.locality import CELLS
from causalgp.gp.blocks.modes import Modes, clock
from causalgp.scm.equation import Coefficients
from causalgp.scm.linear import LinearMechanism
from causalgp.scm.terms import Gaussian, Term

_ARRAYS = {"mean": "mean", "spread": "cov_factor", "gradients": "gradients", "doubts": "sizes"}  # as stored


@dataclass(frozen=True)
class Basis:
    """The features of an equation's components."""

    terms: tuple[Term, ...]  # the columns of `causes`
    components: tuple[Component, ...]
    modes: dict[Term, Modes]  # of the components' inputs
    last: int  # the record's last grid step

    def static(self, causes: np.ndarray, along: Term | None = None) -> np.ndarray:
        """(rows, features) without the factors of time; or their slopes `along` one term."""
        modes = {
            term: (each.slopes if term == along else each.at)(causes[:, self.terms.index(term)])
            for term, each in self.modes.items()
        }
        parts = [
            c.kind.features([modes[term] for term in c.inputs], None) * (along is None or along in c.inputs)
            for c in self.components
        ]
        return np.hstack([np.empty((len(causes), 0)), *parts])

    @cached_property
    def labels(self) -> list[tuple[Component, tuple[int, ...], int]]:
        """Each feature's component, the modes of its inputs, and that of time (-1 for none)."""
        return [
            (c, tuple(orders), -1 if c.kind.times is None else c.kind.times[i])
            for c in self.components
            for i, orders in enumerate(c.kind.orders)
        ]

    def timing(self, steps: np.ndarray) -> np.ndarray:
        """(steps, features): the factors of time."""
        modes = np.column_stack([clock(self.last).at(steps), np.ones(len(steps))])
        return modes[:, [time for _, _, time in self.labels]]

    def features(self, steps: np.ndarray, causes: np.ndarray) -> np.ndarray:
        return self.static(causes) * self.timing(steps)

    def holding(self, term: Term) -> np.ndarray:
        """Which features depend on the term."""
        return np.array([term in component.inputs for component, _, _ in self.labels], dtype=bool)

    @property
    def moments(self) -> np.ndarray:
        """The step in the middle of each cell of the record."""
        return (np.arange(CELLS) + 0.5) * (self.last + 1) / CELLS


@dataclass(frozen=True)
class NonlinearMechanism:
    """Time-varying lines and components. The weights of the components are `mean + cov_factor @ z`.

    z is the last of the standard normals behind `lines`, which makes the posterior a joint one.
    """

    lines: LinearMechanism
    basis: Basis
    mean: np.ndarray
    cov_factor: np.ndarray
    gradients: np.ndarray  # (terms, cells, features): the average slope of the static features in each cell
    sizes: np.ndarray  # for each term, the size of its components: how far off f may be beyond the data

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.lines.terms

    @property
    def periods(self) -> tuple[float, ...]:
        return self.lines.periods

    def partners(self, term: Term) -> tuple[Term, ...]:
        groups = [component.inputs for component in self.basis.components if term in component.inputs]
        return tuple(sorted({each for group in groups for each in group if each != term or len(group) == 1}))

    def _joined(self, lines: Gaussian, features: np.ndarray) -> Gaussian:
        if not self.basis.components:
            return lines
        factor = lines.cov_factor.copy()
        factor[:, -self.cov_factor.shape[1] :] += features @ self.cov_factor
        return Gaussian(lines.mean + features @ self.mean, factor)

    def _reined(self, causes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The causes for the lines, and the standard deviation that each adds beyond the data.

        A bent term's line is only a chord of its curve, and may be steep enough to make a forecast
        explode. So it levels off within a unit of the measured values.
        """
        reined, beyond = causes.astype(float), np.zeros(causes.shape)
        for term, modes in self.basis.modes.items():
            j = self.terms.index(term)
            inside = causes[..., j].clip(modes.knots[0], modes.knots[-1])
            excess = np.tanh(causes[..., j] - inside)
            reined[..., j], beyond[..., j] = inside + excess, 2 * self.sizes[j] * excess
        return reined, beyond

    def evaluate(self, steps: np.ndarray, causes: np.ndarray) -> Gaussian:
        reined, beyond = self._reined(causes)
        value = self._joined(self.lines.evaluate(steps, reined), self.basis.features(steps, causes))
        return Gaussian(value.mean, np.hstack([value.cov_factor, beyond]))

    def slope(self, term: Term, steps: np.ndarray) -> Gaussian:
        place = np.interp(steps, self.basis.moments, np.arange(CELLS))
        shares = (1 - np.abs(place[:, None] - np.arange(CELLS))).clip(0)
        features = shares @ self.gradients[self.terms.index(term)] * self.basis.timing(steps)
        return self._joined(self.lines.slope(term, steps), features)

    def bend(self, term: Term, steps: np.ndarray) -> Gaussian:
        """The size at each step of the shape that the term's components mostly have."""
        if not self.partners(term):
            return Gaussian(np.zeros(len(steps)), np.zeros((len(steps), 0)))
        names = [(component.inputs, orders) for component, orders, _ in self.basis.labels]
        number = {name: i for i, name in enumerate(dict.fromkeys(names))}
        groups = np.eye(len(number))[[number[name] for name in names]] * self.basis.holding(term)[:, None]
        paths = self.basis.timing(self.basis.moments) * self.mean @ groups
        shape = np.linalg.svd(paths, full_matrices=False)[2][0]
        features = self.basis.timing(steps) * (groups @ shape) * np.copysign(1, (paths @ shape).sum())
        return Gaussian(features @ self.mean, features @ self.cov_factor)

    def jumps(self, term: Term | None) -> tuple[int, ...]:
        return self.lines.jumps(term)

    def ramps(self, term: Term | None) -> tuple[tuple[int, int], ...]:
        return self.lines.ramps(term)

    def timescale(self, term: Term | None) -> float:
        if term is None or not any(c.drifts and term in c.inputs for c in self.basis.components):
            return self.lines.timescale(term)
        # Mode k of time makes k + 1 half waves, and a length scale is about a third of one.
        times = np.array([time for _, _, time in self.basis.labels])
        power = self.mean**2 * self.basis.holding(term) * (times >= 0)
        return min(
            self.lines.timescale(term), self.basis.last / (np.pi * np.average(times + 1, weights=power))
        )

    def sampler(self, rng: np.random.Generator, count: int) -> Callable[[int, np.ndarray], np.ndarray]:
        normals = rng.standard_normal((count, self.lines.curves.cov_factor.shape[1]))
        novel = rng.standard_normal((count, len(self.terms)))
        weights = self.mean + normals[:, normals.shape[1] - self.cov_factor.shape[1] :] @ self.cov_factor.T
        # The lines are affine in the causes, so zero and the unit vectors fix them.
        probes = np.eye(len(self.terms) + 1)[:, 1:]

        def draw(step: int, causes: np.ndarray) -> np.ndarray:
            lines = self.lines.evaluate(np.full(len(probes), step), probes)
            reined, beyond = self._reined(causes)
            values = lines.mean + normals @ lines.cov_factor.T
            straight = values[:, 0] + ((values[:, 1:] - values[:, :1]) * reined + beyond * novel).sum(-1)
            static = self.basis.static(causes.reshape(straight.size, len(self.terms)))
            static = static.reshape(*causes.shape[:-1], len(self.mean))
            return straight + (static * weights) @ self.basis.timing(np.array([step]))[0]

        return draw

    def coefficients(self, rng: np.random.Generator | None, count: int) -> Coefficients:
        return self.lines.coefficients(rng, count)

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        lines, arrays = self.lines.stored()
        arrays = {f"lines.{key}": array for key, array in arrays.items()}
        arrays |= {key: getattr(self, name) for key, name in _ARRAYS.items()}
        for term, modes in self.basis.modes.items():
            arrays[f"modes{self.terms.index(term)}"] = np.column_stack([modes.knots, modes.table])
        return {"lines": lines, "components": self.basis.components, "last": self.basis.last}, arrays

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> NonlinearMechanism:
        own = {key.removeprefix("lines."): array for key, array in arrays.items() if key.startswith("lines.")}
        lines = LinearMechanism.restore(values["lines"], own)
        components = tuple(
            Component(tuple(Term(*term) for term in inputs), drifts)
            for inputs, drifts in values["components"]
        )
        tables = {term: arrays[f"modes{j}"] for j, term in enumerate(lines.terms) if f"modes{j}" in arrays}
        modes = {term: Modes(table[:, 0], table[:, 1:]) for term, table in tables.items()}
        return cls(
            lines, Basis(lines.terms, components, modes, values["last"]), *(arrays[name] for name in _ARRAYS)
        )
