"""A study's graph, intervention functions and progress."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from causalgp.decision.advice import Recommendation
from causalgp.decision.levers import Lever, Value
from causalgp.decision.study import SIGNS, DynamicStudy, Study
from causalgp.decision.trial import Trial, describe
from causalgp.errors import InputError, unknown_name
from causalgp.reporting.diagram import GUESS, HIDDEN, Arrow, Node, diagram
from causalgp.reporting.figures import BLUE, GREY, INK, VERMILION, WHITE, Chart, Dots, Drawing, Line, tint
from causalgp.reporting.heatmap import Cell, heatmap

MOST_BOXES, MOST_ARROWS = 16, 30
MOST_OBSERVATIONS = 300
_MIXTURES = 41  # points on a curve through a mixture
_STAGES = 16  # each repeats the search for the best setting
_LEVER = Node("", fill=tint(BLUE, 0.14), outline=BLUE)
_TARGET = Node("", fill=INK, outline=INK, ink=WHITE)


def graph(study: Study) -> Drawing:
    causal, hidden = list(study.graph.directed), list(study.graph.bidirected)
    if len(study.graph.nodes) > MOST_BOXES or len(causal + hidden) > MOST_ARROWS:
        return _heatmap(study)
    nodes = {name: Node(name) for name in study.graph.nodes}
    nodes |= {name: Node(name, extent(lever), _LEVER.fill, BLUE) for name, lever in study.levers.items()}
    nodes |= {name: Node(name, "context") for name in study.context}
    nodes |= {name: Node(name, goal, INK, INK, WHITE) for name, goal in study.targets.items()}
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


def results(study: Study, names: Sequence[str], outcome: str | None = None) -> list[Trial]:
    """The trials that set just these levers and measured the outcome, by default the target."""
    done = [t for t in study.records if t.status == "done" and (outcome or study.target) in t.outcomes]
    return [trial for trial in done if trial.do.keys() == set(names)]


def anchor(study: Study, names: Sequence[str], best: Recommendation | None) -> dict[str, Value]:
    """The setting to draw a set's curves through: the recommended one, its best trial's, or the middle."""
    if best and best.do.keys() == set(names):
        return best.do
    if trials := results(study, names):
        return max(trials, key=lambda trial: SIGNS[study.goal] * float(trial.outcomes[study.target])).do
    grids = {name: study.levers[name].grid(3) for name in names}
    return {name: values[len(values) // 2] for name, values in grids.items()}


def intervention(
    study: Study,
    lever: str,
    others: Mapping[str, Value],
    best: Recommendation | None,
    outcome: str | None = None,
) -> Chart:
    """An outcome's mean along one lever, with `others` set too. The rest of a mixture makes way for it."""
    target, held = outcome or study.target, {name: value for name, value in others.items() if name != lever}
    if lever not in study.levers:
        raise unknown_name(lever, study.levers, "the levers")
    # A lever that always has a value can't be left out of a curve.
    held = {n: v for n, v in anchor(study, study.always_set, best).items() if n != lever} | held
    shares, total = _mixture(study, lever, held)
    if shares:
        curve = _along_mixture(study, lever, held, shares, total, target)
    else:
        curve = study.curve(lever, held, target)
    log = study.levers[lever].log
    categories = list(curve.index) if study.levers[lever].categorical else []

    def dots(pairs: Sequence[tuple[Any, Any]], name: str, colour: str, symbol: Any, aside: float = 0) -> Dots:
        """Categories leave no room between them, so each kind of dot stands a little `aside`."""
        if categories:
            pairs = [(categories.index(x) + aside, y) for x, y in pairs if x in categories]
        pairs = [pair for pair in pairs if pair[0] > 0] if log else pairs
        x, y = np.array(pairs, dtype=float).reshape(-1, 2).T
        return Dots(x, y, None, name, colour, symbol)

    x = np.arange(len(curve)) if categories else curve.index.to_numpy(float)
    band = curve["lower"].to_numpy(), curve["upper"].to_numpy()
    kind = Dots if study.levers[lever].choices is not None or len(x) < 8 else Line
    trials = results(study, [lever, *held], target)
    near = [_near(study, trial, held, best.context if best else {}) for trial in trials]
    points = [(trial.do[lever], trial.outcomes[target]) for trial in trials]
    ends = np.array([-0.5, len(x) - 0.5]) if categories else x[[0, -1]]
    marks: list[Line | Dots] = [
        dots(_observed(study, lever, target), "observations", GREY, "speck", -0.2),
        kind(x, curve["mean"].to_numpy(), band, colour=BLUE),
        dots([p for p, close in zip(points, near) if not close], "trials elsewhere", INK, "ring", 0.2),
        dots([p for p, close in zip(points, near) if close], "trials", INK, "dot", 0.2),
    ]
    if not study.always_set:
        marks.insert(
            1, Line(ends, np.full(2, study.predict({}, target).mean), None, "nothing set", GREY, True)
        )
    if best and lever in best.do and best.do == {**held, lever: best.do[lever]}:
        marks.append(
            dots([(best.do[lever], _expected(study, best, target))], "recommended", VERMILION, "diamond")
        )
    fixed = {name: value for name, value in held.items() if name not in shares} | (
        best.context if best else {}
    )
    parts = [describe(fixed)] * bool(fixed) + ["the rest of the mixture in proportion"] * bool(shares)
    note = f"with {', and '.join(parts)}" if parts else "and nothing else"
    marks = [mark for mark in marks if len(mark.x)]
    return Chart(
        f"Set {lever}" if len({*study.targets, *study.limits}) == 1 else f"{target}: set {lever}",
        note,
        marks,
        lever,
        target,
        categories=categories,
        log_x=log,
    )


