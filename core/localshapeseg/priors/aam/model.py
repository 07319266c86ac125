"""The appearance model as a `Prior`, which fits slices with any subset of the structures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...images.topology import LabelTopology
from ..protocol import FitInput, FitResult, ShapeInstance
from .arrays import check_shapes
from .contours import rasterize_level_set
from .shape_modes import ShapeModes
from .submodel import Submodel

_BAND_MM = 12.0
_INSTANCE_SIZE_PX = 128


@dataclass(frozen=True, eq=False)
class AppearanceModel:
    """One active appearance model for each set of structures that occurs in slices.

    Attributes:
        submodels: In order of decreasing structure count. Every structure also has a submodel of its own.
        families: The first submodel's "ica" and "pca" modes, for display. The family used for fitting comes first.
        size_mm: The median RMS radius of the first submodel's training shapes.
    """

    submodels: tuple[Submodel, ...]
    families: dict[str, ShapeModes]
    size_mm: float

    def __post_init__(self) -> None:
        structures = {structure for submodel in self.submodels for structure in submodel.structures}
        if not self.submodels or structures != set(range(self.structure_count)) or not 0 < self.size_mm < np.inf:
            raise ValueError(f"Each of {structures} needs its own submodel, and size_mm {self.size_mm} must be > 0.")
        for modes in self.families.values():
            check_shapes(modes, vectors=(len(modes.vectors), len(self.submodels[0].mean)))

    @property
    def structure_count(self) -> int:
        return sum(len(submodel.structures) == 1 for submodel in self.submodels)

    @property
    def ndim(self) -> int:
        return 2

    @property
    def mode_counts(self) -> dict[str, int]:
        return {family: len(modes.vectors) for family, modes in self.families.items()}

    def create_instance(self, family: str, weights: Sequence[float]) -> ShapeInstance:
        """Evaluate equation 1 with the "ica" or "pca" modes, and rasterize the shape at 128 x 128 pixels."""
        submodel, modes = self.submodels[0], self.families[family]
        deviations = modes.compute_deviations(np.pad(weights, (0, len(modes.stds) - len(weights))) * modes.stds)
        scale = _INSTANCE_SIZE_PX / 3 / float(np.abs(submodel.mean_shape).max())
        landmarks = scale * (submodel.mean_shape + deviations) + _INSTANCE_SIZE_PX / 2 * (1 + 1j)
        pixel_mm = self.size_mm / scale
        return ShapeInstance(self._rasterize([(submodel, landmarks)], (_INSTANCE_SIZE_PX,) * 2, pixel_mm), pixel_mm)

    def fit(self, fit_inputs: Sequence[FitInput], topology: LabelTopology) -> list[FitResult]:
        """Fit each 2-D slice independently, with the largest submodels that cover its structures."""
        return [self._fit_slice(fit_input, topology) for fit_input in fit_inputs]

    def _fit_slice(self, fit_input: FitInput, topology: LabelTopology) -> FitResult:
        shapes, sigmas = [], []
        for submodel in self._select_submodels(fit_input.is_present):
            state = submodel.fit(fit_input, topology)
            shapes.append((submodel, submodel.compute_landmarks(state)[0]))
            sigmas.append(state.weights[0] / submodel.modes.stds)
        weight_rms = float(np.sqrt(np.mean(np.concatenate(sigmas) ** 2)))
        return FitResult(self._rasterize(shapes, fit_input.image.shape, fit_input.pixel_mm), weight_rms)

    def _select_submodels(self, is_present: np.ndarray) -> Iterator[Submodel]:
        """Yield the largest submodels that together outline each present structure exactly once."""
        remaining = set(np.flatnonzero(is_present))
        for submodel in self.submodels:
            if remaining.issuperset(submodel.structures):
                remaining.difference_update(submodel.structures)
                yield submodel

    def _rasterize(self, fits: list[tuple[Submodel, np.ndarray]], size: tuple[int, ...], pixel_mm: float) -> np.ndarray:
        level_sets = np.full((*size, self.structure_count), -_BAND_MM, np.float32)
        for submodel, landmarks in fits:
            for index, outline in zip(submodel.structures, submodel.outlines, strict=True):
                level_sets[..., index] = pixel_mm * rasterize_level_set(landmarks[outline], size, _BAND_MM / pixel_mm)
        return level_sets
