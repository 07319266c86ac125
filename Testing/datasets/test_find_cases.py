import json
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from localshapeseg import phantoms
from localshapeseg.datasets import check_cases, find_cases
from localshapeseg.errors import InputError, InputWarning, UsageError
from localshapeseg.images.itk import to_itk
from localshapeseg.io import read_labels, read_scan, write_labels, write_scan
from support.dicom_studies import assert_same_voxels, create_classic_datasets, generate_small_heart, write_datasets
from support.image_files import replace_grid, write_seg_nrrd

NAMES = {"rv": 1, "myocardium": 2, "lv": 3}
DECATHLON = {"labels": {"0": "background", "1": "RV", "2": "MLV", "3": "LVC"}, "modality": {"0": "MRI"}}
NNUNET = {"labels": {"background": 0, "RV": 1, "MLV": 2, "LVC": 3}, "channel_names": {"0": "MRI"}}


def generate_heart(index=0, phase_count=1):
    return generate_small_heart(phase_count, seed=3 + index)


def write_cases(directory, image, labels, case_count=2):
    for index in range(case_count):
        write_scan(generate_heart(index).scan, directory / image.format(index))
        write_labels(generate_heart(index).labels, directory / labels.format(index))
    return directory


def assert_hearts(cases, case_count=2, has_roles=True):
    assert len(cases) == case_count
    for index, case in enumerate(cases):
        assert_same_voxels(case.scan, generate_heart(index).scan)
        assert_same_voxels(case.labels, generate_heart(index).labels)
        assert [structure.role for structure in case.labels.structures] == (list(NAMES) if has_roles else [None] * 3)


@pytest.mark.parametrize(
    ("image", "labels"),
    [
        ("a{}.nii.gz", "a{}.nii.gz"),
        ("Müller 心脏 {}.NII.GZ", unicodedata.normalize("NFD", "müller 心脏 {}.nrrd")),
        ("a{}_0000.nii.gz", "a{}.mha"),
        ("ct_100{}_image.nii.gz", "ct_100{}_label.nii.gz"),
        ("volume-{}.nii", "segmentation-{}.nii"),
        ("a{}.nrrd", "a{} Segmentation.seg.nrrd"),
    ],
)
def test_two_directories(tmp_path, image, labels):
    write_cases(tmp_path, f"é 1/{image}", f"annotations/{labels}")
    for filename in (".DS_Store", f"._{image}", "notes.txt", "Thumbs.db"):
        (tmp_path / "é 1" / filename).write_text("not an image")
    assert_hearts(find_cases(tmp_path / "é 1", tmp_path / "annotations", names=NAMES))


@pytest.mark.parametrize(
    ("image", "labels"),
    [
        ("images/a{}.nii.gz", "labels/a{}.nii.gz"),
        ("a{}.nrrd", "a{}.seg.nrrd"),
        ("a{}.nrrd", "a{}-label.nrrd"),
        ("case_{}/imaging.nii.gz", "case_{}/segmentation.nii.gz"),
        ("scene {}/Data/7 cine_sax.nrrd", "scene {}/Data/Segmentation.seg.nrrd"),
        ("Training/Labeled/A{0}/A{0}_sa.nii.gz", "Training/Labeled/A{0}/A{0}_sa_gt.nii.gz"),
    ],
)
def test_one_directory(tmp_path, image, labels):
    cases = find_cases(write_cases(tmp_path, image, labels), names=NAMES)
    assert_hearts(cases)
    assert len({case.scan.name for case in cases}) == len({case.patient for case in cases}) == 2


def test_acdc_as_downloaded(tmp_path):
    for split, patient in [("training", "patient001"), ("training", "patient002"), ("testing", "patient101")]:
        directory = tmp_path / "database" / split / patient
        write_cases(directory, patient + "_frame1{}.nii.gz", patient + "_frame1{}_gt.nii.gz")
        write_scan(generate_heart(phase_count=3).scan, directory / f"{patient}_4d.nii.gz")
        (directory / "Info.cfg").write_text("ED: 10\nES: 11\n")
        (directory / "MANDATORY_CITATION.md").write_text("Bernard et al.")
    with pytest.warns(InputWarning, match="Left out: testing"):
        cases = find_cases(tmp_path)
    assert_hearts(cases[2:])
    assert [case.patient for case in cases] == ["patient001", "patient001", "patient002", "patient002"]


@pytest.mark.parametrize(
    ("description", "image", "encoding"),
    [
        (DECATHLON, "a{}", "utf-8"),
        (DECATHLON, "a{}_0000", "utf-16"),
        (NNUNET, "a{}_0000", "utf-8-sig"),
        (
            NNUNET | {"labels": {"Background": "0", "heart": [1, 2, 3], "RV": [1], "MLV": "2", "LVC ": 3}},
            "a{}",
            "ascii",
        ),
    ],
)
def test_the_decathlon_and_nnunet(tmp_path, description, image, encoding):
    write_cases(tmp_path, f"imagesTr/{image}.nii.gz", "labelsTr/a{}.nii.gz")
    write_scan(generate_heart().scan, tmp_path / "imagesTs" / "b.nii.gz")
    (tmp_path / "dataset.json").write_text(json.dumps(description, indent=1), encoding, newline="\r\n")
    assert_hearts(find_cases(tmp_path))
    assert_hearts(find_cases(tmp_path / "imagesTr", tmp_path / "labelsTr"))
    case = find_cases(tmp_path, names={"lv": 1, "rv": 3})[0]
    assert [structure.role for structure in case.labels.structures] == ["lv", "myocardium", "rv"]
    assert case.scan.modality == "MR"


