"""The joint posterior of an equation's components and its finished lines."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from causalgp.discovery.design import Design
from causalgp.discovery.linear import LinearMechanism
from causalgp.discovery.nonlinear.equation import Bends
from causalgp.discovery.nonlinear.mechanism import Basis, NonlinearMechanism
from causalgp.discovery.terms import on_rows
from causalgp.gp.components import Unexplained, weigh
from causalgp.gp.locality import CELLS, cells_of, nearness
from causalgp.gp.modes import Modes
from causalgp.gp.noise import fit_noise
from causalgp.gp.posterior import cholesky, solve_lower
from causalgp.scm.equation import Equation
from causalgp.scm.terms import Term

CHUNK = 4096  # rows whose features are held at once
MOST_AVERAGED = 20_000  # rows over which slopes are averaged


def finished(
    design: Design, effect: str, state: Bends, linear: Equation, modes: Mapping[Term, Modes]
) -> Equation:
    """`linear` is the finished equation of what the components left."""
    lines, rows, target = linear.mechanism, state.lines.rows, design.target(effect)
    assert isinstance(lines, LinearMechanism)
    own = {term: modes[term] for term in lines.terms if term in state.inputs}
    basis = Basis(lines.terms, tuple(state.shapes), own, int(design.steps[-1]))
    beliefs = {
        term: replace(belief, varying_odds=float(np.logaddexp(belief.varying_odds, state.drifts[term])))
        for term, belief in linear.beliefs.items()
    }
    if not state.shapes:
        return replace(linear, mechanism=NonlinearMechanism.straight(lines, basis), beliefs=beliefs)
    causes = np.column_stack([design.regressor(term, effect)[0][rows] for term in lines.terms])
    steps, values = design.steps[rows], target.values[rows]
    weights, working = state.lines.noise.working(linear.residual[rows])
    sums = _sums(lines, basis, steps, causes, weights, values - linear.residual[rows] + working)
    variances = _averaged(lines, state, sums, design.series[effect].innovation)
    mechanism, freedom = _posterior(lines, basis, sums, variances, _gradients(basis, steps, causes))
    residual = values - np.concatenate([mechanism.evaluate(steps[c], causes[c]).mean for c in _chunks(steps)])
    noise = fit_noise(residual, freedom, target.robust)
    return Equation(
        mechanism, beliefs, on_rows(residual, rows), on_rows(noise.scale, rows), noise.memory, noise.inflation
    )


def _chunks(steps: np.ndarray) -> list[slice]:
    return [slice(start, start + CHUNK) for start in range(0, len(steps), CHUNK)]


def _sums(
    lines: LinearMechanism,
    basis: Basis,
    steps: np.ndarray,
    causes: np.ndarray,
    weights: np.ndarray,
    target: np.ndarray,
) -> np.ndarray:
    """The weighted Gram matrix of the lines' features, the components' and the target."""
    size = len(lines.curves.mean) + len(basis.labels) + 1
    sums = np.zeros((size, size))
    for chunk in _chunks(steps):
        here = steps[chunk], causes[chunk]
        features = np.column_stack([lines.features(*here), basis.features(*here), target[chunk]])
        features *= np.sqrt(weights[chunk, None])
        sums += features.T @ features
    return sums


def _averaged(lines: LinearMechanism, state: Bends, sums: np.ndarray, unit: float) -> np.ndarray:
    """Prior variances at their posterior means, so that the bands allow for not knowing the smoothness."""
    assert lines.curves.variances is not None
    parts = [lines.curves.variances, *(shape.variances for shape in state.shapes.values())]
    variances, ends = np.concatenate(parts), list(accumulate(map(len, parts)))
    for component, (start, stop) in zip(state.shapes, pairwise(ends)):
        others, own = np.sqrt(variances), [*range(start, stop), -1]
        others[start:stop] = 0
        shared = solve_lower(cholesky(sums[:-1, :-1], others), others[:, None] * sums[:-1, own])
        left = sums[np.ix_(own, own)] - shared.T @ shared + np.diag(1e-11 * sums.diagonal()[own])
        unexplained = Unexplained(left[-1, -1], len(state.lines.residual))
        variances[start:stop] = weigh(
            component.kind, left[:-1, :-1], left[:-1, -1], unexplained, unit
        ).averaged
    return variances


def _posterior(
    lines: LinearMechanism, basis: Basis, sums: np.ndarray, variances: np.ndarray, gradients: np.ndarray
) -> tuple[NonlinearMechanism, float]:
    """The mechanism and its effective number of parameters."""
    roots, count = np.sqrt(variances), len(lines.curves.mean)
    inverse = solve_lower(cholesky(sums[:-1, :-1], roots), np.eye(len(roots)))
    spread = roots[:, None] * inverse.T  # upper triangular, so the components load on the last normals alone
    mean = spread @ (spread.T @ sums[:-1, -1])
    curves = replace(lines.curves, mean=mean[:count], spread=spread[:count], variances=variances)
    doubts = np.array([np.linalg.norm(mean[count:][basis.holding(term)]) for term in lines.terms])
    mechanism = NonlinearMechanism(
        replace(lines, curves=curves), basis, mean[count:], spread[count:, count:], gradients, doubts
    )
    return mechanism, len(roots) - float((inverse**2).sum())


def _gradients(basis: Basis, steps: np.ndarray, causes: np.ndarray) -> np.ndarray:
    """For each term and cell of the record, the features' mean slopes at causes typical of that time."""
    some = np.linspace(0, len(steps) - 1, min(len(steps), MOST_AVERAGED)).astype(int)
    cells, causes = cells_of(steps[some], basis.last), causes[some]
    gradients = np.zeros((len(basis.terms), CELLS, len(basis.labels)))
    for term in basis.modes:
        together = {each for c in basis.components if term in c.inputs for each in c.inputs}
        shares = nearness(cells, [causes[:, basis.terms.index(each)] for each in together])[:, cells]
        gradients[basis.terms.index(term)] = shares @ basis.static(causes, term)
    return gradients
