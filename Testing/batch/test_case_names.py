"""Each input is one case across runs, and only case_paths.csv contains directory names."""

import csv
import shutil
import warnings

import pytest

from localshapeseg import UsageError
from localshapeseg.errors import InputWarning
from localshapeseg.io import write_scan
from localshapeseg.phantoms import generate_mr_stack
from support.output_directories import erase_lv_slice, read_files, read_summary


def test_same_named_inputs_get_a_neutral_suffix_and_keep_it(run_batch, tmp_path, segmented_names):
    paths = [tmp_path / "in" / patient / "scan.nii" for patient in ("Baker", "Jones", "Smith")]
    for seed, path in enumerate(paths):
        write_scan(generate_mr_stack(100 + seed).scan, path)
    paths[1].write_bytes(b"no image")
    with warnings.catch_warnings(record=True, action="always") as records:
        run_batch(paths[0])
        outcomes = run_batch(tmp_path / "in")
        assert run_batch(paths[2]) == outcomes[2:]
    cases, output_directory = [outcome.case for outcome in outcomes], tmp_path / "out"
    assert cases[0] == "scan" and sorted(read_summary(output_directory)) == sorted(cases) and len(segmented_names) == 2
    with (output_directory / "case_paths.csv").open(encoding="utf-8-sig") as file:
        assert {row["case"]: row["path"] for row in csv.DictReader(file)} == dict(
            zip(cases, map(str, paths), strict=True)
        )
    (output_directory / "case_paths.csv").unlink()
    text = str(read_files(output_directory)) + str([str(record.message) for record in records])
    assert not [path for path in paths if path.parent.name in text]

    erase_lv_slice(output_directory / "scan.nii.gz")
    run_batch(paths[2])
    rows = read_summary(output_directory)
    assert (len(rows), rows["scan"]["edited"], rows[cases[1]]["status"]) == (3, "yes", "failed")


def test_moved_input_stays_one_case(run_batch, images, tmp_path):
    run_batch(images / "phantom_100.nii.gz")
    moved_directory = shutil.move(images, tmp_path / "archive")
    run_batch(moved_directory / "phantom_100.nii.gz")
    assert list(read_summary(tmp_path / "out")) == ["phantom_100"]


@pytest.mark.parametrize("output_name", [".", "out"])
def test_results_among_the_inputs_neither_hide_them_nor_become_cases(run_batch, tmp_path, output_name, segmented_names):
    directory = tmp_path / "in"
    for path in ("a.mha", "sub/b.nii.gz"):
        write_scan(generate_mr_stack(100).scan, directory / path)
    assert run_batch(directory, directory / output_name) == run_batch(directory, directory / output_name)
    assert segmented_names == ["a", "b"]
    assert [outcome.case for outcome in run_batch(directory)] == ["a", "b"]


def test_vitals_come_from_a_table_for_several_patients(run_batch, images, tmp_path):
    for option in ("height", "weight", "heart_rate"):
        with pytest.raises(UsageError, match="--patients"):
            run_batch(images, **{option: 100})
    (table_path := tmp_path / "patients.csv").write_text("Case;Height;Weight;Sex\nphantom_101;1,80;80;F\nx;170;70;M\n")
    with pytest.warns(InputWarning) as records:
        first, second = run_batch(images, patients=table_path)
    messages = " ".join(str(record.message) for record in records)
    assert "no row for phantom_100" in messages and "match no case, and are ignored: 3" in messages
    assert str(tmp_path) not in messages
    assert "bsa_m2" not in first.values and second.values["bsa_m2"] == 2
