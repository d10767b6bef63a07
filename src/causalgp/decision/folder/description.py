"""study.toml: the arguments of a Study that are not data."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import MISSING, fields, is_dataclass
from datetime import date
from numbers import Integral, Real
from pathlib import Path
from typing import Any

lazy import tomlkit

from causalgp.decision.arguments import as_tuple, read_bounds
from causalgp.decision.levers import Constraint, Lever, Limit, Observing, finite
from causalgp.errors import InputError, unknown_name
from causalgp.graph.causal_graph import CausalGraph

FORMAT = 2
NAME = "study.toml"

_NUMBER = (int, float)
_KINDS: dict[str, tuple[type, ...]] = {
    "graph": (str,),
    "model": (str,),
    "horizon": (int,),
    "at": (date, *_NUMBER, str),
    "target": (dict, str),
    "goal": (str,),
    "observations": (str,),
    "candidates": (str,),
    "context": (list,),
    "forbid": (list,),
    "encoding": (str,),
    "undetected": (list,),
    "undetermined": (list,),
    "missing": (list,),
    "keep": (list,),
    "seed": (int,),
    "surrogate": (str,),
    "sets": (str, list),
    "max_levers": (int,),
    "run_cost": _NUMBER,
    "noise": (dict, *_NUMBER),
    "worth": _NUMBER,
    "levers": (dict,),
    "constraints": (list,),
    "limits": (dict,),
    "bounds": (dict,),
    "observing": (dict,),
}
# What is about the files, and no argument of a Study.
FOR_READING = ("missing", "keep", "encoding", "undetected", "undetermined")
_LISTS_OF_TEXT = ("context", "forbid", "undetected", "undetermined")
_WORDS = {str: "text in quotes", int: "a whole number", float: "a number", list: "a list", dict: "a table"}


def check_format(version: object, known: int, name: str) -> None:
    """Refuse a file that a later release wrote."""
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{name} doesn't state its format. It should say format = {known}.")
    if version > known:
        raise InputError(
            f"{name} has format {version}, and this causalgp reads up to {known}. Upgrade causalgp."
        )


def read_text(path: Path) -> str:
    """A description or a graph. TOML and DOT both prescribe UTF-8."""
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it with the encoding UTF-8.") from None


def loads(text: str) -> dict[str, Any]:
    """Keyword arguments for Study, and those `FOR_READING`. Tables and the model are names of files."""
    try:
        stored = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{NAME} is not valid TOML: {error}. Text needs quotes, and decimals need a point."
        ) from None
    check_format(stored.pop("format", None), FORMAT, NAME)
    required = ["target", *["goal"] * isinstance(stored.get("target"), str)]
    _check_keys(
        stored, _KINDS, required + ["levers"] * ("candidates" not in stored or "model" in stored), NAME
    )
    modelled = "model" in stored
    for key in (
        ("graph", "observations", "observing", "surrogate", "context") if modelled else ("horizon", "at")
    ):
        if key in stored:
            raise InputError(
                f"A study {'from' if modelled else 'without'} a model has no {key!r}. Remove it."
            )
    for key, value in stored.items():
        if not isinstance(value, _KINDS[key]):
            raise InputError(f"In {NAME}, {key} must be {_WORDS[_KINDS[key][-1]]}, not {value!r}.")
    for key in _LISTS_OF_TEXT:
        if not all(isinstance(text, str) for text in stored.get(key, ())):
            raise InputError(f"In {NAME}, {key} must be a list of texts in quotes.")
    for code in stored.get("missing", []) + stored.get("keep", []):
        finite(code, f"In {NAME}, each of missing and keep")
    if not all(isinstance(names, str | list) for names in stored.get("sets", [])):
        raise InputError(f'In {NAME}, sets must hold lists of levers, such as [["A"], ["A", "B"]].')
    if "graph" in stored:
        stored["graph"] = CausalGraph.parse(stored["graph"])
    for key, kind in (("levers", Lever), ("limits", Limit)):
        entries = stored.get(key, {}).items()
        stored[key] = {name: build(kind, entry, f"[{key}.{name}] of {NAME}") for name, entry in entries}
    rules = stored.get("constraints", [])
    stored["constraints"] = [build(Constraint, rule, f"[[constraints]] of {NAME}") for rule in rules]
    stored["context"] = tuple(stored.get("context", ()))
    stored["bounds"] = {name: _ends(name, ends) for name, ends in stored.get("bounds", {}).items()}
    if "observing" in stored:
        stored["observing"] = build(Observing, stored["observing"], f"[observing] of {NAME}")
    return stored


def _ends(name: str, ends: Any) -> Any:
    if isinstance(ends, dict):
        _check_keys(ends, ("low", "high"), (), f"[bounds.{name}] of {NAME}")
        return ends.get("low"), ends.get("high")
    return ends


def build(kind: type, entry: Any, where: str) -> Any:
    """A Lever, Limit, Constraint or Observing from its fields, with errors that say where."""
    if not isinstance(entry, dict):
        raise InputError(f"{where} must be a table of keys and values, not {entry!r}.")
    required = [field.name for field in fields(kind) if field.default is MISSING]
    _check_keys(entry, [field.name for field in fields(kind)], required, where)
    choices = entry.get("choices", [])
    if not isinstance(choices, list) or not all(isinstance(choice, str | Real) for choice in choices):
        raise InputError(f"In {where}, choices must be a list of names or numbers, not {choices!r}.")
    if isinstance(entry.get("cost"), dict):  # TOML keys are always text
        written = {str(choice): choice for choice in choices}
        entry = entry | {"cost": {written.get(key, key): cost for key, cost in entry["cost"].items()}}
    try:
        return kind(**entry)
    except InputError as error:
        raise InputError(f"In {where}: {error}") from None


def _check_keys(
    entry: Mapping[str, Any], known: Collection[str], required: Collection[str], where: str
) -> None:
    for key in entry:
        if key not in known:
            raise unknown_name(key, known, where)
    for key in required:
        if key not in entry:
            raise InputError(f"{where} has no {key!r}. Add it.")


def dumps(arguments: Mapping[str, Any]) -> str:
    """The text that `loads` reads back."""
    _check_keys(arguments, _KINDS, (), "the study's description")
    arguments = dict(arguments) | {key: as_tuple(arguments.get(key)) for key in _LISTS_OF_TEXT}
    arguments["bounds"] = {
        name: {side: end for side, end in zip(("low", "high"), ends) if end is not None}
        for name, ends in read_bounds(arguments.get("bounds")).items()
    }
    given = {key: arguments[key] for key in _KINDS if arguments.get(key) not in (None, (), [], {})}
    document = tomlkit.document()
    document.add(tomlkit.comment("Edit this file at any time: the next command reads it."))
    document["format"] = FORMAT
    if "graph" in given:
        document["graph"] = tomlkit.string(given.pop("graph").to_text("\n") + "\n", multiline=True)
    document.update(_plain(given))
    return tomlkit.dumps(document)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        changed = (field for field in fields(value) if getattr(value, field.name) is not None)
        return {
            field.name: _plain(getattr(value, field.name))
            for field in changed
            if field.name in ("cost", "probability") or _plain(getattr(value, field.name)) != field.default
        }
    if isinstance(value, str | bool):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Collection):
        return list(map(_plain, sorted(value) if isinstance(value, set | frozenset) else value))
    raise InputError(
        f"{value!r} can't be stored in {NAME}. For a cost that depends on the value, use unit_cost."
    )
