"""The record of one experiment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from causalgp.decision.levers import Value

Status = Literal["pending", "done", "failed"]


@dataclass(frozen=True)
class Trial:
    """One run of the system, asked for or not.

    Attributes:
        id: Its number in the study, from 1.
        do: The levers that are set, and to what. The others are left alone.
        cost: What it costs, whether or not it succeeds. None lets the study work it out.
        reason: Why it was suggested, in a sentence.
        outcomes: What was measured. A variable that wasn't recorded is absent.
        time: When it was run, for systems that drift.
        observe: If above 0, it asks for this many rows of plain observations, not for an experiment.
        context: The conditions that were known before the run, and not ours to set.
    """

    id: int
    do: dict[str, Value]
    cost: float | None = None
    reason: str = ""
    status: Status = "pending"
    outcomes: Mapping[str, Value] = field(default_factory=dict)
    time: Any = None
    observe: int = 0
    context: dict[str, Value] = field(default_factory=dict)


def describe(do: Mapping[str, Value]) -> str:
    """A setting in words."""
    parts = [f"{name} = {value if isinstance(value, str) else _dial(value)}" for name, value in do.items()]
    return ", ".join(parts) or "nothing set"


def _dial(value: float) -> str:
    """A value that was rounded to suit its lever keeps all its digits."""
    return exact if float(exact := f"{value:.9g}") == value else f"{value:.6g}"
