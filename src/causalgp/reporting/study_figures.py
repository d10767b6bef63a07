"""A study's graph, intervention functions and progress."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from causalgp.decision.advice import Recommendation
from causalgp.decision.effects.estimates import Z95
from causalgp.decision.levers import Lever, Value
from causalgp.decision.study import SIGNS, DynamicStudy, Study
from causalgp.decision.trial import Trial, describe
from causalgp.reporting.diagram import GUESS, HIDDEN, Arrow, Node, diagram
from causalgp.reporting.figures import BLUE, GREY, INK, VERMILION, WHITE, Chart, Dots, Drawing, Line, tint
from causalgp.reporting.heatmap import Cell, heatmap

MOST_BOXES, MOST_ARROWS = 16, 30
MOST_OBSERVATIONS = 300
_STAGES = 16  # each repeats the search for the best setting
_LEVER = Node("", fill=tint(BLUE, 0.14), outline=BLUE)
_TARGET = Node("", fill=INK, outline=INK, ink=WHITE)


def graph(study: Study) -> Drawing:
    causal, hidden = list(study.graph.directed), list(study.graph.bidirected)
    if len(study.graph.nodes) > MOST_BOXES or len(causal + hidden) > MOST_ARROWS:
        return _heatmap(study)
    nodes = {name: Node(name) for name in study.graph.nodes}
    nodes |= {name: Node(name, extent(lever), _LEVER.fill, BLUE) for name, lever in study.levers.items()}
    nodes[study.target] = Node(study.target, study.goal, INK, INK, WHITE)
    key: dict[str, Arrow | Node] = {"lever": _LEVER, "target": _TARGET}
    if hidden:
        key["hidden common cause"] = HIDDEN
    if guesses := _guesses(study):
        key["direction is a guess"] = GUESS
    arrows = [GUESS if pair in guesses else Arrow(INK) for pair in causal] + [HIDDEN] * len(hidden)
    return diagram("Causal graph", nodes, causal + hidden, [arrows], [key])


def _guesses(study: Study) -> set[tuple[str, str]]:
    """The arrows that rest only on edges whose direction the discovery left open."""
    if not isinstance(study, DynamicStudy):
        return set()
    settled = study.found.edges.groupby(["cause", "effect"]).settled.any()
    return set(settled.index[~settled]) & set(study.graph.directed)


def _heatmap(study: Study) -> Drawing:
    cells, guesses = {}, _guesses(study)
    for a, b in study.graph.bidirected:
        cells[a, b] = cells[b, a] = Cell(VERMILION, 0.3, "↔", f"{a} ↔ {b}")
    for a, b in study.graph.directed:
        tip = f"{a} → {b}, and a hidden common cause" if (a, b) in cells else f"{a} → {b}"
        cells[a, b] = Cell(BLUE if a in study.levers else GREY, 1, "?" if (a, b) in guesses else "•", tip)
    colours = {
        "• a lever acts": BLUE,
        "• another cause acts": GREY,
        "↔ hidden common cause": tint(VERMILION, 0.5),
    }
    key = {text: Node("", fill=colour) for text, colour in colours.items()}
    if guesses:
        key["? direction is a guess"] = Node("", fill=WHITE)
    return heatmap("Causal graph", study.graph.nodes, list(cells), [list(cells.values())], key)


def extent(lever: Lever) -> str:
    if lever.choices is not None:
        listed = ", ".join(map(str, lever.choices))
        return listed if len(listed) <= 26 else f"{len(lever.choices)} choices"
    return "{:g} to {:g}".format(*lever.bounds)


def results(study: Study, names: Sequence[str]) -> list[Trial]:
    """The trials that set just these levers and measured the target."""
    done = [trial for trial in study.records if trial.status == "done" and study.target in trial.outcomes]
    return [trial for trial in done if trial.do.keys() == set(names)]


def anchor(study: Study, names: Sequence[str], best: Recommendation | None) -> dict[str, Value]:
    """The setting to draw a set's curves through: the recommended one, its best trial's, or the middle."""
    if best and best.do.keys() == set(names):
        return best.do
    if trials := results(study, names):
        return max(trials, key=lambda trial: SIGNS[study.goal] * float(trial.outcomes[study.target])).do
    grids = {name: study.levers[name].grid(3) for name in names}
    return {name: values[len(values) // 2] for name, values in grids.items()}


def intervention(study: Study, lever: str, others: Mapping[str, Value], best: Recommendation | None) -> Chart:
    """The target's mean along one lever, with `others` set too."""
    others = {name: value for name, value in others.items() if name != lever}
    curve, target = study.curve(lever, others), study.target
    categories = list(curve.index) if study.levers[lever].categorical else []

    def dots(pairs: Sequence[tuple[Any, Any]], name: str, colour: str, symbol: Any, aside: float = 0) -> Dots:
        """Categories leave no room between them, so each kind of dot stands a little `aside`."""
        if categories:
            pairs = [(categories.index(x) + aside, y) for x, y in pairs if x in categories]
        x, y = np.array(pairs, dtype=float).reshape(-1, 2).T
        return Dots(x, y, None, name, colour, symbol)

    x = np.arange(len(curve)) if categories else curve.index.to_numpy(float)
    band = curve["lower"].to_numpy(), curve["upper"].to_numpy()
    kind = Dots if study.levers[lever].choices is not None or len(x) < 8 else Line
    trials = results(study, [lever, *others])
    near = [all(_close(study.levers.get(k), trial.do[k], v) for k, v in others.items()) for trial in trials]
    points = [(trial.do[lever], trial.outcomes[target]) for trial in trials]
    ends = np.array([-0.5, len(x) - 0.5]) if categories else x[[0, -1]]
    marks: list[Line | Dots] = [
        dots(_observed(study, lever), "observations", GREY, "speck", -0.2),
        Line(ends, np.full(2, study.predict({}).mean), None, "nothing set", GREY, dashed=True),
        kind(x, curve["mean"].to_numpy(), band, colour=BLUE),
        dots([p for p, close in zip(points, near) if not close], "trials elsewhere", INK, "ring", 0.2),
        dots([p for p, close in zip(points, near) if close], "trials", INK, "dot", 0.2),
    ]
    if best and lever in best.do and best.do == {**others, lever: best.do[lever]}:
        marks.append(dots([(best.do[lever], best.mean)], "recommended", VERMILION, "diamond"))
    note = f"with {describe(others)}" if others else "and nothing else"
    return Chart(f"Set {lever}", note, [m for m in marks if len(m.x)], lever, target, categories=categories)


