"""Reading series from files."""

import os
from collections.abc import Callable, Sequence
from glob import glob
from pathlib import Path
from typing import Literal

import pandas as pd

from causalgp.errors import InputError, unknown_name
from causalgp.tables.limits import check_size
from causalgp.tables.loading.join import joined, stacked
from causalgp.tables.loading.origin import record_origin
from causalgp.tables.loading.source import Source, read_source
from causalgp.tables.loading.transform import transformed
from causalgp.tables.options import Options
from causalgp.tables.read.bulk import table_cells
from causalgp.tables.read.cells import Cells
from causalgp.tables.read.contents import stem
from causalgp.tables.time.repeats import stacked_by

File = str | os.PathLike[str]


def read_table(
    *paths: File | Sequence[File],
    columns: Sequence[str] | None = None,
    time: str | Sequence[str] | None = None,
    missing: Sequence[float | str] = (),
    keep: Sequence[float] = (),
    group: str | None = None,
    resample: str | float | None = None,
    how: Literal["mean", "last", "sum"] | None = None,
    log: bool | Sequence[str] = False,
    diff: bool | Sequence[str] = False,
    log_returns: bool | Sequence[str] = False,
    timezone: str | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    encoding: str | None = None,
    time_format: str | None = None,
    pivot: str | bool | None = None,
) -> pd.DataFrame:
    """Read CSV, TSV, xlsx or Parquet files as one table, oldest row first, with the time as its index.

    Args:
        paths: One file, or several to join on time. A name may have the wildcards * and ?.
        columns: The series to keep; "file.column" picks from one file only.
        time: The column or columns that hold the time; `[]` for none. Found by default.
        missing: Further numbers or words that stand for "no value".
        keep: Numbers such as -999 that look like such a code but were measured.
        group: The column that names subjects. If no file has it, each file is a subject.
        resample: A step such as "10min", "1day" or "1month".
        how: How a step's rows become one: "mean" by default, "last" with `log_returns`.
        log: Take natural logarithms, of every series (True) or of those named.
        diff: Take changes from one step to the next, likewise.
        log_returns: Take changes of the logarithm, likewise.
        timezone: The zone of local times, such as "Europe/Berlin".
        dayfirst: Whether 03/04/2020 is in April, where the dates don't show it.
        decimal: "." or ",", where the numbers don't show it.
        sheet: The sheet of a workbook.
        header: The line number of the header, or 0 for none. Found by default.
        encoding: The code page of text that is neither Unicode nor Western European, such as "cp1251".
        time_format: How the times are written, as for `strptime`: "%d%m%y".
        pivot: In a long table, the column that names the series; False if it is not long. Found by default.
    """
    options = Options(**{name: value for name, value in locals().items() if name != "paths"})
    files = [file for path in paths for file in ([path] if isinstance(path, str | os.PathLike) else path)]
    return read_files(files, options)


def read_files(
    paths: Sequence[File], options: Options, watch: Callable[[Cells | Source], None] = lambda stage: None
) -> pd.DataFrame:
    """The table in these files. `watch` is shown each file as text, and then as series."""
    frames, offered = {}, []
    notes: list[str] = []
    files = _short_names(paths)
    for name, path in files.items():
        cells = table_cells(path, options)
        watch(cells)
        source = read_source(cells, _wanted(cells, name, options), options)
        watch(source)
        known = list(dict.fromkeys([*cells.frame, *source.frame]))
        offered += [*known, *(f"{name}.{column}" for column in known)]
        if len(files) > 1 and not source.time and options.group is None:
            raise InputError(
                f"{cells.name} has no time column to join on. Name it (time=, --time) or, "
                "if each file is a subject, pass group='subject' (--group subject)."
            )
        frames[name] = source.frame
        notes += [f"{cells.name}: {note}" for note in source.notes]
        check_size(1, sum(each.shape[1] for each in frames.values()) if options.group is None else 1)
    for column in [*(options.columns or ()), *([options.group] if options.group and len(files) == 1 else ())]:
        if column not in offered:
            raise unknown_name(column, offered if len(files) > 1 else known, ", ".join(frames))
    for name, frame in frames.items():
        if frame.empty:
            raise InputError(
                f"{name} has no series besides the time. Check its separator and columns= (--columns)."
            )
    if options.group is not None:
        table = stacked(frames, options.group)
    elif len(frames) > 1:
        table, more = joined(frames, options)
        notes += more
    else:
        (table,) = frames.values()
    table, more = _prepared(table, options)
    if options.columns and set(options.columns) >= set(table):
        table = table[[name for name in dict.fromkeys(options.columns) if name in table]]
    table.attrs = {name: value for name, value in (("keep", options.keep), ("notes", notes + more)) if value}
    record_origin(table, list(files.values()), options)
    return table


def expanded(paths: Sequence[File]) -> list[Path]:
    """The files that these names stand for. Windows leaves `~` and wildcards to the program."""
    files = []
    for path in (Path(path).expanduser() for path in paths):
        # Brackets are common in names and mean nothing on Windows, so they are no wildcards.
        matches = [] if os.path.exists(path) else sorted(glob(str(path).replace("[", "[[]")))
        files += [Path(match) for match in matches if not Path(match).name.startswith("~$")] or [path]
    return files


def _short_names(paths: Sequence[File]) -> dict[str, Path]:
    """Each file under the shortest name that tells it from the others."""
    files = expanded(paths)
    if not files:
        raise InputError("Name at least one file.")
    for short in (stem, lambda file: file.resolve().parent.name, lambda file: str(file)):
        if len(named := {short(file): file for file in files}) == len(files):
            return named
    raise InputError("A file is named twice. Name each one once.")


def _wanted(cells: Cells, name: str, options: Options) -> list[str]:
    if not options.columns:
        return list(cells.frame)
    chosen = {*options.columns, options.group}
    return [column for column in cells.frame if {column, f"{name}.{column}"} & chosen]


def _prepared(table: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, list[str]]:
    if options.resample is None and not (options.how or options.log or options.diff or options.log_returns):
        return table, []
    if options.group is None:
        if subject := stacked_by(table):
            raise InputError(f"The times repeat for each {subject!r}. Pass group={subject!r} (--group).")
        return transformed(table, options)
    parts = [transformed(part, options) for _, part in table.groupby(options.group, sort=False, dropna=False)]
    return pd.concat(frame for frame, _ in parts), list(
        dict.fromkeys(note for _, notes in parts for note in notes)
    )
