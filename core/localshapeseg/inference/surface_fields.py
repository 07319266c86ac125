"""From class scores to (z, y, x, structures) scalar fields whose zero level sets are the structures' surfaces."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..images.grid import Grid
from ..images.morphology import compute_signed_distance
from ..images.topology import LabelTopology

_MAX_MARGIN = 4.0  # a larger score margin says nothing more about the position of a boundary
_MAX_SLICE_SPACING_MM = 2.5
_MIN_WALL_MM = 1.5


def compute_volume_fields(scores: np.ndarray) -> np.ndarray:
    return _compute_margins(scores, np.eye(scores.shape[-1], dtype=bool)[:, 1:])


def compute_stack_fields(scores: np.ndarray, topology: LabelTopology, grid: Grid) -> tuple[np.ndarray, Grid]:
    """Return fields on a finer grid, in which each slice keeps its contours and signed distances are interpolated.

    Interpolating the scores would give steps, and holes wherever a wall moves by more than its thickness.
    """
    margins = np.moveaxis(_compute_margins(scores, topology.membership), -1, 1)
    slices = [np.stack([_to_distances(margin, grid.spacing[1]) for margin in fields], -1) for fields in margins]
    empty = np.full_like(slices[0], -1)
    count = int(np.ceil(grid.spacing[0] / _MAX_SLICE_SPACING_MM)) | 1  # odd, so that none lies where a structure ends
    fields = np.concatenate([_interpolate(*pair, count, topology) for pair in pairwise([empty, *slices, empty])])
    steps = grid.steps / np.array([[count], [1], [1]])
    fine_grid = replace(grid, shape=fields.shape[:-1], steps=steps, origin=grid.to_patient([-1, 0, 0]))
    return topology.compute_class_distances(fields)[..., 1:], fine_grid


def _compute_margins(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return, for each column of `groups`, the best score of its classes minus the best of the others."""
    by_class = np.ascontiguousarray(np.moveaxis(scores, -1, 0))
    margins = [by_class[group].max(axis=0) - by_class[~group].max(axis=0) for group in groups.T]
    return np.clip(np.stack(margins, -1), -_MAX_MARGIN, _MAX_MARGIN)


def _to_distances(margin: np.ndarray, pixel_mm: float) -> np.ndarray:
    """Next to the boundary, the margin locates it more accurately than the distance transform."""
    distances = compute_signed_distance(margin > 0, pixel_mm)
    gradient_norm = np.maximum(np.hypot(*np.gradient(margin, pixel_mm)), 1e-3)
    return np.where(np.abs(distances) < pixel_mm, np.clip(margin / gradient_norm, -pixel_mm, pixel_mm), distances)


def _interpolate(first: np.ndarray, second: np.ndarray, count: int, topology: LabelTopology) -> np.ndarray:
    """Return `count` slices from `first` toward `second`. A structure in only one ends halfway, as its volume does."""
    is_in_first, is_in_second = (fields.max(axis=(0, 1)) > 0 for fields in (first, second))
    start, end = np.where(is_in_first, first, -np.abs(second)), np.where(is_in_second, second, -np.abs(first))
    slices = np.linspace(start, end, count, endpoint=False, dtype=np.float32)
    is_in_both = is_in_first & is_in_second
    for child, parent in enumerate(topology.parents):
        if parent >= 0 and is_in_both[parent] and not is_in_both[child]:
            wall_mm = _MIN_WALL_MM + np.abs(end - start)[..., parent] / count
            slices[1:, ..., child] = np.minimum(slices[1:, ..., child], slices[1:, ..., parent] - wall_mm)
    return slices
