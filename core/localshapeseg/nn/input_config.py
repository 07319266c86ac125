"""How images are presented to the network."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class InputConfig:
    """The network's input format and the augmentations that are valid for the training set.

    Attributes:
        pixel_mm: Pixel spacing of the input.
        patch_size: Shape of a training patch in pixels: (y, x) for slices, (z, y, x) for volumes.
        neighbor_distance_mm: The slices at this distance on either side are extra input channels; 0 for none.
        allow_rotation_and_flip: Whether structures stay distinguishable under any rotation and mirroring.
        is_hounsfield: Whether intensities are Hounsfield units, and hence comparable between scans.
        augmentation_strength: From 0 to 1. Larger training sets need less.
        orientation_class_pair: The two classes that define a stack's `OrientedBox`, or None.
    """

    pixel_mm: float
    patch_size: tuple[int, ...]
    neighbor_distance_mm: float
    allow_rotation_and_flip: bool
    is_hounsfield: bool
    augmentation_strength: float = 1.0
    orientation_class_pair: tuple[int, int] | None = None

    @property
    def localization_zoom(self) -> int:
        """Downsampling factor of the full-image pass. If an oriented pass follows, field of view matters most."""
        return 2 if self.orientation_class_pair else 1

    def get_neighbor_step(self, slice_mm: float) -> int:
        """Return `neighbor_distance_mm` in slices, at least 1."""
        return max(1, round(self.neighbor_distance_mm / slice_mm))


def standardize_input(images: np.ndarray) -> np.ndarray:
    """Shift and scale normalized intensities to approximately zero mean and unit variance."""
    return (images - np.float32(0.4)) * np.float32(3)
