"""Columns as numbers: measurements as they are, states and categories as 0/1 indicators."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from causalgp.errors import InputError
from causalgp.tables.kinds import check_kind
from causalgp.tables.read.columns import MAX_CATEGORIES, NOTES, OFF, ON, as_word, is_text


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
        return np.array([*(known.get(as_word(value), np.nan) for value in distinct), np.nan])[codes]


def code_columns(
    frame: pd.DataFrame, kinds: Mapping[str, str]
) -> tuple[dict[str, Coding], dict[str, str], list[str]]:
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
        if name in kinds:
            _check_declared(column, kinds[name], left_out.get(name), codings)
    return codings, left_out, notes


def _check_declared(column: pd.Series, kind: str, why: str | None, codings: dict[str, Coding]) -> None:
    name = column.name
    if column.dtype.kind in "biuf":
        check_kind(column, kind)
    elif why and column.nunique() > 1:
        why = "too few of its values repeat" if why == "it holds notes" else why
        raise InputError(f"{name!r} can't be of the kind {kind!r}, because {why}. Leave it out of kinds.")
    elif not why and kind != "category":
        indicators = sum(coding.source == name for coding in codings.values())
        if kind != "binary" or indicators > 1:
            raise InputError(
                f"{name!r} holds the words {', '.join(map(repr, column.dropna().unique()[:3]))}, so it can't "
                f"be of the kind {kind!r}. Correct them, or give the kind 'category'."
            )


def _code_words(column: pd.Series) -> tuple[dict[str, Coding], str] | str:
    """Indicators for a text column and a note on them, or else the reason why it has none."""
    name, spellings = str(column.name), column.value_counts()
    counts = spellings.groupby(as_word).sum().sort_values(ascending=False, kind="stable")
    shown = {as_word(text): text for text in sorted(spellings.index, reverse=True)}
    if len(counts) < 2:
        return (
            f"it is always {shown[counts.index[0]]!r}" if counts.sum() > len(column) / 2 else "it holds notes"
        )
    if set(counts.index) <= ON | OFF:
        on = next((shown[word] for word in counts.index if word in ON), "on")
        return {
            name: Coding(name, tuple(sorted(ON)), tuple(sorted(OFF)))
        }, f"{name!r} is a switch: 1 for {on!r}, else 0."
    common = list(counts.index[counts >= 3])
    covered = counts[common].sum()
    if NOTES.fullmatch(name) or len(common) < 2 or covered < max(0.9 * counts.sum(), len(column) / 2):
        return "it holds notes"
    if len(common) > MAX_CATEGORIES:
        return f"it has {len(common)} categories, and the limit is {MAX_CATEGORIES}"
    codings = {
        f"{name}={shown[word]}": Coding(name, (word,), tuple(sorted(set(common) - {word})))
        for word in sorted(common[1:])
    }
    note = f"{name!r} is a category: {', '.join(map(repr, codings))}, measured against {shown[common[0]]!r}."
    if rare := [shown[word] for word in counts.index[counts < 3]]:
        note += f" Too rare to fit, so taken as blank: {', '.join(map(repr, rare[:5]))}."
    return codings, note
