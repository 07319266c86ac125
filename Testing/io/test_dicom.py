import re
import shutil
import traceback
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from localshapeseg.errors import InputError, InputWarning
from localshapeseg.images.grid import Grid
from localshapeseg.images.volumes import Scan, Vitals
from localshapeseg.io import read_scan
from support.dicom_studies import (
    CYCLE_MS,
    PATIENT_ID,
    PATIENT_NAME,
    assert_same_voxels,
    create_classic_datasets,
    create_dataset,
    create_enhanced_dataset,
    format_decimals,
    generate_small_heart,
    round_to_int16,
    write_datasets,
)

PHASE_COUNT = 4


@pytest.fixture
def cine():
    return generate_small_heart(PHASE_COUNT).scan


@pytest.fixture
def stack():
    return generate_small_heart().scan


def create_long_axis_scan(scan, slice_count=1):
    grid = Grid((slice_count, *scan.grid.shape[1:]), scan.grid.steps[[1, 0, 2]] * [[3], [0.25], [1]], scan.grid.origin)
    return replace(scan, voxels=scan.voxels[:, :slice_count], grid=grid)


def create_ramp_datasets(positions):
    """Return CT slices at `positions` (LPS mm) through a volume with the intensity 10 z + 3 y."""
    datasets = []
    for position in positions:
        grid = replace(Grid.from_spacing((1, 20, 16), 1.0), origin=np.array(position, float))
        voxels = np.broadcast_to(10 * position[2] + 3 * (position[1] + np.arange(20))[:, None], (1, 1, 20, 16))
        datasets += create_classic_datasets(Scan(voxels, grid), Modality="CT", SOPClassUID=uid.CTImageStorage)
    return datasets


def assert_is_ramp(scan, rows):
    positions = scan.grid.to_patient(np.moveaxis(np.indices(scan.grid.shape), 0, -1))
    np.testing.assert_allclose(scan.voxels[0, :, rows], (positions @ [0, 3, 10])[:, rows], atol=1.5)


@pytest.mark.parametrize("name", ["IM{:04}", "{}.IMA", "1.2.840.{}", "{}.dcm"])
@pytest.mark.parametrize("series_per_slice", [False, True])
def test_a_cine_sorts_by_position_and_trigger_time(tmp_path, cine, name, series_per_slice):
    datasets = create_classic_datasets(cine, series_per_slice=series_per_slice)
    for dataset, number in zip(datasets, np.random.default_rng(1).permutation(len(datasets)), strict=True):
        dataset.InstanceNumber = int(number)
    directory = write_datasets(datasets, tmp_path / "Müller 心脏" / "é 1", name=name)
    shutil.copy(directory / name.format(0), directory / "DICOMDIR")
    for unrelated_name in (".DS_Store", "._IM0001", "notes.txt", "Thumbs.db"):
        (directory / unrelated_name).write_text("not an image")
    scan = read_scan(directory)
    assert_same_voxels(scan, cine)
    assert (scan.name, scan.modality) == ("é 1", "MR")
    assert scan.grid.spacing[0] == pytest.approx(12)  # not SliceThickness
    assert scan.times_ms == pytest.approx(np.arange(PHASE_COUNT) * CYCLE_MS / PHASE_COUNT)


def test_a_directory_its_dicomdir_and_a_list_of_its_files_agree(tmp_path, stack):
    files = list(write_datasets(create_classic_datasets(stack), tmp_path / "a" / "b").iterdir())
    (tmp_path / "DICOMDIR").touch()
    for source in (tmp_path, tmp_path / "DICOMDIR", files):
        assert_same_voxels(read_scan(source), stack)
    assert read_scan(files[0]).voxels.shape == (1, 1, 46, 50)


@pytest.mark.parametrize("frames_per_file", [PHASE_COUNT, 6 * PHASE_COUNT])
def test_enhanced_files(tmp_path, cine, frames_per_file):
    datasets = create_classic_datasets(cine, series_per_slice=frames_per_file == PHASE_COUNT)[::-1]
    files = [
        create_enhanced_dataset(datasets[start : start + frames_per_file])
        for start in range(0, len(datasets), frames_per_file)
    ]
    scan = read_scan(write_datasets(files, tmp_path))
    assert_same_voxels(scan, cine)
    assert scan.vitals.heart_rate_bpm == 80


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
        uid.JPEGLosslessSV1,
        uid.JPEG2000Lossless,
    ],
    ids=lambda syntax: syntax.keyword,
)
def test_compressed_and_rescaled_pixels(tmp_path, stack, syntax):
    datasets = create_classic_datasets(stack, Modality="CT", RescaleSlope=2, RescaleIntercept=-1024)
    scan = read_scan(write_datasets(datasets, tmp_path, syntax=syntax))
    assert_same_voxels(scan, stack, 2 * round_to_int16(stack.voxels) - 1024)
    assert (scan.modality, scan.voxels.dtype) == ("CT", np.int16)


