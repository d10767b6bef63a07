"""The table, settings and subgroup of `causalgp effect`, as they are typed."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from causalgp.decision.levers import Value
from causalgp.errors import InputError
from causalgp.tables.read.cells import Cells
from causalgp.tables.read.codes import check_values
from causalgp.tables.read.columns import OFF, ON, as_word, typed
from causalgp.tables.read.numbers import read_number, readings


def observations(
    cells: Cells, names: Collection[str], missing: Collection[str], keep: Collection[float]
) -> pd.DataFrame:
    """The table in the file's order, with these columns as numbers or names. Yes and no become 1 and 0."""
    table, codes = cells.frame.copy(), [code for code in map(read_number, missing) if code is not None]
    for name in table.columns.intersection(list(names)):
        column = typed(table[name], cells.decimal, cells.name, missing)
        if column.dtype.kind == "f":
            column = column.mask(column.isin(codes))
        elif (words := set(map(as_word, column.dropna()))) <= ON | OFF and len(words) <= 2:
            column = column.map(lambda word: as_word(word) in ON, na_action="ignore").astype(float)
        table[name] = column
    check_values(table, keep, f"{cells.name}: ", "on line")
    return table


def setting(texts: Mapping[str, str], table: pd.DataFrame) -> dict[str, Value]:
    """Each text as a value of its column. A variable without one is left alone."""
    return {name: _value(name, text, table) for name, text in texts.items() if text}


def subgroup(words: Sequence[str], table: pd.DataFrame) -> dict[str, Any]:
    """`sex=f`, `age=40..60` and `age>65` as the argument `given`."""
    values: dict[str, list[Value]] = {}
    ranges: dict[str, list[Any]] = {}
    for word in words:
        if not (parts := re.fullmatch(r"(.+?)\s*(<=|>=|==?|<|>)\s*(.+)", word.strip())):
            raise InputError(f"Can't read {word!r}. Write it like 'sex=f', 'age=40..60' or 'age>=65'.")
        name, sign, text = parts.groups()
        numbers = name in table and table[name].dtype.kind == "f"
        if sign[0] == "=" and not (numbers and ".." in text):
            values.setdefault(name, []).append(_value(name, text, table))
        elif name in table and not numbers:
            raise InputError(f"{name!r} holds names, which have no order. Give each with {name}=.")
        elif sign[0] == "=":
            ranges[name] = [_value(name, end, table) if end else None for end in text.split("..", 1)]
        else:
            end = _value(name, text, table)
            if numbers and "=" not in sign:  # the range is closed, so it ends at the next value there is
                beyond = table[name][table[name] > end if sign == ">" else table[name] < end]
                if beyond.empty:
                    raise InputError(f"No row has {word}. Widen the subgroup.")
                end = beyond.min() if sign == ">" else beyond.max()
            ranges.setdefault(name, [None, None])[sign[0] == "<"] = end
    if both := values.keys() & ranges.keys():
        raise InputError(f"{min(both)} has both a value and a range. Give one of them.")
    found: dict[str, Any] = {name: each if len(each) > 1 else each[0] for name, each in values.items()}
    return found | {name: tuple(ends) for name, ends in ranges.items()}


def _value(name: str, text: str, table: pd.DataFrame) -> Value:
    if name not in table or table[name].dtype.kind != "f":
        return text
    if as_word(text) in ON | OFF:
        return int(as_word(text) in ON)
    number = read_number(text.removesuffix(readings(text)[1]))
    return text if number is None else number


def question(target: str, do: Sequence[str], versus: Sequence[str], given: Sequence[str]) -> str:
    """What was asked, in words."""
    setting, other = (
        ", ".join(w for w in words if not w.endswith("=")) or "nothing set" for words in (do, versus)
    )
    where = f", where {' and '.join(given)}" if given else ""
    if versus:
        return f"Change in the mean of {target} with {setting} in place of {other}{where}"
    return f"Mean of {target} with {setting}{where}"
