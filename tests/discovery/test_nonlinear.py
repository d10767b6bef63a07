"""The nonlinear model on simulated systems with a known truth."""

import numpy as np
import pandas as pd
import pytest

import causalgp as cg
from causalgp.errors import InputError

ROWS = 700
TIME = np.linspace(0, 1, ROWS)


def discover(data, **options):
    return cg.discover(pd.DataFrame(data), model="nonlinear", **options)


def cross(edges):
    return {edge for edge in zip(edges.cause, edges.effect, edges.lag) if edge[0] != edge[1]}


def normals(seed, count):
    return np.random.default_rng(seed).normal(size=(count, ROWS))


@pytest.fixture(scope="module")
def chain():
    """a acts on b along a parabola that grows, and b on c along a cosine."""
    a, first, second = normals(0, 3)
    b = (0.5 + TIME) * (a**2 - 1) + 0.4 * first
    return pd.DataFrame({"c": np.cos(2 * np.roll(b, 1)) + 0.4 * second, "b": b, "a": a})


@pytest.fixture(scope="module")
def found(chain):
    return discover(chain)


def test_even_functions_are_found_pointed_and_labelled(found):
    edges = found.edges.set_index(["cause", "effect", "lag"])
    assert edges.varying.to_dict() == {("a", "b", 0): True, ("b", "c", 1): False}
    assert edges.settled.all() and edges.nonlinear.all()
    assert cross(found.edges_at(300)) == set(edges.index)
    assert (found.checks.nonlinearity_p > 0.001).all()


@pytest.mark.parametrize("row", [70, 630])
def test_the_response_follows_the_curve_of_its_time(found, row):
    curve = found.response("a", "b", 0, at=row)
    truth = (0.5 + TIME[row]) * (curve.index**2 - 1)
    assert np.abs(curve["mean"] - truth).mean() < 0.12
    assert ((curve.lower < truth) & (truth < curve.upper)).mean() > 0.75


def test_a_saved_model_gives_the_same_answers(found, tmp_path):
    found.save(tmp_path / "model.nc")
    loaded = cg.load(tmp_path / "model.nc")
    pd.testing.assert_frame_equal(loaded.edges, found.edges)
    pd.testing.assert_frame_equal(loaded.response("a", "b", 0, 200), found.response("a", "b", 0, 200))
    pd.testing.assert_frame_equal(loaded.forecast(3), found.forecast(3))


def test_units_and_column_order_do_not_matter(chain, found):
    other = discover((chain * [1e5, -3, 1e-4] + [0, 273.15, 1])[["a", "c", "b"]])
    assert cross(other.edges) == cross(found.edges)
    np.testing.assert_allclose(other.residuals.c[1:] / 1e5, found.residuals.c[1:], atol=0.02)


def test_blanks_cost_only_the_equations_that_need_them(chain):
    found = discover(chain.assign(a=chain.a.mask(np.random.default_rng(1).random(ROWS) < 0.3)))
    assert cross(found.edges) == {("a", "b", 0), ("b", "c", 1)}
    assert found.checks.rows["c"] == ROWS - 1
    assert found.checks.rows["b"] == found.data.a.count()


def test_rules_hold(chain):
    edges = cross(discover(chain, lags=1, forbid=[("b", "c")], require=[("c", "a", 1)]).edges)
    assert ("c", "a", 1) in edges and not any(edge[:2] == ("b", "c") for edge in edges)


def test_cross_validation_prefers_the_true_structure(found):
    table = found.cross_validate({"true": [("b", "c", 1)], "reversed": [("c", "b", 1)], "none": []}, folds=2)
    assert table.index[0] == "true"
    assert table.c["true"] == pytest.approx(0.16, rel=0.3)


@pytest.mark.parametrize(
    ("size", "varying"), [(1.0, False), (np.sin(9 * TIME), True)], ids=["steady", "swinging"]
)
def test_a_product_without_main_effects(size, varying):
    a, b, noise = normals(2, 3)
    edges = discover({"a": a, "b": b, "y": size * np.roll(a, 1) * np.roll(b, 2) + 0.5 * noise}).edges
    assert cross(edges) == {("a", "y", 1), ("b", "y", 2)}
    assert (edges.varying == varying).all()


def test_an_even_function_at_a_long_delay():
    a, noise = normals(3, 2)
    assert cross(discover({"a": a, "y": np.abs(np.roll(a, 17)) + 0.5 * noise}).edges) == {("a", "y", 17)}


