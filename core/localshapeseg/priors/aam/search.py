"""The coarse-to-fine AAM search of Cootes et al.: each step is the texture residual times a learned matrix.

As in the "shape AAM" of Cootes and Kittipanya-ngam (BMVC 2002), a step updates the pose and the shape. The texture
weights follow by projection, and the combined model limits both together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .appearance import CombinedModel
from .arrays import check_shapes
from .piecewise_affine import PiecewiseAffineWarp
from .search_state import POSE_PARAMETER_COUNT, SearchState
from .shape_modes import ShapeModes
from .texture import TextureSampler, normalize_textures

_SHAPE_FEATURE_SCALE = 20.0  # shape weights are small, so the ridge penalty would otherwise suppress them


@dataclass(frozen=True, eq=False)
class PyramidLevel:
    """The appearance model and the search's update matrices at one resolution.

    Attributes:
        updates: (iterations, samples + texture modes + shape modes, 4 + shape modes): from features to a step.
    """

    warp: PiecewiseAffineWarp
    appearance: CombinedModel
    updates: np.ndarray

    def __post_init__(self) -> None:
        sample_count, mode_count = len(self.warp.channels), self.appearance.shape_modes.shape[1]
        feature_count = sample_count + len(self.appearance.projection)
        check_shapes(self.appearance, mean_texture=(sample_count,))
        check_shapes(self, updates=(len(self.updates), feature_count, POSE_PARAMETER_COUNT + mode_count))


def build_features(residuals: np.ndarray, texture_weights: np.ndarray, states: SearchState) -> np.ndarray:
    """Return the inputs of an update matrix. The weights among them let it shrink an uncertain shape to the mean."""
    return np.hstack([residuals, texture_weights, _SHAPE_FEATURE_SCALE * states.weights])


def run_search(
    modes: ShapeModes, levels: Sequence[PyramidLevel], channels: np.ndarray, states: SearchState
) -> tuple[SearchState, np.ndarray]:
    """Apply every update matrix once to each state.

    Args:
        modes: The shape model.
        levels: From coarse to fine.
        channels: (y, x, 1 + structures) intensities and probabilities of one slice.
        states: Initial states. All must lie near the first, around which the slice is cropped.

    Returns:
        The final states, and their (states,) mean squared texture residuals before the last step.
    """
    slice_indices = np.zeros(len(states.rotation), int)
    for level in levels:
        sampler = TextureSampler([channels], states[:1], level.warp)
        for update in level.updates:
            pixels = states.to_pixels(level.warp.transform_points(modes.compute_deviations(states.weights)))
            textures = normalize_textures(sampler.sample_values(pixels, slice_indices), level.warp)
            texture_weights, residuals = level.appearance.project_textures(textures)
            states = states.apply_steps(build_features(residuals, texture_weights, states) @ update)
            weights = level.appearance.limit_shape_weights(states.weights, texture_weights)
            states = replace(states, weights=modes.clip_weights(weights))
    return states, np.mean(residuals**2, axis=1)
