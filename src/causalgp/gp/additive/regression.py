"""GP regression as a sum of terms: a line and curves for each input, and the interactions that earn a place.

Inputs and output are in standard units. The rows enter through a Gram matrix, so the cost is linear in them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, solve_triangular

from causalgp.gp.additive.knots import Cells, Input, Term
from causalgp.gp.additive.variances import Part, fit_variances

Array = np.ndarray

NOISE = Part(0.3, 4.0, least=1e-5)
USUAL_ROUGHNESS = 0.1
MOST_INTERACTIONS = 6
_MOST_CELLS = 1500
_SCREENED_ROWS = 4000
_UNSEEN = 0.6  # variance of the ripples beyond the data, as a share of the roughness within them
_EARNED = 3.0  # log evidence that an interaction must add


@dataclass(frozen=True, eq=False)
class Regression:
    """A Gaussian belief about the values at all terms' knots: `mean + factor @ standard normals`."""

    terms: tuple[Term, ...]
    mean: Array
    factor: Array
    noise: float
    residuals: Array
    evidence: float
    roughness: float  # the variance of an input's shorter curves, on average

    def cells(self, x: Sequence[Array]) -> list[Cells]:
        return [Cells(term, x) for term in self.terms]

    @cached_property
    def offsets(self) -> Array:
        """Where each term's knots start, and where the last one's end."""
        return np.cumsum([0, *(term.size for term in self.terms)])

    def predict(self, x: Sequence[Array]) -> Array:
        return sum((c.read(self.mean, at) for c, at in zip(self.cells(x), self.offsets)), np.zeros(1))

    def loadings(self, cells: list[Cells], weights: Array | None = None) -> Array:
        """How the weighted mean of the function over each row of points depends on the standard normals."""
        spans = zip(cells, self.offsets, self.offsets[1:])
        return sum((c.average(weights) @ self.factor[a:b] for c, a, b in spans), np.zeros((1, 1)))


@dataclass(frozen=True)
class Averages:
    """Noisy means of the function: y[i] over the points x[:][i], each worth `weight` ordinary rows."""

    x: Sequence[Array]
    y: Array
    weight: Array


def fit(inputs: Sequence[Input], x: Sequence[Array], y: Array) -> Regression:
    """Fit the additive model, then add interactions one at a time while the evidence rises."""
    terms = [Term.of(uses, inputs) for uses in [(), *((i,) for i in range(len(inputs)))]]
    model = fit_terms(terms, x, y)
    for _ in range(MOST_INTERACTIONS if len(y) > 10 else 0):
        if (term := _promising(model, inputs, x)) is None:
            break
        larger = fit_terms([*model.terms, term], x, y)
        if larger.evidence < model.evidence + _EARNED:
            break
        model = larger
    return model


def fit_terms(
    terms: Sequence[Term], x: Sequence[Array], y: Array, averages: Averages | None = None
) -> Regression:
    """Fit the variances of the given terms, and the posterior at those variances."""
    design = _design(terms, x, len(y))
    if averages is not None:
        root = np.sqrt(averages.weight)
        rows = [root[:, None] * Cells(term, averages.x).average() for term in terms]
        design = sparse.vstack([design, sparse.csr_array(np.hstack(rows))], format="csr")
        y = np.concatenate([y, root * averages.y])
    # The priors assume an output of unit size, which a long tail or a surprising average would break.
    size = max(float(np.mean(y**2)), 1.0) if len(y) else 1.0
    shapes = [shape for term in terms for shape in term.shapes]
    widths = [factor.shape[1] for factor, _ in shapes]
    basis = np.sqrt(size) * block_diag(*(np.hstack([f for f, _ in term.shapes]) for term in terms))
    features, targets = _compress(design, basis, y)
    rest = max(y @ y - targets @ targets, 0.0), len(y) - len(targets)
    factors = np.split(features, np.cumsum(widths)[:-1], axis=1)
    variances, evidence = fit_variances(factors, targets, [*(part for _, part in shapes), NOISE], rest)

    noise, scale = variances[-1], np.sqrt(np.repeat(variances[:-1], widths))
    features, basis = features * scale / np.sqrt(noise), basis * scale
    root = np.linalg.cholesky(np.eye(len(scale)) + features.T @ features)
    whitened = solve_triangular(root, features.T, lower=True)
    factor = solve_triangular(root, basis.T, lower=True).T
    mean = factor @ (whitened @ targets) / np.sqrt(noise)
    spare = max(len(y) - (whitened**2).sum(), 1.0)
    residuals = (y - design @ mean) * np.sqrt(len(y) / spare)
    ends = np.cumsum([len(term.shapes) for term in terms])
    short = [variances[end - 2 : end].sum() for term, end in zip(terms, ends) if len(term.shapes) > 2]
    roughness = float(np.mean(short)) if short else USUAL_ROUGHNESS
    if spare > 20:
        factor = _allow_uneven_noise(factor, design, residuals, noise)
    factor = np.hstack([factor, np.sqrt(_UNSEEN * roughness * size) * _unseen(terms, design.sum(0))])
    # Curves of different length scales overlap, so many directions carry next to no doubt.
    values, vectors = np.linalg.eigh(factor.T @ factor)
    factor = factor @ vectors[:, values > 0.02 * min(noise, 1) / (len(y) + 1)]
    return Regression(tuple(terms), mean, factor, noise, residuals, evidence, roughness)


