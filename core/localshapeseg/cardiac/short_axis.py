"""Short-axis planes through the LV of one phase, derived from its labels alone."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy import ndimage

from ..images.bounding_box import BoundingBox
from ..images.grid import Grid
from ..images.volumes import LabelMap

_SUBSAMPLING_MM = 1.5  # finer grids are subsampled to estimate the axis
_RESLICED_PLANE_COUNT = 12
_MAX_STACK_TILT_RADIANS = np.radians(40)  # between the slice normal and the long axis of a short-axis stack
_MIN_OPENING_FRACTION = 0.03  # of the cavity's boundary; below it, the myocardium is labeled across the valves
_APEX_PERCENTILE = 97


class Role(IntEnum):
    """The structure roles that wall thickness uses, as the values of a role map."""

    OTHER = 0
    LV = 1
    MYOCARDIUM = 2
    RV = 3
    LA = 4


@dataclass(frozen=True, eq=False)
class ShortAxis:
    """Parallel planes, ordered from base to apex.

    Attributes:
        centers: (plane, 3) centroid of the cavity in each plane, in LPS mm.
        normal: (3,) unit normal of the planes, pointing to the apex.
        is_native: Whether the planes are the scan's acquired slices.
    """

    centers: np.ndarray
    normal: np.ndarray
    is_native: bool

    def compute_directions(self, degrees: np.ndarray) -> np.ndarray:
        """Return (..., 3) in-plane unit vectors at `degrees`, counterclockwise from the apex, with arbitrary zero."""
        zero_direction = _normalize_vector(np.cross(self.normal, np.eye(3)[np.abs(self.normal).argmin()]))
        angles = np.radians(degrees)[..., None]
        return np.cos(angles) * zero_direction + np.sin(angles) * np.cross(self.normal, zero_direction)


def sample_roles(labels: LabelMap, phase: int, positions: np.ndarray) -> np.ndarray:
    """Return the `Role` of the nearest voxel at each of the (..., 3) `positions`, in LPS mm."""
    indices = np.moveaxis(labels.grid.to_index(positions), -1, 0)
    return _to_role_map(labels, ndimage.map_coordinates(labels.voxels[phase], indices, order=0, mode="grid-constant"))


def find_short_axis(labels: LabelMap, phase: int) -> ShortAxis | None:
    """Find the short-axis planes of the LV.

    Args:
        labels: Label map with the roles "lv" and "myocardium", and optionally "la".
        phase: Phase index.

    Returns:
        The slices of a short-axis stack, or else planes normal to the line from the mitral valve to the apex. None if
        the LV or the myocardium is absent, or the LV spans fewer than three voxels along an axis.
    """
    strides = np.maximum(_SUBSAMPLING_MM // labels.grid.spacing, 1).astype(int)
    role_map = _to_role_map(labels, labels.voxels[phase][tuple(slice(None, None, stride) for stride in strides)])
    if not (role_map == Role.LV).any() or not (role_map == Role.MYOCARDIUM).any():
        return None
    box = BoundingBox.from_mask((role_map == Role.LV) | (role_map == Role.MYOCARDIUM), 1)
    role_map = np.pad(role_map[box], 1)
    grid = Grid(role_map.shape, labels.grid.steps * strides[:, None], labels.grid.to_patient((box.start - 1) * strides))
    if min(BoundingBox.from_mask(role_map == Role.LV).shape) < 3:
        return None

    to_apex = _estimate_apex_direction(role_map, grid)
    normal = _normalize_vector(np.linalg.inv(grid.steps)[:, labels.grid.slice_axis])
    if labels.grid.is_stack and abs(to_apex @ normal) >= np.cos(_MAX_STACK_TILT_RADIANS) * np.linalg.norm(to_apex):
        return _get_native_planes(role_map, grid, labels.grid.slice_axis, normal)
    return _compute_resliced_planes(role_map, grid, to_apex)


def _to_role_map(labels: LabelMap, label_values: np.ndarray) -> np.ndarray:
    role_map = np.zeros(label_values.shape, np.uint8)
    for structure in labels.structures:
        if role := Role.__members__.get((structure.role or "").upper()):
            role_map[label_values == structure.value] = role
    return role_map


def _normalize_vector(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def _estimate_apex_direction(role_map: np.ndarray, grid: Grid) -> np.ndarray:
    """Sum the outward normals of the endocardium. They cancel except opposite the basal opening."""
    cavity, wall = role_map == Role.LV, role_map == Role.MYOCARDIUM
    counts = [[np.count_nonzero(cavity & np.roll(wall, shift, axis)) for axis in range(3)] for shift in (-1, 1)]
    return np.linalg.inv(grid.steps) @ np.subtract(*counts)


def _get_native_planes(role_map: np.ndarray, grid: Grid, axis: int, normal: np.ndarray) -> ShortAxis:
    indices = np.argwhere(role_map == Role.LV)
    centers = grid.to_patient([indices[indices[:, axis] == i].mean(axis=0) for i in np.unique(indices[:, axis])])
    slice_indices = np.nonzero((role_map == Role.LV) | (role_map == Role.MYOCARDIUM))[axis]
    is_base_first = slice_indices.mean() < (slice_indices.min() + slice_indices.max()) / 2  # the base is the wider end
    return ShortAxis(centers, normal, True) if is_base_first else ShortAxis(centers[::-1], -normal, True)


def _compute_resliced_planes(role_map: np.ndarray, grid: Grid, to_apex: np.ndarray) -> ShortAxis:
    cavity = role_map == Role.LV
    points = grid.to_patient(np.argwhere(cavity))
    boundary = ndimage.binary_dilation(cavity) & ~cavity
    opening = boundary & (role_map == Role.LA)
    valve = grid.to_patient(np.argwhere(opening if opening.any() else boundary & (role_map != Role.MYOCARDIUM)))
    valve = valve[(valve - points.mean(axis=0)) @ to_apex < 0]
    base = valve.mean(axis=0) if len(valve) > _MIN_OPENING_FRACTION * boundary.sum() else _estimate_base(points)

    distances = np.linalg.norm(points - base, axis=1)
    normal = _normalize_vector(points[distances >= np.percentile(distances, _APEX_PERCENTILE)].mean(axis=0) - base)
    positions_mm = (points - base) @ normal
    half_spacing_mm = positions_mm.max() / _RESLICED_PLANE_COUNT / 2
    centers = []
    for position_mm in np.arange(1, 2 * _RESLICED_PLANE_COUNT, 2) * half_spacing_mm:
        offsets_mm = np.abs(positions_mm - position_mm)
        center = points[offsets_mm <= max(half_spacing_mm, offsets_mm.min())].mean(axis=0)
        centers.append(center + (position_mm - (center - base) @ normal) * normal)
    return ShortAxis(np.array(centers), normal, False)


def _estimate_base(points: np.ndarray) -> np.ndarray:
    """Return the end of the principal axis of the (n, 3) `points` that is nearer to their centroid."""
    axis = np.linalg.eigh(np.cov(points.T))[1][:, -1]
    positions_mm = (points - points.mean(axis=0)) @ axis
    return points.mean(axis=0) + axis * min(positions_mm.min(), positions_mm.max(), key=abs)
