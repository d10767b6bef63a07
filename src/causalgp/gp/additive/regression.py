"""GP regression as a sum of terms: a line and curves for each input, and the interactions that earn a place.

Inputs and output are in standard units. The rows enter through a Gram matrix, so the cost is linear in them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from causalgp.gp.additive import priors
from causalgp.gp.additive.interactions import Screen, slope_by_neighbours
from causalgp.gp.additive.knots import Cells, Input, Term, features_of, weighted_gram
from causalgp.gp.additive.memory import Memory
from causalgp.gp.additive.variances import FEW, most_probable
from causalgp.gp.additive.weights import Design, Weights, by_block, main_axes, pivoted_root, spans

Array = np.ndarray

_BLOCK = 32_768  # rows whose features are held at once
_WIDE = 64  # features up to which neighbouring terms share a block


@dataclass(frozen=True, eq=False)
class Regression:
    """A Gaussian belief about the values at all terms' knots: `mean + factor @ standard normals`."""

    terms: tuple[Term, ...]
    mean: Array
    factor: Array
    variances: Array  # of the terms' parts and, last, of the noise
    residuals: Array
    evidence: float
    roughness: float  # the variance of an input's shorter curves, on average
    memory: Memory | None = None  # of the residuals

    @property
    def noise(self) -> float:
        return self.variances[-1]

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
        ends = zip(cells, self.offsets, self.offsets[1:])
        return sum((c.average(weights) @ self.factor[a:b] for c, a, b in ends), np.zeros((1, 1)))


@dataclass(frozen=True)
class Averages:
    """Noisy means of the function: y[i] over the points x[:][i], each worth `weight` ordinary rows."""

    x: Sequence[Array]
    y: Array
    weight: Array

    def over(self, term: Term) -> Array:
        """How much each mean, times the root of its weight, takes from each of a term's knots."""
        return np.sqrt(self.weight)[:, None] * Cells(term, self.x).average()


@dataclass(frozen=True)
class _Rows:
    """The data. A row's noise has variance 1 / weight, and `inflation` rows count as one."""

    x: Sequence[Array]
    y: Array
    weights: Array
    averages: Averages | None = None
    memory: Memory | None = None
    inflation: float = 1.0

    def blocks(self, terms: Sequence[Term]) -> Iterator[tuple[slice, list[Cells]]]:
        """Runs of rows, and where they fall among each term's knots."""
        for start in range(0, len(self.y), _BLOCK):
            rows = slice(start, start + _BLOCK)
            yield rows, [Cells(term, [column[rows] for column in self.x]) for term in terms]

    @property
    def count(self) -> float:
        return (len(self.y) + (len(self.averages.y) if self.averages else 0)) / self.inflation

    def table(self, terms: Sequence[Term]) -> tuple[Array, Array]:
        """Weighted features and values, or fewer rows with the same sums of products.

        The likelihood is tempered, so that slow noise isn't taken for curves.
        """
        root, width = np.sqrt(self.weights), sum(term.basis.shape[1] for term in terms)
        if len(root) < 2 * width:
            features = features_of([Cells(term, self.x) for term in terms], len(root))
            table = root[:, None] * np.column_stack([features, self.y])
        else:
            gram = np.zeros((width + 1, width + 1))
            for rows, cells in self.blocks(terms):
                y = self.weights[rows] * self.y[rows]
                gram[:-1, :-1] += weighted_gram(cells, self.weights[rows])
                gram[:, -1] += np.hstack(
                    [*(len(y) * c.average(y)[0] @ c.term.basis for c in cells), y @ self.y[rows]]
                )
            table = pivoted_root(gram)
        if more := self.averages:
            columns = [*(more.over(term) @ term.basis for term in terms), np.sqrt(more.weight) * more.y]
            table = np.vstack([table, np.column_stack(columns)])
        table /= np.sqrt(self.inflation)
        return table[:, :-1], table[:, -1]


def fit(
    inputs: Sequence[Input],
    x: Sequence[Array],
    y: Array,
    *,
    required: Sequence[Term] = (),
    causes: Sequence[int] = (),
    weights: Array | None = None,
    ordered: bool = False,
) -> Regression:
    """Fit the additive model, then add interactions one at a time while the evidence rises.

    `required` interactions are in from the start. The effects of the inputs numbered `causes` are guarded
    against the shrinkage of the others'. If the rows are `ordered` in time, their noise may have memory.
    """
    rows = _Rows(x, y, np.ones(len(y)) if weights is None else weights)
    found = _Fit([*additive(inputs), *required], rows)
    for _ in range(3 if ordered else 0):  # each fit leaves more of the slow noise in its residuals
        memory = Memory.of(found.residuals * np.sqrt(rows.weights), found.degrees if rows.memory else 1)
        if memory is None:
            break
        rows = replace(rows, memory=memory, inflation=memory.inflation(x))
        found = _Fit(found.terms, rows, found.variances)
    if len(y) <= 10 or len(inputs) < 2:
        return found.regression()
    screen = Screen(inputs, x, rows.weights / rows.inflation)
    found = _with_interactions(found, screen)
    if 0 < len(causes) < len(inputs):
        return _with_propensities(found, screen, causes)
    return found.regression()


