import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.api import VAR

import causalgp as cg

CHAIN = {("a", "a", 1): 0.5, ("b", "b", 1): 0.7, ("c", "c", 1): 0.3, ("a", "b", 2): 0.6, ("b", "c", 0): 0.8}


def responses(steps):
    """Exact, by (step, series, shock)."""
    paths = np.zeros((steps + 2, 3, 3))
    for step in range(steps):
        paths[step] = np.eye(3) * (step == 0)
        for (cause, effect, lag), weight in sorted(CHAIN.items(), key=lambda item: item[0][1]):
            paths[step, "abc".index(effect)] += weight * paths[step - lag, "abc".index(cause)]
    return paths[:steps]


@pytest.fixture(scope="module")
def chain(build):
    return build(CHAIN)


def test_links_have_the_exact_delay_and_gain(chain):
    links = chain.links.set_index(["cause", "effect"])
    assert links.delay.to_dict() == {("a", "b"): 2, ("b", "c"): 0}
    assert links.gain.to_list() == pytest.approx([2, 0.8 / 0.7], abs=1e-4)
    assert chain.step_response("a", 100, 80)["c", "mean"].iloc[-1] == pytest.approx(1.6 / 0.7, abs=1e-4)


def test_an_effect_that_never_levels_off_has_an_infinite_gain(build):
    assert build({("a", "b", 1): -0.5, ("b", "b", 1): 1.001}).links.gain.item() == -np.inf


def test_variance_shares_and_connectedness_are_exact(chain):
    exact = (responses(7) ** 2).sum(axis=0)
    exact /= exact.sum(axis=1, keepdims=True)
    assert chain.variance_decomposition(7)["mean"].to_numpy() == pytest.approx(exact, abs=1e-5)
    index = chain.connectedness(7).xs("mean", axis=1, level=1).iloc[100]
    assert index["total"] == pytest.approx(1 - np.trace(exact) / 3, abs=1e-5)
    assert index["a to others"] == pytest.approx(exact[1:, 0].sum() / 3, abs=1e-5)
    assert index["c from others"] == pytest.approx(exact[2, :2].sum() / 3, abs=1e-5)


def test_a_guessed_direction_gives_the_shared_variance_to_either_end(build):
    shares = build({("a", "b", 0): 1.0}, guessed=[("a", "b")]).variance_decomposition(1)
    assert shares.upper.to_numpy() == pytest.approx(np.array([[1, 0.5], [0.5, 1]]), abs=1e-4)
    assert shares.lower.to_numpy() == pytest.approx(np.array([[0.5, 0], [0, 0.5]]), abs=1e-4)


def test_the_history_is_each_shock_times_its_response(chain):
    data, history = chain.data, chain.historical_decomposition("c")
    shocks = (data.a - 0.5 * data.a.shift()).to_numpy()
    assert history.a[300] == pytest.approx(responses(100)[:, 2, 0] @ shocks[300:200:-1], abs=1e-6)
    assert history.baseline[100:].abs().max() < 1e-6
    why = chain.explain("c", 300)
    assert why.contribution[list("abc")].to_list() == pytest.approx(history.loc[300, list("abc")], abs=1e-3)
    assert why.path["a"] == ("a", "b", "c")


def test_blanks_and_gaps_leave_the_other_rows_whole(chain):
    data = chain.data.drop(range(200, 230))
    data.loc[100:104, "b"] = np.nan
    found = cg.discover(data, lags=2, order=list("abc"))
    history = found.historical_decomposition("b")
    assert history.sum(axis=1, min_count=1).to_numpy() == pytest.approx(data.b.to_numpy(), nan_ok=True)
    assert history.a.corr(chain.historical_decomposition("b").a) > 0.95
    assert found.explain("c", 231).contribution.sum() == pytest.approx(
        data.c[231] - found.explain("c").attrs["usual"]
    )
    with pytest.raises(cg.InputError, match="blank"):
        found.explain("b", 102)


