"""Surprising shocks, at the series where they arose."""

from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc, ndtr

from causalgp.analysis.departures import Departure, against_model
from causalgp.analysis.history import History
from causalgp.errors import InputError
from causalgp.scm.latent import Smoother
from causalgp.scm.linearised import average_slope
from causalgp.scm.model import SCM
from causalgp.scm.terms import Term
from causalgp.scm.unoriented import unoriented_edges
from causalgp.scm.unrolled import Unrolled, on_steps
from causalgp.stats.tails import upper_tail
from causalgp.tables.panel import Panel

COLUMNS = ["time", "series", "size", "probability", "kind", "cause"]
FALSE_ALARMS = 0.001  # in each row
_LEAD = 40  # steps of the record, beyond the longest lag, that tell the hidden state when new rows begin
_CLEARER = 2.0  # standard deviations by which a turned edge must lessen the smaller of two shocks
_ECHO = 3.0  # standard deviations of the later steps' evidence, to call a shock a bad reading


class Stretch(NamedTuple):
    """What disturbed the system at some steps, in standard units. NaN where that is not known.

    The columns are each series' shocks, then the hidden causes' innovations, then the errors of readings.
    """

    steps: np.ndarray
    values: np.ndarray
    sd: np.ndarray

    @classmethod
    def of(cls, smoother: Smoother) -> Stretch:
        system = smoother.system
        model, blank = system.model, np.isnan(system.readings)
        shocks, innovations, errors, _ = (each[..., 0] for each in smoother.sources())
        sensors = np.sqrt([model.equations[name].sensor for name in model.names])
        values = np.hstack(
            [np.where(blank, np.nan, shocks), innovations, np.where(blank | (sensors == 0), np.nan, errors)]
        )
        values[: model.longest_listed_lag] = np.nan
        others = np.append(np.ones(len(model.hidden)), sensors.clip(1e-9))
        return cls(system.steps, values, np.hstack([system.noise_sd, np.tile(others, (len(values), 1))]))

    @classmethod
    def of_record(cls, history: History) -> Stretch:
        model = history.model
        if model.latent:
            return cls.of(history.smoother)
        shocks = np.column_stack([model.equations[name].residual for name in model.names])
        sd = [model.noise_sd(name, model.steps) / model.equations[name].inflation for name in model.names]
        return cls(model.steps, shocks, np.column_stack(sd))


def anomalies(history: History, new_rows: Any, false_alarms: float) -> pd.DataFrame:
    if not isinstance(false_alarms, Real) or not 0 < false_alarms < 1:
        raise InputError(f"false_alarms is {false_alarms!r}. Give a share of rows, such as 0.001.")
    model = history.model
    panel = model.panel if new_rows is None else model.panel.extended(new_rows)
    record = Stretch.of_record(history)
    stretch, changes = (record, {}) if new_rows is None else _later(model, panel)
    rows = [
        *_shocks(model, panel, record, stretch, false_alarms),
        *(_change(model, name, int(stretch.steps[each.row]), each) for name, each in changes.items()),
    ]
    table = pd.DataFrame(rows, columns=COLUMNS).sort_values("time", kind="stable", ignore_index=True)
    places = np.searchsorted(panel.timeline.steps, table.time.to_numpy(int))
    table["time"] = panel.timeline.index[places]
    table.attrs["rows"] = len(panel.values) - (0 if new_rows is None else len(model.steps))
    return table.astype({"series": str, "size": float, "probability": float, "kind": str, "cause": str})


def _later(model: SCM, panel: Panel) -> tuple[Stretch, dict[str, Departure]]:
    """The rows after the record, less any lasting changes in them."""
    end = int(model.steps[-1])
    system = Unrolled.between(model, panel, end - model.longest_lag - _LEAD, int(panel.timeline.steps[-1]))
    stretch, changes = Stretch.of(Smoother(system)), {}
    for column, name in enumerate(model.names):
        stretch.sd[:, column], change = against_model(system, name, np.nan_to_num(stretch.values[:, column]))
        if change:
            stretch.values[:, column] -= change.shift
            changes[name] = change
    stretch.values[stretch.steps <= end] = np.nan
    return stretch, changes


def _change(model: SCM, name: str, step: int, change: Departure) -> tuple[Any, ...]:
    size = change.size * (model.ratio(change.cause, name) if change.cause else model.scales[name][1])
    chance = 2 * ndtr(-change.score) * 100 * len(model.names)  # about so many independent tries
    return step, name, size, np.exp(-chance), "change", change.cause or ""


