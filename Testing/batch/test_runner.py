import errno
import os
import shutil
import threading
from dataclasses import replace

import numpy as np
import pytest

from localshapeseg import Cancelled, Model, UsageError, read_labels
from localshapeseg.batch import segment_all
from localshapeseg.errors import InputWarning, OutputError
from localshapeseg.io import write_labels, write_scan
from localshapeseg.phantoms import generate_mr_stack
from support.hearts import get_default_heart
from support.output_directories import list_temporary_files, read_files, read_summary


def test_invalid_case_does_not_stop_the_batch_and_is_listed_first(run_batch, images, tmp_path):
    (images / "zz broken.nii.gz").write_bytes(b"no image")
    (images / "phantom_101.nii.gz").rename(images / "=1+1 #é.nii.gz")
    outcomes = run_batch([images, tmp_path / "absent.nrrd"])
    output_directory, rows = tmp_path / "out", read_summary(tmp_path / "out")
    assert [outcome.status == "failed" for outcome in outcomes] == [False, False, True, True]
    assert list(rows) == ["'=1+1 #é", "phantom_100", "zz broken", "absent"]
    assert list(rows["absent"])[:3] == ["case", "status", "reason"] and "does not exist" in rows["absent"]["reason"]
    labels = read_labels(output_directory / "phantom_100.nii.gz")
    assert float(rows["phantom_100"]["lv_volume_ml"]) == pytest.approx((labels.voxels == 3).sum() * 0.0324, abs=0.01)
    assert rows["phantom_100"]["lv_ef_percent"] == ""
    index = (output_directory / "index.html").read_text(encoding="utf-8")
    assert index.index("zz broken") < index.index("phantom_100") and "reports/%3D1%2B1%20%23%C3%A9.html" in index
    files = read_files(output_directory)
    assert [name for name, content in files.items() if "Müller".encode() in content] == ["case_paths.csv"]
    assert not list_temporary_files(output_directory)


def test_cine_yields_function_and_surfaces(run_batch, tmp_path):
    write_scan(generate_mr_stack(100, phase_count=3).scan, tmp_path / "cine.nrrd")
    vitals = {"heart_rate": 50, "height": 180, "weight": 80}
    (outcome,) = run_batch(tmp_path / "cine.nrrd", format="seg.nrrd", surfaces=True, **vitals)
    assert outcome.values["lv_ef_percent"] == pytest.approx(100 * get_default_heart(100).ejection_fraction, abs=10)
    assert outcome.values["lv_co_index_l_min_m2"] == pytest.approx(outcome.values["lv_sv_ml"] * 0.05 / 2)
    assert {"cine.seg.nrrd", "reports/cine.html", "surfaces/cine/3_lv_es.stl"} <= read_files(tmp_path / "out").keys()


def test_status_quotes_no_ejection_fraction_of_other_phases(run_batch, tmp_path, monkeypatch):
    segment = Model.segment

    def segment_with_collapsed_last_phase(*args, **options):
        result = segment(*args, **options)
        last_phase = result.labels.voxels[-1]
        last_phase[tuple(np.argwhere(last_phase == 3)[10:].T)] = 2
        return result

    monkeypatch.setattr(Model, "segment", segment_with_collapsed_last_phase)
    cine_path, report_path = tmp_path / "cine.nrrd", tmp_path / "out/reports/cine.html"
    write_scan(generate_mr_stack(100, phase_count=3).scan, cine_path)
    (detected,) = run_batch(cine_path)
    ef_text = f"LV ejection fraction of {detected.values['lv_ef_percent']:.0f}%"
    assert ef_text in detected.reason and ef_text in report_path.read_text(encoding="utf-8")
    (requested,) = run_batch(cine_path, ed=0, es=1)
    assert requested.values["lv_ef_percent"] < 80 and "LV ejection fraction of" not in requested.reason
    assert ef_text not in report_path.read_text(encoding="utf-8")


def test_rerun_segments_only_changed_cases(run_batch, images, tmp_path, segmented_names):
    first = run_batch(images)
    assert run_batch(images) == first and len(segmented_names) == 2
    write_scan(generate_mr_stack(102).scan, images / "phantom_101.nii.gz")
    assert run_batch(images)[1] != first[1] and segmented_names[2:] == ["phantom_101"]
    (tmp_path / "out/phantom_100.nii.gz").unlink()
    assert run_batch(images)[0] == first[0] and segmented_names[3:] == ["phantom_100"]
    run_batch(images / "phantom_100.nii.gz", height=170, weight=70)
    assert segmented_names[4:] == ["phantom_100"] and len(read_summary(tmp_path / "out")) == 2


def test_numpy_arguments_give_a_reusable_record(run_batch, images, segmented_names):
    options = {"near": np.zeros(3), "height": np.float32(180), "surfaces": 0}
    assert run_batch(images / "phantom_100.nii.gz", **options) == run_batch(images / "phantom_100.nii.gz", **options)
    assert len(segmented_names) == 1


def test_different_model_invalidates_results(run_batch, images, stack_model, tmp_path, segmented_names):
    other_model = replace(stack_model, options=replace(stack_model.options, seed=1))
    other_model.save(tmp_path / "other.lss")
    run_batch(images / "phantom_100.nii.gz")
    (outcome,) = segment_all(tmp_path / "other.lss", images / "phantom_100.nii.gz", tmp_path / "out")
    assert len(segmented_names) == 2 and outcome.model == other_model.identity != stack_model.identity


