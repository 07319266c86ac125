"""The input of patch sampling."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """One labeled phase of one scan, along the working axes.

    Attributes:
        image: (z, y, x) normalized intensities, mostly in [0, 1].
        class_map: (z, y, x) uint8 class indices.
        spacing: (3,) in mm.
        is_labeled: (z,) bool: whether each slice's labels are complete.
        weight: Sampling weight, relative to the other samples.
        end_distances_mm: (z,) distance of each slice from the nearer end of the structures, or None if unknown.
    """

    image: np.ndarray
    class_map: np.ndarray
    spacing: np.ndarray
    is_labeled: np.ndarray
    weight: float = 1.0
    end_distances_mm: np.ndarray | None = None
