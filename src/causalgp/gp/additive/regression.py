"""GP regression as a sum of terms: a line and curves for each input, and the interactions that earn a place.

Inputs and output are in standard units. The rows enter through a Gram matrix, so the cost is linear in them.
"""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from causalgp.gp.additive import priors
from causalgp.gp.additive.interactions import Screen, slope_by_neighbours
from causalgp.gp.additive.knots import Cells, Input, Term, features_of, interpolation, weighted_gram
from causalgp.gp.additive.memory import Memory
from causalgp.gp.additive.variances import FEW, most_probable
from causalgp.gp.additive.weights import Design, by_block, exceeds, main_axes, pivoted_root, spans

Array = np.ndarray

_BLOCK = 32_768  # rows whose features are held at once
_WIDE = 64  # features up to which neighbouring terms share a block


@dataclass(frozen=True, eq=False)
class Regression:
    """A Gaussian belief about the values at all terms' knots: `mean` plus a linear map of standard normals.

    The map is `factor` and, beside it, the block-diagonal matrix of `unseen`: doubt that the rows leave.
    """

    terms: tuple[Term, ...]
    mean: Array
    factor: Array
    unseen: tuple[Array, ...]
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
        averages = [each.average(weights) for each in cells]
        at_knots = np.empty((max(map(len, averages)), len(self.mean)))
        for average, start, end in zip(averages, self.offsets, self.offsets[1:]):
            at_knots[:, start:end] = average
        return np.hstack([at_knots @ self.factor, by_block([each.T for each in self.unseen], at_knots.T).T])

    def departures(self, number: int, rng: np.random.Generator) -> Array:
        """Draws of the values at the knots, less their mean, one to a row."""
        seen, unseen = self.factor.shape[1], sum(each.shape[1] for each in self.unseen)
        normals = rng.standard_normal((number, seen + unseen))
        return normals[:, :seen] @ self.factor.T + by_block(self.unseen, normals[:, seen:].T).T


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

    def table(self, runs: Sequence[Sequence[Term]]) -> list[Array]:
        """Each run's weighted features, then the values; or fewer rows with the same sums of products."""
        root, widths = np.sqrt(self.weights)[:, None], [sum(t.basis.shape[1] for t in run) for run in runs]
        if len(root) < 2 * sum(widths):
            features = (features_of([Cells(term, self.x) for term in run], len(root)) for run in runs)
            table = [root * each for each in (*features, self.y[:, None])]
        else:
            gram = np.zeros((sum(widths) + 1,) * 2)
            for rows, cells in self.blocks([term for run in runs for term in run]):
                y = self.weights[rows] * self.y[rows]
                gram[:-1, :-1] += weighted_gram(cells, self.weights[rows])
                gram[:, -1] += np.hstack(
                    [*(len(y) * c.average(y)[0] @ c.term.basis for c in cells), y @ self.y[rows]]
                )
            table = np.hsplit(pivoted_root(gram), np.cumsum(widths))
        if more := self.averages:
            means = [np.hstack([more.over(term) @ term.basis for term in run]) for run in runs]
            table = list(map(np.vstack, zip(table, [*means, (np.sqrt(more.weight) * more.y)[:, None]])))
        return table


def fit(
    inputs: Sequence[Input],
    x: Sequence[Array],
    y: Array,
    *,
    required: Sequence[Term] = (),
    causes: Sequence[int] = (),
    confounders: Set[int] = frozenset(),
    weights: Array | None = None,
    ordered: bool = False,
) -> Regression:
    """Fit the additive model, then add interactions one at a time while the evidence rises.

    `required` interactions are in from the start. The effects of the inputs numbered `causes` are guarded
    against the shrinkage of the `confounders`'. If the rows are `ordered` in time, their noise may have
    memory.
    """
    rows = _Rows(x, y, np.ones(len(y)) if weights is None else weights)
    found = _Fit([*additive(inputs), *required], rows)
    for _ in range(3 if ordered else 0):  # each fit leaves more of the slow noise in its residuals
        memory = Memory.of(found.residuals * np.sqrt(rows.weights), found.degrees if rows.memory else 1)
        if memory is None:
            break
        inflation = memory.inflation(x)
        if rows.memory and np.isclose(inflation, rows.inflation, rtol=0.01):
            break
        rows = replace(rows, memory=memory, inflation=inflation)
        found = found.again(found.terms, rows)
    if len(y) <= 10 or len(inputs) < 2:
        return found.regression()
    screen = Screen(inputs, x, rows.weights / rows.inflation)
    found = _with_interactions(found, screen)
    if causes and confounders:
        return _with_propensities(found, screen, causes, confounders)
    return found.regression()


