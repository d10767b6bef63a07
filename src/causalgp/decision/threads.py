"""The matrices here are small, and BLAS threads cost more than they gain."""

from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

P = ParamSpec("P")
T = TypeVar("T")

_controller = cache(ThreadpoolController)


def one_thread(function: Callable[P, T]) -> Callable[P, T]:
    """Run with one BLAS thread, which also keeps results the same on any number of cores."""

    @wraps(function)
    def limited(*args: P.args, **kwargs: P.kwargs) -> T:
        with _controller().limit(limits=1, user_api="blas"):
            return function(*args, **kwargs)

    return limited
