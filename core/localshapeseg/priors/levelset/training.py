"""Training of a level-set prior: align the samples, create their target masks, and learn each target's modes."""

from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from ...images.topology import LabelTopology
from ...options import TrainOptions
from ...progress import NO_PROGRESS, Progress
from ..protocol import ShapeTrainingSample
from .alignment import align_shapes, resample_to_atlas
from .initialization import Moments, ShapeTemplate
from .local_prior import TargetMask, learn_local_prior
from .regular_grid import RegularGrid
from .shape_prior import LevelSetPrior
from .similarity_transform import SimilarityTransform

type _Samples = Sequence[ShapeTrainingSample]
type _Poses = list[SimilarityTransform]

_BAND_PIXELS = 8
_MODES_PER_TARGET = 12
_MAX_ATLAS_NODES = {2: 72**2, 3: 46**3}
_MAX_ALIGNMENT_NODES = {2: 36**2, 3: 26**3}
_MAX_MODE_VALUES = 24e6  # over all targets; keeps a model of many structures within the file size limit


def learn_level_set_prior(
    stacks: Sequence[_Samples],
    topology: LabelTopology,
    names: Sequence[str],
    options: TrainOptions,
    allow_rotation_and_flip: bool,
    progress: Progress = NO_PROGRESS,
) -> LevelSetPrior:
    """Align the training shapes (equation 1) and learn the modes of each target (equation 2).

    Args:
        stacks: For each scan, its labeled slices or its one volume. All have the same pixel size.
        topology: Each outermost structure is a target, unless the samples have their own masks.
        names: The structures' names, from which the targets are named.
        options: Uses `method`, `energy`, `modes` (per target) and `dilate` (the masks' margin in mm).
        allow_rotation_and_flip: Whether stacks may have any in-plane rotation and reflection.
        progress: Receives the completed fraction.

    Raises:
        InputError: The mean of a target's aligned masks is empty.
    """
    samples = [sample for stack in stacks for sample in stack]
    is_present = np.array([sample.fit_input.is_present for sample in samples])
    pixel_mm, ndim = samples[0].fit_input.pixel_mm, samples[0].fit_input.image.ndim
    band_mm, roots = _BAND_PIXELS * pixel_mm, topology.get_children(-1)
    mode_count = options.modes or _MODES_PER_TARGET * (len(roots) if options.method == "global" else 1)

    progress(0, "Aligning shapes")
    poses = _estimate_poses(stacks, is_present, allow_rotation_and_flip)
    values_per_node = (len(names) + 1) * (mode_count + 1) * max(len(roots) / 3, 1)
    node_count = min(_MAX_ATLAS_NODES[ndim], _MAX_MODE_VALUES / values_per_node)
    atlas = _create_grid(samples, poses, options.dilate + 0.8 * band_mm, node_count, 1.3 * pixel_mm)
    shapes = _resample_shapes(samples, poses, atlas)
    mean = _compute_mean_shape(shapes, is_present, band_mm)

    if options.method == "global":
        distances = np.full(shapes.shape[:2], band_mm, np.float32)
        masks = [TargetMask("whole shape", (), np.ones(len(samples), bool), distances)]
    elif not (masks := _align_user_masks(samples, poses, atlas, mean)):
        for root in roots:
            name, structures = topology.get_target_name(root, names), tuple(topology.get_descendants(root))
            distances = shapes[is_present[:, root], :, root] + np.float32(options.dilate)
            masks.append(TargetMask(name, structures, is_present[:, root], distances))
    local_priors = []
    for index, mask in enumerate(masks):
        progress(0.4 + 0.6 * index / len(masks), "Learning shape modes")
        local_priors.append(learn_local_prior(mask, atlas, band_mm, shapes, is_present, mode_count))
    return LevelSetPrior(atlas, mean.astype(np.float16), tuple(local_priors), allow_rotation_and_flip, options.energy)