def _with_interactions(found: _Fit, screen: Screen) -> _Fit:
    for _ in range(priors.MOST_INTERACTIONS):
        for term, needed in screen.promising(found.terms, found.residuals / np.sqrt(found.noise)):
            larger = found.again([*found.terms, term], found.rows)
            if larger.evidence >= found.evidence + needed:
                found = larger
                break
        else:
            break
    return found


def _with_propensities(
    found: _Fit, screen: Screen, causes: Sequence[int], confounders: Set[int]
) -> Regression:
    """Refit with each cause's regression on the confounders as one more feature.

    Whatever the prior shrinks away from a confounder's curve is credited to the cause. That can't happen
    along this feature, which is hardly shrunk (Hahn, Carvalho, Puelz and He, 2018).
    """
    rows, others = found.rows, [term for term in found.terms if confounders >= set(term.uses)]
    propensities = [_with_interactions(_Fit(others, replace(rows, y=rows.x[i])), screen) for i in causes]
    terms = {t.key: t for fit in (found, *propensities) for t in fit.terms}
    directions = []
    for fit in propensities:
        own = {t.key: part for t, part in zip(fit.terms, fit.by_term(fit.weights)) if t.uses}
        directions.append(np.concatenate([own.get(k, np.zeros(t.basis.shape[1])) for k, t in terms.items()]))
    model = found.again(list(terms.values()), rows, np.transpose(directions)).regression()
    # What both fits miss still confounds. What neighbours show of it is taken off each cause's slope, as far
    # as it stands out from chance. They show about half, so as much again is in doubt, and twice its error.
    mean, doubts = model.mean.copy(), np.zeros((len(model.mean), len(causes)))
    details = [term for term in model.terms if term.detail and confounders >= set(term.uses)]
    for doubt, cause, fit in zip(doubts.T, causes, propensities):
        at = [term.uses for term in model.terms].index((cause,))
        knots, line = slice(*model.offsets[at : at + 2]), model.terms[at].axes[0].knots
        biases = [slope_by_neighbours(term, rows.x, fit.residuals, model.residuals) for term in details]
        mean[knots] -= line * sum(bias - sd**2 / bias for bias, sd in biases if abs(bias) > sd)
        doubt[knots] = line * np.linalg.norm([(bias, 2 * sd) for bias, sd in biases])
    return replace(model, mean=mean, factor=np.hstack([model.factor, doubts]))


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
    own, *unseen = (each / np.sqrt(len(models)) for each in (models[0].factor, *models[0].unseen))
    return replace(models[0], mean=means.mean(0), factor=np.hstack([scatter, own]), unseen=tuple(unseen))