def _close(lever: Lever | None, value: Value, other: Value) -> bool:
    return value == other or (lever is not None and bool(np.ptp(lever.places([value, other])) < 0.05))


def _observed(study: Study, lever: str) -> list[tuple[Any, Any]]:
    rows = study.observations.reindex(columns=[lever, study.target]).dropna()
    rows = rows.sample(min(len(rows), MOST_OBSERVATIONS), random_state=0)
    return list(rows.itertuples(index=False, name=None))


def progress(study: Study) -> Chart:
    """What the recommendation was expected to give, as the cost mounted."""
    stages = study.progress(_STAGES)
    cost, mean, sd = (stages[column].to_numpy(float) for column in ("cost", "mean", "sd"))
    ran = [trial for trial in study.records if trial.status != "pending"]
    spent = np.cumsum([trial.cost or 0.0 for trial in ran])
    measured = pd.Series(
        [t.outcomes.get(study.target) if t.status == "done" else None for t in ran], spent, float
    )
    measured = measured.dropna()
    kind = Line if np.ptp(cost) else Dots
    marks: list[Line | Dots] = [
        kind(cost, mean, (mean - Z95 * sd, mean + Z95 * sd), "expected at the best setting", BLUE),
        Dots(measured.index.to_numpy(float), measured.to_numpy(), None, "trials"),
    ]
    note = f"{'Lower' if study.goal == 'minimize' else 'Higher'} is better"
    return Chart("Progress against cost", note, marks, "total cost", study.target)
