from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import slicerio
from PIL import Image
from scipy import ndimage

from localshapeseg.errors import InputError, InputWarning, UsageError
from localshapeseg.images.grid import Grid
from localshapeseg.images.structures import Structure
from localshapeseg.io import read_labels, write_labels
from support.dicom_studies import assert_same_voxels, generate_small_heart
from support.image_files import create_nifti_image, replace_grid, save_nifti_image, write_seg_nrrd

NAMES = {"rv": 1, "myocardium": 2, "lv": 3}


@pytest.fixture
def labels():
    return generate_small_heart().labels


@pytest.fixture
def masks(labels):
    return [labels.voxels[0] == value for value in (1, 2, 3)]


def describe_structures(labels):
    return [(structure.value, structure.name, structure.role) for structure in labels.structures]


@pytest.mark.parametrize("extension", [".nii.gz", ".nrrd", ".mha", ".seg.nrrd"])
@pytest.mark.parametrize("phase_count", [1, 3, 8])
def test_label_values_round_trip(tmp_path, extension, phase_count):
    labels, names = generate_small_heart(phase_count).labels, {"lv": 205, "myocardium": 500, "rv": 600}
    voxels = np.array([0, 600, 500, 205], np.int16)[labels.voxels]
    write_labels(read_labels(replace(labels, voxels=voxels, structures=()), names=names), tmp_path / f"a{extension}")
    actual = read_labels(tmp_path / f"a{extension}", names=None if extension == ".seg.nrrd" else names)
    assert_same_voxels(actual, labels, voxels)
    assert describe_structures(actual) == [(value, name, name) for name, value in names.items()]


def test_label_value_implies_no_role(tmp_path, labels):
    assert describe_structures(read_labels(save_nifti_image(create_nifti_image(labels), tmp_path))) == [
        (v, f"label_{v}", None) for v in (1, 2, 3)
    ]


def test_float_labels_are_rounded(tmp_path, labels):
    voxels = np.array([-1e-4, 0.9999, 2.0001, 3], np.float32)[labels.voxels[0].T]
    assert_same_voxels(read_labels(save_nifti_image(create_nifti_image(labels, voxels), tmp_path)), labels)


