"""A worker process that shares arrays with its parent, for tasks too fine-grained for threads.

Threads hand over the GIL at every NumPy call. When calls take microseconds, two threads are barely faster than one.
"""

import pickle
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe, RawArray, current_process
from multiprocessing.reduction import ForkingPickler
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from . import parallel
from .errors import LocalShapeSegError

_ALIGNMENT_BYTES = 64


class SharedMemoryWorker[State]:
    """Runs tasks in a second process. With one core, or if no process can start, tasks run in the calling process.

    Attributes:
        state: A copy of the constructor's argument. Its arrays are in shared memory; other attributes are not shared.
    """

    def __init__(self, state: State) -> None:
        self._shared_pickle = _SharedPickle(state)
        self.state: State = self._shared_pickle.load()
        self._process: Any = None

    def __enter__(self) -> Self:
        if parallel.get_core_count() > 1 and not current_process().daemon:
            from loky.backend import get_context  # unlike multiprocessing, loky does not re-import __main__

            self._pipe, child_pipe = Pipe()
            args, env = (self._shared_pickle, child_pipe), parallel.SINGLE_THREAD_ENVIRONMENT
            process = get_context("loky").Process(target=_run_worker_loop, args=args, daemon=True, env=env)
            with suppress(EOFError, OSError):
                with child_pipe, parallel.ignore_sigint():
                    process.start()
                self._pipe.recv()
                self._process = process
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._pipe.close()
            self._process.join()

    @contextmanager
    def run_concurrently(self, task: Callable[..., None], *arguments: object) -> Iterator[None]:
        """Start `task(state, *arguments)` in the worker, and wait for it at the end of the block."""
        if not self._process:
            task(self.state, *arguments)
            yield
            return
        with _translate_pipe_errors():
            self._pipe.send((task, arguments))
        yield
        with _translate_pipe_errors():
            self._pipe.recv()


@contextmanager
def _translate_pipe_errors() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError) as error:
        raise LocalShapeSegError("The training's worker process ended early. Memory may have run out.") from error


def _run_worker_loop(shared_pickle: "_SharedPickle", pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    state = shared_pickle.load()
    with threadpool_limits(1, "blas"), suppress(EOFError, ConnectionError):
        while True:
            pipe.send(None)
            task, arguments = pipe.recv()
            task(state, *arguments)


class _SharedPickle:
    """A pickled object whose out-of-band buffers (protocol 5), and hence arrays, are stored in shared memory."""

    def __init__(self, value: object) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self._payload = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        self._sizes = [buffer.raw().nbytes for buffer in buffers]
        self._offsets = np.cumsum([0] + [size + -size % _ALIGNMENT_BYTES for size in self._sizes]).tolist()
        self._memory = RawArray("B", self._offsets[-1])
        for view, buffer in zip(self._get_views(), buffers, strict=True):
            view[:] = buffer.raw()

    def __getstate__(self) -> dict[str, Any]:
        """Only ForkingPickler can pass a shared memory handle to a new process."""
        return vars(self) | {"_memory": bytes(ForkingPickler.dumps(self._memory))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _memory=pickle.loads(state["_memory"]))

    def load(self) -> Any:
        return pickle.loads(self._payload, buffers=self._get_views())

    def _get_views(self) -> list[memoryview]:
        memory = memoryview(self._memory).cast("B")
        return [memory[offset : offset + size] for offset, size in zip(self._offsets, self._sizes, strict=False)]
