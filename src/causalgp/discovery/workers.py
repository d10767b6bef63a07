"""Running independent fits side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from joblib import Parallel, delayed

from causalgp.discovery.progress import Progress

T = TypeVar("T")


@dataclass(frozen=True)
class Workers:
    n_jobs: int
    progress: Progress

    def map(self, function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], stage: str = "") -> list[T]:
        """`function(*job)` for each job, in order."""
        if self.n_jobs == 1 or len(jobs) < 2:
            results = (function(*job) for job in jobs)
        else:
            parallel = Parallel(self.n_jobs, prefer="threads", return_as="generator")
            results = parallel(delayed(function)(*job) for job in jobs)
        done = []
        for result in results:
            done.append(result)
            if stage:
                self.progress(stage, len(done), len(jobs))
        return done
