"""A column that was worked out from another leaves the other links as they are."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import causalgp as cg
from tests.discovery.test_hidden import LINKS, pairs, tanks

FORMULAS = {
    "total": lambda x: x.cumsum(),
    "change": lambda x: x.diff(),
    "change on the year": lambda x: x.diff(12),
    "rounded moving average": lambda x: x.rolling(7).mean().round(2),
    "fading average": lambda x: x.ewm(alpha=0.2).mean(),
    "delayed copy": lambda x: x.shift(),
}


@pytest.mark.parametrize("rain", [0, 1])
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_derived_column_adds_one_link(formula, rain):
    data = tanks(4, 1200, rain)
    found = cg.discover(data.assign(z=FORMULAS[formula](data.b)))
    assert pairs(found) == {*LINKS, ("b", "z")}
    assert len(found.model.hidden) == rain


def test_which_came_first_is_a_guess_unless_it_is_given():
    data = tanks(3, 600, 0).assign(z=lambda data: data.b.diff())
    guessed, given = (cg.discover(data, order=order).edges.query("lag == 0") for order in ([], ["z", "b"]))
    assert guessed[["cause", "effect", "settled"]].to_numpy().tolist() == [["b", "z", False]]
    assert given[["cause", "effect", "settled"]].to_numpy().tolist() == [["z", "b", True]]


def test_a_stock_and_its_flow_each_keep_their_own_effects():
    shocks = np.random.default_rng(0).laplace(size=(3, 800))
    flow = lfilter([1], [1, -0.5], shocks[0])
    stock = flow.cumsum()
    effects = {"pressure": 0.1 * np.roll(stock, 1) + shocks[1], "heat": 0.4 * np.roll(flow, 1) + shocks[2]}
    found = cg.discover(pd.DataFrame({"flow": flow, "stock": stock} | effects)[1:])
    assert pairs(found) == {("flow", "stock"), ("stock", "pressure"), ("flow", "heat")}


def test_several_formulas_of_one_column_all_have_it_as_their_source():
    data = tanks(4, 800, 0)
    found = cg.discover(data.assign(y=data.b.diff(), z=data.b.ewm(alpha=0.2).mean()))
    assert pairs(found) == {*LINKS, ("b", "y"), ("b", "z")}


def test_links_that_either_form_could_have_are_listed_as_guesses_and_survive_an_update():
    data = tanks(4, 900, 0).assign(z=lambda data: data.b.ewm(alpha=0.7).mean())
    found = cg.discover(data[:860])
    for links in (found.links, found.update(data[860:]).links):
        assert links.direction[links.effect == "b"].tolist() == ["derived series"]
        assert links.direction[links.effect == "e"].tolist() == ["derived series"]
        assert links.settled[links.effect == "d"].all()


def test_a_delayed_copy_keeps_its_delay():
    data = tanks(4, 600, 0)
    links = cg.discover(data.assign(z=data.b.shift())).links.query("effect == 'z'")
    assert links[["cause", "delay", "settled"]].to_numpy().tolist() == [["b", 1, True]]
