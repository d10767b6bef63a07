"""Running independent fits side by side: in threads, in processes or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from threadpoolctl import ThreadpoolController

from causalgp.discovery.progress import Progress
from causalgp.errors import InputError

T = TypeVar("T")
CONNECTING = 10  # seconds to wait for a scheduler, and for its first worker


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@dataclass(frozen=True)
class _Job:
    """A call and its arguments as one object.

    Dask would park large bare arguments on a single worker, and lose them with it.
    """

    place: int
    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __call__(self) -> tuple[int, Any]:
        with _libraries().limit(limits=1, user_api="blas"):
            return self.place, self.function(*self.arguments)


@dataclass(frozen=True)
class Workers:
    n_jobs: int
    progress: Progress
    prefer: str = "threads"  # or "processes", for jobs that are mostly Python

    def map(self, function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], stage: str = "") -> list[T]:
        """`function(*job)` for each job, in order."""
        results = dict(self.each(function, jobs, stage))
        return [results[place] for place in range(len(jobs))]

    def each(
        self, function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], stage: str = ""
    ) -> Iterator[tuple[int, T]]:
        """Each job's place in `jobs` and its result, as soon as it is done."""
        if self.n_jobs == 1 or len(jobs) < 2:
            results = ((place, function(*job)) for place, job in enumerate(jobs))
        else:
            # A batch would hold back finished results, which an interruption then loses.
            parallel = Parallel(
                self.n_jobs,
                prefer=self.prefer,
                return_as="generator_unordered",
                batch_size=1,
                max_nbytes=None,
            )
            results = parallel(delayed(_Job(place, function, job))() for place, job in enumerate(jobs))
        for done, result in enumerate(results, 1):
            yield result
            if stage:
                self.progress(stage, done, len(jobs))


@contextmanager
def workers_for(n_jobs: int, progress: Progress, prefer: str, scheduler: str | None) -> Iterator[Workers]:
    """Workers on this computer's cores, or on the Dask cluster whose scheduler has that address."""
    if scheduler is None:
        yield Workers(effective_n_jobs(n_jobs), progress, prefer)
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
    with client, parallel_config("dask", client=client):
        try:
            client.wait_for_workers(1, CONNECTING)
        except TimeoutError:
            raise InputError(
                f"The scheduler at {scheduler} has no workers. Start some with 'dask worker {scheduler}'."
            ) from None
        yield Workers(-1, progress, prefer)
