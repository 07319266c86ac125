from dataclasses import replace
from pathlib import Path

import highdicom as hd
import numpy as np
import pydicom
import pytest

from localshapeseg import BorderPoint
from localshapeseg.errors import InputError, OutputError, UsageError
from localshapeseg.images.structures import Structure
from localshapeseg.io import read_labels, read_scan, write_dicom_segs, write_labels
from localshapeseg.phantoms import generate_mr_stack
from support.dicom_studies import (
    PATIENT_NAME,
    assert_same_voxels,
    create_classic_datasets,
    create_enhanced_dataset,
    generate_small_heart,
    write_datasets,
)

MULTIPHASE_SEG = Path(__file__).parents[1] / "fixtures" / "dicom_seg" / "multiphase_0.3.1.dcm"


def get_algorithm_types(path):
    return {segment.SegmentAlgorithmType for segment in pydicom.dcmread(path).SegmentSequence}


def export_seg(directory, case, datasets):
    scan = read_scan(write_datasets(datasets, directory / "images"))
    labels = read_labels(case.labels, like=scan)
    write_labels(labels, directory / "seg.dcm", scan=scan)
    return scan, labels


def export_with_highdicom(directory, segmentation_type, monkeypatch):
    """Write the same labels with `write_labels` to seg.dcm, and with highdicom to other.dcm."""
    monkeypatch.setattr(np, "float_", np.float64, raising=False)  # highdicom 0.22 predates NumPy 2
    case = generate_small_heart()
    empty_attributes = dict.fromkeys(
        ["PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"]
    )
    sources = create_classic_datasets(case.scan, SpacingBetweenSlices=12, **empty_attributes)
    scan, _ = export_seg(directory, case, sources)
    descriptions = [hd.seg.segread(directory / "seg.dcm").get_segment_description(n) for n in (1, 2, 3)]
    masks = np.stack([case.labels.voxels[0] == value for value in (1, 2, 3)], axis=-1)
    other = hd.seg.Segmentation(
        sources, masks, segmentation_type, descriptions, hd.UID(), 1, hd.UID(), 1, "a", "b", "1", "2"
    )
    other.save_as(directory / "other.dcm")
    return scan


@pytest.mark.parametrize(("phase_count", "series_per_slice"), [(1, False), (4, False), (4, True)])
def test_highdicom_finds_the_labels_of_each_source_image(tmp_path, phase_count, series_per_slice):
    case = generate_small_heart(phase_count)
    datasets = create_classic_datasets(case.scan, series_per_slice=series_per_slice)
    scan, labels = export_seg(tmp_path, case, datasets)
    (path,) = write_dicom_segs(labels, scan, tmp_path / "last.dcm", phases={"phase": phase_count - 1})
    seg, datasets = hd.seg.segread(path), datasets[phase_count - 1 :: phase_count]
    actual = seg.get_pixels_by_source_instance(
        [dataset.SOPInstanceUID for dataset in datasets], combine_segments=True, assert_missing_frames_are_empty=True
    )
    np.testing.assert_array_equal(actual, case.labels.voxels[-1])
    assert [seg.get_segment_description(n).segmented_property_type.value for n in (1, 3)] == ["53085002", "87878005"]
    assert (seg.PatientName, seg.StudyInstanceUID, seg.FrameOfReferenceUID) == (PATIENT_NAME, "1.2.3.4", "1.2.3.4.0")
    assert len(seg.ReferencedSeriesSequence) == (6 if series_per_slice else 1)
    indices = [tuple(f.FrameContentSequence[0].DimensionIndexValues) for f in seg.PerFrameFunctionalGroupsSequence]
    assert len(set(indices)) == len(indices)


@pytest.mark.filterwarnings("ignore:The string")
def test_the_file_has_every_attribute_that_highdicom_writes(tmp_path, monkeypatch):
    export_with_highdicom(tmp_path, "BINARY", monkeypatch)
    seg = pydicom.dcmread(tmp_path / "seg.dcm")
    optional_keywords = {"ContributingEquipmentSequence", "DimensionOrganizationType"}
    assert set(pydicom.dcmread(tmp_path / "other.dcm").dir()) - set(seg.dir()) <= optional_keywords


def test_frames_of_an_enhanced_source_are_referenced_by_number(tmp_path):
    case = generate_small_heart(4)
    source = create_enhanced_dataset(create_classic_datasets(case.scan))
    scan, labels = export_seg(tmp_path, case, [source])
    (path,) = write_dicom_segs(labels, scan, tmp_path / "seg.dcm", phases={"second": 1})
    actual = hd.seg.segread(path).get_pixels_by_source_frame(
        source.SOPInstanceUID, list(range(2, 25, 4)), combine_segments=True, assert_missing_frames_are_empty=True
    )
    np.testing.assert_array_equal(actual, case.labels.voxels[1])


