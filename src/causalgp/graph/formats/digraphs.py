"""Exchange with networkx, where a hidden common cause is a node with `observed="no"`, as in DoWhy."""

import networkx as nx

from causalgp.errors import InputError
from causalgp.graph.formats.outline import Outline, is_hidden, unused_name


def read(digraph: nx.DiGraph) -> Outline:
    """Nodes are named by their `str`."""
    if not isinstance(digraph, nx.DiGraph):
        raise InputError(f"A {type(digraph).__name__} has no directed edges. Use a networkx DiGraph.")
    outline = Outline(list(map(str, digraph)))
    if len(set(outline.nodes)) < len(digraph):
        twice = next(name for name in outline.nodes if outline.nodes.count(name) > 1)
        raise InputError(f"Two nodes of the graph are both written {twice!r}. Rename one.")
    outline.hidden = [str(node) for node, attributes in digraph.nodes(data=True) if is_hidden(attributes)]
    for a, b, attributes in digraph.edges(data=True):
        both = attributes.get("bidirected") or attributes.get("dir") == "both"
        outline.join([str(a)], "<->" if both else "->", [str(b)])
    return outline


def write(graph: Outline) -> nx.DiGraph:
    """An acyclic DiGraph, so that networkx's d-separation applies."""
    digraph = nx.DiGraph()
    digraph.add_nodes_from(graph.nodes, observed="yes")
    digraph.add_edges_from(graph.directed)
    for number, pair in enumerate(graph.bidirected, 1):
        hidden = unused_name(f"U{number}", graph.nodes)
        digraph.add_node(hidden, observed="no")
        digraph.add_edges_from((hidden, name) for name in pair)
    return digraph
