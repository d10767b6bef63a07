"""The arguments of `discover`, as they are typed on a command line.

A text that is a column's name is never taken apart, whatever signs it holds.
"""

import os
import re
from collections.abc import Collection, Iterable

import pandas as pd

from causalgp.discovery.group.cohort import traits_of
from causalgp.discovery.group.contrast import labels_of, sides
from causalgp.errors import InputError
from causalgp.tables.read.cells import read_cells

ARROW = "->|→"


def listed(texts: Iterable[str], names: Collection[str], separator: str = ",") -> list[str]:
    """The parts of each text."""
    parts = (part for text in texts for part in ([text] if text in names else re.split(separator, text)))
    return [part.strip() for part in parts if part.strip()]


def order(texts: Iterable[str], names: Collection[str]) -> list[list[str]]:
    """The tiers in "rain, soil + canal, river". Arrows do for commas."""
    tiers = listed(listed(texts, names, ARROW), names)
    return [listed([tier], names, r"\+") for tier in tiers]


def edge(text: str, names: Collection[str], option: str) -> tuple[str | int, ...]:
    """The cause, effect and lag, if any, in "rain -> river @ 2"."""
    parts = [part.strip() for part in re.split(ARROW, text)]
    if len(parts) != 2 or not all(parts) or "<->" in text:
        raise InputError(
            f'{option} has {text!r}. Write one edge, in quotes: "rain -> river" or "rain -> river @ 2".'
        )
    cause, effect = parts
    if effect not in names and (lagged := re.fullmatch(r"(.+?)\s*@\s*(-?\d+)", effect)):
        return cause, lagged[1], int(lagged[2])
    return cause, effect


def kinds(texts: Iterable[str], names: Collection[str]) -> dict[str, str]:
    """Each column's kind in "cases=count, recipe=category"."""
    found = {}
    for text in texts:
        for part in [text] if text.rpartition("=")[0] in names else text.split(","):
            name, _, kind = map(str.strip, part.rpartition("="))
            if not name:
                raise InputError(f"--kind has {part!r}. Write a column and its kind, as in cases=count.")
            found[name] = kind
    return found


def labels(
    contrast: str, data: pd.DataFrame, group: str | None, encoding: str | None = None
) -> str | pd.Series:
    """A column's name or the labels in a file, checked now so that no fit is wasted."""
    if group is None:
        raise InputError("--contrast compares subjects. Name their column with --group.")
    by, traits = contrast, traits_of(data, group)
    if contrast not in data and os.path.isfile(contrast):
        table = read_cells(contrast, header=1, encoding=encoding).frame
        if table.shape[1] != 2:
            raise InputError(f"{contrast} has {table.shape[1]} columns. Give it two: subject and label.")
        # The reader takes a subject 007 in the data for the number 7.
        subjects = [s if s in traits.index else s.lstrip("0") or "0" for s in table.iloc[:, 0]]
        by = table.iloc[:, 1].mask(lambda label: label == "").set_axis(subjects)
    sides(by, traits)
    return by


def check_pairs(paired: str | None, contrast: str | None, data: pd.DataFrame, group: str | None) -> None:
    if paired is not None:
        if contrast is None or group is None:
            raise InputError("--paired goes with --contrast, which names the sets to compare.")
        labels_of(paired, traits_of(data, group))
