"""`measure` on the files of an output directory keeps the status that `segment` gave them."""

import shutil
from dataclasses import replace

import pytest

from localshapeseg import Model, measure, read_labels
from localshapeseg.cli import main
from localshapeseg.io import write_labels
from localshapeseg.status import Assessment, QualityIssue, Status

NAMES = {"rv": 1, "myocardium": 2, "lv": 3}


@pytest.fixture
def segment_with_issues(run_batch, images, tmp_path, monkeypatch):
    """A function that segments one phantom with the given contour issues, and returns the path of its labels."""
    segment = Model.segment

    def run_and_get_path(*issues):
        def segment_and_set_issues(*arguments, **options):
            return replace(segment(*arguments, **options), contour_assessment=Assessment(issues))

        monkeypatch.setattr(Model, "segment", segment_and_set_issues)
        run_batch(images / "phantom_100.nii.gz")
        return tmp_path / "out/phantom_100.nii.gz"

    return run_and_get_path


def edit_one_voxel(path):
    labels = read_labels(path)
    labels.voxels[0].flat[(labels.voxels[0] == 3).argmax()] = 2
    write_labels(labels, path)


def test_contour_issues_outlast_measuring_renaming_and_editing(segment_with_issues, capsys):
    issue = QualityIssue("expected_dice", Status.FAILED, "The contours are uncertain.", (2, 3))
    path = segment_with_issues(issue)
    assert measure(path, names=NAMES).assessment.issues == (issue,)
    assert main(["measure", str(path), "--names", "rv=1,myocardium=2,lv=3"]) == 1
    assert "phantom_100: failed. The contours are uncertain." in capsys.readouterr().out
    assert measure(shutil.copy(path, path.with_name("copy.nii.gz")), names=NAMES).assessment.issues == (issue,)
    assert issue in measure((read_labels(path, names=NAMES), path)).assessment.issues
    edit_one_voxel(path)
    assert measure(path, names=NAMES).assessment.issues == (issue,)


def test_an_edit_lowers_a_failed_detection_to_review(segment_with_issues):
    path = segment_with_issues(QualityIssue("detection", Status.FAILED, "Nothing was found."))
    edit_one_voxel(path)
    assessment = measure(path, names=NAMES).assessment
    assert (assessment.status, assessment.reason) == ("review", "Before the edit: Nothing was found.")


def test_the_status_of_the_row_is_kept_unless_the_record_is_corrupt(segment_with_issues, run_batch, images):
    path = segment_with_issues()
    assert measure(path, names=NAMES).assessment.issues == ()
    (images / "phantom_100.nii.gz").write_bytes(b"damaged")
    run_batch(images / "phantom_100.nii.gz")
    assessment = measure(path, names=NAMES).assessment
    assert (assessment.status, [issue.check_id for issue in assessment.issues]) == ("failed", ["recorded_status"])
    next(path.parent.glob(".localshapeseg/*.record")).write_bytes(b"damaged")
    assert measure(path, names=NAMES).assessment.issues == ()
