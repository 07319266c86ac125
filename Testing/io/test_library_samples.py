"""The test files that ship inside pydicom and nibabel are each read correctly or rejected."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from localshapeseg.errors import InputError
from localshapeseg.images.itk import from_itk
from localshapeseg.io import read_labels, read_scan
from support.image_files import get_ras_affine

pytestmark = pytest.mark.usefixtures("recwarn")  # some are repaired, with a warning

PYDICOM_DIRECTORY = Path(pydicom.__file__).parent / "data" / "test_files"
NIBABEL_DIRECTORY = Path(nib.__file__).parent


def read_valid_samples(paths, read=read_scan):
    for path in sorted(paths):
        try:
            yield path, read(path)
        except InputError as error:
            assert str(error).startswith(f"{path}: ") and str(error).endswith((".", "?"))


def test_dicom_samples_agree_with_itk():
    scans = dict(read_valid_samples([*PYDICOM_DIRECTORY.glob("*.*"), *NIBABEL_DIRECTORY.rglob("*.dcm")]))
    assert len(scans) >= 10
    for path, scan in scans.items():
        if path.name.startswith("MR_small"):  # one image in every transfer syntax
            np.testing.assert_array_equal(scan.voxels, scans[PYDICOM_DIRECTORY / "MR_small.dcm"].voxels)
        elif path.name in ("CT_small.dcm", "693_J2KI.dcm", "examples_overlay.dcm"):
            voxels, grid = from_itk(sitk.ReadImage(path))
            np.testing.assert_array_equal(scan.voxels, voxels[0])
            assert scan.grid.is_aligned_with(grid)
    assert {path.name for path in PYDICOM_DIRECTORY.glob("MR_small*.dcm")} <= {path.name for path in scans}


def test_lossy_jpeg_with_12_bits(tmp_path):
    dataset = pydicom.dcmread(PYDICOM_DIRECTORY / "JPGExtended.dcm")
    dataset.ImagePositionPatient, dataset.ImageOrientationPatient = [0, 0, 0], [1, 0, 0, 0, 1, 0]
    dataset.save_as(tmp_path / "positioned.dcm")
    pixels = read_scan(tmp_path / "positioned.dcm").voxels[0, 0]
    assert (pixels.shape, pixels[420, 140], pixels[230, 120]) == ((1024, 256), 244, 95)  # as in pydicom's own tests


def test_dicom_directories_and_segmentations():
    assert dict(read_valid_samples(path for path in PYDICOM_DIRECTORY.rglob("*") if path.is_dir()))
    labels_by_name = {
        path.name: labels for path, labels in read_valid_samples(PYDICOM_DIRECTORY.glob("*.dcm"), read_labels)
    }
    assert set(labels_by_name) <= {"liver_1frame.dcm", "liver_expb_1frame.dcm"}


def test_nifti_samples_agree_with_nibabel():
    scans = dict(
        read_valid_samples(path for path in (NIBABEL_DIRECTORY / "tests" / "data").iterdir() if path.suffix != ".dcm")
    )
    assert len(scans) >= 7
    for path, scan in scans.items():
        image = nib.load(path)
        expected = image.get_fdata().T.reshape(scan.voxels.shape)
        np.testing.assert_allclose(scan.voxels[np.isfinite(expected)], expected[np.isfinite(expected)], rtol=1e-5)
        np.testing.assert_allclose(get_ras_affine(scan.grid), image.affine, atol=1e-3)
