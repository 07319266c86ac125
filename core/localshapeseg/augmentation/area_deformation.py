"""Deformations that scale the area of each structure independently, and preserve the area of all other tissue.

A cavity that shrinks this way thickens its wall, as in systole. One patient can thus simulate dilated, hypertrophied
and contracted hearts, which shape modes learned from a few patients cannot.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from ..images.bounding_box import BoundingBox

_GRID_SIZE = 48  # nodes along each axis of a velocity field
_MARGIN_FRACTION = 0.35  # of the structures' width, on each side
_EULER_STEP_COUNT = 3


class RandomAreaDeformation:
    """Precomputes a velocity field for each slice and structure, with divergence 1 in the structure and 0 elsewhere.

    Args:
        class_maps: (z, y, x) class indices of each sample.
    """

    def __init__(self, class_maps: Sequence[np.ndarray]) -> None:
        self.structure_count = max(int(class_map.max()) for class_map in class_maps)
        self._slice_offsets = np.cumsum([0] + [len(class_map) for class_map in class_maps[:-1]])
        boxes = [BoundingBox.from_mask(class_map.any(axis=0)) for class_map in class_maps]
        widths = np.array([max(box.shape) for box in boxes]) * (1 + 2 * _MARGIN_FRACTION)
        self._spacings = widths / _GRID_SIZE
        self._origins = np.array([box.start + box.stop for box in boxes]) / 2 - widths[:, None] / 2
        fields = list(map(self._compute_velocities, class_maps, self._origins, self._spacings))
        self._velocities = np.concatenate(fields).reshape(-1, self.structure_count, 2)

    def _compute_velocities(self, class_map: np.ndarray, origin: np.ndarray, spacing: float) -> np.ndarray:
        """Solve Poisson's equation by FFT, giving (z, grid, grid, structures, 2) velocities in grid units."""
        rows, columns = np.rint(origin[:, None] + spacing * np.arange(_GRID_SIZE)).astype(int)
        coarse_map = class_map.take(rows, axis=1, mode="clip").take(columns, axis=2, mode="clip")
        divergence = (coarse_map[..., None] == np.arange(1, self.structure_count + 1)).astype(np.float32)
        k = 2 * np.pi * np.stack(np.meshgrid(fft.fftfreq(_GRID_SIZE), fft.rfftfreq(_GRID_SIZE), indexing="ij"), axis=-1)
        k_squared = np.square(k).sum(axis=-1, keepdims=True)
        response = (-1j * k * np.exp(-k_squared / 2) / np.maximum(k_squared, 1e-9)).astype(np.complex64)
        return fft.irfft2(fft.rfft2(divergence, axes=(1, 2))[..., None] * response[:, :, None], axes=(1, 2))

    def map_to_source(
        self, points: np.ndarray, sample_indices: np.ndarray, slice_indices: np.ndarray, log_scales: np.ndarray
    ) -> np.ndarray:
        """Apply the inverse deformation.

        Args:
            points: (batch, n, 2) positions in the deformed slices, in pixels.
            sample_indices: (batch,) indices into `class_maps`.
            slice_indices: (batch,) slice within each sample.
            log_scales: (batch, structures) log of the factor by which each structure's area grows.

        Returns:
            (batch, n, 2) positions in the original slices.
        """
        origins, spacings = self._origins[sample_indices, None], self._spacings[sample_indices, None, None]
        offsets = (self._slice_offsets[sample_indices] + slice_indices)[:, None] * _GRID_SIZE**2
        grid_points = ((points - origins) / spacings).astype(np.float32)
        field_weights = np.kron(log_scales[..., None] / _EULER_STEP_COUNT, np.eye(2)).astype(np.float32)
        for _ in range(_EULER_STEP_COUNT):
            nearest = np.rint(grid_points).clip(0, _GRID_SIZE - 1).astype(int)
            velocities = self._velocities.take(offsets + nearest[..., 0] * _GRID_SIZE + nearest[..., 1], axis=0)
            grid_points -= velocities.reshape(*grid_points.shape[:2], -1) @ field_weights
        return grid_points * spacings + origins
