import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOGeometry import vtkSTLReader

from localshapeseg.errors import UsageError
from localshapeseg.images.grid import Grid
from localshapeseg.images.mesh import extract_label_surfaces, extract_surface
from localshapeseg.io.formats.mesh import write_surface
from localshapeseg.phantoms import compute_volumes_ml, generate_ct_volume
from support.hearts import get_default_heart, reorder_axes


def get_points(mesh):
    return vtk_to_numpy(mesh.GetPoints().GetData())


def compute_volume_ml(mesh):
    """Correct only for a closed mesh with outward-facing triangles."""
    triangles = get_points(mesh)[vtk_to_numpy(mesh.GetPolys().GetConnectivityArray()).reshape(-1, 3)]
    return np.linalg.det(triangles.astype(float) + 300).sum() / 6000


@pytest.mark.parametrize("y_sign", [1, -1])
def test_sphere_is_in_patient_coordinates_with_outward_normals(y_sign):
    grid = Grid((20, 30, 40), np.array([[0, 0, 2.0], [0, 1.5 * y_sign, 0], [1, 0, 0]]), np.array([5.0, -7, 30]))
    center = grid.to_patient((9, 14, 20))
    positions = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
    mesh = extract_surface(15 - np.linalg.norm(positions - center, axis=-1), grid)
    radial_vectors = get_points(mesh) - center
    assert np.linalg.norm(radial_vectors, axis=1) == pytest.approx(15, abs=0.1)
    assert compute_volume_ml(mesh) == pytest.approx(4 / 3 * np.pi * 1.5**3, rel=0.02)
    assert ((vtk_to_numpy(mesh.GetPointData().GetNormals()) * radial_vectors).sum(axis=1) > 0).all()


def test_surface_is_closed_at_the_array_border():
    mesh = extract_surface(np.ones((20, 20, 20)), Grid.from_spacing((20, 20, 20), 1))
    assert compute_volume_ml(mesh) == pytest.approx(8, rel=0.01)


def test_negative_level_set_gives_an_empty_mesh():
    assert extract_surface(-np.ones((3, 3, 3)), Grid.from_spacing((3, 3, 3), 1)).GetNumberOfPoints() == 0


def test_label_surfaces_preserve_volume_and_round_trip_through_a_file(tmp_path):
    meshes = extract_label_surfaces(reorder_axes(generate_ct_volume(0, cycle_fraction=0).labels, flips=(1,)))
    assert list(meshes) == ["rv", "myocardium", "lv", "la", "ra"]
    for suffix in (".stl", ".ply", ".vtk"):
        write_surface(meshes["lv"], tmp_path / f"é{suffix}")
        assert b"SPACE=LPS" in (tmp_path / f"é{suffix}").read_bytes()[:200]
    reader = vtkSTLReader()
    reader.SetFileName(str(tmp_path / "é.stl"))
    reader.Update()
    assert compute_volume_ml(reader.GetOutput()) == pytest.approx(
        compute_volumes_ml(get_default_heart(0))["lv"], rel=0.02
    )
    with pytest.raises(UsageError, match="must end in"):
        write_surface(meshes["lv"], tmp_path / "lv.txt")
