"""CPU seconds of the public features, in Python and from the command line, on a small and a large input.

uv run python benchmarks/features.py [small] [large]

All data are simulated. `scale.py` and `suggestions.py` follow discovery and studies to greater sizes.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from suggestions import filled
from systems import network

import causalgp as cg


class Size(NamedTuple):
    series: int
    rows: int
    steps: int  # ahead
    file_rows: int
    subjects: int
    trials: int
    covariates: int


SIZES = {"small": Size(4, 500, 10, 1000, 4, 15, 3), "large": Size(12, 3000, 200, 1_000_000, 16, 100, 25)}


def cpu():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class Stopwatch(dict):
    def __call__(self, work, function, *arguments, **options):
        start = cpu()
        result = function(*arguments, **options)
        self[work] = cpu() - start
        return result

    def command(self, work, *arguments):
        line = [Path(sys.executable).with_name("causalgp"), *work.split(), *map(str, arguments)]
        self(f"causalgp {work}", subprocess.run, line, check=True, capture_output=True)


def chain(rows, series, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, series))
    values[1:, 1:] += 0.6 * values[:-1, :-1]
    times = pd.date_range("2020-01-01", periods=rows, freq="min", name="time")
    return pd.DataFrame(values, times).add_prefix("x")


def reading(timed, size, folder):
    path, table = folder / "log.csv", chain(size.file_rows, 5)
    table.to_csv(path)
    timed("read_table, 17 digits", cg.read_table, path)
    table.round(3).to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    timed("read_table, German spelling", cg.read_table, path)
    table[: size.file_rows // 5].round(3).melt(var_name="sensor", ignore_index=False).to_csv(path)
    timed("read_table, long table", cg.read_table, path)


def one_record(timed, size, folder):
    system = network(7, size.series, size.rows + 20)
    data, new, steps = system.data[:-20], system.data[-20:], size.steps
    cause, effect, lag = min(system.cross_edges)
    early, late = (0, size.rows // 3), (size.rows // 2, size.rows - 1)
    found = timed("discover", cg.discover, data, progress=False)
    timed("discover, nonlinear", cg.discover, data, model="nonlinear", progress=False)
    for table in ("edges", "links", "changes"):
        timed(table, getattr, found, table)
    for method, *arguments in (
        ("coefficient", cause, effect, lag),
        ("periods",),
        ("compare", early, late),
        ("forecast", steps),
        ("what_if", {cause: 1.0}, steps),
        ("impulse_response", cause, None, steps),
        ("step_response", cause, None, steps),
        ("compare_responses", cause, size.rows // 3),
        ("variance_decomposition",),
        ("connectedness",),
        ("historical_decomposition", effect),
        ("anomalies",),
        ("explain", effect),
        ("update", new),
        ("backtest", 10, 20, None, False),
        ("cross_validate", {"true": list(system.coefficients), "none": []}),
        ("to_networkx",),
        ("to_xarray",),
        ("save", folder / "model.nc"),
    ):
        timed(method, getattr(found, method), *arguments)
    timed("load", cg.load, folder / "model.nc")
    timed("report on a discovery", cg.report, found, folder / "report.html")
    lever = {cause: cg.Lever(*data[cause].quantile([0.1, 0.9]))}
    timed(
        "Study.from_discovery and best",
        lambda: cg.Study.from_discovery(found, effect, lever, horizon=3).best(),
    )
    data.to_csv(folder / "record.csv", index=False)
    timed.command("discover", folder / "record.csv", "--out", folder / "out")
    timed.command("forecast", folder / "model.nc", "--steps", steps)
    timed.command("respond", folder / "model.nc", cause)
    timed.command("explain", folder / "model.nc")


def subjects(timed, size, folder):
    data = pd.concat(chain(300, 5, seed).assign(subject=seed) for seed in range(size.subjects))
    found = timed("discover, subjects", cg.discover, data, group="subject", n_jobs=1, progress=False)
    timed("save, subjects", found.save, folder / "group.nc")
    timed("load, subjects", cg.load, folder / "group.nc")
    timed("report on subjects", cg.report, found, folder / "group.html")


def effects(timed, size, folder):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(750, size.covariates))).add_prefix("c")
    graph = f"{{{', '.join(data)}}} -> drug; {{{', '.join(data)}, drug}} -> pain"
    data["drug"] = (data.c0 + rng.logistic(size=750) > 0).astype(int)
    data["pain"] = np.sin(data.c0) + data.c1 - data.drug + rng.normal(size=750)
    timed("effect", cg.effect, graph, data, "pain", {"drug": 1}, versus={"drug": 0})
    data.to_csv(folder / "patients.csv", index=False)
    question = "--target", "pain", "--do", "drug=1", "--versus", "drug=0"
    timed.command("effect", folder / "patients.csv", "--graph", graph, *question)


def studies(timed, size, folder):
    study = filled("plain", size.trials)
    for method in ("ask", "best", "progress"):
        timed(f"Study.{method}", getattr(study, method))
    timed("Study.curve", study.curve, "x0")
    timed("report on a study", cg.report, study, folder / "study.html")
    levers = [word for i in range(6) for word in ("--lever", f"x{i}=0..1")]
    timed.command("study init", folder / "study", "--target", "y", "--goal", "minimize", *levers)
    for trial in range(1, 1 + size.trials // 5):  # the last round is the one that is shown
        timed.command("study next", folder / "study")
        timed.command("study record", folder / "study", trial, f"y={np.sin(trial):.2f}")
    timed.command("study best", folder / "study")
    timed.command("study report", folder / "study")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(SIZES), metavar="small|large")
    columns = {name: Stopwatch() for name in parser.parse_args().sizes}
    cg.discover(chain(100, 2), progress=False)  # so that the first feature doesn't pay for the imports
    for name, timed in columns.items():
        print(f"{name}: {SIZES[name]}", flush=True)
        for part in (reading, one_record, subjects, effects, studies):
            with TemporaryDirectory() as folder:
                part(timed, SIZES[name], Path(folder))
    print(f"\n| feature | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for work, seconds in pd.DataFrame(columns).iterrows():
        print(f"| {work} | {' | '.join(f'{each:.2f}' for each in seconds)} |")


if __name__ == "__main__":
    main()