def test_a_cine_is_written_as_ed_and_es(tmp_path):
    case = generate_small_heart(4)
    scan, labels = export_seg(tmp_path, case, create_classic_datasets(case.scan))
    assert sorted(path.name for path in tmp_path.glob("*.dcm")) == ["seg_ED.dcm", "seg_ES.dcm"]
    lv_sizes = (labels.voxels == 3).sum(axis=(1, 2, 3))
    for name, phase in (("ED", lv_sizes.argmax()), ("ES", lv_sizes.argmin())):
        path = tmp_path / f"seg_{name}.dcm"
        np.testing.assert_array_equal(read_labels(path, like=scan).voxels, labels.voxels[[phase]])
        assert f"{name} (phase {phase + 1})" in pydicom.dcmread(path).SeriesDescription
    empty_labels = replace(labels, voxels=0 * labels.voxels)
    paths = write_labels(empty_labels, tmp_path / "empty.seg.dcm", scan=scan)
    assert [path.name for path in paths] == ["empty_ED.seg.dcm", "empty_ES.seg.dcm"]
    with pytest.raises(UsageError, match="from 0 to 3"):
        write_dicom_segs(labels, scan, tmp_path / "seg.dcm", phases={"ED": 4})


def test_a_multiphase_seg_of_release_0_3_1_is_read():
    labels = read_labels(MULTIPHASE_SEG)
    assert (labels.voxels == 3).sum(axis=(1, 2, 3)).tolist() == [30, 24, 18]


def test_the_algorithm_type_follows_how_the_labels_were_made(tmp_path, stack_model):
    case = generate_mr_stack(102)
    scan, _ = export_seg(tmp_path, case, create_classic_datasets(case.scan))
    path, result = tmp_path / "seg.dcm", stack_model.segment(scan)
    assert get_algorithm_types(path) == {"MANUAL"}
    assert result.save(path) == [path] and get_algorithm_types(path) == {"AUTOMATIC"}
    assert read_labels(path, like=scan).algorithm_type == "AUTOMATIC"

    index = np.median(np.argwhere(result.labels.voxels[0] == 3), axis=0)
    corrected = stack_model.correct(result.labels, [BorderPoint(tuple(scan.grid.to_patient(np.add(index, (0, 0, 8)))))])
    write_labels(corrected, path, scan=scan)
    assert get_algorithm_types(path) == {"SEMIAUTOMATIC"}

    result.labels.voxels[0, 0, 0, 0] = 1
    result.save(path)
    assert get_algorithm_types(path) == {"SEMIAUTOMATIC"}


def test_values_names_and_grid_round_trip(tmp_path):
    case = generate_small_heart()
    structures = (
        Structure(205, "心脏 é"),
        Structure(500, "myocardium"),
        Structure(600, "lv"),
        Structure(700, "absent"),
    )
    labels = replace(case.labels, voxels=np.array([0, 205, 500, 600])[case.labels.voxels], structures=structures)
    export_seg(tmp_path, replace(case, labels=labels), create_classic_datasets(case.scan))
    loaded = read_labels(tmp_path / "seg.dcm")
    assert_same_voxels(loaded, labels)
    assert [(s.value, s.name, s.role) for s in loaded.structures] == [(s.value, s.name, s.role) for s in structures]


def test_an_empty_result_of_an_anonymized_study(tmp_path):
    case = generate_small_heart()
    with pydicom.config.disable_value_validation():
        datasets = create_classic_datasets(
            case.scan, PatientBirthDate="00000000", StudyDate="20120000", FrameOfReferenceUID=""
        )
    export_seg(tmp_path, replace(case, labels=replace(case.labels, voxels=0 * case.labels.voxels)), datasets)
    assert_same_voxels(read_labels(tmp_path / "seg.dcm"), case.labels, 0 * case.labels.voxels)


@pytest.mark.filterwarnings("ignore:The string")
@pytest.mark.parametrize("segmentation_type", ["BINARY", "FRACTIONAL"])
def test_a_segmentation_written_by_highdicom_is_read(tmp_path, segmentation_type, monkeypatch):
    scan = export_with_highdicom(tmp_path, segmentation_type, monkeypatch)
    assert_same_voxels(read_labels(tmp_path / "other.dcm", like=scan), generate_small_heart().labels)


def test_frames_without_a_phase_index_are_rejected(tmp_path):
    seg = pydicom.dcmread(MULTIPHASE_SEG)
    for groups in seg.PerFrameFunctionalGroupsSequence:
        del groups.FrameContentSequence[0].TemporalPositionIndex
    seg.save_as(tmp_path / "seg.dcm")
    with pytest.raises(InputError, match="which phase"):
        read_labels(tmp_path / "seg.dcm")


def test_invalid_sources_and_swapped_inputs_are_rejected(tmp_path):
    case = generate_small_heart()
    with pytest.raises(OutputError, match="read from DICOM"):
        write_labels(case.labels, tmp_path / "seg.dcm", scan=case.scan)
    scan, _ = export_seg(tmp_path, case, create_classic_datasets(case.scan))
    with pytest.raises(InputError, match="a segmentation, not a scan"):
        read_scan(tmp_path / "seg.dcm")
    with pytest.raises(InputError, match="swapped"):
        read_labels(scan.dicom_frames[0][0][0])
