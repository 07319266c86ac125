"""Closed triangle meshes of structures, in patient space (LPS, mm)."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .bounding_box import BoundingBox
from .grid import Grid
from .volumes import LabelMap

if TYPE_CHECKING:
    from vtkmodules.vtkCommonDataModel import vtkPolyData

_SMOOTHING_PASS_BAND = 0.05


def extract_surface(level_set: np.ndarray, grid: Grid) -> "vtkPolyData":
    """Extract the zero isosurface, with outward normals.

    Args:
        level_set: (z, y, x) values, positive inside. At the array's border, the surface closes at the outer faces
            of the last voxels.
        grid: The grid of `level_set`.

    Returns:
        The mesh, which is empty if no value is positive.
    """
    return _add_normals(_extract_isosurface(level_set, grid))


def extract_label_surfaces(labels: LabelMap, phase: int = 0) -> dict[str, "vtkPolyData"]:
    """Return a smoothed surface for each structure that is present in `phase` of `labels`, by structure name."""
    from vtkmodules.vtkFiltersCore import vtkWindowedSincPolyDataFilter

    surfaces = {}
    for structure in labels.structures:
        mask = labels.voxels[phase] == structure.value
        if mask.any():
            smoother = vtkWindowedSincPolyDataFilter()
            smoother.SetPassBand(_SMOOTHING_PASS_BAND)
            smoother.NormalizeCoordinatesOn()
            mesh = _extract_isosurface(np.where(mask, np.int8(1), np.int8(-1)), labels.grid)
            surfaces[structure.name] = _add_normals(_run_filter(smoother, mesh))
    return surfaces


def _extract_isosurface(level_set: np.ndarray, grid: Grid) -> "vtkPolyData":
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData, vtkPolyData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D, vtkReverseSense

    if not (level_set > 0).any():
        return vtkPolyData()
    box = BoundingBox.from_mask(level_set > 0, 1)
    cropped = level_set[box].astype(np.float32)
    cropped[cropped == 0] = -1e-4  # a node exactly at the isovalue would give degenerate triangles
    padded = np.pad(-np.abs(cropped), 1, mode="edge")
    padded[1:-1, 1:-1, 1:-1] = cropped
    image = vtkImageData()
    image.SetDimensions(*padded.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(padded.ravel()))

    contour = vtkFlyingEdges3D()
    contour.SetValue(0, 0.0)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    mesh = _run_filter(contour, image)
    points = vtk_to_numpy(mesh.GetPoints().GetData())
    points[:] = grid.to_patient(points[:, ::-1] + (box.start - 1))
    mesh.GetPoints().Modified()
    is_mirrored = np.linalg.det(grid.steps[::-1]) < 0
    return _run_filter(vtkReverseSense(), mesh) if is_mirrored else mesh


def _add_normals(mesh: "vtkPolyData") -> "vtkPolyData":
    from vtkmodules.vtkFiltersCore import vtkPolyDataNormals

    normals = vtkPolyDataNormals()
    normals.SplittingOff()
    normals.ConsistencyOff()
    return _run_filter(normals, mesh)


def _run_filter(vtk_filter: Any, data: Any) -> "vtkPolyData":
    vtk_filter.SetInputData(data)
    vtk_filter.Update()
    return vtk_filter.GetOutput()
