"""One active appearance model, for the slices that contain a given set of structures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...images.interpolation import LinearInterpolator
from ...images.topology import LabelTopology
from ..protocol import FitInput
from .arrays import check_indices, check_shapes, to_points
from .contours import compute_polygon_distances, create_square_grid
from .search import PyramidLevel, run_search
from .search_state import SearchState
from .shape_modes import ShapeModes

_ROTATIONS = np.exp(2j * np.pi * np.arange(36) / 36)
_SILHOUETTE_SPACING = 0.15  # in the model frame
_MIN_INITIAL_SIZE_PX = 1.0


@dataclass(frozen=True, eq=False)
class Submodel:
    """The shape model, texture model and search for one set of structures.

    Attributes:
        structures: Indices of the level sets that it outlines.
        outlines: For each of them, the indices of its landmarks in contour order.
        mean: (2 landmarks,) the mean shape, of size 1.
        levels: From coarse to fine.
    """

    structures: tuple[int, ...]
    outlines: tuple[np.ndarray, ...]
    mean: np.ndarray
    modes: ShapeModes
    levels: tuple[PyramidLevel, ...]

    def __post_init__(self) -> None:
        landmark_count, mode_count = len(self.mean_shape), len(self.modes.vectors)
        check_shapes(self, mean=self.modes.vectors.shape[1:])
        if not self.levels or not 0 < len(self.structures) == len(self.outlines):
            raise ValueError(f"A submodel needs levels, and one outline for each of its structures {self.structures}.")
        for outline in self.outlines:
            check_indices(outline, landmark_count, "outlines")
            if outline.ndim != 1 or not 3 <= len(outline) <= landmark_count:
                raise ValueError(f"An outline must have 3 to {landmark_count} indices, got shape {outline.shape}.")
        for level in self.levels:
            check_indices(level.warp.channels, 1 + len(self.structures), "channels")
            if (level.warp.landmark_count, level.appearance.shape_modes.shape[1]) != (landmark_count, mode_count):
                raise ValueError(f"levels must have the submodel's {landmark_count} landmarks and {mode_count} modes.")

    @property
    def mean_shape(self) -> np.ndarray:
        return to_points(self.mean)

    def fit(self, fit_input: FitInput, topology: LabelTopology, states: SearchState | None = None) -> SearchState:
        """Search from each initial state, and return the one final state with the smallest texture residual.

        Args:
            fit_input: A 2-D slice.
            topology: Which classes each level set contains.
            states: Initial states. By default, one for each handedness is estimated from the probabilities.
        """
        channels = build_channels(fit_input, topology, self.structures)
        states, residuals = run_search(self.modes, self.levels, channels, states or self._initialize(channels[..., 1:]))
        return states[np.atleast_1d(residuals.argmin())]

    def compute_landmarks(self, states: SearchState) -> np.ndarray:
        """Return the (states, landmarks) pixels of equation 1's shapes."""
        return states.to_pixels(self.mean_shape + self.modes.compute_deviations(states.weights))

    def create_mean_states(self, rotation: np.ndarray, translation: np.ndarray, is_mirrored: np.ndarray) -> SearchState:
        """Create states with the mean shape, in the given (states,) poses."""
        weights = np.zeros((len(rotation), len(self.modes.vectors)), np.float32)
        return SearchState(rotation, translation, is_mirrored, weights)

    def _initialize(self, probabilities: np.ndarray) -> SearchState:
        """Match the mean shape to the centroid and area of `probabilities`, at the best rotation of each handedness."""
        points, is_inside = self._silhouette
        union = np.max(np.moveaxis(probabilities, -1, 0).copy(), axis=0)
        union = union * (union >= union.max() / 2) + 1e-9
        height, width = union.shape
        centroid = (union.sum(axis=0) @ np.arange(width) + 1j * union.sum(axis=1) @ np.arange(height)) / union.sum()
        size = max(np.sqrt(union.sum() / union.max() / len(points)) / _SILHOUETTE_SPACING, _MIN_INITIAL_SIZE_PX)
        is_mirrored, rotations = np.repeat([False, True], len(_ROTATIONS)), size * np.tile(_ROTATIONS, 2)
        translations = np.where(is_mirrored, centroid.conjugate(), centroid) - rotations * points.mean()
        candidates = self.create_mean_states(rotations, translations, is_mirrored)
        pixels = candidates.to_pixels(points).ravel()
        values = LinearInterpolator(np.array([pixels.imag, pixels.real]).T, union.shape)(probabilities)
        squared_errors = ((values.reshape(2, len(_ROTATIONS), -1) - is_inside.ravel()) ** 2).sum(axis=2)
        return candidates[squared_errors.argmin(axis=1) + np.array([0, len(_ROTATIONS)])]

    @cached_property
    def _silhouette(self) -> tuple[np.ndarray, np.ndarray]:
        """The grid points within the mean shape, and (points, structures) whether each outline contains them."""
        mean = self.mean_shape
        nodes = create_square_grid(np.abs(mean).max(), _SILHOUETTE_SPACING)
        is_inside = np.transpose([compute_polygon_distances(mean[outline], nodes) > 0 for outline in self.outlines])
        return nodes[is_inside.any(axis=1)], is_inside[is_inside.any(axis=1)]


def build_channels(fit_input: FitInput, topology: LabelTopology, structures: tuple[int, ...]) -> np.ndarray:
    """Return (y, x, 1 + structures): the intensities, then the probability of lying inside each level set."""
    return np.dstack([fit_input.image, fit_input.probabilities @ topology.membership[:, structures].astype(np.float32)])
