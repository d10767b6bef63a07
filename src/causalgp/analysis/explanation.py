"""One value's departure from the usual, divided among shocks, drifts and changed mechanisms."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causalgp.analysis.bands import check_level, interval
from causalgp.analysis.departures import against_model
from causalgp.analysis.responses import direction_notes
from causalgp.analysis.variance import memory
from causalgp.errors import InputError
from causalgp.graph import walks
from causalgp.scm.draws import stream, term_count
from causalgp.scm.latent import Smoother
from causalgp.scm.model import SCM
from causalgp.scm.terms import Term
from causalgp.scm.unrolled import Unrolled, factorised
from causalgp.tables.panel import Panel

Shifts = dict[tuple[str | None, str], np.ndarray]  # by cause (None: the level) and effect
_FIGURES = ["contribution", "lower", "upper"]
_LONGEST = 300  # steps that an explanation looks back
_PROBES = 89  # rows from which a drift's usual level is taken
_MEMORY = 2e7  # drawn coefficients that are held at once


class _Source(NamedTuple):
    kind: str
    columns: list[int]  # of the equations that it enters
    inputs: np.ndarray  # (steps, those equations, draws)


def explain(model: SCM, name: object, at: object, new_rows: Any, level: float) -> pd.DataFrame:
    name, level = model.name(name, "what is explained"), check_level(level)
    panel = model.panel if new_rows is None else model.panel.extended(new_rows)
    timeline, column = panel.timeline, model.names.index(name)
    row = np.flatnonzero(~np.isnan(panel.values[:, column]))[-1] if at is None else timeline.row_at(at)
    value, (usual, unit), step = panel.values[row, column], model.scales[name], int(timeline.steps[row])
    if np.isnan(value):
        raise InputError(
            f"{name!r} is blank at {timeline.index[row]}. Choose a time at which it was measured."
        )
    first = step - max(2 * memory(model, step, _LONGEST // 2), 20) - model.longest_lag
    system = Unrolled(model, panel, np.arange(max(first, 0), step + 1))
    table = _divided(system, column, _later_changes(model, panel, first, step), level)
    table[_FIGURES] *= unit
    times = pd.Series(timeline.index[np.searchsorted(timeline.steps, table.time).clip(max=row)], table.index)
    times = times.astype("Int64") if times.dtype.kind in "iu" else times
    table["time"] = times.where(~table.kind.isin(["drift", "rest"]))
    table = table[(table.kind == "shock") | (table.contribution != 0)]
    table = table.sort_values("contribution", key=lambda sizes: -sizes.abs()).rename_axis("source")
    notes = direction_notes(model, step, [name, *table.path.iloc[0]], "This answer takes the first.")
    table.attrs = {
        "series": name,
        "time": timeline.index[row],
        "value": value,
        "usual": usual,
        "notes": notes,
    }
    return table


def _divided(system: Unrolled, column: int, shifts: Shifts, level: float) -> pd.DataFrame:
    """The last value of one series by source, in standard units and grid steps."""
    model, departure = system.model, system.values[-1, column]
    count = int(np.clip(_MEMORY / (len(system.steps) * term_count(model)), 40, 400))
    (sources, reach), drawn = _trace(system, column, shifts, 0), _trace(system, column, shifts, count)
    by_step, draws = _carried(sources, reach)[..., 0], _carried(*drawn).sum(axis=1)
    parts = np.append(by_step.sum(axis=1), departure - by_step.sum())
    lower, upper = interval(np.vstack([draws, departure - draws.sum(axis=0)]), level).T
    columns = dict(zip(_FIGURES, (parts, np.minimum(lower, parts), np.maximum(upper, parts)))) | {
        "kind": [*(source.kind for source in sources.values()), "rest"],
        "time": system.steps[[*np.abs(by_step).argmax(axis=1), 0]],
        "path": [*_paths(system, column, sources, reach[..., 0]), ()],
    }
    return pd.DataFrame(columns, [*sources, model.label("rest")])


def _carried(sources: dict[str, _Source], reach: np.ndarray) -> np.ndarray:
    """(sources, steps, draws): what reaches the last value."""
    return np.array([(reach[:, source.columns] * source.inputs).sum(axis=1) for source in sources.values()])


def _later_changes(model: SCM, panel: Panel, first: int, last: int) -> Shifts:
    """What mechanisms that changed after the record add at the steps from `first` to `last`, by link."""
    end, found = int(model.steps[-1]), {}
    if last > end:
        system = Unrolled.between(model, panel, end - model.longest_lag, int(panel.timeline.steps[-1]))
        for name, shocks in zip(model.names, Smoother(system).sources().shocks[..., 0].T):
            if change := against_model(system, name, shocks)[1]:
                found[change.cause, name] = np.interp(
                    np.arange(max(first, 0), last + 1), system.steps, change.shift
                )
    return found


def _trace(
    system: Unrolled, column: int, shifts: Shifts, count: int
) -> tuple[dict[str, _Source], np.ndarray]:
    """What entered each equation, and (steps, series, draws): how much of each input reaches the last value.

    A strength that varies carries the inputs at its usual size, and what it adds beyond that is a source.
    A drift, likewise, is what a series' level adds beyond its median.
    """
    model, smoother, last = system.model, Smoother(system), len(system.steps) - 1
    noises = smoother.sources(stream(model, model.seed, model.names[column], 10) if count else None, count)
    true, hidden = (
        system.values[..., None] - noises.errors,
        [smoother.added(noises, j) for j in range(len(model.hidden))],
    )
    sources = {
        label: _Source("hidden cause", list(range(len(model.names))), each)
        for label, each in zip(model.hidden_names, hidden)
    }
    # Rows spread by the golden ratio, which no cycle keeps step with.
    rows = (np.arange(_PROBES) * (5**0.5 - 1) / 2 % 1 * len(model.steps)).astype(int)
    slopes, record = {}, Unrolled(model, model.panel, np.unique(model.steps[rows]))
    for j, name in enumerate(model.names):
        (slopes[name], drift), causes = system.parts(name, count), system.causes(name, true)
        shocks = true[:, j] - (slopes[name] * causes).sum(axis=1) - drift - sum(each[:, j] for each in hidden)
        changes: dict[str | None, np.ndarray] = {}
        for place, term, usual in _usual_strengths(model, name, int(system.steps[-1])):
            changes[term.cause] = (
                changes.get(term.cause, 0) + (slopes[name][:, place] - usual) * causes[:, place]
            )
            slopes[name][:, place] = usual
        for (cause, effect), shift in shifts.items():
            if effect == name:
                shocks, changes[cause] = shocks - shift[:, None], changes.get(cause, 0) + shift[:, None]
        sources[name] = _Source("shock", [j], shocks[:, None])
        drift = drift - np.median(record.parts(name, count)[1], axis=0)
        drift[np.abs(drift) < 1e-9] = 0  # of a level that is constant
        sources[model.label(f"drift of {name}")] = _Source("drift", [j], drift[:, None])
        for cause, added in changes.items():
            label = f"change of {cause} -> {name}" if cause else f"change of level of {name}"
            sources[model.label(label)] = _Source("change", [j], added[:, None])
    if model.equations[model.names[column]].sensor:
        errors = noises.errors[:, [column]] * (np.arange(last + 1) == last)[:, None, None]
        sources[model.label("sensor noise")] = _Source("bad reading", [column], errors)
    return sources, _reach(system, column, slopes)


def _reach(system: Unrolled, column: int, slopes: dict[str, np.ndarray]) -> np.ndarray:
    """The row of (I - A)^-1 for the last value of one series, in each draw, by one pass back in time."""
    model, (steps, size) = system.model, system.values.shape
    reach = np.zeros((steps * size + 1, slopes[model.names[0]].shape[2]))  # the last place is before step 0
    reach[(steps - 1) * size + column] = 1
    places, order = (
        {name: system.sources(name) for name in model.names},
        model.order_at(int(system.steps[-1])),
    )
    for row in reversed(range(steps)):
        for name in reversed(model.order_at(int(system.steps[row])) if model.structure.windows else order):
            reach[places[name][row]] += slopes[name][row] * reach[row * size + model.names.index(name)]
    reach[: min(model.longest_listed_lag, steps - 1) * size] = 0  # their causes lie outside the stretch
    return reach[:-1].reshape(steps, size, -1)


def _usual_strengths(model: SCM, name: str, step: int) -> Iterator[tuple[int, Term, float]]:
    """The straight terms of the links that vary, each with its place and its median up to that step."""
    equation, probes = model.equations[name], np.linspace(0, min(step, model.steps[-1]), 65).astype(int)
    for place, term in enumerate(equation.mechanism.terms if equation.likelihood == "gaussian" else ()):
        link, turns = equation.links[term.cause], (term.cause, name) in model.structure.windows
        if link.listed and link.varying > 0.5 and not turns and not equation.mechanism.partners(term):
            yield place, term, float(np.median(equation.mechanism.slope(term, probes).mean))


def _paths(
    system: Unrolled, column: int, sources: dict[str, _Source], reach: np.ndarray
) -> list[tuple[str, ...]]:
    """For each source, the chain of listed links that carried most of it, traced back from the series."""
    model, size, solver = system.model, len(system.model.names), factorised(system.matrix)
    entries, paths = system.matrix.tocoo(), []
    pairs = (entries.row % size) * size + entries.col % size
    for source in sources.values():
        inputs = np.zeros(reach.shape)
        inputs[:, source.columns] = source.inputs[..., 0]
        origin = model.names[np.abs((inputs * reach).sum(axis=0)).argmax()]
        carried = entries.data * reach.ravel()[entries.row] * solver.solve(inputs.ravel())[entries.col]
        flows = np.abs(np.bincount(pairs, carried, size**2)).reshape(size, size)  # by effect and cause
        path = [model.names[column]]
        while path[0] != origin:
            reached = walks.reach([origin], model.effects_of, {*model.names} - {*path})
            if not (causes := sorted(name for name in reached if path[0] in model.effects_of(name))):
                break
            into = flows[model.names.index(path[0])]
            path.insert(0, max(causes, key=lambda name: into[model.names.index(name)]))
        paths.append(tuple(path) if path[0] == origin and (inputs * reach).any() else ())
    return paths
