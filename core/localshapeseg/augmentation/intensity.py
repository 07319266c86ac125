"""Intensity augmentation, which simulates other scanners and patients."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from ..images.interpolation import upsample_control_points
from ..nn.input_config import InputConfig

_HOUNSFIELD_STRENGTH = 0.3
_GAIN_MAP_STRIDE = 4  # pixels


class RandomIntensityTransform:
    """Applies blur, per-structure gain, gamma, a bias field and noise, in this order.

    Each effect modifies (channels, batch, *patch_size) images in place, with random parameters for each patch. All
    effects but blur scale with the augmentation strength.

    Args:
        input_config: Sets the strength, which is low for Hounsfield units.
        sample_count: The per-structure gain fades out from 2 to 6 samples, which vary enough in contrast themselves.
        rng: Generates the noise buffer.
    """

    def __init__(self, input_config: InputConfig, sample_count: int, rng: Generator) -> None:
        self._strength = _HOUNSFIELD_STRENGTH if input_config.is_hounsfield else input_config.augmentation_strength
        self._structure_gain_std = np.interp(sample_count, [2, 6], [0.3, 0.0]) * self._strength
        self._noise = rng.standard_normal(2**22, np.float32)

    def __call__(self, images: np.ndarray, class_maps: np.ndarray, rng: Generator) -> np.ndarray:
        """Transform `images` in place and return them. `class_maps` is (batch, *patch_size)."""
        self.apply_blur(images, rng, std=0.2, limits=(-0.1, 0.33))
        log_images = np.log(np.maximum(images, 1e-3, out=images), out=images)
        if self._structure_gain_std and class_maps.ndim == 3:
            self.apply_structure_gain(log_images, class_maps, rng, std=self._structure_gain_std)
        self.apply_gamma(log_images, rng, std=0.3 * self._strength)
        self.apply_bias_field(log_images, rng, field_std=0.2 * self._strength, gain_std=0.2 * self._strength)
        np.exp(log_images, out=images)
        self.add_noise(images, rng, std=0.03 * self._strength)
        return images

    def apply_blur(self, images: np.ndarray, rng: Generator, std: float, limits: tuple[float, float]) -> None:
        """Filter each spatial axis with the kernel [w, 1 - 2w, w].

        Args:
            std: Standard deviation of w, whose mean is 0.
            limits: Bounds of w. Negative values sharpen, and 1/3 is a box filter.
        """
        weight = np.clip(_sample_per_patch(images, std, rng), *limits)
        for axis in range(2, images.ndim):
            view = np.moveaxis(images, axis, -1)
            view[..., 1:-1] += weight * (view[..., 2:] + view[..., :-2] - 2 * view[..., 1:-1])

    def apply_structure_gain(self, log_images: np.ndarray, class_maps: np.ndarray, rng: Generator, std: float) -> None:
        """Multiply each structure's intensity by a gain, smoothed so that it does not reveal the label boundaries.

        Args:
            class_maps: (batch, y, x) class indices. The background has gain 1.
            std: Standard deviation of each log gain.
        """
        log_gains = rng.normal(0, std, (len(class_maps), class_maps.max() + 1))
        log_gains[:, 0] = 0
        coarse = slice(_GAIN_MAP_STRIDE // 2, None, _GAIN_MAP_STRIDE)
        gain_maps = log_gains[np.arange(len(class_maps))[:, None, None], class_maps[:, coarse, coarse]]
        log_images += upsample_control_points(ndimage.gaussian_filter(gain_maps, (0, 0.7, 0.7)), class_maps.shape[1:])

    def apply_gamma(self, log_images: np.ndarray, rng: Generator, std: float) -> None:
        """Raise intensities to the power gamma.

        Args:
            std: Standard deviation of log(gamma), whose mean is 0.
        """
        log_images *= np.exp(_sample_per_patch(log_images, std, rng))

    def apply_bias_field(self, log_images: np.ndarray, rng: Generator, field_std: float, gain_std: float) -> None:
        """Multiply intensities by a smooth field with 3 control points along each axis, and by a global gain.

        Args:
            field_std: Standard deviation of the log field at each control point.
            gain_std: Standard deviation of the log gain.
        """
        _, patch_count, *patch_size = log_images.shape
        field = upsample_control_points(rng.normal(0, field_std, (patch_count, *(3,) * len(patch_size))), patch_size)
        log_images += field + _sample_per_patch(log_images, gain_std, rng)

    def add_noise(self, images: np.ndarray, rng: Generator, std: float) -> None:
        """Add Gaussian noise, read from a random offset of a precomputed buffer for speed.

        Args:
            std: Standard deviation of each patch's noise amplitude, in normalized intensity.
        """
        start = rng.integers(len(self._noise) - images.size)
        images += self._noise[start : start + images.size].reshape(images.shape) * _sample_per_patch(images, std, rng)


def _sample_per_patch(images: np.ndarray, std: float, rng: Generator) -> np.ndarray:
    """Return one value from N(0, std**2) for each patch, shaped to broadcast against `images`."""
    return rng.normal(0, std, (images.shape[1], *(1,) * (images.ndim - 2))).astype(np.float32)
