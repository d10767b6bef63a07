"""Levers, constraints and limits as they are typed on a command line."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from causalgp.decision.folder.description import build, read_text
from causalgp.decision.levers import Constraint, Lever, Limit
from causalgp.errors import InputError

_NUMBER = r"(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"


def assignments(words: Sequence[str]) -> dict[str, str]:
    """NAME=VALUE words as a mapping."""
    found: dict[str, str] = {}
    for word in words:
        name, _, value = map(str.strip, word.rpartition("="))
        if not name:
            raise InputError(f"Can't read {word!r}. Write NAME=VALUE, in quotes if it has spaces.")
        if found.setdefault(name, value) != value:
            raise InputError(f"{name} is given twice. Give it once.")
    return found


def graph_text(graph: str) -> str:
    """A graph that was typed, or the one in the file that was named."""
    if os.path.isfile(graph):
        return read_text(Path(graph))
    if not set(graph) & set("<>→←↔"):
        raise InputError(f'The graph {graph!r} is no file and has no arrow. Write it in quotes: "A -> B".')
    return graph


def lever(text: str) -> tuple[str, Lever]:
    """`Temp=20..80,step=5,cost=2`, `Passes=1..3,integer` or `Solvent=water,ethanol`."""
    name, _, rest = map(str.strip, text.partition("="))
    words = [word.strip() for word in rest.split(",")]
    options = assignments([word for word in words if "=" in word])
    entry: dict[str, Any] = {key: _number(value, text) for key, value in options.items()}
    values = [word for word in words if "=" not in word and word != "integer"]
    if "integer" in words:
        entry["integer"] = True
    if len(values) == 1 and ".." in values[0]:
        low, _, high = values[0].partition("..")
        entry |= {"low": _number(low, text), "high": _number(high, text)}
    elif len(values) > 1 and all(values) and not any(".." in value for value in values):
        numeric = all(re.fullmatch(f"[-+]?{_NUMBER}", value) for value in values)
        entry["choices"] = [_number(value, text) for value in values] if numeric else values
    else:
        raise InputError(
            f"Can't read the lever {text!r}. Write it like 'Temp=20..80.5' or 'Solvent=water,ethanol'."
        )
    return name, build(Lever, entry, f"the lever {text!r}")


def constraint(text: str, names: list[str]) -> Constraint:
    """`Water + 2*Ethanol <= 1`, where the terms are among `names`."""
    rest, bounds = _bounded(text)
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    term = re.compile(rf"\s*([-+])\s*(?:({_NUMBER})\s*\*?\s*)??({known})\s*(?=[-+]|$)")
    rest = rest if rest.startswith(("-", "+")) else "+" + rest
    weights: dict[str, float] = {}
    while found := term.match(rest):
        weights[found[3]] = weights.get(found[3], 0) + _number(found[1] + (found[2] or "1"), text)
        rest = rest[found.end() :]
    if rest:
        raise InputError(
            f"Can't read {rest.lstrip('+ ')!r} in the constraint {text!r}. "
            f"Write a sum of levers ({', '.join(names)}), such as 'A + 2*B <= 1'."
        )
    return Constraint(weights, **bounds)


def limit(text: str, probability: float) -> tuple[str, Limit]:
    """`Impurity <= 2` or `6 <= pH <= 8`."""
    name, bounds = _bounded(text)
    return name, Limit(**bounds, probability=probability)


def _bounded(text: str) -> tuple[str, dict[str, float]]:
    """What stands between the bounds of an inequality, and the bounds."""
    match [word.strip() for word in re.split(r"(<|>|=)=?", text.replace("≤", "<").replace("≥", ">"))]:
        case [low, "<", middle, "<", high] | [high, ">", middle, ">", low]:
            bounds = {"low": low, "high": high}
        case [middle, sign, bound]:
            bounds = dict.fromkeys({"<": ["high"], ">": ["low"], "=": ["low", "high"]}[sign], bound)
        case _:
            raise InputError(f"Can't read {text!r}. Write it like 'A <= 2' or '1 <= A <= 2'.")
    return middle, {side: _number(bound, text) for side, bound in bounds.items()}


def _number(word: str, text: str) -> float:
    if not re.fullmatch(f"[-+]?{_NUMBER}", word.strip()):
        raise InputError(f"In {text!r}, {word!r} should be a number, written with a decimal point.")
    return int(word) if word.strip().lstrip("+-").isdigit() else float(word)
