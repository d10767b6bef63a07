"""Choosing one equation's terms: the linear search and the search for components take turns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from causalgp.discovery.design import Design
from causalgp.discovery.linear import LinearFitter
from causalgp.discovery.nonlinear.remainder import lines_beside
from causalgp.discovery.terms import Fit
from causalgp.gp.bending import Bending, components_of
from causalgp.gp.components import Component
from causalgp.gp.joint import Grams, Inputs, Joint
from causalgp.gp.modes import Modes
from causalgp.gp.noise import fit_noise
from causalgp.gp.posterior import Shape
from causalgp.gp.screening import Screen
from causalgp.gp.varying import reweighted
from causalgp.scm.terms import Term

MOST_TURNS, QUICK_TURNS = 8, 5  # the last two let nothing in, so that the noise can settle
MOST_DOUBLES = 2
STRAIGHT = -0.3  # the log prior of a term's having no component, so that a term is as likely as a linear one


@dataclass(frozen=True)
class Bends:
    """The state of a nonlinear fit."""

    lines: Fit
    shapes: dict[Component, Shape]
    values: dict[Component, np.ndarray]  # each component's mean on every row
    drifts: dict[Term, float]  # after a thorough fit, each term's log odds of a drifting component

    @property
    def inputs(self) -> set[Term]:
        return {term for component in self.shapes for term in component.inputs}

    @property
    def offset(self) -> np.ndarray:
        return sum(self.values.values(), np.zeros(len(self.lines.rows)))


class EquationSearch:
    def __init__(
        self, design: Design, effect: str, candidates: Mapping[Term, float], modes: Mapping[Term, Modes]
    ) -> None:
        self.design, self.effect, self.target = design, effect, design.target(effect)
        self.candidates = {term: odds + STRAIGHT for term, odds in candidates.items()}
        self.inputs = Inputs(LinearFitter(design).columns(effect, self.candidates), modes, design.steps)
        self.screen = Screen(self.inputs, design.series[effect].innovation)

    def run(self, start: Bends | None, thorough: bool) -> Fit:
        state = self._allowed(start) if start else None
        turns = MOST_TURNS if thorough or start is None else QUICK_TURNS
        for turn in range(turns):
            before, lines = state, self._lines(state, thorough)
            bending = Bending(self._joint(lines, state), self.screen, self.target)
            bending.run(turn < turns - 2, thorough)
            if not (before and before.shapes) and not components_of(bending.joint.shapes):
                state = Bends(lines, {}, {}, {})
                break
            state = self._state(lines, bending.joint)
            if before and _settled(before, state):
                break
        assert state is not None
        if thorough:
            beliefs, drifts = bending.beliefs(lines.beliefs)
            state = replace(state, lines=replace(state.lines, beliefs=beliefs), drifts=drifts)
        return replace(state.lines, state=state)

    def doubles(self, fit: Fit) -> list[Term]:
        """The weaker of each two look-alikes in a bent equation: it may only be making up for the other."""
        if not fit.state.shapes:
            return []
        odds = {term: fit.beliefs[term].log_odds for term in sorted(fit.terms)}
        weaker = [
            term
            for term in odds
            if any(odds.get(other, -np.inf) > odds[term] for other in self.screen.look_alikes(term))
        ]
        return sorted(weaker, key=lambda term: odds[term])[:MOST_DOUBLES]

    def _allowed(self, start: Bends) -> Bends:
        kept = [c for c in start.shapes if all(term in self.candidates for term in c.inputs)]
        return Bends(start.lines, {c: start.shapes[c] for c in kept}, {c: start.values[c] for c in kept}, {})

    def _lines(self, state: Bends | None, thorough: bool) -> Fit:
        if state is None:
            return LinearFitter(self.design).fit(self.effect, self.candidates, None, thorough)
        candidates = self.candidates | dict.fromkeys(state.inputs, np.inf)
        fitter = lines_beside(self.design, {self.effect: state.offset})
        return fitter.fit(self.effect, candidates, state.lines, thorough)

    def _joint(self, lines: Fit, state: Bends | None) -> Joint:
        shapes = dict(lines.state.shapes)
        for term in state.inputs if state else ():
            if np.isfinite(odds := self.candidates[term]):  # the linear search took it as required
                shapes[term] = replace(shapes[term], log_prior=shapes[term].log_prior + odds)
        sums = reweighted(self.inputs.regressors, self.target, lines.rows, lines.residual, lines.noise)
        return Joint(Grams(self.inputs, sums), shapes | (state.shapes if state else {}))

    def _state(self, lines: Fit, joint: Joint) -> Bends:
        bends = {component: joint.shapes[component] for component in components_of(joint.shapes)}
        shapes = {key: shape for key, shape in joint.shapes.items() if key not in bends}
        rows = self.target.rows(self.inputs.columns[key] for key in shapes)
        residual = (self.target.values - joint.fitted)[rows]
        noise = fit_noise(residual, joint.freedom, self.target.robust)
        regression = replace(lines.state, shapes=shapes, rows=rows, residual=residual, noise=noise)
        terms = frozenset(key for key in shapes if isinstance(key, Term))
        fit = Fit(terms, rows, residual, noise, joint.complexity, state=regression)
        return Bends(fit, bends, {component: joint.contribution(component) for component in bends}, {})


def _settled(before: Bends, after: Bends) -> bool:
    old, new = before.lines, after.lines
    if (old.terms, before.shapes.keys()) != (new.terms, after.shapes.keys()) or (old.rows != new.rows).any():
        return False
    moved = (((new.residual - old.residual) / new.noise.scale) ** 2).sum()
    return bool(moved < max(3, 2e-3 * len(new.residual)))
