"""Running independent fits side by side: in threads, in processes or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from causalgp.discovery.progress import Progress
from causalgp.errors import InputError
from causalgp.gp.threads import one_thread

T = TypeVar("T")
CONNECTING = 10  # seconds to wait for a scheduler, and for its first worker


def _run(place: int, function: Callable[..., T], job: tuple[Any, ...]) -> tuple[int, T]:
    with one_thread():
        return place, function(*job)


@dataclass(frozen=True)
class Workers:
    n_jobs: int
    progress: Progress
    prefer: str = "threads"  # or "processes", for jobs that are mostly Python
    client: Any = None  # of a Dask cluster, which then takes the jobs

    def map(self, function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], stage: str = "") -> list[T]:
        """`function(*job)` for each job, in order."""
        results = dict(self.each(function, jobs, stage))
        return [results[place] for place in range(len(jobs))]

    def each(
        self, function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], stage: str = ""
    ) -> Iterator[tuple[int, T]]:
        """Each job's place in `jobs` and its result, as soon as it is done."""
        calls = [partial(_run, place, function, job) for place, job in enumerate(jobs)]
        if self.client is not None:
            results = _on_cluster(self.client, calls)
        elif self.n_jobs == 1 or len(jobs) < 2:
            results = ((place, function(*job)) for place, job in enumerate(jobs))
        else:
            from joblib import Parallel, delayed  # slow to import, and small fits never need it

            # A batch would hold back finished results, which an interruption then loses.
            parallel = Parallel(
                self.n_jobs,
                prefer=self.prefer,
                return_as="generator_unordered",
                batch_size=1,
                max_nbytes=None,
            )
            results = parallel(delayed(call)() for call in calls)
        for done, result in enumerate(results, 1):
            yield result
            if stage:
                self.progress(stage, done, len(jobs))


def _on_cluster(client: Any, calls: Sequence[Callable[[], T]]) -> Iterator[T]:
    """joblib's Dask back end waits for ever on a task that the scheduler gives up, so this goes direct.

    Each call carries its data, so the scheduler can repeat it if a worker dies.
    """
    from distributed import as_completed

    for future in as_completed([client.submit(call, pure=False) for call in calls], loop=client.loop):
        yield future.result()


@contextmanager
def workers_for(n_jobs: int, progress: Progress, prefer: str, scheduler: str | None) -> Iterator[Workers]:
    """Workers on this computer's cores, or on the Dask cluster whose scheduler has that address."""
    if scheduler is None:
        if n_jobs < 0:
            from joblib import effective_n_jobs

            n_jobs = effective_n_jobs(n_jobs)
        yield Workers(n_jobs, progress, prefer)
        return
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
        yield Workers(n_jobs, progress, prefer, client)