def test_non_label_images_are_rejected(labels):
    intensities = generate_small_heart().scan.voxels
    blurred = ndimage.shift(labels.voxels.astype(np.float32), (0, 0, 0.4, 0.3), order=1)
    for voxels, message in [
        (intensities, "swapped"),
        (intensities / 7, "swapped"),
        (intensities // 16, "swapped"),
        (blurred, "linear interpolation"),
        (np.rint(200 * blurred), "linear interpolation"),
        (labels.voxels - 1.0, "background must be 0"),
        (np.where(labels.voxels, labels.voxels, np.nan), "NaN"),
    ]:
        with pytest.raises(InputError, match=f"not a label map.*{message}"):
            read_labels(replace(labels, voxels=voxels))


def test_a_whole_body_atlas_is_within_the_limit_on_structures(labels):
    def create_block_labels(structure_count):
        return replace(
            labels, voxels=(np.arange(labels.voxels.size) // 5 % (structure_count + 1)).reshape(labels.voxels.shape)
        )

    assert len(read_labels(create_block_labels(117)).structures) == 117
    with pytest.raises(InputError, match="more than 128 different values"):
        read_labels(create_block_labels(129))


def test_rounding_errors_in_the_header_are_tolerated(tmp_path, labels):
    perturbed = replace_grid(labels, steps=labels.grid.steps + 1e-7, origin=labels.grid.origin + 1e-4)
    resampled = read_labels(save_nifti_image(create_nifti_image(perturbed), tmp_path), like=labels.grid)
    np.testing.assert_array_equal(resampled.voxels, labels.voxels)


@pytest.mark.parametrize("change", ["cropped", "finer", "permuted"])
def test_labels_are_resampled_by_geometry(tmp_path, labels, change):
    image = create_nifti_image(labels)
    if change == "cropped":
        image = image.slicer[ndimage.find_objects(np.minimum(labels.voxels[0].T, 1))[0]]
    elif change == "permuted":
        image = image.as_reoriented(np.array([[1, -1], [0, 1], [2, -1]]))
    else:
        voxels = labels.voxels.repeat(2, axis=2).repeat(3, axis=3)
        steps, origin = labels.grid.steps / [[1], [2], [3]], labels.grid.to_patient([0, -1 / 4, -1 / 3])
        image = create_nifti_image(replace(labels, voxels=voxels, grid=Grid(voxels.shape[1:], steps, origin)))
    np.testing.assert_array_equal(
        read_labels(save_nifti_image(image, tmp_path), like=labels.grid).voxels, labels.voxels
    )


def test_misaligned_labels_raise_or_warn(labels):
    shifted = replace_grid(labels, origin=np.add(labels.grid.origin, (500, 0, 0)))
    with pytest.raises(InputError, match="500 mm away"):
        read_labels(shifted, like=labels.grid)
    with pytest.raises(InputError, match="outside the image"):
        read_labels(replace(replace_grid(shifted, shape=(5, 46, 50)), voxels=shifted.voxels[:, 1:]), like=labels.grid)
    with pytest.raises(InputError, match="lost its geometry"):
        read_labels(replace(labels, grid=Grid.from_spacing(labels.grid.shape, 1.0)), like=labels.grid)
    with pytest.warns(InputWarning, match="of its labels lie outside"):
        read_labels(labels, like=replace(labels.grid, shape=(4, 46, 50)))


def test_segments_are_matched_by_name_not_value(tmp_path, labels, masks):
    segments = [("Left Ventricle", 0, 1, masks[2]), ("RV", 0, 2, masks[0]), ("Myo", 0, 7, masks[1])]
    assert_same_voxels(read_labels(write_seg_nrrd(tmp_path / "a.seg.nrrd", labels.grid, segments), names=NAMES), labels)


@pytest.mark.parametrize("order", [1, -1])
def test_layers_are_flattened_with_priority_to_the_smaller_segment(tmp_path, labels, masks, order):
    segments = [("myocardium", 0, 1, masks[1] | masks[2]), ("lv", 1, 1, masks[2]), ("rv", 0, 2, masks[0])]
    path = write_seg_nrrd(tmp_path / "a.seg.nrrd", labels.grid, segments[::order])
    for source in (path, sitk.ReadImage(path)):
        with pytest.warns(InputWarning, match=f"overlap in {masks[2].sum():,} voxels"):
            assert_same_voxels(read_labels(source, names=NAMES), labels)


def test_segments_without_layer_and_value_fields_have_a_layer_each(tmp_path, labels, masks):
    path = write_seg_nrrd(
        tmp_path / "a.seg.nrrd", labels.grid, [(name, v - 1, 1, masks[v - 1]) for name, v in NAMES.items()]
    )
    path.write_bytes(path.read_bytes().replace(b"_Layer:", b"_Old1:").replace(b"_LabelValue:", b"_Old2:"))
    np.testing.assert_array_equal(read_labels(path).voxels, labels.voxels)


@pytest.mark.parametrize("phase_count", [1, 4])
def test_slicerio_reads_written_segments_and_terminology(tmp_path, phase_count):
    labels, path = generate_small_heart(phase_count).labels, tmp_path / "a.seg.nrrd"
    write_labels(labels, path)
    actual = slicerio.read_segmentation(str(path))
    assert [(s["labelValue"], s["name"], s["terminology"]["type"][:2]) for s in actual["segments"]] == [
        (1, "rv", ["SCT", "53085002"]),
        (2, "myocardium", ["SCT", "49848007"]),
        (3, "lv", ["SCT", "87878005"]),
    ]
    np.testing.assert_array_equal(actual["voxels"], labels.voxels.transpose(0, 3, 2, 1).squeeze())
    np.testing.assert_allclose(np.array(actual["ijkToLPS"])[:3].T, [*labels.grid.steps[::-1], labels.grid.origin])
    assert_same_voxels(read_labels(sitk.ReadImage(path)), labels)


@pytest.mark.parametrize("name", ["<b>LV</b>", "心脏 é", "a:=b: c", "two\nlines\\n", "x~y^z|"])
def test_a_segment_keeps_any_name_and_takes_its_role_from_its_term(tmp_path, labels, name):
    structures = (*labels.structures[:2], Structure(3, name, "87878005", (1, 2, 3)))
    write_labels(replace(labels, structures=structures), tmp_path / "a.seg.nrrd")
    actual = read_labels(tmp_path / "a.seg.nrrd").structures[2]
    assert (actual, actual.role) == (structures[2], "lv")


def test_label_bitmaps(tmp_path, labels):
    pixels = labels.voxels[0, 3]
    indexed = Image.fromarray(pixels)
    indexed.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255])
    for image, expected in [
        (indexed, pixels),
        (Image.fromarray(pixels).convert("RGBA"), pixels),
        (Image.fromarray(np.uint8(255) * (pixels > 0)), pixels > 0),
        (Image.fromarray(pixels > 0), pixels > 0),
    ]:
        image.save(tmp_path / "a.png")
        actual = read_labels(tmp_path / "a.png", names={"mug": 1} if expected.dtype == bool else None)
        np.testing.assert_array_equal(actual.voxels[0, 0], expected)
    indexed.convert("RGB").save(tmp_path / "a.png")
    with pytest.raises(InputError, match="in colour"):
        read_labels(tmp_path / "a.png")


@pytest.mark.parametrize("names", [{"lv": 1, "rv": 1}, {"lv": 1, "LV": 2}, {"lv": -1}, {"lv": 1.5}, {"": 1}])
def test_invalid_names_raise(labels, names):
    with pytest.raises(UsageError):
        read_labels(labels, names=names)
