from functools import reduce
from itertools import combinations

import numpy as np
import pytest

from causalgp import CausalGraph, InputError
from causalgp.graph.formula import Probability, Product, Ratio, Sum


class BinaryModel:
    """Random tables of probabilities: an axis for each variable, then one for each hidden cause."""

    def __init__(self, graph, rng):
        self.graph = graph
        axes = [*graph.nodes, *graph.bidirected]
        self.tables = {}
        for name in axes:
            inputs = [name]
            if name in graph:
                inputs += [*graph.parents(name), *(pair for pair in graph.bidirected if name in pair)]
            table = rng.uniform(0.05, 1, [2 if axis in inputs else 1 for axis in axes]) ** 2
            self.tables[name] = table / table.sum(axes.index(name), keepdims=True)
        self.observed = self.joint(())

    def joint(self, do):
        table = reduce(np.multiply, (table for name, table in self.tables.items() if name not in do))
        return table.sum(tuple(range(len(self.graph.nodes), table.ndim)))

    def margin(self, table, keep):
        return table.sum(
            tuple(i for i, name in enumerate(self.graph.nodes) if name not in keep), keepdims=True
        )

    def value(self, formula):
        match formula:
            case Probability(variable, given):
                return self.margin(self.observed, [variable, *given]) / self.margin(self.observed, given)
            case Sum(over, term):
                assert term.free.issuperset(over)
                return self.margin(self.value(term), set(self.graph.nodes) - set(over))
            case Product(factors):
                return reduce(np.multiply, map(self.value, factors))
            case Ratio(numerator, denominator):
                return self.value(numerator) / self.value(denominator)

    def check(self, target, do):
        formula = self.graph.identify(target, do)
        assert formula.free <= {target, *do}
        truth = self.margin(self.joint(do), [target, *do])
        assert np.abs(self.value(formula) - truth).max() < 1e-12, (self.graph, target, do)
        return formula


def has_hedge(graph, target, do):
    """Shpitser and Pearl's criterion, by trying all nested pairs of sets."""
    causes = graph.do(do).ancestors(target) - set(do)
    connected = [
        frozenset(names)
        for size in range(1, len(graph.nodes) + 1)
        for names in combinations(graph.nodes, size)
        if len(graph.subgraph(names).districts()) == 1
    ]
    return any(
        inner <= causes
        and inner < outer
        and outer & set(do)
        and graph.subgraph(outer).ancestors(inner) == outer
        for inner in connected
        for outer in connected
    )


def test_formulas_equal_exact_enumeration(random_graph):
    rng = np.random.default_rng(0)
    ratios = 0
    for _ in range(250):
        graph = random_graph(rng, rng.integers(3, 8))
        model, target = BinaryModel(graph, rng), graph.nodes[-1]
        for do in [(), *combinations(graph.nodes[:-1], 1), *combinations(graph.nodes[:-1], 2)]:
            if graph.identifiable(target, do):
                ratios += "/" in str(model.check(target, do))
    assert ratios > 10


def test_it_gives_up_only_at_a_hedge(random_graph):
    rng = np.random.default_rng(1)
    verdicts = []
    for _ in range(200):
        graph = random_graph(rng, 5, 0.55, 0.35)
        target, do = graph.nodes[-1], list(rng.choice(graph.nodes[:-1], rng.integers(1, 3), replace=False))
        verdicts.append(graph.identifiable(target, do))
        assert verdicts[-1] != has_hedge(graph, target, do), (graph, do)
    assert 40 < sum(verdicts) < 160


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("C -> {X, Y}; X -> Y", "Σ_{C} P(C) P(Y | C, X)"),
        ("X -> M -> Y; X <-> Y", "Σ_{M} P(M | X) [Σ_{X'} P(X') P(Y | X', M)]"),
        ("Y -> X", "P(Y)"),
        (
            "W -> Z -> X -> Y; X <-> W <-> Y",
            "Σ_{Z} [P(Z) [Σ_{W} P(W) P(X | W, Z) P(Y | W, Z, X)]] / [Σ_{W} P(W) P(X | W, Z)]",
        ),
    ],
)
def test_textbook_formulas(text, written):
    model = BinaryModel(CausalGraph.parse(text), np.random.default_rng(2))
    assert str(model.check("Y", ["X"])) == written


def test_a_napkin_inside_a_napkin():
    graph = CausalGraph.parse("A -> B -> W -> Z -> X -> Y; A <-> {W, X, Y}; W <-> {X, Y}")
    assert "/" in str(BinaryModel(graph, np.random.default_rng(3)).check("Y", ["X"]))


def test_the_message_names_what_blocks_it():
    graph = CausalGraph.parse("Dose -> Level -> Y; Dose <-> Level; Age <-> Y")
    with pytest.raises(InputError, match=r"Dose acts on Level .*\(Dose <-> Level\)"):
        graph.identify("Y", "Dose")
