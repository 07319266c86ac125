"""The in-plane position and orientation of the structures in a stack.

A network trains much faster on centered and consistently oriented patches. The orientation is the direction between
the centroids of two structures, such as from the LV to the RV.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from .interpolation import get_rotation_matrix
from .morphology import compute_sizes_and_centroids

_MIN_RELATIVE_SEPARATION = 0.5  # of the larger structure's radius; closer centroids give an unstable direction


@dataclass(frozen=True, eq=False)
class OrientedBox:
    """A rotated rectangle in the slice plane.

    Attributes:
        center: (y, x) centroid of the structures, in pixels.
        angle: Direction of the box's second axis, in radians.
        half_extent: (2,) maximum distance of the structures from `center` along each box axis, in pixels.
    """

    center: np.ndarray
    angle: float
    half_extent: np.ndarray

    @classmethod
    def from_mask(cls, mask: np.ndarray, angle: float) -> "OrientedBox":
        """Return the box at `angle` that contains every slice of a non-empty (z, y, x) `mask`."""
        projection = mask.sum(axis=0)
        pixels = np.argwhere(projection)
        center = np.average(pixels, axis=0, weights=projection[projection > 0])
        return cls(center, angle, np.abs((pixels - center) @ get_rotation_matrix(angle).T).max(axis=0))

    @classmethod
    def from_class_pair(cls, class_map: np.ndarray, pair: tuple[int, int]) -> "OrientedBox | None":
        """Orient the box of a (z, y, x) `class_map` from class `pair[1]` to `pair[0]`; None if no slice has both."""
        offset = _compute_mean_offset(*(_SliceMoments(class_map == index) for index in pair))
        return cls.from_mask(class_map > 0, float(np.arctan2(*offset))) if offset.any() else None


def select_orientation_class_pair(class_maps: Sequence[np.ndarray]) -> tuple[int, int] | None:
    """Return the two classes with the most stable direction over all (z, y, x) `class_maps`, or None if none has."""
    classes = range(1, max(int(class_map.max()) for class_map in class_maps) + 1)
    moments = [{index: _SliceMoments(class_map == index) for index in classes} for class_map in class_maps]
    scores = {(a, b): min(_score_pair(stack[a], stack[b]) for stack in moments) for a, b in combinations(classes, 2)}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else None


class _SliceMoments:
    """The (z,) areas and (z, 2) centroids of the slices of a (z, y, x) mask."""

    def __init__(self, mask: np.ndarray) -> None:
        self.areas, self.centroids = compute_sizes_and_centroids(np.moveaxis(mask, 0, -1).astype(np.float32))


def _compute_mean_offset(first: _SliceMoments, second: _SliceMoments) -> np.ndarray:
    """Centroids are subtracted per slice, because breath-holds shift slices relative to each other."""
    weights = np.minimum(first.areas, second.areas)
    return weights @ (first.centroids - second.centroids) / max(weights.sum(), 1)


def _score_pair(first: _SliceMoments, second: _SliceMoments) -> float:
    min_radius, max_radius = sorted(float(np.sqrt(moments.areas.max() / np.pi)) for moments in (first, second))
    distance = float(np.linalg.norm(_compute_mean_offset(first, second)))
    return distance * min_radius if distance > _MIN_RELATIVE_SEPARATION * max_radius else 0.0
