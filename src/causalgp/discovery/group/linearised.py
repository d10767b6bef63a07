"""A subject's equations in the group's order, each as a weighted regression with constant coefficients.

What the subject's fit makes of changing coefficients, bends and hidden influences is taken out of the
target. Every candidate then has an average strength in every subject, whether the fit kept it or not.
For a yes/no series or a count, the regression is one step of Fisher scoring from the subject's fit, and its
coefficients are in log odds or log rates.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from causalgp.analysis.edges import chances
from causalgp.discovery.design import Design
from causalgp.discovery.equations.columns import Filter, columns_of, taps_of
from causalgp.discovery.group.records import Record
from causalgp.gp.likelihoods.discrete import Discrete
from causalgp.gp.likelihoods.student import Noise, fit_noise
from causalgp.gp.regression import Regression
from causalgp.scm.equation import Equation
from causalgp.scm.terms import Term

COSINES = 4  # slow swings that are always allowed for: too weak for one subject, they would add up
MOST_HIDDEN = 6  # the principal components of the confounder terms that are allowed for too
type Key = Term | Filter


class Weighed(NamedTuple):
    """What one subject makes of a term or a spread response."""

    prior: float  # the log odds of being its link's only term
    factor: float  # the log Bayes factor
    kept: bool


@dataclass(frozen=True)
class Linearised:
    design: Design
    effect: str
    rows: np.ndarray
    weights: np.ndarray  # on those rows
    target: np.ndarray
    noise: float  # the weighted sum of squares that the subject's own terms leave
    slope: float  # of the series' mean, in standard units, against the regression; 1 unless it is discrete
    slow: np.ndarray  # (all rows, few): curves that are no evidence of an edge
    spent: float  # about how many parameters went into slow curves
    response: dict[str, float]  # of each series to this one's noise, summed over time
    weighed: dict[Key, Weighed]
    link_factors: dict[str, float]  # by cause, the log Bayes factor of having any term
    swings: dict[Term, tuple[float, float]]  # how far the fit's terms go below and above their average
    varying: set[Term]
    bent: set[Term]

    def gram(self, keys: Sequence[Key]) -> np.ndarray:
        """Weighted products of the regressors and, last, the target, without slow curves and cycles."""
        columns = np.column_stack([*map(self._column, keys), self.target])
        angles = 2 * np.pi * np.outer(self.design.steps[self.rows], self.design.cycles_for(self.effect))
        nuisance = np.hstack([self.slow[self.rows], np.cos(angles), np.sin(angles)])
        columns, nuisance = (each * np.sqrt(self.weights)[:, None] for each in (columns, nuisance))
        columns -= nuisance @ np.linalg.lstsq(nuisance, columns, rcond=1e-8)[0]
        gram = columns.T @ columns
        # Slow curves take up noise that later values repeat (Nickell's bias), in every subject alike.
        bias = [self.spent * self.slope * self.response.get(key.cause, 0) * self.total(key) for key in keys]
        gram[-1, :-1] = gram[:-1, -1] = gram[:-1, -1] + bias
        return gram

    def _column(self, key: Key) -> np.ndarray:
        """Centred, and zero where it was not measured."""
        if key not in self.weighed:
            return np.zeros(len(self.target))
        design = self.design
        column = design.regressor(key, self.effect) if isinstance(key, Term) else design.filtered(*key)
        values, present = column[0][self.rows], column[1][self.rows]
        return (values - values @ present / max(present.sum(), 1)) * present

    def taps(self, key: Key) -> dict[Term, float]:
        """The weight of each lag in a regressor; none if the subject lacks it."""
        return taps_of(self.design, key) if key in self.weighed else {}

    def total(self, key: Key) -> float:
        return sum(self.taps(key).values())

    def ratio(self, cause: str) -> float:
        """What turns a standard coefficient into the user's units. Log odds and log rates aren't scaled."""
        effect = self.design.series[self.effect]
        return (effect.unit if effect.likelihood == "gaussian" else 1.0) / self.design.series[cause].unit

    def gain_ratio(self, cause: str) -> float:
        """The same, but to a change in probability where the effect is yes or no."""
        target = self.design.target(self.effect)
        return self.ratio(cause) * (self.slope * target.unit if target.likelihood == "bernoulli" else 1.0)


def linearise(record: Record, terms: Mapping[str, list[Term]], longest: int) -> dict[str, Linearised]:
    """Fit one subject with the group's candidates, its own lagged terms, and responses up to `longest`."""
    record = replace(record, design=replace(record.design, longest=longest))
    design, fitter = record.design, record.fitter()
    offered = {
        name: record.candidates(name, {*terms[name], *(term for term in own if term.lag)})
        for name, own in record.terms.items()
    }
    fits = {name: fitter.fit(name, offered[name], None, True) for name in design.names}
    equations = fitter.finish(fits)
    knots = design.steps[np.unique(np.linspace(0, len(design.steps) - 1, 2048).astype(int))]
    curves = {name: _curves(equation, knots) for name, equation in equations.items()}
    noises = {name: _noise(design, name, equation) for name, equation in equations.items()}
    slopes = {name: n.slope.mean() if isinstance(n, Discrete) else 1.0 for name, n in noises.items()}
    slow, span, linearised = _slow_curves(design.steps, knots, equations), design.steps[-1] + 1, {}
    responses = _responses(curves, slopes, len(design.steps) / slow.shape[1])
    bare = replace(design, smooth={})  # less to send to a worker
    for (name, equation), response in zip(equations.items(), responses.T):
        rows = ~np.isnan(equation.residual)
        weights, working = noises[name].working(equation.residual[rows])
        average = (
            curve.mean() * design.regressor(term, name)[0][rows] for term, curve in curves[name].items()
        )
        linearised[name] = Linearised(
            bare,
            name,
            rows,
            weights / equation.inflation**2,
            working + sum(average),
            float(weights @ working**2) / equation.inflation**2,
            slopes[name],
            slow,
            slow.shape[1] + max(0.0, span / equation.mechanism.timescale(None) - COSINES),
            dict(zip(equations, response.tolist())),
            *_evidence(design, name, offered[name], fits[name].state),
            {term: (c.min() - c.mean(), c.max() - c.mean()) for term, c in curves[name].items()},
            {term for term in curves[name] if chances(equation, term)[1] > 0.5},
            {term for term in curves[name] if equation.mechanism.partners(term)},
        )
    return linearised