@pytest.mark.parametrize(
    "channels",
    [
        {"modality": {"0": "CT."}},
        {"Channel Names": {"0": "\uff23\uff34"}},
        {"channel_names": {"1": "PET", "0": "cardiac_CTA"}},
        {"modality": "ct"},
    ],
)
def test_modality_spellings(tmp_path, channels):
    (write_cases(tmp_path, "imagesTr/a{}.nii", "labelsTr/a{}.nii") / "dataset.json").write_text(json.dumps(channels))
    assert find_cases(tmp_path)[0].scan.modality == "CT"


def test_unknown_modality_is_warned_about(tmp_path):
    (write_cases(tmp_path, "imagesTr/a{}.nii", "labelsTr/a{}.nii") / "dataset.json").write_text('{"modality": "TC"}')
    with pytest.warns(InputWarning, match="modality 'TC', not CT or MR"):
        find_cases(tmp_path)


@pytest.mark.parametrize(
    "text", ["", "[]", '{"labels": [1]}', '{"labels": {"a": 1, "b": 1}}', '{"labels": {"a": 1.5}}']
)
def test_invalid_dataset_json_is_reported(tmp_path, text):
    (write_cases(tmp_path, "imagesTr/a{}.nii", "labelsTr/a{}.nii") / "dataset.json").write_text(text)
    with pytest.raises(InputError, match=r"dataset\.json: The file"):
        find_cases(tmp_path)


@pytest.mark.parametrize("is_single_file", [False, True])
def test_extra_channels_are_neither_cases_nor_phases(tmp_path, is_single_file):
    scan = generate_heart().scan
    write_cases(tmp_path, "imagesTr/a_0000.nii", "labelsTr/a.nii", case_count=1)
    multichannel_scan = replace(scan, voxels=np.concatenate([scan.voxels, -scan.voxels]))
    write_scan(
        multichannel_scan if is_single_file else scan, tmp_path / "imagesTr" / f"a_000{int(not is_single_file)}.nii"
    )
    (tmp_path / "dataset.json").write_text(json.dumps(DECATHLON | {"modality": {"0": "T2", "1": "ADC"}}))
    with pytest.warns(InputWarning, match="The first is used"):
        assert_hearts(find_cases(tmp_path), case_count=1)


def test_slices_with_the_ignore_label_are_cleared(tmp_path):
    labels, voxels = generate_heart().labels, generate_heart().labels.voxels.copy()
    voxels[0, 2, :20] = 4
    write_scan(generate_heart().scan, tmp_path / "imagesTr" / "a_0000.nii")
    write_labels(replace(labels, voxels=voxels), tmp_path / "labelsTr" / "a.nii")
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": NNUNET["labels"] | {"ignore": 4}}))
    actual = find_cases(tmp_path)[0].labels
    voxels[0, 2] = 0
    assert_same_voxels(actual, labels, voxels)
    assert len(actual.structures) == 3


def test_cine_labeled_in_two_phases(tmp_path):
    cine = generate_heart(phase_count=4)
    write_scan(cine.scan, tmp_path / "a.nii")
    for name, phase in (("a_frame1_gt", 0), ("a_frame03_gt", 2)):
        write_labels(replace(cine.labels, voxels=cine.labels.voxels[[phase]]), tmp_path / f"{name}.nii")
    for case, phase in zip(find_cases(tmp_path), (0, 2), strict=True):
        assert_same_voxels(case.scan, cine.scan, cine.scan.voxels[[phase]])
        assert_same_voxels(case.labels, cine.labels, cine.labels.voxels[[phase]])
    with pytest.raises(InputError, match="Say which phase"):
        find_cases([cine.scan], [generate_heart().labels])


def test_dicom_directories_with_segmentations(tmp_path):
    for index in range(2):
        scan = read_scan(
            write_datasets(
                create_classic_datasets(generate_heart(index).scan, study=f"1.2.{index}"),
                tmp_path / "images" / f"a{index}",
            )
        )
        labels = read_labels(generate_heart(index).labels, like=scan)
        write_labels(labels, tmp_path / "labels" / f"a{index}{('.dcm', '.seg.nrrd')[index]}", scan=scan)
    assert_hearts(find_cases(tmp_path))


def test_images_in_memory():
    images, labels = zip(
        *((to_itk(generate_heart(n).scan), to_itk(generate_heart(n).labels)) for n in range(2)), strict=True
    )
    assert_hearts(find_cases(images, labels), has_roles=False)
    with pytest.raises(UsageError, match="one label map for each"):
        find_cases(images, labels[:1])


