"""Processes that help this one. It never waits for them to start, and does without them if they die."""

import pickle
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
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


def _run(token: int, pickled: bytes | None, job: tuple[Any, ...]) -> tuple[Any, ...]:
    """The result in a tuple, which is empty if the function has yet to be sent."""
    if pickled:
        _held.clear()
        _held[token] = pickle.loads(pickled)
    with one_thread():
        return (_held[token](*job),) if token in _held else ()


class Processes:
    spent = 0.0  # CPU seconds of this program's fits so far

    def __init__(self, count: int, patient: bool) -> None:
        """`patient` ones are only started once the program has spent some time on fits."""
        self.count, self.patient, self._clock = count, patient, process_time()
        self._executor: Any = None
        self._ready = self._started()

    def _started(self) -> Any:
        now = process_time()
        Processes.spent, self._clock = Processes.spent + now - self._clock, now
        if self.patient and Processes.spent < PATIENCE:
            return None
        from loky import get_reusable_executor  # slow to import

        self._executor = get_reusable_executor(self.count, timeout=IDLE, initializer=_warm_up)
        return self._executor.submit(int)

    def remote(self, function: Callable[..., T]) -> Callable[..., T] | None:
        """The function as it runs in one of them; None until they are up."""
        self._ready = self._ready or self._started()
        if not (self._ready and self._ready.done()) or self._ready.exception():
            return None
        pickled = pickle.dumps(function, pickle.HIGHEST_PROTOCOL)

        def call(*job: Any) -> T:
            try:
                result = self._executor.submit(_run, hash(pickled), None, job).result()
                return (result or self._executor.submit(_run, hash(pickled), pickled, job).result())[0]
            except BrokenExecutor:
                return function(*job)

        return call
