from xml.etree import ElementTree

import numpy as np
import pytest

import causalgp as cg

VALVE, LIVING, BEDROOM = "valve [%]", "living room [°C]", "bedroom [°C]"


def texts(figure, tmp_path):
    return set(ElementTree.parse(figure.save(tmp_path / "figure.svg")).getroot().itertext())


def test_every_figure_of_a_discovery_can_be_printed(heated, tmp_path):
    figure = cg.plot.arrange(
        cg.plot.periods(heated),
        [cg.plot.confounder(heated, LIVING), cg.plot.noise(heated, LIVING)],
        [cg.plot.response(heated, VALVE, LIVING, 1), cg.plot.impulse_response(heated, VALVE, BEDROOM)],
        [cg.plot.forecast(heated, LIVING, 1), cg.plot.what_if(heated, {VALVE: 80}, LIVING, 4)],
        cg.plot.compare_responses(heated, VALVE, BEDROOM, "2026-10-10", held=True),
        cg.plot.link(heated, VALVE, LIVING),
        [cg.plot.connectedness(heated), cg.plot.historical_decomposition(heated, BEDROOM)],
        cg.plot.graph(heated, at="2026-10-05").titled("Before the boiler"),
    )
    expected = {
        "Period 2",
        "Noise level (sd)",
        "valve → bedroom",
        "2026-10-10",
        "Gain, over time",
        "own shocks",
        "forecast",
        "left alone",
        "Before the boiler",
    }
    assert expected <= texts(figure, tmp_path)


def test_the_printed_curve_is_the_coefficient(heated):
    (axes,) = cg.plot.coefficient(heated, VALVE, LIVING, 1).to_matplotlib().axes
    times, strengths = axes.lines[0].get_data()
    truth = np.where(times < np.datetime64("2026-10-25"), 0, 0.03)
    assert np.mean(abs(strengths - truth) < 0.004) > 0.95
    assert axes.get_ylabel() == "°C per %"


@pytest.mark.parametrize(("suffix", "magic"), [("pdf", b"%PDF"), ("PNG", b"\x89PNG"), ("svg", b"<?xml")])
def test_formats_are_right_and_repeatable(many, tmp_path, suffix, magic):
    first, second = (cg.plot.graph(many).save(tmp_path / f"{name}.{suffix}").read_bytes() for name in "ab")
    assert first.startswith(magic)
    assert first == second


def test_names_stay_text_in_print(study, awkward_names, tmp_path):
    row = [cg.plot.intervention(study, awkward_names[1]), cg.plot.progress(study)]
    figure = cg.plot.arrange(cg.plot.graph(study), row)
    assert {*awkward_names[1:], "<i>$oil$</i>"} <= texts(figure, tmp_path)
    assert figure.save(tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")


def test_without_matplotlib_a_notebook_still_shows_it(heated, tmp_path, monkeypatch):
    figure = cg.plot.noise(heated, LIVING)
    assert "<svg" in figure._repr_svg_()
    assert figure._repr_html_() is None
    monkeypatch.setattr(cg.plot, "find_spec", lambda name: None)
    assert figure._repr_svg_() is None
    assert "data-chart" in figure._repr_html_()
    with pytest.raises(cg.InputError, match=r"causalgp\[print\]"):
        figure.save(tmp_path / "figure.pdf")


def test_mistakes_are_named(heated, study, tmp_path):
    graph = cg.plot.graph(heated)
    mistakes = {
        "Did you mean 'valve": lambda: cg.plot.coefficient(heated, "valve %", LIVING, 1),
        "outside the record": lambda: cg.plot.graph(heated, at="1999"),
        "not a Study": lambda: cg.plot.periods(study),
        "not a Discovery": lambda: cg.plot.progress(heated),
        "End it in": lambda: graph.save(tmp_path / "graph.docx"),
        "for each row": lambda: cg.plot.arrange([graph, "title"]),
        "one panel": lambda: cg.plot.arrange(graph, graph).titled("Both"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(cg.InputError, match=message):
            mistake()
