"""Whose shocks make each series hard to predict: variance decompositions, and connectedness over time."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from causalgp.analysis.bands import BAND, band_columns, check_level, check_steps, summarised
from causalgp.scm.draws import stream
from causalgp.scm.linearised import hidden_loadings, slope_draws
from causalgp.scm.model import SCM
from causalgp.scm.simulation import Action, Simulation
from causalgp.scm.unoriented import Reading, unoriented_edges

_WORK = 6e9  # multiplications that one answer should stay within
_MEMORY = 4e6  # coefficients that are held at once
_FINE, _ROUGH = (100, 128), (40, 64)  # posterior draws, and runs of each, where shares are simulated
_BURN_IN = 5  # steps in which a nonlinear model leaves the state that it happened to be in
_NEGLIGIBLE = 0.01  # of the largest response


def variance_decomposition(
    model: SCM, steps: int, at: object, level: float, rough: bool = False
) -> pd.DataFrame:
    steps, level, times = check_steps(steps), check_level(level), np.array([model.step_at(at)])
    if _bends(model):
        shares = _simulated_shares(model, int(times[0]), steps, *(_ROUGH if rough else _FINE))
    else:
        shares = next(
            _exact_shares(model, times, steps, int(np.clip(_WORK / _cost(model, steps), 100, 1000)))
        )[0]
    values = summarised(shares, level).transpose(0, 2, 1).reshape(len(model.names), -1)
    columns = pd.MultiIndex.from_product([BAND, source_names(model)], names=[None, "source"])
    return pd.DataFrame(values, pd.Index(model.names, name="series"), columns)


def connectedness(model: SCM, steps: int, level: float, rough: bool = False) -> pd.DataFrame:
    """Diebold and Yilmaz's (2012) indices, from the strengths and noise levels of each time."""
    steps, level, size = check_steps(steps), check_level(level), len(model.names)
    if _bends(model):
        times = _knots(model, 12)
        chunks: Iterator[np.ndarray] = (
            _simulated_shares(model, time, steps, *_ROUGH)[None] for time in times.tolist()
        )
    else:
        runs, (most_times, most_draws) = _WORK / _cost(model, steps), (50, 80) if rough else (300, 200)
        times = _knots(model, int(np.clip(runs / most_draws, 12, most_times)))
        chunks = _exact_shares(model, times, steps, int(np.clip(runs / len(times), 40, most_draws)))
    rows = []
    for shares in chunks:
        across = shares[:, :, :size] * (1 - np.eye(size))[..., None] / size
        directed = np.stack([across.sum(axis=1), across.sum(axis=2)], axis=2).reshape(
            len(across), 2 * size, -1
        )
        indices = np.concatenate([across.sum(axis=(1, 2))[:, None], directed], axis=1)
        rows.append(summarised(indices, level).reshape(len(across), -1))
    values = np.transpose([np.interp(model.steps, times, column) for column in np.vstack(rows).T])
    labels = ["total", *(f"{name} {way} others" for name in model.names for way in ("to", "from"))]
    return pd.DataFrame(values, model.panel.timeline.index, band_columns(labels).rename([None, None]))


def source_names(model: SCM) -> list[str]:
    """Each series' own shocks, each hidden cause and, if there is any, the noise in the readings."""
    noisy = any(equation.sensor for equation in model.equations.values())
    return [*model.names, *model.hidden_names, *[model.label("sensor noise")] * noisy]


def memory(model: SCM, step: int, most: int, source: str | None = None) -> int:
    """The steps within which the responses to shocks at that time die out, by the average slopes."""
    column = (
        slice(None) if source is None else slice(model.names.index(source), model.names.index(source) + 1)
    )
    responses = next(_responses(model, np.array([step]), most, 8))
    sizes = np.array([np.abs(np.median(each[0, :, :, column], axis=0)).max(axis=1) for each in responses])
    peaks = sizes.max(axis=0)
    felt = (sizes > _NEGLIGIBLE * np.maximum(peaks, 0.1 * peaks.max())).any(axis=1)
    return int(np.flatnonzero(felt).max(initial=0)) + 1


def _bends(model: SCM) -> bool:
    return any(equation.bends for equation in model.equations.values())


def _cost(model: SCM, steps: int) -> float:
    """Of one draw at one time. A small product of matrices costs more than its arithmetic."""
    return steps * ((len(model.names) + len(model.hidden)) ** 3 * min(model.longest_lag + 1, steps) + 4000)


def _knots(model: SCM, count: int) -> np.ndarray:
    """Even steps through the record and, if they are few, those on both sides of each jump."""
    even = model.steps[np.linspace(0, len(model.steps) - 1, count).astype(int)]
    jumps = np.unique([s for e in model.equations.values() for t in e.listed for s in e.mechanism.jumps(t)])
    return np.union1d(even, np.r_[jumps - 1, jumps] if len(jumps) < count else even).astype(int)


