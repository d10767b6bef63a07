"""How to read and prepare files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from causalgp.errors import InputError


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `read_table`, which describes them."""

    columns: Sequence[str] | None = None
    time: str | Sequence[str] | None = None
    missing: Sequence[float | str] = ()
    keep: Sequence[float] = ()
    group: str | None = None
    resample: str | float | None = None
    how: Literal["mean", "last", "sum"] | None = None
    log: bool | Sequence[str] = False
    diff: bool | Sequence[str] = False
    log_returns: bool | Sequence[str] = False
    timezone: str | None = None
    dayfirst: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    header: int | None = None
    encoding: str | None = None
    time_format: str | None = None
    pivot: str | bool | None = None

    def __post_init__(self) -> None:
        if self.how not in (None, "mean", "last", "sum"):
            raise InputError(f"how must be 'mean', 'last' or 'sum', not {self.how!r}.")
        for name in ("columns", "missing", "keep", "log", "diff", "log_returns"):
            value = getattr(self, name)
            if isinstance(value, str | int | float) and not isinstance(value, bool):
                object.__setattr__(self, name, [value])
            elif not (value is None or isinstance(value, bool)):
                object.__setattr__(self, name, list(value))

    @property
    def gathering(self) -> str:
        """How the rows of a step become one. Returns run from close to close."""
        return self.how or ("last" if self.log_returns else "mean")
