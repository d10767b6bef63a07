"""The arguments of `discover`, as they are typed on a command line.

A text that is a column's name is never taken apart, whatever signs it holds.
"""

import re
from collections.abc import Collection, Iterable

from causalgp.errors import InputError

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
