"""The summary, the index and the reports describe the files of the output directory as they are."""

import os
import shutil
from dataclasses import replace

import pytest

from localshapeseg import Cancelled, Model, measure, read_labels
from localshapeseg.errors import InputWarning
from localshapeseg.io import write_labels, write_scan
from localshapeseg.phantoms import generate_mr_stack
from localshapeseg.status import Assessment, QualityIssue, Status
from support.dicom_studies import create_classic_datasets, write_datasets
from support.output_directories import erase_lv_slice, list_temporary_files, read_files, read_summary

NAMES = {"rv": 1, "myocardium": 2, "lv": 3}


def read_page(path):
    return path.read_text(encoding="utf-8")


@pytest.fixture
def run_other_case(run_batch, tmp_path):
    """A function that runs an unrelated, missing input into the output directory, and returns the summary."""

    def run_and_read_summary():
        run_batch(tmp_path / "other.nii")
        return read_summary(tmp_path / "out")

    return run_and_read_summary


@pytest.mark.parametrize("has_rerun", [True, False])
def test_edit_and_damaged_input_show_in_a_run_of_other_cases(run_batch, run_other_case, images, tmp_path, has_rerun):
    original, _ = run_batch(images)
    labels_path, report_path = tmp_path / "out/phantom_100.nii.gz", tmp_path / "out/reports/phantom_100.html"
    image_count = read_page(report_path).count("<image")
    erase_lv_slice(labels_path)
    expected_ml = measure(labels_path, names=NAMES).values["lv_volume_ml"]
    intact_content = (images / "phantom_101.nii.gz").read_bytes()
    (images / "phantom_101.nii.gz").write_bytes(intact_content[:500])
    if has_rerun:
        assert [outcome.is_edited for outcome in run_batch(images)] == [True, False]
    for _ in range(2):
        rows = run_other_case()
        edited, damaged = rows["phantom_100"], rows["phantom_101"]
        assert float(edited["lv_volume_ml"]) == round(expected_ml, 3) < original.values["lv_volume_ml"] - 1
        assert (edited["edited"], damaged["status"], damaged["lv_volume_ml"]) == ("yes", "failed", "")
    for page in map(read_page, (report_path, tmp_path / "out/index.html")):
        assert f"{expected_ml:.1f}" in page and "edited" in page
    assert read_page(report_path).count("<image") == image_count
    assert not (tmp_path / "out/reports/phantom_101.html").exists()
    (images / "phantom_101.nii.gz").write_bytes(intact_content)
    assert run_other_case()["phantom_101"]["lv_volume_ml"] and (tmp_path / "out/reports/phantom_101.html").exists()


def test_edited_result_keeps_contour_issues_and_can_be_reverted(run_batch, images, tmp_path, monkeypatch):
    segment, issue = Model.segment, QualityIssue("ambiguity", Status.REVIEW, "Two candidates.")
    monkeypatch.setattr(
        Model,
        "segment",
        lambda *args, **options: replace(segment(*args, **options), contour_assessment=Assessment((issue,))),
    )
    scan_path, labels_path = images / "phantom_100.nii.gz", tmp_path / "out/phantom_100.nii.gz"
    (original,) = run_batch(scan_path)
    original_content = labels_path.read_bytes()
    erase_lv_slice(labels_path)
    (edited,) = run_batch(scan_path, height=180, weight=80)
    assert (edited.status, edited.reason, edited.values["bsa_m2"]) == ("review", "Two candidates.", 2)
    labels_path.write_bytes(b"truncated")
    (unreadable,) = run_batch(scan_path)
    assert (unreadable.status, unreadable.values, labels_path.read_bytes()) == ("failed", {}, b"truncated")
    assert str(tmp_path) not in unreadable.reason
    labels_path.write_bytes(original_content)
    assert run_batch(scan_path) == [original]


def test_deleted_result_leaves_the_summary_and_an_archived_input_does_not(run_batch, run_other_case, images, tmp_path):
    run_batch(images)
    expected_row = read_summary(tmp_path / "out")["phantom_101"]
    (tmp_path / "out/phantom_100.nii.gz").unlink()
    shutil.rmtree(images)
    rows = run_other_case()
    assert list(rows) == ["other", "phantom_101"] and rows["phantom_101"] == expected_row


def test_replaced_input_needs_review_and_a_touched_one_does_not(run_batch, run_other_case, images, tmp_path):
    run_batch(images)
    expected_row = read_summary(tmp_path / "out")["phantom_101"]
    shutil.copy(images / "phantom_101.nii.gz", images / "phantom_100.nii.gz")
    os.utime(images / "phantom_101.nii.gz", (1, 1))
    with pytest.raises(Cancelled):
        run_batch(images, progress=lambda *_: False)
    assert read_summary(tmp_path / "out")["phantom_100"]["status"] == "review"
    rows = run_other_case()
    assert "input has changed" in rows["phantom_100"]["reason"] and rows["phantom_101"] == expected_row


