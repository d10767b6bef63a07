"""The options of every command that reads series from files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter
lazy import pandas as pd

from causalgp.tables.options import Options
lazy from causalgp.tables.loading.table import read_files


@Parameter(name="*", group=Group("Reading files"), show_default=False)
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read and prepare files.

    Parameters
    ----------
    columns
        A series to keep; repeat it for more. FILE.COLUMN picks from one file only.
    time
        The column that holds the time; repeat it for a date and a time of day.
    no_time
        No column is the time: rows are equally spaced.
    missing
        A number or word that stands for "no value", as in --missing=-999.
    keep
        A number that looks like such a code but was measured.
    group
        The column that names subjects. If no file has it, each file is a subject.
    resample
        A step such as 10min, 1day or 1month.
    how
        How a step's rows become one: mean, or last with log returns.
    log
        Take the logarithm of every series.
    diff
        Take every series' change from one step to the next.
    log_returns
        Take the change of every series' logarithm.
    log_of
        Take the logarithm of this series.
    diff_of
        Take the changes of this series.
    log_returns_of
        Take the log returns of this series.
    timezone
        The zone of local times, such as Europe/Berlin.
    dayfirst
        Whether 03/04/2020 is in April, where the dates don't show it.
    decimal
        The decimal mark, where the numbers don't show it.
    sheet
        The sheet of a workbook.
    header
        The line number of the header, or 0 for none.
    encoding
        The code page of text that is neither Unicode nor Western European, such as cp1251 or cp932.
    time_format
        How the times are written, such as %d%m%y.
    pivot
        In a long table, the column that names the series.
    no_pivot
        The table is not long, whatever it looks like.
    """

    columns: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    no_time: bool = False
    missing: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)] = ()
    keep: tuple[float, ...] = ()
    group: str | None = None
    resample: str | None = None
    how: Literal["mean", "last", "sum"] | None = None
    log: bool = False
    diff: bool = False
    log_returns: bool = False
    log_of: tuple[str, ...] = ()
    diff_of: tuple[str, ...] = ()
    log_returns_of: tuple[str, ...] = ()
    timezone: str | None = None
    dayfirst: Annotated[bool | None, Parameter(negative="--no-dayfirst")] = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    header: int | None = None
    encoding: str | None = None
    time_format: str | None = None
    pivot: str | None = None
    no_pivot: bool = False

    def options(self) -> Options:
        """The same choices as the reader takes them."""
        fields = asdict(self)
        fields["time"] = () if fields.pop("no_time") else self.time or None
        fields["pivot"] = False if fields.pop("no_pivot") else self.pivot
        for name in ("log", "diff", "log_returns"):
            named = fields.pop(f"{name}_of")
            fields[name] = fields[name] or named
        return Options(**fields)


def read(files: Sequence[Path], reading: Reading | None) -> pd.DataFrame:
    """The table in these files."""
    return read_files(files, (reading or Reading()).options())
