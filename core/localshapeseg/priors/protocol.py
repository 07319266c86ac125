"""The interface between inference and the shape priors.

A *section* is the domain of one fit: a slice of a stack (2-D) or a whole volume (3-D), cropped around the structures,
with isotropic pixels. Each structure has one level set, in mm and positive inside. It includes the structure's
descendants: the myocardium's level set is the filled epicardium.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ..images.topology import LabelTopology


@dataclass(frozen=True, eq=False)
class FitInput:
    """One localized section.

    Attributes:
        image: (y, x) or (z, y, x) normalized intensities, float32.
        probabilities: (*image.shape, 1 + structures), background first. They come from the network for the learned
            energy, and from template matching for Chan-Vese, where they only initialize the fit.
        is_present: (structures,) bool: which level sets have a contour in this section. At least one is true.
        pixel_mm: Isotropic pixel size.
    """

    image: np.ndarray
    probabilities: np.ndarray
    is_present: np.ndarray
    pixel_mm: float


@dataclass(frozen=True, eq=False)
class ShapeTrainingSample:
    """A section with its reference shape.

    Attributes:
        level_sets: (*image.shape, structures) signed distances in mm, with subpixel accuracy.
        masks: (*image.shape,) signed distances in mm of the user's target masks on this section, by name.
    """

    fit_input: FitInput
    level_sets: np.ndarray
    masks: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class ShapeInstance:
    """A shape that a prior generates.

    Attributes:
        level_sets: (*spatial, structures) signed distances in mm.
        pixel_mm: Isotropic pixel size.
        mask: (*spatial,) level set of the target mask, or None for an appearance model.
    """

    level_sets: np.ndarray
    pixel_mm: float
    mask: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class FitResult:
    """A fitted shape on the section's pixels.

    Attributes:
        level_sets: (*image.shape, structures) in mm; negative everywhere for an absent structure.
        mode_weight_rms: Root mean square of the mode weights, in standard deviations.
        local_fits: By target name, a function that rasterizes that target's fit and mask.
    """

    level_sets: np.ndarray
    mode_weight_rms: float
    local_fits: dict[str, Callable[[], ShapeInstance]] = field(default_factory=dict)


class Prior(Protocol):
    """A trained shape model. Implementations are frozen dataclasses of arrays and plain values."""

    @property
    def structure_count(self) -> int: ...

    @property
    def ndim(self) -> int: ...

    @property
    def mode_counts(self) -> dict[str, int]:
        """The mode count of each family: a target of a level-set prior, or "ica" and "pca" of an appearance model."""

    def create_instance(self, family: str, weights: Sequence[float]) -> ShapeInstance:
        """Displace the mean shape along the first modes of `family` by `weights` standard deviations."""

    def fit(self, fit_inputs: Sequence[FitInput], topology: LabelTopology) -> list[FitResult]:
        """Fit the consecutive slices of one stack, or a single volume. Returns one result for each input."""