@pytest.mark.parametrize("byte_offset", [16, 34, 35], ids=["fragment length", "bits", "rows"])
def test_a_damaged_jpeg_stream_does_not_reach_the_decoder(tmp_path, stack, byte_offset):
    file = write_datasets(create_classic_datasets(stack)[:1], tmp_path, syntax=uid.JPEGLosslessSV1) / "IM0000"
    content = bytearray(file.read_bytes())
    content[content.rindex(b"\xe0\x7f\x10\x00") + byte_offset] = 71
    file.write_bytes(content)
    with pytest.raises(InputError, match="IM0000 is damaged"):
        read_scan(file)


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEG2000Lossless], ids=lambda syntax: syntax.keyword)
@pytest.mark.filterwarnings("ignore:.*is_(little|implicit)")  # the API that both pydicom 2 and 3 accept
def test_a_compressed_enhanced_file(tmp_path, cine, syntax):
    datasets = create_classic_datasets(cine)
    multiframe = create_enhanced_dataset(datasets)
    write_datasets(datasets, tmp_path / "frames", syntax=syntax)
    after_empty_offset_table = [dataset.PixelData[16:] for dataset in datasets]
    multiframe["PixelData"], multiframe.file_meta = datasets[0]["PixelData"], datasets[0].file_meta
    multiframe.PixelData = encapsulate(after_empty_offset_table)
    multiframe.preamble = bytes(128)
    multiframe.is_little_endian, multiframe.is_implicit_VR = True, False
    multiframe.save_as(tmp_path / "multiframe.dcm")
    assert_same_voxels(read_scan(tmp_path / "multiframe.dcm"), cine)


def test_files_without_a_preamble(tmp_path, stack):
    assert_same_voxels(
        read_scan(
            write_datasets(
                create_classic_datasets(stack), tmp_path, syntax=uid.ImplicitVRLittleEndian, has_preamble=False
            )
        ),
        stack,
    )


def test_each_slice_has_its_own_rescale(tmp_path, stack):
    datasets = create_classic_datasets(stack)
    datasets[4].RescaleSlope = 100.25
    expected = round_to_int16(stack.voxels).astype(float)
    expected[:, 4] *= 100.25
    assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), stack, expected)


def test_monochrome1_is_inverted(tmp_path, stack):
    positive = round_to_int16(stack.voxels).clip(0, 4095)
    attributes = {"PhotometricInterpretation": "MONOCHROME1", "PixelRepresentation": 0, "BitsStored": 12, "HighBit": 11}
    datasets = create_classic_datasets(replace(stack, voxels=4095 - positive), **attributes)
    assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), stack, positive)


@pytest.mark.parametrize(
    ("attributes", "vitals"),
    [
        ({"HeartRate": 72, "PatientSize": 1.8, "PatientWeight": 75}, Vitals(72, 180, 75)),
        ({"HeartRate": 0, "NominalInterval": 1000, "PatientSize": 165, "PatientWeight": 0}, Vitals(60, 165, None)),
        ({"HeartRate": 5000, "PatientSize": 1800, "PatientWeight": 9999}, Vitals()),
        ({"HeartRate": 15, "NominalInterval": 1000, "PatientSize": 0.25, "PatientWeight": 0.8}, Vitals(15, 25, 0.8)),
        ({"PatientSize": None, "PatientWeight": None}, Vitals()),
    ],
)
def test_vitals_are_read_within_the_valid_ranges(tmp_path, stack, attributes, vitals):
    assert read_scan(write_datasets(create_classic_datasets(stack, **attributes), tmp_path)).vitals == vitals


@pytest.mark.parametrize("series_per_slice", [False, True])
@pytest.mark.parametrize("phase", range(PHASE_COUNT))
def test_a_missing_file_is_named_by_slice_and_phase(tmp_path, cine, series_per_slice, phase):
    datasets = create_classic_datasets(cine, series_per_slice=series_per_slice)
    del datasets[2 * PHASE_COUNT + phase]
    number = 3 if np.linalg.det(cine.grid.steps[::-1]) > 0 else 4
    with pytest.raises(InputError, match=rf"slice {number} lacks phase {phase + 1}\."):
        read_scan(write_datasets(datasets, tmp_path))


