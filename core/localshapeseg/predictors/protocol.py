"""The interface between inference and the source of class probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..parallel import ParallelMap
from .test_time_augmentation import Orienter, Roi


@dataclass(frozen=True, eq=False)
class Prediction:
    """A predictor's output within a region of interest.

    Attributes:
        probabilities: (z, y, x, 1 + structures), background first.
        end_distances_mm: (z,) each slice's estimated distance from the nearer end of the structures, if learned.
    """

    probabilities: np.ndarray
    end_distances_mm: np.ndarray | None = None


class Predictor(Protocol):
    """Images are (z, y, x) normalized intensities in the working space, with slices `slice_mm` apart."""

    @property
    def ndim(self) -> int: ...

    @property
    def class_count(self) -> int: ...

    @property
    def is_probabilistic(self) -> bool:
        """Whether the probabilities express uncertainty. If not, they only mark the approximate location."""

    @property
    def orienter(self) -> Orienter | None:
        """Set if the predictor is most accurate in a canonical in-plane orientation."""

    def predict_full_image(
        self, image: np.ndarray, slice_mm: float, slice_indices: Sequence[int], parallel_map: ParallelMap
    ) -> np.ndarray:
        """Return approximate probabilities over the field of view, in `slice_indices` or in all of a volume."""

    def predict_roi(
        self, image: np.ndarray, slice_mm: float, roi: Roi, tta_indices: slice, parallel_map: ParallelMap
    ) -> Prediction:
        """Predict within `roi`, averaged over the test-time augmentations that `tta_indices` selects of 4 or more."""
