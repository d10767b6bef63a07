from dataclasses import replace

import numpy as np
import pytest

import causalgp as cg
from causalgp.decision.effects.estimates import figure
from causalgp.decision.trial import describe
from causalgp.errors import InputError


@pytest.mark.parametrize(
    ("value", "sd", "text"),
    [
        (1.23456, 0.5, "1.235"),
        (1_000_000.071, 0.9, "1000000.07"),
        (9.7e-201, 0.1, "0"),
        (2.5, 0, "2.5"),
        (50912, 9000, "50910"),
    ],
)
def test_a_figure_has_the_digits_that_its_sd_earns(value, sd, text):
    assert figure(value, sd) == text


def test_a_setting_keeps_the_digits_of_its_lever():
    assert describe({"hz": 1_000_002.5, "share": 1 / 3}) == "hz = 1000002.5, share = 0.333333"


def test_a_vanishing_gain_is_put_in_words():
    study = cg.Study("x -> y", "y", {"x": cg.Lever(0, 1)})
    for x in (0, 0.5, 1):
        study.add({"x": x}, x)
    text = str(replace(study.best(), gain=9.7e-201, gain_sd=0.1, next_gain=9.7e-201))
    assert "e-201" not in text
    assert "next to nothing" in text


def test_a_wild_extrapolation_does_not_beat_a_setting_that_is_known_to_be_good():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 200))
    log = {"a": a, "b": b, "y": 0.1 * a + 2 * np.tanh(b) + 0.3 * rng.normal(size=200)}
    levers = {"a": cg.Lever(0, 30), "b": cg.Lever(-2, 2)}
    study = cg.Study("a -> y; b -> y", "y", levers, "maximize", observations=log, max_levers=1)
    best, wild = study.best(), study.predict({"a": 30})
    assert wild.mean - 0.25 * wild.sd > best.mean
    assert list(best.do) == ["b"]


def test_a_run_with_nothing_set_does_not_reveal_a_lever_that_was_never_observed():
    study = cg.Study("a -> y; b -> y", "y", dict.fromkeys("ab", cg.Lever(0, 1)), "maximize")
    study.add({}, 0.0)
    for a in np.linspace(0, 1, 6):
        study.add({"a": a, "b": 0}, a)
    assert study.predict({"a": 1, "b": 1}).upper > 1.5


def test_a_fall_that_goes_on_does_not_vouch_for_a_rise():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    log = {"x": x, "y": x + 0.1 * rng.normal(size=200)}
    study = cg.Study("x -> y", "y", {"x": cg.Lever(-12, 12)}, "maximize", observations=log)
    study.add({"x": -12}, -18.0)
    assert study.predict({"x": 12}).lower < 5


@pytest.mark.parametrize(
    "wrong", [{"trials": [{"x": 1}]}, {"observing": 3}, {"limits": [cg.Limit(high=1)]}, {"surrogate": None}]
)
def test_an_option_of_the_wrong_kind_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        cg.Study("x -> y", "y", {"x": cg.Lever(0, 1)}, **wrong)
