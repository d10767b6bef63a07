"""One process that helps the program, and the program's side of it.

A job takes a few milliseconds, about as long as an executor's threads need to pass it on. So a helper gets a
whole *hand* of jobs through its own pipe, and the program takes back those that it has not begun.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from importlib import import_module
from time import monotonic
from typing import Any
from warnings import catch_warnings

lazy import loky.backend

from causalgp.gp.threads import one_thread

Jobs = Sequence[tuple[Any, ...]]
# Seconds for which a helper waits for more work. A fork is soon made again, and pins the program's memory.
IDLE = {"fork": 1, "loky": 60}
_REPORT = 0.02  # seconds after which it sends the results that it has so far
dumps = partial(pickle.dumps, protocol=pickle.HIGHEST_PROTOCOL)


def start_method() -> str:
    """A fork is up at once, but is only safe on Linux, and where no other thread could hold a lock."""
    return "fork" if sys.platform == "linux" and len(sys._current_frames()) == 1 else "loky"


def _part_from_the_program(kept: int) -> None:
    """A fork must not finalise the program's objects, run its signal handlers, or keep its files locked."""
    gc.freeze()
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in {*map(int, os.listdir("/proc/self/fd"))} - {2, kept, nothing}:
        os.dup2(nothing, descriptor)


def _serve(pipe: Any, unbegun: Any, method: str) -> None:
    """A helper's life. It ends without a word if a job fails, which then fails in the program too."""
    if method == "fork":
        _part_from_the_program(pipe.fileno())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    import_module("causalgp.discovery.api")
    with suppress(Exception), one_thread():
        function: Any = None
        if method != "fork":  # which is ready from the start
            pipe.send(([], True))
        while pipe.poll(IDLE[method]):
            pickled, hand = pipe.recv()
            # The last function and jobs live until now, so that the new ones find their series at hand.
            function, jobs = pickle.loads(pickled) if pickled else function, hand
            _play(function, jobs, pipe, unbegun)
    os._exit(0)


def _play(function: Callable[..., Any], jobs: Jobs, pipe: Any, unbegun: Any) -> None:
    """Work through a hand. Each message has the next results, and says whether it is the last."""
    results, since = [], monotonic()
    with ThreadPoolExecutor(1) as outbox:  # so that the work goes on while a message waits to be read
        for job in jobs:
            if pipe.poll() or not unbegun.acquire(False):  # nothing comes during a hand but the program's end
                break
            results.append(function(*job))
            if monotonic() > since + _REPORT:
                outbox.submit(pipe.send_bytes, dumps((results, False)))
                results, since = [], monotonic()
    pipe.send_bytes(dumps((results, True)))


class Helper:
    """One such process. A semaphore counts the jobs of its hand that neither side has begun."""

    def __init__(self, method: str) -> None:
        context = (multiprocessing if method == "fork" else loky.backend).get_context(method)
        (self.pipe, theirs), self._unbegun = context.Pipe(), context.Semaphore(0)
        self.process = context.Process(target=_serve, args=(theirs, self._unbegun, method))
        # Python warns of a fork beside the threads of native libraries too, and a helper needs none of those.
        with theirs, catch_warnings(action="ignore") if method == "fork" else nullcontext():
            self.process.start()
        # Or a fork that the program makes itself would end this one too when it exits, and fail to join it.
        multiprocessing.process._children.discard(self.process)  # type: ignore[attr-defined]
        self.alive, self.started, self.ready, self._function = True, False, method == "fork", b""
        self.hand: deque[int] = deque()  # the places of the jobs whose results are to come

    def deal(self, function: bytes, jobs: Jobs, places: list[int]) -> None:
        hand = dumps((None if function == self._function else function, [jobs[i] for i in places]))
        self.hand, self.ready, self._function = deque(places), False, function
        for _ in places:
            self._unbegun.release()
        with suppress(OSError):  # `results` will find that it has died
            self.pipe.send_bytes(hand)

    def take_back(self, most: int) -> list[int]:
        return [self.hand.pop() for _ in range(most) if self._unbegun.acquire(False)]

    def results(self) -> Iterator[tuple[int, Any]]:
        """Those that have come, each with its job's place."""
        try:
            while self.pipe.poll():
                (results, self.ready), self.started = self.pipe.recv(), True
                yield from ((self.hand.popleft(), each) for each in results)
        except EOFError, OSError:
            self.end()

    def end(self) -> None:
        self.alive = self.ready = False
        self.process.terminate()
        self.process.join()
        self.pipe.close()
