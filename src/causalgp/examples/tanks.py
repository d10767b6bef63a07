"""A simulated process line, with one upset."""

import numpy as np
import pandas as pd


def tanks(seed: int = 0, rows: int = 2000) -> pd.DataFrame:
    """Readings, a minute apart, of a feed that passes through a heater and a pipe.

    The steam reaches the tank after three minutes, and 1 kg/h more raises it by 2 °C in the end. The outlet
    follows the tank two minutes later. Sixty rows before the end, the steam surges for one minute.
    """
    values = np.random.default_rng(seed).laplace(size=(rows, 4)) * [0.5, 0.3, 0.1, 0.1]
    values[-60, 0] += 20
    for t in range(3, rows):
        steam, inlet, tank, outlet = values[t - 1]
        heated = 0.8 * tank + 0.4 * values[t - 3, 0] + 0.2 * inlet
        values[t] += [0.6 * steam, 0.9 * inlet, heated, 0.5 * outlet + 0.45 * values[t - 2, 2]]
    index = pd.date_range("2026-03-02", periods=rows, freq="min", name="time")
    columns = ["steam [kg/h]", "inlet [°C]", "tank [°C]", "outlet [°C]"]
    return pd.DataFrame(values + np.array([40, 15, 70, 65]), index, columns).round(2)
