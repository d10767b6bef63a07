from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest

import causalgp as cg
from causalgp.reporting import curves, figures, layout, network, study_figures, web
from causalgp.reporting.figures import Box, Curve, Polygon, Text


def shapes(drawing, kind, tip):
    parts = [part for part in drawing.frames[0] if part.tip.startswith(tip)]
    return [shape for part in parts for shape in part.shapes if isinstance(shape, kind)]


def test_an_arrow_shows_direction_lag_and_sign():
    values = np.random.default_rng(0).normal(size=(2000, 2))
    values[2:, 0] -= 0.8 * values[:-2, 1]
    index = pd.date_range("2020", periods=2000)
    drawing = network.graph(cg.discover(pd.DataFrame(values, index, ["river", "rain"]), lags=2))
    (head,), (amount, when) = (shapes(drawing, kind, "rain → river") for kind in (Polygon, Text))
    boxes = {part.tip: part.shapes[0] for part in drawing.frames[0] if part.tip in ("rain", "river")}
    assert min(boxes, key=lambda name: abs(boxes[name].x - head.points[0][0])) == "river"
    assert float(amount.text.replace("\N{MINUS SIGN}", "-")) == pytest.approx(-0.8, abs=0.06)
    assert (when.text, head.fill) == ("2 days later", figures.VERMILION)


def test_guesses_and_hidden_causes_look_different():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=300)
    data = pd.DataFrame({"a": cause, "b": cause + rng.normal(size=300)})
    guessed, given = (cg.discover(data, lags=0, order=order) for order in (None, ["a", "b"]))
    directions = dict.fromkeys(guessed.model.structure.directions, "hidden cause")
    hidden = replace(
        guessed,
        model=replace(guessed.model, structure=replace(guessed.model.structure, directions=directions)),
    )

    def dashes(found):
        return [curve.dash for curve in shapes(network.graph(found), Curve, ("a", "b"))]

    assert (dashes(given), dashes(guessed), dashes(hidden)) == (["solid"], ["dashed"], ["dashed", "dotted"])


def test_a_study_keeps_the_doubt_of_its_discovery():
    rng = np.random.default_rng(0)
    cause = rng.normal(size=300)
    found = cg.discover(pd.DataFrame({"a": cause, "b": cause + rng.normal(size=300)}), lags=0)
    lever, target = found.edges.loc[0, ["cause", "effect"]]
    study = cg.Study.from_discovery(found, target=target, levers={lever: cg.Lever(-1, 1)})
    assert shapes(study_figures.graph(study), Curve, "")[0].dash == "dashed"


def test_a_heat_map_has_causes_in_rows(many):
    drawing = network.graph(many)
    (cell,) = shapes(drawing, Box, "s4 → s5,")
    labels = {part.tip: part.shapes for part in drawing.frames[0] if part.tip in many.names}
    assert (cell.x, cell.y) == (labels["s5"][1].x, labels["s4"][0].y)


def test_a_large_study_graph_is_a_heat_map():
    graph = cg.CausalGraph([(f"v{i}", f"v{i + 1}") for i in range(20)], [("v3", "v9")])
    drawing = study_figures.graph(cg.Study(graph, "v20", {"v3": cg.Lever(0, 1)}))
    assert [box.fill for box in shapes(drawing, Box, ("v3 →", "v4 →"))] == [figures.BLUE, figures.GREY]
    assert len(shapes(drawing, Box, "v3 ↔ v9")) == 2


@pytest.mark.parametrize("size", range(2, 13))
def test_arrows_miss_the_boxes_and_boxes_miss_each_other(size):
    rng, names, box = np.random.default_rng(size), list("abcdefghijkl"[:size]), np.array([110, 48])
    pairs = [tuple(map(str, pair)) for pair in rng.permutation(list(permutations(names, 2)))[: size + 3]]
    placed = layout.lay_out(names, tuple(box), pairs, [(70, 28)] * len(pairs), pairs)
    centres = np.array(list(placed.centres.values()))
    assert all((abs(a - b) > box).any() for a, b in combinations(centres, 2))
    for curve, (cause, effect) in zip(placed.curves, pairs):
        assert (abs(layout.points_on(curve)[:, None] - centres) > box / 2).any(axis=2).all()
        assert (abs(curve[[0, 2]] - [placed.centres[cause], placed.centres[effect]]) < box / 2 + 8).all()


def test_a_million_rows_make_a_small_chart_that_keeps_a_brief_peak():
    mean = np.sin(np.arange(1_000_000) / 1e5)
    mean[654_321] = 9
    index = pd.date_range("2020", periods=len(mean), freq="s")
    line = curves.banded(pd.DataFrame({"mean": mean, "lower": mean - 1, "upper": mean + 1}, index))
    assert len(str(web.plotly_figure(figures.Chart("", "", [line])))) < 50_000
    assert list(line.x[[0, -1]]) == list(index[[0, -1]])
    assert line.band[1].max() == 10
    assert line.y == pytest.approx(np.sin(index.get_indexer(line.x) / 1e5), abs=0.03)


def test_many_cycles_become_a_level_and_a_range():
    mean = 5 + np.sin(np.arange(2410) * 2 * np.pi / 24)
    line = curves.banded(pd.DataFrame(dict.fromkeys(["mean", "lower", "upper"], mean)), period=24)
    assert np.transpose([line.y, *line.band]) == pytest.approx(np.tile([5, 4, 6], (len(line.x), 1)))


@pytest.mark.parametrize(("level", "unit"), [(0, 1e-12), (1e9, 1), (0, 1e15)])
def test_rounding_keeps_a_curve_at_any_scale(level, unit):
    y = level + unit * np.array([0.123, 0.456, 1.0])
    (trace,) = web.plotly_figure(figures.Chart("", "", [figures.Line(np.arange(3), y)]))["data"]
    assert (np.array(trace["y"]) - level) / unit == pytest.approx([0.123, 0.456, 1.0], abs=1e-3)


def test_an_intervention_chart_tells_trials_on_its_slice_from_others(study, awkward_names):
    dose, solvent, _ = awkward_names
    chart = study_figures.intervention(study, dose, {solvent: "water"}, study.best())
    marks = {mark.name: mark for mark in chart.marks}
    assert (list(marks["trials"].x), list(marks["trials elsewhere"].x)) == ([0, 1], [2])
    assert len(marks["observations"].x) == 60
    assert marks["recommended"].x == pytest.approx([1], abs=0.3)
    assert marks[""].y == pytest.approx((marks[""].x - 1) ** 2, abs=0.5)