def pool(models: Sequence[Regression]) -> Regression:
    """One belief from fits of the same terms to replicate data: their mean, and their scatter about it."""
    means = np.array([model.mean for model in models])
    scatter = (means - means.mean(0)).T / np.sqrt(len(models) - 1)
    factor = np.hstack([scatter, models[0].factor / np.sqrt(len(models))])
    return replace(models[0], mean=means.mean(0), factor=factor)


def _design(terms: Sequence[Term], x: Sequence[Array], rows: int) -> sparse.csr_array:
    return sparse.hstack([Cells(term, x).design(rows) for term in terms], format="csr")


def _compress(design: sparse.csr_array, basis: Array, y: Array) -> tuple[Array, Array]:
    """Features and targets with the same sufficient statistics, and no more rows than features."""
    if len(y) <= basis.shape[1]:
        return design @ basis, y
    values, vectors = np.linalg.eigh(basis.T @ ((design.T @ design) @ basis))
    kept = values > 1e-11 * values[-1]
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept].T
    return roots[:, None] * vectors, vectors @ (basis.T @ (design.T @ y)) / roots


def _allow_uneven_noise(factor: Array, design: sparse.csr_array, residuals: Array, noise: float) -> Array:
    """The sandwich correction: the fit is less sure where the residuals are large."""
    excess = 0.8 * (residuals**2 - np.mean(residuals**2)) / noise**2
    change = factor.T @ (design.T @ design.multiply(excess[:, None])).toarray() @ factor
    values, vectors = np.linalg.eigh(change)
    return factor @ (vectors * np.sqrt(np.maximum(1 + values, 0.2)))


def _unseen(terms: Sequence[Term], counts: Array) -> Array:
    """Further doubt where an input has no rows: the function needn't be as tame there as it was elsewhere."""
    each = np.split(counts, np.cumsum([term.size for term in terms])[:-1])
    return block_diag(
        *(t.axes[0].ripples(c) if len(t.shapes) > 2 else np.zeros((t.size, 1)) for t, c in zip(terms, each))
    )


def _promising(model: Regression, inputs: Sequence[Input], x: Sequence[Array]) -> Term | None:
    """The new interaction that best explains the residuals, if it is worth a refit."""
    present = [term.uses for term in model.terms]
    grown = {tuple(sorted({*uses, i})) for uses in present if len(uses) > 1 for i in range(len(inputs))}
    rows = slice(None, None, -(-len(model.residuals) // _SCREENED_ROWS))
    residuals, some = model.residuals[rows] / np.sqrt(model.noise), [column[rows] for column in x]
    best, most = None, 1.0
    for uses in sorted(grown.union(combinations(range(len(inputs)), 2)).difference(present)):
        term = Term.of(uses, inputs)
        if term.size <= _MOST_CELLS and (gain := _gain(term, some, residuals)) > most:
            best, most = term, gain
    return best


def _gain(term: Term, x: Sequence[Array], residuals: Array) -> float:
    """Log evidence that standardised residuals hold this interaction, beyond the inputs' own effects."""
    rows = len(residuals)
    singles = [Term((i,), (axis,)) for i, axis in zip(term.uses, term.axes)]
    own = _design(singles, x, rows).toarray()
    design, gains = Cells(term, x).design(rows), []
    for factor, _ in term.shapes:
        features = design @ factor
        features -= own @ np.linalg.solve(own.T @ own + 1e-3 * np.eye(own.shape[1]), own.T @ features)
        values, vectors = np.linalg.eigh(features.T @ features)
        fits = (residuals @ features @ vectors) ** 2
        for size in (0.01, 0.1, 1.0, 10.0):
            gains.append((size * fits / (1 + size * values) - np.log1p(size * values)).sum() / 2)
    return max(gains)
