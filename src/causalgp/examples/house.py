"""A simulated house, in which the heating changes what drives the rooms."""

import numpy as np
import pandas as pd

COLUMNS = ["outdoor [°C]", "valve [%]", "living room [°C]", "bedroom [°C]"]


def house(seed: int = 0, days: int = 60) -> pd.DataFrame:
    """Hourly readings from a simulated house in autumn.

    The outdoor air reaches both rooms an hour later, and the living room warms the bedroom within
    the hour. The radiator's valve does nothing until the boiler is lit, two fifths of the way through.
    Draughts from outside into the living room grow with the season. A stove in the living room,
    which nobody logged, is used more and more.
    """
    rng, hours = np.random.default_rng(seed), np.arange(24 * days)
    season = hours / len(hours)
    boiler, draught = 0.03 * (season >= 0.4), 0.2 - 0.1 * np.cos(np.pi * season)
    stove = 0.6 / (1 + np.exp(-12 * (season - 0.7)))
    weather = 12 - 8 * season + 4 * np.sin(2 * np.pi * (hours - 6) / 24)
    shocks = rng.laplace(size=(len(hours), 4)) * [0.7, 7, 0.15, 0.1]
    rows = [np.array([9.0, 50, 17, 16])]
    for t in hours[1:]:
        outdoor, valve, living, bedroom = rows[-1]
        now = shocks[t].copy()
        now[0] += 0.7 * outdoor + 0.3 * weather[t]
        now[1] = np.clip(now[1] + 25 + 0.5 * valve, 0, 100)
        now[2] += 7.5 + 0.5 * living + draught[t] * outdoor + boiler[t] * (valve - 20) + stove[t]
        now[3] += 1 + 0.5 * bedroom + 0.05 * outdoor + 0.35 * now[2]
        rows.append(now)
    index = pd.date_range("2026-10-01", periods=len(hours), freq="h", name="time")
    return pd.DataFrame(rows, index, COLUMNS).round(2)
