"""What the columns of a trial sheet mean."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any
from unicodedata import normalize

from causalgp.decision.arguments import closed, implied_graph, read_bounds, read_targets
from causalgp.decision.folder.results import Scale
from causalgp.decision.levers import Lever
from causalgp.errors import InputError, unknown_name

SET, CONTEXT, MEASURED = "set: ", "context: ", "measured: "
VARIABLES = (SET, CONTEXT, MEASURED)
FIXED = ("trial", "status", "cost", "time", "rows to observe", "reason", "notes")

# A row of the sheet by column: numbers and names where the study reads them, else text. Blanks are absent.
Row = dict[str, Any]


def part(row: Row, prefix: str) -> dict[str, Any]:
    """What was set, known before or measured, by variable."""
    return {key.removeprefix(prefix): value for key, value in row.items() if key.startswith(prefix)}


def spelled(text: str, names: Iterable[str]) -> str | None:
    """The one name that the text spells, give or take case and spaces."""
    alike = [name for name in names if _folded(name) == _folded(text)]
    return text if text in alike else alike[0] if len(alike) == 1 else None


def _folded(text: str) -> str:
    return " ".join(normalize("NFC", text).replace("_", " ").casefold().split())


@dataclass(frozen=True)
class Columns:
    """The study's variables. `outcomes` have a goal, a limit or bounds, and so must be numbers."""

    variables: tuple[str, ...]
    levers: Mapping[str, Lever]
    outcomes: tuple[str, ...]
    context: tuple[str, ...]
    scales: Mapping[str, Scale]
    missing: Collection[float]  # codes for "not recorded"
    keep: Collection[float]  # measurements that only look like such codes
    encoding: str | None  # of files that aren't marked as Unicode

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Columns:
        """The columns for a study with these arguments."""
        outcomes, levers, context = outcomes_of(arguments), arguments["levers"], tuple(arguments["context"])
        graph = arguments.get("graph") or implied_graph([*levers, *context], outcomes)
        meanings = dict.fromkeys(arguments.get("undetected", ()), True)
        meanings |= dict.fromkeys(arguments.get("undetermined", ()), False)
        graph.ordered([*outcomes, *levers, *context, *meanings])  # a misspelt name is reported as that
        # A result that may not have been measured must never make its run look good.
        if next(iter(read_targets(arguments["target"], arguments.get("goal")).values())) == "maximize":
            meanings.setdefault(outcomes[0], True)
        bounds = read_bounds(arguments["bounds"])
        scales = {
            name: Scale(name, *closed(bounds.get(name, (None, None)), name), meanings.get(name))
            for name in graph.nodes
        }
        codes = arguments.get("missing", ()), arguments.get("keep", ())
        return cls(graph.nodes, levers, outcomes, context, scales, *codes, arguments.get("encoding"))

    def header(self, name: str) -> str:
        """The column that a variable's bare name stands for."""
        return (SET if name in self.levers else CONTEXT if name in self.context else MEASURED) + name

    def needed(self) -> list[str]:
        """The columns that every sheet has, with the targets next to the settings."""
        return ["trial", "status", *map(self.header, [*self.context, *self.levers, *self.outcomes])]

    def headers(self, always_set: Collection[str], timed: bool) -> list[str]:
        """The columns of a new sheet. A lever has a reading of its own only where it may be left alone."""
        others = [MEASURED + name for name in self.variables if name not in (*always_set, *self.context)]
        return list(dict.fromkeys([*self.needed(), *others, "cost", *["time"] * timed, "reason", "notes"]))

    def expected(self) -> list[str]:
        """Names by which to find the header row."""
        return [*self.headers((), True), *self.variables]

    def meanings(self, headers: Collection[str], file: str) -> dict[str, str]:
        """Each header as we write it. The user's own columns keep their names."""
        found = {header: self._labelled(header, file) for header in headers}
        # In a sheet of the user's making, a column "time" is the graph's variable, if there is one.
        ours = any(found.values())
        for header in headers:
            fixed, variable = spelled(header, FIXED), spelled(header, self.variables)
            bare = variable and self.header(variable)
            found[header] = found[header] or (fixed or bare if ours else bare or fixed) or header
        meanings = {header: meaning or header for header, meaning in found.items()}
        self._check(meanings, file)
        return meanings

    def _labelled(self, header: str, file: str) -> str | None:
        for prefix in VARIABLES:
            word = prefix.rstrip(": ")
            if _folded(header).startswith((f"{word}:", f"{word} ")):
                rest = header[len(word) :].lstrip(" _")
                if name := spelled(rest.removeprefix(":").strip(), self.variables):
                    # A variable may become context midway, or stop being it.
                    return self.header(name) if name in self.context or prefix == CONTEXT else prefix + name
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
        for name in [*self.levers, *self.context, *self.outcomes]:
            wanted = self.header(name)
            if any(prefix + name in first for prefix in VARIABLES):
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


def outcomes_of(arguments: Mapping[str, Any]) -> tuple[str, ...]:
    """The targets, and then the other variables with limits or bounds."""
    targets = read_targets(arguments["target"], arguments.get("goal"))
    return tuple(dict.fromkeys([*targets, *arguments["limits"], *arguments["bounds"]]))


def own_columns(headers: Iterable[str]) -> list[str]:
    """The columns that the study doesn't read."""
    return [header for header in headers if header not in FIXED and not header.startswith(VARIABLES)]
