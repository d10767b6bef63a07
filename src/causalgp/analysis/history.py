"""A series as the sum of what each source's shocks have added to it."""

import numpy as np
import pandas as pd

from causalgp.analysis.variance import source_names
from causalgp.scm.latent import Smoother
from causalgp.scm.model import SCM
from causalgp.scm.unrolled import Unrolled, factorised


def historical_decomposition(model: SCM, name: object) -> pd.DataFrame:
    column = model.names.index(model.name(name, "the decomposition"))
    system = Unrolled.between(model, model.panel, 0, int(model.steps[-1]))
    smoother, solver, size = Smoother(system), factorised(system.matrix), len(model.names)
    sources, parts = smoother.sources(), []
    for j in range(size + len(model.hidden)):
        inputs = (
            sources.shocks[..., 0] * (np.arange(size) == j)
            if j < size
            else smoother.added(sources, j - size)[..., 0]
        )
        inputs[: model.longest_listed_lag] = 0  # what the first rows hold came before the record
        parts.append(solver.solve(inputs.ravel())[column::size])
    labels, rows = source_names(model), np.searchsorted(system.steps, model.steps)
    values = (
        np.column_stack([*parts, sources.errors[:, column, 0]])[rows, : len(labels)] * model.units[column]
    )
    series = model.panel.values[:, column]
    values = np.column_stack([values, series - values.sum(axis=1)])
    values[np.isnan(series)] = np.nan
    return pd.DataFrame(
        values, model.panel.timeline.index, pd.Index([*labels, model.label("baseline")], name="source")
    )