def _responses(model: SCM, times: np.ndarray, steps: int, count: int) -> Iterator[Iterator[np.ndarray]]:
    """For each chunk of times and each step: (times, draws, series, sources), to shocks of typical size."""
    size, hidden = len(model.names), np.arange(len(model.hidden)) + len(model.names)
    total, longest = size + len(hidden), max(min(model.longest_lag, steps - 1), 1)
    draws = {name: slope_draws(model, name, count) for name in model.names}
    noise = np.ones((len(times), 1, 1, total), np.float32)
    noise[:, 0, 0, :size] = np.column_stack([_noise_near(model, name, times) for name in model.names])
    idle = np.pad(model.panel.idle_at(times), ((0, 0), (0, len(hidden))))[:, None, :, None]
    noise *= ~idle.swapaxes(2, 3)
    chunks = min(int(len(times) * count * (longest + 1) * total**2 / _MEMORY) + 1, len(times))
    for part in np.array_split(np.arange(len(times)), chunks):
        # The last axes are the effect, the lag and the cause.
        weights = np.zeros((len(part), count, total, longest + 1, total), np.float32)
        for row, name in enumerate(model.names):
            columns, lags = model.places(name)
            near = lags <= longest
            weights[:, :, row, lags[near], columns[near]] = draws[name](times[part])[:, near].swapaxes(1, 2)
        weights[:, :, :size, :2, size:] = hidden_loadings(model).swapaxes(0, 1)
        weights[:, :, hidden, 1, hidden] = [cause.persistence for cause in model.hidden]
        weights *= ~idle[part, ..., None]
        mixing = np.linalg.inv(np.eye(total, dtype=np.float32) - weights[:, :, :, 0])
        lagged = mixing @ weights[:, :, :, 1:].reshape(len(part), count, total, -1)
        yield islice(_recursion(_reoriented(model, mixing * noise[part]), lagged), steps)


def _noise_near(model: SCM, name: str, times: np.ndarray) -> np.ndarray:
    """The noise level at one time or, of several, over the rows nearest to each."""
    equation = model.equations[name]
    if equation.likelihood != "gaussian":  # its slopes are averaged over the record, so its noise must be
        return np.full(len(times), np.nanstd(equation.residual))
    if len(times) == 1:
        return model.noise_sd(name, times)
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, model.steps)
    totals = np.bincount(nearest, model.noise_sd(name, model.steps) ** 2, len(times))
    counts = np.bincount(nearest, minlength=len(times))
    return np.where(counts, np.sqrt(totals / counts.clip(1)), model.noise_sd(name, times))


def _recursion(impact: np.ndarray, lagged: np.ndarray) -> Iterator[np.ndarray]:
    """The moving-average form of a VAR (Lütkepohl, 2005, section 2.1.2)."""
    response, recent = impact, impact[..., :0, :]
    while True:
        yield response
        recent = np.concatenate([response, recent], axis=-2)[..., : lagged.shape[-1], :]
        response = (lagged[..., : recent.shape[-2]] @ recent).clip(-1e15, 1e15)


def _reoriented(model: SCM, impact: np.ndarray) -> np.ndarray:
    """Turn each guessed same-time edge round in some draws, by a rotation that keeps the noise's covariance.

    Under a hidden cause neither end owns what they share, so each gets it in half of those draws.
    """
    for edge in unoriented_edges(model, int(model.steps[-1])):
        rng = stream(model, model.seed, edge.effect, 4, model.structure.order.index(edge.cause))
        chance = edge.chances[Reading.REVERSED] + edge.chances[Reading.HIDDEN] / 2
        turned = rng.permutation(impact.shape[1]) + 0.5 < chance * impact.shape[1]
        cause, effect = map(model.names.index, edge.edge)
        angle = (np.arctan2(impact[:, :, effect, cause], impact[:, :, effect, effect]) * turned)[..., None]
        first, second = impact[..., cause].copy(), impact[..., effect].copy()
        impact[..., cause] = np.cos(angle) * first - np.sin(angle) * second
        impact[..., effect] = np.sin(angle) * first + np.cos(angle) * second
    return impact


def _exact_shares(model: SCM, times: np.ndarray, steps: int, count: int) -> Iterator[np.ndarray]:
    """(times, series, sources, draws), in chunks of times."""
    for responses in _responses(model, times, steps, count):
        variances = next(responses) ** 2
        for response in responses:
            variances += response**2
        yield _as_shares(model, np.moveaxis(variances[:, :, : len(model.names)], 1, -1))


def _simulated_shares(model: SCM, time: int, steps: int, count: int, layers: int) -> np.ndarray:
    """(series, sources, draws): Sobol's total effects by Jansen's (1999) estimator, scaled to add up to 1.

    A source's effect is half the mean squared change when its shocks alone are drawn again. In a linear
    model that is its part of the forecast error's variance.
    """
    simulation = Simulation(model, time - 1, count, model.seed, layers=layers, frozen=True)

    def last(redrawn: int | None) -> np.ndarray:
        actions = [Action()] * _BURN_IN + [Action(redrawn=redrawn)] * steps
        return deque(simulation.true_values(actions), maxlen=1)[0] / model.units[:, None, None]

    usual, sources = last(None), range(len(model.names) + len(model.hidden))
    return _as_shares(model, np.stack([((last(j) - usual) ** 2).mean(axis=1) / 2 for j in sources], axis=1))


def _as_shares(model: SCM, variances: np.ndarray) -> np.ndarray:
    """From (..., series, sources, draws), with the sensors as one more source."""
    sensors = np.array([model.equations[name].sensor for name in model.names])[:, None, None]
    if sensors.any():
        variances = np.concatenate([variances, sensors + 0 * variances[..., :1, :]], axis=-2)
    variances = variances + 1e-30 * np.eye(*variances.shape[-3:-1])[..., None]
    return variances / variances.sum(axis=-2, keepdims=True)
