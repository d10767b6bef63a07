from itertools import combinations

import pytest

from causalgp import CausalGraph


@pytest.fixture
def random_graph():
    def draw(rng, size, directed=0.45, bidirected=0.25):
        names = [str(name) for name in rng.permutation(list("ABCDEFGHIJ")[:size])]
        pairs = list(combinations(names, 2))
        return CausalGraph(
            [pair for pair in pairs if rng.random() < directed],
            [pair for pair in pairs if rng.random() < bidirected],
            names,
        )

    return draw
