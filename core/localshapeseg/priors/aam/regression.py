"""Training of the search's update matrices, by ridge regression on states with known displacements."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg

from ...options import TrainOptions
from .appearance import CombinedModel, learn_combined_model
from .piecewise_affine import PiecewiseAffineWarp
from .search import PyramidLevel, build_features
from .search_state import POSE_PARAMETER_COUNT, SearchState
from .shape_modes import ShapeModes
from .texture import TextureSampler, normalize_textures
from .texture_augmentation import TextureAugmenter

_TRIAL_COUNT = 2400
_BATCH_SIZE = 32  # trials whose samples fit in the CPU cache
_MAX_INITIAL_OFFSET = 0.55  # in the model frame: about 12 pixels for a heart
# Standard deviation of the initial angle and log scale. Template matching is less accurate than the network.
_INITIAL_ROTATION_STD = {"learned": 0.05, "chan-vese": 0.1}
_RIDGE = 1.5
_ERROR_SCALE_RANGE = (0.7, 1.3)


class CascadeTrainer:
    """Trains the update matrices in sequence, each on the errors that remain after the previous one.

    A trial displaces the model from a slice's reference landmarks by a known error. The slice is treated as a warped
    copy of itself with a randomly drawn shape, so that no update can infer a patient's shape from their texture.

    Args:
        modes: The shape model.
        slices: The (y, x, 1 + structures) channels of each training slice.
        reference: The state that best matches each slice's landmarks.
        deviations: (slices, landmarks) reference landmarks in the model frame, minus the mean shape.
        options: Uses `seed` and `energy`.
    """

    def __init__(
        self,
        modes: ShapeModes,
        slices: Sequence[np.ndarray],
        reference: SearchState,
        deviations: np.ndarray,
        options: TrainOptions,
    ) -> None:
        self._modes, self._slices, self._reference, self._deviations = modes, slices, reference, deviations
        self._rng = rng = np.random.default_rng(options.seed)
        coefficients = rng.standard_normal((_TRIAL_COUNT, len(slices)), np.float32) / len(slices) ** 0.5
        self._target_weights = coefficients @ reference.weights
        log_rotations = rng.normal(0, _INITIAL_ROTATION_STD[options.energy], (_TRIAL_COUNT, 2))
        offsets = rng.uniform(-_MAX_INITIAL_OFFSET, _MAX_INITIAL_OFFSET, (_TRIAL_COUNT, 2))
        self._errors = np.hstack([log_rotations, offsets, -self._target_weights]).astype(np.float32)

    def train_level(self, warp: PiecewiseAffineWarp, iteration_count: int) -> PyramidLevel:
        """Train the appearance model and `iteration_count` update matrices of the next finer level."""
        sampler = TextureSampler(self._slices, self._reference, warp)
        pixels = self._reference.to_pixels(warp.transform_points(self._deviations))
        textures = normalize_textures(sampler.sample_values(pixels, np.arange(len(self._slices))), warp)
        appearance = learn_combined_model(self._reference.weights, textures)
        augmenter = TextureAugmenter(warp, self._rng)
        updates = [self._train_update(warp, sampler, appearance, augmenter) for _ in range(iteration_count)]
        return PyramidLevel(warp, appearance, np.array(updates))

    def _train_update(
        self, warp: PiecewiseAffineWarp, sampler: TextureSampler, appearance: CombinedModel, augmenter: TextureAugmenter
    ) -> np.ndarray:
        slice_indices = self._rng.permutation(_TRIAL_COUNT) % len(self._slices)
        targets = replace(self._reference[slice_indices], weights=self._target_weights)
        trials, feature_batches = targets.apply_steps(self._errors), []
        for batch in (slice(start, start + _BATCH_SIZE) for start in range(0, _TRIAL_COUNT, _BATCH_SIZE)):
            shape_errors = self._modes.compute_deviations(self._errors[batch, POSE_PARAMETER_COUNT:])
            points = warp.transform_points(self._deviations[slice_indices[batch]] + shape_errors)
            augmenter.perturb_points(points)
            values = sampler.sample_values(trials[batch].to_pixels(points), slice_indices[batch])
            augmenter.perturb_values(values)
            texture_weights, residuals = appearance.project_textures(normalize_textures(values, warp))
            feature_batches.append(build_features(residuals, texture_weights, trials[batch]))
        features = np.vstack(feature_batches)
        update = _solve_ridge(features, trials.compute_steps(targets))
        # The remaining errors are scaled at random, because the update is less accurate on some unseen slices.
        factors = self._rng.uniform(*_ERROR_SCALE_RANGE, (_TRIAL_COUNT, 1)).astype(np.float32)
        self._errors = targets.compute_steps(trials.apply_steps(features @ update)) * factors
        return update


def _solve_ridge(features: np.ndarray, steps: np.ndarray) -> np.ndarray:
    gram = features.T @ features
    gram[np.diag_indices_from(gram)] += _RIDGE * len(features)
    return linalg.cho_solve(linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False), features.T @ steps)
