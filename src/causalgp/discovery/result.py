"""The result of a discovery, in the user's own units and time stamps."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
lazy import networkx as nx
lazy import xarray as xr

from causalgp.analysis import curves, forecasting, variance
from causalgp.analysis import edges as edge_tables
from causalgp.analysis.anomalies import FALSE_ALARMS, anomalies
from causalgp.analysis.explanation import explain
from causalgp.analysis.links import hidden_table, link_table
from causalgp.analysis.periods import Period, compare, periods
from causalgp.analysis.responses import Experiment
from causalgp.analysis.what_if import WhatIf, what_if
from causalgp.discovery import storage
from causalgp.discovery.backtest import backtest
from causalgp.discovery.fitting import Fitted
from causalgp.discovery.progress import Progress
from causalgp.discovery.settings import Settings
from causalgp.discovery.summary import Findings, as_html, laid_out
from causalgp.discovery.updating import updated
from causalgp.discovery.validation import cross_validate
from causalgp.scm.model import SCM
from causalgp.tables.time.steps import local, universal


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
    def _findings(self) -> Findings:
        return Findings(Fitted(self.model, self.settings, self.checks))

    @property
    def edges(self) -> pd.DataFrame:
        """One row per lag of each link, own lags included.

        `min` and `max` are the strength's range over time, not an interval: `coefficient` has that.
        """
        return self._findings.edges.copy()

    @property
    def links(self) -> pd.DataFrame:
        """One row for each series that acts on another: how surely, how late and how much.

        `gain` is where a lasting rise of 1 takes the effect while its other causes are held, with a 95%
        interval from `lower` to `upper`. Strengths that vary are averaged over the record.
        """
        return link_table(self._findings.links)

    @property
    def hidden(self) -> pd.DataFrame:
        """The quick hidden causes: a row for each series that one reaches, with its share of the noise."""
        return hidden_table(self.model)

    @property
    def sensor_noise(self) -> pd.Series:
        """The standard deviation of the error in each series' readings; 0 where none was found."""
        variances = [self.model.equations[name].sensor for name in self.names]
        return pd.Series(self.model.units * np.sqrt(variances), self.names)

    @property
    def terms(self) -> pd.DataFrame:
        """Every term that was tried, with the probabilities that it is absent, constant or varying."""
        return edge_tables.term_table(self.model)

    @property
    def lags(self) -> int:
        """The lag order: the longest lag among the edges."""
        return int(max(self._findings.edges.lag, default=0))

    @property
    def orders(self) -> pd.DataFrame:
        """The best same-time order, then others that can't be ruled out, with log odds against the best."""
        others = sorted(self.model.structure.plausible.items(), key=lambda item: -item[1])
        return pd.DataFrame([(self.model.structure.order, 0.0), *others], columns=["order", "log_odds"])

    def edges_at(self, time: object) -> pd.DataFrame:
        """The edges in force at that time, with their strength then."""
        return edge_tables.edges_at(self.model, self._findings.edges, self.model.step_at(time))

    def coefficient(self, cause: str, effect: str, lag: int, *, level: float = 0.95) -> pd.DataFrame:
        """An edge's strength over time, with its band. On a yes/no series it is in log odds, and on a
        count in the log of its rate.

        For a term that was tried and left out, the band holds the strengths that the data allow.
        """
        return curves.coefficient(self.model, cause, effect, lag, level)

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

    @property
    def changes(self) -> pd.DataFrame:
        """When an edge appears, vanishes, jumps, changes sign or turns round.

        `before` and `after` are its strengths; `earliest` and `latest` are a 95% interval for the time.
        """
        return self._findings.changes.copy()

    def periods(self, most: int = 4) -> list[Period]:
        """The record as a few periods with a graph each, cut at the changes that matter most."""
        return periods(self.model, self._findings.edges, self._findings.changes, most)

    def compare(self, first: Any, second: Any) -> pd.DataFrame:
        """Each edge's average strength in two periods, and their difference with a 95% interval.

        A period is `(start, end)`, a partial date such as "2008", or one of `periods()`.
        """
        return compare(self.model, self._findings.edges, first, second)

    def forecast(self, steps: int, *, level: float = 0.95) -> pd.DataFrame:
        """The steps after the last row. Columns are (variable, "mean" / "lower" / "upper")."""
        return forecasting.forecast(self.model, steps, level)

    def impulse_response(
        self,
        cause: str,
        at: object = None,
        steps: int = 10,
        *,
        size: float | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The expected change in every series after one shock to `cause`, with a band.

        Step 0 is the shock's own, and the strengths stay those of the time `at` (by default the last).
        A list of times gives a response for each. The response is per unit of a shock of typical size or,
        given `size`, to a shock of that size.
        """
        return Experiment.of(self.model, cause, steps, size, held=False).response(at, level)

    def step_response(
        self,
        cause: str,
        at: object = None,
        steps: int = 10,
        *,
        size: float | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """As `impulse_response`, for a cause that is raised by 1, or by `size`, and held there."""
        return Experiment.of(self.model, cause, steps, size, held=True).response(at, level)

    def compare_responses(
        self,
        cause: str,
        first: object,
        second: object = None,
        steps: int = 10,
        *,
        held: bool = False,
        size: float | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The impulse response at the second time less that at the first; with `held`, the step response."""
        return Experiment.of(self.model, cause, steps, size, held).difference(first, second, level)

    def what_if(self, do: Mapping[str, Any], steps: int, at: object = None, *, level: float = 0.95) -> WhatIf:
        """The steps after `at` (by default the last row) with some series held, beside doing nothing.

        `do` gives each a value, or a list with one a step, in which None lets it go.
        """
        return what_if(self.model, do, steps, at, level)

    def variance_decomposition(
        self, steps: int = 10, at: object = None, *, level: float = 0.95
    ) -> pd.DataFrame:
        """Each source's share in the error of a forecast of `steps`, with the strengths of the time `at`.

        Rows are series, and columns are ("mean" / "lower" / "upper", source).
        """
        return variance.variance_decomposition(self.model, steps, at, level)

    def connectedness(self, steps: int = 10, *, level: float = 0.95) -> pd.DataFrame:
        """At each time, the share of the forecast errors' variance that comes from other series.

        Beside "total" are its parts, "x to others" and "x from others" for each series x.
        """
        return variance.connectedness(self.model, steps, level)

    def historical_decomposition(self, name: str) -> pd.DataFrame:
        """What each source's shocks have added to a series, beside the baseline that it has without any."""
        return self._findings.history.of(name)

    def anomalies(self, new_rows: Any = None, *, false_alarms: float = FALSE_ALARMS) -> pd.DataFrame:
        """Surprising shocks in the record or, given later rows, in those, at the series where they arose.

        `false_alarms` is how many to expect in each row of a system that runs as usual.
        """
        if new_rows is None and false_alarms == FALSE_ALARMS:
            return self._findings.anomalies.copy()
        return anomalies(self._findings.history, new_rows, false_alarms)

    def explain(
        self, name: str, at: object = None, new_rows: Any = None, *, level: float = 0.95
    ) -> pd.DataFrame:
        """How far a series is from its usual value at one time, divided among the sources, largest first.

        With `new_rows`, the time may lie in those.
        """
        return explain(self.model, name, at, new_rows, level)

    def backtest(
        self,
        steps: int = 10,
        origins: int = 20,
        window: int | None = None,
        progress: bool | Progress | None = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Root mean squared forecast errors by variable and step, beside a constant VAR and a sliding one.

        Each is fitted to the rows up to each of `origins` times in the record's second half.
        Without `window`, the sliding VAR's rows are chosen by its errors up to then.
        """
        return backtest(self.model, self.settings, steps, origins, window, progress, n_jobs)

    def cross_validate(self, structures: Mapping[str, Iterable[Any]], folds: int = 5) -> pd.DataFrame:
        """The one-step prediction error of named structures, each a list of (cause, effect, lag)."""
        return cross_validate(self.model, self.settings, structures, folds)

    def update(self, new_rows: Any) -> Discovery:
        """The model with later rows added, without a new search for the lags or the same-time order."""
        return Discovery(*updated(self.model, self.settings, new_rows))

    def to_networkx(self) -> nx.MultiDiGraph:
        """The edges as a graph, keyed by lag, with the edge table's columns as attributes."""
        return edge_tables.as_graph(self.names, self._findings.edges)

    def to_xarray(self) -> xr.Dataset:
        """Coefficients by (edge, time, band), and confounder terms and data by variable. Times are in UTC."""
        edges, shape = self._findings.edges, (-1, len(self.model.steps), 3)
        curves = [self.coefficient(*edge) for edge in zip(edges.cause, edges.effect, edges.lag)]
        variables: dict[str, Any] = {
            "coefficient": (("edge", "time", "band"), np.reshape(curves, shape)),
            "confounder": (
                ("variable", "time", "band"),
                np.reshape([self.confounder(n) for n in self.names], shape),
            ),
            "series": (("time", "variable"), self.model.panel.values.copy()),
        }
        index, band = self.model.panel.timeline.index.rename("time"), ["mean", "lower", "upper"]
        time = (
            local(index) if isinstance(index, pd.PeriodIndex) else universal(index)
        )  # as NetCDF can hold it
        labels = {column: ("edge", edges[column].to_numpy()) for column in edges}
        renamed = {
            (f"{key}_strength" if key in ("mean", "min", "max") else key): v for key, v in labels.items()
        }
        dataset = xr.Dataset(variables, {"time": time, "variable": list(self.names), "band": band, **renamed})
        if zone := getattr(index, "tz", None):
            dataset.attrs["timezone"] = str(zone)
        if time.dtype.kind in "mM" or np.abs(time).max() >= 2**31:  # classic NetCDF has no 64-bit integers
            dataset.time.encoding["dtype"] = "float64"
        return dataset

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model to a NetCDF file, which `causalgp.load` reads."""
        storage.write(self._findings.fitted, path)

    def __repr__(self) -> str:
        return laid_out(self._findings.headline, self._findings.sections)

    def _repr_html_(self) -> str:
        return as_html(self._findings.headline, self._findings.sections, self.links)


def findings_of(found: Discovery) -> Findings:
    """For the report and the commands, which say more than the public tables hold."""
    return found._findings
