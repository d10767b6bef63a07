"""What a reader of any graph format hands over."""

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
