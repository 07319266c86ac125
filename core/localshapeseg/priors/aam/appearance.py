"""The texture model (equation 2), and the combined model of shape and texture (equation 3)."""

from dataclasses import dataclass

import numpy as np

from .arrays import check_shapes
from .pca import compute_principal_components
from .shape_modes import MAX_SIGMA

_TEXTURE_VARIANCE_FRACTION = 0.95
_MAX_TEXTURE_MODES = 24
_SLICES_PER_TEXTURE_MODE = 6  # with many more modes than this allows, they would memorize single slices
_APPEARANCE_VARIANCE_FRACTION = 0.98


@dataclass(frozen=True, eq=False)
class CombinedModel:
    """The variation of textures at one resolution, alone and jointly with the shape.

    Attributes:
        mean_texture: (samples,).
        texture_modes: (texture modes, samples) orthonormal rows: Q_g.
        projection: (shape modes + texture modes, appearance modes): maps their weights to b_a in standard deviations.
        shape_modes: (appearance modes, shape modes): the change of the shape weights per standard deviation of b_a.
    """

    mean_texture: np.ndarray
    texture_modes: np.ndarray
    projection: np.ndarray
    shape_modes: np.ndarray

    def __post_init__(self) -> None:
        (texture_count, sample_count), (mode_count, shape_count) = self.texture_modes.shape, self.shape_modes.shape
        check_shapes(self, mean_texture=(sample_count,), texture_modes=(texture_count, sample_count))
        check_shapes(self, projection=(shape_count + texture_count, mode_count), shape_modes=(mode_count, shape_count))

    def project_textures(self, textures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n, texture modes) weights b_g and the (n, samples) residuals of (n, samples) `textures`."""
        deviations = textures - self.mean_texture
        weights = deviations @ self.texture_modes.T
        return weights, deviations - weights @ self.texture_modes

    def limit_shape_weights(self, shape_weights: np.ndarray, texture_weights: np.ndarray) -> np.ndarray:
        """Return the (n, shape modes) weights after clipping b_a to 3 standard deviations (section 3.3)."""
        sigmas = np.hstack([shape_weights, texture_weights]) @ self.projection
        return shape_weights + (np.clip(sigmas, -MAX_SIGMA, MAX_SIGMA) - sigmas) @ self.shape_modes


def learn_combined_model(shape_weights: np.ndarray, textures: np.ndarray) -> CombinedModel:
    """Learn the texture modes (equation 2) and the appearance modes (equation 3) by PCA.

    Args:
        shape_weights: (slices, shape modes) b_s of the training slices.
        textures: (slices, samples) normalized textures g, sampled in the mean shape.
    """
    mean = textures.mean(axis=0)
    max_count = np.clip(len(textures) // _SLICES_PER_TEXTURE_MODE, 1, _MAX_TEXTURE_MODES)
    texture_modes = compute_principal_components(textures - mean, _TEXTURE_VARIANCE_FRACTION)[:max_count]
    blocks = shape_weights, (textures - mean) @ texture_modes.T
    # Shape and texture have different units, so each block is scaled to half of the total variance.
    scales = np.concatenate([np.full(block.shape[1], np.linalg.norm(block) + 1e-9, np.float32) for block in blocks])
    combined = np.hstack(blocks) / scales
    modes = compute_principal_components(combined, _APPEARANCE_VARIANCE_FRACTION)
    stds = (combined @ modes.T).std(axis=0)[:, None] + 1e-9
    shape_modes = (modes * stds * scales)[:, : shape_weights.shape[1]]
    return CombinedModel(mean, texture_modes, (modes / stds / scales).T, shape_modes)
