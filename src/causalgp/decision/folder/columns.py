"""What the columns of a trial sheet mean."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any
from unicodedata import normalize

from causalgp.decision.levers import Lever
from causalgp.errors import InputError, unknown_name

SET, MEASURED = "set: ", "measured: "
FIXED = ("trial", "status", "cost", "time", "rows to observe", "reason", "notes")

# A row of the sheet by column: numbers and names where the study reads them, else text. Blanks are absent.
Row = dict[str, Any]


def part(row: Row, prefix: str) -> dict[str, Any]:
    """What was set, or what was measured, by variable."""
    return {key.removeprefix(prefix): value for key, value in row.items() if key.startswith(prefix)}


def spelled(text: str, names: Iterable[str]) -> str | None:
    """The one name that the text spells, give or take case and spaces."""
    alike = [name for name in names if _folded(name) == _folded(text)]
    return text if text in alike else alike[0] if len(alike) == 1 else None


def _folded(text: str) -> str:
    return " ".join(normalize("NFC", text).replace("_", " ").casefold().split())


@dataclass(frozen=True)
class Columns:
    """The study's variables. `outcomes` are the target and those with limits, which must be numbers."""

    variables: tuple[str, ...]
    levers: Mapping[str, Lever]
    outcomes: tuple[str, ...]
    missing: Collection[float]  # codes for "not recorded"
    keep: Collection[float]  # measurements that only look like such codes

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Columns":
        """The columns for a study with these arguments."""
        graph, outcomes = arguments["graph"], (arguments["target"], *arguments["limits"])
        graph.ordered([*outcomes, *arguments["levers"]])  # a misspelt name is reported as that
        codes = arguments.get("missing", ()), arguments.get("keep", ())
        return cls(graph.nodes, arguments["levers"], outcomes, *codes)

    def headers(self) -> list[str]:
        """The columns of a new sheet, with the target next to the settings."""
        measured = [MEASURED + name for name in dict.fromkeys(self.outcomes + self.variables)]
        settings = [SET + name for name in self.levers]
        return ["trial", "status", *settings, *measured, "cost", "time", "reason", "notes"]

    def expected(self) -> list[str]:
        """Names by which to find the header row."""
        return [*self.headers(), *self.variables]

    def meanings(self, headers: Collection[str], file: str) -> dict[str, str]:
        """Each header as we write it. The user's own columns keep their names."""
        found = {header: self._labelled(header, file) for header in headers}
        # In a sheet of the user's making, a column "time" is the graph's variable, if there is one.
        ours = any(found.values())
        for header in headers:
            fixed, variable = spelled(header, FIXED), spelled(header, self.variables)
            bare = variable and (SET if variable in self.levers else MEASURED) + variable
            found[header] = found[header] or (fixed or bare if ours else bare or fixed) or header
        meanings = {header: meaning or header for header, meaning in found.items()}
        self._check(meanings, file)
        return meanings

    def _labelled(self, header: str, file: str) -> str | None:
        for prefix in (SET, MEASURED):
            word = prefix.rstrip(": ")
            if _folded(header).startswith((f"{word}:", f"{word} ")):
                rest = header[len(word) :].lstrip(" _")
                if name := spelled(rest.removeprefix(":").strip(), self.variables):
                    return prefix + name
                if rest.startswith(":"):
                    error = unknown_name(rest[1:].strip(), self.variables, f"the header of {file}")
                    raise InputError(f"{error} To keep the column as your own, remove '{word}:'.")
        return None

    def _check(self, meanings: Mapping[str, str], file: str) -> None:
        first: dict[str, str] = {}
        for header, meaning in meanings.items():
            if first.setdefault(meaning, header) != header:
                raise InputError(f"In {file}, {first[meaning]!r} and {header!r} mean the same. Rename one.")
        own = {_folded(header): header for header in own_columns(first)}
        for name in [*self.levers, *self.outcomes]:
            wanted = (SET if name in self.levers else MEASURED) + name
            if SET + name in first or MEASURED + name in first:
                continue
            near = [text for text in own if text.startswith((_folded(name) + " ", _folded(wanted)))]
            near += get_close_matches(_folded(name), own, 1, 0.8) + get_close_matches(
                _folded(wanted), own, 1, 0.85
            )
            if near:
                raise InputError(
                    f"{file} has a column {own[near[0]]!r} but none for {name!r}. "
                    f"Rename it {wanted!r}, or add an empty column of that name."
                )


def own_columns(headers: Iterable[str]) -> list[str]:
    """The columns that the study doesn't read."""
    return [header for header in headers if header not in FIXED and not header.startswith((SET, MEASURED))]
