"""Graphviz's DOT, and dagitty's dialect of it, which adds `<-`, `<->` and attributes without a value.

One reader serves both: DOT libraries drop dagitty's arrows without a word.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from causalgp.errors import InputError
from causalgp.graph.formats.outline import Outline, is_hidden, unused_name

Attributes = dict[str, str]

_GAP = re.compile(r"(?:[\s;\ufeff]|//[^\n]*|\#[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_STRING = r'"(?:[^"\\]|\\.)*+"'
_WORD = r"-?[\w.\x80-\U0010ffff]+"
_HEADER = rf"(?i:(?:strict\s+)?(digraph|graph|dag|pdag|mag|pag)\b)\s*(?:{_STRING}|{_WORD})?\s*\{{"
_HTML = r"<(?:[^<>]|<[^<>]*>)*+>"
_ARROW = r"<->|<-@|[@-]->|@-[@-]|--@|->|<-|--"
_DEEPEST = 50
# Neither format can spell every name. The others get a stand-in, and this attribute holds the name.
_SPELLING = "causalgp_name"
_AWKWARD = re.compile(r"[\\\x00-\x1f\x7f]|^%|^(?:graph|node)$")


def recognises(text: str) -> bool:
    """Whether the text opens like `dag {` or `digraph name {`."""
    return _Reader(text).take(_HEADER) is not None


def read(text: str) -> Outline:
    """Read text that `recognises` accepts."""
    reader = _Reader(text)
    header = reader.take(_HEADER)
    assert header
    if header[1].lower() in ("mag", "pag"):
        raise InputError(
            f"A {header[1]} stands for many causal graphs. Choose one and write it as 'dag {{...}}'."
        )
    reader.block(_Scope(), {}, {}, depth=0)
    if not reader.take(r"\Z"):
        raise reader.stuck("nothing more")
    return reader.outline()


@dataclass
class _Scope:
    """A graph or subgraph: its variables, the defaults that it sets, and the subgraphs named in it."""

    members: list[str] = field(default_factory=list)
    defaults: dict[str, Attributes] = field(default_factory=lambda: {"node": {}, "edge": {}, "graph": {}})
    named: dict[str, _Scope] = field(default_factory=dict)


def _as_drawn(arrow: str, attributes: Attributes) -> str:
    """The arrow that the picture shows: `dir` says which ends may have a head, and "none" takes one away."""
    arrow = {"forward": "->", "both": "<->", "back": "<-", "none": "--"}.get(attributes.get("dir", ""), arrow)
    if attributes.get("arrowtail") == "none":
        arrow = {"<->": "->", "<-": "--"}.get(arrow, arrow)
    if attributes.get("arrowhead") == "none":
        arrow = {"<->": "<-", "->": "--"}.get(arrow, arrow)
    return arrow


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, self.place = text, 0
        self.nodes: dict[str, Attributes] = {}
        self.edges: list[tuple[list[str], str, list[str]]] = []

    def take(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        if gap := _GAP.match(self.text, self.place):
            self.place = gap.end()
        if found := re.compile(pattern).match(self.text, self.place):
            self.place = found.end()
        return found

    def stuck(self, expected: str) -> InputError:
        line = self.text.count("\n", 0, self.place) + 1
        rest = self.text[self.place : self.place + 30].partition("\n")[0]
        found = repr(rest) if rest else "the end"
        return InputError(f"Can't read line {line} of the graph: expected {expected}, found {found}.")

    def word(self) -> str:
        if found := self.take(_WORD) or self.take(_HTML):
            return found[0][1:-1] if found[0].startswith("<") else found[0]
        if not (found := self.take(re.compile(_STRING, re.DOTALL))):
            raise self.stuck("a name or a closing bracket")
        text = re.sub(r"\\\r?\n", "", found[0][1:-1]).replace('\\"', '"')
        return text + self.word() if self.take(r"\+") else text

    def attributes(self) -> Attributes:
        found = {}
        while self.take(r"\["):
            while not self.take(r"\]"):
                key = self.word()
                found[key] = self.word() if self.take("=") else "true"
                self.take(",")
        return found

    def block(self, scope: _Scope, for_nodes: Attributes, for_edges: Attributes, depth: int) -> None:
        """Read statements up to the closing brace."""
        if depth > _DEEPEST:
            raise self.stuck(f"at most {_DEEPEST} levels of braces")
        own = scope.defaults
        while not self.take(r"\}"):
            if kind := self.take(r"(?i:node|edge|graph)(?=\s*\[)"):
                own[kind[0].lower()] |= self.attributes()
            elif self.take(rf"(?:{_WORD}|{_STRING})\s*="):
                self.word()
            else:
                scope.members += self.statement(
                    scope, for_nodes | own["node"], for_edges | own["edge"], depth
                )

    def statement(self, scope: _Scope, for_nodes: Attributes, for_edges: Attributes, depth: int) -> list[str]:
        groups, arrows = [self.group(scope, for_nodes, for_edges, depth)], []
        while arrow := self.take(_ARROW):
            arrows.append(arrow[0])
            groups.append(self.group(scope, for_nodes, for_edges, depth))
        attributes = self.attributes()
        if not arrows:
            for name in groups[0]:
                self.nodes[name] |= attributes
        elif "invis" not in (drawn := for_edges | attributes).get("style", ""):
            ends = list(map(list, groups))  # a subgraph's later members are not joined
            self.edges += zip(ends, [_as_drawn(arrow, drawn) for arrow in arrows], ends[1:])
        return [name for group in groups for name in group]

    def group(self, outer: _Scope, for_nodes: Attributes, for_edges: Attributes, depth: int) -> list[str]:
        opening = rf"(?:(?i:subgraph)\b\s*({_STRING}|{_WORD})?\s*)?\{{"
        if found := self.take(opening) or self.take(rf"(?i:subgraph)\s+({_STRING}|{_WORD})"):
            # A subgraph that is named again is the same one, with its members and its own defaults.
            scope = outer.named.setdefault(found[1].strip('"'), _Scope()) if found[1] else _Scope()
            if found[0].endswith("{"):
                self.block(scope, for_nodes, for_edges, depth + 1)
            scope.members = list(dict.fromkeys(scope.members))
            return scope.members
        names: list[str] = []
        while not names or self.take(","):
            names.append(self.word())
            self.nodes.setdefault(names[-1], dict(for_nodes))
            while self.take(":"):  # a port only says where on the node an edge ends
                self.word()
        return names

    def outline(self) -> Outline:
        names = {
            key: unquote(node[_SPELLING]) if _SPELLING in node else key for key, node in self.nodes.items()
        }
        outline = Outline(list(names.values()))
        for key, attributes in self.nodes.items():
            if attributes.keys() & {"selected", "s"}:
                raise InputError(
                    f"The graph says that rows were selected on {names[key]!r}, and causalgp can't correct "
                    "for that. Use data that were not selected, and remove the mark."
                )
            if is_hidden(attributes) or attributes.keys() & {"l", "u"}:
                outline.hidden.append(names[key])
        for left, arrow, right in self.edges:
            if arrow not in ("->", "<-", "<->") and left and right:
                raise InputError(
                    f"The edge between {names[left[0]]!r} and {names[right[0]]!r} has no settled direction. "
                    "Make it ->, <- or <->."
                )
            outline.join([names[key] for key in left], arrow, [names[key] for key in right])
        return outline


def write_dot(graph: Outline) -> str:
    """Hidden common causes are dashed edges with two heads."""

    def label(name: str) -> str:  # Graphviz expands entities and backslashes in what it draws
        lines = name.replace("&", "&amp;").replace("\\", "\\\\").split("\n")
        return "\\n".join(re.sub(r"[\x00-\x1f\x7f]", " ", line) for line in lines)

    return _write(graph, "digraph", "{} -> {} [dir=both, style=dashed, constraint=false]", label)


def write_dagitty(graph: Outline) -> str:
    """Text for dagitty.net and R's dagitty."""
    return _write(graph, "dag", "{} <-> {}", lambda name: re.sub(r"[\\\x00-\x1f\x7f]", " ", name))


def _write(graph: Outline, kind: str, bidirected: str, label: Callable[[str], str]) -> str:
    keys, lines = {}, []
    for number, name in enumerate(graph.nodes):
        key, attributes = name, []
        if _AWKWARD.search(name):
            key = unused_name(f"variable_{number}", graph.nodes)
            attributes.append(f'{_SPELLING}="{quote(name)}"')
        if label(name) != key:
            attributes.append(f"label={_quoted(label(name))}")
        keys[name] = _quoted(key)
        lines.append(f"{keys[name]} [{', '.join(attributes)}]" if attributes else keys[name])
    lines += [f"{keys[a]} -> {keys[b]}" for a, b in graph.directed]
    lines += [bidirected.format(keys[a], keys[b]) for a, b in graph.bidirected]
    return "\n  ".join([f"{kind} {{", *lines]) + "\n}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '\\"') + '"'
