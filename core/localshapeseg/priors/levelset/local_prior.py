"""One target's eigenshapes and eigenmasks (equations 2 to 4), and its local fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...images.interpolation import LinearInterpolator
from .evolution import FitContext, ShapeEvaluation, evolve_shape
from .heaviside import compute_mask_weight
from .initialization import Moments
from .regular_grid import RegularGrid
from .similarity_transform import SimilarityTransform
from .weighted_pca import compute_weighted_pca

_WIDTHS = (0.5, 0.35, 0.25, 0.2)  # half-widths of the narrow band at each step, as fractions of band_mm
_WARM_START_WIDTHS = (0.4, 0.22)
_MASK_FALLOFF = 0.67  # fraction of band_mm outside the mask at which the weight g reaches 0
_QUANTIZATION_LEVELS = 256  # per band_mm; quantized modes compress well in the model file


@dataclass(frozen=True, eq=False)
class LocalPrior:
    """The shape prior of one target. Its channels are the structures' level sets, followed by the mask's.

    Attributes:
        structures: Indices of the structures that lie entirely within the mask.
        mean: (nodes, channels) int16, in units of `band_mm / 256`.
        modes: (nodes, channels, modes) in the same units, each scaled to one standard deviation.
    """

    name: str
    structures: tuple[int, ...]
    grid: RegularGrid
    band_mm: float
    mean: np.ndarray
    modes: np.ndarray

    def __post_init__(self) -> None:
        if self.modes.ndim != 3 or self.mean.shape != self.modes.shape[:2] or len(self.mean) != self.grid.node_count:
            raise ValueError(f"mean {self.mean.shape} and modes {self.modes.shape} must match grid {self.grid.shape}.")
        if not self.band_mm > 0 or not all(0 <= index < self.mean.shape[1] - 1 for index in self.structures):
            raise ValueError(f"band_mm {self.band_mm} must be > 0, and structures {self.structures} must index mean.")

    @property
    def mode_count(self) -> int:
        return self.modes.shape[2]

    @cached_property
    def modes_mm(self) -> np.ndarray:
        return self.modes * np.float32(self.band_mm / _QUANTIZATION_LEVELS)

    @cached_property
    def _mean_mm(self) -> np.ndarray:
        return self.mean * np.float32(self.band_mm / _QUANTIZATION_LEVELS)

    @cached_property
    def moments(self) -> Moments:
        return Moments.from_level_sets(self.grid, self._mean_mm[:, :-1])

    def compute_deviation(self, weights: np.ndarray) -> np.ndarray:
        """Return the (nodes, channels) sum of the modes in mm, for (modes,) `weights` in standard deviations."""
        return (self.modes_mm.reshape(self.mean.size, -1) @ weights.astype(np.float32)).reshape(self.mean.shape)

    def compute_fields(self, weights: np.ndarray) -> np.ndarray:
        """Return the (nodes, channels) level sets in mm of shape (equation 3) and mask (4), which share `weights`."""
        return self._mean_mm + self.compute_deviation(weights)

    def evaluate(self, parameters: np.ndarray) -> ShapeEvaluation:
        fields = self.compute_fields(parameters)
        jacobian = self.modes_mm.reshape(self.mean.size, -1)
        return ShapeEvaluation(
            np.ascontiguousarray(fields[:, :-1]),
            fields[:, -1] >= 0,
            lambda nodes, channels: jacobian.take(nodes * fields.shape[1] + channels, axis=0),
        )

    def fit(
        self, pose: SimilarityTransform, prior_mean: np.ndarray, context: FitContext, is_warm_start: bool = False
    ) -> "LocalPriorFit":
        """Fit the mode weights and the pose to the image within the mask (section 4).

        Args:
            pose: Initial transform from atlas mm to the section's pixel indices.
            prior_mean: (modes,) initial weights and mean of their Gaussian prior, in standard deviations.
            context: The section's region terms.
            is_warm_start: `pose` is already near the optimum, so two steps are taken instead of four.
        """
        widths = _WARM_START_WIDTHS if is_warm_start else _WIDTHS
        return LocalPriorFit(self, *evolve_shape(self, prior_mean, prior_mean, pose, context, widths), prior_mean)


@dataclass(frozen=True, eq=False)
class LocalPriorFit:
    """A target's fitted `weights` (alpha) and `pose` (p_T, from atlas mm to pixel indices)."""

    prior: LocalPrior
    weights: np.ndarray
    pose: SimilarityTransform
    prior_mean: np.ndarray

    def create_interpolator(self, pixels: np.ndarray) -> LinearInterpolator:
        """Create an interpolator of arrays on `prior.grid` at the section's (n, ndim) `pixels`."""
        return self.prior.grid.create_interpolator(self.pose.inverse(pixels))


@dataclass(frozen=True, eq=False)
class TargetMask:
    """The aligned masks of one target.

    Attributes:
        structures: Indices of the structures that lie entirely within the mask.
        is_used: (samples,) bool: which training samples have this target.
        distances: (used samples, atlas nodes) signed distances in mm.
    """

    name: str
    structures: tuple[int, ...]
    is_used: np.ndarray
    distances: np.ndarray


def learn_local_prior(
    mask: TargetMask, atlas: RegularGrid, band_mm: float, shapes: np.ndarray, is_present: np.ndarray, mode_count: int
) -> LocalPrior:
    """Learn a target's eigenshapes and eigenmasks by weighted PCA of the extended variability matrix (equation 2).

    Args:
        mask: The target's aligned masks.
        atlas: The grid of `shapes` and `mask`. The result is cropped to the masks' neighborhood.
        band_mm: Distances are clipped to this magnitude.
        shapes: (samples, atlas nodes, structures) aligned signed distances in mm.
        is_present: (samples, structures) bool. An absent structure is missing data, not a shape of size zero.
        mode_count: Maximum number of modes.
    """
    shapes, is_present = shapes[mask.is_used], is_present[mask.is_used]
    points = atlas.points[(mask.distances > -0.7 * band_mm).any(axis=0)]
    low, high = points.min(axis=0), points.max(axis=0)
    in_box = ((atlas.points >= low) & (atlas.points <= high)).all(axis=1)
    fields = np.clip(np.concatenate([shapes[:, in_box], mask.distances[:, in_box, None]], axis=2), -band_mm, band_mm)
    valid = np.column_stack([is_present, np.ones(len(is_present))]).astype(np.float32)[:, None]
    mean = np.where(valid.any(axis=0), (fields * valid).sum(axis=0) / np.maximum(valid.sum(axis=0), 1), -band_mm)
    weights = valid * compute_mask_weight(fields[..., -1:], _MASK_FALLOFF * band_mm)
    weights[..., -1] = 1
    deviations = np.where(np.abs(fields - mean) > 1e-4 * band_mm, fields - mean, 0)
    modes = compute_weighted_pca(deviations.reshape(len(shapes), -1), weights.reshape(len(shapes), -1), mode_count)
    mean, modes = (np.rint(field * (_QUANTIZATION_LEVELS / band_mm)).astype(np.int16) for field in (mean, modes))
    grid = RegularGrid.from_bounds(low, high, atlas.spacing_mm)
    return LocalPrior(mask.name, mask.structures, grid, band_mm, mean, modes.reshape(*mean.shape, modes.shape[1]))
