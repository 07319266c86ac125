"""Thread pools for NumPy work, and the setup that worker processes share."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

type ParallelMap = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_THREAD_COUNT_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(_THREAD_COUNT_VARIABLES, "1")


def get_core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def create_parallel_map(thread_count: int | None = None) -> Iterator[ParallelMap]:
    """Yield a `map` function that runs on `thread_count` threads, by default one per core.

    BLAS is limited to one thread within the block: our matrices are too small to gain from more, and the summation
    order would otherwise depend on the machine.
    """
    thread_count = thread_count or get_core_count()
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(thread_count) as executor:
        yield executor.map if thread_count > 1 else map


@contextmanager
def ignore_sigint() -> Iterator[None]:
    """Ignore SIGINT. A process started in the block inherits this, so Ctrl-C during its imports prints no traceback."""
    with ExitStack() as exit_stack:
        if threading.current_thread() is threading.main_thread():
            exit_stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield
