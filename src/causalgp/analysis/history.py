"""A series as the sum of what each source's shocks have added to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from causalgp.analysis.variance import source_names
from causalgp.scm.latent import Smoother
from causalgp.scm.model import SCM
from causalgp.scm.unrolled import Unrolled, factorised

_KEPT = 2e7  # values up to which the parts of all series are kept for the next question


@dataclass(frozen=True, eq=False)
class History:
    model: SCM

    @cached_property
    def smoother(self) -> Smoother:
        """Of the whole record."""
        return Smoother(Unrolled.between(self.model, self.model.panel, 0, int(self.model.steps[-1])))

    def _parts(self) -> Iterator[np.ndarray]:
        """(steps, series) for each source, in standard units."""
        model, sources, size = self.model, self.smoother.sources(), len(self.model.names)
        solver = factorised(self.smoother.system.matrix)
        for j in range(size + len(model.hidden)):
            own = j < size
            inputs = (
                sources.shocks * (np.arange(size) == j)[:, None]
                if own
                else self.smoother.added(sources, j - size)
            )
            inputs[: model.longest_listed_lag] = 0  # what the first rows hold came before the record
            yield solver.solve(inputs.ravel()).reshape(-1, size)
        yield sources.errors[..., 0]

    @cached_property
    def _kept(self) -> list[np.ndarray]:
        return list(self._parts()) if self.model.panel.values.size * len(self.model.names) <= _KEPT else []

    def of(self, name: object) -> pd.DataFrame:
        model, labels = self.model, source_names(self.model)
        column = model.names.index(model.name(name, "the decomposition"))
        rows, series = np.searchsorted(self.smoother.system.steps, model.steps), model.panel.values[:, column]
        parts = np.column_stack([part[rows, column] for part in self._kept or self._parts()])
        values = parts[:, : len(labels)] * model.units[column]
        values = np.column_stack([values, series - values.sum(axis=1)])
        values[np.isnan(series)] = np.nan
        columns = pd.Index([*labels, model.label("baseline")], name="source")
        return pd.DataFrame(values, model.panel.timeline.index, columns)