def test_an_edge_that_switches_on_is_in_force_only_then():
    a, noise = normals(4, 2)
    found = discover({"a": a, "y": (TIME > 0.6) * (np.roll(a, 1) ** 2 - 1) + 0.5 * noise}, lags=1)
    assert cross(found.edges_at(600)) == {("a", "y", 1)}
    assert sum(bool(cross(found.edges_at(row))) for row in range(20, 350, 30)) <= 1


def test_a_bend_beside_a_trend_and_a_cycle():
    a, noise = normals(5, 2)
    hidden = 2 * np.sin(7 * TIME) + np.sin(2 * np.pi * np.arange(ROWS) / 24)
    found = discover({"a": a, "y": np.roll(a, 1) ** 2 + hidden + 0.5 * noise}, lags=1)
    assert cross(found.edges) == {("a", "y", 1)}
    assert np.abs(found.confounder("y")["mean"] - hidden).mean() < 0.15


def test_a_switch_that_gates_a_curve():
    a, switch, noise = normals(6, 3)
    found = discover(
        {"a": a, "on": 1.0 * (switch > 0), "y": (switch > 0) * np.cos(2 * a) + 0.3 * noise}, lags=0
    )
    assert cross(found.edges) == {("a", "y", 0), ("on", "y", 0)}
    assert found.response("on", "y", 0).index.tolist() == [0, 1]


def test_coupled_chaotic_maps_and_their_bounded_forecast():
    x = np.full((ROWS, 2), 0.3)
    for t, noise in enumerate(np.random.default_rng(7).uniform(-0.01, 0.01, (ROWS - 1, 2))):
        x[t + 1] = x[t] * ([3.8, 3.5] * (1 - x[t]) - [0, 0.3 * TIME[t] * x[t, 0]]) + noise
    found = discover({"x1": x[:, 0], "x2": x[:, 1]})
    assert cross(found.edges) == {("x1", "x2", 1)}
    assert found.edges.query("effect == 'x2' and cause == 'x1'").varying.all()
    assert found.forecast(100).stack(future_stack=True).stack().between(0, 1.1).all()


def test_a_linear_system_gets_the_linear_answer():
    a, noise = normals(8, 2)
    data = pd.DataFrame({"a": a, "y": np.where(TIME < 0.5, 0.8, -0.8) * np.roll(a, 1) + noise})
    found, linear = discover(data), cg.discover(data)
    assert not found.edges.nonlinear.any()
    pd.testing.assert_frame_equal(found.coefficient("a", "y", 1), linear.coefficient("a", "y", 1), atol=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_a_linear_gaussian_direction_is_not_settled(seed):
    x, noise = normals(seed, 2)
    edges = discover({"x": x, "y": 0.8 * x + noise}).edges.query("lag == 0")
    assert len(edges) == 1 and not edges.settled.any()


@pytest.mark.parametrize(
    "feature",
    [
        lambda x: x.cumsum(1),
        lambda x: x + 2 * np.cos(10 * TIME),
        lambda x: x * (1 + 4 * (np.abs(TIME - 0.5) < 0.1)),
        lambda x: x + 20 * (np.arange(ROWS) % 250 == 100),
    ],
    ids=["walks", "shared trend", "shared burst", "shared spikes"],
)
def test_unrelated_series_get_no_edge(feature):
    assert not cross(discover(dict(zip("abc", feature(normals(9, 3))))).edges)


def test_data_without_noise():
    a = normals(10, 1)[0]
    found = discover({"a": a, "y": np.roll(a, 1) ** 2}, lags=1)
    assert cross(found.edges) == {("a", "y", 1)}
    assert found.residuals.y.std() < 0.01


def test_the_response_of_a_linear_model_is_its_line_with_other_causes_as_they_were():
    a, b, noise = normals(11, 3)
    b = b + 10 * TIME
    found = cg.discover(pd.DataFrame({"a": a, "b": b, "y": 2 * a + b + 0.3 * noise}), order=["a", "b", "y"])
    curve = found.response("a", "y", 0, at=ROWS // 4)
    np.testing.assert_allclose(curve["mean"], 2 * curve.index + 2.5, atol=0.4)
    absent = found.response("a", "y", 1)
    assert np.ptp(absent["mean"]) < 1e-9
    assert (absent.upper - absent.lower).iloc[0] > (absent.upper - absent.lower).iloc[50]
    with pytest.raises(InputError, match="'z'"):
        found.response("z", "y", 0)


def test_rare_moves_of_unrelated_series_are_not_explained_by_curves():
    rng = np.random.default_rng(1)
    settings = pd.DataFrame(rng.normal(size=(ROWS, 3))).where(rng.random((ROWS, 3)) < 0.05).ffill().fillna(0)
    assert not discover(settings, lags=2).edges.nonlinear.any()
