"""Series whose frames differ in something other than slice and cardiac phase, or state their phase in unusual ways."""

from dataclasses import replace

import numpy as np
import pytest
from pydicom import uid

from localshapeseg.errors import InputError, InputWarning
from localshapeseg.io import read_scan
from support.dicom_studies import (
    assert_same_voxels,
    create_classic_datasets,
    create_dataset,
    create_enhanced_dataset,
    generate_small_heart,
    iterate_frames,
    round_to_int16,
    write_datasets,
)

PHASE_COUNT = 4


@pytest.fixture
def cine():
    return generate_small_heart(PHASE_COUNT).scan


def select_phase(scan, phase):
    return replace(scan, voxels=scan.voxels[[phase]])


NON_CINE_ATTRIBUTES = {
    "MOLLI": ("inversion time", lambda n: {"InversionTime": 100 + 400 * n, "TriggerTime": 600 + 2.5 * (3 * n % 4)}),
    "TI scout": ("inversion time", lambda n: {"InversionTime": 80 + 150 * n}),
    "Look-Locker": ("inversion time", lambda n: {"ScanningSequence": ["GR", "IR"]}),
    "Siemens perfusion": (
        "elapsed time",
        lambda n: {"TriggerTime": 200 + 30 * (n % 3), "AcquisitionNumber": n + 1, "AcquisitionTime": f"10000{n}"},
    ),
    "GE perfusion": ("elapsed time", lambda n: {"TriggerTime": 100 + 950 * n, "TemporalPositionIdentifier": n + 1}),
    "ungated dynamics": ("elapsed time", lambda n: {"TriggerTime": None, "AcquisitionTime": f"100{n}00"}),
    "temporal resolution": ("elapsed time", lambda n: {"TriggerTime": None, "TemporalResolution": 3000}),
    "T2 preparation": ("elapsed time", lambda n: {"TriggerTime": 650, "ImageComments": f"T2 prep. {25 * n} ms"}),
    "two heartbeats": ("elapsed time", lambda n: {"TriggerTime": 600 * n, "NominalInterval": 1000}),
    "flip angles": ("flip angle", lambda n: {"TriggerTime": None, "FlipAngle": 2 + 4 * n}),
}


@pytest.mark.parametrize("kind", NON_CINE_ATTRIBUTES)
def test_frames_that_are_no_heartbeat_give_one_volume(tmp_path, cine, kind):
    dimension, get_attributes = NON_CINE_ATTRIBUTES[kind]
    datasets = create_classic_datasets(cine)
    for _, phase, dataset in iterate_frames(datasets, PHASE_COUNT):
        dataset.update(get_attributes(phase))
    with pytest.warns(InputWarning, match=f"differ in {dimension} and not in cardiac phase"):
        assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), select_phase(cine, -1))


def test_a_cine_is_preferred_to_an_inversion_recovery_series(tmp_path, cine):
    datasets = create_classic_datasets(replace(cine, voxels=cine.voxels // 2), series=9, SeriesDescription="molli")
    for _, phase, dataset in iterate_frames(datasets, PHASE_COUNT):
        dataset.InversionTime = 100 + 400 * phase
    with pytest.warns(InputWarning, match="Left out: series 9 .*4 values of inversion time"):
        assert_same_voxels(read_scan(write_datasets(datasets + create_classic_datasets(cine), tmp_path)), cine)


def test_enhanced_inversion_times(tmp_path, cine):
    multiframe = create_enhanced_dataset(create_classic_datasets(cine))
    for _, phase, groups in iterate_frames(multiframe.PerFrameFunctionalGroupsSequence, PHASE_COUNT):
        groups.MRModifierSequence = [create_dataset(InversionTimes=[100.0 + 400 * phase])]
    with pytest.warns(InputWarning, match="differ in inversion time"):
        assert_same_voxels(read_scan(write_datasets([multiframe], tmp_path)), select_phase(cine, -1))


@pytest.mark.parametrize(
    "get_attributes",
    [
        lambda n: {"TriggerTime": 600 + 50 * n},
        lambda n: {"TriggerTime": 40 * n, "NominalInterval": 1000},
        lambda n: {"TriggerTime": None, "Modality": "CT", "NominalPercentageOfCardiacPhase": 65.0 + 5 * n},
    ],
    ids=["diastole", "early systole", "CT diastole"],
)
def test_part_of_a_heartbeat_is_no_cine(tmp_path, cine, get_attributes):
    datasets = create_classic_datasets(cine)
    for _, phase, dataset in iterate_frames(datasets, PHASE_COUNT):
        dataset.update(get_attributes(phase))
    with pytest.warns(InputWarning, match="do not span a heartbeat"):
        assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), select_phase(cine, -1))


