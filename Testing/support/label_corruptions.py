"""Corruptions of a short-axis label stack with rv=1, myocardium=2 and lv=3. Each applies to all phases."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from localshapeseg.images.grid import Grid
from localshapeseg.phantoms.labels import LV


def get_middle_slice_index(labels):
    indices = np.flatnonzero((labels.voxels == LV).any(axis=(0, 2, 3)))
    return int(indices[len(indices) // 2])


def swap_ventricles(labels):
    return replace(labels, voxels=np.array([0, 3, 2, 1], np.uint8)[labels.voxels])


def clear_slices(labels, slice_indices):
    voxels = labels.voxels.copy()
    voxels[:, slice_indices] = 0
    return replace(labels, voxels=voxels)


def clear_middle_slice(labels):
    return clear_slices(labels, get_middle_slice_index(labels))


def clear_alternate_slices(labels):
    return clear_slices(labels, slice(1, None, 2))


def duplicate_middle_slice(labels):
    index = get_middle_slice_index(labels)
    voxels = np.insert(labels.voxels, index, labels.voxels[:, index], axis=1)
    return replace(labels, voxels=voxels, grid=replace(labels.grid, shape=voxels.shape[1:]))


def clear_cavity_center(labels, value=LV):
    """Clear the third of the pixels of structure `value` that lie deepest within their slices."""
    voxels = labels.voxels.copy()
    for volume in voxels:
        _, rows, columns = np.nonzero(volume == value)
        region = volume[:, max(rows.min() - 1, 0) : rows.max() + 2, max(columns.min() - 1, 0) : columns.max() + 2]
        depths = np.array([ndimage.distance_transform_edt(pixels == value) for pixels in region])
        region[depths > np.percentile(depths[depths > 0], 67)] = 0
    return replace(labels, voxels=voxels)


def scale_spacing(labels, factors):
    return replace(labels, grid=replace(labels.grid, steps=labels.grid.steps * np.array(factors)[:, None]))


def double_slice_spacing(labels):
    return scale_spacing(labels, (2, 1, 1))


def reset_pixel_size(labels):
    return scale_spacing(labels, (1, *1 / labels.grid.spacing[1:]))


def reset_affine(labels):
    return replace(labels, grid=Grid.from_spacing(labels.grid.shape, 1.0))
