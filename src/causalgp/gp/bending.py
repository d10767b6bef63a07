"""Which nonlinear components a regression has, judged jointly with its lines."""

from dataclasses import replace
from typing import Any

import numpy as np

from causalgp.gp.basis import Layout
from causalgp.gp.components import Component, weigh
from causalgp.gp.evidence import constant_evidence
from causalgp.gp.joint import Joint
from causalgp.gp.posterior import Shape
from causalgp.gp.screening import Screen
from causalgp.gp.selection import Belief
from causalgp.gp.varying import Target

PROMISING = -2.5  # rough log odds from which a component is weighed exactly
LEAST_ROWS = 25  # that an equation must keep when a component brings in inputs with blanks
FEW_ROWS = 5
MOST_COMPONENTS = 16


def components_of(shapes: dict[Any, Shape], key: Any = None) -> list[Component]:
    """All the components, or those with one input."""
    return [c for c in shapes if isinstance(c, Component) and (key is None or key in c.inputs)]


def _luck(before: Joint, after: Joint) -> float:
    """How much of the gain in log likelihood a few rows make up, by a score test with White's variance."""
    sums = before.grams.sums
    by_row = sums.weights * (sums.target - before.fitted) * (after.fitted - before.fitted)
    gain = after.unexplained.log_likelihood() - before.unexplained.log_likelihood()
    return max(0.0, float(gain - by_row.sum() ** 2 / (2 * by_row @ by_row)))


def _rests_on_few(before: Joint, after: Joint) -> bool:
    """Whether the gain is gone without its best few rows: a curve can bend to meet a few shared spikes."""
    sums = before.grams.sums
    weights, errors, change = sums.weights.copy(), sums.target - before.fitted, after.fitted - before.fitted
    weights[np.argsort(weights * errors * change)[-FEW_ROWS:]] = 0
    errors, change = (each - np.average(each, weights=weights) for each in (errors, change))
    by_row = weights * errors * change
    return bool(by_row.sum() < 2 * np.sqrt(by_row @ by_row))


