"""Find what causes what in time series, how that changes, and what to do about it."""

# Names load on first use, so that the command line starts at once.
lazy from causalgp import plot
lazy from causalgp.decision.advice import Recommendation
lazy from causalgp.decision.effects.api import effect
lazy from causalgp.decision.effects.result import Effect
lazy from causalgp.decision.folder.study_folder import StudyFolder
lazy from causalgp.decision.levers import Constraint, Lever, Limit, Observing
lazy from causalgp.decision.study import Study
lazy from causalgp.decision.trial import Trial
lazy from causalgp.discovery.api import discover, load
lazy from causalgp.discovery.group.result import GroupDiscovery
lazy from causalgp.discovery.result import Discovery
lazy from causalgp.errors import InputError
lazy from causalgp.graph.causal_graph import CausalGraph
lazy from causalgp.reporting.page import report
lazy from causalgp.tables.loading.table import read_table

__all__ = [
    "CausalGraph",
    "Constraint",
    "Discovery",
    "Effect",
    "GroupDiscovery",
    "InputError",
    "Lever",
    "Limit",
    "Observing",
    "Recommendation",
    "Study",
    "StudyFolder",
    "Trial",
    "discover",
    "effect",
    "load",
    "plot",
    "read_table",
    "report",
]


def __dir__() -> list[str]:
    return __all__
