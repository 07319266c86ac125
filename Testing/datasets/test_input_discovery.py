import re

import pytest

from localshapeseg.batch import segment_all
from localshapeseg.datasets import find_inputs
from localshapeseg.errors import InputError
from localshapeseg.io import get_case_name, read_scan, write_scan
from support.dicom_studies import assert_same_voxels, create_classic_datasets, generate_small_heart, write_datasets


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text("content")
    return directory


def find_names(*paths):
    return [source.name for source in find_inputs(paths)]


@pytest.mark.parametrize(
    ("path", "name"),
    [("a.b.NII.GZ", "a.b"), ("=1+1.seg.nrrd", "=1+1"), ("x/1.2.840/", "1.2.840"), ("x/study/series/..", "study")],
)
def test_case_names(path, name):
    assert get_case_name(path) == name


def test_directory_expands_to_images_in_natural_order(tmp_path):
    create_files(tmp_path, "a10.nii", "a2.MHD", "a2.raw", "a2_gt.nii", "a2.seg.nrrd", "._a3.nii", "a10.json", "b.png")
    create_files(tmp_path, "scene.mrml", "scene.png")
    assert find_names(tmp_path) == ["a2", "a10", "b"]
    assert find_names(*sorted(tmp_path.glob("a*.[Mrj]*")), tmp_path / "a10.nii", tmp_path) == ["a2", "a10", "b"]


def test_names_are_unique_ignoring_case(tmp_path):
    create_files(tmp_path, "p1/cine.nii", "p2/CINE.nii", "p3/a.nii", "p3/a.nrrd", "labels/x.nii")
    actual = find_names(tmp_path)
    assert all(re.fullmatch(r"(cine|CINE|a)_[0-9a-f]{8}", name) for name in actual)
    assert len(set(actual)) == len(actual) == 4


def test_top_level_image_does_not_hide_subdirectories(tmp_path):
    create_files(tmp_path, "a.nii", "p1/b.nii", "p2/x/c.nrrd", "labels/a.nii", "manual/a_gt.nii")
    assert find_names(tmp_path) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("output", "label_format"), [(".", "nii.gz"), ("out", "seg.nrrd"), (".", "dcm"), ("out", "dcm")]
)
def test_results_are_neither_inputs_nor_hide_them(tmp_path, stack_model, output, label_format):
    scan, directory = generate_small_heart().scan, tmp_path / "in"
    for patient in (1, 2):
        write_datasets(create_classic_datasets(scan, study=f"1.2.{patient}"), directory / f"p{patient}")
    stack_model.save(tmp_path / "a.lss")
    segment_all(tmp_path / "a.lss", directory, directory / output, format=label_format, jobs=1)
    assert (directory / output / f"p1.{label_format}").exists()
    write_scan(scan, directory / output / "new.nii.gz")
    assert sorted(find_names(directory)) == sorted(find_names(*directory.glob("[!.]*"))) == ["new", "p1", "p2"]


def test_symlink_cycle_is_not_followed(tmp_path):
    (create_files(tmp_path, "a/b.nii") / "loop").symlink_to(tmp_path)
    assert find_names(tmp_path) == ["b"]


def test_path_without_a_scan_raises_on_reading(tmp_path):
    for source, message in zip(
        find_inputs([tmp_path, tmp_path / "missing"]), ["no images", "does not exist"], strict=True
    ):
        with pytest.raises(InputError, match=message):
            read_scan(source.path)


def test_nested_studies_and_series(tmp_path):
    scan = generate_small_heart().scan
    for patient in (1, 2):
        for series in (5, 6):
            write_datasets(
                create_classic_datasets(scan, study=f"1.2.{patient}", series=series)[:2],
                tmp_path / f"p{patient}/DICOM/SE{series}",
            )
    create_files(tmp_path, "p1/viewer/logo.png", "p1/README.TXT")
    assert find_names(tmp_path) == ["p1", "p2"]
    assert find_names(tmp_path / "p1") == ["p1"]
    assert find_names(*(tmp_path / "p1/DICOM/SE5").iterdir()) == ["SE5"]


def test_two_studies_in_one_directory(tmp_path):
    scans = {f"1.2.{seed}": generate_small_heart(seed=seed).scan for seed in (3, 4)}
    actual = find_inputs(
        [
            write_datasets(
                [dataset for uid, scan in scans.items() for dataset in create_classic_datasets(scan, study=uid)],
                tmp_path,
            )
        ]
    )
    assert len({source.name for source in actual}) == 2
    for source in actual:
        assert_same_voxels(read_scan(source.path, series=source.series), scans[source.series])
