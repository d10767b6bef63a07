"""The Gaussian posterior of many weights, worked out only in the directions that the rows inform.

Curves of several length scales overlap, and most of their wiggles are too small to show above the noise.
In those directions the posterior is the prior, and leaving them out makes the algebra several times smaller.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from causalgp.gp import linalg

Array = np.ndarray

# A direction is left out if its prior variance, summed over the rows, is under this share of the noise's.
_FAINT = 0.01
# Its squared score may be as large as the number of rows. This bounds the log evidence that can be lost.
_MOST_LOST = 2.0


@dataclass(frozen=True, eq=False)
class Design:
    """Features and values that have the sums of squares and products of `count` rows.

    The features come in `blocks`, within which they may overlap.
    """

    blocks: Sequence[Array]
    y: Array
    count: float

    @cached_property
    def grams(self) -> list[Array]:
        return [block.T @ block for block in self.blocks]

    @cached_property
    def spans(self) -> list[slice]:
        return spans([block.shape[1] for block in self.blocks])


def spans(sizes: Sequence[int]) -> list[slice]:
    """Consecutive slices of these sizes."""
    ends = np.cumsum(sizes).tolist()
    return [slice(end - size, end) for size, end in zip(sizes, ends)]


def by_block(blocks: Sequence[Array], right: Array) -> Array:
    """The block-diagonal matrix of these, times `right`."""
    parts = spans([block.shape[1] for block in blocks])
    return np.concatenate([block @ right[part] for block, part in zip(blocks, parts)])


def on_both_sides(blocks: Sequence[Array], symmetric: Array) -> Array:
    """B S B', for the block-diagonal matrix B of these."""
    return by_block(blocks, by_block(blocks, symmetric).T)


def exceeds(symmetric: Array, least: float) -> bool:
    """Whether it has eigenvalues, and all are over `least`. That is ten times quicker than finding them."""
    return bool(len(symmetric)) and not lapack.dpotrf(symmetric.T - least * np.eye(len(symmetric)).T)[1]


def pivoted_root(gram: Array, least: float = -1.0) -> Array:
    """R with few rows, and R'R short of `gram` by at most `least` on the diagonal, or else by rounding."""
    root, order, rank, _ = lapack.dpstrf(gram, tol=least)
    rank *= np.max(gram.diagonal(), initial=0) > least  # LAPACK takes a first pivot of any size
    return np.triu(root[:rank])[:, np.argsort(order)]


class Weights:
    """Weights are in units of their prior sd, which is `scale` times the noise's.

    Attributes:
        axes: For each block, the orthonormal directions that are kept. `spans` says where they stand.
        mean: Along those directions, the posterior mean times the noise's sd.
    """

    def __init__(self, design: Design, scale: Array) -> None:
        least, scales = min(_FAINT, 2 * _MOST_LOST / (design.count + 1)), [scale[s] for s in design.spans]
        self.axes = [main_axes(gram * s * s[:, None], least) for gram, s in zip(design.grams, scales)]
        self.spans = spans([axes.shape[1] for axes in self.axes])
        features = np.hstack([b @ (s[:, None] * a) for b, s, a in zip(design.blocks, scales, self.axes)])
        precision = features.T @ features
        np.fill_diagonal(precision, precision.diagonal() + 1)
        self._root = root = linalg.factorise(precision.T)  # in LAPACK's order
        self.mean = lapack.dpotrs(root, design.y @ features)[0] if len(root) else np.zeros(0)
        self.residuals = design.y - features @ self.mean
        self.log_det = 2 * np.log(root.diagonal()).sum()

    @cached_property
    def factor(self) -> Array:
        """A square root of the posterior covariance along the axes."""
        return lapack.dtrtri(self._root)[0] if len(self._root) else self._root

    def learned(self) -> Array:
        """The prior covariance less the posterior's."""
        upper = lapack.dlauum(self.factor)[0] if len(self._root) else self._root
        learned = -upper - upper.T
        np.fill_diagonal(learned, 1 - upper.diagonal())
        return learned


def main_axes(gram: Array, least: float) -> Array:
    """Orthonormal columns, across which `gram` has no more than about `least`."""
    root = pivoted_root(gram, least)
    return lapack.dorgqr(*lapack.dgeqrf(root.T)[:2])[0] if len(root) else root.T
