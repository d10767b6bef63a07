"""The joint Gaussian posterior of time-varying lines and nonlinear components."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from scipy.linalg.lapack import dtrtri

from causalgp.gp.assessment import Column
from causalgp.gp.basis import Layout
from causalgp.gp.components import Component, Unexplained
from causalgp.gp.modes import Modes, clock
from causalgp.gp.posterior import Shape, cholesky, solve_lower
from causalgp.gp.sums import Regressors, Sums
from causalgp.gp.varying import search_bins

MOST_KEPT = 30_000_000  # numbers in the features that one fit keeps at hand

Part = tuple[Any, Layout]  # a column's key and the features of its coefficient, or a component


class Inputs:
    """The regressors of one equation. Those with modes may enter components."""

    def __init__(
        self, columns: Mapping[Hashable, Column], modes: Mapping[Any, Modes], steps: np.ndarray
    ) -> None:
        self.columns, self.modes, self.steps = columns, modes, steps
        self.place = {key: j for j, key in enumerate(columns)}
        self._features: dict[Component, np.ndarray] = {}

    @cached_property
    def regressors(self) -> Regressors:
        bins = search_bins(int(self.steps[-1]) + 1)
        return Regressors([column.values for column in self.columns.values()], self.steps, bins)

    @cached_property
    def time(self) -> np.ndarray:
        return clock(int(self.steps[-1])).at(self.steps)

    def modes_of(self, key: Hashable, orders: int) -> np.ndarray:
        """(rows, orders); at their mean, zero, where the regressor is blank."""
        column = self.columns[key]
        modes = self.modes[key].at(column.values, orders)
        return modes if column.present is None else modes * column.present[:, None]

    def features(self, component: Component) -> np.ndarray:
        features = self._features.pop(component, None)
        if features is None:
            orders = component.kind.orders.max() + 1
            features = component.kind.features(
                [self.modes_of(k, orders) for k in component.inputs], self.time
            )
        while sum(kept.size for kept in self._features.values()) > MOST_KEPT:
            del self._features[next(iter(self._features))]
        self._features[component] = features
        return features


class Grams:
    """Weighted inner products of the parts' features, each taken once."""

    def __init__(self, inputs: Inputs, sums: Sums) -> None:
        self.inputs, self.sums = inputs, sums
        self.total = Unexplained(sums.weights @ sums.target**2, int(np.count_nonzero(sums.weights)))
        self._blocks: dict[tuple[Part, Part], np.ndarray] = {}
        self._projections: dict[Component, np.ndarray] = {}

    def projection(self, part: Part) -> np.ndarray:
        """(features, columns + 1): against every plain regressor, and the target."""
        key, layout = part
        if not isinstance(key, Component):
            return self.sums.projection(self.inputs.place[key], layout)
        if key not in self._projections:
            self._projections[key] = self.inputs.features(key).T @ self._weighted
        return self._projections[key]

    @cached_property
    def _weighted(self) -> np.ndarray:
        return np.column_stack([self.sums.regressors.matrix, self.sums.target]) * self.sums.weights[:, None]

    def block(self, first: Part, second: Part) -> np.ndarray:
        if (block := self._blocks.get((first, second))) is None:
            swapped = isinstance(first[0], Component) and not isinstance(second[0], Component)
            block = self._block(second, first).T if swapped else self._block(first, second)
            self._blocks[first, second], self._blocks[second, first] = block, block.T
        return block

    def _block(self, first: Part, second: Part) -> np.ndarray:
        (key, layout), (other, other_layout), sums, inputs = first, second, self.sums, self.inputs
        if isinstance(key, Component):
            return (inputs.features(key) * sums.weights[:, None]).T @ inputs.features(other)
        j = inputs.place[key]
        if not isinstance(other, Component):
            return sums.block(j, layout, inputs.place[other], other_layout)
        if layout.size == 1:
            return self.projection(second)[None, :, j]
        binned = sums.regressors.binned(sums.weights * sums.regressors.columns[j], inputs.features(other))
        return np.vstack([sums.bins.tails(binned, layout), sums.bins.moments(binned)[1 : layout.waves + 1]])