def _expected(study: Study, best: Recommendation, outcome: str) -> float:
    return study.predict(best.do, outcome, context=best.context).mean


def _mixture(study: Study, lever: str, held: Mapping[str, Value]) -> tuple[dict[str, float], float]:
    """If the lever is part of a mixture: the others' shares of what it leaves, and the total."""
    for rule in study.constraints:
        rest = [name for name in rule.weights if name != lever]
        mixed = rule.low == rule.high and set(rule.weights.values()) == {1} and lever in rule.weights
        if mixed and rest and set(rest) <= held.keys():
            amounts = np.array([held[name] for name in rest], float)
            amounts = amounts if amounts.sum() > 0 else np.ones(len(rest))
            return dict(zip(rest, (amounts / amounts.sum()).tolist())), rule.high or 0.0
    return {}, 0.0


def _along_mixture(
    study: Study,
    lever: str,
    held: Mapping[str, Value],
    shares: Mapping[str, float],
    total: float,
    outcome: str,
) -> pd.DataFrame:
    rows = {}
    for value in map(float, study.levers[lever].grid(_MIXTURES)):
        rest = {name: share * (total - value) for name, share in shares.items()}
        if all(study.levers[name].covers(round(amount, 12)) for name, amount in rest.items()):
            found = study.predict({**held, **rest, lever: value}, outcome)
            rows[value] = found.mean, found.lower, found.upper
    if not rows:  # no other value leaves the rest within their ranges
        found = study.predict(
            {**held, lever: (value := total - sum(float(held[name]) for name in shares))}, outcome
        )
        rows[value] = found.mean, found.lower, found.upper
    return pd.DataFrame.from_dict(rows, "index", columns=["mean", "lower", "upper"])


def front(
    study: Study, table: pd.DataFrame, best: Recommendation, x: str | None = None, y: str | None = None
) -> Chart:
    """The trade-offs in `table`, as two of the targets see them."""
    if len(study.targets) < 2:
        raise InputError("A front needs two targets or more. Give the study target={name: goal, ...}.")
    x = x or next(name for name in study.targets if name != y)
    y = y or next(name for name in study.targets if name != x)
    for name in (name for name in (x, y) if name not in study.targets):
        raise unknown_name(name, study.targets, "the targets")
    done = [t.outcomes for t in study.records if t.status == "done" and {x, y} <= t.outcomes.keys()]
    band = table[f"{y} lower"].to_numpy(float), table[f"{y} upper"].to_numpy(float)
    across, up = (np.array([each[name] for each in done], float) for name in (x, y))
    marks = [
        Dots(across, up, None, "trials", GREY, "ring"),
        Dots(table[x].to_numpy(float), table[y].to_numpy(float), band, "best trade-offs", BLUE),
    ]
    if not best.unmeasured:
        across, up = (np.array([_expected(study, best, name)]) for name in (x, y))
        marks.append(Dots(across, up, None, "balanced", VERMILION, "diamond"))
    better = " and ".join(f"{'lower' if study.targets[n] == 'minimize' else 'higher'} {n}" for n in (x, y))
    note = f"Better is {better}. Bars are 95% intervals of {y}."
    return Chart(f"{y} against {x}", note, [mark for mark in marks if len(mark.x)] or marks, x, y)


def _near(study: Study, trial: Trial, held: Mapping[str, Value], context: Mapping[str, Value]) -> bool:
    """Whether a trial was run at about these settings and conditions."""
    for name, value in context.items():
        seen = Lever(choices=[value, *(t.context[name] for t in study.records if name in t.context)])
        if name not in trial.context or not _close(seen, trial.context[name], value):
            return False
    return all(_close(study.levers.get(name), trial.do[name], value) for name, value in held.items())


def _close(lever: Lever | None, value: Value, other: Value) -> bool:
    return value == other or (lever is not None and bool(np.ptp(lever.places([value, other])) < 0.05))


def _observed(study: Study, lever: str, outcome: str) -> list[tuple[Any, Any]]:
    rows = study.observations.reindex(columns=[lever, outcome]).dropna()
    rows = rows.sample(min(len(rows), MOST_OBSERVATIONS), random_state=0)
    return list(rows.itertuples(index=False, name=None))


def progress(study: Study) -> Chart:
    """What the recommendation was expected to give, as the cost mounted."""
    stages = study.progress(_STAGES)
    ran = [trial for trial in study.records if trial.status != "pending"]
    if not (isinstance(study, DynamicStudy) or len(study.observations)):
        # Before a few results, the scale is a guess, and its band would dwarf the rest.
        told = [trial.id for trial in ran if study.target in trial.outcomes]
        stages = stages[stages.index >= min(told[:3][-1:] or [0])]
    cost, mean, lower, upper = stages[["cost", "mean", "lower", "upper"]].to_numpy(float).T
    spent = np.cumsum([trial.cost or 0.0 for trial in ran])
    measured = pd.Series(
        [t.outcomes.get(study.target) if t.status == "done" else None for t in ran], spent, float
    )
    measured = measured.dropna()
    kind = Line if np.ptp(cost) else Dots
    marks: list[Line | Dots] = [
        kind(cost, mean, (lower, upper), "expected at the best setting", BLUE),
        Dots(measured.index.to_numpy(float), measured.to_numpy(), None, "trials"),
    ]
    note = f"{'Lower' if study.goal == 'minimize' else 'Higher'} is better"
    return Chart("Progress against cost", note, marks, "total cost", study.target)
