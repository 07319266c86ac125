"""Repeated slices, slabs, separate passes, and studies whose UIDs were changed."""

from dataclasses import replace

import pytest
from pydicom import uid

from localshapeseg.errors import InputError, InputWarning
from localshapeseg.io import read_labels, read_scan, write_labels
from localshapeseg.io.dicom.studies import find_studies
from support.dicom_studies import (
    assert_same_voxels,
    create_classic_datasets,
    create_enhanced_dataset,
    generate_small_heart,
    iterate_frames,
    write_datasets,
)

PHASE_COUNT, SLICE_COUNT = 4, 6
REPEAT_WARNING = "more than once. The last one acquired is used"


@pytest.fixture
def cine():
    return generate_small_heart(PHASE_COUNT).scan


@pytest.fixture
def volume():
    return generate_small_heart().scan


def create_slices(scan, slice_indices, **attributes):
    frames = iterate_frames(create_classic_datasets(scan, **attributes), len(scan.voxels))
    return [dataset for slice_index, _, dataset in frames if slice_index in slice_indices]


def corrupt_slices(scan, slice_indices):
    voxels = scan.voxels.copy()
    voxels[:, slice_indices] //= 2
    return replace(scan, voxels=voxels)


def translate_scan(scan, slice_offset):
    return replace(scan, grid=replace(scan.grid, origin=scan.grid.to_patient([slice_offset, 0, 0])))


@pytest.mark.parametrize(
    ("slice_indices", "slice_offset", "description"),
    [
        ([1, 2, 3], 0, "cine_sax"),
        ([0, 5], 0, "cine_sax"),
        ([2], 0, "cine_sax repeat"),
        ([2, 3, 4], 0, "WDH"),
        ([4], 0, "sax mid"),
        ([1, 2, 3], 0.2, "cine_sax"),
        ([2], -0.2, "cine_sax_rpt"),
    ],
)
def test_a_later_series_replaces_slices(tmp_path, cine, slice_indices, slice_offset, description):
    repeat = create_slices(translate_scan(cine, slice_offset), slice_indices, series=6, SeriesDescription=description)
    datasets = create_classic_datasets(corrupt_slices(cine, slice_indices)) + repeat
    with pytest.warns(InputWarning, match=REPEAT_WARNING):
        scan = read_scan(write_datasets(datasets, tmp_path))
    assert_same_voxels(scan, cine)
    assert scan.dicom_frames and not scan.input_problems


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"series": 8, "AcquisitionTime": "101500"}, {"series": 7, "AcquisitionTime": "102000"}),
        ({"series": 8, "AcquisitionTime": "235950"}, {"series": 7, "AcquisitionTime": "000020"}),
        ({"AcquisitionTime": "101500"}, {"AcquisitionTime": "101530"}),
        ({"AcquisitionNumber": 1}, {"AcquisitionNumber": 2}),
        ({"TemporalPositionIdentifier": 1}, {"TemporalPositionIdentifier": 2}),
    ],
    ids=["lower series number", "midnight", "same series", "acquisition number", "dynamic"],
)
@pytest.mark.parametrize("phase_count", [1, PHASE_COUNT])
def test_the_later_acquisition_is_used_wherever_it_is_stored(tmp_path, first, second, phase_count):
    scan = generate_small_heart(phase_count).scan
    datasets = create_slices(scan, [2], **second) + create_classic_datasets(corrupt_slices(scan, [2]), **first)
    with pytest.warns(InputWarning, match=REPEAT_WARNING):
        assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), scan)


def test_a_repeat_in_another_enhanced_file(tmp_path, cine):
    first = create_enhanced_dataset(create_classic_datasets(corrupt_slices(cine, [2])))
    with pytest.warns(InputWarning, match=REPEAT_WARNING):
        scan = read_scan(write_datasets([create_enhanced_dataset(create_slices(cine, [2])), first], tmp_path))
    assert_same_voxels(scan, cine)


def test_acquisitions_without_a_stated_order_are_rejected(tmp_path, volume):
    datasets = create_classic_datasets(corrupt_slices(volume, [2])) + create_slices(volume, [2])
    with pytest.raises(InputError, match="order of the images"):
        read_scan(write_datasets(datasets, tmp_path))


@pytest.mark.parametrize(
    "attributes",
    [{"SeriesDescription": name} for name in ("cine_sax stress", "cine_sax tagging", "aortic valve")]
    + [{"SeriesDescription": "cine_sax b", "SequenceName": "fl2d1"}],
)
def test_another_kind_of_cine_replaces_no_slices(tmp_path, cine, attributes):
    other = create_slices(corrupt_slices(cine, [1, 2, 3]), [1, 2, 3], series=6, **attributes)
    with pytest.warns(InputWarning, match="Left out: series 6"):
        assert_same_voxels(read_scan(write_datasets(create_classic_datasets(cine) + other, tmp_path)), cine)


@pytest.mark.parametrize("description", ["cine_sax", "cine_sax apex"])
@pytest.mark.parametrize("first_index", [2, 3])
def test_overlapping_slabs_are_joined(tmp_path, cine, description, first_index):
    datasets = create_slices(corrupt_slices(cine, list(range(first_index, 4))), range(4))
    datasets += create_slices(cine, range(first_index, SLICE_COUNT), series=6, SeriesDescription=description)
    with pytest.warns(InputWarning, match=REPEAT_WARNING):
        assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), cine)


