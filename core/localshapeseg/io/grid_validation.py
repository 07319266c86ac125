"""Validating grids, and resampling voxels between grids in patient coordinates."""

import itertools

import numpy as np

from ..errors import InputError
from ..images.bounding_box import BoundingBox
from ..images.grid import Grid
from ..limits import MAX_EXTENT_MM, MAX_FIELD_LITRES, MIN_EXTENT_MM, check_size
from .error_context import warn_input

_MISMATCH_HINT = "The labels belong to another scan, or one of the two files has lost its geometry."


def check_grid(grid: Grid, shape: tuple[int, ...]) -> None:
    """Raise InputError if `grid` is implausible for a scan, or does not match the (phase, z, y, x) `shape`."""
    if len(shape) != 4 or shape[1:] != tuple(grid.shape):
        raise InputError(f"The voxels must be indexed (phase, z, y, x) on a grid of {grid.shape}, but are {shape}.")
    check_size(shape[:0:-1], shape[0])
    if not (np.isfinite(grid.steps).all() and np.isfinite(grid.origin).all() and grid.spacing.min() > 1e-6):
        raise InputError("The header gives no valid voxel size and position.")
    extent_mm = (grid.spacing * grid.shape).max()
    if not MIN_EXTENT_MM <= extent_mm <= MAX_EXTENT_MM and not (grid.is_2d and grid.spacing.max() <= 1):
        raise InputError(f"The header makes the image {extent_mm:,.2f} mm long: the voxel size is in the wrong unit.")
    if (field_liters := np.prod(grid.spacing * grid.shape) / 1e6) > MAX_FIELD_LITRES:
        raise InputError(
            f"The header makes the image cover {field_liters:,.0f} litres, and the limit is {MAX_FIELD_LITRES:,}. "
            "The voxel size is missing or in the wrong unit."
        )
    if grid.voxel_ml * 1000 < 0.3 * grid.spacing.prod():
        raise InputError(f"The axes are sheared by {compute_shear_degrees(grid):.0f} degrees, which no scanner does.")


def compute_shear_degrees(grid: Grid) -> float:
    """Return the largest deviation from 90 degrees between two axes of `grid`."""
    axes = grid.steps / grid.spacing[:, None]
    return float(np.degrees(np.arcsin(min(np.abs(axes @ axes.T - np.eye(3)).max(), 1))))


def orthogonalize_grid(grid: Grid) -> Grid:
    """Return a grid with orthogonal axes that covers the sheared `grid` and keeps its slice planes."""
    order = [axis for axis in (2, 1, 0) if axis != grid.slice_axis] + [grid.slice_axis]
    axes, triangular = np.linalg.qr(grid.steps[order].T)
    steps = (axes * np.diag(triangular)).T[np.argsort(order)]
    corner_indices = np.rint((_get_corners(grid) - grid.origin) @ np.linalg.inv(steps)).astype(int)
    shape = tuple((np.ptp(corner_indices, axis=0) + 1).tolist())
    return Grid(shape, steps, grid.origin + corner_indices.min(axis=0) @ steps, grid.is_2d)


def resample_to_grid(voxels: np.ndarray, grid: Grid, target: Grid, *, order: int, fill: float = 0) -> np.ndarray:
    """Resample (phase, z, y, x) `voxels` from `grid` to `target`, by nearest neighbor (`order` 0) or linearly (1)."""
    from scipy import ndimage

    check_size(target.shape[::-1], len(voxels))
    matrix, offset = (target.steps @ np.linalg.inv(grid.steps)).T, grid.to_index(target.origin)
    resampled = np.empty((len(voxels), *target.shape), voxels.dtype)
    for phase, output in zip(voxels, resampled, strict=True):
        ndimage.affine_transform(phase, matrix, offset, output=output, order=order, mode="grid-constant", cval=fill)
    return resampled


def resample_labels(voxels: np.ndarray, grid: Grid, target: Grid) -> np.ndarray:
    """Resample (phase, z, y, x) label values from `grid` to `target`, the grid of their image.

    Raises:
        InputError: The two grids cannot belong to the same scan.
    """
    has_same_shape = tuple(grid.shape) == tuple(target.shape)
    if grid.is_aligned_with(target) or (has_same_shape and not (_has_geometry(grid) and _has_geometry(target))):
        return voxels
    if not _has_geometry(grid):
        sizes = [" x ".join(map(str, g.shape[:0:-1] if g.is_2d else g.shape[::-1])) for g in (grid, target)]
        raise InputError(f"The label map is {sizes[0]} pixels and has no position, but its image is {sizes[1]}.")
    offset_mm = np.linalg.norm(_get_corners(grid).mean(axis=0) - _get_corners(target).mean(axis=0))
    has_same_scale = np.isclose(grid.voxel_ml, target.voxel_ml, rtol=0.05)
    if has_same_shape and (offset_mm > target.spacing.max() or not has_same_scale):
        spacings = [" x ".join(f"{mm:.3g}" for mm in g.spacing[::-1]) for g in (grid, target)]
        raise InputError(
            f"The label map has its image's size, but its header puts it {offset_mm:.0f} mm away, with voxels of "
            f"{spacings[0]} mm where the image has {spacings[1]}. {_MISMATCH_HINT}"
        )
    check_size(target.shape[::-1], len(voxels))
    resampled = np.zeros((len(voxels), *target.shape), voxels.dtype)
    foreground = voxels.max(axis=0)
    if not foreground.any():
        return resampled
    stride = max(1, round((np.count_nonzero(foreground) / 1e5) ** 0.5))
    indices = target.to_index(grid.to_patient(np.argwhere(foreground[:, ::stride, ::stride]) * [1, stride, stride]))
    outside_fraction = ((indices < -0.5) | (indices > np.array(target.shape) - 0.5)).any(axis=1).mean()
    if outside_fraction > 0.5:
        raise InputError(f"The labels lie outside the image, whose centre is {offset_mm:.0f} mm away. {_MISMATCH_HINT}")
    if outside_fraction > 0.01:
        warn_input(f"{outside_fraction:.0%} of its labels lie outside the image, and are left out.")
    corners = target.to_index(_get_corners(grid, margin=0.5))
    start, stop = (np.clip(end, 0, target.shape).astype(int) for end in (corners.min(axis=0), corners.max(axis=0) + 1))
    box = BoundingBox.from_bounds(start, stop, target.shape)
    box_grid = Grid(box.shape, target.steps, target.to_patient(start))
    resampled[:, *box] = resample_to_grid(voxels, grid, box_grid, order=0)
    return resampled


def _get_corners(grid: Grid, margin: float = 0) -> np.ndarray:
    """Return the (8, 3) positions in mm of the corner voxels, moved outwards by `margin` voxels."""
    return grid.to_patient(list(itertools.product(*((-margin, size - 1 + margin) for size in grid.shape))))


def _has_geometry(grid: Grid) -> bool:
    """Return False for the default grid of a 2-D bitmap that stores neither spacing nor position."""
    return not (grid.is_2d and grid.is_aligned_with(Grid.from_spacing(grid.shape, 1.0)))