def _with_interactions(found: "_Fit", screen: Screen) -> "_Fit":
    for _ in range(priors.MOST_INTERACTIONS):
        for term in screen.promising(found.terms, found.residuals / np.sqrt(found.noise)):
            larger = _Fit([*found.terms, term], found.rows, found.variances)
            if larger.evidence >= found.evidence + priors.EARNED:
                found = larger
                break
        else:
            break
    return found


def _with_propensities(found: "_Fit", screen: Screen, causes: Sequence[int]) -> Regression:
    """Refit with each cause's regression on the other inputs as one more feature.

    Whatever the prior shrinks away from a confounder's curve is credited to the cause. That can't happen
    along this feature, which is hardly shrunk (Hahn, Carvalho, Puelz and He, 2018).
    """
    rows, others = found.rows, [term for term in found.terms if not set(term.uses) & set(causes)]
    propensities = [_with_interactions(_Fit(others, replace(rows, y=rows.x[i])), screen) for i in causes]
    terms = {t.key: t for fit in (found, *propensities) for t in fit.terms}
    directions = []
    for fit in propensities:
        own = {t.key: part for t, part in zip(fit.terms, fit.by_term(fit.weights)) if t.uses}
        directions.append(np.concatenate([own.get(k, np.zeros(t.basis.shape[1])) for k, t in terms.items()]))
    model = _Fit(list(terms.values()), rows, found.variances, np.transpose(directions)).regression()
    # What both fits miss still confounds, and may bias each cause's slope.
    doubts = np.zeros((len(model.mean), len(causes)))
    details = [term for term in model.terms if term.detail and not set(term.uses) & set(causes)]
    for doubt, cause, fit in zip(doubts.T, causes, propensities):
        at = [term.uses for term in model.terms].index((cause,))
        bias = np.hypot.reduce(
            [0, *(slope_by_neighbours(t, rows.x, fit.residuals, model.residuals) for t in details)]
        )
        doubt[model.offsets[at] : model.offsets[at + 1]] = bias * model.terms[at].axes[0].knots
    return replace(model, factor=np.hstack([model.factor, doubts]))


def additive(inputs: Sequence[Input]) -> list[Term]:
    """A constant, and each input's own effect."""
    return [Term.of(uses, inputs) for uses in [(), *((i,) for i in range(len(inputs)))]]


def fit_terms(terms: Sequence[Term], x: Sequence[Array], y: Array) -> Regression:
    """Fit the variances of the given terms, and the posterior at those variances."""
    return _Fit(terms, _Rows(x, y, np.ones(len(y)))).regression()


def refit(model: Regression, x: Sequence[Array], y: Array, averages: Averages | None = None) -> Regression:
    """Fit a model's terms to data that are much like its own."""
    groups = sum(len(term.shapes) for term in model.terms)
    start = np.append(model.variances[:groups], model.noise) if len(model.residuals) >= FEW else None
    return _Fit(model.terms, _Rows(x, y, np.ones(len(y)), averages), start).regression()


def pool(models: Sequence[Regression]) -> Regression:
    """One belief from fits of the same terms to replicate data: their mean, and their scatter about it."""
    means = np.array([model.mean for model in models])
    scatter = (means - means.mean(0)).T / np.sqrt(len(models) - 1)
    factor = np.hstack([scatter, models[0].factor / np.sqrt(len(models))])
    return replace(models[0], mean=means.mean(0), factor=factor)


