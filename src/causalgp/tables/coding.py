"""Columns as numbers: measurements as they are, states and categories as 0/1 indicators."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from causalgp.errors import InputError
from causalgp.tables.numbers import decimal_marks, is_missing, read_numbers
from causalgp.tables.stamps import as_text, is_text

MAX_CATEGORIES = 12
_ON = {"on", "true", "yes", "y", "open", "1", "wahr", "ja", "ein"}
_OFF = {"off", "false", "no", "n", "closed", "shut", "0", "falsch", "nein", "aus"}
_NOTES = re.compile(r"(?i)(note|comment|remark|memo|description)s?")


@dataclass(frozen=True)
class Coding:
    """How one column of numbers is made from a column of the user's table."""

    source: str
    ones: tuple[str, ...] = ()  # the words that stand for 1; none for a measurement
    zeros: tuple[str, ...] = ()

    def apply(self, column: pd.Series) -> np.ndarray:
        """The numbers; NaN for a blank and for a word that is neither."""
        if not self.ones:
            return column.to_numpy(float, na_value=np.nan)
        codes, distinct = pd.factorize(column)
        known = dict.fromkeys(self.ones, 1.0) | dict.fromkeys(self.zeros, 0.0)
        return np.array([*(known.get(_word(value), np.nan) for value in distinct), np.nan])[codes]


def typed(
    texts: pd.Series, decimal: str | None, where: str, missing: Collection[str] = (), label: str = "line"
) -> pd.Series:
    """Text cells as floats if they are mostly numbers, else as text with None for a blank."""
    sample = texts.iloc[:: max(1, len(texts) // 200)]
    if read_numbers(sample, decimal or ".", where, missing)[1].mean() < 0.9:
        values, unread = read_numbers(texts, decimal, where, missing)
        if not unread.any():
            return pd.Series(values, texts.index, name=texts.name)
        states = set(map(_word, texts.unique())) <= _ON | _OFF | {""}
        numbers = values[np.isfinite(values)]
        measured = unread.sum() < len(numbers) * (4 if len(np.unique(numbers)) > MAX_CATEGORIES else 1)
        states |= texts.nunique() <= MAX_CATEGORIES and unread.sum() >= max(3, len(texts) / 5)
        if measured and not states and not _NOTES.fullmatch(str(texts.name)):
            text = texts.iloc[unread.argmax()]
            raise InputError(
                f"{where}, {label} {texts.index[unread.argmax()]}: {text!r} in {texts.name!r} is not "
                "a number. Correct it or, if it means 'missing', "
                f"pass missing=[{text!r}] to read_table (--missing)."
            )
    if sample.nunique() > 100:
        return texts.where(texts != "", None)  # times or remarks
    # In a column of words, "none" is a category.
    blanks = [
        text for text in texts.unique() if text in missing or (is_missing(text) and _word(text) != "none")
    ]
    return texts.where(~texts.isin(blanks), None)


def with_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """A table whose columns of numbers stored as text or objects have become floats."""
    changed = {}
    for name, column in frame.items():
        if column.dtype.kind == "c":
            raise InputError(f"{name!r} holds complex numbers. Use its real part or its magnitude.")
        if is_text(column):
            texts = as_text(column)
            comma = "," in decimal_marks(texts.iloc[:: max(1, len(texts) // 200)])
            changed[name] = typed(texts, "," if comma else ".", "The table", label="at").to_numpy()
    if changed:
        frame = frame.copy(deep=False)
        for name, values in changed.items():
            frame[name] = values
    return frame


def code_columns(frame: pd.DataFrame) -> tuple[dict[str, Coding], dict[str, str], list[str]]:
    """The coding of each usable column by its new name, why the others are left out, and notes."""
    codings, left_out, notes = {}, {}, []
    for name, column in frame.items():
        if column.dtype.kind in "biuf":
            codings[name] = Coding(name)
        elif not is_text(column):
            left_out[name] = "it holds times"
        elif isinstance(coded := _code_words(column), str):
            left_out[name] = coded
        else:
            if clash := [new for new in coded[0] if new != name and new in frame]:
                raise InputError(
                    f"{clash[0]!r} is both a column and a category of {name!r}. Rename the column."
                )
            codings |= coded[0]
            notes.append(coded[1])
    return codings, left_out, notes


def _word(value: object) -> str:
    return str(value).strip().casefold().removesuffix(".0")


def _code_words(column: pd.Series) -> tuple[dict[str, Coding], str] | str:
    """Indicators for a text column and a note on them, or else the reason why it has none."""
    name, spellings = str(column.name), column.value_counts()
    counts = spellings.groupby(_word).sum().sort_values(ascending=False, kind="stable")
    shown = {_word(text): text for text in sorted(spellings.index, reverse=True)}
    if len(counts) < 2:
        return (
            f"it is always {shown[counts.index[0]]!r}" if counts.sum() > len(column) / 2 else "it holds notes"
        )
    if set(counts.index) <= _ON | _OFF:
        on = next((shown[word] for word in counts.index if word in _ON), "on")
        return {
            name: Coding(name, tuple(sorted(_ON)), tuple(sorted(_OFF)))
        }, f"{name!r} is a driver: 1 for {on!r}, else 0."
    common = list(counts.index[counts >= 3])
    covered = counts[common].sum()
    if _NOTES.fullmatch(name) or len(common) < 2 or covered < max(0.9 * counts.sum(), len(column) / 2):
        return "it holds notes"
    if len(common) > MAX_CATEGORIES:
        return f"it has {len(common)} categories, and the limit is {MAX_CATEGORIES}"
    codings = {
        f"{name}={shown[word]}": Coding(name, (word,), tuple(sorted(set(common) - {word})))
        for word in sorted(common[1:])
    }
    note = f"{name!r} is a driver: {', '.join(map(repr, codings))}, measured against {shown[common[0]]!r}."
    if rare := [shown[word] for word in counts.index[counts < 3]]:
        note += f" Too rare to fit, so taken as blank: {', '.join(map(repr, rare[:5]))}."
    return codings, note