def test_new_labels_replace_all_earlier_files_except_edited_ones(run_batch, images, tmp_path):
    scan_path, output_directory = images / "phantom_100.nii.gz", tmp_path / "out"
    run_batch(scan_path, surfaces=True)
    user_files = {"surfaces/phantom_100/3_lv.stl": b"smoothed", "surfaces/phantom_100/mine.stl": b"drawn"}
    for filename, content in user_files.items():
        (output_directory / filename).write_bytes(content)
    shutil.copy(images / "phantom_101.nii.gz", scan_path)
    with pytest.warns(InputWarning, match="3_lv.stl was edited"):
        run_batch(scan_path, format="seg.nrrd")
    assert read_files(output_directory, "*.stl") == user_files
    assert [path.name for path in output_directory.glob("phantom_100.*")] == ["phantom_100.seg.nrrd"]


def test_surfaces_and_other_formats_follow_edited_labels(run_batch, images, tmp_path, segmented_names):
    scan_path, labels_path = images / "phantom_100.nii.gz", tmp_path / "out/phantom_100.nii.gz"
    run_batch(scan_path, surfaces=True)
    labels = read_labels(labels_path)
    labels.voxels[labels.voxels == 1] = 0
    write_labels(labels, labels_path)
    edited_content = labels_path.read_bytes()
    (outcome,) = run_batch(scan_path, surfaces=True, format="seg.nrrd")
    assert outcome.is_edited and "RV is missing" in outcome.reason and labels_path.read_bytes() == edited_content
    assert (read_labels(tmp_path / "out/phantom_100.seg.nrrd").voxels == labels.voxels).all()
    assert sorted(path.name for path in tmp_path.rglob("*.stl")) == ["2_myocardium.stl", "3_lv.stl"]
    labels_path.unlink()
    assert run_batch(scan_path, format="seg.nrrd") == [outcome] and len(segmented_names) == 1
    assert not (tmp_path / "out/surfaces").exists() and not list_temporary_files(tmp_path)


def test_ed_and_es_rows_carry_the_function_of_their_pair(run_batch, run_other_case, tmp_path):
    cine, output_directory = generate_mr_stack(100, phase_count=2).scan, tmp_path / "out"
    for path, phase in (("a/x_ED.nii", 0), ("a/x_ES.nii", 1), ("b/y_ED.nii", 0), ("c/y_ES.nii", 1)):
        write_scan(replace(cine, voxels=cine.voxels[[phase]], times_ms=None), tmp_path / "in" / path)
    run_batch(tmp_path / "in/a/x_ES.nii")
    reported = []
    outcomes = run_batch(tmp_path / "in", on_case=reported.append)
    assert sorted(reported, key=outcomes.index) == outcomes
    assert ["lv_ef_percent" in outcome.values for outcome in outcomes] == [True, True, False, False]
    ed, es = run_batch(tmp_path / "in/a", heart_rate=60)
    paths = output_directory / "x_ED.nii.gz", output_directory / "x_ES.nii.gz"
    expected = measure(paths, names=NAMES, heart_rate=60).values
    for name in ("lv_edv_ml", "lv_esv_ml", "lv_ef_percent", "rv_ef_percent", "lv_mass_g", "lv_co_l_min"):
        assert ed.values[name] == es.values[name] == expected[name]
    assert (ed.values["lv_volume_ml"], es.values["lv_volume_ml"]) == (expected["lv_edv_ml"], expected["lv_esv_ml"])
    assert "LV ejection fraction" in read_page(output_directory / "reports/x_ES.html")
    erase_lv_slice(paths[1])
    row = run_other_case()["x_ED"]
    assert float(row["lv_esv_ml"]) < expected["lv_esv_ml"] - 1 and row["edited"] == row["ed_phase"] == ""
    paths[1].unlink()
    assert run_other_case()["x_ED"]["lv_ef_percent"] == ""


def test_cine_gives_a_dicom_seg_for_ed_and_for_es(run_batch, tmp_path, segmented_names):
    study = write_datasets(create_classic_datasets(generate_mr_stack(100, phase_count=3).scan), tmp_path / "in/study")
    (original,) = run_batch(study, format="dcm", ed=2, es=1)
    assert run_batch(tmp_path / "in", format="dcm", ed=2, es=1) == [original] and segmented_names == ["study"]
    ed_path, es_path = sorted((tmp_path / "out").glob("*.dcm"))
    assert (ed_path.name, es_path.name) == ("study_ED.dcm", "study_ES.dcm")
    assert measure((ed_path, es_path)).values["lv_ef_percent"] == pytest.approx(original.values["lv_ef_percent"])
    shutil.copy(ed_path, es_path)
    (edited,) = run_batch(study, format="dcm", ed=2, es=1)
    (row,) = read_summary(tmp_path / "out").values()
    assert (edited.values["lv_ef_percent"], row["ed_phase"], row["es_phase"], row["edited"]) == (0, "3", "2", "yes")
