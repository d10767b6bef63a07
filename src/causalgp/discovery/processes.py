"""Processes that help this one. It never waits for them to start, and does without them if they die."""

import atexit
import multiprocessing
import os
import pickle
import signal
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from time import process_time
from typing import Any, TypeVar

from causalgp.gp.threads import one_thread

T = TypeVar("T")
IDLE = 60  # seconds for which they wait for a further fit
# CPU seconds. That is about what starting takes, so those who fit one small table never pay for it.
PATIENCE = 0.7

_held: dict[int, Callable[..., Any]] = {}  # in a helper: its last function, which holds all the series


def _warm_up() -> None:
    import_module("causalgp.discovery.api")


@dataclass
class _Pool:
    """The program's helpers, which serve one fit after another."""

    owner: int = field(default_factory=os.getpid)
    spent: float = 0.0  # CPU seconds of its fits so far
    count: int = 0
    executor: Any = None

    def started(self, count: int) -> tuple[Any, Future[None]]:
        """An executor of at least that many, and a task that is done once one of them is ready."""
        from loky import ProcessPoolExecutor  # slow to import

        if count <= self.count:
            with suppress(BrokenExecutor):
                return self.executor, self.executor.submit(_warm_up)
        # Ctrl-C ends them at once, and without a traceback of their own.
        quietly = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_DFL)}
        self.count, self.executor = count, (executor := ProcessPoolExecutor(count, timeout=IDLE, **quietly))
        atexit.register(executor.shutdown)  # before the modules that it needs for that are torn down
        return executor, [executor.submit(_warm_up) for _ in range(count)][-1]


_pool = _Pool()


def may_start_processes() -> bool:
    """Not in another's worker, which may be a daemon, nor in a fork, which has its parent's pipes."""
    return multiprocessing.parent_process() is None and os.getpid() == _pool.owner


def _run(token: int, pickled: bytes | None, job: tuple[Any, ...]) -> tuple[Any, ...]:
    """The result in a tuple, which is empty if the function has yet to be sent."""
    if pickled:
        _held.clear()
        _held[token] = pickle.loads(pickled)
    with one_thread():
        return (_held[token](*job),) if token in _held else ()


class Processes:
    def __init__(self, count: int, patient: bool) -> None:
        """`patient` ones are only started once the program has spent some time on fits."""
        self.count, self.patient, self._clock = count, patient, process_time()
        self._started: tuple[Any, Future[None]] | None = None
        self._start()

    def _start(self) -> None:
        _pool.spent, self._clock = _pool.spent + process_time() - self._clock, process_time()
        if not self._started and (not self.patient or _pool.spent > PATIENCE):
            self._started = _pool.started(self.count)

    def remote(self, function: Callable[..., T]) -> Callable[..., T] | None:
        """The function as it runs in one of them, or None until they are up.

        It raises `BrokenExecutor` if one of them has died.
        """
        self._start()
        if not self._started or not self._started[1].done() or self._started[1].exception():
            return None
        executor, pickled = self._started[0], pickle.dumps(function, pickle.HIGHEST_PROTOCOL)

        def call(*job: Any) -> T:
            result = executor.submit(_run, hash(pickled), None, job).result()
            return (result or executor.submit(_run, hash(pickled), pickled, job).result())[0]

        return call
