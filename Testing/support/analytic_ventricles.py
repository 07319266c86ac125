"""Axially symmetric ventricles whose wall thickness has a closed form. The generated heart's base is irregular."""

import numpy as np
from scipy.spatial.transform import Rotation

from localshapeseg.images.grid import Grid
from localshapeseg.images.volumes import LabelMap
from localshapeseg.phantoms.labels import LV, MYOCARDIUM, RV, VENTRICLES

# (radius, length) in mm of the endocardium and the epicardium, at ED and at ES.
_SURFACES_MM = (((27.0, 68.0), (35.5, 74.0)), ((18.0, 61.2), (30.5, 67.2)))
_AXES = Rotation.from_euler("ZX", (48, 120), degrees=True).as_matrix().T  # rows: lateral, anterior and apical


def _compute_radius_mm(depth_mm, max_radius_mm, length_mm):
    return max_radius_mm * np.sqrt(np.maximum(1 - (depth_mm / length_mm) ** 3, 0)) * (depth_mm >= 0)


def compute_wall_thickness_mm(depth_fraction, phase_index=0):
    """Return the in-plane thickness at `depth_fraction`, which is 0 at the base and 1 at the tip of the cavity."""
    endocardium, epicardium = _SURFACES_MM[phase_index]
    depth_mm = depth_fraction * endocardium[1]
    return _compute_radius_mm(depth_mm, *epicardium) - _compute_radius_mm(depth_mm, *endocardium)


def create_short_axis_grid():
    """Return 10 mm slices, two in each third of the cavity at ED."""
    return _create_centered_grid((10, 80, 80), np.array([[10], [1.8], [1.8]]) * _AXES[[2, 1, 0]])


def create_axial_grid(slice_spacing_mm=2):
    return _create_centered_grid((132 // slice_spacing_mm, 66, 66), np.diag([2, 2, slice_spacing_mm])[::-1])


def _create_centered_grid(shape, steps):
    return Grid(shape, steps, np.array([-12, 0, 33.5]) @ _AXES - np.subtract(shape, 1) / 2 @ steps)


def create_ventricle_labels(grid):
    """Return labels at ED and ES on `grid`. The apex is fixed and the base descends."""
    x, y, z = np.moveaxis(grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)) @ _AXES.T, -1, 0)
    voxels = np.zeros((len(_SURFACES_MM), *grid.shape), np.uint8)
    for phase_voxels, (endocardium, epicardium) in zip(voxels, _SURFACES_MM, strict=True):
        depth_mm = z - (_SURFACES_MM[0][0][1] - endocardium[1])
        phase_voxels[np.hypot(x + 22, y) < _compute_radius_mm(depth_mm, 40, 0.88 * endocardium[1])] = RV
        phase_voxels[np.hypot(x, y) < _compute_radius_mm(depth_mm, *epicardium)] = MYOCARDIUM
        phase_voxels[np.hypot(x, y) < _compute_radius_mm(depth_mm, *endocardium)] = LV
    return LabelMap(voxels, grid, VENTRICLES)
