"""Columns of cells as numbers or as words."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from causalgp.errors import InputError
from causalgp.tables.read.numbers import decimal_marks, is_missing, read_numbers

MAX_CATEGORIES = 12
ON = {"on", "true", "yes", "y", "open", "1", "wahr", "ja", "ein"}
OFF = {"off", "false", "no", "n", "closed", "shut", "0", "falsch", "nein", "aus"}
NOTES = re.compile(r"(?i)(note|comment|remark|memo|description)s?")


def is_text(column: pd.Series | pd.Index) -> bool:
    """Whether a column holds anything other than numbers, truth values and times."""
    return column.dtype.kind not in "biufcmM" and not isinstance(column.dtype, pd.PeriodDtype)


def as_text(column: pd.Series) -> pd.Series:
    """A column as stripped text, with "" for a blank."""
    cells = np.where(column.isna(), "", column.to_numpy(object)).tolist()
    texts = np.fromiter(map(str.strip, map(str, cells)), object, len(cells))
    return pd.Series(texts, column.index, dtype=object, name=column.name)


def as_word(value: object) -> str:
    """The spelling under which states and categories are compared."""
    return str(value).strip().casefold().removesuffix(".0")


def typed(
    texts: pd.Series, decimal: str | None, where: str, missing: Collection[str] = (), label: str = "line"
) -> pd.Series:
    """Text cells as floats if they are mostly numbers, else as text with None for a blank."""
    sample = texts.iloc[:: max(1, len(texts) // 200)]
    if read_numbers(sample, decimal or ".", where, missing)[1].mean() < 0.9:
        values, unread = read_numbers(texts, decimal, where, missing)
        if not unread.any():
            return pd.Series(values, texts.index, name=texts.name)
        states = set(map(as_word, texts.unique())) <= ON | OFF | {""}
        numbers = values[np.isfinite(values)]
        measured = unread.sum() < len(numbers) * (4 if len(np.unique(numbers)) > MAX_CATEGORIES else 1)
        states |= texts.nunique() <= MAX_CATEGORIES and unread.sum() >= max(3, len(texts) / 5)
        if measured and not states and not NOTES.fullmatch(str(texts.name)):
            text = texts.iloc[unread.argmax()]
            raise InputError(
                f"{where}, {label} {texts.index[unread.argmax()]}: {text!r} in {texts.name!r} is not "
                "a number. Correct it or, if it means 'missing', "
                f"pass missing=[{text!r}] to read_table (--missing)."
            )
    return _words(texts, missing)


def _words(texts: pd.Series, missing: Collection[str] = ()) -> pd.Series:
    if texts.iloc[:: max(1, len(texts) // 200)].nunique() > 100:
        return texts.where(texts != "", None)  # times or remarks
    # In a column of words, "none" is a category.
    blanks = [
        text for text in texts.unique() if text in missing or (is_missing(text) and as_word(text) != "none")
    ]
    return texts.where(~texts.isin(blanks), None)


def with_numbers(frame: pd.DataFrame, labels: Collection[str] = ()) -> pd.DataFrame:
    """A table whose columns of numbers stored as text or objects have become floats, and `labels` words."""
    changed = {}
    for name, column in frame.items():
        if column.dtype.kind == "c":
            raise InputError(f"{name!r} holds complex numbers. Use its real part or its magnitude.")
        if name in labels:
            changed[name] = _words(as_text(column).str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)).to_numpy()
        elif is_text(column):
            texts = as_text(column)
            comma = "," in decimal_marks(texts.iloc[:: max(1, len(texts) // 200)])
            changed[name] = typed(texts, "," if comma else ".", "The table", label="at").to_numpy()
    if changed:
        frame = frame.copy(deep=False)
        for name, values in changed.items():
            frame[name] = values
    return frame
