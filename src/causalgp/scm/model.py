"""The structural causal model: its equations, and the conversions between standard units and the user's."""

from dataclasses import dataclass
from numbers import Integral

import networkx as nx
import numpy as np

from causalgp.errors import InputError
from causalgp.scm.equation import Equation, HiddenCause
from causalgp.scm.terms import Gaussian, Structure, Term, in_force
from causalgp.tables.panel import Panel


@dataclass(frozen=True, repr=False, eq=False)
class SCM:
    panel: Panel
    scales: dict[str, tuple[float, float]]  # centre and unit: standard = (value - centre) / unit
    equations: dict[str, Equation]
    structure: Structure
    hidden: tuple[HiddenCause, ...] = ()
    seed: int = 0  # of the draws behind every answer

    @property
    def names(self) -> tuple[str, ...]:
        return self.panel.names

    @property
    def steps(self) -> np.ndarray:
        """Each row's place on the time grid."""
        return self.panel.timeline.steps

    def step_at(self, time: object) -> int:
        """The grid step of the last row at or before `time`; of the last row for None."""
        return int(self.steps[-1 if time is None else self.panel.timeline.row_at(time)])

    def name(self, name: object, where: str) -> str:
        """The one column that a user's name stands for."""
        first, *others = columns = self.panel.columns_of(name, where)
        if others:
            raise InputError(f"{name!r} has several categories. Name one of {', '.join(map(repr, columns))}.")
        return first

    def term(self, cause: object, lag: int) -> Term:
        if not isinstance(lag, Integral) or lag < 0:
            raise InputError(f"The lag is {lag!r}. Give a whole number from 0 up.")
        return Term(self.name(cause, "the cause"), int(lag))

    def ratio(self, cause: str, effect: str) -> float:
        """What turns a standard coefficient into units of the effect per unit of the cause."""
        return self.scales[effect][1] / self.scales[cause][1]

    def knots(self, effect: str, most: int = 8192) -> np.ndarray:
        """Steps between which the curves of one equation can be interpolated: all of them, if few."""
        if len(self.steps) <= most:
            return self.steps
        mechanism = self.equations[effect].mechanism
        jumps = [step for term in (*mechanism.terms, None) for step in mechanism.jumps(term)]
        jumps += [int(start) for spans in self.structure.windows.values() for start, _ in spans if start > 0]
        even = self.steps[np.linspace(0, len(self.steps) - 1, most).astype(int)]
        return np.union1d(even, np.array([step - back for step in jumps for back in (0, 1)], dtype=int))

    def strength(self, term: Term, effect: str, steps: np.ndarray) -> Gaussian:
        """A term's coefficient at these steps, in the user's units; zero where it points the other way."""
        slope = self.equations[effect].mechanism.slope(term, steps)
        factor = self.ratio(term.cause, effect) * in_force(self.structure.windows, term, effect, steps)
        return Gaussian(slope.mean * factor, slope.cov_factor * factor[:, None])

    def standard_causes(self, effect: str, steps: np.ndarray, causes: np.ndarray) -> np.ndarray:
        """Causes in the user's units, a column for each of the equation's terms, put in standard units."""
        terms = self.equations[effect].mechanism.terms
        standard = np.array(np.broadcast_to(causes, (len(steps), len(terms))), dtype=float)
        for column, term in zip(standard.T, terms):
            centre, unit = self.scales[term.cause]
            column[:] = (column - centre) / unit * in_force(self.structure.windows, term, effect, steps)
        return standard

    def expected(self, effect: str, steps: np.ndarray, causes: np.ndarray) -> Gaussian:
        """The equation's value without noise, at these steps and causes, all in the user's units."""
        value = self.equations[effect].mechanism.evaluate(steps, self.standard_causes(effect, steps, causes))
        centre, unit = self.scales[effect]
        return Gaussian(centre + unit * value.mean, unit * value.cov_factor)

    def order_at(self, step: int) -> list[str]:
        """An order in which the equations can be solved at that step."""
        graph = nx.DiGraph()
        graph.add_nodes_from(self.structure.order)
        for effect, equation in self.equations.items():
            for term in equation.mechanism.terms:
                if term.lag == 0 and in_force(self.structure.windows, term, effect, np.array([step]))[0]:
                    graph.add_edge(term.cause, effect)
        return list(nx.lexicographical_topological_sort(graph, key=self.structure.order.index))