def write_shuffled_segments(directory, names):
    for index, values in enumerate([(1, 2, 3), (3, 1, 2)]):
        labels = generate_heart(index).labels
        segments = [(name, 0, values[i], labels.voxels[0] == i + 1) for i, name in enumerate(names[index])]
        write_seg_nrrd(directory / f"a{index}.seg.nrrd", labels.grid, segments[:: (-1) ** index])
        write_scan(generate_heart(index).scan, directory / f"a{index}.nrrd")
    return directory


def test_segments_with_other_values_and_order_are_matched_by_name(tmp_path):
    assert_hearts(find_cases(write_shuffled_segments(tmp_path, [NAMES, ("Right ventricle", "MYO", "LV")])))
    write_shuffled_segments(tmp_path, [("Rechts", "Wand", "Links"), ("rechts", "Wand ", "LINKS")])
    assert_hearts(find_cases(tmp_path), has_roles=False)
    with pytest.raises(InputError, match=r"a1\.seg\.nrrd: By its value, Wand is rv here, but myocardium in a0"):
        find_cases(tmp_path, names=NAMES)


def test_misspelled_segment_name_is_rejected(tmp_path):
    with pytest.raises(InputError, match="one name in all cases"):
        find_cases(write_shuffled_segments(tmp_path, [NAMES, ("rv", "myocradium", "lv")]))


def test_structure_missing_from_one_or_all_cases():
    incomplete_case = replace(
        generate_heart(1), labels=replace(generate_heart(1).labels, voxels=generate_heart(1).labels.voxels // 2 * 2)
    )
    with pytest.warns(InputWarning, match="taken to be absent"):
        assert len(find_cases([generate_heart(), incomplete_case])[1].labels.structures) == 3
    with pytest.raises(InputError, match="No case has la=4"):
        find_cases([generate_heart()], names=NAMES | {"la": 4})


@pytest.mark.parametrize("direction", [1, -1])
def test_interpolated_integer_labels_are_rejected(direction):
    case = phantoms.generate_mr_stack(1, shape=(4, 110, 110), spacing=(12, 1.5, 1.5))
    voxels = ndimage.shift(case.labels.voxels, (0, 0, 0.4, -0.4), order=1)[..., ::direction]
    with pytest.raises(InputError, match=r"not a label map.*linear interpolation"):
        find_cases([case.scan], [replace(case.labels, voxels=voxels)])


def test_all_invalid_files_are_reported_together(tmp_path):
    images, labels, (scan, label_map) = (
        tmp_path / "images",
        tmp_path / "labels",
        (generate_heart().scan, generate_heart().labels),
    )
    pairs = {
        "valid": (scan, label_map),
        "shifted": (scan, replace_grid(label_map, origin=label_map.grid.origin + 500)),
        "empty": (scan, replace(label_map, voxels=0 * label_map.voxels)),
        "blank": (replace(scan, voxels=0 * scan.voxels), label_map),
        "swapped": (label_map, scan),
        "truncated": (scan, label_map),
        "unlabelled": (scan, None),
        "orphan": (None, label_map),
    }
    for name, pair in pairs.items():
        for directory, volume in zip((images, labels), pair, strict=True):
            if volume:
                write_scan(replace(scan, voxels=volume.voxels, grid=volume.grid), directory / f"{name}.nii.gz")
    (images / "truncated.nii.gz").write_bytes((images / "truncated.nii.gz").read_bytes()[:999])
    with pytest.raises(InputError, match="7 problems") as error_info:
        find_cases(images, labels)
    assert [name for name in pairs if f"{name}.nii.gz" not in str(error_info.value)] == ["valid"]
    assert [check.name for check in check_cases(images, labels) if not check.problem] == ["valid"]


def test_directories_without_cases(tmp_path):
    with pytest.raises(InputError, match="no images with labels"):
        find_cases(tmp_path)
    with pytest.raises(InputError, match=r"(?s)missing_a: The path does not exist.*missing_b: The path does not exist"):
        find_cases(tmp_path / "missing_a", tmp_path / "missing_b")


def test_target_masks_preserve_overlap_and_require_a_case(tmp_path):
    labels = generate_heart(1).labels
    write_cases(tmp_path, "images/a{}.nii", "labels/a{}.nii")
    left, right = labels.voxels[0] >= 2, np.isin(labels.voxels[0], (1, 2))
    mask = write_seg_nrrd(
        tmp_path / "annotations" / "a1.seg.nrrd", labels.grid, [("left", 0, 1, left), ("right", 1, 1, right)]
    )
    cases = find_cases(tmp_path, masks=mask.parent)
    assert not cases[0].masks
    np.testing.assert_equal(cases[1].masks, {"left": left, "right": right})
    mask.rename(mask.with_name("b.seg.nrrd"))
    with pytest.raises(InputError, match="needs the name of one case"):
        find_cases(tmp_path, masks=mask.parent)
