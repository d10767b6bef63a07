"""From chosen terms to the posterior of each equation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from causalgp.discovery.design import Design
from causalgp.discovery.equations.columns import columns_for, taps_of
from causalgp.discovery.equations.links import doubtful_terms, links_of
from causalgp.discovery.terms import Fit, on_rows
from causalgp.discovery.workers import Workers
from causalgp.gp.blocks.cycle import Wave
from causalgp.gp.blocks.length_scales import SLOW
from causalgp.gp.blocks.locality import CELLS, cells_of, nearness
from causalgp.gp.likelihoods.discrete import Discrete
from causalgp.gp.refinement import Draft, Priors, Refined, Refinement, priors_together
from causalgp.gp.regression import Regression
from causalgp.scm.equation import Equation
from causalgp.scm.linear import LinearMechanism
from causalgp.scm.nonlinear import Basis, NonlinearMechanism

MOST_AVERAGED = 20_000  # rows over which slopes are averaged


def finish(
    design: Design, fits: Mapping[str, Fit], smoothness: str, bends: bool, doubt: str, workers: Workers
) -> dict[str, Equation]:
    rungs = [
        b.rung for fit in fits.values() for key, b in fit.state.blocks.items() if not isinstance(key, Wave)
    ]
    # A faint curve can only borrow from the others at length scales at which it was weighed.
    reach = min(int(np.median([rung for rung in rungs if rung >= 0] or [0])) + 1, SLOW)
    finisher, states = _Finisher(design, bends, doubt), {name: fit.state for name, fit in fits.items()}
    sizes = [state.size for state in states.values()]
    jobs = [(name, _kept_only(state), reach) for name, state in states.items()]
    drafts = workers.map(finisher.draft, jobs, "Weighing the curves", sizes)
    weighed = list(zip(states, states.values(), drafts, priors_together(drafts, smoothness)))
    return dict(zip(fits, workers.map(finisher.equation, weighed, sizes=sizes)))


def _kept_only(fit: Regression) -> Regression:
    """Without the odds of absent terms, which are many and slow to send."""
    return replace(fit, beliefs={key: fit.beliefs[key] for key in fit.averages if fit.beliefs}, links={})


@dataclass(frozen=True)
class _Finisher:
    design: Design
    bends: bool
    doubt: str

    def _refinement(self, effect: str, fit: Regression, absent: Iterable[Any] = ()) -> Refinement:
        columns = columns_for(self.design, effect, [*fit.averages, *absent], self.bends)
        return Refinement(self.design.target(effect), columns, fit)

    def draft(self, effect: str, fit: Regression, reach: int) -> Draft:
        return self._refinement(effect, fit).draft(reach)

    def equation(self, effect: str, fit: Regression, draft: Draft, priors: Priors) -> Equation:
        refinement = self._refinement(effect, fit, doubtful_terms(self.design, fit) if self.doubt else ())
        return _equation(self.design, effect, fit, refinement.finish(draft, priors, self.doubt), self.bends)


def _equation(design: Design, effect: str, fit: Regression, refined: Refined, bends: bool) -> Equation:
    keys = [key for key in refined.keys if not isinstance(key, Wave)]
    taps = [taps_of(design, key) for key in keys]
    terms = tuple(sorted({term for each in taps for term in each}))
    matrix = np.reshape([[each.get(term, 0.0) for each in taps] for term in terms], (len(terms), len(keys)))
    waves, (_, rows, residual, noise) = tuple(refined.keys[len(keys) :]), refined.scatter
    lines = LinearMechanism(terms, matrix, waves, refined.curves, tuple(refined.timescales))
    beliefs, links = links_of(design, effect, fit, refined)
    return Equation(
        _with_components(design, effect, lines, refined) if bends else lines,
        beliefs,
        on_rows(residual, rows),
        on_rows(noise.scale, rows),
        noise.memory,
        noise.inflation,
        links,
        design.series[effect].likelihood,
        noise.dispersion if isinstance(noise, Discrete) else 0.0,
    )


def _with_components(
    design: Design, effect: str, lines: LinearMechanism, refined: Refined
) -> NonlinearMechanism:
    inputs = {term for component in refined.components for term in component.inputs}
    modes = {term: design.series[term.cause].modes for term in lines.terms if term in inputs}
    basis, (mean, factor) = (
        Basis(lines.terms, refined.components, modes, int(design.steps[-1])),
        refined.weights,
    )
    rows = np.flatnonzero(refined.scatter.rows)
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_AVERAGED)).astype(int)]
    causes, cells = np.zeros((len(rows), len(lines.terms))), cells_of(design.steps[rows], basis.last)
    for term in modes:
        causes[:, lines.terms.index(term)] = design.regressor(term, effect)[0][rows]
    # For each term and cell of the record, the features' mean slopes at causes typical of that time.
    gradients = np.zeros((len(lines.terms), CELLS, len(mean)))
    for term in modes:
        together = {each for c in basis.components if term in c.inputs for each in c.inputs}
        shares = nearness(cells, [causes[:, lines.terms.index(each)] for each in together])[:, cells]
        gradients[lines.terms.index(term)] = shares @ basis.static(causes, term)
    sizes = np.array([np.linalg.norm(mean[basis.holding(term)]) for term in lines.terms])
    return NonlinearMechanism(lines, basis, mean, factor, gradients, sizes)
