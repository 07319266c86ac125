"""Sampling of textures from slices, at the resolution of one pyramid level."""

from collections.abc import Sequence

import numpy as np

from ...images.interpolation import LinearInterpolator, resample
from .piecewise_affine import PiecewiseAffineWarp
from .search_state import SearchState

_PROBABILITY_WEIGHT = 4.0  # relative to intensities of unit variance
_SEARCH_MARGIN = 0.7  # in the model frame: how far the search can move within a crop


class TextureSampler:
    """Crops of (y, x, channels) `slices` around one state each, downsampled to the spacing of `warp`."""

    def __init__(self, slices: Sequence[np.ndarray], states: SearchState, warp: PiecewiseAffineWarp) -> None:
        radius = int((np.abs(warp.points).max() + _SEARCH_MARGIN) / warp.spacing)
        self._warp, self._size = warp, 2 * radius + 1
        self._spacings = (warp.spacing * np.abs(states.rotation)).astype(np.float32)
        centers = states.to_pixels(np.zeros(1, np.complex64))[:, 0]
        self._origins, indices = centers - radius * self._spacings * np.complex64(1 + 1j), np.arange(self._size)
        grids = zip(self._origins, self._spacings, strict=True)
        positions = [[origin.imag + spacing * indices, origin.real + spacing * indices] for origin, spacing in grids]
        self._crops = np.concatenate(list(map(resample, slices, positions)))

    def sample_values(self, pixels: np.ndarray, slice_indices: np.ndarray) -> np.ndarray:
        """Interpolate at the warp's (states, samples) `pixels`, in the slices given by (states,) `slice_indices`."""
        points = (pixels - self._origins[slice_indices, None]) * (1 / self._spacings[slice_indices, None])
        rows = np.clip(points.imag, 0, self._size - 1) + (self._size * slice_indices[:, None]).astype(np.float32)
        interpolator = LinearInterpolator(np.array([rows.ravel(), points.real.ravel()]).T, self._crops.shape[:2])
        values = self._crops.reshape(interpolator.node_count, -1, 1)
        return interpolator.sample_channels(values, np.tile(self._warp.channels, len(pixels))).reshape(pixels.shape)


def normalize_textures(values: np.ndarray, warp: PiecewiseAffineWarp) -> np.ndarray:
    """Convert (states, samples) `values` to textures g that are invariant to brightness and contrast."""
    intensities = np.tanh(_standardize_rows(values[:, : warp.intensity_count]))  # tanh limits the weight of bright fat
    return np.hstack([_standardize_rows(intensities), _PROBABILITY_WEIGHT * values[:, warp.intensity_count :]])


def _standardize_rows(rows: np.ndarray) -> np.ndarray:
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / (np.sqrt(np.mean(rows**2, axis=1, keepdims=True)) + 1e-4)