@pytest.mark.parametrize("series_per_slice", [False, True])
def test_a_missing_slice_is_rejected(tmp_path, cine, series_per_slice):
    datasets = create_classic_datasets(cine, series_per_slice=series_per_slice)
    del datasets[2 * PHASE_COUNT : 3 * PHASE_COUNT]
    with pytest.raises(InputError, match=r"12 mm apart, but there is no slice [34] \(a gap of 24 mm\)"):
        read_scan(write_datasets(datasets, tmp_path))


def test_a_phase_missing_from_every_slice_is_reported(tmp_path, cine):
    with pytest.warns(InputWarning, match="4 phases, though the scanner acquired 5"):
        read_scan(write_datasets(create_classic_datasets(cine, CardiacNumberOfImages=5), tmp_path))


def test_a_study_exported_twice(tmp_path, cine):
    shutil.copytree(write_datasets(create_classic_datasets(cine), tmp_path / "first"), tmp_path / "again")
    assert_same_voxels(read_scan(tmp_path), cine)


def test_one_uid_for_all_files(tmp_path, cine):
    assert_same_voxels(
        read_scan(write_datasets(create_classic_datasets(cine, SOPInstanceUID="1.2.3", InstanceNumber=1), tmp_path)),
        cine,
    )


@pytest.mark.parametrize("series_per_slice", [False, True])
@pytest.mark.parametrize("time_scale", [1.0, 1.1])
def test_a_repeated_breath_hold_replaces_the_first(tmp_path, cine, series_per_slice, time_scale):
    datasets = create_classic_datasets(cine, series_per_slice=series_per_slice)
    blurred = create_classic_datasets(replace(cine, voxels=cine.voxels // 2), series_per_slice=series_per_slice)[
        PHASE_COUNT : 2 * PHASE_COUNT
    ]
    for dataset in blurred:
        dataset.TriggerTime = format_decimals(time_scale * dataset.TriggerTime)[0]
    for dataset in datasets[PHASE_COUNT : 2 * PHASE_COUNT]:
        dataset.InstanceNumber += 100
        if series_per_slice:
            dataset.SeriesNumber, dataset.SeriesInstanceUID = 30, "1.2.3.4.30"
    with pytest.warns(InputWarning, match="more than once. The last one acquired is used"):
        assert_same_voxels(read_scan(write_datasets(blurred + datasets, tmp_path)), cine)


def test_slices_acquired_with_different_numbers_of_phases(tmp_path, cine):
    datasets = create_classic_datasets(cine, CardiacNumberOfImages=PHASE_COUNT)[:-1]
    for dataset in datasets[1 - PHASE_COUNT :]:
        dataset.CardiacNumberOfImages = PHASE_COUNT - 1
    expected = round_to_int16(cine.voxels)
    expected[-1, -1] = expected[-2, -1]
    with pytest.warns(InputWarning, match="matched by trigger time"):
        assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), cine, expected)


def test_without_trigger_times_phases_are_ordered_by_instance_number(tmp_path, cine):
    with pytest.warns(InputWarning, match="ordered by instance number"):
        scan = read_scan(write_datasets(create_classic_datasets(cine, TriggerTime=None), tmp_path))
    assert_same_voxels(scan, cine)
    assert scan.times_ms is None


def test_a_single_slice_cine(tmp_path, cine):
    scan = read_scan(write_datasets(create_classic_datasets(cine, SpacingBetweenSlices=12)[:PHASE_COUNT], tmp_path))
    assert scan.voxels.shape == (PHASE_COUNT, 1, 46, 50)
    assert scan.grid.spacing[0] == pytest.approx(12)


@pytest.mark.parametrize("phase_source", ["description", "comment", "attribute"])
def test_ct_with_a_series_for_each_phase(tmp_path, cine, phase_source):
    datasets = []
    for phase in range(PHASE_COUNT):
        percent = {
            "description": {"SeriesDescription": f"CorCTA 0.75 {25 * phase} %"},
            "comment": {"ImageComments": f"72bpm, {200 * phase}ms"},
            "attribute": {"NominalPercentageOfCardiacPhase": 25.0 * phase},
        }[phase_source]
        datasets += create_classic_datasets(
            replace(cine, voxels=cine.voxels[[phase]]), series=9 - phase, Modality="CT", **percent
        )
    assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), cine)


