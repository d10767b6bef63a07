"""Find what causes what in time series, how that changes, and what to do about it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from causalgp import plot as plot
    from causalgp.decision.advice import Recommendation as Recommendation
    from causalgp.decision.effects.api import effect as effect
    from causalgp.decision.effects.result import Effect as Effect
    from causalgp.decision.folder.study_folder import StudyFolder as StudyFolder
    from causalgp.decision.levers import Constraint as Constraint
    from causalgp.decision.levers import Lever as Lever
    from causalgp.decision.levers import Limit as Limit
    from causalgp.decision.levers import Observing as Observing
    from causalgp.decision.study import Study as Study
    from causalgp.decision.trial import Trial as Trial
    from causalgp.discovery.api import discover as discover
    from causalgp.discovery.api import load as load
    from causalgp.discovery.group.result import GroupDiscovery as GroupDiscovery
    from causalgp.discovery.result import Discovery as Discovery
    from causalgp.errors import InputError as InputError
    from causalgp.graph.causal_graph import CausalGraph as CausalGraph
    from causalgp.reporting.page import report as report
    from causalgp.tables.loading.table import read_table as read_table

# Names load on first use, so that the command line starts at once.
_HOMES = {
    "InputError": "errors",
    "Study": "decision.study",
    "StudyFolder": "decision.folder.study_folder",
    "effect": "decision.effects.api",
    "Effect": "decision.effects.result",
    "Recommendation": "decision.advice",
    "Trial": "decision.trial",
    "Lever": "decision.levers",
    "Constraint": "decision.levers",
    "Limit": "decision.levers",
    "Observing": "decision.levers",
    "discover": "discovery.api",
    "Discovery": "discovery.result",
    "load": "discovery.api",
    "GroupDiscovery": "discovery.group.result",
    "report": "reporting.page",
    "CausalGraph": "graph.causal_graph",
    "read_table": "tables.loading.table",
}
__all__ = [*_HOMES, "plot"]


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("causalgp.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'causalgp' has no attribute {name!r}")
    return getattr(import_module(f"causalgp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