@pytest.mark.parametrize(
    "terms",
    [("F", "IP", "OP", "W"), ("FAT", "IN_PHASE", "OUT_OF_PHASE", "WATER"), ("T1 MAP", "MOCO", "SUB", "ND")],
    ids=["Philips", "GE", "unknown"],
)
def test_image_types_are_no_phases(tmp_path, cine, terms):
    datasets = create_classic_datasets(cine, TriggerTime=600)
    for _, phase, dataset in iterate_frames(datasets, PHASE_COUNT):
        dataset.ImageType = ["ORIGINAL" if terms[phase] == "ND" else "DERIVED", "PRIMARY", terms[phase]]
    with pytest.warns(InputWarning, match="Left out: series 5 .*; series 5 .*; series 5"):
        assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), select_phase(cine, -1))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian], ids=lambda s: s.keyword)
@pytest.mark.parametrize(("code", "name"), [(1, "phase"), (2, "real"), (3, "imaginary")])
def test_ge_private_image_type(tmp_path, cine, syntax, code, name):
    datasets = []
    for value, scan in ((0, cine), (code, replace(cine, voxels=cine.voxels // 2))):
        for dataset in create_classic_datasets(scan, ImageType=["ORIGINAL", "PRIMARY", "OTHER"]):
            dataset.private_block(0x0043, "GEMS_PARM_01", create=True).add_new(0x2F, "SS", value)
            dataset.InstanceNumber = 4 * dataset.InstanceNumber + value
            datasets.append(dataset)
    with pytest.warns(InputWarning, match=f"Left out: series 5 .*{name} images"):
        assert_same_voxels(read_scan(write_datasets(datasets, tmp_path, syntax=syntax)), cine)


def test_two_indistinguishable_images_for_each_phase_are_rejected(tmp_path, cine):
    datasets = create_classic_datasets(cine) + create_classic_datasets(replace(cine, voxels=cine.voxels // 2))
    for index, dataset in enumerate(datasets):
        dataset.InstanceNumber = 2 * dataset.InstanceNumber + 2 * index // len(datasets)
    with pytest.raises(InputError, match="order of the images"):
        read_scan(write_datasets(datasets, tmp_path))


def test_echoes_without_echo_numbers(tmp_path, cine):
    second_echo = create_classic_datasets(replace(cine, voxels=cine.voxels // 2), EchoTime=3.9)
    with pytest.warns(InputWarning, match="Left out: series 5 .*echo 2"):
        scan = read_scan(write_datasets(second_echo + create_classic_datasets(cine, EchoTime=1.5), tmp_path))
    assert_same_voxels(scan, cine)


def add_private_percent(group, creator, offset, representation):
    def add_percent(dataset, percent):
        dataset.private_block(group, creator, create=True).add_new(offset, representation, str(percent))

    return add_percent


CT_PHASE_WRITERS = {
    "Siemens percent": lambda dataset, percent: dataset.update({"ScanOptions": ["XOP", f"TP{percent}PC0920"]}),
    "Siemens ms": lambda dataset, percent: dataset.update({"ScanOptions": f"TP{8 * percent}MS0920"}),
    "GE": add_private_percent(0x0045, "GEMS_HELIOS_01", 0x33, "CS"),
    "Canon": add_private_percent(0x7005, "TOSHIBA_MEC_CT3", 0x04, "SH"),
    "Philips": add_private_percent(0x01F1, "ELSCINT1", 0x41, "LO"),
}


@pytest.mark.parametrize("series_per_phase", [False, True])
@pytest.mark.parametrize("vendor", CT_PHASE_WRITERS)
def test_ct_phases_in_vendor_attributes(tmp_path, cine, vendor, series_per_phase):
    datasets = create_classic_datasets(cine, Modality="CT", TriggerTime=None)
    for slice_index, phase, dataset in iterate_frames(datasets, PHASE_COUNT):
        CT_PHASE_WRITERS[vendor](dataset, 25 * phase)
        dataset.InstanceNumber = slice_index + 1
        if series_per_phase:
            dataset.SeriesNumber, dataset.SeriesInstanceUID = 20 - phase, f"1.2.3.{phase}"
    assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), cine)


@pytest.mark.parametrize("instance_numbers", ["absent", "equal", "shuffled"])
def test_phases_without_a_stated_order_are_rejected(tmp_path, cine, instance_numbers):
    datasets = create_classic_datasets(cine, TriggerTime=None, SOPInstanceUID="1.2.3")
    for dataset, number in zip(datasets, np.random.default_rng(0).permutation(len(datasets)), strict=True):
        dataset.InstanceNumber = {"absent": None, "equal": 1, "shuffled": int(number)}[instance_numbers]
    with pytest.raises(InputError, match=r"order of the images .* IM\d+ and IM\d+.* File names are not used"):
        read_scan(write_datasets(datasets, tmp_path))


def test_copies_with_new_uids_are_ignored(tmp_path, cine):
    datasets = create_classic_datasets(cine) + create_classic_datasets(cine)
    assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), cine)


@pytest.mark.parametrize("file_per_slice", [False, True])
def test_enhanced_slices_with_unequal_phase_counts(tmp_path, cine, file_per_slice):
    datasets = create_classic_datasets(cine, CardiacNumberOfImages=PHASE_COUNT)[:-1]
    frame_count = PHASE_COUNT if file_per_slice else len(datasets)
    files = [create_enhanced_dataset(datasets[n : n + frame_count]) for n in range(0, len(datasets), frame_count)]
    expected = round_to_int16(cine.voxels)
    expected[-1, -1] = expected[-2, -1]
    with pytest.warns(InputWarning, match="matched by trigger time"):
        assert_same_voxels(read_scan(write_datasets(files, tmp_path)), cine, expected)


def test_an_enhanced_slice_with_a_gap_is_rejected(tmp_path, cine):
    datasets = create_classic_datasets(cine)
    del datasets[-2]
    with pytest.raises(InputError, match="lacks phase 3"):
        read_scan(write_datasets([create_enhanced_dataset(datasets)], tmp_path))


@pytest.mark.parametrize("series_per_slice", [False, True])
def test_echo_times_that_vary_between_breath_holds(tmp_path, cine, series_per_slice):
    datasets, files = create_classic_datasets(cine, series_per_slice=series_per_slice), []
    for slice_index in range(cine.grid.shape[0]):
        files.append(create_enhanced_dataset(datasets[slice_index * PHASE_COUNT :][:PHASE_COUNT]))
        echo = create_dataset(EffectiveEchoTime=1.52 if slice_index in (0, 3) else 1.48)
        files[-1].SharedFunctionalGroupsSequence[0].MREchoSequence = [echo]
    assert_same_voxels(read_scan(write_datasets(files, tmp_path)), cine)


def test_a_cine_with_an_acquisition_time_and_number_for_each_frame(tmp_path, cine):
    datasets = create_classic_datasets(cine)
    for slice_index, phase, dataset in iterate_frames(datasets, PHASE_COUNT):
        dataset.AcquisitionTime = f"100{slice_index}0{2 * phase}"
        dataset.AcquisitionNumber = dataset.InstanceNumber
    assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), cine)