@pytest.mark.parametrize("series_per_slice", [False, True])
def test_the_stack_is_found_in_a_whole_study(tmp_path, cine, stack, series_per_slice):
    write_datasets(create_classic_datasets(cine, series=20, series_per_slice=series_per_slice), tmp_path / "SE20")
    write_datasets(
        create_classic_datasets(stack, series=1, SeriesDescription="scout", ImageType=["ORIGINAL", "LOCALIZER"]),
        tmp_path / "SE1",
    )
    write_datasets(
        create_classic_datasets(create_long_axis_scan(cine), series=2, SeriesDescription="cine_4ch"), tmp_path / "SE2"
    )
    write_datasets(
        create_classic_datasets(create_long_axis_scan(cine, 3), series=3, SeriesDescription="cine_lvot"),
        tmp_path / "SE3",
    )
    write_datasets(create_classic_datasets(stack, series=40, SeriesDescription="lge"), tmp_path / "SE40")
    write_datasets(create_classic_datasets(cine, series=41, ImageType=["DERIVED", "SECONDARY"]), tmp_path / "SE41")
    write_datasets(create_classic_datasets(stack, series=42, SamplesPerPixel=3)[:1], tmp_path / "SE42")
    write_datasets(
        [create_dataset(SOPClassUID=uid.BasicTextSRStorage, SOPInstanceUID="1.2", Modality="SR")], tmp_path / "SE99"
    )
    with pytest.warns(InputWarning, match="Using series 20.*Left out.*scout.*4ch.*lvot.*lge.*colour image.*report"):
        assert_same_voxels(read_scan(tmp_path), cine)
    assert_same_voxels(read_scan(tmp_path, series="LGE"), stack)


