"""`causalgp discover`."""

import sys
from json import dumps
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from causalgp.cli.reading import Reading, read
from causalgp.cli.results_folder import refuse_unusable
from causalgp.errors import InputError
lazy from causalgp.cli import discover_options as options
lazy from causalgp.cli import discover_output as output
lazy from causalgp.discovery import api
lazy from causalgp.tables.loading.table import expanded

Repeated = Annotated[tuple[str, ...], Parameter(show_default=False)]


def discover(
    *files: Path,
    out: Path = Path("causalgp-results"),
    example: bool = False,
    model: Literal["linear", "nonlinear"] = "linear",
    lags: str = "auto",
    order: Repeated = (),
    require: Repeated = (),
    forbid: Repeated = (),
    exogenous: Repeated = (),
    kind: Annotated[Repeated, Parameter(alias="--kinds")] = (),
    target: Annotated[Repeated, Parameter(alias="--targets")] = (),
    select: Annotated[bool, Parameter(negative="--no-select")] = True,
    fdr: float = 0.05,
    seed: int = 0,
    contrast: str | None = None,
    paired: str | None = None,
    estimator: Literal["one-step", "two-step"] = "one-step",
    smoothness: Literal["pooled", "shared", "separate"] = "pooled",
    noise: Literal["robust", "gaussian"] = "robust",
    cycles: Annotated[bool, Parameter(negative="--no-cycles")] = True,
    period: Repeated = (),
    jobs: Annotated[int | None, Parameter(alias="--n-jobs")] = None,
    scheduler: str | None = None,
    progress: Annotated[bool, Parameter(negative="--no-progress")] = True,
    json: bool = False,
    reading: Reading | None = None,
) -> None:
    """Find the causes in time series, and how they change.

    Parameters
    ----------
    files
        CSV, TSV, xlsx or Parquet files. Several are joined on time or, with --group, are one subject each.
    out
        The folder for links.csv, edges.csv, model.nc, report.html and the other tables.
    example
        Run on a simulated house instead, and save its readings there as house.csv.
    model
        Whether effects are straight lines or may bend.
    lags
        The longest lag to try (0 included), or auto.
    order
        The known order of same-time causes, causes first: "rain, soil + canal, river".
        A plus leaves the order of two series open.
    require
        An edge to keep: "rain -> river" at every lag, or "rain -> river @ 2". Repeat it for more.
    forbid
        An edge to rule out, in the same form.
    exogenous
        Series that no other column causes: "rain, set-point".
    kind
        A column's kind, if it is not as inferred: cases=count, or continuous, binary or category.
    target
        Fit and report only these series, and what leads to them: "river, lake".
    select
        With --no-select, keep every allowed link, shrunk.
    fdr
        The expected share of false edges in the edge list.
    seed
        For the draws behind forecasts and responses.
    contrast
        With --group, compare sets of subjects: a column that is constant within each subject,
        or a file with two columns, subject and label.
    paired
        A column that pairs the records across the contrast, such as the person.
    estimator
        All equations in one step, or the two steps of Huang, Zhang and Schölkopf.
    smoothness
        How far coefficients share their hyperparameters.
    noise
        Heavy tails and a drifting level, or constant Gaussian noise.
    cycles
        Whether the hidden influences may hold cycles.
    period
        Further cycles to try, in steps or as durations: "12, 7D".
    jobs
        How many cores to use; by default, all where that helps.
    scheduler
        The address of a Dask scheduler, to run on its cluster.
    progress
        Show how far a long fit has come, on stderr.
    json
        Print the result as JSON.
    """
    if example == bool(files):
        raise InputError("Name the files to read, or give --example alone to try a simulated house.")
    if period and not cycles:
        raise InputError("--period names a cycle, and --no-cycles rules them out. Give only one of them.")
    out = out.expanduser()
    refuse_unusable(out, [*expanded(files), *([Path(contrast)] if contrast else [])])
    data = read([output.example_file(out)] if example else files, reading)
    names, group = list(data.columns), reading.group if reading else None
    labels = (
        None
        if contrast is None
        else options.labels(contrast, data, group, reading.encoding if reading else None)
    )
    options.check_pairs(paired, contrast, data, group)
    found = api.discover(
        data,
        model=model,
        lags=int(lags) if lags.isdecimal() else lags,
        order=options.order(order, names),
        require=[options.edge(text, names, "--require") for text in require],
        forbid=[options.edge(text, names, "--forbid") for text in forbid],
        exogenous=options.listed(exogenous, names),
        group=group,
        fdr=fdr,
        seed=seed,
        n_jobs=jobs,
        progress=progress,
        estimator=estimator,
        smoothness=smoothness,
        noise=noise,
        cycles=options.listed(period, ()) or cycles,
        kinds=options.kinds(kind, names),
        select=select,
        targets=options.listed(target, names),
        scheduler=scheduler,
        resume=None if group is None else out / output.UNFINISHED,
    )
    differences = (
        found.contrast(labels, paired)
        if labels is not None and isinstance(found, api.GroupDiscovery)
        else None
    )
    written = output.write(found, differences, out)
    account = output.account(found, differences, written)
    print(dumps(account, indent=2) if json else account["summary"])
    print(f"Wrote {', '.join(path.name for path in written)} to {out}.", file=sys.stderr)
