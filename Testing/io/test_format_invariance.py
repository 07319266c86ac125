"""The segmentation of a scan does not depend on its file format or axis order, and lies on the input's grid."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from localshapeseg import phantoms
from localshapeseg.errors import InputWarning
from localshapeseg.images.itk import to_itk
from localshapeseg.io import read_labels, read_scan
from support.dicom_studies import create_classic_datasets, write_datasets
from support.image_files import create_nifti_image, save_nifti_image, shear_grid


@pytest.fixture(scope="module")
def scan():
    return replace(phantoms.generate_mr_stack(20, shape=(10, 120, 128)).scan, modality=None)


@pytest.fixture(scope="module")
def reference(stack_model, scan):
    return stack_model.segment(scan).labels


def assert_same_result(model, source, reference, directory):
    result = model.segment(source)
    result.save(directory / "result.nii.gz")
    written = sitk.ReadImage(directory / "result.nii.gz")
    assert read_labels(directory / "result.nii.gz").grid.is_aligned_with(read_scan(source).grid)
    resampled = sitk.GetArrayFromImage(
        sitk.Resample(written, to_itk(reference), sitk.Transform(), sitk.sitkNearestNeighbor)
    )
    for structure in reference.structures:
        actual, expected = resampled == structure.value, reference.voxels[0] == structure.value
        assert 2 * (actual & expected).sum() / (actual.sum() + expected.sum()) >= 0.99
        assert actual.sum() == pytest.approx(expected.sum(), rel=0.01)
    return result


@pytest.mark.parametrize(
    "order", [[[0, -1], [1, 1], [2, 1]], [[0, 1], [1, 1], [2, -1]], [[1, 1], [0, 1], [2, 1]], [[2, 1], [0, -1], [1, 1]]]
)
def test_flipped_and_permuted_axes(stack_model, scan, reference, tmp_path, order):
    path = save_nifti_image(create_nifti_image(scan).as_reoriented(np.array(order)), tmp_path)
    assert_same_result(stack_model, path, reference, tmp_path)


def test_shear_from_rounding(stack_model, scan, reference, tmp_path):
    assert_same_result(
        stack_model, save_nifti_image(create_nifti_image(shear_grid(scan, 0.001)), tmp_path), reference, tmp_path
    )


def test_singleton_fourth_axis_has_no_ejection_fraction(stack_model, scan, reference, tmp_path):
    result = assert_same_result(
        stack_model, save_nifti_image(create_nifti_image(scan, scan.voxels.T), tmp_path), reference, tmp_path
    )
    assert result.measure().ed is None


def test_nonfinite_voxels(stack_model, scan, reference, tmp_path):
    voxels = scan.voxels[0].astype(np.float32)
    foreground_indices = np.argwhere(reference.voxels[0])
    voxels[*foreground_indices[:: len(foreground_indices) // 5][:5].T], voxels[0, 9, 9] = np.nan, np.inf
    with pytest.warns(InputWarning, match="6 voxels"):
        assert_same_result(
            stack_model, save_nifti_image(create_nifti_image(scan, voxels.T), tmp_path), reference, tmp_path
        )


def test_dicom(stack_model, scan, reference, tmp_path):
    assert_same_result(
        stack_model, write_datasets(create_classic_datasets(scan), tmp_path / "Müller 心脏"), reference, tmp_path
    )
