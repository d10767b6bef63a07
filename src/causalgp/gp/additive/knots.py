"""Functions held as values at knots and interpolated between them.

Evaluating such a function, or averaging its features over many points, is a table look-up whose cost
doesn't depend on how wiggly it is (structured kernel interpolation: Wilson and Nickisch, 2015).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product

import numpy as np
lazy from scipy.sparse import csr_array

from causalgp.gp.additive import priors
from causalgp.gp.additive.variances import Part, square_root
from causalgp.gp.additive.weights import on_both_sides

Array = np.ndarray

_MOST_LEVELS = 30
_QUANTILES = 25
_SPARSE_COST = 25  # of one product in a sparse matrix, against one in a dense matrix
_BEYOND = np.array([0.15, 0.3, 0.5, 0.75, 1, 1.4, 2, 3, 5, 10, 1000])


@dataclass(frozen=True, eq=False)
class Axis:
    """The knots of one input, in standard units. At each of `levels` the function may take its own step.

    On an axis for detail, `ranks` run from 0 to 1 with the share of the rows below each knot.
    """

    knots: Array
    levels: tuple[float, ...] = ()
    ranks: Array | None = None

    def locate(self, x: Array) -> tuple[Array, Array]:
        """The knot below each x, and the share of the way to the next."""
        below = np.searchsorted(self.knots[1:-1], x, side="right")
        return below, ((x - self.knots.take(below)) / self.gaps.take(below)).clip(0, 1)

    def rank(self, x: Array) -> Array:
        assert self.ranks is not None
        return np.interp(x, self.knots, self.ranks)

    @cached_property
    def gaps(self) -> Array:
        return np.diff(self.knots)

    def curve(self, scale: float) -> Array:
        """A square root of the squared-exponential kernel at the knots."""
        return square_root(self._kernel(scale), 4e-3)

    def ripples(self, counts: Array) -> Array:
        """A square root of a kernel that fades out among the data, given the rows at each knot."""
        nearness, ripples = self._ripples
        return ripples / np.sqrt(1 + (nearness @ counts) ** 2)[:, None]

    @cached_property
    def _ripples(self) -> tuple[Array, Array]:
        return self._kernel(0.4), self.curve(0.6)

    def _kernel(self, scale: float) -> Array:
        return np.exp(-0.5 * (np.subtract.outer(self.knots, self.knots) / scale) ** 2)

    @cached_property
    def joint_curve(self) -> Array:
        """The input's factor in the curved part of an interaction."""
        return self.curve(priors.INTERACTION_SCALE)

    @cached_property
    def details(self) -> list[Array]:
        """The input's factors in the detail of an interaction."""
        return [] if self.ranks is None else [Axis(self.ranks).curve(scale) for scale in priors.DETAIL_SCALES]

    @cached_property
    def shapes(self) -> list[tuple[Array, Part]]:
        """The parts of a function of this input alone: a line, and curves of several length scales."""
        curves = [(self.curve(scale), part) for scale, part in priors.SCALES]
        if self.levels:
            steps = [np.interp(self.knots, self.levels, row) for row in np.eye(len(self.levels))]
            curves.insert(0, (np.transpose(steps), priors.STEPS))
        return [(self.knots[:, None], priors.LINE), *(curves if len(self.knots) > 2 else [])]


