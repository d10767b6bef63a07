"""Cells and typed words as the values of variables."""

import math
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from causalgp.decision.folder import results
from causalgp.decision.folder.columns import CONTEXT, SET, Columns, spelled
from causalgp.decision.levers import Lever, Value
from causalgp.errors import InputError, unknown_name
from causalgp.tables.read.cells import Cells, read_cells
from causalgp.tables.read.codes import check_values
from causalgp.tables.read.columns import typed as numbers_or_words
from causalgp.tables.read.numbers import is_missing, read_number, read_numbers

Notify = Callable[[str], None]


def read_file(path: Path, expect: Collection[str], encoding: str | None, notify: Notify) -> Cells:
    """A table as text. `encoding` is for a file that doesn't begin with the mark of Unicode."""
    if encoding and path.is_file():
        with path.open("rb") as file:
            encoding = None if file.read(3).startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)) else encoding
    cells = read_cells(path, expect=expect, encoding=encoding)
    if cells.encoding == "cp1252" and not encoding:
        notify(
            f"{path.name} is not Unicode, so it was read as Windows-1252. To confirm that or name another "
            'encoding, add a line such as encoding = "cp1252" to the top of study.toml (--encoding).'
        )
    return cells


def tidy(value: float) -> float | int:
    """Whole numbers are written without a decimal mark."""
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def typed(value: Any, header: str, columns: Columns, others: Collection[Value] = ()) -> Value | None:
    """A value from Python or the command line, for a column that has `others`. None is "not recorded"."""
    name = header.partition(": ")[2]
    if name not in columns.variables:
        raise unknown_name(name, columns.variables, "the study")
    if not pd.api.types.is_scalar(value):
        raise InputError(f"{name} must be one value, not {value!r}. Record each run as a trial of its own.")
    text, names = "" if pd.isna(value) else str(value).strip(), choices(name, columns)
    if choice := spelled(text, names):
        return choice
    if is_missing(text):
        return None
    if names:
        raise unknown_name(value, names, f"the choices for {name}")
    bare = _bare(text, header)
    parsed = float(value) if isinstance(value, Real) else read_number(bare)
    numeric = _must_be_number(name, columns) or any(isinstance(other, Real) for other in others)
    if parsed is None and not numeric:
        return text
    if (parsed is None and bare) or math.isinf(parsed or 0):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if parsed is not None and bare == text:
        return tidy(float(parsed))
    return columns.scales[name].value(text, parsed, [other for other in others if not isinstance(other, str)])


def _bare(text: str, header: str) -> str:
    """A setting or a condition is exact, so all that it may carry is a percent sign."""
    return (
        text.removesuffix("%").rstrip() or text if header.startswith((SET, CONTEXT)) else results.bare(text)
    )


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
        bare = replace(cells, frame=texts.map(lambda text: _bare(text, header)).astype(object).to_frame())
        values, words = read_numbers(bare.frame[header], cells.decimal, cells.name)
        plain = pd.notna(values) & ((texts == bare.frame[header]).to_numpy() | ~words.any())
        if _must_be_number(name, columns) or plain.sum() >= max(words.sum(), 1):
            read = _without_codes(numbers(bare, header), cells.name, header, columns)
            return _with_signs(read, texts[texts != bare.frame[header]], columns.scales[name], cells.name)
    # "none" spells a missing number, but among names it is one more name.
    names = {text: spelled(text, offered) for text in set(texts)}
    return {
        line: names[text] or text
        for line, text in texts.items()
        if names[text] or text.casefold() == "none" or not is_missing(text)
    }


def _with_signs(read: dict[int, Any], texts: pd.Series, scale: results.Scale, file: str) -> dict[int, Value]:
    """The bare numbers, with those of these cells replaced by what the whole cells say."""
    least = [min(read.values(), default=0)]
    for line, text in texts.items():
        try:
            read[line] = scale.value(text, read.get(line), least)
        except InputError as error:
            raise InputError(f"{file}, line {line}: {error}") from None
    read = {line: value for line, value in sorted(read.items()) if value is not None}
    results.check_percentages(f"In {file}, {scale.name}", read.values())
    return read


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
    results.check_percentages(header.partition(": ")[2], read.values())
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


def read_candidates(
    path: Path, levers: Mapping[str, Lever], others: Collection[str], encoding: str | None, notify: Notify
) -> pd.DataFrame:
    """The columns of these levers in a table of candidates; without levers, all but those of `others`."""
    cells, table = read_file(path, list(levers), encoding, notify), {}
    for header, texts in cells.frame.items():
        name = spelled(header, levers) if levers else None if spelled(header, others) else header
        if name and name in levers and levers[name].categorical:
            offered = list(map(str, levers[name].landmarks))
            table[name] = texts.map({text: spelled(text, offered) or text or None for text in set(texts)})
        elif name:
            table[name] = numbers_or_words(texts, cells.decimal, cells.name)
    return pd.DataFrame(table)


def read_observations(path: Path, columns: Columns, notify: Notify) -> pd.DataFrame:
    """A table of runs in which nothing was set."""
    cells = read_file(path, columns.variables, columns.encoding, notify)
    headers: dict[str, str] = {}
    for header in cells.frame:
        if (name := spelled(header, columns.variables)) and headers.setdefault(name, header) != header:
            raise InputError(f"In {cells.name}, {headers[name]!r} and {header!r} mean the same. Rename one.")
    read = {name: pd.Series(variable(cells, header, name, columns)) for name, header in headers.items()}
    # The other columns stay, so that the study can point at one that is a misspelt variable.
    others = cells.frame.drop(columns=list(headers.values()))
    return others.join(pd.DataFrame({name: values for name, values in read.items() if len(values)}))
