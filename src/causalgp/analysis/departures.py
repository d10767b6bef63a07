"""Rows after the record, against the model: their noise level, and mechanisms that have changed in them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from causalgp.scm.terms import Term
from causalgp.scm.unrolled import Unrolled, chunks

SURE = 5.0  # standard errors; the scan tries every row and every listed term
_CLIPPED = 3.0  # standard deviations, so that one shock can't pass for a change
_FEWEST = 5  # rows


class Departure(NamedTuple):
    """A lasting change in one equation, in standard units."""

    row: int  # of the unrolled system, from which it holds
    cause: str | None  # whose strength changed; None for the level
    size: float
    score: float  # in standard errors
    shift: np.ndarray  # what it adds on each row


def against_model(system: Unrolled, name: str, shocks: np.ndarray) -> tuple[np.ndarray, Departure | None]:
    """The spread that one series' shocks should have, and the clearest change after the record, if any."""
    model, column = system.model, system.model.names.index(name)
    equation, sd = model.equations[name], system.noise_sd[:, column].copy()
    rows = np.flatnonzero((system.steps > model.steps[-1]) & ~np.isnan(system.readings[:, column]))
    if equation.likelihood != "gaussian" or model.two_valued(name) or not len(rows):
        return sd, None
    steps, parts = system.steps[rows], chunks(len(rows))
    causes = system.causes(name, system.values)[rows] * model.acting(name, steps)
    doubt = np.vstack([equation.mechanism.evaluate(steps[part], causes[part]).cov_factor for part in parts])
    # A cause that is blank, and was filled in, may be off by as much as its own spread.
    blanks = (system.parts(name)[0][..., 0] ** 2 * system.causes(name, system.blank)).sum(axis=1)
    usual = np.maximum(sd[rows], np.median(model.noise_sd(name, model.steps)))
    noise = np.sqrt(usual**2 + blanks[rows])
    listed: dict[Term | None, np.ndarray] = {
        term: causes[:, equation.mechanism.terms.index(term)] for term in equation.listed
    }
    found, left = _scan(shocks[rows], noise, doubt, {None: np.ones(len(rows)), **listed}), shocks[rows]
    if found:
        shift = np.zeros(len(sd))
        shift[rows] = found.shift
        found, left = found._replace(row=int(rows[found.row]), shift=shift), left - found.shift
    if np.isfinite(equation.memory):  # the noise level moves, so follow it by the rows before each
        sizes = np.append(usual[0], 1.25 * np.minimum(np.abs(left), 5 * usual)[:-1])
        noise = np.maximum(noise, pd.Series(sizes).ewm(com=equation.memory, adjust=False).mean())
    sd[rows] = np.sqrt(noise**2 + (doubt**2).sum(axis=1))
    return sd, found


def _scan(
    shocks: np.ndarray, sd: np.ndarray, doubt: np.ndarray, regressors: dict[Term | None, np.ndarray]
) -> Departure | None:
    """A score test of each regressor from each row on, which allows for the model's own `doubt`."""

    def onwards(values: np.ndarray) -> np.ndarray:
        return np.cumsum(values[::-1], axis=0)[::-1]

    z, counts = (shocks / sd).clip(-_CLIPPED, _CLIPPED), np.arange(len(shocks), 0, -1)
    best: tuple[float, int, Term | None] = (0.0, 0, None)
    for term, values in regressors.items():
        x = values.clip(*np.quantile(values, [0.02, 0.98]))
        total, squares = onwards(z * x), onwards(x**2) + 1e-12
        spread = ((onwards(z**2) - total**2 / squares) / counts).clip(1)
        variance = spread * squares + (onwards(doubt * (x / sd)[:, None]) ** 2).sum(axis=1)
        # After a shift of the level, the series' own lags are shifted too, and must not take the blame.
        scores = np.abs(total) / np.sqrt(variance) * (counts >= _FEWEST) * (0.95 if term else 1)
        if scores.max() > best[0]:
            best = (
                float(scores.max()),
                int(np.argmax(total**2 / (spread * squares) * (counts >= _FEWEST))),
                term,
            )
    score, row, term = best
    if score < SURE:
        return None
    design = (
        np.column_stack([regressors[term], *[regressors[None]] * bool(term)])
        * (counts <= counts[row])[:, None]
    )
    sizes = np.linalg.lstsq(design / sd[:, None], shocks / sd)[0]
    return Departure(row, term.cause if term else None, float(sizes[0]), score, design @ sizes)