class Bending:
    """A greedy search over one weighted regression. An input of a component always has its line."""

    def __init__(self, joint: Joint, screen: Screen, target: Target) -> None:
        self.joint, self.screen, self.target = joint, screen, target
        self.columns = joint.grams.inputs.columns
        self.odds: dict[Component, float] = {}  # of the components that were tried

    def run(self, entering: bool, thorough: bool) -> None:
        for component in components_of(self.joint.shapes):
            rest = self.joint.without(component)
            self.odds[component], joint = self._with(rest, component)
            self.joint = joint if self.odds[component] > 0 else rest
        bent = bool(self.odds)
        for entry in range(4 if entering else 0):
            masked = [] if entry else self._masked(thorough)
            if len(components_of(self.joint.shapes)) >= MOST_COMPONENTS or not self._enter(masked):
                break
            bent = True
            self._prune()
        if bent:  # else the linear search has had the last word
            self._prune()
        if bent and entering and not self.target.sparse:
            self._add_line()
        self._drop_coincidences()
        for key in self._bent_inputs() if entering and thorough else ():
            self.joint = max([self.joint, *self._stand_ins(key).values()], key=lambda j: j.log_evidence)

    def _bent_inputs(self) -> list[Any]:
        return [key for key in self.joint.shapes if components_of(self.joint.shapes, key)]

    def _with(self, rest: Joint, component: Component) -> tuple[float, Joint]:
        """The log odds of adding a component and the lines that it lacks, and the likelier result."""
        lines = {key: self.columns[key].constant() for key in component.inputs if key not in rest.shapes}
        base = rest.including(lines)
        found = weigh(component.kind, *base.conditional(component), base.unexplained, self.screen.unit)
        odds = base.log_evidence - rest.log_evidence + found.evidence + component.kind.log_odds
        shape = Shape(Layout(), found.best, log_prior=found.occam + component.kind.log_odds)
        joint = base.including({component: shape}) if odds > 0 else rest
        if odds > 0 and self.target.sparse:
            odds -= _luck(rest, joint)
        return odds, joint if odds > 0 else rest

    def _rough_odds(self) -> dict[Component, float]:
        joint, sums = self.joint, self.joint.grams.sums
        lines = self._line_odds(joint)
        factors = self.screen.factors(sums.weights, sums.target - joint.fitted, joint.shapes)
        return {
            component: factor + component.kind.log_odds + sum(lines.get(key, 0) for key in component.inputs)
            for component, factor in factors.items()
            if component not in joint.shapes
        }

    def _line_odds(self, joint: Joint) -> dict[Any, float]:
        """Of each absent column, as a constant line."""
        evidence = constant_evidence(
            *joint.constants(), np.array([c.variance for c in self.columns.values()])
        )
        return {k: e + c.cost for (k, c), e in zip(self.columns.items(), evidence) if k not in joint.shapes}

    def _affordable(self, keys: tuple[Any, ...]) -> bool:
        lines = [self.columns[key] for key in (*self.joint.shapes, *keys) if not isinstance(key, Component)]
        return bool(self.target.rows(lines).sum() >= LEAST_ROWS + len(lines))

    def _varying(self) -> list[Any]:
        shapes = self.joint.shapes
        return [key for key in self.screen.keys if key in shapes and shapes[key].layout.size > 1]

    def _masked(self, thorough: bool) -> list[Component]:
        """What the screen may miss, since a look-alike or something that varies does most of its work."""
        keys = [other for key in self._bent_inputs() for other in self.screen.look_alikes(key)]
        bends = [Component((key,)) for key in keys + (self._varying() if thorough else [])]
        return bends + [Component(component.inputs) for component in components_of(self.joint.shapes)]

    def _enter(self, masked: list[Component]) -> bool:
        joint, rough, varying = self.joint, self._rough_odds(), self._varying()
        ranked = sorted(rough, key=lambda component: -rough[component])[:4]
        promising = [c for c in ranked if rough[c] > max(PROMISING, rough[ranked[0]] / 3 - 5)]
        tried = [c for c in dict.fromkeys(promising + masked) if c not in joint.shapes]
        options = [(0.0, joint)]
        for component in filter(lambda c: self._affordable(c.inputs), tried):
            options.append(self._with(joint, component))
            rough[component] = options[-1][0]
            stiff = {key: self.columns[key].constant() for key in component.inputs if key in varying}
            if stiff and options[-1][0] <= 0:
                odds, stiffened = self._with(joint.including(stiff), component)
                options.append((stiffened.log_evidence - joint.log_evidence if odds > 0 else odds, stiffened))
        odds, self.joint = max(options, key=lambda option: option[0])
        self.odds |= rough
        return odds > 0

    def _prune(self) -> None:
        """Drop the components, the columns and the variation over time that no longer pay."""
        for key in list(self.joint.shapes):
            joint, dropped, stiffened = self.joint, np.inf, np.inf
            if key not in joint.shapes:
                continue
            whole = [key, *components_of(joint.shapes, key)]
            if isinstance(key, Component) or self.columns[key].log_odds < np.inf:
                dropped = joint.loss(whole)
            if joint.shapes[key].layout.size > 1:
                stiffened = joint.loss([key], self.columns[key].constant())
            if dropped < min(0, stiffened):
                self.joint = joint.without(*whole)
            elif stiffened < 0:
                self.joint = joint.including({key: self.columns[key].constant()})

    def _drop_coincidences(self) -> None:
        for key in self._bent_inputs():
            parts = components_of(self.joint.shapes, key)
            if parts and self.columns[key].log_odds < np.inf:
                rest = self.joint.without(key, *parts)
                self.joint = rest if _rests_on_few(rest, self.joint) else self.joint

    def _add_line(self) -> None:
        """The linear search takes the components as known, and so misses a line that they stand in for."""
        odds = self._line_odds(self.joint)
        key = max(odds, key=lambda key: odds[key], default=None)
        if key is not None and odds[key] > 0 and self._affordable((key,)):
            self.joint = self.joint.including({key: self.columns[key].constant()})
            self._prune()

    def _stand_ins(self, key: Any) -> dict[Any, Joint]:
        """The regression with each look-alike in all the places of one input."""
        joint, found = self.joint, {}
        if key not in joint.shapes or self.columns[key].log_odds == np.inf:
            return {}
        parts = components_of(joint.shapes, key)
        for other in filter(lambda other: self._affordable((other,)), self.screen.look_alikes(key)):
            rival = joint.without(key, *parts)
            if other not in rival.shapes or rival.shapes[other].layout.size < joint.shapes[key].layout.size:
                cost = joint.shapes[key].log_prior + self.columns[other].cost - self.columns[key].cost
                rival = rival.including({other: replace(joint.shapes[key], log_prior=cost)})
            for inputs, drifts in parts:
                twin = Component(tuple(sorted({other if each == key else each for each in inputs})), drifts)
                if twin not in rival.shapes:
                    rival = self._with(rival, twin)[1]
            if other not in joint.shapes or components_of(rival.shapes, other) != components_of(
                joint.shapes, other
            ):
                found[other] = rival
        return found

    def _component_odds(self) -> dict[Component, float]:
        """Exact for the components that are in; of the others, as well as they are known."""
        absent = {c: min(self.odds.get(c, rough), 0) for c, rough in self._rough_odds().items()}
        return absent | {c: self.joint.loss([c]) for c in components_of(self.joint.shapes)}

    def beliefs(self, linear: dict[Any, Belief]) -> tuple[dict[Any, Belief], dict[Any, float]]:
        """Correct the linear search's beliefs, and give each input's log odds of a drifting component."""
        joint, drifts = self.joint, dict.fromkeys(linear, -np.inf)
        odds = {key: b.log_odds if key in joint.shapes else min(b.log_odds, 0) for key, b in linear.items()}
        for component, value in self._component_odds().items():
            for key in component.inputs:
                drifts[key] = np.logaddexp(drifts[key], value if component.drifts else -np.inf)
                odds[key] = np.logaddexp(odds[key], -np.inf if key in joint.shapes else value)
        for key in linear if components_of(joint.shapes) else ():
            if key not in joint.shapes or self.columns[key].log_odds == np.inf:
                continue
            # A term that a look-alike could replace shares its odds with it.
            rivals = {k: rival.log_evidence - joint.log_evidence for k, rival in self._stand_ins(key).items()}
            alone = joint.loss([key, *components_of(joint.shapes, key)])
            odds[key] = -np.logaddexp.reduce([-alone, *rivals.values()])
            odds |= {k: np.logaddexp(odds[k], rivals[k]) for k in rivals if k not in joint.shapes}
        return {key: replace(belief, log_odds=float(odds[key])) for key, belief in linear.items()}, drifts
