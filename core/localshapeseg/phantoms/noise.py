"""Random scalar fields that are functions of position, so that every plane and phase sees the same field."""

import zlib
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from .geometry import to_column

_TABLE_SIZE = 128  # a power of two, so that indices wrap with a bit mask
_TABLE_SIGMA = 2.2


@cache
def _get_texture_table() -> np.ndarray:
    """Return periodic, smooth Gaussian noise of unit variance, flattened from a cube of `_TABLE_SIZE`."""
    white_noise = np.random.default_rng(0).standard_normal((_TABLE_SIZE,) * 3, np.float32)
    table = ndimage.gaussian_filter(white_noise, _TABLE_SIGMA, mode="wrap", truncate=3)
    return (table / table.std()).ravel()


@dataclass(frozen=True)
class RandomFields:
    """Independent fields of zero mean and unit variance, each determined by `seed` and its name."""

    seed: int

    def create_rng(self, name: str) -> np.random.Generator:
        """Return a generator whose sequence depends only on `seed` and `name`."""
        return np.random.default_rng([self.seed, zlib.crc32(name.encode())])

    def sample_texture(self, name: str, points: np.ndarray, sigma_mm: ArrayLike) -> np.ndarray:
        """Return a fine texture at (3, n) `points`. `sigma_mm`, one or per axis, should be under about 4 mm."""
        scale = to_column(_TABLE_SIGMA / np.broadcast_to(sigma_mm, 3))
        offset = to_column(self.create_rng(name).uniform(0, _TABLE_SIZE, 3) + 16 * _TABLE_SIZE)
        x, y, z = (points * scale + offset).astype(np.int32) & (_TABLE_SIZE - 1)
        return _get_texture_table().take((z * _TABLE_SIZE + y) * _TABLE_SIZE + x)

    def sample_waves(self, name: str, points: np.ndarray, wavelength_mm: float, wave_count: int = 5) -> np.ndarray:
        """Return a smooth sum of plane waves of about `wavelength_mm` at (dimension, n) `points`."""
        rng = self.create_rng(name)
        directions = rng.normal(size=(wave_count, len(points)))
        wavenumbers = 2 * np.pi / wavelength_mm * rng.uniform(0.6, 1.4, (wave_count, 1))
        wave_vectors = wavenumbers * directions / np.linalg.norm(directions, axis=1, keepdims=True)
        phases = wave_vectors.astype(np.float32) @ points + to_column(rng.uniform(0, 2 * np.pi, wave_count))
        return np.sin(phases).sum(axis=0) * (2 / wave_count) ** 0.5
