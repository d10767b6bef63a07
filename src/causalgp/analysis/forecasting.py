"""Forecasts and impulse responses, by simulation."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral, Real

import numpy as np
import pandas as pd

from causalgp.errors import InputError
from causalgp.scm.drivers import as_columns, states
from causalgp.scm.model import SCM
from causalgp.scm.simulation import Action, Draws, Simulation, is_linear
from causalgp.scm.unoriented import unoriented_edges

MOST_STEPS = 2000
DRAWS = 2000
_RUNAWAY = 20  # standard units from the median; a few such unstable paths would own the mean
BAND = ("mean", "lower", "upper")


def check_steps(steps: object, what: str = "steps", most: int = MOST_STEPS) -> int:
    if isinstance(steps, bool) or not isinstance(steps, Integral) or not 1 <= int(steps) <= most:
        raise InputError(
            f"{what} is {steps!r}. Give a whole number from 1 to {most:,}; "
            "to look further, resample the rows to a longer step."
        )
    return int(steps)


def forecast(model: SCM, steps: int) -> pd.DataFrame:
    steps = check_steps(steps)
    paths = Simulation(model, model.step_at(None), DRAWS, model.seed).run([Action()] * steps)
    return bands(model, paths, model.panel.timeline.after(-1, steps))


def impulse_response(model: SCM, cause: object, at: object, steps: int, size: float | None) -> pd.DataFrame:
    cause, step, rest = (
        model.name(cause, "the impulse"),
        model.step_at(at),
        [Action()] * (check_steps(steps) - 1),
    )
    if size is not None and not (isinstance(size, Real) and np.isfinite(size)):
        raise InputError(f"size is {size!r}. Give a finite number, in the units of {cause!r}.")
    if cause in model.panel.drivers:
        low, high = states(model, cause)
        usual, without = high - low, Action(held={cause: low})
        shocked = Action(
            held=as_columns(model, cause, low + (usual if size is None else size), "the impulse")
        )
    else:
        usual, without = model.scales[cause][1] * np.nanstd(model.equations[cause].residual), Action()
        shocked = Action(pushed={cause: usual if size is None else size})
    unit = usual if size is None else 1.0
    changes = differences(model, step - 1, [shocked, *rest], [without, *rest], frozen=True)
    response = bands(model, changes, pd.RangeIndex(steps, name="step")) / unit
    response.attrs["notes"] = direction_notes(model, step, [cause])
    return response


def differences(
    model: SCM, start: int, actions: Sequence[Action], others: Sequence[Action], frozen: bool = False
) -> Iterator[Draws]:
    """In each posterior draw, the expected path under `actions` less that under `others`."""
    count, layers = (DRAWS, 1) if is_linear(model) else (400, 12)
    simulation = Simulation(model, start, count, model.seed, layers=layers, frozen=frozen)
    for these, those in zip(simulation.expected(actions), simulation.expected(others)):
        yield {name: these[name] - those[name] for name in these}


def direction_notes(model: SCM, step: int, moved: Sequence[str]) -> list[str]:
    """A sentence for each unsettled edge that widens the answer when these series are moved."""
    doubts = [
        doubt for doubt in unoriented_edges(model, step) if doubt.cause in moved or doubt.effect in moved
    ]
    return [f"{doubt} The band covers each case." for doubt in doubts]


def bands(model: SCM, paths: Iterable[Draws], index: pd.Index) -> pd.DataFrame:
    """Each series' mean and 95% band, one row a step."""
    rows = [
        np.concatenate([_band(draws[name], model.scales[name][1]) for name in model.names]) for draws in paths
    ]
    return pd.DataFrame(
        rows, index, pd.MultiIndex.from_product([model.names, BAND], names=["variable", None])
    )


def _band(values: np.ndarray, unit: float) -> np.ndarray:
    lower, middle, upper = np.quantile(values, [0.025, 0.5, 0.975], method="inverted_cdf")
    return np.array([values[np.abs(values - middle) <= _RUNAWAY * unit].mean(), lower, upper])
