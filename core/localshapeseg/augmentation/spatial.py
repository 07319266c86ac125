"""Spatial augmentation: the random position, rotation, scale and deformation of training patches."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from ..images.interpolation import get_grid_indices, get_rotation_matrix, upsample_control_points
from ..images.orientation import OrientedBox
from ..nn.input_config import InputConfig
from .area_deformation import RandomAreaDeformation
from .training_sample import TrainingSample

_ORIENTED_PROBABILITY = 0.75  # the remaining patches train the localization pass
_FOREGROUND_PROBABILITY = 0.8
_CENTER_STD = 0.05  # as a fraction of the patch size
_ORIENTED_ANGLE_STD = 0.3  # radians
_LIMITED_ANGLE_STD = 0.15  # radians, where arbitrary rotation is not allowed
_LOG_AREA_STD = 0.6
_LOG_SCALE_STD = 0.15
_LOG_ANISOTROPY_STD = 0.06
_MAX_ELASTIC_STD = 0.036  # as a fraction of the patch size
_CONTROL_POINT_COUNTS = {2: 19, 3: 7}  # along each patch axis, by ndim
_CENTER_COUNT = 2000  # candidate patch centers per sample


class RandomSpatialTransform:
    """Samples the source coordinates of patches. `rng` precomputes the candidate centers in each of `samples`."""

    def __init__(self, samples: Sequence[TrainingSample], input_config: InputConfig, rng: Generator) -> None:
        self._config, self._ndim = input_config, len(input_config.patch_size)
        self._zooms = np.array([input_config.pixel_mm / sample.spacing for sample in samples])[:, -self._ndim :]
        self._centers = np.array([self._sample_centers(sample, rng) for sample in samples])
        self._box_angles, self._box_centers = np.full(len(samples), np.nan), np.zeros((len(samples), 2))
        class_maps, pair = [sample.class_map for sample in samples], input_config.orientation_class_pair
        for index, class_map in enumerate(class_maps):
            if pair and (box := OrientedBox.from_class_pair(class_map, pair)):
                self._box_angles[index], self._box_centers[index] = box.angle, box.center
        self._area_deformation = RandomAreaDeformation(class_maps) if self._ndim == 2 else None

    def _sample_centers(self, sample: TrainingSample, rng: Generator) -> np.ndarray:
        """Return (n, 3) indices, mostly near the foreground. A stack's labeled slices are uniform, even empty ones."""
        foreground = np.argwhere(sample.class_map)
        near_points = foreground[rng.integers(len(foreground), size=_CENTER_COUNT)].astype(float)
        jitter = rng.normal(0, 0.08, (_CENTER_COUNT, self._ndim)) * self._config.patch_size
        near_points[:, -self._ndim :] += jitter * self._config.localization_zoom**2  # localization must work off center
        uniform_points = rng.uniform(0, 1, (_CENTER_COUNT, 3)) * (np.array(sample.image.shape) - 1)
        centers = np.where(rng.random((_CENTER_COUNT, 1)) < _FOREGROUND_PROBABILITY, near_points, uniform_points)
        if self._ndim == 2:
            centers[:, 0] = rng.choice(np.flatnonzero(sample.is_labeled), _CENTER_COUNT)
        return centers

    def sample_coordinates(self, sample_indices: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Compose affine, elastic and area deformations on a coarse grid of control points, and upsample the result.

        Args:
            sample_indices: (batch,) sample of each patch.

        Returns:
            (batch,) slice indices, which are 0 for volumes, and (ndim, batch, *patch_size) fractional source indices.
        """
        batch_size, ndim, strength = len(sample_indices), self._ndim, self._config.augmentation_strength
        patch_size, control_shape = np.array(self._config.patch_size), (_CONTROL_POINT_COUNTS[ndim],) * ndim
        centers = self._centers[sample_indices, rng.integers(_CENTER_COUNT, size=batch_size)]
        slice_indices = centers[:, 0].astype(int) * (ndim == 2)
        axes, centers = self._sample_poses(sample_indices, centers[:, -ndim:], rng)
        log_scales = rng.normal(0, _LOG_SCALE_STD * (0.6 if ndim == 3 else strength), (batch_size, 1, 1))
        scales = np.exp(log_scales + rng.normal(0, _LOG_ANISOTROPY_STD, (batch_size, 1, ndim)))
        points = (get_grid_indices(control_shape) / (control_shape[0] - 1) - 0.5) * (patch_size - 1) @ (axes * scales)
        field = upsample_control_points(rng.standard_normal((batch_size * ndim, *(4,) * ndim)), (7,) * ndim)
        field = upsample_control_points(field + 0.25 * rng.standard_normal(field.shape), control_shape)
        amplitudes = rng.uniform(0, _MAX_ELASTIC_STD * strength * patch_size.max(), (batch_size, 1, 1))
        points += field.reshape(batch_size, ndim, -1).swapaxes(1, 2) * amplitudes
        points = points * self._zooms[sample_indices, None] + centers[:, None]
        if self._area_deformation:
            log_areas = rng.standard_normal((batch_size, self._area_deformation.structure_count)).clip(-2.2, 2)
            log_areas *= rng.uniform(0.3, 1.4, (batch_size, 1)) * _LOG_AREA_STD * strength
            points = self._area_deformation.map_to_source(points, sample_indices, slice_indices, log_areas)
        points = np.moveaxis(points, -1, 0).reshape(-1, *control_shape)
        return slice_indices, upsample_control_points(points, self._config.patch_size).reshape(ndim, -1, *patch_size)

    def _sample_poses(self, indices: np.ndarray, centers: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return (batch, ndim, ndim) patch axes for the samples at `indices`, and the updated patch `centers`."""
        batch_size = len(indices)
        if self._ndim == 3:
            from scipy.spatial.transform import Rotation

            return Rotation.from_rotvec(rng.normal(0, _LIMITED_ANGLE_STD, (batch_size, 3))).as_matrix(), centers
        if not self._config.allow_rotation_and_flip:
            return get_rotation_matrix(rng.normal(0, _LIMITED_ANGLE_STD, batch_size)), centers
        angles = rng.normal(self._box_angles[indices], _ORIENTED_ANGLE_STD)
        is_oriented = np.isfinite(angles) & (rng.random(batch_size) < _ORIENTED_PROBABILITY)
        axes = get_rotation_matrix(np.where(is_oriented, angles, rng.uniform(0, 2 * np.pi, batch_size)))
        axes[~is_oriented] *= self._config.localization_zoom
        axes[:, 0] *= rng.choice([-1, 1], (batch_size, 1))
        center_stds = _CENTER_STD * self._zooms[indices] * self._config.patch_size
        return axes, np.where(is_oriented[:, None], rng.normal(self._box_centers[indices], center_stds), centers)
