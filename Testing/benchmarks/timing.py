"""Measuring time, and limiting the cores that a benchmark uses."""

import os
import resource
import statistics
import time
from contextlib import contextmanager
from dataclasses import dataclass

from threadpoolctl import threadpool_limits


def limit_cores(core_count):
    """Pin this process and its future children to the last `core_count` cores, and limit their thread pools."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-core_count:])
    os.environ["OMP_NUM_THREADS"] = os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = str(core_count)
    threadpool_limits(core_count)


def measure_duration_s(function, clock=time.perf_counter):
    start_s = clock()
    function()
    return clock() - start_s


def measure_median_duration_s(functions, clock=time.perf_counter):
    """Call each of `functions` once, and return the median duration."""
    return statistics.median(measure_duration_s(function, clock) for function in functions)


@dataclass
class Stopwatch:
    """Accumulates the time inside `measure_time`. `cpu_s` covers all threads and terminated child processes."""

    cpu_s: float = 0.0
    wall_s: float = 0.0

    @contextmanager
    def measure_time(self):
        start_cpu_s, start_wall_s = _get_cpu_time_s(), time.perf_counter()
        yield
        self.cpu_s += _get_cpu_time_s() - start_cpu_s
        self.wall_s += time.perf_counter() - start_wall_s


def _get_cpu_time_s():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
