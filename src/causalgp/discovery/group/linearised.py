"""A subject's equations in the group's order, each as a weighted regression with constant coefficients.

What the subject's fit makes of changing coefficients, bends and hidden influences is taken out of the
target. Every candidate then has an average strength in every subject, whether the fit kept it or not.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from causalgp.discovery.design import Design
from causalgp.discovery.group.records import Record
from causalgp.gp.likelihoods.student import fit_noise
from causalgp.scm.equation import Equation
from causalgp.scm.terms import Term

COSINES = 4  # slow swings that are always allowed for: too weak for one subject, they would add up
MOST_HIDDEN = 6  # the principal components of the confounder terms that are allowed for too


@dataclass(frozen=True)
class Linearised:
    design: Design
    effect: str
    rows: np.ndarray
    weights: np.ndarray  # on those rows
    target: np.ndarray
    noise: float  # the weighted sum of squares that the subject's own terms leave
    slow: np.ndarray  # (all rows, few): curves that are no evidence of an edge
    spent: float  # about how many parameters went into slow curves
    response: dict[str, float]  # of each series to this one's noise, summed over time
    evidence: dict[Term, float]  # each candidate's log Bayes factor
    swings: dict[Term, tuple[float, float]]  # how far the fit's terms go below and above their average
    varying: set[Term]
    bent: set[Term]

    def gram(self, terms: list[Term]) -> np.ndarray:
        """Weighted products of the terms and, last, the target, with slow curves and cycles taken out."""
        columns = np.column_stack([*map(self._column, terms), self.target])
        angles = 2 * np.pi * np.outer(self.design.steps[self.rows], self.design.cycles_for(self.effect))
        nuisance = np.hstack([self.slow[self.rows], np.cos(angles), np.sin(angles)])
        columns, nuisance = (each * np.sqrt(self.weights)[:, None] for each in (columns, nuisance))
        columns -= nuisance @ np.linalg.lstsq(nuisance, columns, rcond=1e-8)[0]
        gram = columns.T @ columns
        # Slow curves take up noise that later values repeat (Nickell's bias), in every subject alike.
        bias = [self.spent * self.response[term.cause] if term in self.evidence else 0 for term in terms]
        gram[-1, :-1] = gram[:-1, -1] = gram[:-1, -1] + bias
        return gram

    def _column(self, term: Term) -> np.ndarray:
        """Centred, and zero where it was not measured."""
        if term not in self.evidence:
            return np.zeros(len(self.target))
        values, present = (each[self.rows] for each in self.design.regressor(term, self.effect))
        return (values - values @ present / max(present.sum(), 1)) * present

    def ratio(self, term: Term) -> float:
        """What turns a standard coefficient into the user's units; NaN if the subject lacks the term."""
        series = self.design.series
        return series[self.effect].unit / series[term.cause].unit if term in self.evidence else np.nan


def linearise(record: Record, terms: Mapping[str, list[Term]]) -> dict[str, Linearised]:
    """Fit one subject with the group's candidates, and its own lagged terms."""
    design, fitter = record.design, record.fitter()
    offered = {
        name: record.candidates(name, {*terms[name], *(term for term in own if term.lag)})
        for name, own in record.terms.items()
    }
    equations = fitter.finish({name: fitter.fit(name, offered[name], None, True) for name in design.names})
    knots = design.steps[np.unique(np.linspace(0, len(design.steps) - 1, 2048).astype(int))]
    curves = {
        name: {term: equation.mechanism.slope(term, knots).mean for term in equation.mechanism.terms}
        for name, equation in equations.items()
    }
    slow, span, linearised = _slow_curves(design.steps, knots, equations), design.steps[-1] + 1, {}
    responses = _responses(curves, len(design.steps) / slow.shape[1])
    for (name, equation), response in zip(equations.items(), responses.T):
        rows = ~np.isnan(equation.residual)
        residual = equation.residual[rows]
        weights, working = fit_noise(residual, robust=design.target(name).robust).working(residual)
        average = (
            curve.mean() * design.regressor(term, name)[0][rows] for term, curve in curves[name].items()
        )
        linearised[name] = Linearised(
            design,
            name,
            rows,
            weights / equation.inflation**2,
            working + sum(average),
            float(weights @ working**2) / equation.inflation**2,
            slow,
            slow.shape[1] + max(0.0, span / equation.mechanism.timescale(None) - COSINES),
            dict(zip(equations, response.tolist())),
            {
                term: equation.beliefs[term].log_odds - odds if odds < np.inf else 0.0
                for term, odds in offered[name].items()
            },
            {term: (c.min() - c.mean(), c.max() - c.mean()) for term, c in curves[name].items()},
            {term for term in curves[name] if equation.beliefs[term].varying_odds > 0},
            {term for term in curves[name] if equation.mechanism.partners(term)},
        )
    return linearised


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


def _responses(curves: Mapping[str, Mapping[Term, np.ndarray]], horizon: float) -> np.ndarray:
    """Each series' (row) summed response to each one's noise (column), fading over the horizon."""
    place, total = {name: i for i, name in enumerate(curves)}, np.eye(len(curves))
    for effect, each in curves.items():
        for term, curve in each.items():
            total[place[effect], place[term.cause]] -= curve.mean() * np.exp(-2 * term.lag / horizon)
    return np.linalg.pinv(total).clip(-horizon, horizon)
