"""CPU seconds to read a million rows, to run the command on a small file, and to save 16 subjects.

uv run python benchmarks/files.py
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import causalgp as cg


def cpu():
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def show(work, function, *arguments, **options):
    """Print the median of three runs."""
    seconds = []
    for _ in range(3):
        start = cpu()
        function(*arguments, **options)
        seconds.append(cpu() - start)
    print(f"| {work} | {np.median(seconds):.2f} |", flush=True)


def simulated(rows, series, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, series))
    values[1:, 1:] += 0.6 * values[:-1, :-1]
    times = pd.date_range("2020-01-01", periods=rows, freq="min", name="time")
    return pd.DataFrame(values, times).add_prefix("x")


def main(folder):
    path, long = folder / "log.csv", simulated(1_000_000, 5)
    long.to_csv(path)
    show("read 1,000,000 x 5, 17 digits", cg.read_table, path)
    long.round(3).to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    show("read 1,000,000 x 5, German spelling", cg.read_table, path)
    long[:200_000].round(3).melt(var_name="sensor", ignore_index=False).to_csv(path)
    show("read 1,000,000 rows of a long table", cg.read_table, path)
    simulated(500, 4).to_csv(path)
    command = [Path(sys.executable).with_name("causalgp"), "discover", path, "--out", folder / "out"]
    show("`causalgp discover` on 500 x 4", subprocess.run, command, check=True, capture_output=True)
    subjects = pd.concat(simulated(300, 5, seed).assign(subject=seed) for seed in range(16))
    found = cg.discover(subjects, group="subject", lags=1, n_jobs=1, progress=False)
    show("save 16 subjects of 300 x 5", found.save, folder / "model.nc")
    show("load them", cg.load, folder / "model.nc")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
