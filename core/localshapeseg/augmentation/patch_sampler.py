"""Random sampling of augmented training patches."""

from collections.abc import Sequence

import numpy as np

from ..nn.input_config import InputConfig
from ..nn.trainer import Batch
from .intensity import RandomIntensityTransform
from .spatial import RandomSpatialTransform
from .training_sample import TrainingSample

_NEIGHBOR_DROPOUT_PROBABILITY = 0.3
_NEIGHBOR_SHIFT_STD = 1.5  # pixels; simulates breath-hold misalignment
_MAX_OVERSAMPLING = 4  # otherwise a stack with one small labeled slice would dominate


class PatchSampler:
    """Samples batches. All `samples` are concatenated in one buffer, so that each operation covers a whole batch."""

    def __init__(self, samples: Sequence[TrainingSample], input_config: InputConfig) -> None:
        self._input_config, self._ndim = input_config, len(input_config.patch_size)
        self._images = np.concatenate([sample.image.ravel() for sample in samples], dtype=np.float32)
        self._class_maps = np.concatenate([sample.class_map.ravel() for sample in samples])
        self._offsets = np.cumsum([0] + [sample.image.size for sample in samples[:-1]])
        self._shapes = np.array([sample.image.shape for sample in samples])
        self._neighbor_steps = np.array([input_config.get_neighbor_step(sample.spacing[0]) for sample in samples])
        weights = np.array([sample.weight for sample in samples]) / (_compute_areas(samples) if self._ndim == 2 else 1)
        self._probabilities = weights / weights.sum()
        self._end_distances_mm = [sample.end_distances_mm for sample in samples]
        rng = np.random.default_rng(0)
        self._spatial_transform = RandomSpatialTransform(samples, input_config, rng)
        self._intensity_transform = RandomIntensityTransform(input_config, len(samples), rng)

    def sample_batch(self, patch_count: int, rng: np.random.Generator) -> Batch:
        """Return `patch_count` augmented patches. The result depends only on the state of `rng`."""
        sample_indices = rng.choice(len(self._probabilities), patch_count, p=self._probabilities)
        slice_indices, points = self._spatial_transform.sample_coordinates(sample_indices, rng)
        shapes = self._shapes[sample_indices]
        strides = np.stack([shapes[:, 1] * shapes[:, 2], shapes[:, 2], np.ones(patch_count, int)], axis=1)
        lower = nearest = self._expand_dims(self._offsets[sample_indices] + slice_indices * strides[:, 0])
        fractions, steps = [], []
        for axis, coordinates in zip(range(3 - self._ndim, 3), points, strict=True):
            np.maximum(coordinates, 0, out=coordinates)
            np.minimum(coordinates, self._expand_dims(shapes[:, axis] - 1.001).astype(np.float32), out=coordinates)
            floor, step = np.floor(coordinates), self._expand_dims(strides[:, axis])
            fractions.append(coordinates - floor)
            steps.append(step)
            lower = lower + floor.astype(int) * step
            nearest = nearest + np.rint(coordinates).astype(int) * step
        class_maps = self._class_maps.take(nearest)
        channels = [self._interpolate(lower, fractions, steps)]
        if self._input_config.neighbor_distance_mm:
            neighbor_steps = self._neighbor_steps[sample_indices] * rng.choice([-1, 1], patch_count)
            for z_shifts in (neighbor_steps, -neighbor_steps):
                z_shifts = z_shifts * (rng.random(patch_count) > _NEIGHBOR_DROPOUT_PROBABILITY)
                z_shifts = np.clip(slice_indices + z_shifts, 0, shapes[:, 0] - 1) - slice_indices
                yx_shifts = np.rint(rng.normal(0, _NEIGHBOR_SHIFT_STD, (patch_count, 2))).astype(int)
                offsets = z_shifts * strides[:, 0] + (yx_shifts * strides[:, 1:]).sum(axis=1) * (z_shifts != 0)
                channels.append(self._interpolate(lower + self._expand_dims(offsets), fractions, steps))
        images = np.stack(list(self._intensity_transform(np.stack(channels), class_maps, rng)), axis=-1)
        rows = zip((self._end_distances_mm[index] for index in sample_indices), slice_indices, strict=True)
        return Batch(images, class_maps, np.array([np.nan if row is None else row[z] for row, z in rows], np.float32))

    def _interpolate(self, lower: np.ndarray, fractions: list[np.ndarray], steps: list[np.ndarray]) -> np.ndarray:
        """Interpolate linearly from the flat indices `lower`, given the fractions and flat strides of each axis."""
        if not steps:
            return self._images.take(lower, mode="clip")
        low, high = (self._interpolate(indices, fractions[1:], steps[1:]) for indices in (lower, lower + steps[0]))
        high -= low
        high *= fractions[0]
        return np.add(low, high, out=low)

    def _expand_dims(self, values: np.ndarray) -> np.ndarray:
        """Reshape (batch,) `values` to broadcast against (batch, *patch_size)."""
        return values.reshape(-1, *(1,) * self._ndim)


def _compute_areas(samples: Sequence[TrainingSample]) -> np.ndarray:
    """Return each stack's geometric mean structure area, in mm2. Sampling by its inverse balances small hearts."""
    class_count = 1 + max(int(sample.class_map.max()) for sample in samples)
    pixel_counts = np.array([np.bincount(sample.class_map.ravel(), minlength=class_count)[1:] for sample in samples])
    areas = pixel_counts * [[sample.spacing[1:].prod() / sample.class_map.any(axis=(1, 2)).sum()] for sample in samples]
    mean_areas = np.exp(np.log(areas + 0.05 * areas.mean()).mean(axis=1))
    return np.maximum(mean_areas, np.median(mean_areas) / _MAX_OVERSAMPLING)
