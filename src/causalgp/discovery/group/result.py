"""The result of a discovery over many subjects."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import expit

from causalgp.discovery.edges import SETTLED, as_graph, listed
from causalgp.discovery.group import storage
from causalgp.discovery.group.contrast import contrast, sides
from causalgp.discovery.group.evidence import average
from causalgp.discovery.group.fitting import KEYS, MEASURES, Pooled
from causalgp.discovery.group.summary import findings, headline
from causalgp.discovery.model import Z95
from causalgp.discovery.result import Discovery
from causalgp.discovery.summary import as_html, laid_out


@dataclass(frozen=True, repr=False, eq=False)
class GroupDiscovery(Pooled):
    """A graph for a group, and a model for each subject. `print` it for a summary in sentences."""

    @cached_property
    def subjects(self) -> dict[str, Discovery]:
        """Each subject's own model, fitted without regard to the others."""
        return {name: Discovery(**vars(model)) for name, model in self.models.items()}

    @cached_property
    def _terms(self) -> pd.DataFrame:
        rows = []
        for means, errors, shown in zip(*map(self.measure, ("mean", "error", "shown"))):
            pooled = average(means, errors)
            band = pooled.mean, pooled.mean - pooled.reach, pooled.mean + pooled.reach
            rows.append(
                (*band, pooled.spread, pooled.subjects, np.nansum(shown), (means * pooled.mean > 0).sum())
            )
        columns: dict[str, type] = dict.fromkeys(["mean", "lower", "upper", "sd"], float)
        columns |= dict.fromkeys(["subjects", "shown_by", "same_sign"], int)
        table = pd.DataFrame(rows, columns=list(columns)).astype(columns)
        return self.tried[KEYS].assign(probability=expit(self.tried.log_odds)).join(table)

    @property
    def terms(self) -> pd.DataFrame:
        """Every term that was tried: its mean strength with a 95% band, and how far the subjects agree."""
        return self._terms.copy()

    @cached_property
    def _chosen(self) -> np.ndarray:
        """The places of the edges among the terms."""
        likely = self._terms[self.tried.log_odds > 0]
        required = (self.tried.log_odds[likely.index] == np.inf).tolist()
        return likely.index[listed(likely, required, self.settings.fdr)].to_numpy()

    @property
    def edges(self) -> pd.DataFrame:
        """One row per edge of the group. `min` and `max` run over subjects and time."""
        chosen = self._chosen
        terms, direction = self._terms.iloc[chosen], self.tried.direction.iloc[chosen]

        def mostly(name: str) -> np.ndarray:
            return np.nansum(self.measure(name)[chosen], axis=1) > terms.shown_by.clip(2).to_numpy() / 2

        table = terms[[*KEYS, "probability"]].assign(
            varying=mostly("varying"),
            settled=direction.isin(SETTLED),
            mean=terms["mean"],
            min=np.fmin.reduce(self.measure("min")[chosen], axis=1),
            max=np.fmax.reduce(self.measure("max")[chosen], axis=1),
            direction=direction,
            nonlinear=mostly("nonlinear"),
        )
        return table.reset_index(drop=True)

    @property
    def strengths(self) -> pd.DataFrame:
        """Each edge in each subject: its mean over time with a 95% band, and its range over time."""
        keys = self.tried[KEYS].iloc[np.repeat(self._chosen, len(self.models))].reset_index(drop=True)
        keys.insert(0, "subject", list(self.models) * len(self._chosen))
        table = keys.assign(**{name: self.measure(name)[self._chosen].ravel() for name in MEASURES}).dropna()
        table = table.assign(lower=table["mean"] - Z95 * table.error, upper=table["mean"] + Z95 * table.error)
        flags = dict.fromkeys(["shown", "varying", "nonlinear"], bool)
        columns = [*keys, "mean", "lower", "upper", "min", "max", *flags]
        return table[columns].astype(flags).reset_index(drop=True)

    @property
    def checks(self) -> pd.DataFrame:
        """The checks of each subject's own model, by subject and variable."""
        return pd.concat({name: model.checks for name, model in self.models.items()}, names=["subject"])

    def contrast(self, by: str | Mapping[Any, Any] | pd.Series) -> pd.DataFrame:
        """How each term's mean strength differs between sets of subjects, the clearest difference first.

        Args:
            by: A column of the data that is constant within each subject, or each subject's label.
        """
        return contrast(self, sides(by, self.traits), self._chosen)

    def to_networkx(self) -> nx.MultiDiGraph:
        """The edges as a graph, keyed by lag, with the edge table's columns as attributes."""
        return as_graph(self.names, self.edges)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph and every subject's model to one NetCDF file, which `causalgp.load` reads."""
        storage.write(self, path)

    def __repr__(self) -> str:
        return laid_out(headline(self), findings(self))

    def _repr_html_(self) -> str:
        return as_html(headline(self), findings(self), self.edges)
