"""The smoothed Heaviside function, and the mask weights g (section 3) and rho (equation 10)."""

import numpy as np


def compute_heaviside(level_set: np.ndarray, width: float) -> np.ndarray:
    """Return a cubic step that rises from 0 at `level_set = -width` to 1 at `+width`."""
    t = np.clip(level_set / width, -1, 1)
    return 0.5 + t * (0.75 - 0.25 * t * t)


def compute_dirac(level_set: np.ndarray, width: float) -> np.ndarray:
    """Return the derivative of `compute_heaviside`, which is exactly zero where `abs(level_set) >= width`."""
    return np.maximum(1 - np.square(level_set / width), 0) * (0.75 / width)


def compute_mask_weight(mask: np.ndarray, falloff_mm: float) -> np.ndarray:
    """Return g or rho: 1 where the level set `mask` is positive, falling to 0 at `falloff_mm` outside it."""
    return compute_heaviside(mask + falloff_mm / 2, falloff_mm / 2)


def compute_mask_weight_derivative(mask: np.ndarray, falloff_mm: float) -> np.ndarray:
    return compute_dirac(mask + falloff_mm / 2, falloff_mm / 2)