@dataclass(frozen=True, eq=False)
class Input:
    """Fine knots for an input's own effect, coarse ones for interactions, and quantiles for detail."""

    fine: Axis
    coarse: Axis
    ranked: Axis

    @classmethod
    def spanning(
        cls, values: Array, span: tuple[float, float], focus: tuple[float, float] | None = None
    ) -> Input:
        """Knots that are dense among the values and in `focus`, cover `span`, and thin out beyond."""
        low, high = span

        def axis(even: int, quantiles: int, gap: float, beyond: Array) -> Axis:
            wanted = np.linspace(low, high, even)
            if focus is not None:
                wanted = np.union1d(wanted, np.linspace(*focus, even * 3 // 2))
            if len(values):
                wanted = np.union1d(wanted, np.quantile(values, np.linspace(0, 1, quantiles)))
            knots = [wanted[0]]
            for knot in wanted[1:]:
                if knot - knots[-1] >= gap:
                    knots.append(knot)
            return Axis(np.concatenate([low - beyond[::-1], knots, high + beyond]))

        fine = axis(56, _QUANTILES, 0.08, _BEYOND)
        if len(levels := _crowded_levels(values)):
            apart = np.abs(fine.knots[:, None] - levels).min(1) > 0.04
            fine = Axis(np.union1d(fine.knots[apart], levels), tuple(levels))
        coarse = axis(6, 8, 0.5, _BEYOND[-1:])
        return cls(fine, coarse, _ranked(values, coarse.knots[[0, -1]]))

    @classmethod
    def two_valued(cls, low: float, high: float) -> Input:
        axis = Axis(np.array([low, high]), ranks=np.array([0.0, 1.0]))
        return cls(axis, axis, axis)


def _ranked(values: Array, ends: Array) -> Axis:
    even = np.linspace(0, 1, _QUANTILES)
    # The outer shares of the rows stretch furthest, so they get more knots: halfway to Chebyshev's spacing.
    shares = (even + np.sin(even * np.pi / 2) ** 2) / 2
    knots, tied = np.unique(np.quantile(values if len(values) else 0, shares).round(6), return_inverse=True)
    ranks = np.bincount(tied, even) / np.bincount(tied)
    return Axis(np.r_[ends[0], knots, ends[1]], ranks=np.pad(ranks, 1, "edge"))


def _crowded_levels(values: Array) -> Array:
    """The few values of an input, if some are too close for any curve to tell apart, as in a dose ladder."""
    levels = np.unique(values.round(9))
    few = 2 < len(levels) <= min(_MOST_LEVELS, len(values) / 3)
    return levels if few and np.diff(levels).min() < priors.SCALES[-1][0] else levels[:0]


@dataclass(frozen=True, eq=False)
class Term:
    """A function of the inputs numbered `uses`, held on the product of their knots.

    A `modifier` is its first input times a small function of its second. A `detail` is the fine part of an
    interaction.
    """

    uses: tuple[int, ...]
    axes: tuple[Axis, ...]
    modifier: bool = False
    detail: bool = False

    @classmethod
    def of(cls, uses: tuple[int, ...], inputs: Sequence[Input]) -> Term:
        return cls(uses, tuple(inputs[i].fine if len(uses) == 1 else inputs[i].coarse for i in uses))

    @classmethod
    def modifying(cls, cause: int, other: int, inputs: Sequence[Input]) -> Term:
        knots = inputs[cause].coarse.knots
        ends = Axis(knots[[0, -1]], tuple(knots) if len(knots) == 2 else ())
        return cls((cause, other), (ends, inputs[other].coarse), True)

    @classmethod
    def detailing(cls, uses: tuple[int, ...], inputs: Sequence[Input]) -> Term:
        return cls(uses, tuple(inputs[i].ranked for i in uses), detail=True)

    @property
    def key(self) -> tuple[tuple[int, ...], bool, bool]:
        return self.uses, self.modifier, self.detail

    @property
    def is_curve(self) -> bool:
        """Whether it is the own effect of an input with more than two values."""
        return len(self.axes) == 1 and self.size > 2

    @cached_property
    def basis(self) -> Array:
        """The values of its features at the knots."""
        return np.hstack([factor for factor, _ in self.shapes])

    @cached_property
    def size(self) -> int:
        return int(np.prod([len(axis.knots) for axis in self.axes]))

    @cached_property
    def shapes(self) -> list[tuple[Array, Part]]:
        """Square roots of the parts of its prior, each with the prior of its variance."""
        if len(self.axes) == 1:
            return self.axes[0].shapes
        if self.detail:
            return [(_product(curves), priors.DETAIL) for curves in zip(*(a.details for a in self.axes))]
        one: Array = np.ones((1, 1))
        lines = reduce(np.kron, [axis.knots[:, None] for axis in self.axes], one)
        if not self.axes:
            return [(lines, priors.CONSTANT)]
        if self.modifier:
            cause, other = self.axes
            curved = [(np.kron(cause.knots[:, None], other.joint_curve), priors.CURVED_MODIFIER)]
            if cause.levels:
                own = [(other.curve(scale), part) for scale, part in priors.LEVEL_SCALES]
                curved = [
                    (np.kron(level[:, None], curve), part) for curve, part in own for level in np.eye(2)
                ]
            return [(lines, priors.MODIFIER), *(curved if len(other.knots) > 2 else [])]
        curves = _product([axis.joint_curve for axis in self.axes])
        return [(lines, priors.INTERACTION), (curves, priors.INTERACTION)]


def _product(factors: Sequence[Array]) -> Array:
    """A square root of the product of kernels, from theirs, without its faintest directions."""
    product = reduce(np.kron, factors)
    return product[:, (product**2).sum(0) > 1e-2]


class Cells:
    """Where some points fall among a term's knots. The arrays of `x` broadcast against each other."""

    def __init__(self, term: Term, x: Sequence[Array]) -> None:
        self.term = term
        self._places = [axis.locate(x[i]) for i, axis in zip(term.uses, term.axes)]

    def corners(self, along: int | None = None) -> Iterator[tuple[Array, Array]]:
        """The index and weight of each surrounding knot; with `along`, the weights of that derivative."""
        sides: list[Sequence[tuple[Array, Array]]] = [
            ((below, -1 / axis.gaps[below]), (below + 1, 1 / axis.gaps[below]))
            if k == along
            else ((below, 1 - share), (below + 1, share))
            for k, ((below, share), axis) in enumerate(zip(self._places, self.term.axes))
        ]
        for corner in product(*sides or [[(np.zeros(1, int), np.ones(1))]]):
            index, weight = corner[0]
            for (place, part), axis in zip(corner[1:], self.term.axes[1:]):
                index, weight = index * len(axis.knots) + place, weight * part
            yield index, weight

    def read(self, table: Array, offset: Array | int = 0, along: int | None = None) -> Array:
        """The function whose values at the knots start at `offset` in `table`."""
        if len(self._places) == 1:
            (below, share), gaps = self._places[0], self.term.axes[0].gaps
            left = table.take(index := below + offset)
            rise = table.take(index + 1) - left
            return left + share * rise if along is None else rise / gaps.take(below)
        return reduce(np.add, (table.take(index + offset) * weight for index, weight in self.corners(along)))

    def average(self, weights: Array | None = None) -> Array:
        """The features' weighted mean over the points' last axis: (rows, knots)."""
        total = np.zeros((1, self.term.size))
        for index, weight in self.corners():
            weight = np.atleast_2d(weight if weights is None else weight * weights)
            rows, points = weight.shape
            flat = index + self.term.size * np.arange(rows)[:, None]
            if flat.shape[1] < points:
                weight = weight.sum(1)
            sums = np.bincount(flat.ravel(), weight.ravel(), rows * self.term.size)
            total = total + sums.reshape(rows, -1) / points
        return total

    def features(self, basis: Array, rows: int) -> Array:
        """Functions, given by their values at the knots, at `rows` points: (rows, functions)."""
        total = reduce(np.add, (basis[index] * weight[:, None] for index, weight in self.corners()))
        return np.broadcast_to(total, (rows, basis.shape[1]))


def features_of(cells: Sequence[Cells], rows: int) -> Array:
    """The features of several terms, side by side, with one point to a row."""
    return np.hstack([each.features(each.term.basis, rows) for each in cells])


def interpolation(cells: Sequence[Cells], rows: int, weights: Array | float = 1.0) -> csr_array:
    """(rows, knots): what each point takes from the knots of several terms, times its weight."""
    offsets = np.cumsum([0, *(each.term.size for each in cells)])
    corners = [(index + at, share) for each, at in zip(cells, offsets) for index, share in each.corners()]
    index, shares = np.empty((rows, len(corners)), np.int32), np.empty((rows, len(corners)))
    for k, (place, share) in enumerate(corners):
        index[:, k], shares[:, k] = place, share * weights
    starts = np.arange(0, index.size + 1, len(corners), dtype=np.int32)
    return csr_array((shares.ravel(), index.ravel(), starts), (rows, offsets[-1]))


def weighted_gram(cells: Sequence[Cells], weights: Array, functions: Array | None = None) -> Array:
    """F' diag(weights) F, for the terms' features or for other `functions`, given at all their knots.

    A row touches few knots, so many rows are summed there first.
    """
    rows, bases = len(weights), [each.term.basis.T for each in cells]
    width = sum(map(len, bases)) if functions is None else functions.shape[1]
    touched = sum(2 ** len(each.term.axes) for each in cells)
    if rows < 4 * width or _SPARSE_COST * touched**2 > width**2:
        features = features_of(cells, rows) if functions is None else interpolation(cells, rows) @ functions
        return features.T @ (features if (weights == 1).all() else features * weights[:, None])
    plain = interpolation(cells, rows)
    weighted = plain.copy()
    weighted.data *= np.repeat(weights, touched)
    gram = (plain.T @ weighted).toarray()
    return on_both_sides(bases, gram) if functions is None else functions.T @ gram @ functions
