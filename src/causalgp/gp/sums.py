"""Sufficient statistics of a weighted regression: the Gram matrix of any two blocks of features."""

from collections.abc import Hashable, Sequence
from copy import copy
from functools import cached_property, lru_cache
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array

from causalgp.gp.basis import Bins, Layout

PLAIN = Layout()  # of a constant coefficient
MOST_KEPT = 30_000_000  # numbers in the features that one fit keeps at hand


class Block(Hashable, Protocol):
    """A group of features that is a function of some columns.

    The commonest block, one column times a curve over time, is named by the column's number instead. Its
    features are never formed, since sums over time bins give its Gram blocks.
    """

    @property
    def inputs(self) -> tuple[Any, ...]:
        """The columns that it depends on. They stay in a regression for as long as it does."""

    def features(self, regressors: Any) -> np.ndarray:
        """(rows, features)"""


Key = Any  # a column's number, or a Block


def is_plain(key: Key, layout: Layout) -> bool:
    """Is the block just a column?"""
    return isinstance(key, int) and layout == PLAIN


@lru_cache(maxsize=4)
def _adder(edges: bytes) -> csr_array:
    """It adds up the rows between these edges."""
    bounds = np.frombuffer(edges, np.int32)
    return csr_array((np.ones(bounds[-1]), np.arange(bounds[-1], dtype=np.int32), bounds))


