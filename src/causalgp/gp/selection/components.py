"""The evidence of nonlinear components. An input of a component always has its line as well."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from causalgp.gp.blocks.component import Component, ModalRegressors, assess_component
from causalgp.gp.blocks.curve import Assessment
from causalgp.gp.posterior import Posterior
from causalgp.gp.selection.curves import CurveEvidence
from causalgp.gp.selection.screening import ComponentScreen
from causalgp.gp.sums import Key

PROMISING = -2.5  # rough log odds from which a component is weighed exactly
MOST_COMPONENTS = 16


def _components(posterior: Posterior) -> list[Component]:
    return [key for key in posterior.blocks if isinstance(key, Component)]


class ComponentEvidence:
    def __init__(
        self, regressors: ModalRegressors, lines: CurveEvidence, innovation: float, thorough: bool
    ) -> None:
        self.columns, self.lines, self.thorough = regressors.priors, lines, thorough
        self.screen, self.innovation = ComponentScreen(regressors, innovation), innovation
        self._tried: dict[Component, float] = {}  # the last exact log odds

    def _rough_odds(self, posterior: Posterior) -> dict[Component, float]:
        """Of the absent components, with the lines that they lack."""
        sums, lines = posterior.sums, self.lines.constant_odds(posterior)
        lines[posterior.columns] = 0
        factors = self.screen.factors(sums.weights, sums.target - posterior.fitted, posterior.blocks)
        return {
            component: factor + component.log_odds + sum(lines[j] for j in component.inputs)
            for component, factor in factors.items()
            if component not in posterior.blocks
        }

    def _masked(self, posterior: Posterior) -> list[Component]:
        """What the screen may miss, since a look-alike or something that varies does most of its work."""
        present = _components(posterior)
        inputs = [k for component in present for j in component.inputs for k in self.screen.look_alikes(j)]
        if self.thorough:
            inputs += [
                j for j in posterior.columns if self.columns[j].modes and not posterior.blocks[j].constant
            ]
        return [Component((j,)) for j in inputs] + [Component(component.inputs) for component in present]

    def due(self, posterior: Posterior, weighed: Collection[Key]) -> list[Key]:
        """The present ones, then the one best newcomer: it may take the work of all the others."""
        present, rough = _components(posterior), self._rough_odds(posterior)
        ranked = sorted(rough, key=lambda component: -rough[component])[:4]
        promising = [c for c in ranked if rough[c] > max(PROMISING, rough[ranked[0]] / 3 - 5)]
        masked = [c for c in self._masked(posterior) if c not in self._tried or self.thorough]
        tried = [c for c in dict.fromkeys(promising + masked) if c not in posterior.blocks]
        tried = [c for c in tried if np.isfinite(self.lines.costs[list(c.inputs)]).all()]
        gains = {c: self.weigh(posterior, c)[0].gain for c in tried if len(present) < MOST_COMPONENTS}
        best = [c for c in sorted(gains, key=lambda c: -gains[c])[:1] if gains[c] > 0]
        return [*best, *present]

    def weigh(self, posterior: Posterior, key: Key) -> tuple[Assessment, Posterior]:
        rest = posterior.without(key)
        lacking = [j for j in key.inputs if j not in rest.blocks]
        # A line that varies can pass for the bend of a slow input, so it is tried as a constant too.
        varying = [j for j in key.inputs if j in rest.blocks and not rest.blocks[j].constant]
        for lines in [lacking, lacking + varying][: 1 + bool(varying and key not in posterior.blocks)]:
            base = rest.including({j: self.columns[j].constant() for j in lines})
            found = assess_component(base, key, self.innovation)
            found = replace(found, gain=found.gain + base.log_evidence - rest.log_evidence)
            self._tried[key] = found.gain
            if found.gain > 0:
                return found, base.including({key: found.prior})
        return found, rest

    def stand_ins(self, posterior: Posterior, j: int) -> dict[int, Posterior]:
        (_, *parts), own, found = posterior.with_dependants([j]), posterior.blocks[j], {}
        for k in self.screen.look_alikes(j) if parts else ():
            if self.lines.costs[k] == -np.inf:
                continue
            rival = posterior.without(j, *parts)
            if k not in rival.blocks or rival.blocks[k].layout.size < own.layout.size:
                cost = own.log_prior + self.columns[k].cost - self.columns[j].cost
                rival = rival.including({k: replace(own, log_prior=cost)})
            for inputs, drifts in parts:
                twin = Component(tuple(sorted({k if each == j else each for each in inputs})), drifts)
                if twin not in rival.blocks:
                    rival = self.weigh(rival, twin)[1]
            if rival.blocks.keys() - posterior.blocks.keys():
                found[k] = rival
        return found

    def odds(self, posterior: Posterior, weighed: Mapping[Key, Assessment]) -> tuple[np.ndarray, np.ndarray]:
        odds = {c: min(self._tried.get(c, rough), 0) for c, rough in self._rough_odds(posterior).items()}
        odds |= {
            c: posterior.log_evidence - posterior.without(c).log_evidence for c in _components(posterior)
        }
        entering, drifting = np.full((2, len(self.columns)), -np.inf)
        for component, value in odds.items():
            for j in component.inputs:
                entering[j] = np.logaddexp(entering[j], value)
                drifting[j] = np.logaddexp(drifting[j], value if component.drifts else -np.inf)
        return entering, drifting