@pytest.mark.parametrize("modality", ["CT", "MR"])
@pytest.mark.parametrize(
    ("first", "second"),
    [({"AcquisitionNumber": 1}, {"AcquisitionNumber": 2}), ({"AcquisitionTime": "1010"}, {"AcquisitionTime": "1011"})],
    ids=["number", "time"],
)
def test_interleaved_passes_are_never_merged(tmp_path, volume, modality, first, second):
    second_pass = translate_scan(replace(volume, voxels=volume.voxels // 2), 0.5)
    datasets = create_classic_datasets(volume, Modality=modality, **first)
    datasets += create_classic_datasets(second_pass, Modality=modality, **second)
    with pytest.warns(InputWarning, match=r"Using series 5 .*(acquisition|pass) 2.*Left out.*(acquisition|pass) 1"):
        scan = read_scan(write_datasets(datasets, tmp_path))
    assert_same_voxels(scan, second_pass)
    assert scan.input_problems


def test_interleaved_ct_passes_that_differ_only_in_instance_number(tmp_path, volume):
    second_pass = translate_scan(volume, 0.5)
    datasets = create_classic_datasets(volume, Modality="CT") + create_classic_datasets(second_pass, Modality="CT")
    for number, dataset in enumerate(datasets, 1):
        dataset.InstanceNumber = number
    with pytest.warns(InputWarning, match="Left out.*pass 1"):
        assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), second_pass)


def test_interleaved_ct_series_are_never_merged(tmp_path, volume):
    second_pass = create_classic_datasets(translate_scan(volume, 0.5), series=6, Modality="CT")
    with pytest.raises(InputError, match="2 series fit"):
        read_scan(write_datasets(create_classic_datasets(volume, Modality="CT") + second_pass, tmp_path))


def test_a_shorter_ct_pass_replaces_no_slices(tmp_path, volume):
    datasets = create_classic_datasets(volume, Modality="CT", AcquisitionNumber=1)
    datasets += create_slices(corrupt_slices(volume, [0, 1, 2]), range(3), Modality="CT", AcquisitionNumber=2)
    with pytest.warns(InputWarning, match="Left out.*acquisition 2"):
        assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), volume)


@pytest.mark.parametrize(("modality", "numbers"), [("CT", "111222"), ("CT", "123456"), ("MR", "121212")])
def test_the_acquisitions_of_one_scan_stay_together(tmp_path, volume, modality, numbers):
    datasets = create_classic_datasets(volume, Modality=modality)
    for dataset, number in zip(datasets, numbers, strict=True):
        dataset.AcquisitionNumber = number
    assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), volume)


@pytest.mark.parametrize("directory_per_slice", [False, True])
@pytest.mark.parametrize(
    ("keywords", "frames_per_uid"),
    [
        (["StudyInstanceUID", "SeriesInstanceUID"], 1),
        (["SeriesInstanceUID"], 1),
        (["StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"], 1),
        (["StudyInstanceUID"], PHASE_COUNT),
    ],
)
def test_a_study_with_changed_uids_is_one_case(tmp_path, cine, keywords, frames_per_uid, directory_per_slice):
    datasets = create_classic_datasets(cine, series_per_slice=directory_per_slice)
    for index, dataset in enumerate(datasets):
        dataset.update({keyword: f"1.{n}.{index // frames_per_uid}" for n, keyword in enumerate(keywords)})
    frame_count = PHASE_COUNT if directory_per_slice else len(datasets)
    for start in range(0, len(datasets), frame_count):
        write_datasets(datasets[start : start + frame_count], tmp_path / "study" / f"part{start}")
    assert find_studies(tmp_path / "study") == [(tmp_path / "study", None)]
    assert_same_voxels(read_scan(tmp_path / "study"), cine)


@pytest.mark.parametrize("directory_per_study", [False, True])
def test_two_studies_with_one_patient_id_and_frame_of_reference_stay_separate(tmp_path, cine, directory_per_study):
    studies = [create_classic_datasets(cine, study=study, FrameOfReferenceUID="1.9") for study in ("1.1", "1.2")]
    for index, datasets in enumerate(studies if directory_per_study else [studies[0] + studies[1]]):
        write_datasets(datasets, tmp_path / str(index), name=f"{index}_{{}}")
    assert len(find_studies(tmp_path)) == 2


def test_two_patients_with_a_uid_for_each_file_are_two_cases(tmp_path, cine):
    scans = {"a": cine, "b": corrupt_slices(cine, [0])}
    datasets = [dataset for key, scan in scans.items() for dataset in create_classic_datasets(scan, PatientID=key)]
    for dataset in datasets:
        dataset.StudyInstanceUID = uid.generate_uid()
    locations = find_studies(write_datasets(datasets, tmp_path))
    sums = sorted(read_scan(path, series=series).voxels.sum() for path, series in locations)
    assert len(sums) == 2 and sums[0] < sums[1]


def test_a_directory_of_segmentations_is_no_study(tmp_path):
    case = generate_small_heart()
    scan = read_scan(write_datasets(create_classic_datasets(case.scan), tmp_path / "images"))
    (tmp_path / "results").mkdir()
    write_labels(read_labels(case.labels, like=scan), tmp_path / "results" / "seg.dcm", scan=scan)
    assert find_studies(tmp_path / "results") == []
