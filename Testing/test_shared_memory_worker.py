import subprocess
import sys

import numpy as np
import pytest

from localshapeseg import LocalShapeSegError, parallel
from localshapeseg.shared_memory_worker import SharedMemoryWorker
from support.worker_tasks import exit_process, record_sum_and_pid


@pytest.mark.parametrize("core_count", [1, 2])
def test_arrays_are_shared_in_both_directions(core_count, monkeypatch):
    monkeypatch.setattr(parallel, "get_core_count", lambda: core_count)
    original = {"inputs": np.zeros(3, np.uint8), "outputs": np.zeros((2, 2), int)}
    with SharedMemoryWorker(original) as worker:
        worker.state["inputs"][:] = 1, 2, 3
        with worker.run_concurrently(record_sum_and_pid, 1):
            record_sum_and_pid(worker.state, 0)
    sums, pids = worker.state["outputs"].T
    assert sums.tolist() == [6, 6]
    assert len(set(pids)) == core_count
    assert not original["outputs"].any()


def test_worker_exit_raises_an_error(monkeypatch):
    monkeypatch.setattr(parallel, "get_core_count", lambda: 2)
    with (
        pytest.raises(LocalShapeSegError, match="ended early"),
        SharedMemoryWorker(np.zeros(1)) as worker,
        worker.run_concurrently(exit_process),
    ):
        pass


@pytest.mark.parametrize("call", ["train()", "if __name__ == '__main__': multiprocessing.Pool(1).apply(train)"])
def test_training_works_without_a_main_guard_and_in_a_daemon_process(tmp_path, call):
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, localshapeseg\n"
        "from localshapeseg.phantoms import generate_mr_stack\n"
        "def train():\n"
        "    model = localshapeseg.train([generate_mr_stack(0, shape=(6, 64, 64))], base='none', steps=2)\n"
        "    print(model.statistics.scan_count)\n" + call
    )
    process = subprocess.run([sys.executable, "-u", script], capture_output=True, text=True, check=True)
    assert (process.stdout, process.stderr) == ("1\n", "")
