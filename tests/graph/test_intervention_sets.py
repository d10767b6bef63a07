from itertools import combinations

import numpy as np
import pytest

from causalgp import CausalGraph, InputError


def subsets(names):
    return [frozenset(chosen) for size in range(len(names) + 1) for chosen in combinations(names, size)]


def border(graph, target):
    """Lee and Bareinboim's interventional border, straight from its definition."""
    graph = graph.subgraph(graph.ancestors(target))
    territory = {target}
    for _ in graph.nodes:
        territory = graph.descendants(set().union(*map(graph.district, territory)))
    return set().union(*map(graph.parents, territory)) - territory


def test_sets_equal_a_search_of_all_subsets(random_graph):
    rng = np.random.default_rng(0)
    for _ in range(120):
        graph = random_graph(rng, rng.integers(2, 8))
        target = graph.nodes[-1]
        levers = [name for name in graph.nodes[:-1] if rng.random() < 0.8]
        projected = graph.project([*levers, target])
        minimal = [names for names in subsets(levers) if names <= graph.do(names).ancestors(target)]
        optimal = [names for names in minimal if border(projected.do(names), target) == names]
        assert sorted(map(sorted, graph.minimal_sets(target, levers))) == sorted(map(sorted, minimal))
        assert sorted(map(sorted, graph.possibly_optimal_sets(target, levers))) == sorted(
            map(sorted, optimal)
        )
        assert graph.effective(target, levers) == graph.do(levers).ancestors(target) & set(levers)


def test_variables_that_cannot_be_set_change_the_answer():
    graph = CausalGraph.parse("X -> Z -> Y; X <-> Y")
    assert graph.possibly_optimal_sets("Y") == [set(), {"Z"}]
    assert graph.possibly_optimal_sets("Y", ["X"]) == [set(), {"X"}]
    assert graph.possibly_optimal_sets("Y", []) == [set()]


def test_many_levers_with_few_sets():
    names = [f"V{number}" for number in range(80)]
    chain = CausalGraph.parse(" -> ".join([*names, "Y"]) + "; V0 <-> Y")
    assert len(chain.minimal_sets("Y")) == 81
    assert chain.possibly_optimal_sets("Y") == [set(), {"V79"}]
    star = CausalGraph((name, "Y") for name in names)
    assert star.possibly_optimal_sets("Y") == [set(names)]
    with pytest.raises(InputError, match="more than 65,536"):
        star.minimal_sets("Y")


def test_bad_names():
    graph = CausalGraph.parse("Light -> Growth")
    with pytest.raises(InputError, match="Did you mean 'Light'"):
        graph.minimal_sets("Growth", ["ligth"])
    with pytest.raises(InputError, match="is the target"):
        graph.identifiable("Growth", ["Growth"])
