"""The result of a discovery, in the user's own units and time stamps."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd

from causalgp.analysis import curves, forecasting
from causalgp.analysis import edges as edge_tables
from causalgp.analysis.changes import change_table
from causalgp.analysis.periods import Period, compare, periods
from causalgp.analysis.what_if import WhatIf, what_if
from causalgp.discovery import storage
from causalgp.discovery.backtest import backtest
from causalgp.discovery.fitting import Fitted
from causalgp.discovery.progress import Progress
from causalgp.discovery.settings import Settings
from causalgp.discovery.summary import as_html, findings, headline, laid_out
from causalgp.discovery.updating import updated
from causalgp.discovery.validation import cross_validate
from causalgp.scm.model import SCM

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, repr=False, eq=False)
class Discovery:
    """A time-dependent causal model. `print` it for a summary in sentences."""

    model: SCM
    settings: Settings
    checks: pd.DataFrame

    @property
    def names(self) -> tuple[str, ...]:
        return self.model.names

    @property
    def data(self) -> pd.DataFrame:
        """The series as they were fitted."""
        return pd.DataFrame(
            self.model.panel.values, self.model.panel.timeline.index, list(self.names), copy=True
        )

    @cached_property
    def _edges(self) -> pd.DataFrame:
        return edge_tables.edge_table(self.model)

    @property
    def edges(self) -> pd.DataFrame:
        """One row per edge, own lags included."""
        return self._edges.copy()

    @property
    def terms(self) -> pd.DataFrame:
        """Every term that was tried, with the probabilities that it is absent, constant or varying."""
        return edge_tables.term_table(self.model)

    @property
    def lags(self) -> int:
        """The lag order: the longest lag among the edges."""
        return int(max(self._edges.lag, default=0))

    @property
    def orders(self) -> pd.DataFrame:
        """The best same-time order, then others that can't be ruled out, with log odds against the best."""
        others = sorted(self.model.structure.plausible.items(), key=lambda item: -item[1])
        return pd.DataFrame([(self.model.structure.order, 0.0), *others], columns=["order", "log_odds"])

    def edges_at(self, time: object) -> pd.DataFrame:
        """The edges in force at that time, with their strength then."""
        return edge_tables.edges_at(self.model, self._edges, self.model.step_at(time))

    def coefficient(self, cause: str, effect: str, lag: int) -> pd.DataFrame:
        """An edge's strength over time, with its 95% band.

        For a term that was tried and left out, the band holds the strengths that the data allow.
        """
        return curves.coefficient(self.model, cause, effect, lag)

    def response(self, cause: str, effect: str, lag: int, at: object = None) -> pd.DataFrame:
        """The effect's expected value against the cause's, with its 95% band, at a time or else the last."""
        return curves.response(self.model, cause, effect, lag, at)

    def confounder(self, name: str, centred: bool = False) -> pd.DataFrame:
        """The hidden smooth influence on a variable, with its 95% band.

        It is g(t) of the model, the variable's level when all its causes are zero. With `centred`
        the causes are at their medians instead, so that no choice of zero (°C or K) affects it.
        """
        return curves.confounder(self.model, name, centred)

    @property
    def residuals(self) -> pd.DataFrame:
        """What each equation leaves unexplained; blank where it lacked a value."""
        columns = {
            name: self.model.scales[name][1] * equation.residual
            for name, equation in self.model.equations.items()
        }
        return pd.DataFrame(columns, self.model.panel.timeline.index)

    @property
    def noise_levels(self) -> pd.DataFrame:
        """The standard deviation of each variable's noise over time."""
        columns = {
            name: self.model.scales[name][1]
            * equation.scale
            * np.nanstd(equation.shocks)
            * equation.inflation
            for name, equation in self.model.equations.items()
        }
        return pd.DataFrame(columns, self.model.panel.timeline.index)

    @cached_property
    def _changes(self) -> pd.DataFrame:
        return change_table(self.model, self._edges)

    @property
    def changes(self) -> pd.DataFrame:
        """When an edge appears, vanishes, jumps, changes sign or turns round.

        `before` and `after` are its strengths; `earliest` and `latest` are a 95% interval for the time.
        """
        return self._changes.copy()

    def periods(self, most: int = 4) -> list[Period]:
        """The record as a few periods with a graph each, cut at the changes that matter most."""
        return periods(self.model, self._edges, self._changes, most)

    def compare(self, first: Any, second: Any) -> pd.DataFrame:
        """Each edge's average strength in two periods, and their difference with a 95% interval.

        A period is `(start, end)`, a partial date such as "2008", or one of `periods()`.
        """
        return compare(self.model, self._edges, first, second)

    def forecast(self, steps: int) -> pd.DataFrame:
        """The steps after the last row. Columns are (variable, "mean" / "lower" / "upper"), a 95% band."""
        return forecasting.forecast(self.model, steps)

    def impulse_response(
        self, cause: str, at: object = None, steps: int = 10, *, size: float | None = None
    ) -> pd.DataFrame:
        """The expected change in every series after one shock to `cause`, with a 95% band.

        Step 0 is the shock's own, and the strengths stay those of the time `at` (by default the last).
        The response is per unit of a shock of typical size or, given `size`, to a shock of that size.
        """
        return forecasting.impulse_response(self.model, cause, at, steps, size)

    def what_if(self, do: Mapping[str, Any], steps: int, at: object = None) -> WhatIf:
        """The steps after `at` (by default the last row) with some series held, beside doing nothing.

        `do` gives each a value, or a list with one a step, in which None lets it go.
        """
        return what_if(self.model, do, steps, at)

    def backtest(
        self,
        steps: int = 10,
        origins: int = 20,
        window: int | None = None,
        progress: bool | Progress | None = None,
    ) -> pd.DataFrame:
        """Root mean squared forecast errors by variable and step, beside a constant VAR and a sliding one.

        Each is fitted afresh to the rows up to each of `origins` times in the record's second half.
        Without `window`, the sliding VAR's rows are chosen by its errors up to then.
        """
        return backtest(self.model, self.settings, steps, origins, window, progress)

    def cross_validate(self, structures: Mapping[str, Iterable[Any]], folds: int = 5) -> pd.DataFrame:
        """The one-step prediction error of named structures, each a list of (cause, effect, lag)."""
        return cross_validate(self.model, self.settings, structures, folds)

    def update(self, new_rows: Any) -> "Discovery":
        """The model with later rows added, without a new search for the lags or the same-time order."""
        return Discovery(*updated(self.model, self.settings, new_rows))

    def to_networkx(self) -> nx.MultiDiGraph:
        """The edges as a graph, keyed by lag, with the edge table's columns as attributes."""
        return edge_tables.as_graph(self.names, self._edges)

    def to_xarray(self) -> "xr.Dataset":
        """Coefficients by (edge, time, band), and confounder terms and data by variable."""
        import xarray as xr

        edges, shape = self._edges, (-1, len(self.model.steps), 3)
        curves = [self.coefficient(*edge) for edge in zip(edges.cause, edges.effect, edges.lag)]
        variables: dict[str, Any] = {
            "coefficient": (("edge", "time", "band"), np.reshape(curves, shape)),
            "confounder": (
                ("variable", "time", "band"),
                np.reshape([self.confounder(n) for n in self.names], shape),
            ),
            "series": (("time", "variable"), self.model.panel.values.copy()),
        }
        time, band = self.model.panel.timeline.index.rename("time"), ["mean", "lower", "upper"]
        labels = {column: ("edge", edges[column].to_numpy()) for column in edges}
        renamed = {
            (f"{key}_strength" if key in ("mean", "min", "max") else key): v for key, v in labels.items()
        }
        return xr.Dataset(variables, {"time": time, "variable": list(self.names), "band": band, **renamed})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model to a NetCDF file, which `causalgp.load` reads."""
        storage.write(self._fitted, path)

    @property
    def _fitted(self) -> Fitted:
        return Fitted(self.model, self.settings, self.checks)

    @cached_property
    def _said(self) -> tuple[str, dict[str, list[str]]]:
        return headline(self._fitted, self._edges), findings(self._fitted, self._edges)

    def __repr__(self) -> str:
        return laid_out(*self._said)

    def _repr_html_(self) -> str:
        return as_html(*self._said, self._edges)