@pytest.mark.parametrize("options", [{}, {"heart_rate": 70}])
def test_edited_labels_are_preserved(run_batch, images, tmp_path, options):
    scan, labels_path = images / "phantom_100.nii.gz", tmp_path / "out/phantom_100.nii.gz"
    run_batch(scan)
    write_labels(generate_mr_stack(100).labels, labels_path)
    edited_bytes = labels_path.read_bytes()
    (outcome,) = run_batch(scan, **options)
    assert labels_path.read_bytes() == edited_bytes and outcome.is_edited


def test_unrecorded_files_are_never_overwritten(run_batch, images):
    references = images.parent / "labels"
    original_files = read_files(images.parent, "*.nii.gz")
    assert {outcome.status for outcome in run_batch(images, references)} == {"failed"}
    with pytest.raises(UsageError, match="would overwrite the input"):
        run_batch(images, images)
    assert read_files(images.parent, "*.nii.gz") == original_files


def test_preexisting_summary_is_renamed(run_batch, tmp_path):
    (tmp_path / "summary.csv").write_text("user data")
    with pytest.warns(InputWarning, match="is kept as"):
        run_batch(tmp_path / "absent.nii", tmp_path)
    run_batch(tmp_path / "absent.nii", tmp_path)
    assert list(read_files(tmp_path, "summary-*").values()) == [b"user data"]
    assert list(read_summary(tmp_path)) == ["absent"]


def test_name_conflict_across_runs_adds_a_suffix(run_batch, tmp_path, segmented_names):
    scans = [tmp_path / directory / "scan.nii.gz" for directory in "ab"]
    for seed, path in enumerate(scans):
        write_scan(generate_mr_stack(100 + seed).scan, path)
    run_batch(scans[0])
    with pytest.warns(InputWarning, match="is named scan_2"):
        run_batch(scans[1])
    run_batch(scans)
    assert segmented_names == ["scan", "scan_2"] and set(read_summary(tmp_path / "out")) == {"scan", "scan_2"}


def test_input_warnings_reach_the_caller_and_the_status(run_batch, stack_model, tmp_path):
    scan = generate_mr_stack(100).scan
    voxels = scan.voxels.astype(np.float32)
    voxels[0, 0, 0, :5] = np.nan
    write_scan(replace(scan, voxels=voxels), tmp_path / "holes.nii.gz")
    with pytest.warns(InputWarning, match="holes.nii.gz: 5 voxels"):
        run_batch(tmp_path / "holes.nii.gz")
    with pytest.warns(InputWarning):
        result = stack_model.segment(tmp_path / "holes.nii.gz")
    assert (
        result.status == read_summary(tmp_path / "out")["holes"]["status"] == "review" and "5 voxels" in result.reason
    )
    for filename in ("reports/holes.html", "index.html", "summary.csv"):
        assert "5 voxels" in (tmp_path / "out" / filename).read_text(encoding="utf-8")


def test_cancelled_batch_lists_completed_cases_and_resumes(run_batch, images, tmp_path, segmented_names):
    outcomes = []
    with pytest.raises(Cancelled):
        run_batch(images, on_case=outcomes.append, progress=lambda *_: not outcomes)
    assert list(read_summary(tmp_path / "out")) == ["phantom_100"] and not list_temporary_files(tmp_path)
    run_batch(images)
    assert segmented_names == ["phantom_100", "phantom_101"]


def test_full_disk_stops_the_batch_and_preserves_results(run_batch, images, tmp_path, monkeypatch, segmented_names):
    run_batch(images)
    original_files = read_files(tmp_path / "out")

    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OutputError, match="phantom_100 cannot be written: No space left"):
        run_batch(images, surfaces=True)
    assert read_files(tmp_path / "out") == original_files and len(segmented_names) == 3


def test_rerun_recovers_from_a_crash_before_the_labels_are_moved(run_batch, images, tmp_path, segmented_names):
    scan, labels_path = images / "phantom_100.nii.gz", tmp_path / "out/phantom_100.nii.gz"
    run_batch(scan)
    old_bytes = labels_path.read_bytes()
    shutil.copy(images / "phantom_101.nii.gz", scan)
    second = run_batch(scan)
    labels_path.write_bytes(old_bytes)
    assert run_batch(scan) == second and labels_path.read_bytes() != old_bytes and len(segmented_names) == 3


def test_unwritable_output_directory_is_named_in_the_error(run_batch, images):
    with pytest.raises(OutputError, match=r"phantom_100\.nii\.gz cannot be written"):
        run_batch(images, images / "phantom_100.nii.gz")


def test_concurrent_run_waits_for_the_lock_and_repeats_no_case(run_batch, images, segmented_names):
    is_waiting, results = threading.Event(), []

    def on_progress(_, activity):
        if activity.startswith("Waiting"):
            is_waiting.set()

    thread = threading.Thread(target=lambda: results.append(run_batch(images, progress=on_progress)))

    def start_second_run(outcome):
        if outcome.case == "phantom_100":
            thread.start()
            assert is_waiting.wait(60)

    first = run_batch(images, on_case=start_second_run)
    thread.join()
    assert results == [first] and len(segmented_names) == 2
