"""Levers, constraints and limits as they are typed on a command line."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from causalgp.decision.folder.description import build, read_text
from causalgp.decision.levers import Constraint, Lever, Limit
from causalgp.errors import InputError, unknown_name

_NUMBER = r"(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_FLAGS = ("integer", "log", "shared")
# A comma belongs to a name inside quotes or brackets, and between the locants of 1,4-dioxane or N,N-DMA.
_LOCANT = r"(?:\d{1,2}|[NOS])['\u2032]*"
_WORD = re.compile(
    rf"""\s*(?:"(?P<double>[^"]+)"|'(?P<single>[^']+)'"""
    rf"|(?P<bare>(?:(?:{_LOCANT},)+{_LOCANT}-(?=[^\d]))?(?:\([^()]*\)|\[[^][]*\]|[^,])*))\s*(?:,|$)"
)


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


def lever(text: str, known: Mapping[str, Lever] | None = None) -> tuple[str, Lever]:
    """`Temp=20..80,step=5,cost=2`, `Dose=1e-6..1,log` or `Solvent=THF,"a, b"`.

    A name alone, as in `Temp` or `Temp,shared`, takes its values from the levers that are `known`.
    """
    name, _, rest = map(str.strip, text.partition("," if known and "=" not in text.split(",")[0] else "="))
    words = _split(rest, text)
    entry: dict[str, Any] = {
        key: _number(value, text)
        for key, value in assignments([word for word, quoted in words if "=" in word and not quoted]).items()
    }
    words = [(word, quoted) for word, quoted in words if quoted or "=" not in word]
    plain = [word for word, quoted in words if quoted or word not in _FLAGS]
    numeric = all(re.fullmatch(f"[-+]?{_NUMBER}", word) for word in plain)
    ranged = len(plain) == 1 and ".." in plain[0]
    # Among names, "log" is one more name.
    flags = _FLAGS if numeric or ranged else ("integer", "shared") if len(plain) > 1 else ("integer",)
    entry |= {word: True for word, quoted in words if word in flags and not quoted}
    values = [word for word, quoted in words if quoted or word not in flags]
    if known and not values:
        if name not in known:
            raise unknown_name(name, known, "the candidates")
        seen = known[name]
        entry |= {"choices": list(seen.choices)} if seen.choices else {"low": seen.low, "high": seen.high}
    elif ranged:
        low, _, high = values[0].partition("..")
        entry |= {"low": _number(low, text), "high": _number(high, text)}
    elif len(values) > 1 and all(values) and not any(".." in word for word, quoted in words if not quoted):
        entry["choices"] = [_number(value, text) for value in values] if numeric else values
    else:
        raise InputError(
            f"Can't read the lever {text!r}. Write it like 'Temp=20..80.5' or 'Solvent=water,ethanol'."
        )
    return name, build(Lever, entry, f"the lever {text!r}")


def described(lever: Lever) -> str:
    """A lever as it was understood."""
    values = " | ".join(map(str, lever.choices)) if lever.choices else "{:g} to {:g}".format(*lever.bounds)
    notes = {
        f"in steps of {lever.spacing:g}": lever.spacing,
        "on a log scale": lever.log,
        "one value a batch": lever.shared,
    }
    return ", ".join([values, *filter(notes.get, notes)])


def _split(words: str, text: str) -> list[tuple[str, bool]]:
    """The words between commas, and whether each was in quotes."""
    found = []
    while words:
        first = _WORD.match(words)
        assert first
        quoted = first["double"] or first["single"]
        found.append((quoted or first["bare"].strip(), bool(quoted)))
        words = words[first.end() :]
        if not quoted and re.search(r"-\d+$", first["bare"]) and re.match(r"\d+-", words):
            raise InputError(
                f"""In {text!r}, a comma may be part of a name. Put each name in quotes: "a","b"."""
            )
    return found


def targets(names: Sequence[str], goals: Sequence[str]) -> dict[str, Any]:
    """The arguments `target` and `goal`, from `Yield=maximize` or from names with a goal each."""
    if len(goals) != len(names) and (goals or not all("=" in name for name in names)):
        raise InputError(
            "Give each target its goal: --target Yield --goal maximize, or --target Yield=maximize."
        )
    found = dict(zip(names, goals)) if goals else assignments(names)
    return {"target": found} if len(found) > 1 else dict(zip(("target", "goal"), found.popitem()))


def bounds(text: str) -> tuple[str, tuple[float | None, float | None]]:
    """`Yield=0..100`, `Mass=0..` or `Mass >= 0`."""
    if ends := re.fullmatch(r"([^<>=]+)=(.*?)\.\.(.*)", text):
        low, high = (_number(end, text) if end.strip() else None for end in ends.groups()[1:])
        return ends[1].strip(), (low, high)
    name, sides = _bounded(text)
    return name, (sides.get("low"), sides.get("high"))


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
