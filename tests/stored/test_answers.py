"""Stored models give the answers that the release which wrote them gave.

`NAME-answers.json` holds `answers` of `NAME.nc`, computed by that release; of a simulated answer, the
mean and the standard deviation over 20 seeds, since random numbers may change. The rich models have a varying
edge, a jump, a cycle, a same-time edge, a driver and, in the nonlinear one, a bend and an interaction. Those
of version 2 add a spread response, a ramp, a yes/no effect, a count and a hidden cause.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causalgp as cg

PINS = sorted(Path(__file__).parent.glob("version-*/*-answers.json"))
EVERY = 10  # rows of a curve


def exact_answers(found):
    yield from ((name, getattr(found, name)) for name in ("edges", "terms", "changes"))
    for edge in zip(found.edges.cause, found.edges.effect, found.edges.lag):
        yield f"coefficient {edge}", found.coefficient(*edge)[::EVERY]
        yield f"response {edge}", found.response(*edge, at=found.data.index[40])[::EVERY]
    for name in found.names:
        yield f"confounder {name}", found.confounder(name)[::EVERY]
    yield "coefficient of an absent term", found.coefficient("y", "x", 1)[:1]
    yield "edges at", found.edges_at(found.data.index[40])
    yield "noise levels", found.noise_levels[::EVERY]
    yield "compare", found.compare((None, found.data.index[30]), (found.data.index[31], None))


def simulated_answers(found):
    """Tables whose columns are (variable, mean / lower / upper)."""
    yield "forecast", found.forecast(6)
    for cause in found.names:
        yield f"impulse {cause}", found.impulse_response(cause, found.data.index[40], 3)
    held = found.what_if({"x": float(found.data.x.quantile(0.9))}, 3)
    yield from (("held", held.held), ("difference", held.difference))
    low, high = found.data.x.quantile([0.1, 0.9])
    study = cg.Study.from_discovery(
        found, "y", {"x": cg.Lever(low, high)}, horizon=2, seed=found.settings.seed
    )
    effects = [study.predict({"x": value}) for value in (low, high)]
    yield "study", pd.DataFrame([(e.mean, e.mean - 2 * e.sd, e.mean + 2 * e.sd) for e in effects])


def answers(found):
    exact = {}
    if isinstance(found, cg.GroupDiscovery):
        exact = {f"group {name}": getattr(found, name) for name in ("edges", "terms", "strengths")}
        if len(found.traits.columns):
            exact["contrast"] = found.contrast(found.traits.columns[0])
        found = found.subjects["a"]
    exact |= exact_answers(found)
    return {
        "exact": {
            name: json.loads(table.to_json(orient="split", date_format="iso"))
            for name, table in exact.items()
        },
        "simulated": {name: table.to_numpy().round(6).tolist() for name, table in simulated_answers(found)},
    }


@pytest.mark.parametrize("path", PINS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_gives_the_answers_that_it_gave(path):
    pinned = json.loads(path.read_text(encoding="utf-8"))
    given = answers(cg.load(path.with_name(path.name.replace("-answers.json", ".nc"))))
    for name, table in pinned["exact"].items():
        then, now = (pd.DataFrame(**each) for each in (table, given["exact"][name]))
        pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-6, atol=1e-8, obj=name)
    for name, (mean, sd) in pinned["simulated"].items():
        mean, sd, now = (np.reshape(each, (-1, 3)) for each in (mean, sd, given["simulated"][name]))
        assert (np.abs(now - mean) <= 4 * sd + 0.05 * (mean[:, 2:] - mean[:, 1:2]) + 1e-5).all(), name
