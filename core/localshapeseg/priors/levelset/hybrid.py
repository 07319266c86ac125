"""The hybrid level set: the local fits are blended (equation 10), then evolved jointly (equations 11 and 12)."""

from collections.abc import Sequence

import numpy as np

from .evolution import FitContext, ShapeEvaluation, evolve_shape
from .heaviside import compute_mask_weight, compute_mask_weight_derivative
from .local_prior import LocalPriorFit
from .regular_grid import RegularGrid
from .similarity_transform import SimilarityTransform

_WIDTHS = (0.2, 0.17)  # half-widths of the narrow band at each step, as fractions of band_mm
_MASK_FALLOFF = 0.25  # fraction of band_mm; a local fit is only valid within its mask, so rho falls faster than g
_BACKGROUND_WEIGHT = 1e-3  # dominates where every rho is zero


class _ResampledFit:
    """A local fit on the hybrid's grid. `scale` converts its distances to the hybrid's."""

    def __init__(self, fit: LocalPriorFit, pixels: np.ndarray, hybrid_scale: float) -> None:
        self.fit, self.interpolator = fit, fit.create_interpolator(pixels)
        self.scale = np.float32(fit.pose.scale / hybrid_scale)
        self.fields = self.interpolator(fit.prior.compute_fields(fit.weights))


class HybridLevelSet:
    """A parametric shape whose parameters are the weights A of each target in order, followed by every log lambda.

    Args:
        fits: The local fits, which equation 10 blends with lambda = 1 / N.
        grid: The grid of the hybrid level set, in mm.
        pose: Initial transform P from `grid` to the section's pixel indices.
    """

    def __init__(self, fits: Sequence[LocalPriorFit], grid: RegularGrid, pose: SimilarityTransform) -> None:
        self.grid, self.pose, self.band_mm = grid, pose, fits[0].prior.band_mm
        pixels = pose(grid.points)
        self._targets = [_ResampledFit(fit, pixels, pose.scale) for fit in fits]
        self._splits = np.cumsum([fit.prior.mode_count for fit in fits])
        masks = [target.fields[:, -1] for target in self._targets]
        blend_weights = self._compute_blend_weights(masks, np.zeros(len(fits)))[0]
        terms = (w[:, None] * t.fields[:, :-1] * t.scale for w, t in zip(blend_weights, self._targets, strict=True))
        self._initial_level_sets = sum(terms, -self.band_mm * (1 - blend_weights.sum(axis=0))[:, None])

    def _compute_blend_weights(self, masks: list[np.ndarray], log_lambdas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return lambda * rho and lambda, both (targets, nodes) and divided by the denominator of equation 12."""
        lambdas = (np.exp(log_lambdas) / len(masks)).astype(np.float32)[:, None]
        rho = compute_mask_weight(np.array(masks), _MASK_FALLOFF * self.band_mm)
        normalized_lambdas = lambdas / ((lambdas * rho).sum(axis=0) + np.float32(_BACKGROUND_WEIGHT))
        return normalized_lambdas * rho, normalized_lambdas

    def evaluate(self, parameters: np.ndarray) -> ShapeEvaluation:
        """Evaluate equations 11 and 12 for (sum of mode counts + targets,) `parameters`."""
        *mode_weights, log_lambdas = np.split(parameters, self._splits)
        deviations = [
            target.interpolator(target.fit.prior.compute_deviation(a)) if a.any() else np.zeros_like(target.fields)
            for target, a in zip(self._targets, mode_weights, strict=True)
        ]
        masks = [target.fields[:, -1] + delta[:, -1] for target, delta in zip(self._targets, deviations, strict=True)]
        blend_weights, normalized_lambdas = self._compute_blend_weights(masks, log_lambdas)
        blended = np.zeros_like(self._initial_level_sets)
        for target, weight, deviation in zip(self._targets, blend_weights, deviations, strict=True):
            blended += (weight * target.scale)[:, None] * deviation[:, :-1]

        def compute_jacobian(all_nodes: np.ndarray, all_channels: np.ndarray) -> np.ndarray:
            jacobian = np.zeros((len(all_nodes), len(parameters)), np.float32)
            for index, target in enumerate(self._targets):
                rows = np.flatnonzero(blend_weights[index].take(all_nodes))
                nodes, channels, modes = all_nodes[rows], all_channels[rows], target.fit.prior.modes_mm
                weight, sample = blend_weights[index, nodes], target.interpolator.sample_channels
                residual = deviations[index][nodes, channels] * target.scale - blended[nodes, channels]
                d_modes = (weight * target.scale)[:, None] * sample(modes, channels, nodes)
                if residual.any():
                    d_rho = compute_mask_weight_derivative(masks[index][nodes], _MASK_FALLOFF * self.band_mm)
                    d_mask = normalized_lambdas[index, nodes] * d_rho * residual
                    d_modes += d_mask[:, None] * sample(modes, np.full_like(channels, modes.shape[1] - 1), nodes)
                jacobian[rows, self._splits[index] - modes.shape[2] : self._splits[index]] = d_modes
                jacobian[rows, self._splits[-1] + index] = weight * residual
            return jacobian

        return ShapeEvaluation(self._initial_level_sets + blended, np.max(masks, axis=0) >= 0, compute_jacobian)

    def fit(self, context: FitContext) -> tuple[np.ndarray, SimilarityTransform]:
        """Evolve P, A and lambda (section 5.2). Returns the (nodes, structures) level sets in mm and the final P."""
        # The Gaussian prior applies to alpha + A, the local fit's weights plus the hybrid's increment.
        increments = [target.fit.prior_mean - target.fit.weights for target in self._targets]
        prior_mean = np.concatenate([*increments, np.zeros(len(increments))])
        parameters, pose = evolve_shape(self, np.zeros_like(prior_mean), prior_mean, self.pose, context, _WIDTHS)
        return self.evaluate(parameters).level_sets, pose
