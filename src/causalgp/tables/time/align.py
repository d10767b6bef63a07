"""Bringing series that were stamped separately onto one grid."""

from functools import reduce

import numpy as np
import pandas as pd

from causalgp.tables.options import Options
from causalgp.tables.time.resample import parse_step, resampled, starts
from causalgp.tables.time.steps import DAY, Step, find_step


def on_one_grid(
    parts: list[pd.DataFrame], options: Options, what: str, fewest: float = 0
) -> tuple[list[pd.DataFrame], list[str]]:
    """The parts with stamps that match, and a note if that took resampling.

    The step is the longest among the parts that have at least `fewest` rows.
    """
    if options.resample is not None:
        step = parse_step(options.resample, parts[0].index)
        return [resampled(part, step, options.gathering) for part in parts], []
    found = [find_step(part.index) for part in parts if len(part) >= fewest]
    step = max((step for step, _ in found), key=lambda step: step.length)
    alike = all(regular and each.length == step.length for each, regular in found)
    union = reduce(pd.Index.union, (part.index for part in parts))
    if alike and step.between(union).round(6).min(initial=1) >= 1:
        return parts, []
    if step.unit == "trading day":
        step = Step("wall second", DAY)
    elif alike and step.unit.endswith("second") and step.length < DAY:
        parts = _centred(parts, union, step)
    note = (
        f"The times of the {what} differ, so each is resampled to {step.phrase()} "
        f"by its {options.gathering} value. To choose the step, pass resample= (--resample)."
    )
    return [resampled(part, step, options.gathering) for part in parts], [note]


def _centred(parts: list[pd.DataFrame], stamps: pd.Index, step: Step) -> list[pd.DataFrame]:
    """Move each round of readings to the middle of a step, so that 09:59:58 and 10:00:02 stay together."""
    phases = (stamps - starts(stamps, step)).total_seconds().to_numpy() / step.length
    usual = np.angle(np.exp(2j * np.pi * phases).mean()) / (2 * np.pi)
    shift = pd.Timedelta(microseconds=round((0.5 - usual) * step.length * 1e6))
    return [part.set_axis(part.index + shift) for part in parts]
