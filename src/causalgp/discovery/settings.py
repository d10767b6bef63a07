"""What the user asked of a discovery."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from causalgp.errors import InputError
from causalgp.gp.pooling import SMOOTHNESS
from causalgp.tables.limits import MAX_LAGS

CHOICES = {
    "model": ("linear", "nonlinear"),
    "estimator": ("one-step", "two-step"),
    "smoothness": tuple(SMOOTHNESS),
    "noise": ("robust", "gaussian"),
    "select": (True, False),
}


@dataclass(frozen=True)
class Settings:
    """The arguments of `discover` that shape its result, checked and in a form that JSON can hold."""

    model: str = "linear"
    lags: int | str = "auto"
    order: Any = ()
    require: Any = ()
    forbid: Any = ()
    exogenous: Any = ()
    fdr: float = 0.05
    seed: int = 0
    estimator: str = "one-step"
    smoothness: str = "pooled"
    noise: str = "robust"
    cycles: Any = True  # or periods
    kinds: Any = ()  # pairs of a column and its kind
    select: bool = True
    targets: Any = ()

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} is {getattr(self, name)!r}. Use {' or '.join(map(repr, choices))}.")
        if self.model != "linear" and (self.estimator, self.smoothness) != ("one-step", "pooled"):
            raise InputError("estimator and smoothness belong to the linear model. Leave them out.")
        if not (isinstance(self.fdr, Real) and 0 < self.fdr < 1):
            raise InputError(f"fdr is {self.fdr!r}. Give a share between 0 and 1, such as 0.05.")
        if not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise InputError(f"seed is {self.seed!r}. Give a whole number from 0 up.")
        plain = {
            "lags": "auto" if self.lags == "auto" else _lag(self.lags, "lags", "'auto' or "),
            "order": tuple(tuple(map(str, _listed(tier))) for tier in _listed(self.order)),
            "require": _edges(self.require, "require"),
            "forbid": _edges(self.forbid, "forbid"),
            "exogenous": tuple(map(str, _listed(self.exogenous))),
            "cycles": _cycles(self.cycles),
            "kinds": _kinds(self.kinds),
            "targets": tuple(map(str, _listed(self.targets))),
            "fdr": float(self.fdr),
            "seed": int(self.seed),
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)

    @property
    def periods(self) -> tuple[float | str, ...]:
        return () if isinstance(self.cycles, bool) else self.cycles

    def without(self, lacking: set[str]) -> Settings:
        """With no rule that needs one of these series."""
        return replace(
            self,
            order=[[name for name in tier if name not in lacking] for tier in self.order],
            require=[edge for edge in self.require if not lacking & set(edge[:2])],
            exogenous=[name for name in self.exogenous if name not in lacking],
        )

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults: what it takes to run it again."""
        changed = {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}
        return changed | ({"kinds": dict(self.kinds)} if self.kinds else {})


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _cycles(value: Any) -> bool | tuple[float | str, ...]:
    if isinstance(value, bool):
        return value
    periods = (
        f"{pd.Timedelta(p).total_seconds():f}s" if isinstance(p, timedelta | np.timedelta64) else p
        for p in _listed(value)
    )
    return tuple(float(p) if isinstance(p, Real) else str(p) for p in periods) or False


def _kinds(value: Any) -> tuple[tuple[str, str], ...]:
    try:
        return tuple((str(name), kind) for name, kind in dict(value or ()).items())
    except TypeError, ValueError:
        raise InputError(
            f'kinds is {value!r}. Give a kind for each column, as in {{"cases": "count"}}.'
        ) from None


def _lag(value: Any, where: str, other: str = "") -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 0 <= int(value) <= MAX_LAGS:
        raise InputError(f"{where} is {value!r}. Give {other}a whole number from 0 to {MAX_LAGS}.")
    return int(value)


def _edges(value: Any, where: str) -> tuple[tuple[Any, ...], ...]:
    items = _listed(value)
    if len(items) > 1 and isinstance(items[0], str) and isinstance(items[1], str):
        items = [items]  # one edge, without the list round it
    edges = []
    for item in items:
        parts = _listed(item)
        if len(parts) not in (2, 3):
            raise InputError(
                f"{where} has {item!r}. Write an edge as (cause, effect) or (cause, effect, lag)."
            )
        edges.append((str(parts[0]), str(parts[1]), *(_lag(lag, f"A lag in {where}") for lag in parts[2:])))
    return tuple(edges)
