"""Same-time directions: what can be settled is, and what can't is called a guess."""

import numpy as np
import pandas as pd
import pytest

import causalgp as cg


def same_time(edges):
    edges = edges[edges.lag == 0]
    return {(e.cause, e.effect): e for e in edges.itertuples()}


def chain(shocks):
    columns = [shocks[0]]
    for shock in shocks[1:]:
        columns.append(0.8 * columns[-1] + shock)
    return pd.DataFrame(dict(zip("abcd", columns)))


@pytest.mark.parametrize("law", ["laplace", "uniform", "exponential"])
def test_non_gaussian_noise_settles_a_chain(law):
    edges = same_time(cg.discover(chain(getattr(np.random.default_rng(0), law)(size=(4, 1500)))).edges)
    assert set(edges) == {("a", "b"), ("b", "c"), ("c", "d")}
    assert all(edge.settled for edge in edges.values())


@pytest.mark.parametrize("seed", range(4))
def test_no_edge_of_a_gaussian_chain_is_settled(seed):
    found = cg.discover(chain(np.random.default_rng(seed).normal(size=(4, 1000))))
    edges = same_time(found.edges)
    assert set(map(frozenset, edges)) == set(map(frozenset, ["ab", "bc", "cd"]))
    assert not any(edge.settled for edge in edges.values())
    assert len(found.orders) > 1
    assert "guess" in str(found)


def test_a_gaussian_collider_is_found():
    a, b, e = np.random.default_rng(1).normal(size=(3, 2000))
    assert set(same_time(cg.discover(pd.DataFrame({"c": a + b + e, "a": a, "b": b})).edges)) == {
        ("a", "c"),
        ("b", "c"),
    }


def test_a_quick_hidden_cause_is_named_as_possible():
    news, first, second = np.random.default_rng(2).laplace(size=(3, 3000))
    [edge] = same_time(cg.discover(pd.DataFrame({"x": news + first, "y": news + second})).edges).values()
    assert (edge.settled, edge.direction) == (False, "hidden cause")


def test_series_that_only_share_a_factor_have_no_edge():
    rng = np.random.default_rng(0)
    found = cg.discover(rng.standard_t(3, (1200, 1)) + 0.7 * rng.laplace(size=(1200, 8)), lags=0)
    assert found.edges.empty
    assert [len(cause.loadings) for cause in found.model.hidden] == [8]


def test_a_long_record_is_searched_on_a_sample_and_fitted_whole(monkeypatch):
    monkeypatch.setattr("causalgp.discovery.search.equations.SEARCH_ROWS", 1000)
    found = cg.discover(chain(np.random.default_rng(5).laplace(size=(3, 4000))))
    assert {pair for pair, edge in same_time(found.edges).items() if edge.settled} == {("a", "b"), ("b", "c")}
    assert (found.checks.rows == 4000).all()


@pytest.mark.parametrize("turns", [True, False])
def test_an_edge_turns_round_only_when_it_does(turns):
    first, second = np.random.default_rng(3).laplace(size=(2, 2400))
    back = turns & (np.arange(2400) >= 1000)
    strength = 0.8 if turns else np.where(np.arange(2400) < 1000, 0.9, -0.5)
    found = cg.discover(
        pd.DataFrame({"x": first + back * strength * second, "y": second + ~back * strength * first})
    )
    assert set(same_time(found.edges_at(800))) == {("x", "y")}
    assert set(same_time(found.edges_at(1200))) == {("y", "x") if turns else ("x", "y")}


@pytest.mark.parametrize("seed", range(3))
def test_returns_up_to_staggered_closes_are_guessed_in_closing_order(seed):
    rng = np.random.default_rng(seed)
    news = rng.normal(size=3 * 2501).cumsum().reshape(-1, 3)
    returns = np.diff(news, axis=0) + 0.7 * rng.normal(size=(2500, 3))
    found = cg.discover(pd.DataFrame(returns, columns=["east", "middle", "west"]))
    assert all(cause < effect for cause, effect in same_time(found.edges))


def test_a_river_under_rain_keeps_its_own_links():
    rng, size, rows = np.random.default_rng(4), 10, 2000
    storms = rng.exponential(size=(rows, 1)) ** 2 * (rng.random((rows, 1)) < 0.3)
    rain = storms * rng.gamma(3, 0.1, (rows, size)) + 0.15 * rng.normal(size=(rows, size))
    flow = np.zeros((rows, size))
    for t in range(1, rows):
        for i in range(size):
            flow[t, i] = (
                0.3 * flow[t - 1, i]
                + rain[t, i]
                + (i % 5 > 0) * (0.5 * flow[t, i - 1] + 0.25 * flow[t - 1, i - 1])
            )
    found = cg.discover(flow)
    pairs = {(int(e.cause), int(e.effect)) for e in found.edges.itertuples() if e.cause != e.effect}
    truth = {(i - 1, i) for i in range(size) if i % 5}
    assert found.model.hidden
    assert truth <= pairs and len(pairs - truth) <= 3
    assert {(int(k.cause), int(k.effect)) for k in found.links.itertuples() if k.settled} <= truth
    assert not any(edge.settled for edge in same_time(found.edges).values())
