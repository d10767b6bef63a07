"""What the graph formats have in common."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field

Edge = tuple[str, str]


@dataclass
class Outline:
    """Names and edges as they were written, not yet checked."""

    nodes: list[str] = field(default_factory=list)
    directed: list[Edge] = field(default_factory=list)
    bidirected: list[Edge] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)

    def join(self, left: list[str], arrow: str, right: list[str]) -> None:
        """Draw `->`, `<-` or `<->` from every name on the left to every name on the right."""
        edges = self.bidirected if arrow == "<->" else self.directed
        edges.extend((b, a) if arrow == "<-" else (a, b) for a in left for b in right)


def is_hidden(attributes: Mapping[str, object]) -> bool:
    """Whether a node's attributes say that it was not measured."""
    says = {key: str(value).lower() not in ("no", "false", "0") for key, value in attributes.items()}
    return not says.get("observed", True) or any(map(says.get, ("latent", "unobserved", "hidden")))


def unused_name(name: str, taken: Container[str]) -> str:
    """The name, lengthened until it is not taken."""
    while name in taken:
        name += "_"
    return name
