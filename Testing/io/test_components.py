"""Several values per voxel are colors only if the file declares that."""

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from localshapeseg.errors import InputError, InputWarning
from localshapeseg.io import read_labels, read_scan

VOXELS = np.random.default_rng(0).integers(0, 4, (4, 3, 6, 7)).astype(np.uint8)  # (component, z, y, x)


def write_nrrd(path, voxels, kind):
    nrrd.write(str(path), np.moveaxis(voxels, 0, -1), {"kinds": [kind, *["domain"] * 3]}, index_order="C")
    return path


def write_nifti(path, voxels, intent_code):
    image = nibabel.Nifti1Image(voxels, np.eye(4))
    image.header["intent_code"] = intent_code
    nibabel.save(image, path)
    return path


@pytest.mark.parametrize("name", ["a.seq.nrrd", "a.nii.gz", "a.mha", None])
@pytest.mark.parametrize("component_count", [2, 3, 4])
@pytest.mark.parametrize("read", [read_scan, read_labels])
def test_undeclared_components_are_phases(tmp_path, name, component_count, read):
    source = sitk.GetImageFromArray(np.moveaxis(VOXELS[:component_count], 0, -1), isVector=True)
    if name:
        sitk.WriteImage(source, source := tmp_path / name)
    with pytest.warns(InputWarning, match=f"{component_count} values, which are read as phases"):
        assert np.array_equal(read(source).voxels, VOXELS[:component_count])


def test_declared_colors_are_converted_to_luminance(tmp_path):
    expected = np.tensordot([0.299, 0.587, 0.114], VOXELS[:3], 1)[None]
    for path in (
        write_nrrd(tmp_path / "a.nrrd", VOXELS, "RGBA-color"),
        write_nifti(tmp_path / "a.nii", VOXELS[:3, None].T, 2003),
    ):
        with pytest.warns(InputWarning, match="brightness"):
            assert np.allclose(read_scan(path).voxels, expected, atol=1e-5)


def test_three_equal_components_are_one_grayscale_image(tmp_path):
    assert np.array_equal(read_scan(write_nrrd(tmp_path / "a.nrrd", VOXELS[[0, 0, 0]], "vector")).voxels, VOXELS[:1])


def test_components_that_cannot_be_phases_are_refused(tmp_path):
    for path in (
        write_nrrd(tmp_path / "complex.nrrd", VOXELS[:2], "complex"),
        write_nifti(tmp_path / "displacement.nii", VOXELS[:3, None].T, 1006),
        write_nifti(tmp_path / "vector_cine.nii", VOXELS.reshape(2, 2, 3, 6, 7).T, 1007),
    ):
        with pytest.raises(InputError, match="Export one value"):
            read_scan(path)


@pytest.mark.parametrize("lines", ["sizes:=1", "a:=1\na:=2", "space:=RAS\ndata file:=x\nspacings:=?", "dimension: 4"])
def test_nrrd_keys_may_repeat_and_never_act_as_fields(tmp_path, lines):
    path = write_nrrd(tmp_path / "a.nrrd", VOXELS, "list")
    expected_grid = read_scan(path).grid
    path.write_bytes(path.read_bytes().replace(b"\n\n", f"\n{lines}\n\n".encode(), 1))
    scan = read_scan(path)
    assert np.array_equal(scan.voxels, VOXELS) and scan.grid.is_aligned_with(expected_grid)
