"""Modes of shape variation (equation 1): global ones by PCA, and local ones by ICA (equations 4 to 6)."""

from dataclasses import dataclass

import numpy as np

from .arrays import check_shapes, to_pairs, to_points
from .jade import compute_unmixing_matrix
from .pca import compute_principal_components

MAX_SIGMA = 3.0

_VARIANCE_FRACTION = 0.98
_MIN_SOURCE_COUNT = 12  # fewer principal components cannot be combined into local modes
_MIN_PEAK_FRACTION = 0.5
_MIN_STD = 1e-5


@dataclass(frozen=True, eq=False)
class ShapeModes:
    """Orthonormal landmark displacements in the model frame, the most relevant first.

    Attributes:
        vectors: (modes, 2 landmarks): the transpose of Q_s.
        stds: (modes,) standard deviations of the training shapes' weights.
        limits: (modes,) maximum absolute weights: 3 standard deviations for PCA, W / 2 for ICA.
    """

    vectors: np.ndarray
    stds: np.ndarray
    limits: np.ndarray

    def __post_init__(self) -> None:
        mode_count = len(self.vectors)
        check_shapes(self, vectors=(mode_count, self.vectors.shape[-1]), stds=(mode_count,), limits=(mode_count,))
        if not mode_count or min(self.stds.min(), self.limits.min()) <= 0:
            raise ValueError(f"stds and limits must be nonempty and positive, got {self.stds} and {self.limits}.")

    def compute_weights(self, deviations: np.ndarray) -> np.ndarray:
        """Return the (..., modes) weights b_s of (..., landmarks) `deviations` from the mean shape."""
        return to_pairs(deviations) @ self.vectors.T

    def clip_weights(self, weights: np.ndarray) -> np.ndarray:
        return np.clip(weights, -self.limits, self.limits)

    def compute_deviations(self, weights: np.ndarray) -> np.ndarray:
        """Return Q_s b_s of equation 1, as (..., landmarks) complex, for (..., modes) `weights`."""
        return to_points(weights @ self.vectors)


def learn_pca_modes(deviations: np.ndarray, mode_count: int = 0) -> ShapeModes:
    """Learn global shape modes by PCA.

    Args:
        deviations: (shapes, landmarks) complex: aligned shapes minus their mean.
        mode_count: Number of modes, as far as the rank allows; 0 selects as many as explain 98% of the variance.
    """
    vectors = compute_principal_components(to_pairs(deviations), _VARIANCE_FRACTION, mode_count)[: mode_count or None]
    stds = (to_pairs(deviations) @ vectors.T).std(axis=0) + _MIN_STD
    return ShapeModes(vectors, stds, MAX_SIGMA * stds)


def learn_ica_modes(deviations: np.ndarray, mode_count: int = 0) -> ShapeModes:
    """Learn local shape modes by JADE within the PCA subspace (equations 4 and 5), in the order of equation 6.

    Each shape is a mixture of source shapes, and the landmark coordinates are the samples. Strongly non-Gaussian
    sources are near zero at most landmarks, which makes the modes local.

    Args:
        deviations: (shapes, landmarks) complex: aligned shapes minus their mean.
        mode_count: Number of modes, as far as the rank allows; 0 selects as many as for PCA, but at least 12.
    """
    pairs = to_pairs(deviations)
    components = compute_principal_components(pairs, _VARIANCE_FRACTION, mode_count or _MIN_SOURCE_COUNT).astype(float)
    sources = compute_unmixing_matrix(components) @ components
    vectors = (sources / np.linalg.norm(sources, axis=1, keepdims=True)).astype(np.float32)
    weights = pairs @ vectors.T
    widths = np.ptp(weights, axis=0) + _MIN_STD
    order = np.argsort(-compute_relevance(to_points(vectors), widths))[: mode_count or None]
    return ShapeModes(vectors[order], weights.std(axis=0)[order] + _MIN_STD, widths[order] / 2)


def compute_relevance(modes: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Return the (modes,) ordering criterion C = W M O / F of equation 6.

    M is the maximum amplitude at a weight of W / 2, O is the sum of the amplitudes above M / 2, and F is the fraction
    of landmarks with such an amplitude.

    Args:
        modes: (modes, landmarks) complex displacements of unit norm.
        widths: (modes,) W, the range of the training shapes' weights.
    """
    amplitudes = np.abs(modes) * widths[:, None] / 2
    max_amplitudes = amplitudes.max(axis=1)
    in_peak = amplitudes > _MIN_PEAK_FRACTION * max_amplitudes[:, None]
    return widths * max_amplitudes * (amplitudes * in_peak).sum(axis=1) / in_peak.mean(axis=1)
