"""A group's links, against simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit

import causalgp as cg
from causalgp.discovery.group.measuring import solved


def discover(records, **options):
    data = pd.concat(pd.DataFrame(each).assign(subject=i) for i, each in enumerate(records))
    return cg.discover(data, group="subject", n_jobs=1, **options)


def pairs(table):
    return {(cause, effect) for cause, effect in zip(table.cause, table.effect) if cause != effect}


def test_a_yes_no_effect_is_told_in_probability():
    rng = np.random.default_rng(0)
    heats = rng.normal(20, 4, (8, 250))
    chances = expit(-1 + 0.25 * (np.roll(heats, 1, axis=1) - 20))
    found = discover({"heat": x, "alarm": 1 * (rng.random(250) < p)} for x, p in zip(heats, chances))
    (link,), (edge,) = found.links.itertuples(), found.edges.itertuples()
    assert (link.cause, link.effect, link.delay, link.measure) == ("heat", "alarm", 1, "probability")
    assert link.lower < 0.25 * (chances * (1 - chances)).mean() < link.upper < 1.4 * link.lower
    assert edge.mean == pytest.approx(0.25, abs=0.03)
    assert ((found.strengths.lower < 0.25) & (found.strengths.upper > 0.25)).sum() >= 7
    assert "raises the probability of alarm by 0.04" in str(found)


def test_counts_pool_as_a_rate_ratio_though_some_subjects_have_large_ones():
    rng = np.random.default_rng(1)
    doses = rng.normal(0, 2, (6, 200))
    rates = np.array([0.5, 1, 2, 4, 15, 30])[:, None] * 1.15 ** np.roll(doses, 1, axis=1)
    found = discover({"dose": x, "cases": rng.poisson(rate)} for x, rate in zip(doses, rates))
    (link,) = found.links.itertuples()
    assert (link.cause, link.effect, link.measure) == ("dose", "cases", "rate ratio")
    assert 1.12 < link.lower < 1.15 < link.upper < 1.18
    assert "multiplies the rate of cases by 1.1" in str(found)


@pytest.mark.parametrize(("total", "subjects"), [(2.0, 6), (0.45, 14)])
def test_a_spread_response_keeps_its_total_effect(total, subjects):
    """The weaker one is too weak for most subjects."""
    rng = np.random.default_rng(2)
    spends = rng.laplace(size=(subjects, 200))
    sales = lfilter([0, 0.2 * total], [1, -0.8], spends) + rng.laplace(size=spends.shape)
    found = discover({"spend": x, "sales": y} for x, y in zip(spends, sales))
    (link,) = found.links.itertuples()
    assert (link.cause, link.effect, link.delay) == ("spend", "sales", 1)
    assert 0.4 * total < link.lower < total < link.upper < 1.5 * total
    assert pairs(found.edges) == pairs(found.links)


def test_a_link_whose_delay_differs_between_subjects_keeps_its_gain():
    rng = np.random.default_rng(3)
    xs, noises = rng.laplace(size=(2, 8, 200))
    ys = [lfilter([1], [1, -0.5], 0.6 * np.roll(x, 1 + i) + e) for i, (x, e) in enumerate(zip(xs, noises))]
    (link,) = discover({"x": x, "y": y} for x, y in zip(xs, ys)).links.itertuples()
    assert (link.cause, link.effect, link.shown_by, link.same_sign) == ("x", "y", 8, 8)
    assert 0.9 < link.lower < 1.2 < link.upper < 1.5


def chain(rng, rows=150):
    """a -> b -> c, the first too weak for one subject."""
    a, b, c = rng.laplace(size=(3, rows))
    b += 0.16 * np.roll(a, 1)
    return {"a": a, "b": b, "c": c + 0.6 * np.roll(b, 1)}


def test_targets_keep_a_cause_that_only_the_group_shows():
    rng = np.random.default_rng(4)
    records = [chain(rng) for _ in range(10)]
    found = discover(records, lags=1, targets=["b"])
    assert pairs(found.links) == pairs(found.edges) == {("a", "b")}
    assert found.links.shown_by[0] < 5
    with pytest.raises(cg.InputError, match="'d'"):
        discover(records, targets=["d"])


def test_without_selection_every_allowed_link_is_listed_and_shrunk():
    rng = np.random.default_rng(5)
    found = discover((chain(rng) for _ in range(4)), lags=1, select=False, forbid=[("c", "a")])
    links = found.links.set_index(["cause", "effect"])
    assert set(links.index) == pairs(found.edges) == {*map(tuple, ("ab", "ac", "ba", "bc", "cb"))}
    assert links.gain["b", "c"] == pytest.approx(0.6, abs=0.08)
    absent = links.drop([("a", "b"), ("b", "c")])
    assert ((absent.probability < 0.5) & (absent.lower < 0) & (absent.upper > 0)).all()
    plain = found.strengths.query("cause == 'c' and effect == 'b'")["mean"].mean()
    assert 0 < links.gain["c", "b"] / plain < 0.9
    assert "less probable than not" in str(found)


def driven(inputs):
    """Four series that remember their inputs. The one link is a -> d."""
    a, b, c, d = lfilter([1], [1, -0.3], inputs)
    return {"a": a, "b": b, "c": c, "d": d + lfilter([0, 0.4], [1, -0.3], a)}


def test_a_quick_hidden_cause_makes_no_settled_link_though_a_subject_lacks_a_series():
    rng, records = np.random.default_rng(6), []
    for _ in range(14):
        hidden = lfilter([1], [1, -0.6], rng.laplace(size=150))
        shared = np.array([hidden, np.roll(hidden, 1), hidden, 0 * hidden])
        records.append(driven(rng.laplace(size=(4, 150)) + shared))
    records[0]["d"] = 1.0
    links = discover(records).links
    assert pairs(links[links.settled]) == {("a", "d")}


def test_a_season_that_no_subject_shows_makes_no_link_and_hides_none():
    rng, turns = np.random.default_rng(7), np.arange(150) / 30 - np.arange(4)[:, None] / 8
    seasons = (np.sin(2 * np.pi * (turns + phase)) for phase in rng.random(12))
    (link,) = discover(driven(rng.laplace(size=(4, 150)) + each) for each in seasons).links.itertuples()
    assert (link.cause, link.effect, link.settled) == ("a", "d", True)
    assert link.lower < 0.4 / 0.7 < link.upper


def test_a_cause_that_is_measured_every_third_row_is_found():
    xs, noises = np.random.default_rng(8).laplace(size=(2, 3, 180))
    read = np.where(np.arange(180) % 3, np.nan, 1)
    records = ({"x": x * read, "y": e + np.roll(x, 1)} for x, e in zip(xs, noises))
    assert pairs(discover(records, exogenous=["x"]).links) == {("x", "y")}


def test_twin_regressors_of_a_nearly_exact_fit_share_their_coefficient():
    x = np.random.default_rng(0).normal(size=200)
    columns = 1e8 * np.array([x, x, 3 * x])
    values = solved((columns @ columns.T)[None], np.ones(1), np.ones((1, 2), bool)).values[0]
    assert values == pytest.approx([1.5, 1.5], rel=0.01)
