import os
from dataclasses import replace

import pytest

from localshapeseg import Cancelled
from localshapeseg.batch import process_executor, segment_all
from localshapeseg.batch.job import WORKER_DIED_REASON
from localshapeseg.phantoms import write_phantoms
from support.output_directories import list_temporary_files, read_files


class ExitOnUnpickle:
    """Terminates the process that unpickles it, like an out-of-memory kill."""

    def __reduce__(self):
        return os._exit, (9,)


def test_worker_processes_match_serial_results_and_isolate_a_crash(model_path, images, tmp_path, monkeypatch):
    (images / "fatal.nii.gz").touch()
    run_in_processes = process_executor.run_in_processes

    def run_with_crashing_job(jobs, *arguments):
        return run_in_processes([replace(jobs[0], models=ExitOnUnpickle()), *jobs[1:]], *arguments)

    monkeypatch.setattr(process_executor, "run_in_processes", run_with_crashing_job)
    crashed, *others = segment_all(model_path, images, tmp_path / "two", jobs=2)
    assert (crashed.status, crashed.reason) == ("failed", WORKER_DIED_REASON)
    assert others == segment_all(model_path, images, tmp_path / "one", jobs=1)[1:]
    assert read_files(tmp_path / "two", "*.nii.gz") == read_files(tmp_path / "one", "*.nii.gz")


def test_cancellation_terminates_workers(model_path, images, tmp_path):
    psutil = pytest.importorskip("psutil")
    existing_children, workers = set(psutil.Process().children()), []

    def cancel_once_started(*_):
        new_children = set(psutil.Process().children()) - existing_children
        workers.extend(child for child in new_children if "LokyProcess" in " ".join(child.cmdline()))
        return not workers

    with pytest.raises(Cancelled):
        segment_all(model_path, images, tmp_path / "out", jobs=2, progress=cancel_once_started)
    assert workers and not psutil.wait_procs(workers, 30)[1] and not list_temporary_files(tmp_path)


def test_dask_cluster_completes_after_a_worker_is_killed(model_path, tmp_path):
    distributed = pytest.importorskip("distributed")
    psutil = pytest.importorskip("psutil")
    images, _ = write_phantoms(tmp_path, 5, first_seed=100)
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path / "dask"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        killed_pids = []

        def kill_busy_worker(*_):
            busy_names = [worker.name for worker in list(cluster.scheduler.workers.values()) if worker.processing]
            if busy_names and not killed_pids:
                killed_pids.append(cluster.workers[busy_names[0]].pid)
                psutil.Process(killed_pids[0]).kill()

        address = cluster.scheduler_address
        outcomes = segment_all(model_path, images, tmp_path / "out", scheduler=address, progress=kill_busy_worker)
    assert killed_pids and len(outcomes) == 5 and all(outcome.values["lv_volume_ml"] > 20 for outcome in outcomes)
    assert len(read_files(tmp_path / "out", "*.nii.gz")) == 5 and not list_temporary_files(tmp_path / "out")
