import os
import signal

import psutil
import pytest
import slicer

import localshapeseg
from localshapeseg.phantoms import generate_mr_stack
from support.slicer_host import user


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def training(host, logic):
    logic.add_case(*user.load_case(generate_mr_stack(0)))
    job = logic.start_training(base="none")
    host.wait_until(lambda: job.pid)
    return job


def test_cancel_ends_a_running_training(host, panel, logic):
    logic.add_case(*user.load_case(generate_mr_stack(0)))
    panel.tabs.currentIndex, panel.cases.frame.collapsed = 1, True
    logic.settings.base_policy = "none"
    host.wait_until_idle()
    user.click(panel.train.ui.train)
    job = panel.progress.job
    host.wait_until(lambda: "left" in panel.progress.ui.activity.text)
    assert "Wait for the work" in panel.train.ui.train.toolTip

    user.click(panel.progress.ui.cancel)

    host.wait_until(lambda: has_exited(job.pid) and panel.train.ui.train.enabled, timeout_seconds=20)
    assert panel.train.message.text == "Cancelled." and not logic.settings.model
    assert not list(host.temporary_directory.glob("LocalShapeSeg-*"))


def test_closing_the_scene_cancels_the_job(host, training):
    host.close_scene()
    host.wait_until(lambda: has_exited(training.pid), timeout_seconds=20)
    with pytest.raises(localshapeseg.Cancelled):
        training.wait()


def test_killed_worker_raises(host, training):
    os.kill(training.pid, signal.SIGKILL)
    with pytest.raises(localshapeseg.LocalShapeSegError, match="stopped unexpectedly with exit code 137"):
        training.wait()
    assert not list(host.temporary_directory.glob("LocalShapeSeg-*"))


def test_crashed_worker_reports_its_standard_error(host, training):
    os.kill(training.pid, signal.SIGSEGV)
    with pytest.raises(localshapeseg.LocalShapeSegError, match=r"(?s)exit code 139.*Fatal Python error: Segmentation"):
        training.wait()


def test_worker_that_cannot_start(logic, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(localshapeseg.LocalShapeSegError, match="could not be started"):
        logic.add_phantoms()


def test_volume_deleted_during_segmentation(logic, model):
    volume = user.load_volume(generate_mr_stack(0, shape=(3, 96, 96)).scan)
    job = logic.start_segmenting(volume, model)
    slicer.mrmlScene.RemoveNode(volume)
    with pytest.raises(localshapeseg.InputError, match="no longer in the scene"):
        job.wait()
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


def test_worker_error_is_shown_in_the_panel(host, panel, tmp_path):
    (path := tmp_path / "scan.nii.gz").write_bytes(b"no image")
    host.dialog_responses.append(str(path))
    user.click(panel.segment.ui.load_file)
    host.wait_until_idle()
    assert "scan.nii.gz" in panel.segment.message.text and "unexpectedly" not in panel.segment.message.text