class _Fit:
    """The posterior of the terms' weights, at the most probable variances."""

    def __init__(
        self, terms: Sequence[Term], rows: _Rows, start: Array | None = None, directions: Array | None = None
    ) -> None:
        """Each column of `directions` combines the terms' features into a further one."""
        self.terms, self.rows, self._directions = tuple(terms), rows, directions
        features, y = rows.table(terms)
        # The priors assume an output of unit size, which a long tail or a surprising average would break.
        every = np.concatenate([rows.y, np.sqrt(a.weight) * a.y]) if (a := rows.averages) else rows.y
        self._size = max(float(np.mean(every**2)), 1.0) if len(every) else 1.0
        self._runs = _runs(terms)
        blocks = [features[:, s] for s in spans([sum(t.basis.shape[1] for t in run) for run in self._runs])]
        shapes = [(factor.shape[1], part) for term in terms for factor, part in term.shapes]
        if directions is not None:
            blocks.append(features @ directions)
            shapes += [(1, priors.PROPENSITY)] * directions.shape[1]
        design = Design([np.sqrt(self._size) * block for block in blocks], y, rows.count)
        widths, parts = zip(*shapes)
        self.variances, self.evidence = most_probable(design, widths, [*parts, priors.NOISE], start)
        self.noise, scale = self.variances[-1], np.sqrt(np.repeat(self.variances[:-1], widths))
        self._posterior = posterior = Weights(design, scale / np.sqrt(self.noise))
        self._scale, self._spans = np.sqrt(self._size) * scale, design.spans
        self.degrees = len(posterior.mean) - float((posterior.factor**2).sum())
        self._spare = max(rows.count - self.degrees, 1.0)
        self.weights = self._of_terms(posterior.mean[:, None])[:, 0] / np.sqrt(self.noise)
        self._mean = self._at_knots(self.weights)
        offsets = np.cumsum([0, *(term.size for term in terms)])
        fitted = sum(Cells(term, rows.x).read(self._mean, at) for term, at in zip(terms, offsets))
        self.residuals = (rows.y - fitted) * np.sqrt(rows.count / self._spare)

    def regression(self) -> Regression:
        terms, rows = self.terms, self.rows
        ends = np.cumsum([len(term.shapes) for term in terms])
        short = [self.variances[end - 2 : end].sum() for t, end in zip(terms, ends) if t.is_curve]
        roughness = float(np.mean(short)) if short else priors.USUAL_ROUGHNESS
        factor = self._of_terms(self._posterior.factor)
        if self._spare * rows.inflation > 20 and len(rows.y):
            factor = self._sandwich(factor)
        return Regression(
            terms,
            self._mean,
            np.hstack([self._at_knots(factor), block_diag(*self._uninformed(roughness))]),
            self.variances,
            self.residuals,
            self.evidence,
            roughness,
            rows.memory,
        )

    def by_term(self, weights: Array) -> list[Array]:
        return np.split(weights, np.cumsum([term.basis.shape[1] for term in self.terms])[:-1])

    def _at_knots(self, weights: Array) -> Array:
        return by_block([term.basis for term in self.terms], weights)

    def _of_terms(self, along: Array) -> Array:
        """The weights of the terms' features, for each column of values along the posterior's axes."""
        weights, directions = self._scale[:, None] * by_block(self._posterior.axes, along), self._directions
        if directions is None:
            return weights
        return weights[: len(directions)] + directions @ weights[len(directions) :]

    def _sandwich(self, factor: Array) -> Array:
        """The factor, corrected for noise that is uneven or has memory (White, 1980; Andrews, 1991)."""
        rows = self.rows
        squares = self.residuals**2 * rows.weights
        # A squared residual is a rough guide to its row's noise, so it is drawn a little to the average.
        excess = 0.8 * (squares - squares.mean()) / self.noise
        change = np.zeros((factor.shape[1], factor.shape[1]))
        for block, cells in rows.blocks(self.terms):
            weights = rows.weights[block]
            uneven = weights * (excess[block] - rows.inflation * bool(rows.memory))
            change += weighted_gram(cells, uneven, factor)
            if rows.memory:
                features = features_of(cells, len(weights)) @ factor
                change += rows.memory.covariance(np.sqrt(weights)[:, None] * features)
        values, vectors = np.linalg.eigh(change / (self.noise * rows.inflation**2))
        return factor @ (vectors * np.sqrt(np.maximum(1 + values, 0.2 / rows.inflation)))

    def _uninformed(self, roughness: float) -> Iterator[Array]:
        """For each block, a factor at its knots of the doubt that the rows leave as it was."""
        rows, size = self.rows, np.sqrt(priors.UNSEEN * roughness * self._size)
        least = 0.02 * min(self.noise, 1) / (np.max(rows.weights, initial=1) * (len(rows.y) + 1))
        for run, span, axes in zip(self._runs, self._spans, self._posterior.axes):
            prior = block_diag(*(term.basis for term in run)) * self._scale[span]
            factor = np.hstack([prior - prior @ axes @ axes.T, size * block_diag(*map(self._ripples, run))])
            yield factor @ main_axes(factor.T @ factor, least)

    def _ripples(self, term: Term) -> Array:
        """Further doubt where an input has no rows: the function needn't be as tame there as elsewhere."""
        rows = self.rows
        if not term.is_curve:
            return np.zeros((term.size, 0))
        counts = len(rows.y) * Cells(term, rows.x).average()[0] if len(rows.y) else np.zeros(term.size)
        if rows.averages:
            counts = counts + rows.averages.over(term).sum(0)
        return term.axes[0].ripples(counts)


def _runs(terms: Sequence[Term]) -> list[list[Term]]:
    """The terms in runs that make a block each, since a narrow block costs as much time as a wider one."""
    runs: list[list[Term]] = []
    for term in terms:
        if not runs or sum(each.basis.shape[1] for each in (*runs[-1], term)) > _WIDE:
            runs.append([])
        runs[-1].append(term)
    return runs