def _noise(design: Design, name: str, equation: Equation) -> Noise | Discrete:
    target, rows = design.target(name), ~np.isnan(equation.residual)
    if target.likelihood == "gaussian":
        return fit_noise(equation.residual[rows], robust=target.robust, least=target.resolution)
    mean = target.values[rows] - target.unit * equation.residual[rows]
    return Discrete(target.likelihood, mean, target.unit, equation.dispersion)


def _evidence(
    design: Design, effect: str, offered: Mapping[Term, float], fit: Regression
) -> tuple[dict[Key, Weighed], dict[str, float]]:
    """A fit's odds with the priors taken out, by regressor and by cause."""
    columns = columns_of(design, effect, offered)
    keys = [key for key in fit.beliefs if isinstance(key, Term | Filter)]
    kept, weighed, priors = (
        [key for key in keys if key in fit.blocks],
        dict[Key, Weighed](),
        dict[str, float](),
    )
    for key in keys:
        column = columns[key]
        further = any(other.cause == key.cause and other != key for other in kept)
        odds = column.log_odds + (0.0 if further else column.link_odds)
        factor = 0.0 if column.required else fit.beliefs[key].log_odds - odds
        weighed[key] = Weighed(column.log_odds + column.link_odds, factor, key in kept)
        priors[key.cause] = np.logaddexp(priors.get(key.cause, -np.inf), weighed[key].prior)
    # A change is two single lags, and the group weighs it as those.
    for key in [key for key in keys if isinstance(key, Filter) and min(key.taps) < 0]:
        change = weighed.pop(key)
        for term in weighed.keys() & taps_of(design, key) if change.kept else ():
            weighed[term] = Weighed(weighed[term].prior, max(weighed[term].factor, change.factor), True)
    links = {key.cause: fit.links[key].overall for key in keys}
    return weighed, {c: 0.0 if priors[c] == np.inf else odds - priors[c] for c, odds in links.items()}


def _curves(equation: Equation, knots: np.ndarray) -> dict[Term, np.ndarray]:
    mechanism = equation.mechanism
    if equation.bends:
        return {term: mechanism.slope(term, knots).mean for term in mechanism.terms}
    return dict(zip(mechanism.terms, mechanism.coefficients(None, 1).slopes(knots)[..., 0].T))


def _slow_curves(steps: np.ndarray, knots: np.ndarray, equations: Mapping[str, Equation]) -> np.ndarray:
    hidden = [
        np.interp(steps, knots, each.evaluate(knots, np.zeros((len(knots), len(each.terms)))).mean)
        for each in (equation.mechanism for equation in equations.values())
        if np.isfinite(each.timescale(None))
    ]
    cosines = np.cos(np.pi * np.outer((steps + 0.5) / (steps[-1] + 1), np.arange(COSINES)))
    if not hidden:
        return cosines
    shapes = np.linalg.svd(np.transpose(hidden) - np.mean(hidden, axis=1), full_matrices=False)[0]
    return np.hstack([cosines, shapes[:, :MOST_HIDDEN]])


def _responses(
    curves: Mapping[str, Mapping[Term, np.ndarray]], slopes: Mapping[str, float], horizon: float
) -> np.ndarray:
    """Each series' (row) summed response to each one's noise (column), fading over the horizon."""
    place, total = {name: i for i, name in enumerate(curves)}, np.eye(len(curves))
    for effect, each in curves.items():
        for term, curve in each.items():
            total[place[effect], place[term.cause]] -= (
                slopes[effect] * curve.mean() * np.exp(-2 * term.lag / horizon)
            )
    return np.linalg.pinv(total).clip(-horizon, horizon)
