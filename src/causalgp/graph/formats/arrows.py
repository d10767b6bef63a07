"""Arrow text: `{Light, Water} -> Plant growth -> Yield; Water <-> Yield`."""

import json
import re

from causalgp.errors import InputError
from causalgp.graph.formats.outline import Outline

_TOKEN = re.compile(
    r"""
      (?P<comment> (?:(?:^|(?<=;))[^\S\n]*\#|[^\S\n]\#[^\S\n]) [^\n]* )
    | (?P<end> [;\n] )
    | (?P<space> \s )
    | (?P<quoted> "(?:[^"\\\n]|\\.)*" )
    | (?P<arrow> <--?> | --?> | <--? | [→←↔] )
    | (?P<mark> [{},] )
    | (?P<name> (?:(?!->|--|[^\S\n]\#[^\S\n]) [^;\n"<>{},→←↔])+ )
    | (?P<stray> --|. )
    """,
    re.VERBOSE | re.MULTILINE,
)
_SPELLINGS = {"→": "->", "←": "<-", "↔": "<->", "-->": "->", "<--": "<-", "<-->": "<->"}
_PLAIN = re.compile(r"\w+(?:[ .-]\w+)*")
# One letter a token, so that the grammar of a statement is a regular expression.
_GROUP = r"(?:n|\{n(?:,n)*\})"
_CHAIN = rf"{_GROUP}(?:a{_GROUP})+"
_STATEMENT = re.compile(rf"{_GROUP}|{_CHAIN}(?:,{_CHAIN})*,?")


def read(text: str) -> Outline:
    """Read statements that are separated by semicolons or line ends."""
    outline = Outline()
    tokens: list[re.Match[str]] = []
    for token in _TOKEN.finditer(text + "\n"):
        if token.lastgroup == "end" and tokens:
            _draw(outline, tokens, text[tokens[0].start() : tokens[-1].end()].strip())
            tokens = []
        elif token.lastgroup not in ("end", "space", "comment"):
            tokens.append(token)
    return outline


def _draw(outline: Outline, tokens: list[re.Match[str]], statement: str) -> None:
    letters = {"name": "n", "quoted": "n", "arrow": "a", "stray": "?"}
    shape = "".join(letters.get(token.lastgroup or "", token[0]) for token in tokens)
    if not _STATEMENT.fullmatch(shape):
        raise InputError(f"Can't read {statement[:100]!r} in the graph. {_remedy(shape, tokens)}")
    left: list[str] = []
    right: list[str] = []
    arrow, braced = "", False
    for letter, token in zip(shape, tokens):
        if letter == "n":
            right.append(_name(token))
            outline.nodes.append(right[-1])
            outline.join(left, arrow, right[-1:])
        elif letter == "a":
            left, arrow, right = right, _SPELLINGS.get(token[0], token[0]), []
        elif letter != ",":
            braced = letter == "{"
        elif not braced:
            left, right = [], []


def _remedy(shape: str, tokens: list[re.Match[str]]) -> str:
    if "?" in shape:
        stray = tokens[shape.index("?")][0]
        if stray == '"':
            return "A quotation mark is not closed."
        return (
            f"{stray!r} is not an arrow: use ->, <- or <->, or put a name that contains it in double quotes."
        )
    if shape.startswith("a") or shape.endswith("a") or "aa" in shape:
        return "An arrow needs a name on each side."
    return "Separate statements with ';' and group names in braces, as in '{A, B} -> Y; A <-> Y'."


def _name(token: re.Match[str]) -> str:
    if token.lastgroup == "name":
        return token[0].strip()
    try:
        return json.loads(token[0], strict=False)
    except ValueError:
        raise InputError(f"Can't read the name {token[0]} in the graph. Write a backslash twice.") from None


def quote(name: str) -> str:
    """The name as arrow text reads it back."""
    return name if _PLAIN.fullmatch(name) else json.dumps(name, ensure_ascii=False)


def write(graph: Outline, separator: str) -> str:
    """One statement an edge, and one for each variable that has no edge."""
    joined = {name for edge in graph.directed + graph.bidirected for name in edge}
    return separator.join(
        [f"{quote(a)} -> {quote(b)}" for a, b in graph.directed]
        + [f"{quote(a)} <-> {quote(b)}" for a, b in graph.bidirected]
        + [quote(name) for name in graph.nodes if name not in joined]
    )
