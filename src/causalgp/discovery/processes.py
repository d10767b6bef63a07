"""Sharing jobs with helpers. The program never waits for them to start, and does without those that die."""

import atexit
import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from math import ceil
from multiprocessing.connection import wait
from time import process_time
from typing import Any

from causalgp.discovery.helper import Helper, Jobs, dumps, start_method

# CPU seconds. That is about what a new interpreter takes, so those who fit one small table never pay for it.
PATIENCE = 0.7


@dataclass
class _Pool:
    """The program's helpers, which serve one fit after another."""

    owner: int = field(default_factory=os.getpid)
    spent: float = 0.0  # CPU seconds of its fits so far
    free: list[Helper] = field(default_factory=list)  # those that no thread is using


_pool = _Pool()


def may_start_processes() -> bool:
    """Not in another's worker, which may be a daemon, nor in a fork, which has its parent's pipes."""
    return multiprocessing.parent_process() is None and os.getpid() == _pool.owner


@atexit.register
def _dismiss() -> None:
    for helper in _pool.free if may_start_processes() else ():
        helper.end()


class Processes:
    def __init__(self, count: int, patient: bool) -> None:
        """`patient` ones only start a new interpreter once the program has spent some time on fits."""
        self.count, self.patient, self._clock = count, patient, process_time()

    def _muster(self, helpers: list[Helper], jobs: int) -> None:
        """Add free helpers for these jobs, and new ones in the place of those that have left."""
        count = min(self.count, jobs)
        with suppress(IndexError):
            while len(helpers) < count:
                helpers.append(_pool.free.pop())
        with suppress(OSError):  # the system has no room for one
            while len(helpers) < count:
                _pool.spent, self._clock = _pool.spent + process_time() - self._clock, process_time()
                if (method := start_method()) != "fork" and self.patient and _pool.spent < PATIENCE:
                    return
                helpers.append(Helper(method))

    def each[T](self, function: Callable[..., T], jobs: Jobs, long_first: bool) -> Generator[tuple[int, T]]:
        """This process works from the front of a queue, and helpers from its back. Early jobs are at both."""
        places = range(len(jobs))
        waiting = deque([*places[::2], *reversed(places[1::2])])
        sent = cache(partial(dumps, function))
        helpers: list[Helper] = []
        try:
            self._muster(helpers, len(waiting) - 1)
            while waiting or any(helper.hand for helper in helpers):
                yield from self._gather(helpers, waiting)
                self._muster(helpers, len(waiting) - 1)
                ready = [helper for helper in helpers if helper.ready]
                busy = sorted((helper for helper in helpers if helper.hand), key=lambda one: -len(one.hand))
                for helper in busy:
                    if not waiting:
                        waiting.extend(helper.take_back(-(-len(helper.hand) // 2) if ready else 1))
                if waiting:
                    place = waiting.popleft()
                    for helper, hand in zip(ready, _hands(waiting, len(ready), long_first and not place)):
                        helper.deal(sent(), jobs, hand)
                    yield place, function(*jobs[place])
                elif busy:
                    wait([helper.pipe for helper in busy])
        except BaseException:
            for helper in helpers:  # a message may be half read
                helper.end()
            raise
        _pool.free += helpers

    def _gather(self, helpers: list[Helper], waiting: deque[int]) -> Iterator[tuple[int, Any]]:
        """The results that have come. A helper that has died is dropped, and its jobs wait again."""
        for helper in list(helpers):
            yield from helper.results()
            if not helper.alive:
                helpers.remove(helper)
                waiting.extend(reversed(helper.hand))
                self.count -= not helper.started  # another would fare no better


def _hands(waiting: deque[int], count: int, everything: bool) -> list[list[int]]:
    """More than the helpers' share, so that they are seldom idle; not all, since sending takes time."""
    share = ceil(1.2 * (len(waiting) + 1) * count / (count + 1))
    dealt = [waiting.pop() for _ in range(len(waiting) if everything and count else min(share, len(waiting)))]
    return [dealt[i::count] for i in range(min(count, len(dealt)))]
