"""An effect that the graph doesn't identify, from instruments and the assumption that it is constant.

The model is partially linear: outcome = slope x treatment + g(covariates) + noise, where the noise may depend
on the treatment but not on the instruments. GPs take the covariates out of all three (Robinson, 1988), and
the interval is that of Anderson and Rubin (1949), which holds however weak the instruments are.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy import networkx as nx

from causalgp.decision.effects import overlap
from causalgp.decision.effects.layout import Layout
from causalgp.decision.effects.result import Effect
from causalgp.decision.levers import Value
from causalgp.errors import InputError
from causalgp.gp.additive import regression
from causalgp.gp.additive.memory import Memory
from causalgp.graph.causal_graph import CausalGraph
from causalgp.stats.intervals import Z95

Array = np.ndarray

_LEAST_ROWS = 20


@dataclass(frozen=True)
class Instruments:
    """Given the `covariates`, the `names` are tied to the treatment, and to the outcome only through it."""

    names: tuple[str, ...]
    covariates: tuple[str, ...]
    treatment: str
    outcome: str

    @classmethod
    def find(cls, graph: CausalGraph, treatment: str, outcome: str) -> Instruments | None:
        """As many as hold together, by the criterion of Brito and Pearl (2002).

        If any covariates will do, the earlier ancestors of the instruments and the outcome will.
        """
        cut = CausalGraph([e for e in graph.directed if e[0] != treatment], graph.bidirected, graph.nodes)
        digraph, later, found = cut.to_networkx(), graph.descendants([treatment]), None
        for name in reversed(graph.ordered(set(graph.nodes) - later)):
            names = {name, *(found.names if found else ())}
            covariates = set(cut.ancestors([outcome, *names]) - later - names)
            excluded = nx.is_d_separator(digraph, names, {outcome}, covariates)
            if excluded and not nx.is_d_separator(digraph, {name}, {treatment}, covariates | names - {name}):
                found = cls(graph.ordered(names), graph.ordered(covariates), treatment, outcome)
        return found

    def __str__(self) -> str:
        return ", ".join(self.names)

    def contrast(self, table: pd.DataFrame, values: tuple[Value, Value], memory: bool) -> Effect:
        """The outcome's mean with the treatment at the first value, less that at the second."""
        causes = [*self.covariates, *self.names, self.treatment]
        table = table[[*causes, self.outcome]].dropna()
        if len(table) < _LEAST_ROWS:
            raise InputError(f"An instrument needs {_LEAST_ROWS} rows that record {', '.join(table)}.")
        layout = Layout.of(CausalGraph((name, self.outcome) for name in causes), self.outcome, table, {})
        simulator = layout.simulator(table, (1, 1), 0, memory=memory)
        inputs = [knots for name in self.covariates for knots in simulator.inputs(name)]
        covariates = [column for name in self.covariates for column in simulator.data[name]]

        def residuals(name: str) -> list[Array]:
            ordered = name in simulator.ordered
            return [
                regression.fit(inputs, covariates, y, ordered=ordered).residuals for y in simulator.data[name]
            ]

        (x,), (y,) = residuals(self.treatment), residuals(self.outcome)
        z = _index(np.transpose([column for name in self.names for column in residuals(name)]), x)
        slopes = self._slopes(z, x, y, self.outcome in simulator.ordered)
        coding, seen = layout.codings[self.treatment], table[self.treatment]
        step = -np.diff(coding.encode(values)[0])[0] * layout.codings[self.outcome].spread
        lower, mean, upper = sorted((step * slopes).tolist())
        outside = [] if coding.named else overlap.beyond_range(self.treatment, values, seen.min(), seen.max())
        assumption = self._assumption(seen.nunique() == 2)
        return Effect(
            mean, (upper - lower) / (2 * Z95), lower, upper, tuple(outside), (assumption,), self.names
        )

    def _slopes(self, z: Array, x: Array, y: Array, ordered: bool) -> Array:
        """The slope, and the ends of the range in which z x (y - slope x) could have a mean of 0."""
        products = np.array([z * y, z * x])
        (reduced, first), covariance = products.mean(1), np.cov(products) / len(z)
        if first and ordered and (memory := Memory.of(z * (y - reduced / first * x))):
            covariance *= max(memory.covariance(np.ones((len(z), 1)))[0, 0] / len(z), 1)
        (c, b), (_, a) = np.outer([reduced, first], [reduced, first]) - Z95**2 * covariance
        if a <= 0:
            raise InputError(
                f"The graph doesn't identify the effect of {self.treatment} on {self.outcome}, and the "
                f"instrument ({self}) moves {self.treatment} too little in these rows to bound it. "
                "Collect more rows, or run an experiment."
            )
        half = np.sqrt(max(b**2 - a * c, 0))
        return np.array([(b - half) / a, reduced / first, (b + half) / a])

    def _assumption(self, binary: bool) -> str:
        start = f"The graph doesn't identify this. It rests on the instrument {self}, and assumes that "
        if not binary:
            return f"{start}each unit of {self.treatment} changes {self.outcome} equally, for everyone."
        return (
            f"{start}the effect is the same for everyone. If it isn't, this is the effect on those whose "
            f"{self.treatment} the instrument changes, provided that it moves nobody the opposite way."
        )


def _index(z: Array, x: Array) -> Array:
    """One instrument from several: the treatment that they predict, leaving each row out of its own fit.

    With its own row in, the prediction would bring the confounding back (Angrist, Imbens and Krueger, 1999).
    """
    z = z - z.mean(0)
    left, sizes, _ = np.linalg.svd(z, full_matrices=False)
    left = left[:, sizes > 1e-3 * sizes[0]]
    if left.shape[1] <= 1:
        return z[:, 0]
    return left @ (x @ left) - (left**2).sum(1) * x
