import numpy as np
import pandas as pd
import pytest

import causalgp as cg

ROWS = 1200
SHARE = np.arange(ROWS) / ROWS


def pair(strength, seed=0, index=None, **options):
    x, noise = np.random.default_rng(seed).laplace(size=(2, ROWS))
    data = pd.DataFrame({"x": x, "y": strength * np.roll(x, 1) + 0.6 * noise}, index)
    return cg.discover(data, lags=1, order=["x", "y"], **options)


@pytest.fixture(scope="module")
def switched_on():
    return pair(0.6 * (SHARE >= 0.4), index=pd.date_range("2020-01-01", periods=ROWS, tz="Europe/Paris"))


@pytest.mark.parametrize(
    ("strength", "expected"),
    [
        (0.6 * (SHARE < 0.7), {840: "vanishes"}),
        (0.3 + 0.6 * (SHARE >= 0.5), {600: "jumps"}),
        (np.where(SHARE < 0.25, 0.5, -0.5), {300: "changes sign"}),
        (0.8 * np.cos(np.pi * SHARE), {600: "changes sign"}),
        (0.6 * np.sin(3 * np.pi * SHARE), {400: "changes sign", 800: "changes sign"}),
        (0.8 * np.exp(-(((SHARE - 0.5) / 0.1) ** 2)), {500: "appears", 700: "vanishes"}),
    ],
)
def test_changes_are_named_and_dated(strength, expected):
    found = pair(strength)
    changes = found.changes
    assert list(changes.change) == list(expected.values())
    assert np.abs(changes.time - list(expected)).max() < 40
    assert (changes.earliest <= changes.time).all() and (changes.time <= changes.latest).all()
    assert [period.start for period in found.periods()] == [0, *changes.time]


@pytest.mark.parametrize("strength", [0.12, 0.5, 0.3 + 0.5 * SHARE, 0.5 + 0.3 * np.sin(12 * SHARE)])
def test_no_change_is_made_of_drift_or_wiggles(strength):
    for seed in range(3):
        found = pair(strength, seed)
        assert found.changes.empty and len(found.periods()) == 1
        assert "Changes" not in repr(found)


def test_the_dates_interval_mostly_holds_the_truth():
    firsts = pd.concat([pair(0.6 * (SHARE >= 0.4), seed).changes[:1] for seed in range(12)])
    assert ((firsts.earliest <= 480) & (firsts.latest >= 480)).sum() >= 10
    assert (firsts.latest - firsts.earliest).median() < 40


def test_an_edge_that_turns_round_is_one_change_and_two_graphs():
    first, second = np.random.default_rng(0).laplace(size=(2, 2000))
    early = np.arange(2000) < 700
    found = cg.discover(pd.DataFrame({"x": first + 0.8 * second * ~early, "y": second + 0.8 * first * early}))
    (change,) = found.changes.itertuples()
    assert (change.cause, change.effect, change.change) == ("y", "x", "turns round")
    assert abs(change.time - 700) < 60 and change.before == pytest.approx(0.8, abs=0.15)
    assert [list(period.edges.cause) for period in found.periods()] == [["x"], ["y"]]
    assert "x drove y" in " ".join(repr(found).split())
    for time, cause, effect in ((300, "x", "y"), (1500, "y", "x")):
        assert found.impulse_response(cause, time, 1)[effect, "mean"][0] == pytest.approx(0.8, abs=0.1)
        assert found.impulse_response(effect, time, 1)[cause, "mean"][0] == 0


def test_periods_have_the_users_stamps_and_their_own_graphs(switched_on):
    before, after = switched_on.periods()
    assert before.edges.empty and after.edges.strength.item() == pytest.approx(0.6, abs=0.06)
    assert after.start - before.end == pd.Timedelta(days=1) and after.end == switched_on.data.index[-1]
    assert len(switched_on.periods(most=1)) == 1
    assert "the effect of x on y appears" in " ".join(repr(switched_on).split())


def test_many_swings_are_told_in_one_sentence_and_few_periods():
    found = pair(0.8 * np.sin(2 * np.pi * (5 * SHARE + 0.25)))
    assert len(found.changes) == 10 and "changes 10 times" in repr(found)
    assert len(found.periods()) <= 4


def test_an_even_effect_that_appears_is_dated_and_not_told_as_a_slope():
    x, noise = np.random.default_rng(0).normal(size=(2, ROWS))
    y = (np.roll(x, 1) ** 2 - 1) / (1 + np.exp(-25 * (SHARE - 0.5))) + 0.5 * noise
    found = cg.discover(pd.DataFrame({"x": x, "y": y}), model="nonlinear", lags=1, order=["x", "y"])
    assert list(found.changes.change) == ["appears"] and abs(found.changes.time[0] - 600) < 80
    assert [len(period.edges.query("cause != effect")) for period in found.periods()] == [0, 1]
    assert "is nonlinear" in repr(found) and "A rise of 1" not in repr(found)


def test_periods_to_compare_can_be_named_in_several_ways(switched_on):
    by_year = switched_on.compare("2020", "2022")
    assert by_year.differs.item() and by_year.lower.item() < 0.6 < by_year.upper.item()
    for first in ((None, "2020-12"), slice("2019", pd.Timestamp("2020-12-31")), pd.Period("2020")):
        pd.testing.assert_frame_equal(switched_on.compare(first, ("2022-01-01", "2022")), by_year)
    assert switched_on.compare(*switched_on.periods()).differs.item()


@pytest.mark.parametrize("period", ["2031", ("2022", "2021"), "soon", 5, ("2020",), (3, 4)])
def test_a_period_that_is_none_is_refused(switched_on, period):
    with pytest.raises(cg.InputError, match="period"):
        switched_on.compare("2020", period)


def test_a_difference_too_small_to_detect_is_still_inside_the_interval():
    tables = pd.concat(
        [pair(0.5 + 0.05 * (SHARE >= 0.5), seed).compare((0, 599), (600, None)) for seed in range(10)]
    )
    tables = tables.query("cause != effect")
    assert ((tables.lower < 0.05) & (tables.upper > 0.05)).sum() >= 9
    assert (tables.upper - tables.lower).max() < 0.25


def test_a_ramp_is_one_gradual_change_between_its_ends():
    found = pair(0.3 + np.clip((SHARE - 0.45) / 0.12, 0, 1))
    (change,) = found.changes.itertuples()
    assert change.change == "ramps" and (change.earliest, change.latest) == pytest.approx((540, 684), abs=50)
    assert (change.before, change.after) == pytest.approx((0.3, 1.3), abs=0.1)
    assert "moves gradually from" in " ".join(repr(found).split())