def _estimate_poses(stacks: Sequence[_Samples], is_present: np.ndarray, allow_rotation_and_flip: bool) -> _Poses:
    """Initialize the poses from the sample of median size and align them jointly, then repeat from the mean shape."""
    samples = [sample for stack in stacks for sample in stack]
    pixel_mm, ndim = samples[0].fit_input.pixel_mm, samples[0].fit_input.image.ndim
    regions = [(sample.level_sets > 0).astype(np.float32) for sample in samples]
    moments = [Moments.from_regions(region) for region in regions]
    complete_indices = np.flatnonzero(is_present.sum(axis=1) == is_present.sum(axis=1).max())
    median_index = sorted(complete_indices, key=lambda index: moments[index].sizes.sum())[len(complete_indices) // 2]
    center = np.average(moments[median_index].centroids, axis=0, weights=moments[median_index].sizes)
    grid = RegularGrid(regions[median_index].shape[:-1], pixel_mm, -center * pixel_mm)
    level_sets = samples[median_index].level_sets.reshape(grid.node_count, -1)
    for _ in range(2):
        template, poses, start = ShapeTemplate(grid, level_sets, allow_rotation_and_flip), [], 0
        is_used = is_present & (level_sets > 0).any(axis=0)
        is_used[~is_used.any(axis=1)] = True
        for stack in stacks:
            rows, start = slice(start, start + len(stack)), start + len(stack)
            rotation = template.find_best_rotation(regions[rows], moments[rows], is_used[rows])
            pairs = zip(moments[rows], is_used[rows], strict=True)
            poses += [template.moments.estimate_pose(*pair, rotation) for pair in pairs]
        grid = _create_grid(samples, poses, 6 * pixel_mm, _MAX_ALIGNMENT_NODES[ndim], pixel_mm)
        poses = align_shapes([sample.level_sets for sample in samples], pixel_mm, is_present, poses, grid)
        level_sets = _compute_mean_shape(_resample_shapes(samples, poses, grid), is_present, _BAND_PIXELS * pixel_mm)
    return poses


def _create_grid(
    samples: _Samples, poses: _Poses, margin_mm: float, node_count: float, min_spacing_mm: float
) -> RegularGrid:
    """Create a grid of about `node_count` nodes at most, from the 3rd to the 97th percentile of the shapes' bounds."""
    pairs = zip(samples, poses, strict=True)
    point_sets = (pose.inverse(np.argwhere((sample.level_sets > 0).any(axis=-1)) * 1.0) for sample, pose in pairs)
    lows, highs = np.array([(points.min(axis=0), points.max(axis=0)) for points in point_sets]).swapaxes(0, 1)
    low, high = np.percentile(lows, 3, axis=0) - margin_mm, np.percentile(highs, 97, axis=0) + margin_mm
    return RegularGrid.from_bounds(low, high, max(min_spacing_mm, (np.prod(high - low) / node_count) ** (1 / len(low))))


def _resample_shapes(samples: _Samples, poses: _Poses, grid: RegularGrid) -> np.ndarray:
    pairs = zip(samples, poses, strict=True)
    return np.array([resample_to_atlas(s.level_sets, s.fit_input.pixel_mm, pose, grid) for s, pose in pairs])


def _compute_mean_shape(shapes: np.ndarray, is_present: np.ndarray, band_mm: float) -> np.ndarray:
    weights = (is_present / is_present.sum(axis=0)).astype(np.float32)
    mean = np.einsum("enc,ec->nc", np.clip(shapes, -band_mm, band_mm), weights)
    # The mean of a thin structure of variable position can be negative everywhere. The offset keeps it nonempty.
    return mean - np.minimum(mean.max(axis=0) - band_mm / 8, 0)


def _align_user_masks(samples: _Samples, poses: _Poses, atlas: RegularGrid, mean: np.ndarray) -> list[TargetMask]:
    """Transform the samples' masks by their shapes' poses. A sample without a mask takes the mean of the others."""
    masks, is_used = [], np.ones(len(samples), bool)
    for name in dict.fromkeys(name for sample in samples for name in sample.masks):
        aligned = {
            index: resample_to_atlas(sample.masks[name][..., None], sample.fit_input.pixel_mm, pose, atlas)[:, 0]
            for index, (sample, pose) in enumerate(zip(samples, poses, strict=True))
            if name in sample.masks
        }
        mean_mask = np.mean(list(aligned.values()), axis=0)
        if not (mean_mask > 0).any():
            raise InputError(f"Draw the target mask {name} on the structures, and on the same part in every case.")
        masks.append(TargetMask(name, (), is_used, np.array([aligned.get(i, mean_mask) for i in range(len(samples))])))
    if masks:
        complement = -np.max([mask.distances for mask in masks], axis=0)
        is_contour = (np.abs(mean) < atlas.spacing_mm).any(axis=1)
        if (complement.mean(axis=0)[is_contour] > atlas.spacing_mm).mean() > 0.02:
            masks.append(TargetMask("outside the masks", (), is_used, complement + 2 * atlas.spacing_mm))
    return masks
