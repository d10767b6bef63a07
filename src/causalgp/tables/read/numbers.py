"""Numbers as people write them."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from causalgp.errors import InputError

MISSING = {
    *("", ".", "..", "...", "-", "--", "---", "\u2013", "\u2014", "?", "\\n", "missing", "none", "null"),
    *("na", "n/a", "n.a.", "<na>", "nan", "nat", "#n/a", "#nv", "#div/0!", "#value!", "#num!", "#ref!"),
}
_MAGNITUDE = {
    mark: re.compile(
        rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} '\u2019]\d{{2,3}})*[{other} '\u2019]\d{{3}})"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_DIGITS = re.compile(r"[2-9]|(?<=[0-9.,])0")
_PARTS = re.compile(
    r"(?P<before>[-+($€£¥ ]*)(?P<digits>[.,]?\d(?:[\d.,'\u2019]| (?=\d))*(?:[eE][+-]?\d+)?)(?P<after>[-)]?)"
    r" ?(?P<unit>(?:[^\W\d]|[%°$€£¥‰])(?:[^\W\d]|[%°/]){0,7}(?:(?<=[ms])[23](?:/\w{1,3})?)?)?"
)


def is_missing(text: str) -> bool:
    """Whether a cell is one of the usual spellings of "no value"."""
    return text.casefold() in MISSING


def readings(text: str) -> tuple[dict[str, float], str]:
    """A cell's value under each decimal mark that can read it, and the unit written with it."""
    parts = _PARTS.fullmatch(
        unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2013", "-")
    )
    if not parts or ("(" in parts["before"]) != (parts["after"] == ")"):
        return {}, ""
    sign = -1 if parts["after"] or "-" in parts["before"] else 1
    values = {
        mark: sign * float(re.sub(rf"[^\deE+\-{mark}]", "", parts["digits"]).replace(",", "."))
        for mark, pattern in _MAGNITUDE.items()
        if pattern.fullmatch(parts["digits"])
    }
    return values, parts["before"].strip("-+( ") + (parts["unit"] or "")


def read_number(text: str) -> float | None:
    """A number that stands by itself, with a decimal point or comma; None for other text."""
    values, unit = readings(text.strip())
    if "," in text and len(set(values.values())) > 1:
        raise InputError(f"{text!r} can be {values['.']:g} or {values[',']:g}. Write the one you mean.")
    return next(iter(values.values())) if values and not unit else None


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that these cells prove: 1,5 proves a comma; 1,500 and 15 prove nothing."""
    shapes = {_DIGITS.sub("1", text) for text in texts}  # only a leading zero matters, as in 0,125
    found = (readings(text)[0] for text in shapes)
    return {mark for values in found if len(values) == 1 for mark in values}


def read_numbers(
    column: pd.Series, decimal: str | None, where: str, missing: Collection[str] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """The numbers in text cells indexed by line (NaN where there is none), and which cells are other text."""
    texts = column.to_numpy(object)
    if missing:
        texts = np.where(column.isin(missing), "", texts)
    with suppress(ValueError):
        return _plain(texts, decimal), np.zeros(len(texts), bool)
    codes, distinct = pd.factorize(texts)
    values, unread = np.full(len(distinct), np.nan), np.zeros(len(distinct), bool)
    read = {at: readings(text) for at, text in enumerate(distinct) if not is_missing(text)}
    units = pd.Series([read[at][1] for at in codes[:5000] if at in read and read[at][0]], dtype=object)
    usual_unit = units.mode()[0] if len(units) else ""
    proved = {mark for options, _ in read.values() if len(options) == 1 for mark in options}
    mark = decimal if decimal in proved or not proved else (proved.pop() if len(proved) == 1 else None)
    for at, (options, unit) in read.items():
        if not options or unit != usual_unit:
            unread[at] = True
        elif len(set(options.values())) == 1:
            values[at] = next(iter(options.values()))
        elif mark:
            values[at] = options[mark]
        else:
            raise InputError(
                f"{where}, line {column.index[np.argmax(codes == at)]}: {distinct[at]!r} in {column.name!r} "
                f"can be {options['.']:g} or {options[',']:g}. Write it with one more or one fewer decimal, "
                "or name the decimal mark (decimal='.' or ',', --decimal)."
            )
    return values[codes], unread[codes]


def _plain(texts: np.ndarray, decimal: str | None) -> np.ndarray:
    """The quick way, for a column of bare numbers and blanks. Raises ValueError for any other."""
    joined = "\n".join(texts.tolist())
    if "_" in joined or ("." in joined and decimal != ".") or joined.count("\n") != len(texts) - 1:
        raise ValueError
    if decimal == ",":
        texts = np.array(joined.replace(",", ".").split("\n"), object)
    with suppress(ValueError):
        return (np.where(texts == "", np.nan, texts) if "\n\n" in f"\n{joined}\n" else texts).astype(float)
    blank = np.fromiter(map(is_missing, texts), bool, len(texts))
    return np.where(blank, np.nan, texts).astype(float)
