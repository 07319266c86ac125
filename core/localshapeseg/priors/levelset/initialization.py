"""Initial poses: translation and scale from image moments, rotation and reflection by exhaustive search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...images.interpolation import get_rotation_matrix
from ...images.morphology import compute_sizes_and_centroids
from .regular_grid import RegularGrid
from .similarity_transform import SimilarityTransform

_ROTATION_COUNT = 36
_MAX_BOUNDARY_SAMPLES = 300
_ROTATION_PENALTY = 0.5  # breaks near ties toward the identity; costs are fourth powers, so this is 10% of a distance


@dataclass(frozen=True, eq=False)
class Moments:
    """The (structures,) areas or volumes and the (structures, ndim) centroids of regions."""

    sizes: np.ndarray
    centroids: np.ndarray

    @classmethod
    def from_regions(cls, regions: np.ndarray) -> Self:
        """Compute the moments, in pixels, of (*spatial, structures) `regions` with values in [0, 1]."""
        sizes, centroids = compute_sizes_and_centroids(regions)
        return cls(sizes + 1e-6, centroids)

    @classmethod
    def from_level_sets(cls, grid: RegularGrid, level_sets: np.ndarray) -> Self:
        """Compute the moments, in mm, of (nodes, structures) `level_sets` on `grid`."""
        moments = cls.from_regions(np.clip(0.5 + level_sets / grid.spacing_mm, 0, 1).reshape(*grid.shape, -1))
        return cls(moments.sizes * grid.spacing_mm**grid.ndim, moments.centroids * grid.spacing_mm + grid.origin)

    def estimate_pose(self, other: "Moments", is_used: np.ndarray, rotation: np.ndarray) -> SimilarityTransform:
        """Return the transform with `rotation` that maps the total size and centroid of these regions to `other`'s.

        Args:
            other: The destination's moments.
            is_used: (structures,) bool: which regions are matched.
            rotation: (ndim, ndim) orthogonal matrix.
        """
        sizes = [moments.sizes[is_used] for moments in (self, other)]
        source, destination = (s @ m.centroids[is_used] / s.sum() for s, m in zip(sizes, (self, other), strict=True))
        matrix = rotation * (sizes[1].sum() / sizes[0].sum()) ** (1 / len(source))
        return SimilarityTransform(matrix, destination - source @ matrix)


def get_candidate_rotations(ndim: int, allow_rotation_and_flip: bool) -> np.ndarray:
    """Return (n, ndim, ndim) matrices: 36 in-plane rotations followed by their reflections, or only the identity."""
    if not allow_rotation_and_flip:
        return np.eye(ndim)[None]
    rotations = get_rotation_matrix(-np.linspace(0, 2 * np.pi, _ROTATION_COUNT, endpoint=False))
    return np.concatenate([rotations, rotations * [[1], [-1]]])


class ShapeTemplate:
    """A reference shape, given as (nodes, structures) `level_sets` on `grid`, for estimating initial poses."""

    def __init__(self, grid: RegularGrid, level_sets: np.ndarray, allow_rotation_and_flip: bool) -> None:
        self.moments = Moments.from_level_sets(grid, level_sets)
        self._rotations = get_candidate_rotations(grid.ndim, allow_rotation_and_flip)
        self._level_sets, self._grid = level_sets.reshape(*grid.shape, -1), grid

    def find_best_rotation(
        self, regions: Sequence[np.ndarray], moments: Sequence[Moments], is_present: np.ndarray
    ) -> np.ndarray:
        """Find the candidate rotation that minimizes the boundary distance to the template over all slices of a stack.

        The cost is a boundary distance because overlap is insensitive to thin parts, such as a mug's handle.

        Args:
            regions: For each slice, (y, x, structures) probabilities of lying inside each level set.
            moments: The moments of each slice's `regions`.
            is_present: (slices, structures) bool.

        Returns:
            An (ndim, ndim) orthogonal matrix.
        """
        if len(self._rotations) == 1:
            return self._rotations[0]
        costs = np.zeros(len(self._rotations))
        for probabilities, slice_moments, is_used in zip(regions, moments, is_present, strict=True):
            mask = (probabilities > 0.5) & is_used
            is_boundary = (mask[1:, 1:] != mask[:-1, :-1]) | (mask[1:, :-1] != mask[:-1, 1:])
            indices = np.flatnonzero(is_boundary)
            indices = indices[:: len(indices) // _MAX_BOUNDARY_SAMPLES + 1]
            samples = np.transpose(np.unravel_index(indices, is_boundary.shape))
            pose = self.moments.estimate_pose(slice_moments, is_used, np.eye(2))
            center = np.average(self.moments.centroids[is_used], axis=0, weights=self.moments.sizes[is_used])
            points = center + (pose.inverse(samples[:, :2] + 0.5) - center) @ self._rotations.swapaxes(1, 2)
            y, x = np.moveaxis(np.rint((points - self._grid.origin) / self._grid.spacing_mm).astype(int), -1, 0)
            nodes = np.ravel_multi_index((y, x, samples[:, 2]), self._level_sets.shape, mode="clip")
            fourth_powers = np.square(np.square(self._level_sets.take(nodes)))
            costs += fourth_powers.sum(axis=1) / max(len(samples), 1) * slice_moments.sizes[is_used].sum()
        identity_distances = np.minimum(np.square(self._rotations - np.eye(2)).sum(axis=(1, 2)), 1)
        return self._rotations[(costs * (1 + _ROTATION_PENALTY * identity_distances)).argmin()]
