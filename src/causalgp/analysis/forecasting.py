"""Forecasts, by simulation."""

import pandas as pd

from causalgp.analysis.bands import bands, check_steps, draws_for
from causalgp.scm.model import SCM
from causalgp.scm.simulation import Action, Simulation


def forecast(model: SCM, steps: int, level: float = 0.95, draws: int | None = None) -> pd.DataFrame:
    steps = check_steps(steps)
    simulation = Simulation(model, model.step_at(None), draws or draws_for(model, steps), model.seed)
    return bands(model, simulation.readings([Action()] * steps), model.panel.timeline.after(-1, steps), level)
