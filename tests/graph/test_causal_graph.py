from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causalgp import CausalGraph, InputError

FRONT_DOOR = CausalGraph([("X", "M"), ("M", "Y")], [("X", "Y")])


@pytest.mark.parametrize(
    "text",
    [
        "X->M->Y;X<->Y",
        "Y <- M <- X <-> Y;",
        "X -> M, M -> Y, Y <-> X",
        "X → M --> Y ↔ X",
        '\ufeff# the front door\r\n"X" -> M  # fast; mostly\r\n\r\n{M} -> Y; #slow\r\nX <-> Y\r\nX -> M',
        'dag {\nbb="0,0,1,1"\nX [exposure,pos="-1,0"]\nY [outcome]\nX -> M\nY <- M\nX <-> Y [pos="1,2"]\n}',
        "dag{ U [latent] U -> {X Y} X->M->Y }",
        "/* a */ strict digraph G { rankdir=LR; node [shape=box]; X:e -> M -> Y // b\n X -> Y [dir=both] }",
        'digraph "my graph" { U [observed="no", label=<<b>U</b>>]; U -> X, Y; M -> X [dir=back]; M -> Y }',
        "digraph { subgraph cluster_0 { edge [dir=both]; X -> Y } X -> M -> Y; Y -> X [style=invis] }",
    ],
)
def test_spellings_of_one_graph(text):
    assert CausalGraph.parse(text) == FRONT_DOOR


def test_groups_and_names_as_columns_have_them():
    graph = CausalGraph.parse('{Temp [°C], pH-value} -> {Sample #2, "a, b"} -> Yield (%); alone')
    assert graph.parents("Yield (%)") == ("Sample #2", "a, b")
    assert graph.parents("a, b") == ("Temp [°C]", "pH-value")
    assert "alone" in graph


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("D -> A -> B -> C -> A", "cycle: A -> B -> C -> A"),
        ("A -> A", "cycle: A -> A"),
        ("A <-> A", "'A' to itself"),
        ("A -> B; B ->", "'B ->'.*name on each side"),
        ("A => B", "'>' is not an arrow"),
        ("A -- B", "'--' is not an arrow"),
        ("A, B -> C", "braces"),
        ("A -> B, C", "braces"),
        ("{A, B -> C", "braces"),
        ('"A -> B', "not closed"),
        ('"A\\q" -> B', "backslash"),
        ('"" -> B', "Name every variable"),
        (" ", "no variables"),
        ("dag { A -- B }", "'A' and 'B' has no settled direction"),
        ("digraph { A -> B [dir=none] }", "no settled direction"),
        ("pag { A -> B }", "many causal graphs"),
        ("dag { S [selected] A -> S }", "selected on 'S'"),
        ("dag {\nA -> B\nB -> ]\n}", "line 3"),
        ("digraph { A -> B", "found the end"),
        ("dag { A -> B } B -> C", "nothing more"),
        ("dag " + "{" * 2000, "levels of braces"),
    ],
)
def test_bad_text_is_pointed_at(text, message):
    with pytest.raises(InputError, match=message):
        CausalGraph.parse(text)


awkward = st.text('ab_ \\"\n\r\t;,{}<->#%&[]=/*:é→', min_size=1, max_size=6).filter(str.strip)
keywords = st.sampled_from(["graph", "node", "edge", "dag", "subgraph", "U1", "variable_0", "1.5"])


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.lists(awkward | keywords | st.text(min_size=1).filter(str.strip), min_size=4, max_size=4, unique=True)
)
def test_any_names_survive_every_format(names):
    a, b, c, _ = names
    graph = CausalGraph([(a, b), (b, c)], [(a, b), (a, c)], names)
    for text in (graph.to_text(), graph.to_text("\n"), graph.to_dagitty(), graph.to_dot()):
        assert CausalGraph.parse(text) == graph
    assert CausalGraph.from_networkx(graph.to_networkx()) == graph


def test_from_networkx():
    digraph = nx.MultiDiGraph([(0, 1), ("U", 1), ("U", 2)])
    digraph.nodes["U"]["latent"] = True
    digraph.add_edge(0, 1, bidirected=True)
    assert CausalGraph.from_networkx(digraph) == CausalGraph.parse("0 -> 1 <-> {0, 2}")
    with pytest.raises(InputError, match="DiGraph"):
        CausalGraph.from_networkx(nx.path_graph(3))
    with pytest.raises(InputError, match="both written '1'"):
        CausalGraph.from_networkx(nx.DiGraph([(1, "1")]))


def test_projection_keeps_separations_and_ancestry(random_graph):
    rng = np.random.default_rng(0)
    for _ in range(60):
        graph = random_graph(rng, 7, 0.3, 0.1)
        projected = graph.project(rng.choice(graph.nodes, 4, replace=False).tolist())
        before, after = graph.to_networkx(), projected.to_networkx()
        for a, b in combinations(projected.nodes, 2):
            c, d = set(projected.nodes) - {a, b}
            assert (a in graph.ancestors(b)) == (a in projected.ancestors(b))
            for known in (set(), {c}, {d}, {c, d}):
                assert nx.is_d_separator(before, a, b, known) == nx.is_d_separator(after, a, b, known)


def test_structure():
    assert FRONT_DOOR.nodes == ("X", "M", "Y")
    assert FRONT_DOOR.districts() == [{"X", "Y"}, {"M"}]
    assert FRONT_DOOR.descendants("M") == {"M", "Y"}
    assert FRONT_DOOR.do("X") == CausalGraph.parse("X -> M -> Y")
    assert FRONT_DOOR.subgraph(["X", "Y"]) == CausalGraph.parse("X <-> Y")
    assert FRONT_DOOR.project(["X", "Y"]) == CausalGraph.parse("X -> Y; X <-> Y")


@pytest.mark.parametrize(
    ("statements", "arrows"),
    [
        ("a -> b [dir=both, arrowtail=none]", "a -> b"),
        ("edge [dir=both]; a -> b [arrowhead=none]; b -> c", "b -> a; b <-> c"),
        ("a -> b [arrowtail=none]", "a -> b"),
        ("subgraph s {a b}; x -> subgraph s {}", "x -> {a, b}"),
        ('subgraph s {a}; subgraph "s" {b} -> y; subgraph s {c}', "{a, b} -> y; c"),
        ("subgraph s {a b}; x -> subgraph s", "x -> {a, b}"),
        ("subgraph s {edge [dir=back]}; subgraph s {a -> b}; c -> d", "b -> a; c -> d"),
        ("subgraph t {subgraph s {a}}; x -> subgraph s {b}", "a; x -> b"),
    ],
)
def test_dot_is_read_as_graphviz_draws_it(statements, arrows):
    assert CausalGraph.parse(f"digraph {{{statements}}}") == CausalGraph.parse(arrows)


@pytest.mark.parametrize("attributes", ["arrowhead=none", "dir=back, arrowtail=none"])
def test_a_line_without_heads_has_no_direction(attributes):
    with pytest.raises(InputError, match="no settled direction"):
        CausalGraph.parse(f"digraph {{a -> b [{attributes}]}}")


@pytest.mark.parametrize("text", ["a -> b\nb -> c\n", "digraph { // two edges\na -> b\nb -> c }"])
@pytest.mark.parametrize("ending", ["\r", "\r\n"])
def test_any_line_ending(text, ending):
    assert CausalGraph.parse(text.replace("\n", ending)) == CausalGraph.parse("a -> b -> c")
