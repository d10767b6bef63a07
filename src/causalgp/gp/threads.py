"""The matrices here are small, and BLAS threads cost more than they gain."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import scipy.linalg  # noqa: F401  (the controller only sees libraries that are loaded already)
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    """Use one BLAS thread, which also keeps results the same on any number of cores. Decorates too."""
    # glibc gives freed memory back to the system, to fault it in again for the next temporary array, until
    # it has seen a block this large freed (mallopt(3), M_MMAP_THRESHOLD). The block is never touched.
    np.empty(30_000_000, np.uint8)
    with _controller().limit(limits=1, user_api="blas"):
        yield
