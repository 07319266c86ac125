"""Training of an appearance model from labeled slices."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from ...errors import InputError
from ...images.structures import Structure
from ...images.topology import LabelTopology
from ...options import TrainOptions
from ...progress import Progress
from ..protocol import ShapeTrainingSample
from . import procrustes
from .arrays import to_pairs
from .landmarks import LandmarkRule, Landmarks, compute_landmarks
from .model import AppearanceModel
from .piecewise_affine import create_warp
from .regression import CascadeTrainer
from .search_state import SearchState
from .shape_modes import ShapeModes, learn_ica_modes, learn_pca_modes
from .submodel import Submodel, build_channels

MIN_SLICES = 3  # with fewer, the mean texture is essentially one patient's image
_MAX_SLICES = 600
_MAX_JOINT_SUBMODELS = 4
_TARGET_SLICE_COUNT = 40
_MIN_AREA_PX = 4
_LEVELS = ((0.22, 0.5, 2), (0.12, 0.22, 2), (0.06, 0.11, 3))  # spacing and margin in the model frame; iteration count
_MODE_LEARNERS = {"ica": learn_ica_modes, "pca": learn_pca_modes}


def learn_appearance_model(
    stacks: Sequence[Sequence[ShapeTrainingSample]],
    topology: LabelTopology,
    structures: tuple[Structure, ...],
    options: TrainOptions,
    progress: Progress,
    landmarks: LandmarkRule | None = None,
) -> AppearanceModel:
    """Learn a submodel for each of the most frequent sets of structures in a slice, and for each single structure.

    Args:
        stacks: For each scan, its labeled 2-D slices.
        topology: Which classes each level set contains.
        structures: In level-set order. Their roles select the ventricular landmarks.
        options: Uses `method` ("aam-ica" or "aam-pca"), `energy`, `modes` and `seed`.
        progress: Receives the completed fraction.
        landmarks: Replaces the automatic landmarks.

    Raises:
        InputError: A structure is labeled on fewer than `MIN_SLICES` slices.
        UsageError: `landmarks` returns invalid points.
    """
    samples = [sample for stack in stacks for sample in stack]
    scan_ids = np.repeat(np.arange(len(stacks)), [len(stack) for stack in stacks])
    is_present = np.array([(sample.level_sets > 0).sum(axis=(0, 1)) >= _MIN_AREA_PX for sample in samples])
    for structure, slice_count in zip(structures, is_present.sum(axis=0), strict=True):
        if slice_count < MIN_SLICES:
            raise InputError(
                f"An appearance model needs each structure on at least {MIN_SLICES} slices, and {structure.name} is "
                f"on {slice_count}. Label more slices, or use the local method."
            )
    groups, submodels = _find_structure_groups(is_present), []
    with threadpool_limits(1, "blas"):  # makes the result independent of the core count
        for group_index, group in enumerate(groups):
            indices = _select_slices(group, is_present)
            subset = [samples[index] for index in indices]
            progress(group_index / len(groups), "Learning the appearance model")
            points = compute_landmarks(subset, scan_ids[indices], {i: structures[i] for i in group}, landmarks)
            submodels.append(learn_submodel(subset, points, group, topology, options))
            if group_index == 0:
                families = _learn_families(submodels[0], points, options)
                sizes_mm = procrustes.compute_size(points.shapes) * [sample.fit_input.pixel_mm for sample in subset]
    return AppearanceModel(tuple(submodels), families, float(np.median(sizes_mm)))


def learn_submodel(
    samples: Sequence[ShapeTrainingSample],
    landmarks: Landmarks,
    group: tuple[int, ...],
    topology: LabelTopology,
    options: TrainOptions,
) -> Submodel:
    """Learn the shape modes (equation 1), and the appearance model and search of each pyramid level.

    Args:
        samples: 2-D slices that contain every structure in `group`.
        landmarks: The landmarks of `samples`.
        group: Indices of the level sets to outline.
        topology: Which classes each level set contains.
        options: As for `learn_appearance_model`.
    """
    mean, deviations = _compute_mean_and_deviations(landmarks)
    modes = _MODE_LEARNERS[options.method.removeprefix("aam-")](deviations, options.modes)
    slices = [build_channels(sample.fit_input, topology, group) for sample in samples]
    rotations, translations = procrustes.estimate_pose(mean, landmarks.shapes)
    reference = SearchState(rotations, translations, landmarks.is_mirrored, modes.compute_weights(deviations))
    trainer = CascadeTrainer(modes, slices, reference, deviations, options)
    pixel_size = min(1 / float(np.median(np.abs(rotations))), _LEVELS[0][0])  # in the model frame; the finest spacing
    levels = []
    for spacing, margin, iteration_count in _LEVELS:
        spacing, margin = max(spacing, pixel_size), max(margin, 2 * pixel_size)
        warp = create_warp(mean, landmarks.outlines, spacing, margin, options.energy == "learned")
        levels.append(trainer.train_level(warp, iteration_count))
    return Submodel(group, landmarks.outlines, to_pairs(mean), modes, tuple(levels))


def _learn_families(submodel: Submodel, landmarks: Landmarks, options: TrainOptions) -> dict[str, ShapeModes]:
    family, deviations = options.method.removeprefix("aam-"), _compute_mean_and_deviations(landmarks)[1]
    (other_family,) = _MODE_LEARNERS.keys() - {family}
    return {family: submodel.modes, other_family: _MODE_LEARNERS[other_family](deviations, options.modes)}


def _compute_mean_and_deviations(landmarks: Landmarks) -> tuple[np.ndarray, np.ndarray]:
    shapes = procrustes.align_shapes(procrustes.compute_mean_shape(landmarks.shapes), landmarks.shapes)
    return shapes.mean(axis=0), (shapes - shapes.mean(axis=0)).astype(np.complex64)


def _find_structure_groups(is_present: np.ndarray) -> list[tuple[int, ...]]:
    """Return the most frequent sets in (slices, structures) `is_present`, largest first, then each single structure."""
    counts = Counter(tuple(np.flatnonzero(row).tolist()) for row in is_present if row.sum() > 1)
    joint_groups = [group for group, count in counts.most_common(_MAX_JOINT_SUBMODELS) if count >= MIN_SLICES]
    return sorted(joint_groups, key=len, reverse=True) + [(structure,) for structure in range(is_present.shape[1])]


def _select_slices(group: tuple[int, ...], is_present: np.ndarray) -> np.ndarray:
    """Return the indices of slices with exactly `group`, padded to `_TARGET_SLICE_COUNT` by slices with a superset."""
    has_group = is_present[:, group].all(axis=1)
    is_exact = has_group & (is_present.sum(axis=1) == len(group))
    padding = _sample_evenly(np.flatnonzero(has_group & ~is_exact), max(_TARGET_SLICE_COUNT - is_exact.sum(), 0))
    return np.concatenate([_sample_evenly(np.flatnonzero(is_exact), _MAX_SLICES), padding])


def _sample_evenly(items: np.ndarray, max_count: int) -> np.ndarray:
    return items[np.linspace(0, len(items), min(max_count, len(items)), endpoint=False).astype(int)]
