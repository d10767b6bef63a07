"""Which interaction of inputs best explains a regression's residuals."""

from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import islice
from operator import itemgetter

import numpy as np
lazy from scipy.spatial import KDTree

from causalgp.gp.additive import priors
from causalgp.gp.additive.knots import Cells, Input, Term
from causalgp.gp.linalg import log_bayes_factor

Array = np.ndarray

_MOST_CELLS = 1500
_SCREENED_ROWS = 4000
_SHORTLIST = 4
_WAVES = 8  # of each input, by which pairs are screened for detail
_REFIT_ADDS = 2.0  # log evidence that a candidate may gain beyond its score, once all is fitted again
_SIZES = np.array([0.01, 0.1, 1.0, 10.0])[:, None]  # variances to try, as multiples of the noise's


class Screen:
    """Scores every candidate roughly, in a few matrix products, and the best of them exactly."""

    def __init__(self, inputs: Sequence[Input], x: Sequence[Array], weights: Array) -> None:
        self._inputs, self._rows = inputs, slice(None, None, -(-len(weights) // _SCREENED_ROWS))
        self._x, self._root = [column[self._rows] for column in x], np.sqrt(weights[self._rows])[:, None]
        self._term = cache(lambda uses: Term.of(uses, inputs))
        self._own = [self._main_effect(i) for i in range(len(inputs))]

    def promising(self, terms: Sequence[Term], residuals: Array) -> Iterator[tuple[Term, float]]:
        """The new interaction and the new detail that are worth a refit, if any, the better first.

        Each comes with the log evidence that it must add. Residuals are in units of the noise's sd.
        """
        residuals = residuals[self._rows] * self._root[:, 0]
        present = [term.uses for term in terms if term.uses and not (term.modifier or term.detail)]
        ranked = self._ranked(present, residuals)
        shortlist = islice((term for term in map(self._term, ranked) if term.size <= _MOST_CELLS), _SHORTLIST)
        smooth = [(term, _needed(ranked)) for term in shortlist]
        detailed = [term.uses for term in terms if term.detail]
        pairs = [uses for uses in self._patterned(present, residuals) if uses not in (*present, *detailed)]
        # A fine pattern needn't have a smooth part by which it could be found.
        fine = [(Term.detailing(uses, self._inputs), _needed(pairs)) for uses in pairs[:1]]
        fine += [
            (Term.detailing(uses, self._inputs), priors.EARNED)
            for uses in present
            if len(uses) == 2 and uses not in detailed
        ]
        leaders = [
            max(((gain(term, residuals) - needed, term, needed) for term, needed in kind), key=itemgetter(0))
            for kind, gain in ((smooth, self._gain), (fine, self._gain_of_detail))
            if kind
        ]
        leaders.sort(key=itemgetter(0), reverse=True)
        return ((term, needed) for surplus, term, needed in leaders if surplus > -_REFIT_ADDS)

    def _ranked(self, present: Sequence[tuple[int, ...]], residuals: Array) -> list[tuple[int, ...]]:
        """The inputs of each possible new interaction, in the order of their rough scores."""
        own = np.hstack(self._own)
        owner = np.repeat(np.arange(len(self._own)), [each.shape[1] for each in self._own])
        used = {i for uses in present for i in uses}
        rough: dict[tuple[int, ...], float] = {}
        for uses in present:
            base = reduce(_products, (self._own[i] for i in uses)) * self._root
            fits, norms = ((base * residuals[:, None]).T @ own) ** 2, (base**2).T @ own**2
            gains = [
                np.bincount(owner, log_bayes_factor(norms, fits, size).sum(0), len(self._own))
                for size in _SIZES
            ]
            for i, gain in enumerate(np.max(gains, axis=0)):
                if i in used and i not in uses and (grown := tuple(sorted((*uses, i)))) not in present:
                    rough[grown] = max(gain, rough.get(grown, gain))
        return sorted(rough, key=lambda uses: -rough[uses])

    def _patterned(self, present: Sequence[tuple[int, ...]], residuals: Array) -> list[tuple[int, ...]]:
        """The pairs of inputs, by how much of the residuals the products of their waves explain."""
        inputs = [i for i, *more in present if not more and len(self._inputs[i].ranked.knots) > _WAVES]
        if len(inputs) < 2:
            return []
        ranks = np.column_stack([self._inputs[i].ranked.rank(self._x[i]) for i in inputs])
        waves = np.cos(np.pi * ranks[:, :, None] * np.arange(1, _WAVES + 1)).reshape(len(ranks), -1)
        weighted = waves.T * (residuals * self._root[:, 0])
        squares = (weighted @ waves) ** 2 / (weighted**2 @ waves**2 + 1e-9)
        scores = squares.reshape(len(inputs), _WAVES, -1, _WAVES).sum((1, 3))
        first, second = np.triu_indices(len(inputs), 1)
        return [(inputs[first[k]], inputs[second[k]]) for k in np.argsort(-scores[first, second])]

    def _main_effect(self, i: int) -> Array:
        """Centred, uncorrelated features of one input: its line and its smooth curves."""
        axis = self._inputs[i].coarse
        basis = np.column_stack([axis.knots, axis.joint_curve])
        features = Cells(Term((i,), (axis,)), self._x).features(basis, len(self._root))
        left, sizes, _ = np.linalg.svd(features - features.mean(0), full_matrices=False)
        return (left * sizes)[:, sizes**2 > 0.005 * len(left)]

    def _gain(self, term: Term, residuals: Array) -> float:
        """Log evidence that the residuals hold this interaction, beyond the inputs' own effects."""
        singles = [Cells(Term((i,), (axis,)), self._x) for i, axis in zip(term.uses, term.axes)]
        rows = len(residuals)
        own = np.hstack([cells.features(np.eye(cells.term.size), rows) for cells in singles]) * self._root
        cells, gains = Cells(term, self._x), []
        for factor, _ in term.shapes:
            features = cells.features(factor, rows) * self._root
            features -= own @ np.linalg.solve(own.T @ own + 1e-3 * np.eye(own.shape[1]), own.T @ features)
            values, vectors = np.linalg.eigh(features.T @ features)
            gains.append(log_bayes_factor(values, (residuals @ features @ vectors) ** 2, _SIZES).sum(1).max())
        return max(gains)

    def _gain_of_detail(self, term: Term, residuals: Array) -> float:
        """Ranks spread evenly, so a detail's features are nearly uncorrelated, and their gains add."""
        singles = [Cells(Term((i,), (axis,)), self._x) for i, axis in zip(term.uses, term.axes)]
        gains = []
        for factors in zip(*(axis.details for axis in term.axes)):
            first, second = (cells.features(f, len(residuals)) for cells, f in zip(singles, factors))
            first = first * self._root
            fits, norms = ((first.T * residuals) @ second) ** 2, first.T**2 @ second**2
            gains.append(log_bayes_factor(norms.ravel(), fits.ravel(), _SIZES).sum(1).max())
        return max(gains)


def _needed(candidates: Sequence[object]) -> float:
    """Of many candidates some look good by chance, so they share one prior chance between them."""
    return max(priors.EARNED, np.log(max(len(candidates), 1)))


def slope_by_neighbours(
    detail: Term, x: Sequence[Array], cause: Array, outcome: Array
) -> tuple[float, float]:
    """The slope that one set of residuals gains on another from what is finer than a detail, and its sd.

    Neighbours share that, and not their noise, so each row's outcome is paired with its neighbour's cause.
    """
    ranks = np.column_stack([axis.rank(x[i]) for i, axis in zip(detail.uses, detail.axes)])
    ranks += np.random.default_rng(0).random(ranks.shape) * 1e-6  # ties would all pick one neighbour
    nearest = KDTree(ranks).query(ranks, 2)[1][:, 1]
    pairs = np.unique(np.sort([np.arange(len(ranks)), nearest], axis=0), axis=1)
    products = (outcome[pairs] * cause[pairs[::-1]]).ravel() * len(cause) / max(cause @ cause, 1.0)
    return float(products.mean()), float(products.std() / np.sqrt(len(products)))


def _products(a: Array, b: Array) -> Array:
    return (a[:, :, None] * b[:, None]).reshape(len(a), -1)
