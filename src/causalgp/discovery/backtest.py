"""Forecasting the record from its own past, beside two vector autoregressions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from numbers import Integral

import numpy as np
import pandas as pd

from causalgp.analysis.bands import check_steps
from causalgp.analysis.forecasting import forecast
from causalgp.discovery.fitting import LEAST_ROWS, Chosen, finish, search_panel
from causalgp.discovery.progress import Progress, progress_for
from causalgp.discovery.settings import Settings
from causalgp.discovery.updating import carried_on, refitted
from causalgp.discovery.workers import ALONE, check_n_jobs, local_workers
from causalgp.errors import InputError
from causalgp.gp.threads import one_thread
from causalgp.scm.model import SCM
from causalgp.tables.panel import Panel

METHODS = ("causalgp", "constant VAR", "sliding window")
MOST_ORIGINS = 1000
_MOST_LAGS = 12
_GROWTH = 2 ** (1 / 3)  # of the rows, after which the links are searched for again: three times in all
_DRAWS = 500  # of a forecast. Their chance error adds under 0.1% to a root mean squared error


def backtest(
    model: SCM,
    settings: Settings,
    steps: int,
    origins: int,
    window: int | None,
    progress: bool | Progress | None,
    n_jobs: int | None,
) -> pd.DataFrame:
    """Root mean squared errors by variable and step, and the share of outcomes inside the 95% band.

    At each origin the curves, their smoothness, the noise and the window are fitted to the rows up to it. The
    links may come from an earlier origin.
    """
    steps, panel, report = check_steps(steps), model.panel, progress_for(progress)
    if not isinstance(origins, Integral) or not 1 <= origins <= MOST_ORIGINS:
        raise InputError(f"origins is {origins!r}. Give a whole number from 1 to {MOST_ORIGINS:,}.")
    if window is not None and (not isinstance(window, Integral) or window < LEAST_ROWS):
        raise InputError(f"window is {window!r}. Give a number of rows, {LEAST_ROWS} or more.")
    check_n_jobs(n_jobs)
    rows = _origins(panel, steps, origins).tolist()
    workers = local_workers(n_jobs, report, [panel.values.size], len(rows))
    starts = list(accumulate(rows, lambda searched, row: row if row > _GROWTH * searched else searched))
    tester, distinct = _Tester(panel, settings, steps, window), sorted(set(starts))
    with one_thread():
        searches = dict(zip(distinct, workers.map(tester.search, [(row,) for row in distinct])))
        jobs = [(row, *searches[start]) for row, start in zip(rows, starts)]
        errors, inside = zip(*workers.map(tester.errors, jobs, "Backtesting"))
    index = pd.MultiIndex.from_product(
        [rows, range(1, steps + 1), panel.names], names=["row", "step", "variable"]
    )
    cases = pd.DataFrame(np.reshape(errors, (-1, len(METHODS))) ** 2, index, METHODS)
    groups = cases.assign(coverage=np.ravel(inside)).groupby(["variable", "step"])
    table = groups.mean().assign(forecasts=groups.coverage.count()).loc[list(panel.names)]
    return table.assign(**{method: np.sqrt(table[method]) for method in METHODS})


@dataclass(frozen=True)
class _Tester:
    panel: Panel
    settings: Settings
    steps: int
    window: int | None

    def search(self, row: int) -> tuple[SCM, Chosen]:
        past = _until(self.panel, row)
        search, chosen = search_panel(past, self.settings, ALONE)
        return search.annotated(finish(past, self.settings, chosen)), chosen

    def errors(self, row: int, model: SCM, chosen: Chosen) -> tuple[np.ndarray, np.ndarray]:
        """By step, series and method; and by step and series, whether the band held the outcome."""
        past, truth, steps = _until(self.panel, row), _following(self.panel, row, self.steps), self.steps
        if row >= len(model.steps) and chosen.design.offsets:  # hidden parts must be traced to the new rows
            model = refitted(model, self.settings, past).model
        elif row >= len(model.steps):
            model = carried_on(chosen, self.settings, past)
        ahead = forecast(model, steps, draws=_DRAWS)
        mean, lower, upper = ahead.to_numpy().reshape(steps, -1, 3).transpose(2, 0, 1)
        rival = Autoregression(past, self.settings.lags)
        recent = rival.forecast(steps, self.window or rival.best_window())
        errors = np.stack([mean, rival.forecast(steps), recent], axis=-1) - truth[..., None]
        return errors, np.where(np.isnan(truth), np.nan, (lower <= truth) & (truth <= upper))


def _origins(panel: Panel, steps: int, count: int) -> np.ndarray:
    """Rows spread over the second half, from where every series has shown enough of itself."""
    grid, present = panel.timeline.steps, ~np.isnan(panel.values)
    varied = np.fmax.accumulate(panel.values) > np.fmin.accumulate(panel.values)
    ready = varied & (np.cumsum(present, axis=0) > 2 * LEAST_ROWS)
    late = (np.arange(len(grid)) >= len(grid) // 2) & (grid + steps <= grid[-1])
    rows, shown = np.flatnonzero(ready.all(axis=1) & late), ready[late].any(axis=0)
    if shown.any() and not shown.all():
        raise InputError(
            f"{panel.names[shown.argmin()]!r} first varies, or has {2 * LEAST_ROWS} values, too late to test "
            f"forecasts of {steps} steps. Leave it out, or leave out the last rows."
        )
    if not len(rows):
        raise InputError(
            f"The record is too short to test forecasts of {steps} steps: they start after its first half, "
            f"once every series has varied and has {2 * LEAST_ROWS} values. Give fewer steps or more rows."
        )
    return np.unique(rows[np.linspace(len(rows) - 1, 0, count).astype(int)])


def _until(panel: Panel, row: int) -> Panel:
    timeline, kept = panel.timeline, slice(row + 1)
    timeline = replace(timeline, index=timeline.index[kept], steps=timeline.steps[kept])
    return replace(panel, values=panel.values[kept], timeline=timeline)


def _following(panel: Panel, row: int, steps: int) -> np.ndarray:
    grid = panel.timeline.steps
    later = slice(row + 1, row + 1 + steps)
    return pd.DataFrame(panel.values[later], grid[later] - grid[row]).reindex(range(1, steps + 1)).to_numpy()


def _solved(gram: np.ndarray, crossed: np.ndarray) -> np.ndarray:
    """Least squares from sums of products, in standard units. The ridge stands in for a pseudo-inverse."""
    return np.linalg.solve(gram + 1e-8 * np.eye(gram.shape[-1]), crossed)


class Autoregression:
    """A VAR by least squares on the complete rows. Unless it is given, its lag order is chosen by BIC."""

    def __init__(self, panel: Panel, lags: int | str) -> None:
        self._centre, self._unit = np.nanmean(panel.values, axis=0), np.nanstd(panel.values, axis=0)
        self._size = size = len(panel.names)
        values = (panel.values - self._centre) / self._unit
        most = lags if isinstance(lags, int) else min(_MOST_LAGS, max(1, len(values) // (10 * size)))
        places = most + panel.timeline.steps[:, None] - np.arange(most + 1)  # of each row and its lags
        grid = np.full((places[-1, 0] + 1, size), np.nan)
        grid[places[:, 0]] = values
        lagged = grid[places]
        self._values = values
        self._causes = np.column_stack([np.ones(len(values)), lagged[:, 1:].reshape(len(values), -1)])
        self._whole = np.cumsum(np.isnan(lagged.sum(axis=2)), axis=1) == 0  # no blank up to each lag
        self._lags = most if isinstance(lags, int) else min(range(1, most + 1), key=self._bic(most))
        self._recent = pd.DataFrame(values).ffill().fillna(0).to_numpy()[::-1][: self._lags]

    def _complete(self, lags: int) -> tuple[np.ndarray, np.ndarray]:
        rows = self._whole[:, lags]
        return self._causes[rows, : 1 + lags * self._size], self._values[rows]

    def _bic(self, most: int) -> Callable[[int], float]:
        """The criterion of each order, on the rows that the longest usable one has."""
        while most > 1 and 2 * self._whole[:, most].sum() < self._whole[:, 1].sum():
            most -= 1
        causes, values = self._complete(most)
        gram, crossed, squares = causes.T @ causes, causes.T @ values, values.T @ values

        def criterion(lags: int) -> float:
            if lags > most or not len(values):
                return np.inf
            used = slice(1 + lags * self._size)
            left = squares - crossed[used].T @ _solved(gram[used, used], crossed[used])
            volume = np.linalg.slogdet(left + 1e-9 * np.eye(self._size))[1]
            return len(values) * volume + np.log(len(values)) * lags * self._size**2

        return criterion

    def best_window(self) -> int:
        """The window with the least one-step error so far, among doublings up to half of the rows."""
        causes, values = self._complete(self._lags)
        windows, half = [max(25, 3 * causes.shape[1])], len(values) // 2
        while 2 * windows[-1] <= half:
            windows.append(2 * windows[-1])
        if len(windows) == 1:
            return windows[0]
        table, width, errors = np.hstack([causes, values]), causes.shape[1], np.zeros(len(windows))
        for row in np.unique(np.linspace(half, len(values) - 5, 60).astype(int)).tolist():
            # Each window's sums of products are those of the last, and of the rows by which it is longer.
            further = (table[row - window : row - shorter] for shorter, window in pairwise([0, *windows]))
            sums = np.cumsum([rows[:, :width].T @ rows for rows in further], axis=0)
            weights, coming = _solved(sums[..., :width], sums[..., width:]), slice(row, row + 5)
            errors += ((values[coming] - causes[coming] @ weights) ** 2).sum(axis=(1, 2))
        return windows[errors.argmin()]

    def forecast(self, steps: int, window: int | None = None) -> np.ndarray:
        """One row a step, from a fit to the last `window` complete rows, or to all."""
        causes, values = (each[-(window or 0) :] for each in self._complete(self._lags))
        weights, recent, rows = np.linalg.lstsq(causes, values)[0], self._recent.ravel(), []
        for _ in range(steps):
            rows.append((weights[0] + recent @ weights[1:]).clip(-1e9, 1e9))
            recent = np.concatenate([rows[-1], recent])[: len(recent)]
        return self._centre + self._unit * np.array(rows)