class Joint:
    """Bayesian linear regression on the features of `shapes`, whose keys are columns' or components."""

    def __init__(self, grams: Grams, shapes: dict[Any, Shape], gram: np.ndarray | None = None) -> None:
        self.grams, self.shapes = grams, shapes
        self.parts = [(key, shape.layout) for key, shape in shapes.items()]
        ends = [0, *accumulate(len(shape.variances) for shape in shapes.values())]
        self.slices = dict(zip(shapes, map(slice, ends, ends[1:])))
        self.roots = np.sqrt(np.concatenate([[], *(shape.variances for shape in shapes.values())]))
        self.gram = np.hstack([self._against(part) for part in self.parts]) if gram is None else gram

    def _against(self, part: Part) -> np.ndarray:
        blocks = [self.grams.block(own, part) for own in self.parts]
        return np.concatenate(blocks) if blocks else self.grams.block(part, part)[:0]

    def without(self, *keys: Any) -> "Joint":
        gone = self.shapes.keys() & keys
        if not gone:
            return self
        shapes = {key: shape for key, shape in self.shapes.items() if key not in gone}
        keep = np.concatenate([np.full(len(s.variances), k in shapes) for k, s in self.shapes.items()])
        return Joint(self.grams, shapes, self.gram[np.ix_(keep, keep)])

    def including(self, shapes: Mapping[Any, Shape]) -> "Joint":
        """With these parts added, or in the place of those of the same key."""
        joint = self.without(*shapes)
        for key, shape in shapes.items():
            part = key, shape.layout
            side = joint._against(part)
            gram = np.block([[joint.gram, side], [side.T, self.grams.block(part, part)]])
            joint = Joint(self.grams, joint.shapes | {key: shape}, gram)
        return joint

    def loss(self, keys: list[Any], kept: Shape | None = None) -> float:
        """The log evidence that `without(*keys)` loses, or cutting one part down to its leading features."""
        places = np.concatenate([np.arange(len(self.roots))[self.slices[key]] for key in keys])
        places = places[len(kept.variances) if kept else 0 :]
        # The Savage-Dickey ratio, from a triangular root of those weights' posterior covariance.
        root = np.asarray(np.linalg.qr(self._inverse[:, places], mode="r"))
        whitened, left = solve_lower(root.T, self._standard_mean[places]), self.unexplained
        prior = sum(self.shapes[key].log_prior for key in keys) - (kept.log_prior if kept else 0)
        fit = left.log_likelihood() - left.log_likelihood(-whitened @ whitened)
        return float(fit + prior + np.log(np.abs(root.diagonal())).sum())

    @cached_property
    def factor(self) -> np.ndarray:
        return cholesky(self.gram, self.roots)

    @cached_property
    def _inverse(self) -> np.ndarray:
        return dtrtri(self.factor, lower=1)[0]

    def _whiten(self, right: np.ndarray) -> np.ndarray:
        return solve_lower(self.factor, self.roots[:, None] * right)

    @cached_property
    def _target(self) -> np.ndarray:
        return self._whiten(np.concatenate([self.grams.projection(part)[:, -1:] for part in self.parts]))[
            :, 0
        ]

    @cached_property
    def _standard_mean(self) -> np.ndarray:
        return solve_lower(self.factor, self._target, transposed=True)

    @cached_property
    def _log_volume(self) -> float:
        return sum(shape.log_prior for shape in self.shapes.values()) - np.log(self.factor.diagonal()).sum()

    @property
    def unexplained(self) -> Unexplained:
        total = self.grams.total
        return Unexplained(total.squares - self._target @ self._target, total.rows)

    @cached_property
    def log_evidence(self) -> float:
        """Log marginal likelihood and log prior of the parts, up to a constant."""
        return float(self.unexplained.log_likelihood() + self._log_volume)

    @property
    def complexity(self) -> float:
        """The log likelihood at the mean less `log_evidence`: the Occam penalty."""
        return float(self._standard_mean @ self._standard_mean / 2 - self._log_volume)

    @property
    def freedom(self) -> float:
        """The effective number of fitted parameters."""
        return len(self.roots) - float((self._inverse**2).sum())

    def contribution(self, key: Any) -> np.ndarray:
        """One part's mean on every row."""
        weights, inputs = (self.roots * self._standard_mean)[self.slices[key]], self.grams.inputs
        if isinstance(key, Component):
            return inputs.features(key) @ weights
        curve = self.grams.sums.bins.curves(weights, self.shapes[key].layout)
        return inputs.columns[key].values * (
            curve if len(curve) == 1 else curve[inputs.regressors.bin_of_row]
        )

    @cached_property
    def fitted(self) -> np.ndarray:
        return np.sum([self.contribution(key) for key in self.shapes], axis=0)

    def conditional(self, component: Component) -> tuple[np.ndarray, np.ndarray]:
        """Information and score of a new component's weights, with the parts here integrated out."""
        part = component, Layout()
        shared, own = self._whiten(self._against(part)), self.grams.block(part, part)
        information = own - shared.T @ shared + np.diag(1e-11 * own.diagonal())
        return information, self.grams.projection(part)[:, -1] - shared.T @ self._target

    def constants(self) -> tuple[np.ndarray, np.ndarray]:
        """The same for every regressor in turn as a constant line."""
        sums = self.grams.sums
        shared = self._whiten(np.concatenate([self.grams.projection(part)[:, :-1] for part in self.parts]))
        information = np.maximum(sums.squares - (shared**2).sum(0), 1e-11 * sums.squares)
        return information, sums.with_target.sum(0) - self._target @ shared
