"""The state from which a simulation starts."""

import numpy as np
import pandas as pd

from causalgp.scm.latent import Smoother
from causalgp.scm.model import SCM
from causalgp.scm.unrolled import Unrolled, on_steps

LONGEST_LEAD = 1000  # steps over which blanks before the start are simulated
_SMOOTHED = 40  # steps, beyond the longest lag, that tell the hidden causes and the true values
_MOST_DRAWS = 400  # of those; more are reused


def starting_state(
    model: SCM, known: int, rng: np.random.Generator, count: int, quiet: bool
) -> tuple[int, np.ndarray, dict[int, dict[str, float]]]:
    """The latest stretch, up to the step `known`, on which every series is known or has been estimated.

    Returns its last step, its values as (steps, series and hidden causes, draws) in standard units, and
    what the record holds of each later step. Without hidden causes or noisy sensors, it is the last stretch
    in which no listed lag meets a blank. If there is none, a blank may be any value in the record, or
    their mean if `quiet`.
    """
    length, needed = max(model.longest_lag, 1), model.longest_listed_lag
    if model.latent and known >= 0:
        system = Unrolled(model, model.panel, np.arange(known - length - _SMOOTHED, known) + 1)
        sources = Smoother(system).sources(rng, min(count, _MOST_DRAWS))
        state = np.concatenate([system.values[..., None] - sources.errors, sources.hidden], axis=1)
        return known, state[-length:, :, np.arange(count) % state.shape[2]], {}
    steps = np.arange(known - LONGEST_LEAD - length, known) + 1
    centres = [model.scales[name][0] for name in model.names]
    values = np.where(model.panel.idle_at(steps), centres, on_steps(model.panel, steps))
    blanks = np.concatenate([[0], np.cumsum(np.isnan(values).any(axis=1))])
    whole = np.flatnonzero(blanks[length:] == blanks[length - needed : len(blanks) - needed]) + length
    stop = whole[-1] if len(whole) else int(np.clip(needed - steps[0], length, len(steps)))
    recent = model.standard(pd.DataFrame(values[:stop]).ffill().to_numpy()[-length:])
    state = np.pad(recent, ((0, 0), (0, len(model.hidden))))[..., None].repeat(count, axis=2)
    for column in np.flatnonzero(np.isnan(recent).any(axis=0)):
        record = model.standard(model.panel.values)[:, column]
        record = record[~np.isnan(record)]
        state[np.isnan(recent[:, column]), column] = record.mean() if quiet else rng.choice(record, count)
    seen = {
        step: {name: value for name, value in zip(model.names, row) if not np.isnan(value)}
        for step, row in zip(steps[stop:].tolist(), values[stop:])
    }
    return int(steps[stop - 1]), state, seen
