"""Labels that were drawn on only some slices must not teach that the others are background."""

from itertools import pairwise

import numpy as np

from ..images.bounding_box import BoundingBox
from ..images.morphology import compute_signed_distance

_MIN_UNTAPERED_END_FRACTION = 0.7  # of the largest slice's area
_MIN_GAP_FRACTION = 0.55  # of the steps between labeled slices


def find_labeled_slices(class_map: np.ndarray) -> np.ndarray:
    """Return (z,) bool: which slices of a (z, y, x) stack have complete labels.

    All do if the labels are contiguous and taper at one end at least. Otherwise only those with any label do.
    """
    areas = np.count_nonzero(class_map, axis=(1, 2))
    indices = np.flatnonzero(areas)
    has_gap = np.ptp(indices) >= len(indices)
    is_untapered = areas[indices[[0, -1]]].min() >= _MIN_UNTAPERED_END_FRACTION * areas.max()
    return areas > 0 if has_gap or is_untapered else np.ones(len(class_map), bool)


def interpolate_sparse_labels(labels: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Interpolate a volume that was labeled on every few slices along one axis. Others are returned unchanged."""
    box = BoundingBox.from_mask(labels > 0)
    for axis in range(3):
        indices = np.flatnonzero(np.moveaxis(labels[box], axis, 0).any(axis=(1, 2)))
        if len(indices) > 1 and (np.diff(indices) > 1).mean() > _MIN_GAP_FRACTION:
            result = labels.copy()
            _interpolate_slices(np.moveaxis(result[box], axis, 0), indices, np.delete(spacing, axis))
            return result
    return labels


def has_only_isolated_slices(labels: np.ndarray) -> bool:
    """Return whether a volume's labels are mostly one voxel thick, and so define no 3-D shape."""
    mask = np.pad(labels[BoundingBox.from_mask(labels > 0)] > 0, 1)
    is_thick = mask.copy()
    for axis in range(3):
        is_thick &= np.roll(mask, 1, axis) | np.roll(mask, -1, axis)
    return bool(is_thick.sum() < 0.5 * mask.sum())


def _interpolate_slices(slices: np.ndarray, indices: np.ndarray, spacing: np.ndarray) -> None:
    min_distance = -np.ptp(indices) * spacing.max() / 4  # lets a structure that one slice lacks taper off
    for first, last in pairwise(indices):
        values = np.union1d(slices[first], slices[last])
        distances = [[compute_signed_distance(slices[z] == value, spacing) for value in values] for z in (first, last)]
        start, end = np.clip(distances, min_distance, None)
        for z in range(first + 1, last):
            slices[z] = values[(start * (last - z) + end * (z - first)).argmax(axis=0)]