def _shocks(
    model: SCM, panel: Panel, record: Stretch, stretch: Stretch, rate: float
) -> Iterator[tuple[Any, ...]]:
    size, usual = len(model.names), record.values / record.sd
    tested = np.flatnonzero(~np.isnan(usual).all(axis=0))
    tested = np.setdiff1d(tested, [j for j, name in enumerate(model.names) if model.switched(name)])

    def rarity(values: np.ndarray) -> np.ndarray:
        """The two-sided p-value of every entry."""
        chances = np.ones(values.shape)
        for j in tested:
            if j < size and model.equations[model.names[j]].likelihood != "gaussian":
                seen = on_steps(panel, stretch.steps)[:, j]
                chances[:, j] = _discrete_tail(
                    model, model.names[j], seen, seen - model.units[j] * values[:, j]
                )
            else:
                z = values[:, j] / stretch.sd[:, j]
                chances[:, j] = 2 * np.minimum(upper_tail(usual[:, j], z), upper_tail(-usual[:, j], -z))
        return chances

    least = rate / max(len(tested), 1)
    large = rarity(stretch.values) < least
    values = _across_guesses(model, stretch, large)
    misread = _remove_echoes(model, stretch._replace(values=values), large)
    chances, tries = rarity(values), np.count_nonzero(~np.isnan(values[:, tested]))
    labels = [*model.names, *model.hidden_names, *model.names]
    units = [*model.units, *np.ones(len(model.hidden)), *model.units]
    for row, j in np.argwhere(chances < least).tolist():
        kind = "bad reading" if (row, j) in misread or j >= size + len(model.hidden) else "shock"
        yield (
            stretch.steps[row],
            labels[j],
            units[j] * values[row, j],
            np.exp(-tries * chances[row, j]),
            kind,
            "",
        )


def _discrete_tail(model: SCM, name: str, seen: np.ndarray, mean: np.ndarray) -> np.ndarray:
    equation = model.equations[name]
    if equation.likelihood == "bernoulli":
        return np.nan_to_num(1 - np.abs(seen - mean) / np.ptp(model.ranges[name]), nan=1)
    shape, mean = 1 / max(equation.dispersion, 1e-6), mean.clip(1e-9)
    at_least, above = (betainc(count.clip(1e-9), shape, mean / (mean + shape)) for count in (seen, seen + 1))
    return np.nan_to_num(2 * np.minimum(at_least, 1 - above), nan=1)


def _across_guesses(model: SCM, stretch: Stretch, large: np.ndarray) -> np.ndarray:
    """The shocks, read with a guessed same-time edge turned round where that puts a large one in one place.

    If the guess is wrong, such a shock shows at both ends. Both readings have the same sum of squares.
    """
    values = stretch.values.copy()
    for edge in unoriented_edges(model, int(model.steps[-1])):
        if any(model.equations[name].likelihood != "gaussian" for name in edge.edge):
            continue
        pair = list(map(model.names.index, edge.edge))
        rows = np.flatnonzero(large[:, pair].any(axis=1))
        slope = average_slope(model, Term(edge.cause, 0), edge.effect, stretch.steps[rows])
        (first, second), (own, other) = values[rows][:, pair].T, stretch.sd[rows][:, pair].T
        total, spread = second + slope * first, np.hypot(other, slope * own)
        back = first - total * slope * own**2 / spread**2
        fitted = np.minimum(abs(first / own), abs(second / other))
        better = np.minimum(abs(total / spread), abs(back * spread / own / other)) < fitted - _CLEARER
        values[rows[better, None], pair] = np.column_stack([back, total])[better]
    return values


def _remove_echoes(model: SCM, stretch: Stretch, large: np.ndarray) -> set[tuple[int, int]]:
    """Find the bad readings among the large shocks, and take their echoes out of the stretch.

    A bad reading moves nothing, so every equation that expected it to shows a shock of the opposite sign.
    """
    (steps, values, sd), suspects = stretch, []
    for j, name in enumerate(model.names):
        rows = np.flatnonzero(large[:, j])
        uses = [
            (k, t)
            for k, each in enumerate(model.names)
            for t in model.equations[each].listed
            if t.cause == name
        ]
        if len(rows) and uses and not model.equations[name].sensor:
            slopes = np.transpose(
                [average_slope(model, t, model.names[k], steps[rows] + t.lag) for k, t in uses]
            )
            effects, lags = np.array([(k, term.lag) for k, term in uses]).T
            suspects += [(row, j, effects, lags, each) for row, each in zip(rows.tolist(), slopes)]
    misread = set()
    # Causes first, so that an echo is gone before it is judged itself.
    suspects.sort(key=lambda each: (each[0], model.structure.order.index(model.names[each[1]])))
    for row, j, effects, lags, slopes in suspects:
        later = np.searchsorted(steps, steps[row] + lags).clip(max=len(steps) - 1)
        known = (steps[later] == steps[row] + lags) & ~np.isnan(values[later, effects])
        places, echo = (later[known], effects[known]), -slopes[known] * values[row, j]
        expected, seen = echo / sd[places], values[places] / sd[places]
        if expected @ expected > _ECHO**2 and expected @ seen > expected @ expected / 2:
            values[places] -= echo
            misread.add((row, j))
    return misread
