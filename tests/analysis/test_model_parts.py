"""Doubtful links, hidden causes, noisy sensors, yes/no series and counts, in every answer."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import causalgp as cg
from causalgp.scm.equation import HiddenCause
from causalgp.scm.likelihoods import count_quantiles

RAIN = HiddenCause(0.6, {"a": (1.5, 0.0), "b": (0.0, -2.0)})
TANKS = {("a", "a", 1): 0.8, ("a", "b", 1): 0.5, ("b", "b", 1): 0.4}


def kalman_forecast(data, sensors, steps):
    """A textbook filter for `TANKS` and `RAIN`, on the state (a, b, hidden cause)."""
    move = np.array([[0.8, 0, 1.5 * 0.6], [0.5, 0.4, -2], [0, 0, 0.6]])
    mixing = np.array([[1, 0, 1.5], [0, 1, 0], [0, 0, 1]])
    mean, cov = np.zeros(3), 100 * np.eye(3)
    for row in [*data[-80:].to_numpy(), *np.full((steps, 2), np.nan)]:
        mean, cov = move @ mean, move @ cov @ move.T + mixing @ mixing.T
        yield mean[:2], np.sqrt(cov.diagonal()[:2] + sensors)
        for i in np.flatnonzero(~np.isnan(row)):
            gain = cov[i] / (cov[i, i] + sensors[i])
            mean, cov = mean + gain * (row[i] - mean[i]), cov - np.outer(gain, cov[i])


@pytest.mark.parametrize("blank", [False, True])
def test_a_forecast_with_a_hidden_cause_and_a_noisy_sensor_is_the_kalman_filters(build, blank):
    found = build(TANKS, hidden=[RAIN], sensor={"a": 4.0})
    if blank:
        found.model.panel.values[-2:, 0] = np.nan
    ahead = found.forecast(4).to_numpy().reshape(4, 2, 3)
    for row, (mean, sd) in zip(ahead, list(kalman_forecast(found.data, np.array([4.0, 0]), 4))[-4:]):
        assert (np.abs(row[:, 0] - mean) < 0.1 * sd).all()
        assert row[:, 2] - row[:, 1] == pytest.approx(3.92 * sd, rel=0.08)


def test_an_intervention_sets_the_true_value_and_leaves_the_hidden_cause(build):
    found = build(TANKS, hidden=[RAIN], sensor={"a": 4.0})
    assert found.step_response("a", None, 3)["b", "mean"].to_list() == pytest.approx([0, 0.5, 0.7], abs=1e-4)
    assert found.what_if({"a": 2}, 2).held["a"].to_numpy() == pytest.approx(2)
    assert not found.what_if({"b": 9}, 3).difference["a"].any().any()
    assert found.sensor_noise.to_dict() == {"a": 2, "b": 0}
    variances = np.array([1.5, 2.0]) ** 2 / (1 - 0.6**2)
    assert found.hidden.share.to_list() == pytest.approx(variances / (variances + 1))
    assert found.hidden[["series", "delay", "sign"]].to_numpy().tolist() == [["a", 0, 1], ["b", 1, -1]]


def test_hidden_causes_and_sensors_are_sources_of_their_own(build):
    found = build(TANKS, hidden=[RAIN], sensor={"a": 4.0})
    shares = found.variance_decomposition(1)["mean"]
    assert list(shares) == ["a", "b", "hidden cause", "sensor noise"]
    assert shares.loc["a"].to_list() == pytest.approx(np.array([1, 0, 2.25, 4]) / 7.25, abs=1e-4)
    history = found.historical_decomposition("a")
    assert history.baseline[50:].abs().max() < 0.01 and history["hidden cause"].std() > history.a.std()
    why = found.explain("a", 300)
    assert why.contribution.sum() == pytest.approx(found.data.a[300])
    assert why.lower["sensor noise"] < why.upper["sensor noise"] - 2


def test_an_upset_is_found_in_one_place_beside_a_hidden_cause(build):
    found = build(TANKS, hidden=[RAIN], sensor={"a": 1.0}, shocks={("b", 300): 30})
    found.model.equations["b"].residual[300] = np.nan
    found.model.panel.values[450, 0] += 40
    upsets = found.anomalies().query("probability > 0.9")
    assert upsets[["time", "series", "kind"]].to_numpy().tolist() == [
        [300, "b", "shock"],
        [450, "a", "bad reading"],
    ]
    assert found.explain("b", 301).contribution.idxmax() == "b"


def test_a_doubtful_link_is_not_listed_but_widens_every_answer(build):
    found = build({("b", "b", 1): 0.5}, doubtful={("a", "b", 1): 0.1})
    assert found.links.empty and len(found.edges) == 1
    assert found.impulse_response("a", None, 2)["b"].iloc[1].to_list() == pytest.approx(
        [0, -0.196, 0.196], abs=0.02
    )
    assert found.coefficient("a", "b", 1).iloc[0].to_list() == pytest.approx([0, -0.196, 0.196], abs=1e-3)
    assert found.variance_decomposition(5).upper.loc["b", "a"] == pytest.approx(0.048, abs=0.012)


def test_a_link_that_may_only_predict_does_not_promise_an_effect(build):
    weights = {("a", "a", 1): 0.5, ("a", "b", 1): 0.8}
    found, plain = build(weights, grounds={("a", "b"): "sensor noise"}), build(weights)
    assert not found.links.settled.item() and found.edges.direction[1] == "sensor noise"
    response = found.step_response("a", None, 3)
    assert response["b"].iloc[2].to_list() == pytest.approx([0.4, 0, 0.8], abs=0.01)
    assert "only predicts" in response.attrs["notes"][0]
    pd.testing.assert_frame_equal(found.forecast(3), plain.forecast(3))
    study = cg.Study.from_discovery(found, "b", {"a": cg.Lever(-3, 3)}, horizon=2)
    assert "only predicts it. The gain depends on it" in " ".join(study.best().notes)
    effect = study.predict({"a": 3})
    assert effect.sd > 0.9 and effect.mean == pytest.approx(
        1.2 + found.forecast(2)["b", "mean"].iloc[1] / 2, abs=0.1
    )


def test_a_response_spread_over_sixty_lags_and_a_series_without_terms(build):
    found = build({("a", "b", lag): 0.2 * 0.9 ** (lag - 2) for lag in range(2, 62)})
    assert found.links[["delay", "gain"]].iloc[0].to_list() == pytest.approx([2, 2 * (1 - 0.9**60)], abs=1e-3)
    assert found.step_response("a", None, 70)["b", "mean"].iloc[-1] == pytest.approx(1.996, abs=1e-3)
    expected = 0.2 * 0.9 ** np.arange(60) @ found.data.a.to_numpy()[-2:-62:-1]
    assert found.forecast(1)["b", "mean"].item() == pytest.approx(expected, abs=0.01)


def test_a_yes_no_effect_is_told_in_probabilities(build):
    found = build({("a", "b", 1): 2.0}, 3000, likelihood={"b": "bernoulli"}, level={"b": -1.0})
    ahead, grid = found.forecast(2)["b"], stats.norm.ppf((np.arange(999) + 0.5) / 999)
    usual = expit(2 * grid - 1)
    assert ahead["mean"].to_list() == pytest.approx(
        [expit(2 * found.data.a.iloc[-1] - 1), usual.mean()], abs=0.025
    )
    assert ahead.iloc[1, 1:].to_list() == [0, 1]
    change = found.what_if({"a": 1}, 2).difference["b"].iloc[1]
    assert change.to_list() == pytest.approx([expit(1) - usual.mean()] * 3, abs=0.01)
    link = found.links.iloc[0]
    assert (link.measure, link.gain) == (
        "probability",
        pytest.approx((2 * usual * (1 - usual)).mean(), abs=0.01),
    )
    curve = found.response("a", "b", 1)
    assert curve["mean"].to_numpy() == pytest.approx(expit(2 * curve.index - 1))
    assert found.historical_decomposition("b").baseline[2:].to_numpy() == pytest.approx(expit(-1), abs=1e-3)


def test_a_count_is_told_in_rate_ratios(build):
    kinds = {"likelihood": {"b": "poisson"}, "dispersion": {"b": 0.3}, "level": {"b": 1.5}}
    found = build({("a", "b", 1): 0.4}, **kinds)
    assert (found.links.measure.item(), found.links.gain.item()) == (
        "rate ratio",
        pytest.approx(np.exp(0.4), abs=1e-3),
    )
    rate = np.exp(1.5 + 0.4 * 2)
    held, exact = found.what_if({"a": 2}, 2).held["b"].iloc[1], stats.nbinom(1 / 0.3, 1 / (1 + 0.3 * rate))
    assert held.to_list() == pytest.approx([rate, *exact.ppf([0.025, 0.975])], abs=0.05, rel=0.04)
    later = pd.DataFrame({"a": 0.0, "b": [4, 5, 60, 3]}, range(600, 604))
    assert found.anomalies(later).time.to_list() == [602]


def test_a_count_that_excites_itself_stays_bounded(build):
    found = build(
        {("a", "a", 1): 0.3, ("a", "b", 1): 0.1}, 200, likelihood={"a": "poisson"}, level={"a": -0.5}
    )
    ahead = found.what_if({"a": [40]}, 200).held["a"]
    assert ahead.lower.min() == 0 and ahead["mean"].iloc[-1] < 2


@pytest.mark.parametrize("dispersion", [0, 0.5])
@pytest.mark.parametrize("mean", [0.02, 3.0, 25.0, 400.0])
def test_quantiles_of_counts_are_scipys(mean, dispersion):
    levels = np.linspace(0.0051, 0.9951, 199)
    exact = stats.nbinom(1 / dispersion, 1 / (1 + dispersion * mean)) if dispersion else stats.poisson(mean)
    given = count_quantiles(np.array([mean]), dispersion, levels)
    assert given == pytest.approx(exact.ppf(levels), abs=0.03 * exact.std() + 1 if mean > 15 else 0)


def test_the_parts_are_stored(tmp_path):
    found = cg.load(Path(__file__).parents[1] / "stored" / "version-1" / "rich-linear.nc")
    equations = dict(found.model.equations)
    links = equations["y"].links | {"x": replace(equations["y"].links["x"], grounds="hidden cause")}
    equations["y"] = replace(equations["y"], sensor=0.1, dispersion=0.2, links=links)
    model = replace(found.model, equations=equations, hidden=(HiddenCause(0.5, {"z": (0.1, 0.2)}),))
    replace(found, model=model).save(tmp_path / "model.nc")
    again = cg.load(tmp_path / "model.nc").model
    assert again.hidden == model.hidden
    assert (again.equations["y"].sensor, again.equations["y"].dispersion, again.equations["y"].links) == (
        0.1,
        0.2,
        links,
    )


def said(found):
    return " ".join(str(found).split())


def test_the_summary_and_the_graph_show_hidden_causes_and_sensors(build, tmp_path):
    found = build(TANKS, hidden=[RAIN], sensor={"a": 4.0}, grounds={("a", "b"): "hidden cause"})
    assert "makes part of the noise of a (78%) and b (86%)" in said(found)
    assert "noisy for a (sd 2)" in said(found) and "The link is a guess" in said(found)
    page = cg.report(found, tmp_path / "report.html").read_text("utf-8")
    assert "hidden cause makes 86% of the noise of b" in page and ">noisy sensor</text>" in page


@pytest.mark.parametrize(
    ("weights", "fields", "words"),
    [
        ({("a", "b", 2): -0.8}, {}, "A rise of 1 in a lowers b by 0.8 (0.8 to 0.8) after 2 rows."),
        (
            {("a", "b", 1): 1, ("b", "b", 1): 0.5},
            {},
            "raises b by 2 (2 to 2), starting after 1 row and settling within 4 rows.",
        ),
        (
            {("a", "b", 0): 0.36, ("a", "b", 1): -0.28},
            {},
            "by 0.36 (0.36 to 0.36) in the same step, after which it fades",
        ),
        (
            {("a", "b", 1): 0.1, ("b", "b", 1): 1},
            {},
            "after 11 rows, starting after 1 row, with no end in sight",
        ),
        ({("a", "b", 1): 0.4}, {"likelihood": {"b": "poisson"}}, "multiplies the rate of b by 1.49"),
        ({("a", "b", 1): 0.4}, {"likelihood": {"b": "bernoulli"}}, "raises the probability of b by 0.09"),
    ],
)
def test_a_link_is_told_as_a_whole(build, weights, fields, words):
    assert words in said(build(weights, **fields))


def test_a_replaced_sensor_adds_nothing_once_it_has_stopped():
    true, noise = np.random.default_rng(0).normal(size=(2, 500))
    late = np.arange(500) >= 250
    sensors = {"old": np.where(late, np.nan, true), "new": np.where(late, true + 5, np.nan)}
    found = cg.discover(pd.DataFrame(sensors | {"y": np.roll(true, 1) + 0.3 * noise}), lags=1)
    ahead = found.forecast(1)["y"].iloc[0]
    assert ahead.to_list() == pytest.approx(true[-1] + 0.3 * np.array([0, -1.96, 1.96]), abs=0.15)
    assert found.step_response("new", steps=10)["y"].iloc[-1].to_list() == pytest.approx([1, 1, 1], abs=0.15)
    for time, running in ((100, "old"), (400, "new")):
        assert found.variance_decomposition(5, time)["mean"].loc["y", running] == pytest.approx(
            0.92, abs=0.03
        )
    row = 300 + int(true[300:-1].argmax())
    why = found.explain("y", row + 1).loc["new"]
    assert [why.lower, why.upper] == pytest.approx([true[row]] * 2, abs=0.4)


def test_a_category_acts_against_the_commonest():
    rng = np.random.default_rng(0)
    mode = rng.choice(["eco", "boost", "normal"], 500, p=[0.4, 0.3, 0.3])
    heat = np.roll(3.0 * (mode == "boost") - (mode == "eco"), 1) + 0.3 * rng.normal(size=500)
    found = cg.discover(pd.DataFrame({"mode": mode, "heat": heat}), lags=1)
    assert "All checks hold" in str(found)
    assert "Switching mode from eco to boost raises heat" in str(found)
    assert found.step_response("mode=boost", steps=2).loc[1, ("heat", "mean")] == pytest.approx(4, abs=0.1)


def test_responses_that_differ_by_the_state_say_so(build):
    found = build({("a", "b", 1): 1.0, ("a", "c", 1): 0.0}, likelihood={"b": "bernoulli"})
    assert "though no link has changed" in found.compare_responses("a", 100, 200, 2).attrs["notes"][0]
    assert found.compare_responses("c", 100, 200, 2).attrs["notes"] == []


def test_what_if_tells_a_doubt_from_a_link(build):
    found = build({("a", "b", 1): 1.0}, doubtful={("a", "c", 1): 0.1})
    *_, linked, doubted = str(found.what_if({"a": 1}, 2)).splitlines()
    assert "Change: " in linked and "No link leads to it" in doubted


def test_the_variance_shares_of_a_yes_no_series_dont_hang_on_one_row():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    chance = expit(2 * np.roll(x, 1))
    found = cg.discover(pd.DataFrame({"x": x, "y": rng.random(1000) < chance}), lags=1)
    for row in (chance[1:].argmax() + 1, np.abs(chance[1:] - 0.5).argmin() + 1):
        share = found.variance_decomposition(3, row)["mean"].loc["y", "x"]
        assert share == pytest.approx(chance.var() / 0.25, abs=0.07)


def test_unrelated_switches_and_counts_pass_their_checks():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"a": rng.random(600) < 0.2, "b": rng.random(600) < 0.3, "k": rng.poisson(0.5, 600)})
    assert "All checks hold" in str(cg.discover(data, lags=1))
