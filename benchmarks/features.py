"""CPU seconds of the public features, in Python and from the command line, on a small and a large input.

uv run python benchmarks/features.py [small] [large] [--only PART ...]

Helper processes are not counted, so run it on one core, as with `taskset -c 0`. All data are simulated.
`scale.py` has the peak memory of the largest fits.
"""

import argparse
import resource
import subprocess
import sys
import time
from operator import attrgetter, methodcaller
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import effects as effect_systems
import numpy as np
import pandas as pd
from suggestions import KINDS, filled, random_problem
from systems import network

import causalgp as cg


class Size(NamedTuple):
    series: int
    rows: int
    steps: int  # ahead
    forecast_steps: int
    file_rows: int
    wide_fit: tuple[int, int]  # series, rows
    long_fit: tuple[int, int]
    subjects: int
    covariates: int  # on 747 rows
    trials: int
    many_trials: int
    levers: int  # of a first ask
    nodes: int  # of a graph


SIZES = {
    "small": Size(4, 500, 10, 10, 1000, (30, 2000), (5, 100_000), 4, 3, 15, 200, 20, 25),
    "large": Size(12, 3000, 200, 2000, 1_000_000, (100, 5000), (5, 1_000_000), 16, 25, 100, 2000, 30, 200),
}


def cpu():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class Stopwatch(dict):
    def __call__(self, work, function, *arguments, **options):
        start = cpu()
        result = function(*arguments, **options)
        self[work] = cpu() - start
        return result

    def members(self, prefix, owner, *calls):
        """A call is the name of an attribute, or that of a method followed by its arguments."""
        for call in calls:
            name, get = (call, attrgetter(call)) if isinstance(call, str) else (call[0], methodcaller(*call))
            self(prefix + name, get, owner)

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
    timed.command("check", path)
    table.round(3).to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    timed("read_table, German spelling", cg.read_table, path)
    table[: size.file_rows // 5].round(3).melt(var_name="sensor", ignore_index=False).to_csv(path)
    timed("read_table, long table", cg.read_table, path)


def one_record(timed, size, folder):
    system = network(7, size.series, size.rows + 20)
    data, new, steps = system.data[:-20], system.data[-20:], size.steps
    cause, effect, _ = edge = min(system.cross_edges)
    early, late = (0, size.rows // 3), (size.rows // 2, size.rows - 1)
    found = timed("discover", cg.discover, data, progress=False)
    curved = timed("discover, nonlinear", cg.discover, data, model="nonlinear", progress=False)
    timed.members(
        "",
        found,
        *("edges", "links", "terms", "orders", "hidden", "sensor_noise", "checks", "changes"),
        *("residuals", "noise_levels"),
        ("edges_at", size.rows // 2),
        ("coefficient", *edge),
        ("confounder", effect),
        ("periods",),
        ("compare", early, late),
        ("forecast", size.forecast_steps),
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
    )
    timed.members("nonlinear ", curved, ("response", *edge), ("forecast", size.forecast_steps))
    timed("load", cg.load, folder / "model.nc")
    timed("report on a discovery", cg.report, found, folder / "report.html")
    timed("plot.graph, saved", lambda: cg.plot.graph(found).save(folder / "graph.png"))
    timed("plot.coefficient, saved", lambda: cg.plot.coefficient(found, *edge).save(folder / "curve.png"))
    lever = {cause: cg.Lever(*data[cause].quantile([0.1, 0.9]))}
    study = timed("Study.from_discovery", cg.Study.from_discovery, found, effect, lever, horizon=3)
    timed.members("from a discovery: ", study, ("best",), ("ask",), ("update", new), ("advance",))
    data.to_csv(folder / "record.csv", index=False)
    timed.command("discover", folder / "record.csv", "--out", folder / "out")
    timed.command("forecast", folder / "model.nc", "--steps", steps)
    timed.command("respond", folder / "model.nc", cause)
    timed.command("explain", folder / "model.nc")


def big_fits(timed, size, folder):
    timed("discover, wide", cg.discover, network(7, *size.wide_fit).data, progress=False)
    timed("discover, long", cg.discover, network(7, *size.long_fit).data, progress=False)


def subjects(timed, size, folder):
    data = pd.concat(chain(300, 5, seed).assign(subject=seed) for seed in range(size.subjects))
    found = timed("discover, subjects", cg.discover, data, group="subject", n_jobs=1, progress=False)
    timed.members(
        "subjects: ",
        found,
        *("links", "edges", "strengths", "subjects", "checks"),
        ("contrast", {subject: subject % 2 for subject in range(size.subjects)}),
        ("save", folder / "group.nc"),
    )
    timed("subjects: load", cg.load, folder / "group.nc")
    timed("subjects: report", cg.report, found, folder / "group.html")


def graphs(timed, size, folder):
    problem = random_problem(size.nodes, 8)
    graph = timed("CausalGraph.parse", cg.CausalGraph.parse, problem.graph.to_dagitty())
    question = problem.target, list(problem.levers)
    timed.members(
        "CausalGraph.",
        graph,
        ("to_dot",),
        ("minimal_sets", *question),
        ("possibly_optimal_sets", *question),
        ("identifiable", *question),
        ("identify", problem.target, graph.parents(problem.target)),
        ("project", problem.levers),
    )


def effects(timed, size, folder):
    rng, rows = np.random.default_rng(0), 747
    data = pd.DataFrame(rng.normal(size=(rows, size.covariates))).add_prefix("c")
    graph = f"{{{', '.join(data)}}} -> x; {{{', '.join(data)}, x}} -> y"
    data["x"] = (data.c0 + rng.logistic(size=rows) > 0).astype(int)
    data["y"] = np.sin(data.c0) + data.c1 - data.x + rng.normal(size=rows)
    timed("effect, measured covariates", cg.effect, graph, data, "y", **effect_systems.CONTRAST)
    data.to_csv(folder / "patients.csv", index=False)
    question = "--target", "y", "--do", "x=1", "--versus", "x=0"
    timed.command("effect", folder / "patients.csv", "--graph", graph, *question)
    treatments = np.array(list("ABCDEFGHIJ"))[pd.qcut(data.c0 + rng.logistic(size=rows), 10, labels=False)]
    timed(
        "effect, ten treatments",
        cg.effect,
        graph,
        data.assign(x=treatments),
        "y",
        {"x": "E"},
        versus={"x": "F"},
    )
    for work, system in {
        "effect, mostly yes/no covariates": effect_systems.many_covariates(False, size.covariates),
        "effect in a log": effect_systems.log((0.9, 0.9, 0.9), effect_systems.CONTRAST, size.file_rows),
        "effect by an instrument": effect_systems.instrument(0.7, rows=size.rows),
    }.items():
        graph, table, query, _ = system(rng)
        timed(work, cg.effect, graph, table, "y", **query)


def first_asks(timed, size, folder):
    timed("first ask", filled("plain", 0, size.levers).ask)
    timed("first ask, 100 observations", filled("observed", 0, size.levers).ask)
    timed("first ask, 40 variables", random_problem(40, size.levers).study(0).ask)
    timed("first ask, 40 variables and 200 observations", random_problem(40, size.levers).study(200).ask)


def studies(timed, size, folder):
    for kind in KINDS:
        timed(f"{kind} study: ask", filled(kind, size.trials).ask)
        timed(f"{kind} study: ask after many trials", filled(kind, size.many_trials - 1).ask)
        timed(f"{kind} study: progress", filled(kind, size.trials).progress)
        timed(f"{kind} study: report", cg.report, filled(kind, size.trials), folder / "study.html")
    study = filled("plain", size.trials)
    middle = dict.fromkeys(study.levers, 0.5)
    timed.members("Study.", study, ("best",), ("predict", middle), ("curve", "x0"), "trials", "sets")
    timed("Study.ask, 8 at once", study.ask, 8)
    timed("Study.run", filled("plain", 0).run, lambda do: np.sin(5 * sum(do.values())), 6 * size.trials)


def study_folders(timed, size, folder):
    path, names = folder / "study", [f"x{i}" for i in range(6)]
    levers = [word for name in names for word in ("--lever", f"{name}=0..1")]
    graph = f"{{{', '.join(names)}}} -> y"
    timed.command("study init", path, "--graph", graph, "--target", "y", "--goal", "minimize", *levers)
    table = pd.DataFrame(np.random.default_rng(0).random((size.trials, 6)), columns=names)
    table["y"] = np.sin(5 * table.x0) + table.x1 * table.x2
    timed.members("StudyFolder.", cg.StudyFolder(path), ("add_trials", table), ("ask",), ("best",))
    timed.command("study record", path, size.trials + 1, "y=0.1")
    for command in ("next", "best", "report"):
        timed.command(f"study {command}", path)
    both = cg.StudyFolder.create(
        folder / "both",
        target={"y": "minimize", "z": "maximize"},
        levers=dict.fromkeys(names, cg.Lever(0, 1)),
    )
    both.add_trials(table.assign(z=table.x1 - table.x3**2))
    timed("StudyFolder.front", both.front)
    timed.command("study front", folder / "both")


PARTS = (reading, one_record, big_fits, subjects, graphs, effects, first_asks, studies, study_folders)


def main():
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(SIZES), metavar="small|large")
    parser.add_argument("--only", nargs="+", default=list(parts), choices=list(parts))
    options = parser.parse_args()
    columns = {name: Stopwatch() for name in options.sizes}
    # So that no feature pays for the imports, which the commands show.
    cg.discover(chain(100, 2), progress=False)
    filled("observed", 12).ask()
    for name, timed in columns.items():
        print(f"{name}: {SIZES[name]}", flush=True)
        for part in options.only:
            with TemporaryDirectory() as folder:
                parts[part](timed, SIZES[name], Path(folder))
    print(f"\n| feature | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for work, seconds in pd.DataFrame(columns).iterrows():
        print(f"| {work} | {' | '.join(f'{each:.2f}' for each in seconds)} |")


if __name__ == "__main__":
    main()
