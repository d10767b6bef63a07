"""`discover`: from a table to a time-dependent causal model."""

import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, overload

from causalgp import container
from causalgp.discovery import storage
from causalgp.discovery.fitting import fit_panel
from causalgp.discovery.group import storage as group_storage
from causalgp.discovery.group.cohort import Cohort
from causalgp.discovery.group.fitting import fit_group
from causalgp.discovery.group.result import GroupDiscovery
from causalgp.discovery.progress import Progress, progress_for
from causalgp.discovery.result import Discovery
from causalgp.discovery.settings import Settings
from causalgp.discovery.targets import fit_targets
from causalgp.discovery.workers import Workers, check_n_jobs, cluster_workers, local_workers
from causalgp.errors import InputError
from causalgp.tables.panel import to_panel


@overload
def discover(data: Any, *arguments: Any, group: None = None, **options: Any) -> Discovery: ...
@overload
def discover(data: Any, *arguments: Any, group: str, **options: Any) -> GroupDiscovery: ...
def discover(  # type: ignore[misc]  # the overloads only say which result `group` gives
    data: Any,
    model: str = "linear",
    lags: int | str = "auto",
    order: Iterable[Any] | None = None,
    require: Iterable[Any] = (),
    forbid: Iterable[Any] = (),
    exogenous: Iterable[str] = (),
    group: str | None = None,
    fdr: float = 0.05,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | Progress | None = None,
    *,
    estimator: str = "one-step",
    smoothness: str = "pooled",
    noise: str = "robust",
    cycles: bool | Iterable[Any] = True,
    kinds: Mapping[str, str] | None = None,
    select: bool = True,
    targets: Iterable[str] = (),
    scheduler: str | None = None,
    resume: str | os.PathLike[str] | None = None,
) -> Discovery | GroupDiscovery:
    """Find what causes what in time series, and how that changes.

    Args:
        data: A table with one column a series, or a 2-D array.
        model: "linear" or "nonlinear".
        lags: The longest lag to try (0 included), or "auto".
        order: A known order of same-time causes, causes first. A nested list is a tier.
        require: Edges to keep: (cause, effect) for every lag, or (cause, effect, lag).
        forbid: Edges to rule out, in the same form.
        exogenous: Series that no other column causes, such as weather and set-points.
        group: A column that names subjects or runs.
        fdr: The expected share of false edges in the edge list.
        seed: For the draws behind forecasts and responses.
        n_jobs: How many cores to use; by default, all where that helps.
        progress: True or False to show it on stderr or not, or a function of (stage, done, total).
        estimator: "one-step", or the paper's "two-step".
        smoothness: Whether coefficients' hyperparameters are "pooled", "shared" or "separate".
        noise: "robust" (heavy tails and a drifting level) or "gaussian" (constant).
        cycles: Whether the confounder terms may hold cycles; or further periods to try, in steps or as "7D".
        kinds: For columns whose kind is not as inferred: "continuous", "binary", "count" or "category".
        select: False keeps every allowed link, shrunk.
        targets: Fit and report only these series, and what leads to them.
        scheduler: The address of a Dask scheduler, to run on its cluster.
        resume: With `group`, a folder that keeps each subject's fit, so that a rerun skips the finished ones.

    Returns:
        A `Discovery` or, with `group`, a `GroupDiscovery`.
    """
    settings = Settings(
        *(model, lags, order, require, forbid, exogenous, fdr, seed),
        *(estimator, smoothness, noise, cycles, kinds, select, targets),
    )
    check_n_jobs(n_jobs)
    report = progress_for(progress)

    def working(sizes: list[int], jobs: int) -> AbstractContextManager[Workers]:
        if scheduler is not None:
            return cluster_workers(scheduler, report)
        return nullcontext(local_workers(n_jobs, report, sizes, jobs))

    if group is None:
        if resume is not None:
            raise InputError(
                "resume keeps the fits of subjects. Name their column in group=, or leave it out."
            )
        panel = to_panel(data, dict(settings.kinds), settings.periods)
        with working([panel.values.size], len(panel.names)) as workers:
            return Discovery(*(fit_targets if settings.targets else fit_panel)(panel, settings, workers))
    cohort = Cohort.of(data, str(group), settings)
    with working([panel.values.size for panel in cohort.panels.values()], len(cohort.panels)) as workers:
        return GroupDiscovery(fit_group(cohort, workers, None if resume is None else Path(resume)))


def load(path: str | os.PathLike[str]) -> Discovery | GroupDiscovery:
    """Read a `Discovery` or a `GroupDiscovery` from the file that its `save` wrote."""
    groups = container.read(path)
    if "subjects" in groups[""].attributes:
        return GroupDiscovery(group_storage.read(groups))
    return Discovery(*storage.model_of(groups[""]))
