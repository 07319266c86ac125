"""Tasks in an importable module, so that a worker process can unpickle them."""

import os


def record_sum_and_pid(state, index):
    state["outputs"][index] = state["inputs"].sum(), os.getpid()


def exit_process(_):
    os._exit(1)