class Regressors:
    """Columns of regressors, the time bin of each row, and the link that each column is a term of.

    A link pays its log prior odds once, however many of its terms a regression has.
    """

    def __init__(
        self,
        columns: list[np.ndarray],
        steps: np.ndarray,
        bins: Bins,
        links: Sequence[int] | None = None,
        link_odds: Sequence[float] | None = None,
    ) -> None:
        self.columns, self.steps, self.bins = columns, steps, bins
        self.links = np.arange(len(columns)) if links is None else np.array(links)
        self.link_odds = np.zeros(len(columns)) if link_odds is None else np.array(link_odds)  # by column
        self.link_priors = list(zip(self.links.tolist(), self.link_odds.tolist()))
        self._features: dict[Block, np.ndarray] = {}

    @cached_property
    def bin_of_row(self) -> np.ndarray:
        return self.steps // self.bins.width

    @cached_property
    def _adder(self) -> csr_array:
        edges = self.bin_of_row.searchsorted(np.arange(self.bins.count + 1))
        return copy(_adder(edges.astype(np.int32).tobytes()))  # `binned` gives it weights

    @cached_property
    def matrix(self) -> np.ndarray:
        """(rows, columns)"""
        matrix = np.empty((len(self.steps), len(self.columns)))
        for rows in (slice(start, start + 4096) for start in range(0, len(matrix), 4096)):
            for j in range(0, len(self.columns), 16):  # transposed in pieces that stay in the cache
                matrix[rows, j : j + 16] = np.array([each[rows] for each in self.columns[j : j + 16]]).T
        return matrix

    def binned(self, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Per-bin sums of `weights` times `values`, without forming the product row by row."""
        self._adder.data = weights
        return self._adder @ values

    def against(self, values: np.ndarray, key: Key, layout: Layout) -> np.ndarray:
        """The products of one value a row with a block's features."""
        if not isinstance(key, int):
            return values.dot(self.features(key))
        if layout == PLAIN:
            return values.dot(self.columns[key])
        return self.bins.project(self.binned(values, self.columns[key]), layout)

    def features(self, block: Block) -> np.ndarray:
        features = self._features.pop(block, None)
        if features is None:
            features = block.features(self)
        while sum(kept.size for kept in self._features.values()) > MOST_KEPT:
            del self._features[next(iter(self._features))]
        self._features[block] = features
        return features


class Sums:
    """Weighted products of features with each other and the target, each taken once and on demand.

    The target counts as the last column.
    """

    def __init__(self, regressors: Regressors, weights: np.ndarray, target: np.ndarray) -> None:
        self.regressors, self.bins, self.weights, self.target = regressors, regressors.bins, weights, target
        self._products: dict[int, np.ndarray] = {}
        self._projections: dict[tuple[Key, Layout], np.ndarray] = {}
        self._blocks: dict[tuple[Key, Layout, Key, Layout], np.ndarray] = {}

    @cached_property
    def scores(self) -> np.ndarray:
        """Each regressor's weighted product with the target."""
        return (self.weights * self.target).dot(self.regressors.matrix)

    @cached_property
    def squares(self) -> np.ndarray:
        """Each regressor's weighted sum of squares."""
        matrix, total = self.regressors.matrix, np.zeros(len(self.regressors.columns))
        for start in range(0, len(matrix), 1024):  # in pieces that stay in the cache
            total += self.weights[start : start + 1024].dot(np.square(matrix[start : start + 1024]))
        return total

    def products(self, j: int) -> np.ndarray:
        """(bins, columns + 1): regressor `j` times every regressor, and the target."""
        if j not in self._products:
            weights = self.weights * self.regressors.columns[j]
            self._products[j] = products = np.empty((self.bins.count, len(self.regressors.columns) + 1))
            products[:, :-1] = self.regressors.binned(weights, self.regressors.matrix)
            products[:, -1] = np.bincount(self.regressors.bin_of_row, weights * self.target, self.bins.count)
        return self._products[j]

    def constants(self, columns: list[int]) -> np.ndarray:
        """`projection` of several plain regressors, in one pass over the rows."""
        if not columns:
            return np.empty((0, len(self.regressors.columns) + 1))
        found = self._against_all(np.array([self.regressors.columns[j] for j in columns]))
        self._projections |= {(j, PLAIN): found[i : i + 1] for i, j in enumerate(columns)}
        return found

    def _against_all(self, features: np.ndarray) -> np.ndarray:
        weighted, matrix = features * self.weights, self.regressors.matrix
        # A matrix product first copies the matrix, which costs as much as several products with a vector.
        few = len(features) <= 5 and matrix.size < 300_000
        products = (weighted[:, None] @ matrix)[:, 0] if few else matrix.T.dot(weighted.T).T
        return np.concatenate([products, weighted.dot(self.target)[:, None]], axis=1)

    def projection(self, key: Key, layout: Layout, columns: np.ndarray | None = None) -> np.ndarray:
        """(features, columns + 1): a block's features against every plain regressor, and the target.

        A curve that is only being weighed needs few of those `columns`.
        """
        if (result := self._projections.get((key, layout))) is None:
            if not isinstance(key, int):
                result = self._against_all(self.regressors.features(key).T)
            elif layout == PLAIN:
                result = self._against_all(self.regressors.columns[key][None])
            elif columns is None:
                result = self.bins.project(self.products(key), layout)
            else:
                return self.bins.project(self.products(key).take(columns, 1), layout)
            self._projections[key, layout] = result
        return result if columns is None else result[:, columns]

    def block(self, j: Key, rows: Layout, k: Key, columns: Layout) -> np.ndarray:
        """The Gram block of `j`'s features against `k`'s."""
        if is_plain(k, columns):
            return self.projection(j, rows)[:, k : k + 1]
        if (isinstance(k, int) and not isinstance(j, int)) or is_plain(j, rows):
            return self.block(k, columns, j, rows).T
        if (result := self._blocks.get((j, rows, k, columns))) is None:
            result = self._gram(j, rows, k, columns)
            self._blocks[k, columns, j, rows], self._blocks[j, rows, k, columns] = result.T, result
        return result

    def _gram(self, j: Key, rows: Layout, k: Key, columns: Layout) -> np.ndarray:
        regressors, bins = self.regressors, self.bins
        if isinstance(k, int):
            return bins.gram(self.products(j)[:, k].copy(), rows, columns)
        if not isinstance(j, int):
            return (regressors.features(j).T * self.weights) @ regressors.features(k)
        binned = regressors.binned(self.weights * regressors.columns[j], regressors.features(k))
        return bins.project(binned, rows)