def test_phase_images_and_second_echoes_are_not_cardiac_phases(tmp_path, cine):
    other = replace(cine, voxels=cine.voxels // 3)
    datasets = create_classic_datasets(other, ImageType=["ORIGINAL", "PRIMARY", "P"]) + create_classic_datasets(
        other, EchoNumbers=2
    )
    with pytest.warns(InputWarning, match="Left out"):
        assert_same_voxels(
            read_scan(write_datasets(datasets + create_classic_datasets(cine, EchoNumbers=1), tmp_path)), cine
        )


def test_ambiguous_stacks_are_listed_and_selectable(tmp_path, cine):
    second_cine = replace(cine, voxels=cine.voxels // 2)
    write_datasets(
        create_classic_datasets(cine)
        + create_classic_datasets(second_cine, series=8, SeriesDescription="cine_sax post"),
        tmp_path,
    )
    with pytest.raises(InputError, match=r"series 5 \(cine_sax, 6 slices, 4 phases\); series 8 .*--series"):
        read_scan(tmp_path)
    for choice in ("8", "1.2.3.4.8", "POST"):
        assert_same_voxels(read_scan(tmp_path, series=choice), second_cine)
    assert_same_voxels(read_scan(tmp_path, series="cine_sax"), cine)
    with pytest.raises(InputError, match="no series '7'"):
        read_scan(tmp_path, series="7")


def test_two_patients_are_never_mixed_or_named(tmp_path, cine, stack):
    write_datasets(
        create_classic_datasets(cine) + create_classic_datasets(stack, study="1.2.9", PatientID="other"), tmp_path
    )
    with pytest.raises(InputError, match="2 series fit") as raised:
        read_scan(tmp_path)
    assert PATIENT_ID not in str(raised.value)


def test_file_and_series_names_are_redacted(tmp_path, cine, stack):
    datasets = create_classic_datasets(cine, SeriesDescription=f"sax {PATIENT_ID}") + create_classic_datasets(
        stack, series=9, SeriesDescription="Sam"
    )
    write_datasets(datasets, tmp_path, name=PATIENT_NAME.upper().replace("^", "_") + ".MR.{}.IMA")
    damaged = next(file for file in tmp_path.iterdir() if pydicom.dcmread(file).SeriesNumber == 5)
    damaged.write_bytes(damaged.read_bytes()[:200])
    with pytest.warns(InputWarning) as warning_records, pytest.raises(InputError, match="lacks phase") as raised:
        read_scan(tmp_path)
    messages = " ".join(
        [*traceback.format_exception(raised.value), *(str(warning.message) for warning in warning_records)]
    )
    assert f".MR.{damaged.name.split('.')[2]}.IMA is damaged" in messages
    assert not re.search(rf"sécret|\bsam\b|{PATIENT_ID}", messages, re.IGNORECASE)


def test_a_stack_at_rest_and_under_stress_with_a_series_for_each_slice(tmp_path, cine):
    stress = replace(cine, voxels=cine.voxels // 2)
    write_datasets(
        create_classic_datasets(cine, series_per_slice=True)
        + create_classic_datasets(stress, series=20, series_per_slice=True),
        tmp_path,
    )
    with pytest.raises(InputError, match=r"2 series fit: series 5 to 10 .* series 20 to 25"):
        read_scan(tmp_path)
    assert_same_voxels(read_scan(tmp_path, series="20"), stress)


@pytest.mark.parametrize("slice_index", [0, 2])
def test_a_breath_hold_with_another_field_of_view(tmp_path, cine, slice_index):
    steps, origin = cine.grid.steps, cine.grid.to_patient([0, -3, 49])
    rotated_grid = Grid((6, 50, 52), np.array([steps[0], -steps[2], steps[1]]), origin)
    voxels = np.rot90(np.pad(cine.voxels, [(0, 0), (0, 0), (3, 3), (0, 0)]), axes=(2, 3))
    datasets, frame_range = (
        create_classic_datasets(cine, series_per_slice=True),
        slice(slice_index * PHASE_COUNT, (slice_index + 1) * PHASE_COUNT),
    )
    datasets[frame_range] = create_classic_datasets(Scan(voxels, rotated_grid), series_per_slice=True)[frame_range]
    with pytest.warns(InputWarning, match="has another field of view"):
        assert_same_voxels(read_scan(write_datasets(datasets, tmp_path)), cine)


def test_classic_files_converted_to_an_enhanced_file(tmp_path, cine):
    multiframe = create_enhanced_dataset(create_classic_datasets(cine)[::-1])
    for groups in multiframe.PerFrameFunctionalGroupsSequence:
        time = groups.pop("CardiacSynchronizationSequence")[0].NominalCardiacTriggerDelayTime
        groups.UnassignedPerFrameConvertedAttributesSequence = [create_dataset(TriggerTime=format_decimals(time)[0])]
    assert_same_voxels(read_scan(write_datasets([multiframe], tmp_path)), cine)


def test_gantry_tilt_is_resampled(tmp_path):
    with pytest.warns(InputWarning, match="sheared by 14.0 degrees"):
        scan = read_scan(write_datasets(create_ramp_datasets([(0, 0.5 * n, 2 * n) for n in range(8)]), tmp_path))
    np.testing.assert_allclose(scan.grid.steps, Grid.from_spacing((1, 1, 1), (2, 1, 1)).steps, atol=1e-6)
    assert_is_ramp(scan, slice(4, 19))


def test_uneven_gaps_are_resampled(tmp_path):
    with pytest.warns(InputWarning, match="unevenly spaced, 1 to 2 mm"):
        scan = read_scan(
            write_datasets(create_ramp_datasets([(0, 0, z) for z in (0, 1, 2, 3, 4, 5, 7, 9, 11)]), tmp_path)
        )
    assert scan.grid.shape[0] == 12
    assert_is_ramp(scan, slice(None))


def test_slices_shifted_in_plane_are_aligned(tmp_path):
    with pytest.warns(InputWarning, match="shifted against each other"):
        scan = read_scan(
            write_datasets(create_ramp_datasets([(0, y, 8 * n) for n, y in enumerate((0, 0, 3, 0, -2))]), tmp_path)
        )
    assert_is_ramp(scan, slice(3, 17))


@pytest.mark.parametrize("truncated_length", [0, 100, 200, 600, -100])
def test_a_truncated_file_is_named(tmp_path, cine, truncated_length, recwarn):
    damaged = write_datasets(create_classic_datasets(cine), tmp_path, name="{}.dcm") / "7.dcm"
    damaged.write_bytes(damaged.read_bytes()[:truncated_length])
    with pytest.raises(InputError) as raised:
        read_scan(tmp_path)
    assert "7.dcm is damaged" in " ".join([str(raised.value), *(str(warning.message) for warning in recwarn)])


def test_sunnybrook(shared_data):
    scan = read_scan(shared_data / "sunnybrook" / "SCD0000101")
    assert scan.voxels.shape == (20, 12, 256, 256)
    assert scan.grid.spacing == pytest.approx([10, 1.367188, 1.367188], rel=1e-4)
