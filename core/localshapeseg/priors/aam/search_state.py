"""The pose and the shape weights of a model in a slice."""

from dataclasses import dataclass
from typing import Self

import numpy as np

POSE_PARAMETER_COUNT = 4


@dataclass(frozen=True, eq=False)
class SearchState:
    """A batch of search states. The model-frame point z lies at pixel `rotation * z + translation`.

    Attributes:
        rotation: (states,) complex, whose modulus is the scale.
        translation: (states,) complex, in pixels.
        is_mirrored: (states,) bool: whether the resulting pixel is conjugated.
        weights: (states, shape modes) b_s.
    """

    rotation: np.ndarray
    translation: np.ndarray
    is_mirrored: np.ndarray
    weights: np.ndarray

    def __getitem__(self, index: np.ndarray | slice) -> Self:
        return type(self)(self.rotation[index], self.translation[index], self.is_mirrored[index], self.weights[index])

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        """Transform (n,) or (states, n) model-frame `points` to (states, n) pixels."""
        pixels = self.rotation.astype(np.complex64)[:, None] * points + self.translation.astype(np.complex64)[:, None]
        return np.conjugate(pixels, out=pixels, where=self.is_mirrored[:, None])

    def apply_steps(self, steps: np.ndarray) -> Self:
        """Return the states after (states, 4 + modes) `steps`: log scale, angle, model-frame x and y, then weights."""
        log_rotation, offset = (np.clip(steps[:, :POSE_PARAMETER_COUNT], -1, 1).astype(float).view(complex)).T
        rotation, translation = self.rotation * np.exp(log_rotation), self.translation + self.rotation * offset
        return type(self)(rotation, translation, self.is_mirrored, self.weights + steps[:, POSE_PARAMETER_COUNT:])

    def compute_steps(self, target: Self) -> np.ndarray:
        """Return the steps for which `apply_steps` gives `target`."""
        log_rotation = np.log(target.rotation / self.rotation)
        offset = (target.translation - self.translation) / self.rotation
        pose_steps = [log_rotation.real, log_rotation.imag, offset.real, offset.imag]
        return np.column_stack([*pose_steps, target.weights - self.weights]).astype(np.float32)
