"""The trained level-set prior, and its fit to a stack of slices or a volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...images.bounding_box import BoundingBox
from ...images.interpolation import get_grid_indices
from ...images.topology import LabelTopology
from ..protocol import FitInput, FitResult, ShapeInstance
from .evolution import FitContext
from .hybrid import HybridLevelSet
from .initialization import Moments, ShapeTemplate
from .local_prior import LocalPrior, LocalPriorFit
from .region_terms import REGION_TERMS
from .regular_grid import RegularGrid
from .similarity_transform import SimilarityTransform

_SLICE_COUPLING = 0.5  # the prior mean of a slice's mode weights, as a fraction of its neighbor's fitted weights


@dataclass(frozen=True, eq=False)
class LevelSetPrior:
    """Localized shape priors. With one target whose mask covers the atlas, it is the global PCA baseline.

    Attributes:
        mean: (atlas nodes, structures) mean level sets in mm.
        local_priors: One for each target.
        allow_rotation_and_flip: Whether the initial pose is searched over in-plane rotations and reflections.
        energy: The key of the region terms in `REGION_TERMS`.
    """

    atlas: RegularGrid
    mean: np.ndarray
    local_priors: tuple[LocalPrior, ...]
    allow_rotation_and_flip: bool
    energy: str

    def __post_init__(self) -> None:
        if self.energy not in REGION_TERMS:
            raise ValueError(f"energy must be one of {list(REGION_TERMS)}, got {self.energy!r}.")
        if self.mean.ndim != 2 or len(self.mean) != self.atlas.node_count or not np.isfinite(self.mean).all():
            raise ValueError(f"mean must be finite with shape ({self.atlas.node_count}, n), got {self.mean.shape}.")
        if (counts := {prior.mean.shape[1] for prior in self.local_priors}) != {self.structure_count + 1}:
            raise ValueError(f"local_priors must have {self.structure_count + 1} channels, got {counts}.")

    @property
    def structure_count(self) -> int:
        return self.mean.shape[1]

    @property
    def ndim(self) -> int:
        return self.atlas.ndim

    @property
    def mode_counts(self) -> dict[str, int]:
        return {prior.name: prior.mode_count for prior in self.local_priors}

    @cached_property
    def template(self) -> ShapeTemplate:
        return ShapeTemplate(self.atlas, self.mean.astype(np.float32), self.allow_rotation_and_flip)

    def create_instance(self, family: str, weights: Sequence[float]) -> ShapeInstance:
        """Evaluate equations 3 and 4 for the target `family` on the atlas. Far from its mask, the mean is used."""
        prior, atlas = self.local_priors[list(self.mode_counts).index(family)], self.atlas
        padded_weights = np.pad(np.array(weights, float), (0, prior.mode_count - len(weights)))
        fields = prior.grid.create_interpolator(atlas.points)(prior.compute_fields(padded_weights))
        level_sets = np.where(fields[:, -1:] > -prior.band_mm / 2, fields[:, :-1], self.mean)
        return ShapeInstance(level_sets.reshape(*atlas.shape, -1), atlas.spacing_mm, fields[:, -1].reshape(atlas.shape))

    def fit(self, fit_inputs: Sequence[FitInput], topology: LabelTopology) -> list[FitResult]:
        """Fit each target (section 4), then the hybrid level set (section 5).

        In a stack, all slices share one initial rotation. The slice with the largest area is the most reliable and is
        fitted first; each further slice takes the prior mean of its mode weights from its fitted neighbor.

        Args:
            fit_inputs: The consecutive slices of one stack, or a single volume.
            topology: Which classes each level set contains.

        Returns:
            One result for each input.
        """
        regions = [fit_input.probabilities @ topology.membership.astype(np.float32) for fit_input in fit_inputs]
        moments = [Moments.from_regions(region) for region in regions]
        rotation = self.template.find_best_rotation(regions, moments, np.array([f.is_present for f in fit_inputs]))
        first_index = int(np.argmax([slice_moments.sizes.sum() for slice_moments in moments]))
        fits: dict[int, list[LocalPriorFit]] = {}
        results = {}
        for index in (*range(first_index, len(fit_inputs)), *range(first_index - 1, -1, -1)):
            fit_input = fit_inputs[index]
            terms = REGION_TERMS[self.energy](fit_input, topology)
            context = FitContext(terms, fit_input.image.shape, fit_input.is_present)
            neighbor_fits = fits.get(index - int(np.sign(index - first_index)), [])
            pose = self.template.moments.estimate_pose(moments[index], fit_input.is_present, rotation)
            fits[index] = self._fit_targets(context, moments[index], rotation, neighbor_fits)
            results[index] = self._fit_hybrid(fits[index], context, pose.scale, regions[index], fit_input.pixel_mm)
        return [results[index] for index in range(len(fit_inputs))]

    def _fit_targets(
        self, context: FitContext, moments: Moments, rotation: np.ndarray, neighbor_fits: list[LocalPriorFit]
    ) -> list[LocalPriorFit]:
        prior_means = {fit.prior.name: _SLICE_COUPLING * fit.weights for fit in neighbor_fits}
        fits = []
        for prior in self.local_priors:
            is_used = context.is_present & [index in prior.structures for index in range(self.structure_count)]
            if not prior.structures:
                pose = self.template.moments.estimate_pose(moments, context.is_present, rotation)
            elif is_used.any():
                pose = prior.moments.estimate_pose(moments, is_used, rotation)
            else:
                continue
            # The rotation of a volume is not initialized, so it is never a warm start.
            is_warm_start = self.energy == "learned" and bool(prior.structures) and self.ndim == 2
            prior_mean = prior_means.get(prior.name, np.zeros(prior.mode_count))
            fits.append(prior.fit(pose, prior_mean, context, is_warm_start))
        return fits

    def _fit_hybrid(
        self, fits: list[LocalPriorFit], context: FitContext, scale: float, regions: np.ndarray, pixel_mm: float
    ) -> FitResult:
        """Evolve the hybrid on a grid around `regions`, and rasterize it. `scale` is in pixels per atlas mm."""
        band_mm = self.local_priors[0].band_mm
        foreground = regions @ context.is_present.astype(np.float32)
        box = BoundingBox.from_mask(foreground >= foreground.max() / 3, int(band_mm / pixel_mm))
        low, high = box.start, box.stop - 1
        initial_pose = SimilarityTransform(np.eye(self.ndim) * scale, (low + high) / 2)
        half_extent = (high - low) / 2 / scale
        grid = RegularGrid.from_bounds(-half_extent, half_extent, max(self.atlas.spacing_mm, 1 / scale))
        hybrid, pose = HybridLevelSet(fits, grid, initial_pose).fit(context)

        level_sets = np.full((*context.image_shape, self.structure_count), -band_mm, np.float32)
        pixels = get_grid_indices(box.shape) + low.astype(np.float32)
        values = grid.create_interpolator(pose.inverse(pixels))(hybrid) * np.float32(pose.scale * pixel_mm)
        level_sets[box] = values.reshape(*box.shape, -1)
        level_sets[..., ~context.is_present] = -band_mm
        weights = np.concatenate([fit.weights for fit in fits])
        weight_rms = float(np.sqrt(np.square(weights).sum() / max(len(weights), 1)))
        section = context.image_shape, context.is_present, pixel_mm
        return FitResult(level_sets, weight_rms, {fit.prior.name: partial(_rasterize, fit, *section) for fit in fits})


def _rasterize(fit: LocalPriorFit, shape: tuple[int, ...], is_present: np.ndarray, pixel_mm: float) -> ShapeInstance:
    fields = fit.create_interpolator(get_grid_indices(shape))(fit.prior.compute_fields(fit.weights))
    fields = fields.reshape(*shape, -1) * np.float32(fit.pose.scale * pixel_mm)
    return ShapeInstance(np.where(is_present, fields[..., :-1], -fit.prior.band_mm), pixel_mm, fields[..., -1])
