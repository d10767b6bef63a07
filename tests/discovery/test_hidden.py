"""Quick hidden causes and noisy sensors are found where they are, and only there."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import causalgp as cg
from causalgp.discovery.hidden.comparison import Comparison, score

LINKS = {("a", "b"), ("b", "e"), ("c", "d")}


def pairs(found):
    return set(zip(found.links.cause, found.links.effect))


def tanks(seed=0, rows=2000, rain=1.0, strength=0.3):
    """Five tanks. Rain reaches a, c and e at once, and b and d a step later."""
    rng = np.random.default_rng(seed)
    fall = rain * lfilter([1], [1, -0.5], rng.normal(size=rows + 1))
    inflow = rng.normal(size=(5, rows)) + 0.9 * np.array([fall[1:], fall[:-1]] * 3)[:5]

    def tank(flow):
        return lfilter([1], [1, -0.7], flow)

    a, c = tank(inflow[0]), tank(inflow[2])
    b, d = tank(inflow[1] + strength * np.roll(a, 1)), tank(inflow[3] - 0.3 * np.roll(c, 1))
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": tank(inflow[4] - 0.25 * np.roll(b, 1))})


def noisy_cause(seed=0, rows=2000):
    rng = np.random.default_rng(seed)
    x = lfilter([0.436], [1, -0.9], rng.normal(size=rows))
    return pd.DataFrame(
        {"x": x + 0.5 * rng.normal(size=rows), "y": 0.9 * np.roll(x, 1) + 0.2 * rng.normal(size=rows)}
    )


@pytest.fixture(scope="module")
def rained_on():
    return cg.discover(tanks())


def test_a_hidden_cause_is_found_with_the_links_beneath_it(rained_on):
    assert pairs(rained_on) == LINKS
    assert rained_on.links.settled.all()
    assert rained_on.coefficient("a", "b", 1)["mean"].mean() == pytest.approx(0.3, abs=0.06)
    model = rained_on.model
    [rain] = model.hidden
    assert rain.persistence == pytest.approx(0.5, abs=0.1)
    for i, name in enumerate("abcde"):
        unit, equation = model.scales[name][1], model.equations[name]
        assert unit * np.abs(rain.loadings[name]) == pytest.approx(np.roll([0.9, 0], i), abs=0.15)
        assert unit * np.nanstd(equation.residual) == pytest.approx(1, abs=0.1)
        assert not equation.sensor


def test_units_and_column_order_change_nothing(rained_on):
    other = cg.discover((tanks() * [1e5, -1, 1e-3, 2, 1] + 40)[list("edcba")])
    assert pairs(other) == LINKS
    assert other.model.hidden[0].persistence == pytest.approx(rained_on.model.hidden[0].persistence, abs=0.01)


def test_a_strength_may_change_under_a_hidden_cause():
    found = cg.discover(tanks(1, strength=np.linspace(0, 0.6, 2000)))
    assert pairs(found) == LINKS
    assert list(found.links.cause[found.links.varying]) == ["a"]
    assert found.coefficient("a", "b", 1)["mean"].iloc[[200, 1800]].tolist() == pytest.approx(
        [0.06, 0.54], abs=0.1
    )


def test_blanks_a_trend_and_a_cycle_hide_nothing():
    data, steps = tanks(2), np.arange(2000)[:, None]
    data += 6 * np.sin(steps / 300 + np.arange(5)) + 3 * np.sin(2 * np.pi * steps / 24 + np.arange(5))
    found = cg.discover(data.mask(np.random.default_rng(0).random(data.shape) < 0.02))
    assert len(found.model.hidden) == 1
    assert pairs(found) == LINKS


def test_rules_hold_under_a_hidden_cause():
    found = cg.discover(tanks(), lags=1, order=list("edcba"), forbid=[("e", "b")], require=[("d", "a", 1)])
    assert found.model.hidden
    assert pairs(found) == LINKS | {("d", "a")}
    assert "e" not in found.model.equations["b"].links


def test_new_rows_keep_the_hidden_cause():
    data = tanks(3)
    found = cg.discover(data[:1500]).update(data[1500:])
    assert len(found.model.hidden) == 1
    assert pairs(found) == LINKS


def test_a_long_record_is_corrected_on_every_row(monkeypatch):
    monkeypatch.setattr("causalgp.discovery.search.equations.SEARCH_ROWS", 2000)
    found = cg.discover(tanks(rows=4000))
    assert pairs(found) == LINKS
    assert (found.checks.rows > 3990).all()


def test_the_nonlinear_model_finds_a_hidden_cause_too():
    found = cg.discover(tanks(rows=1000), model="nonlinear", lags=1)
    assert found.model.hidden
    assert pairs(found) == LINKS


def test_a_noisy_sensor_makes_no_link_back_to_the_cause():
    found = cg.discover(noisy_cause())
    assert pairs(found) == {("x", "y")}
    assert found.model.equations["x"].sensor ** 0.5 * found.model.scales["x"][1] == pytest.approx(
        0.5, abs=0.05
    )
    slope = found.coefficient("x", "y", 1).iloc[1000]
    assert slope.lower < 0.9 < slope.upper < slope.lower + 0.3


def test_a_clean_system_has_no_hidden_part():
    found = cg.discover(tanks(rain=0))
    assert pairs(found) == LINKS
    assert not found.model.hidden
    assert not any(equation.sensor for equation in found.model.equations.values())


def test_dense_same_time_edges_are_no_hidden_cause():
    rng = np.random.default_rng(0)
    weights = np.tril(rng.uniform(0.4, 0.8, (4, 4)), -1)
    found = cg.discover(rng.laplace(size=(1500, 4)) @ np.linalg.inv(np.eye(4) - weights).T)
    assert not found.model.hidden
    assert {(int(a), int(b)) for a, b in pairs(found)} == set(zip(*np.triu_indices(4, 1)))


def test_a_measured_cause_of_changing_sign_is_no_hidden_cause():
    hub, *noises = np.random.default_rng(0).laplace(size=(6, 1500))
    swing = 1.3 * np.sin(np.arange(1500) / 120)
    found = cg.discover(pd.DataFrame({"hub": hub} | {n: swing * hub + e for n, e in zip("abcde", noises)}))
    assert not found.model.hidden
    assert pairs(found) == {("hub", name) for name in "abcde"}


@pytest.mark.parametrize("lagged", [0.0, 1.2])
def test_a_lag_that_only_offsets_a_guessed_edge_is_a_guess(lagged):
    first, second = np.random.default_rng(0).normal(size=(2, 2000))
    x = lfilter([1], [1, -0.8], first)
    y = lfilter([1], [1, -0.5], 0.7 * first + second + lagged * np.roll(x, 1))
    edges = cg.discover(pd.DataFrame({"x": x, "y": y})).edges
    cross = edges[(edges.cause != edges.effect) & (edges.lag > 0)]
    assert len(cross)
    assert set(cross.cause[cross.settled]) == ({"x"} if lagged else set())


def test_subjects_too_short_to_show_a_hidden_cause_show_it_together():
    data = tanks(rows=1200).assign(who=np.arange(1200) // 150)
    edges = cg.discover(data, group="who", n_jobs=1).edges
    assert {(e.cause, e.effect) for e in edges.itertuples() if e.cause != e.effect} == LINKS


def test_a_group_calls_a_lag_that_offsets_a_guessed_edge_a_guess():
    first, second = np.random.default_rng(0).normal(size=(2, 1200))
    x, y = lfilter([1], [1, -0.7], [first, 0.7 * first + second])
    edges = cg.discover(
        pd.DataFrame({"x": x, "y": y, "who": np.arange(1200) // 200}), group="who", n_jobs=1
    ).edges
    assert sorted(edges.direction[edges.cause != edges.effect]) == ["guessed same-time edge", "undecided"]


def test_a_hidden_cause_of_some_among_many_series():
    data = pd.concat([tanks(i, 1500, rain=i == 0).add_suffix(str(i)) for i in range(3)], axis=1)
    found = cg.discover(data, lags=1)
    assert pairs(found) == {(f"{a}{i}", f"{b}{i}") for a, b in LINKS for i in range(3)}
    assert len(found.model.hidden) == 1
    assert set(found.hidden.series[found.hidden.share > 0.02]) == {f"{name}0" for name in "abcde"}


def test_slow_sampling_makes_no_shortcut_along_a_chain():
    flows = np.random.default_rng(0).normal(size=(4, 6000))
    for i in range(4):
        flows[i] = lfilter([1], [1, -0.75], flows[i] + 0.3 * np.roll(flows[i - 1], 1) * (i > 0))
    assert pairs(cg.discover(pd.DataFrame(flows.T[::3], columns=list("abcd")))) == set(zip("abc", "bcd"))


def test_a_series_with_many_effects_is_no_hidden_cause_under_slow_sampling():
    def found(seed):
        noise = np.random.default_rng(seed).laplace(size=(5, 6000))
        hub = lfilter([1], [1, -0.7], noise[0])
        effects = lfilter([1], [1, -0.7], noise[1:] + 0.3 * np.roll(hub, 1))
        return cg.discover(pd.DataFrame(np.vstack([hub, effects]).T[::3], columns=list("habcd")))

    assert all(pairs(found(seed)) >= {("h", each) for each in "abcd"} for seed in range(3))


def test_a_changing_memory_beside_a_strong_trend_is_no_sensor_noise():
    t = np.arange(2000) / 100
    memory = np.column_stack([np.sin(t) / 2, 0.35 * np.cos(t) + 0.35])
    x = 0.1 * np.random.default_rng(10).standard_normal((2000, 2))
    x += [0.3, 0.2] * np.cos(2 * (t[:, None] - [0.01, 0]) + 0.5)
    for row in range(1, 2000):
        x[row] += memory[row] * x[row - 1]
    found = cg.discover(pd.DataFrame(x, columns=["a", "b"]))
    assert not found.sensor_noise.any()
    assert list(zip(found.edges.cause, found.edges.lag, found.edges.varying)) == [
        ("a", 1, True),
        ("b", 1, True),
    ]


@pytest.mark.parametrize("column", ["hour", "sine", "delayed copy"])
def test_a_column_that_follows_a_rule_hides_no_hidden_cause(column):
    data, rows = tanks(2), np.arange(2000)
    ruled = {"hour": rows % 24 * 1.0, "sine": np.sin(0.3 * rows), "delayed copy": data.a.shift()}
    found = cg.discover(data.assign(z=ruled[column]))
    assert len(found.hidden)
    assert {pair for pair in pairs(found) if "z" not in pair} == LINKS


def test_one_wild_reading_hides_no_hidden_cause():
    data = tanks(2)
    data.iloc[700, 1] = 3000.5
    found = cg.discover(data)
    assert len(found.hidden)
    assert pairs(found) == LINKS


def test_among_random_walks_every_kind_of_system_gets_a_fair_fit(monkeypatch):
    found, rivals = [], Comparison.rivals
    monkeypatch.setattr(Comparison, "rivals", lambda *both: found.extend(rivals(*both)) or found)
    cg.discover(tanks(4, rows=600).cumsum())
    assert score(found[0]) - score(found[-1]) < 1000


def smoothed_alike(seed, hub):
    """Five series through one low-pass filter. A noisy one acts on two others, or a hidden cause on four."""
    rng = np.random.default_rng(seed)
    x = rng.laplace(size=(4000, 5)) / np.sqrt(2)
    if hub:
        x[:, 1:3] += np.outer(x[:, 0], [0.6, 0.7])
        x += 0.7 * rng.normal(size=x.shape)
    else:
        x[:, :4] += np.outer(rng.normal(size=4000), [0.8, 0.6, 0.7, 0.9])
    return pd.DataFrame(lfilter([1], [1, -1.4, 1.1, -0.5], x, axis=0), columns=list("abcde"))


def test_among_series_that_are_smoothed_alike_a_hidden_cause_must_beat_links_of_one_term():
    found = cg.discover(smoothed_alike(0, hub=True))
    assert not found.model.hidden
    assert set(map(frozenset, pairs(found))) == {frozenset("ab"), frozenset("ac")}
    [cause] = cg.discover(smoothed_alike(0, hub=False)).model.hidden
    assert set(cause.loadings) == set("abcd")
