"""`discover`: from a table to a time-dependent causal model."""

from collections.abc import Iterable
from typing import Any

from joblib import effective_n_jobs

from causalgp.discovery.fitting import fit_panel
from causalgp.discovery.progress import Progress, progress_for
from causalgp.discovery.result import Discovery
from causalgp.discovery.settings import Settings
from causalgp.discovery.workers import Workers
from causalgp.errors import InputError
from causalgp.tables.panel import to_panel

LONG = 20_000  # rows from which threads pay: NumPy then spends most of its time outside the GIL


def discover(
    data: Any,
    model: str = "linear",
    lags: int | str = "auto",
    order: Iterable[Any] | None = None,
    require: Iterable[Any] = (),
    forbid: Iterable[Any] = (),
    exogenous: Iterable[str] = (),
    fdr: float = 0.05,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | Progress | None = None,
    *,
    estimator: str = "one-step",
    smoothness: str = "pooled",
    noise: str = "robust",
    cycles: bool = True,
) -> Discovery:
    """Find what causes what in time series, and how that changes.

    Args:
        data: A table with one column a series, or a 2-D array.
        model: "linear" or "nonlinear".
        lags: The longest lag to try (0 included), or "auto".
        order: A known order of same-time causes, causes first. A nested list is a tier.
        require: Edges to keep: (cause, effect) for every lag, or (cause, effect, lag).
        forbid: Edges to rule out, in the same form.
        exogenous: Series that no other column causes, such as weather and set-points.
        fdr: The expected share of false edges in the edge list.
        seed: For the draws behind forecasts and responses.
        n_jobs: How many cores to use; by default, all where that helps.
        progress: True or False to show it on stderr or not, or a function of (stage, done, total).
        estimator: "one-step", or the paper's "two-step".
        smoothness: Whether coefficients' hyperparameters are "pooled", "shared" or "separate".
        noise: "robust" (heavy tails and a drifting level) or "gaussian" (constant).
        cycles: Whether the confounder terms may hold cycles.
    """
    settings = Settings(
        model, lags, order, require, forbid, exogenous, fdr, seed, estimator, smoothness, noise, cycles
    )
    if n_jobs is not None and (not isinstance(n_jobs, int) or n_jobs == 0):
        raise InputError(f"n_jobs is {n_jobs!r}. Give a number of cores, or -1 for all.")
    panel = to_panel(data)
    cores = effective_n_jobs(n_jobs or (-1 if len(panel.values) >= LONG else 1))
    return Discovery(**vars(fit_panel(panel, settings, Workers(cores, progress_for(progress)))))
