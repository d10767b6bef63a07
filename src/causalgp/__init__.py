"""Find what causes what in time series, how that changes, and what to do about it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from causalgp.errors import InputError as InputError
    from causalgp.graph.causal_graph import CausalGraph as CausalGraph
    from causalgp.tables.read import read_table as read_table

# Names load on first use, so that the command line starts at once.
_HOMES = {
    "InputError": "errors",
    "CausalGraph": "graph.causal_graph",
    "read_table": "tables.read",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'causalgp' has no attribute {name!r}")
    return getattr(import_module(f"causalgp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
