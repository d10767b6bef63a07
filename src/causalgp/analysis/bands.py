"""From draws to tables with bands."""

from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np
import pandas as pd

from causalgp.errors import InputError
from causalgp.scm.draws import term_count
from causalgp.scm.model import SCM

MOST_STEPS = 2000
BAND = ("mean", "lower", "upper")
_RUNAWAY = 20  # standard units from the median; a few such unstable paths would own the mean
_WORK = 2e8  # products of a draw, a term and a step, beyond which a simulation takes fewer draws


def check_steps(steps: object, what: str = "steps", most: int = MOST_STEPS) -> int:
    if isinstance(steps, bool) or not isinstance(steps, Integral) or not 1 <= int(steps) <= most:
        raise InputError(
            f"{what} is {steps!r}. Give a whole number from 1 to {most:,}; "
            "to look further, resample the rows to a longer step."
        )
    return int(steps)


def check_level(level: object) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level is {level!r}. Give a share between 0 and 1, such as 0.9.")
    return float(level)


def draws_for(model: SCM, steps: int) -> int:
    """2,000, or as few as 500 for a long run of a large model."""
    work = max(steps, 100) * (term_count(model) + 20 * len(model.names))
    return 500 * int(np.clip(_WORK / work / 500, 1, 4))


def interval(draws: np.ndarray, level: float) -> np.ndarray:
    """The lower and upper end over the last axis, in a new last axis."""
    return ends(np.sort(draws, axis=-1), level)


def ends(ranked: np.ndarray, level: float) -> np.ndarray:
    """`interval` of sorted draws."""
    beyond = int(ranked.shape[-1] * (1 - level) / 2 - 1e-9)
    return ranked[..., [beyond, -1 - beyond]]


def summarised(draws: np.ndarray, level: float) -> np.ndarray:
    """The mean and the interval over the last axis, in its place."""
    return np.concatenate([draws.mean(axis=-1, keepdims=True), interval(draws, level)], axis=-1)


def bands(model: SCM, paths: Iterable[np.ndarray], index: pd.Index, level: float = 0.95) -> pd.DataFrame:
    """Each series' mean and band, from (series, draws) for each row."""
    reach, rows, level = _RUNAWAY * model.units[:, None], [], check_level(level)
    for draws in paths:
        ranked = np.sort(draws, axis=1)
        middle = ranked[:, ranked.shape[1] // 2, None]
        tame = (np.abs(ranked[:, [0, -1]] - middle) <= reach).all() or np.abs(ranked - middle) <= reach
        rows.append(np.column_stack([ranked.mean(axis=1, where=tame), ends(ranked, level)]).ravel())
    return pd.DataFrame(np.array(rows), index, band_columns(model.names))


def band_columns(names: Iterable[str]) -> pd.MultiIndex:
    return pd.MultiIndex.from_product([list(names), BAND], names=["variable", None])
