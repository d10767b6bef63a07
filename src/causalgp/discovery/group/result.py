"""The result of a discovery over many subjects."""

import os
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
lazy import networkx as nx

from causalgp.analysis.edges import as_graph
from causalgp.discovery.group import storage, tables
from causalgp.discovery.group.contrast import Labels, contrast, labels_of, sides
from causalgp.discovery.group.fitting import KEYS, Pooled
from causalgp.discovery.group.summary import findings, headline
from causalgp.discovery.result import Discovery
from causalgp.discovery.settings import Settings
from causalgp.discovery.summary import as_html, laid_out


@dataclass(frozen=True, repr=False, eq=False)
class GroupDiscovery:
    """A graph for a group, and a model for each subject. `print` it for a summary in sentences."""

    model: Pooled

    @property
    def names(self) -> tuple[str, ...]:
        return self.model.names

    @property
    def group(self) -> str:
        """The column that names the subjects."""
        return self.model.group

    @property
    def traits(self) -> pd.DataFrame:
        """The columns that are constant within each subject."""
        return self.model.traits

    @property
    def settings(self) -> Settings:
        return self.model.settings

    @cached_property
    def subjects(self) -> dict[str, Discovery]:
        """Each subject's own model, fitted without regard to the others."""
        return {name: Discovery(*fitted) for name, fitted in self.model.models.items()}

    @cached_property
    def _terms(self) -> pd.DataFrame:
        return tables.term_table(self.model)

    @cached_property
    def _chosen(self) -> np.ndarray:
        return np.flatnonzero(self.model.tried.listed)

    @property
    def terms(self) -> pd.DataFrame:
        """Every term that was tried: its mean strength with a 95% band, and how far the subjects agree."""
        return self._terms.copy()

    @property
    def links(self) -> pd.DataFrame:
        """One row per ordered pair of different series, with the `gain` of the average subject."""
        return tables.link_table(self.model, self.edges)

    @property
    def edges(self) -> pd.DataFrame:
        """The lags of those links, and of each series' own past. `min` and `max` span subjects and time."""
        return tables.edge_table(self.model, self._terms, self._chosen)

    @property
    def strengths(self) -> pd.DataFrame:
        """Each edge in each subject: its mean over time with a 95% band, and its range over time."""
        return tables.strength_table(self.model, self._chosen)

    @property
    def checks(self) -> pd.DataFrame:
        """The checks of each subject's own model, by subject and variable."""
        return pd.concat({name: each.checks for name, each in self.subjects.items()}, names=["subject"])

    def contrast(self, by: Labels, paired: Labels | None = None) -> pd.DataFrame:
        """How each term's mean strength differs between sets of subjects, the clearest difference first.

        Args:
            by: A column of the data that is constant within each subject, or each subject's label.
            paired: The same, for what joins records across those sets, such as the person who was
                recorded before and after a treatment. Each pair's own difference is then what counts.
        """
        pairs = None if paired is None else labels_of(paired, self.traits)
        return contrast(self.model, sides(by, self.traits), self._chosen, pairs)

    def to_networkx(self) -> nx.MultiDiGraph:
        """The edges as a graph, keyed by lag, with the edge table's columns as attributes."""
        return as_graph(self.names, self.edges)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph and every subject's model to one NetCDF file, which `causalgp.load` reads."""
        storage.write(self.model, path)

    @cached_property
    def _said(self) -> tuple[str, dict[str, list[str]]]:
        edges = self.edges.merge(self._terms.drop(columns=["probability", "mean"]), on=KEYS)
        return headline(self.model), findings(self.model, self.links, edges)

    def __repr__(self) -> str:
        return laid_out(*self._said)

    def _repr_html_(self) -> str:
        return as_html(
            *self._said, self.edges.rename(columns={"min": "lowest anywhere", "max": "highest anywhere"})
        )


def sentences_of(group: GroupDiscovery) -> tuple[str, dict[str, list[str]]]:
    """The headline and the sections of its summary, for the report."""
    return group._said[0], dict(group._said[1])