class _Fit:
    """The posterior of the terms' weights, at the most probable variances."""

    def __init__(
        self,
        terms: Sequence[Term],
        rows: _Rows,
        start: Array | None = None,
        directions: Array | None = None,
        table: list[Array] | None = None,
    ) -> None:
        """Each column of `directions` combines the terms' features into a further one."""
        self.terms, self.rows, self._directions, self._runs = tuple(terms), rows, directions, _runs(terms)
        *blocks, y = self._table = table or rows.table(self._runs)
        shapes = [(factor.shape[1], part) for term in terms for factor, part in term.shapes]
        if directions is not None:
            parts = spans([block.shape[1] for block in blocks])
            blocks.append(np.sum([block @ directions[part] for block, part in zip(blocks, parts)], axis=0))
            shapes += [(1, priors.PROPENSITY)] * directions.shape[1]
        # The priors assume an output of unit size, which a long tail or a surprising average would break.
        every = np.concatenate([rows.y, np.sqrt(a.weight) * a.y]) if (a := rows.averages) else rows.y
        self._size = max(float(np.mean(every**2)), 1.0) if len(every) else 1.0
        # The likelihood is tempered, so that slow noise isn't taken for curves.
        unit = np.sqrt(self._size / rows.inflation)
        design = Design([unit * block for block in blocks], y[:, 0] / np.sqrt(rows.inflation), rows.count)
        widths, groups = zip(*shapes)
        self.variances, self.evidence, posterior = most_probable(
            design, widths, [*groups, priors.NOISE], start
        )
        self.noise, scale = self.variances[-1], np.sqrt(np.repeat(self.variances[:-1], widths))
        self._posterior, self._scale, self._spans = posterior, np.sqrt(self._size) * scale, design.spans
        self.degrees = len(posterior.mean) - float((posterior.factor**2).sum())
        self._spare = max(rows.count - self.degrees, 1.0)
        weights = self._scale * by_block(posterior.axes, posterior.mean) / np.sqrt(self.noise)
        if directions is not None:
            weights = weights[: len(directions)] + directions @ weights[len(directions) :]
        self.weights, self._mean = weights, self._at_knots(weights)
        offsets, fitted = np.cumsum([0, *(term.size for term in terms)]), np.zeros(len(rows.y))
        for block, cells in rows.blocks(terms):
            fitted[block] = sum(each.read(self._mean, at) for each, at in zip(cells, offsets))
        self.residuals = (rows.y - fitted) * np.sqrt(rows.count / self._spare)

    def again(self, terms: Sequence[Term], rows: _Rows, directions: Array | None = None) -> _Fit:
        """A fit that goes on from this one, to the same values with these terms or more."""
        table = self._table if len(terms) == len(self.terms) else None
        return _Fit(terms, rows, self.variances, directions, table)

    def regression(self) -> Regression:
        terms, rows = self.terms, self.rows
        ends = np.cumsum([len(term.shapes) for term in terms])
        short = [self.variances[end - 2 : end].sum() for t, end in zip(terms, ends) if t.is_curve]
        roughness = float(np.mean(short)) if short else priors.USUAL_ROUGHNESS
        along = self._posterior.factor
        if self._spare * rows.inflation > 20 and len(rows.y):
            along = along @ self._sandwich(self._functions(along))
        return Regression(
            terms,
            self._mean,
            self._functions(along),
            tuple(self._uninformed(roughness)),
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

    @cached_property
    def _priors(self) -> list[Array]:
        """For each run, a square root of the prior at its knots."""
        bases = ([term.basis for term in run] for run in self._runs)
        return [by_block(each, np.diag(self._scale[span])) for each, span in zip(bases, self._spans)]

    def _functions(self, along: Array) -> Array:
        """At the knots, the function of each column of values along the posterior's axes."""
        axes, directions = self._posterior.axes, self._directions
        functions = by_block([prior @ each for prior, each in zip(self._priors, axes)], along)
        if directions is not None:
            further = self._at_knots(directions) * self._scale[len(directions) :] @ axes[-1]
            functions += further @ along[self._posterior.spans[-1]]
        return functions

    def _sandwich(self, factor: Array) -> Array:
        """The factor's correction for noise that is uneven or has memory (White, 1980; Andrews, 1991)."""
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
                features = interpolation(cells, len(weights), np.sqrt(weights)) @ factor
                change += rows.memory.covariance(features.astype(np.float32))  # ample, and twice as quick
        covariance = np.eye(len(change)) + change / (self.noise * rows.inflation**2)
        if exceeds(covariance, least := 0.2 / rows.inflation):
            return np.linalg.cholesky(covariance)
        values, vectors = np.linalg.eigh(covariance)
        return vectors * np.sqrt(np.maximum(values, least))

    def _uninformed(self, roughness: float) -> Iterator[Array]:
        """For each run, a factor at its knots of the doubt that the rows leave as it was."""
        rows, size = self.rows, np.sqrt(priors.UNSEEN * roughness * self._size)
        least = 0.02 * min(self.noise, 1) / (np.max(rows.weights, initial=1) * (len(rows.y) + 1))
        for run, prior, axes in zip(self._runs, self._priors, self._posterior.axes):
            ripples = list(map(self._ripples, run))
            sizes = size * np.eye(sum(each.shape[1] for each in ripples))
            factor = np.hstack([prior - prior @ axes @ axes.T, by_block(ripples, sizes)])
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
