"""Threads for numba kernels and matrix products, both of which release the interpreter's lock.

Work is cut the same way whatever the number of threads, so results do not depend on it.
"""

import logging
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numba
from numba.core import event
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Every fast-math liberty except assuming that numbers are finite.
kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz", "arcp"})


class _CompilationNotice(event.Listener):
    """Explains the wait. numba sends this event only when its cache on disk cannot help."""

    given = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.given and compilation.data["dispatcher"].py_func.__module__.startswith("shapeprior."):
            self.given = True
            logging.getLogger("shapeprior").warning("Compiling for this computer. Only the first run waits for this.")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())


def parallel_map(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """NUMBA_NUM_THREADS sets the number of threads. Called from one of them, it works alone."""
    items = list(items)
    if len(items) == 1 or threading.current_thread().name.startswith(__name__):
        return list(map(function, items))
    return list(_pool(os.getpid()).map(function, items))


def chunks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def serial_blas() -> Any:
    """A context in which BLAS starts no threads of its own to compete with ours."""
    return threadpool_limits(1, user_api="blas")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, __name__)