def test_a_fit_agrees_with_a_var(build):
    data = build(CHAIN, 3000).data * [1, 10, 0.1] + [5, -3, 100]
    found, var = cg.discover(data, lags=2, order=list("abc")), VAR(data).fit(2)
    shares = found.variance_decomposition(8, 1500)
    assert shares["mean"].to_numpy() == pytest.approx(var.fevd(8).decomp[:, -1], abs=0.04)
    assert (shares.upper - shares.lower).loc["c", "a"] == pytest.approx(0.08, abs=0.06)
    peer = var.irf(7).orth_irfs[:, :, 0]
    ours = found.impulse_response("a", 1500, 8).xs("mean", axis=1, level=1)
    assert (ours / [1, 10, 0.1]).to_numpy() == pytest.approx(peer / peer[0, 0] / [1, 10, 0.1], abs=0.08)


@pytest.fixture(scope="module")
def turning():
    x, noise = np.random.default_rng(0).laplace(size=(2, 1000))
    strength = np.where(np.arange(1000) < 700, 0.5, 2.0)
    return cg.discover(pd.DataFrame({"x": x, "y": strength * np.roll(x, 1) + 0.5 * noise}), lags=1)


def test_then_against_now(turning):
    both = turning.step_response("x", [300, 900], 3)
    assert both.index.names == ["time", "step"]
    assert both.loc[900].equals(turning.step_response("x", 900, 3))
    wide, narrow = (
        turning.compare_responses("x", 300, 900, 2, level=level)["y"].iloc[1] for level in (0.95, 0.68)
    )
    assert wide.lower < 1.5 < wide.upper
    assert (wide.upper - wide.lower) / (narrow.upper - narrow.lower) == pytest.approx(1.97, abs=0.15)
    total = turning.connectedness(2)["total", "mean"]
    assert total[[300, 900]].to_list() == pytest.approx([0.5 / 2, 16 / 17 / 2], abs=0.03)


def test_an_explanation_tells_a_changed_strength_from_a_shock(turning):
    time = turning.data.x[750:].abs().idxmax() + 1
    why, cause = turning.explain("y", time), turning.data.x[time - 1]
    assert why.index[0] == "change of x -> y" and why.kind.iloc[0] == "change"
    assert why.contribution[["change of x -> y", "x"]].to_list() == pytest.approx(
        [1.5 * cause, 0.5 * cause], rel=0.15
    )


def test_a_bend_carries_variance_and_history_though_its_slope_is_zero():
    x, noise = np.random.default_rng(0).normal(size=(2, 1200))
    data = pd.DataFrame({"x": x, "y": np.roll(x, 1) ** 2 + 0.7 * noise})
    found = cg.discover(data, lags=1, order=["x", "y"], model="nonlinear")
    assert found.variance_decomposition(3)["mean"].loc["y", "x"] == pytest.approx(2 / 2.49, abs=0.06)
    assert found.connectedness(2)["total", "mean"].mean() == pytest.approx(1 / 2.49, abs=0.05)
    assert np.corrcoef(found.historical_decomposition("y").x[2:], x[1:-1] ** 2)[0, 1] > 0.97
    why = found.explain("y", int(x[:-1].argmin()) + 1)
    assert why.index[0] == "x" and why.contribution["x"] == pytest.approx(x.min() ** 2, rel=0.25)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda found: found.variance_decomposition(0), "whole number"),
        (lambda found: found.connectedness(level=95), "between 0 and 1"),
        (lambda found: found.historical_decomposition("A"), "Did you mean 'a'"),
        (lambda found: found.step_response("a", []), "0 times"),
        (lambda found: found.anomalies(false_alarms=5), "share of rows"),
        (lambda found: found.explain("a", 10_000), "outside the record"),
    ],
)
def test_bad_questions_get_a_message(chain, ask, words):
    with pytest.raises(cg.InputError, match=words):
        ask(chain)


def test_a_level_that_is_constant_is_no_drift(build):
    found = build({("a", "b", 1): 1.0}, level={"a": 3.0})
    why = found.explain("b", 300)
    assert "drift" not in set(why.kind)
    assert why.contribution["rest"] == pytest.approx(3, abs=1e-3)
