"""Label maps with known volumes, and equivalent images in another storage order."""

from dataclasses import replace

import numpy as np

from localshapeseg.images.grid import Grid
from localshapeseg.images.structures import Structure
from localshapeseg.images.volumes import LabelMap
from localshapeseg.phantoms import DEFAULT_VARIABILITY, Heart


def get_default_heart(seed):
    """Return the heart that the phantom generators image for `seed` when `heart` is not given."""
    return Heart.from_seed(seed, "normal", variability=DEFAULT_VARIABILITY)


def reorder_axes(volume, axes=(0, 1, 2), flips=()):
    """Flip, then permute, the array axes of a scan or label map, preserving its position in patient space."""
    grid = volume.grid
    steps, origin_index = grid.steps.copy(), np.zeros(3)
    for axis in flips:
        steps[axis] *= -1
        origin_index[axis] = grid.shape[axis] - 1
    voxels = np.flip(volume.voxels, [axis + 1 for axis in flips]).transpose(0, *(axis + 1 for axis in axes))
    return replace(volume, voxels=voxels, grid=Grid(voxels.shape[1:], steps[list(axes)], grid.to_patient(origin_index)))


def create_labels_with_volumes(**volumes_ml):
    """Return labels in which each named structure has exactly the given integer volume in each phase."""
    curves = np.array(list(volumes_ml.values()), int)
    voxels = np.zeros((curves.shape[1], len(volumes_ml), 2, 500), np.uint8)
    for index, curve in enumerate(curves):
        voxels[:, index] = (index + 1) * (np.arange(1000).reshape(2, 500) < curve[:, None, None])
    voxels = np.pad(voxels, [(0, 0), (0, 1), (0, 0), (0, 0)])
    structures = tuple(Structure(index + 1, name) for index, name in enumerate(volumes_ml))
    return LabelMap(voxels, Grid.from_spacing(voxels.shape[1:], 10.0), structures)
