"""The matrices here are small, and BLAS threads cost more than they gain."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import scipy.linalg  # noqa: F401  (the controller only sees libraries that are loaded already)
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_OBJECTS = 100_000  # new ones, after which the collector runs


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """A fit makes many small objects and no loops of them, so the garbage collector's rounds are in vain."""
    if not 0 < (usual := gc.get_threshold()[0]) < _OBJECTS:  # it is off, or another fit will set it back
        yield
        return
    gc.set_threshold(_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(usual)


@contextmanager
def one_thread() -> Iterator[None]:
    """Use one BLAS thread, which also keeps results the same on any number of cores. Decorates too."""
    # glibc gives freed memory back to the system, to fault it in again for the next temporary array, until
    # it has seen a block this large freed (mallopt(3), M_MMAP_THRESHOLD). The block is never touched.
    np.empty(30_000_000, np.uint8)
    with _controller().limit(limits=1, user_api="blas"), _seldom_collecting():
        yield
