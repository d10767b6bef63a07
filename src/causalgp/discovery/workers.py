"""Running independent fits side by side: in threads, in processes or on a Dask cluster."""

import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any

lazy import loky

from causalgp.discovery.helper import Jobs
from causalgp.discovery.processes import Processes, may_start_processes
from causalgp.discovery.progress import Progress, progress_for
from causalgp.errors import InputError
from causalgp.gp.threads import one_thread

CONNECTING = 10  # seconds to wait for a scheduler, and for its first worker
LARGE = 20_000  # values, from which processes are started at once
HUGE = 1_000_000  # values in one table, from which threads take their place: those share its regressors


def _run[T](place: int, function: Callable[..., T], job: tuple[Any, ...]) -> tuple[int, T]:
    with one_thread():
        return place, function(*job)


@dataclass(frozen=True)
class Workers:
    cores: int
    progress: Progress
    processes: Processes | None = None  # without them, further cores are used by threads
    client: Any = None  # of a Dask cluster, which then takes the jobs

    def map[T](
        self, function: Callable[..., T], jobs: Jobs, stage: str = "", sizes: Sequence[int] = ()
    ) -> list[T]:
        """`function(*job)` for each job, in order. Those with the largest `sizes` are begun first."""
        places = sorted(range(len(jobs)), key=lambda place: -sizes[place] if sizes else 0)
        results = {places[i]: each for i, each in self.each(function, [jobs[p] for p in places], stage)}
        return [results[place] for place in range(len(jobs))]

    def beside[T, K, U](
        self, long: Callable[[], T], calls: Mapping[K, Callable[[], U]], stage: str
    ) -> tuple[T, dict[K, U]]:
        """The results of one long call, which is begun at once, and of others on the cores it leaves."""
        jobs = list(zip([long, *calls.values()]))
        results: dict[int, Any] = dict(self.each(call, jobs, stage, long_first=True))
        return results[0], {key: results[place] for place, key in enumerate(calls, 1)}

    def each[T](
        self, function: Callable[..., T], jobs: Jobs, stage: str = "", long_first: bool = False
    ) -> Iterator[tuple[int, T]]:
        """Each job's place in `jobs` and its result, as soon as it is done."""
        if self.client is None:
            results = self._here(function, jobs, long_first)
        else:
            results = _on_cluster(
                self.client, [partial(_run, i, function, job) for i, job in enumerate(jobs)]
            )
        with closing(results):  # or a traceback that is kept would keep the helpers at work
            for done, result in enumerate(results, 1):
                yield result
                if stage:
                    self.progress(stage, done, len(jobs))

    def _here[T](self, function: Callable[..., T], jobs: Jobs, long_first: bool) -> Generator[tuple[int, T]]:
        if self.cores < 2 or len(jobs) < 2:
            return ((place, function(*job)) for place, job in enumerate(jobs))
        return (
            self.processes.each(function, jobs, long_first)
            if self.processes
            else _in_threads(function, jobs, self.cores)
        )


ALONE = Workers(1, progress_for(False))


def _in_threads[T](function: Callable[..., T], jobs: Jobs, threads: int) -> Generator[tuple[int, T]]:
    pool = ThreadPoolExecutor(threads)
    try:
        places = {pool.submit(function, *job): place for place, job in enumerate(jobs)}
        yield from ((places[future], future.result()) for future in as_completed(places))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _on_cluster[T](client: Any, calls: Sequence[Callable[[], T]]) -> Generator[T]:
    """Each call carries its data, so the scheduler can repeat it if a worker dies."""
    import distributed

    futures = [client.submit(each, pure=False) for each in calls]
    for future in distributed.as_completed(futures, loop=client.loop):
        yield future.result()


def check_n_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, int) or n_jobs == 0):
        raise InputError(f"n_jobs is {n_jobs!r}. Give a number of cores, or -1 for all.")


def _available() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # A container may see all of its host's cores and have the time of two. loky knows, but is slow to import.
    return int(loky.cpu_count()) if cores > 4 else cores


def local_workers(n_jobs: int | None, progress: Progress, sizes: Sequence[int], jobs: int) -> Workers:
    """For tables of that many values each, whose work falls into about that many jobs."""
    # In another's worker, whoever started it has shared out the cores.
    wanted = n_jobs or (-1 if may_start_processes() else 1)
    cores = min(jobs, wanted if wanted > 0 else max(_available() + 1 + wanted, 1))
    if cores < 2 or max(sizes) >= HUGE or not may_start_processes():
        return Workers(cores, progress)
    return Workers(cores, progress, Processes(cores - 1, n_jobs is None and sum(sizes) < LARGE))


@contextmanager
def cluster_workers(scheduler: str, progress: Progress) -> Iterator[Workers]:
    """On the Dask cluster whose scheduler has that address."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Install causalgp[dask].") from None
    try:
        client = Client(scheduler, timeout=CONNECTING, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Give the address that it printed."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, CONNECTING)
        except TimeoutError:
            raise InputError(
                f"The scheduler at {scheduler} has no workers. Start some with 'dask worker {scheduler}'."
            ) from None
        yield Workers(1, progress, None, client)
