"""Cells and typed words as the values of variables."""

import math
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from causalgp.decision.folder.columns import SET, Columns, spelled
from causalgp.decision.levers import Value
from causalgp.errors import InputError, unknown_name
from causalgp.tables.read.cells import Cells, read_cells
from causalgp.tables.read.codes import check_values
from causalgp.tables.read.numbers import is_missing, read_numbers, readings


def number(text: str) -> float | int | None:
    """A number that was typed by itself, with a decimal point or comma; None for other text."""
    values, unit = readings(text.strip())
    if "," in text and len(set(values.values())) > 1:
        raise InputError(f"{text!r} can be {values['.']:g} or {values[',']:g}. Write the one you mean.")
    return tidy(values.get(".", values.get(",", 0.0))) if values and not unit else None


def tidy(value: float) -> float | int:
    """Whole numbers are written without a decimal mark."""
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def typed(value: Any, name: str, columns: Columns) -> Value | None:
    """A value from Python or the command line. None stands for "not recorded"."""
    if name not in columns.variables:
        raise unknown_name(name, columns.variables, "the graph")
    if not pd.api.types.is_scalar(value):
        raise InputError(f"{name} must be one value, not {value!r}. Record each run as a trial of its own.")
    text, names = "" if pd.isna(value) else str(value).strip(), choices(name, columns)
    if choice := spelled(text, names):
        return choice
    if is_missing(text):
        return None
    if names:
        raise unknown_name(value, names, f"the choices for {name}")
    parsed = float(value) if isinstance(value, Real) else number(text)
    if parsed is None and not _must_be_number(name, columns):
        return text
    if parsed is None or math.isinf(parsed):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    return tidy(float(parsed))


def choices(name: str, columns: Columns) -> list[str]:
    """A categorical lever's choices, and none for any other variable."""
    lever = columns.levers.get(name)
    return list(map(str, lever.choices or ())) if lever and lever.categorical else []


def _must_be_number(name: str, columns: Columns) -> bool:
    return name in columns.outcomes or name in columns.levers


def variable(cells: Cells, header: str, name: str, columns: Columns) -> dict[int, Value]:
    """A variable's recorded values by line. It is categorical if most of its cells are words."""
    texts = cells.frame[header]
    offered = choices(name, columns)
    if not offered:
        values, words = read_numbers(texts, cells.decimal, cells.name)
        if _must_be_number(name, columns) or words.sum() <= pd.notna(values).sum():
            return _without_codes(numbers(cells, header), cells.name, header, columns)
    # "none" spells a missing number, but among names it is one more name.
    names = {text: spelled(text, offered) for text in set(texts)}
    return {
        line: names[text] or text
        for line, text in texts.items()
        if names[text] or text.casefold() == "none" or not is_missing(text)
    }


def _without_codes(read: dict[int, Any], file: str, header: str, columns: Columns) -> dict[int, Value]:
    if header.startswith(SET):
        return read
    read = {line: value for line, value in read.items() if value not in columns.missing}
    try:
        check_values(pd.DataFrame({header: read}, dtype=float), columns.keep, f"{file}: ", "on line")
    except InputError as error:
        raise InputError(
            f"{error} Once a study has begun, correct the cell, or add that to the top of study.toml."
        ) from None
    return read


def refuse_codes(header: str, recorded: dict[int, Value], columns: Columns) -> None:
    """Refuse measurements, by trial, that would stop the next reading of the sheet."""
    read = {trial: value for trial, value in recorded.items() if not isinstance(value, str)}
    try:
        check_values(pd.DataFrame({header: read}, dtype=float), columns.keep, label="in trial")
    except InputError as error:
        raise InputError(
            f"{str(error).partition(' If it means')[0]} If nothing was measured, leave the value out or "
            "record a failure; if it was, list it in keep = [...] at the top of study.toml."
        ) from None


def numbers(cells: Cells, header: str) -> dict[int, Any]:
    """A column's numbers by line."""
    values = cells.numbers(header).dropna()
    for line in values.index[values.abs() == math.inf]:
        raise InputError(f"{cells.name}, line {line}: {header!r} is infinite. Correct or clear it.")
    return {line: tidy(value) for line, value in values.items()}


def check_one_kind(name: str, values: Iterable[Value]) -> None:
    """Refuse a mixture of numbers and words, which is what a slip of the finger looks like."""
    kinds = {isinstance(value, str): value for value in values}
    if len(kinds) > 1:
        raise InputError(
            f"{name} would hold both numbers ({kinds[False]}) and words ({kinds[True]!r}). Use one."
        )


def read_observations(path: Path, columns: Columns) -> pd.DataFrame:
    """A table of runs in which nothing was set."""
    cells = read_cells(path, expect=columns.variables)
    headers: dict[str, str] = {}
    for header in cells.frame:
        if (name := spelled(header, columns.variables)) and headers.setdefault(name, header) != header:
            raise InputError(f"In {cells.name}, {headers[name]!r} and {header!r} mean the same. Rename one.")
    read = {name: pd.Series(variable(cells, header, name, columns)) for name, header in headers.items()}
    # The other columns stay, so that the study can point at one that is a misspelt variable.
    others = cells.frame.drop(columns=list(headers.values()))
    return others.join(pd.DataFrame({name: values for name, values in read.items() if len(values)}))
