"""Oriented regions of interest in a stack, and the augmented patches that the network predicts them from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..images.bounding_box import BoundingBox
from ..images.interpolation import LinearInterpolator, get_grid_indices, get_rotation_matrix
from ..images.orientation import OrientedBox

_MARGIN_PIXELS = 4
_AUGMENTATIONS = (  # rotation in radians, mirroring sign and zoom
    *((0.15, 1, 0.96), (-0.15, -1, 1.04), (0.15, -1, 0.96), (-0.15, 1, 1.04)),
    *((0.35, -1, 0.9), (-0.35, 1, 0.9), (-0.35, -1, 1.08), (0.35, 1, 1.0)),
)
TTA_COUNT = len(_AUGMENTATIONS)


@dataclass(frozen=True, eq=False)
class OrientedRoi:
    """A rotated rectangle through a stack. Each `tta_index` rotates, mirrors and zooms it slightly.

    Attributes:
        size: The patch's (height, width) in pixels, centered on `oriented_box`.
        box: The axis-aligned part of the image onto which patches are resampled.
        slice_indices: The slices to predict; by default all.
    """

    oriented_box: OrientedBox
    size: tuple[int, ...]
    box: BoundingBox
    slice_indices: Sequence[int] | None = None

    def extract_patch(self, image: np.ndarray, tta_index: int) -> np.ndarray:
        """Resample a (z, y, x) image to (z, *size)."""
        points = (get_grid_indices(self.size) - self._center) @ self._get_axes(tta_index) + self.oriented_box.center
        values = LinearInterpolator(points.astype(np.float32), image.shape[1:])(np.moveaxis(image, 0, -1))
        return values.T.reshape(-1, *self.size)

    def resample_to_image(self, patch: np.ndarray, tta_index: int) -> np.ndarray:
        """Resample (z, *size, channels) values to (z, y, x, channels) within `box`."""
        points = self._to_patch(tta_index)
        interpolator = LinearInterpolator((points.reshape(-1, 2) + self._center).astype(np.float32), self.size)
        values = interpolator(np.moveaxis(patch, 0, 2))
        return np.moveaxis(values.reshape(*points.shape[:2], len(patch), -1), 2, 0)

    def compute_blend_weights(self, tta_indices: Sequence[int]) -> np.ndarray:
        """Return (patches, y, x) weights that sum to 1, and are almost 0 where a patch does not cover a pixel."""
        is_outside = np.abs([self._to_patch(tta_index) for tta_index in tta_indices]) > self._center
        weights = np.where(is_outside[..., 0] | is_outside[..., 1], np.float32(1e-3), np.float32(1))
        return weights / weights.sum(axis=0)

    @property
    def outside_mask(self) -> np.ndarray:
        """(y, x) bool: the pixels of `box` that no patch covers."""
        return self._distances_outside > _MARGIN_PIXELS

    def is_truncating(self, mask: np.ndarray) -> bool:
        """Return whether a (z, y, x) mask within `box` extends beyond the rectangle."""
        return bool(self._distances_outside[mask.any(axis=0)].max(initial=0) > _MARGIN_PIXELS / 2)

    @cached_property
    def _distances_outside(self) -> np.ndarray:
        distances = np.abs(self._offsets @ get_rotation_matrix(self.oriented_box.angle).T) - self._center
        return np.maximum(distances[..., 0], distances[..., 1])

    @cached_property
    def _offsets(self) -> np.ndarray:
        return np.moveaxis(np.mgrid[self.box[1:]], 0, -1) - self.oriented_box.center

    @property
    def _center(self) -> np.ndarray:
        return (np.array(self.size) - 1) / 2

    def _get_axes(self, tta_index: int) -> np.ndarray:
        rotation, mirroring, zoom = _AUGMENTATIONS[tta_index]
        return get_rotation_matrix(self.oriented_box.angle + rotation) * [[mirroring * zoom], [zoom]]

    def _to_patch(self, tta_index: int) -> np.ndarray:
        return self._offsets @ np.linalg.inv(self._get_axes(tta_index))


type Roi = BoundingBox | OrientedRoi


def get_roi_box(roi: Roi) -> BoundingBox:
    return roi.box if isinstance(roi, OrientedRoi) else roi


@dataclass(frozen=True)
class Orienter:
    """The canonical orientation of a network: the line between the two classes of `class_pair` is horizontal."""

    class_pair: tuple[int, int]
    patch_size: tuple[int, ...]
    stride: int

    def create_roi(self, oriented_box: OrientedBox, shape: tuple[int, ...]) -> OrientedRoi:
        """Return a region of at least `patch_size` that contains `oriented_box`, in an image of (z, y, x) `shape`."""
        stride_counts = np.ceil(2 * (oriented_box.half_extent + _MARGIN_PIXELS) / self.stride).astype(int)
        size, center = np.maximum(stride_counts * self.stride, self.patch_size), oriented_box.center
        radii = 0.6 * np.linalg.norm(get_rotation_matrix(oriented_box.angle).T * size, 4, axis=1)  # omits the corners
        box = BoundingBox.from_bounds(np.append(0, center - radii), np.append(shape[0], center + radii + 1), shape)
        return OrientedRoi(oriented_box, tuple(size.tolist()), box)
