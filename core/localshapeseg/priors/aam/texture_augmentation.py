"""Augmentation of the training textures with the errors that occur on new scans.

The network is nearly exact on its training slices. A search that is trained on unaugmented probabilities follows them
even where they are wrong.
"""

import numpy as np

from .piecewise_affine import PiecewiseAffineWarp

_DISPLACEMENT_STD = 0.03  # in the model frame
_OCCLUSION_RADIUS_RANGE = (0.15, 0.5)  # in the model frame
_OCCLUSION_PROBABILITY = 0.5
_LOG_GAMMA_STD = 0.5
_BIAS_FIELD_STD = 0.3
_NOISE_STD = 0.08  # relative to the mean intensity
_BASIS_SIZE = 64


class TextureAugmenter:
    """Random perturbations of the textures of one warp, drawn from precomputed smooth fields and occlusions."""

    def __init__(self, warp: PiecewiseAffineWarp, rng: np.random.Generator) -> None:
        self._intensity_count, self._rng = warp.intensity_count, rng
        points = warp.points
        frequencies = rng.normal(0, 2, (_BASIS_SIZE, 2)) @ [1, 1j]
        phases = (frequencies[:, None] * points).real + rng.uniform(0, 2 * np.pi, (_BASIS_SIZE, 1))
        self._basis = (np.cos(phases) * np.sqrt(2 / _BASIS_SIZE)).astype(np.float32)
        centers = rng.integers(len(points), size=(8 * _BASIS_SIZE, 1))
        distances = np.abs(points - points[centers]) / rng.uniform(*_OCCLUSION_RADIUS_RANGE, centers.shape)
        self._occlusions = (np.exp(-(distances**4)) * (warp.channels == warp.channels[centers])).astype(np.float32)

    def perturb_points(self, points: np.ndarray) -> None:
        """Displace the probability channels' samples in (states, samples) `points` by a smooth field, in place."""
        columns = slice(self._intensity_count, None)
        points.real[:, columns] += _DISPLACEMENT_STD * self._sample_fields(len(points), columns)
        points.imag[:, columns] += _DISPLACEMENT_STD * self._sample_fields(len(points), columns)

    def perturb_values(self, values: np.ndarray) -> None:
        """Apply gamma, bias field and noise to the intensities, and occlusions to the probabilities, in place."""
        state_count, rng = len(values), self._rng
        intensities, probabilities = values[:, : self._intensity_count], values[:, self._intensity_count :]
        intensities -= intensities.min(axis=1, keepdims=True) - 0.01
        intensities **= np.exp(_LOG_GAMMA_STD * rng.standard_normal((state_count, 1), np.float32))
        intensities *= 1 + _BIAS_FIELD_STD * self._sample_fields(state_count, slice(self._intensity_count))
        noise = rng.standard_normal(intensities.shape, np.float32)
        intensities += _NOISE_STD * intensities.mean(axis=1, keepdims=True) * noise
        rows = np.flatnonzero(rng.random(state_count) < _OCCLUSION_PROBABILITY)
        occlusions = self._occlusions[rng.integers(len(self._occlusions), size=len(rows)), self._intensity_count :]
        probabilities[rows] += occlusions * (rng.integers(2, size=(len(rows), 1)) - probabilities[rows])

    def _sample_fields(self, field_count: int, columns: slice) -> np.ndarray:
        return self._rng.standard_normal((field_count, _BASIS_SIZE), np.float32) @ self._basis[:, columns]
