"""Sufficient statistics of a weighted regression whose coefficients are curves over time."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from causalgp.gp.basis import Bins, Layout


class Regressors:
    """Columns of regressors, and the time bin of each row."""

    def __init__(self, columns: list[np.ndarray], steps: np.ndarray, bins: Bins) -> None:
        self.columns, self.bins = columns, bins
        self.matrix = np.empty((len(steps), len(columns)))
        for start in range(0, len(steps), 4096):  # transposed in pieces that stay in the cache
            self.matrix[start : start + 4096] = np.array(
                [column[start : start + 4096] for column in columns]
            ).T
        self.bin_of_row = steps // bins.width
        edges = np.searchsorted(self.bin_of_row, np.arange(bins.count + 1)).astype(np.int32)
        rows = np.arange(len(steps), dtype=np.int32)
        self._adder = csr_array((np.ones(len(steps)), rows, edges), shape=(bins.count, len(steps)))

    def binned(self, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Per-bin sums of `weights` times `values`, without forming the product row by row."""
        self._adder.data = weights
        return self._adder @ values


class Sums:
    """Weighted per-bin products of the regressors with each other and the target, made on demand.

    The target counts as the last column.
    """

    def __init__(self, regressors: Regressors, weights: np.ndarray, target: np.ndarray) -> None:
        self.regressors, self.bins, self.weights, self.target = regressors, regressors.bins, weights, target
        self._products: dict[int, np.ndarray] = {}
        self._moments: dict[int, np.ndarray] = {}
        self._projections: dict[tuple[int, Layout], np.ndarray] = {}
        self._blocks: dict[tuple[int, Layout, int, Layout], np.ndarray] = {}

    @cached_property
    def with_target(self) -> np.ndarray:
        """(bins, columns): each regressor times the target."""
        return self.regressors.binned(self.weights * self.target, self.regressors.matrix)

    @cached_property
    def squares(self) -> np.ndarray:
        """Each regressor's weighted sum of squares."""
        matrix = self.regressors.matrix
        return np.einsum("t,tp,tp->p", self.weights, matrix, matrix)

    def products(self, j: int) -> np.ndarray:
        """(bins, columns + 1): regressor `j` times every regressor, and the target."""
        if j not in self._products:
            weights = self.weights * self.regressors.columns[j]
            self._products[j] = products = np.empty((self.bins.count, len(self.regressors.columns) + 1))
            products[:, :-1] = self.regressors.binned(weights, self.regressors.matrix)
            products[:, -1] = self.with_target[:, j]
        return self._products[j]

    def moments(self, j: int) -> np.ndarray:
        if j not in self._moments:
            self._moments[j] = self.bins.moments(self.products(j))
        return self._moments[j]

    def projection(self, j: int, layout: Layout) -> np.ndarray:
        """(features, columns + 1): term `j`'s features against every plain regressor, and the target."""
        if (j, layout) not in self._projections:
            result = self.bins.tails(self.products(j), layout)
            if layout.waves:
                result = np.vstack([result, self.moments(j)[1 : layout.waves + 1]])
            self._projections[j, layout] = result
        return self._projections[j, layout]

    def block(self, j: int, rows: Layout, k: int, columns: Layout) -> np.ndarray:
        """The Gram block of term `j`'s features against term `k`'s."""
        if columns.size == 1:
            return self.projection(j, rows)[:, k : k + 1]
        if rows.size == 1 or j > k:
            return self.block(k, columns, j, rows).T
        key = j, rows, k, columns
        if key not in self._blocks:
            self._blocks[key] = self.bins.gram(self.products(j)[:, k], self.moments(j)[:, k], rows, columns)
        return self._blocks[key]
