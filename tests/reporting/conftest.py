import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import causalgp as cg
from causalgp.examples.house import house


@pytest.fixture(scope="session")
def heated():
    return cg.discover(house(), lags=1)


@pytest.fixture(scope="session")
def awkward_names():
    return ["<b>bold</b> &amp; <a href='x'>", "</script><img src=x><!--", r"$\frac{a$ %{y} [$]"]


@pytest.fixture(scope="session")
def awkward(awkward_names):
    """A chain of lagged causes, under names that look like markup."""
    values = np.random.default_rng(0).normal(size=(300, 3))
    values[1:, 1] -= 0.8 * values[:-1, 0]
    values[1:, 2] += 0.8 * values[:-1, 1]
    return cg.discover(pd.DataFrame(values, columns=awkward_names), lags=1)


@pytest.fixture(scope="session")
def many():
    """Nine pairs. The first cause's weight goes from 0.8 to -0.8, and the others are 0.8."""
    values = np.random.default_rng(0).normal(size=(300, 18))
    values[1:, 1::2] += 0.8 * values[:-1, ::2]
    values[150:, 1] -= 1.6 * values[149:-1, 0]
    return cg.discover(pd.DataFrame(values).add_prefix("s"), lags=1)


@pytest.fixture(scope="session")
def study(awkward_names):
    """The target is least at a dose of 1 in water."""
    dose, solvent, target = awkward_names
    choices = ["water", "<i>$oil$</i>"]
    rng = np.random.default_rng(0)

    def outcome(amount, liquid):
        return (amount - 1) ** 2 + (liquid != "water") + 0.1 * rng.normal(size=np.shape(amount))

    seen = pd.DataFrame({dose: rng.uniform(-1, 3, 60), solvent: rng.choice(choices, 60)})
    seen[target] = outcome(seen[dose], seen[solvent])
    graph = cg.CausalGraph([(dose, target), (solvent, target)])
    levers = {dose: cg.Lever(-1, 3), solvent: cg.Lever(choices=choices)}
    made = cg.Study(graph, target, levers, observations=seen)
    for amount, liquid in [(0.0, "water"), (1.0, "water"), (2.0, choices[1])]:
        made.add({dose: amount, solvent: liquid}, float(outcome(amount, liquid)))
    made.fail(made.ask())
    made.ask()
    return made


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a file with every chart drawn. A console message or any other request fails the test."""
    context, faults = browser.new_context(offline=True, viewport={"width": 1200, "height": 800}), []

    def open_page(path):
        page = context.new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        own = (path.as_uri(), "blob:", "data:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator(".plot-container").count() == page.locator("[data-chart]").count()
        return page

    yield open_page
    context.close()
    assert not faults
